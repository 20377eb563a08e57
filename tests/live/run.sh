#!/bin/sh
# Start a real model server on loopback, run the tests marked `live` against it, and stop it.
# The first run installs PyTorch into .venv-live and downloads the model. Arguments go to pytest.
set -eu
cd "$(dirname "$0")/../.."

model=HuggingFaceTB/SmolLM2-135M-Instruct
venv=.venv-live
log=$venv/server.log

if [ ! -f "$venv/installed" ]; then
    .venv/bin/python -m venv "$venv"
    "$venv/bin/pip" install --quiet torch==2.13.0 "transformers[serving]"
    touch "$venv/installed"
fi

port=$(.venv/bin/python -c '
import socket
with socket.create_server(("127.0.0.1", 0)) as free:
    print(free.getsockname()[1])')

# One thread: on a busy machine, PyTorch's threads spend their time waiting for each other.
OMP_NUM_THREADS=${OMP_NUM_THREADS:-1} "$venv/bin/transformers" serve "$model" --host 127.0.0.1 --port "$port" \
    --device cpu --dtype float32 >"$log" 2>&1 &
server=$!
trap 'kill "$server" 2>/dev/null && wait "$server" 2>/dev/null || true' EXIT
trap 'exit 130' INT TERM

is_up() {
    .venv/bin/python -c '
import sys, httpx
httpx.get(sys.argv[1], trust_env=False).raise_for_status()' "http://127.0.0.1:$port/health" 2>/dev/null
}

deadline=$(($(date +%s) + 900))
until is_up; do
    if ! kill -0 "$server" 2>/dev/null || [ "$(date +%s)" -gt "$deadline" ]; then
        tail -n 20 "$log" >&2
        echo "The model server did not start; see $log." >&2
        exit 1
    fi
    sleep 2
done

EVALDF_LIVE_URL="http://127.0.0.1:$port/v1" EVALDF_LIVE_MODEL="$model" \
    .venv/bin/pytest -m live tests/live "$@"
