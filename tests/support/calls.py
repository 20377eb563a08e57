"""Short ways to make synthetic calls, and a process that makes them until it is killed."""

import subprocess
import sys
from pathlib import Path

from evaldf.llm import BatchClient, Client, Endpoint, Journal, Request, Tag, gather, run_sync


def request(prompt="hello", *, llm="synthetic-llm", params=None, **tag):
    whose = {"benchmark": "demo", "run": "r1", "model": "aardvark-1", "task_id": prompt}
    tag = Tag(**whose | {"role": "candidate", "stage": "answer"} | tag)
    return Request(tag, llm, [{"role": "user", "content": prompt}], params or {})


def numbered(count, **options):
    return [request(f"q{number}", **options) for number in range(count)]


def ask_all(journal, endpoint, requests, *, cancel=None, **options):
    async def work():
        async with Client(journal, **options) as client:
            return await gather(client.ask(endpoint, each) for each in requests)

    return run_sync(work(), cancel=cancel)


def with_batches(journal, endpoint, use, **options):
    async def work():
        async with BatchClient(journal, endpoint, **{"poll_seconds": 0.01} | options) as batches:
            return await use(batches)

    return run_sync(work())


def run_batch(journal, endpoint, requests, *, wait=True, **options):
    return with_batches(journal, endpoint, lambda b: b.run(requests, wait=wait), **options)


def start_process(mode, path, url, count):
    """Ask `numbered(count)` in another process, in the `mode` "direct" or "batch"."""
    command = [sys.executable, "-m", "tests.support.calls", mode, str(path), url, str(count)]
    return subprocess.Popen(
        command, cwd=Path(__file__).parents[2], stderr=subprocess.PIPE, text=True
    )


if __name__ == "__main__":
    import signal

    signal.signal(signal.SIGINT, signal.default_int_handler)  # Background jobs inherit SIG_IGN.
    mode, path, url, count = sys.argv[1:]
    with Journal(path) as opened:
        send = run_batch if mode == "batch" else ask_all
        send(opened, Endpoint(url, retry_delay=0.01), numbered(int(count)))
