"""Batch mode, and kills in either mode, against the scripted server."""

import json
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from evaldf import cognibench
from evaldf.errors import InputError
from evaldf.llm import RunStoppedError
from tests.support.batches import Plan
from tests.support.grader import grader, is_judging
from tests.support.server import DROP, error

CALLS = 14


def in_batches(demo, **options):
    return cognibench.run(demo, batch=True, poll_seconds=0, quiet=True, **options)


def comparable(folder):
    """Both results files, without ids and times."""

    def timeless(pairs):
        varying = ("evaluation_id", "created_at")
        return {k: v for k, v in pairs if k not in varying and not k.endswith("_seconds")}

    texts = (folder / "demo_evaluations.jsonl").read_text().splitlines()
    texts.append((folder / "demo_final_results.json").read_text())
    return [json.loads(text, object_pairs_hook=timeless) for text in texts]


@pytest.fixture
def direct(server, demo):
    """What an undisturbed direct run gives."""
    result = cognibench.run(demo, output_dir="direct", quiet=True)
    server.calls.clear()
    return comparable(result.folder)


def sizes(server):
    return [len(server.batches.lines(batch)) for batch in server.batches.created]


def test_batches_give_what_direct_calls_give(server, demo, direct):
    result = in_batches(demo)

    assert comparable(result.folder) == direct
    assert sizes(server) == [8, 6]
    assert all(call.batch for call in server.calls)


def test_failures_and_second_asks_are_the_same_in_both_modes(server, demo):
    def script(call):
        if "{102}" in call.prompt:
            return error(400, "Too long")
        return "Hm." if is_judging(call) and "blunder" in call.prompt else grader(call)

    server.script = script

    results = cognibench.run(demo, quiet=True), in_batches(demo)

    assert comparable(results[0].folder) == comparable(results[1].folder)
    assert (results[1].failed, sizes(server)) == (2, [8, 5, 1, 1])


def test_the_same_call_goes_on_tomorrow_and_creates_no_batch_twice(server, demo, direct):
    server.batches.hold = True
    waiting = [in_batches(demo, wait=False), in_batches(demo, max_polls=3)]
    assert [result.results for result in waiting] == [None, None]
    assert [batch.status for batch in cognibench.batch_status("data")] == ["in_progress"]

    server.batches.hold = False
    results = in_batches(demo), in_batches(demo)

    assert {result.folder for result in (*waiting, *results)} == {waiting[0].folder}
    assert (comparable(results[1].folder), sizes(server)) == (direct, [8, 6])


def test_a_batch_in_which_all_failed_gives_records_with_the_servers_message(server, demo):
    server.script = lambda call: error(400, "Not in this region")

    result = in_batches(demo)

    assert server.batches.created[0]["output_file_id"] is None
    assert all("Not in this region" in r["parsing_error"] for r in comparable(result.folder)[:6])
    server.script = grader
    assert cognibench.run(result.folder, resume=True, quiet=True).failed == 0
    assert sizes(server) == [8, 8, 6]


def test_only_what_an_expired_batch_left_is_submitted_again(server, demo):
    server.batches.plans.append(Plan(final="expired", finishes=lambda number, body: number != 1))

    result = in_batches(demo)

    assert (result.failed, sizes(server), len(server.calls)) == (0, [8, 1, 6], CALLS)


def test_a_batch_over_the_queue_limit_stops_the_run_and_stays_pending(server, demo, direct):
    server.batches.plans.append(Plan("failed", (), errors=(("token_limit_exceeded", "Full"),)))

    with pytest.raises(RunStoppedError, match="token_limit_exceeded"):
        in_batches(demo)

    assert not list(Path("data").glob("*/*_evaluations.jsonl"))
    assert comparable(in_batches(demo).folder) == direct


def test_the_commands_show_and_cancel_a_batch(server, demo, direct, cli):
    server.batches.hold = True

    started = cli("cognibench", "run", demo, "--batch", "--no-wait")
    folder = started.stdout.removeprefix("RUN_FOLDER: ").strip()
    status = cli("cognibench", "batch", "status", "--json")
    cancelled = cli("cognibench", "batch", "cancel", folder)

    assert started.returncode == 0
    assert json.loads(status.stdout)[0]["requests"] == 8
    assert "batch_1 gpt-4o: cancelling" in cancelled.stdout
    server.batches.hold = False
    assert comparable(in_batches(demo).folder) == direct


def test_going_direct_pays_only_for_what_a_cancelled_batch_left(server, demo, direct):
    server.batches.plans.append(Plan(finishes=lambda number, body: number < 5))
    server.batches.hold = True
    folder = in_batches(demo, wait=False).folder
    with pytest.raises(InputError, match="still running"):
        cognibench.run(folder, resume=True, batch=False, quiet=True)

    cognibench.cancel_batches(folder.parent)
    server.batches.hold = False
    cognibench.run(folder, resume=True, batch=False, quiet=True)

    assert comparable(folder) == direct
    assert [call.batch for call in server.calls] == ["batch_1"] * 5 + [None] * (CALLS - 5)


class Victim:
    """A run in a process of its own, which the server kills at a chosen moment."""

    def __init__(self):
        self._started = threading.Event()

    def run(self, *arguments):
        command = [sys.executable, "-m", "evaldf", "cognibench", "run", *map(str, arguments)]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as self._process:
            self._started.set()
        assert self._process.returncode == -9

    def kill(self):
        self._started.wait(60)
        self._process.kill()
        return DROP


@pytest.mark.parametrize("stage", [1, 2], ids=["structuring", "judging"])
@pytest.mark.parametrize("moment", ["upload", "creation", "poll", "download"])
def test_a_batch_run_killed_at_any_moment_ends_as_a_direct_one(server, demo, direct, stage, moment):
    victim, batches = Victim(), server.batches

    def intercept(method, path, handle):
        response = handle()  # The server has acted, but the client never hears of it.
        now = {"files": "upload", "batches": "creation", "content": "download"}
        due = len(batches.created) + (moment == "upload") == stage
        return victim.kill() if due and now.get(path.split("/")[-1], "poll") == moment else response

    batches.intercept = intercept
    victim.run(demo, "--batch", "--poll-interval", 0)
    batches.intercept = lambda method, path, handle: handle()

    assert comparable(in_batches(demo).folder) == direct
    assert (sizes(server), len(server.calls)) == ([8, 6], CALLS)


@pytest.mark.parametrize("judging", [False, True], ids=["structuring", "judging"])
def test_a_direct_run_killed_in_either_stage_ends_the_same(server, demo, direct, judging):
    victim = Victim()

    def script(call):
        due = is_judging(call) == judging and "{102}" in call.prompt
        return victim.kill() if due else grader(call)

    server.script = script
    victim.run(demo, "--concurrency", 1)
    server.script = grader

    assert comparable(cognibench.run(demo, resume=True, quiet=True).folder) == direct
    assert len(server.calls) == CALLS + 1  # The call in flight is made again.
