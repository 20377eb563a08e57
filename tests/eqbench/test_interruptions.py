"""However a run is disturbed, it comes to the same results and pays for nothing twice."""

import json
import os
import random
import shlex
import shutil
import signal
import subprocess
import sys
import threading
from collections import Counter
from contextlib import suppress

import pytest

import evaldf as ev
from evaldf.llm import RunStoppedError
from tests.eqbench.synthetic import JUDGE, Bench, script, stage_of
from tests.support.server import error

THREADS = 2
RUN = ["eqbench", "run", "--test-model", "m-12", "--judge-model", JUDGE, "--threads", str(THREADS)]
CLOCKS = {"start_time", "end_time", "last_updated", "seconds"}


def start(bench, *arguments):
    return subprocess.Popen(
        [sys.executable, "-m", "evaldf", *arguments],
        cwd=bench.folder,
        env={**os.environ, **bench.server.env},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def results(bench):
    def timeless(pairs):
        return {key: value for key, value in pairs if key not in CLOCKS}

    return [json.loads(text, object_pairs_hook=timeless) for text in bench.stored().values()]


def requests(calls):
    return Counter(json.dumps(call.body, sort_keys=True) for call in calls)


@pytest.fixture
def undisturbed(bench, tmp_path_factory):
    """What m-12's run gives and sends, on a copy of a ladder that `bench` is left with."""

    def run(opponents, **options):
        for quality in opponents:
            bench.run(f"m-{quality}")
        copy = Bench(tmp_path_factory.mktemp("undisturbed"), bench.server)
        shutil.copytree(bench.folder, copy.folder, dirs_exist_ok=True)
        copy.run("m-12", **options)
        calls = list(bench.server.calls)
        bench.server.calls.clear()
        return results(copy), calls

    return run


def test_twenty_kills_change_nothing_and_repeat_only_the_calls_in_flight(bench, undisturbed):
    expected, calls = undisturbed([5, 10, 15])
    dice = random.Random(0)
    # Five moments in each stage: the arrival of a random call, which comes in mid-flight for the
    # other thread, and may come in the middle of a commit or of a write of the runs file.
    moments = set()
    for stage in ("scenario", "debrief", "rubric", "pairwise"):
        moments.update(dice.sample(sorted(requests(c for c in calls if stage_of(c) == stage)), 5))
    guard, process = threading.Lock(), None

    def killing(call):
        with guard:
            (request,) = requests([call])
            if request in moments and process.poll() is None:
                moments.remove(request)
                process.kill()
                process.wait()
        return script(call)

    bench.server.script = killing
    kills = 0
    while True:
        with guard:
            process = start(bench, *RUN, "--run-id", "r")
        process.communicate()
        if process.wait() != -signal.SIGKILL:
            break
        kills += 1
        assert all(map(json.loads, bench.stored().values()))

    sent = requests(bench.server.calls)
    assert (kills, process.returncode) == (20, 0)
    assert results(bench) == expected
    assert sent.keys() == requests(calls).keys()
    assert sent.total() - len(calls) <= kills * THREADS
    assert ev.read(bench.folder).calls.filter(model="m-12").height == len(calls)


@pytest.mark.parametrize("schedule", ["official", "adaptive"])
def test_a_run_stopped_within_a_round_plans_the_same_round_again(bench, undisturbed, schedule):
    expected, calls = undisturbed([3, 6, 9, 14, 17], schedule=schedule, max_judge_calls=60)
    broke = error(429, "No credit", code="insufficient_quota")
    paid = []

    def limited(call):
        if len(bench.server.calls) > 7:
            return broke
        paid.append(call)
        return script(call)

    bench.server.script = limited
    while len(paid) < len(calls):
        with suppress(RunStoppedError):
            bench.run("m-12", schedule=schedule, max_judge_calls=60)

    assert requests(paid) == requests(calls)
    assert results(bench) == expected


def test_a_fifth_of_replies_being_faults_changes_nothing(bench, undisturbed):
    expected, _ = undisturbed([9, 15])
    bench.server.fault_rate = 0.2
    patient = bench.server.endpoint(timeout=2, max_retries=12)

    bench.run("m-12", test_endpoint=patient, judge_endpoint=patient, threads=16)

    assert {call.fault for call in bench.server.calls} >= {"429", "500", "timeout", "garbage"}
    assert results(bench) == expected


def test_faults_that_outlast_the_retries_leave_every_task_accounted_for(bench):
    bench.run("m-9")
    bench.server.fault_rate = 0.2
    bench.server.faults = ("429", "500", "garbage")
    bench.server.script = lambda call: "Hm." if "Colin" in call.prompt else script(call)
    hasty = bench.server.endpoint(max_retries=0)

    result = bench.run("m-12", test_endpoint=hasty, judge_endpoint=hasty, iterations=3)

    outcomes = ev.read(bench.folder).outcomes.filter(model="m-12")
    assert result.status == "completed_with_errors"
    assert outcomes["score"].count() == 24 - result.n_failed_tasks
    assert outcomes["error"].count() == result.n_failed_tasks > 3
    assert set(outcomes["score"]) == {12, None}


def test_ctrl_c_stops_cleanly_and_prints_the_command_that_resumes(bench):
    interrupted = threading.Event()

    def interrupting(call):
        if len(bench.server.calls) >= 10 and not interrupted.is_set():
            interrupted.set()
            process.send_signal(signal.SIGINT)
        return script(call)

    bench.server.script, bench.server.latency = interrupting, 0.2
    process = start(bench, *RUN, "--reset-model", "--iterations", "4")
    _, stderr = process.communicate()
    bench.server.latency = 0

    program, *again = shlex.split(stderr.splitlines()[-1])
    assert (process.returncode, program) == (130, "evaldf")
    assert "Traceback" not in stderr
    assert "--reset-model" not in again
    assert "completed" in start(bench, *again).communicate()[0]
    assert len(bench.server.calls) == 4 * 28
