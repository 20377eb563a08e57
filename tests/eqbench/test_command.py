import json

import pytest

from tests.eqbench.synthetic import JUDGE
from tests.support.server import error

RUN = ("eqbench", "run", "--test-model", "m-12", "--judge-model", JUDGE)


def test_every_original_flag_works(bench, cli):
    bench.run("m-9")
    flags = {
        "--model-name": "mine",
        "--runs-file": "out/runs.json.gz",
        "--elo-results-file": "out/elo.json",
        "--leaderboard-runs-file": bench.files.runs,
        "--leaderboard-elo-file": bench.files.elo,
        "--run-id": "abc",
        "--threads": 2,
        "--verbosity": "debug",
        "--save-interval": 1,
        "--iterations": 2,
    }
    given = [*RUN, *(word for pair in flags.items() for word in pair), "--json"]

    placed = cli(*given, "--truncate-for-rubric")
    alone = cli(*given, "--ignore-canonical", "--reset-model", "--redo-rubric-judging")

    result = json.loads(placed.stdout)
    assert (result["run_key"], result["n_tasks"], result["n_comparisons"]) == ("abc_mine", 16, 16)
    assert "not comparable with the public leaderboard" in placed.stderr
    assert "Scenario kitchen, iteration 2: rubric_scored" in placed.stderr
    assert "Tasks: 16/16 (56 calls, 0 failed" in placed.stderr
    assert json.loads(alone.stdout)["n_comparisons"] == 0
    assert (bench.folder / "out/runs.json.gz").read_bytes()[:2] == b"\x1f\x8b"


def test_a_dry_run_prints_the_calls_ahead_and_writes_nothing(bench, cli):
    done = cli(*RUN, "--dry-run")

    assert next(line for line in done.stdout.splitlines() if "total" in line).split()[1] == "28"
    assert (list(bench.folder.iterdir()), bench.server.calls) == ([], [])


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (RUN[:4], "--judge-model is needed"),
        ((*RUN, "--pack", "nowhere"), "nowhere: there is no such folder"),
        ((*RUN, "--leaderboard-runs-file", "./eqbench3_runs.json"), "two purposes"),
        (("eqbench", "leaderboard"), "There are no results"),
    ],
)
def test_a_mistake_gives_one_line_and_exit_code_2(bench, cli, arguments, complaint):
    done = cli(*arguments)

    assert done.returncode == 2
    assert complaint in done.stderr
    assert done.stderr.count("\n") == 1


def test_a_refused_key_stops_the_run_and_says_how_to_resume(bench, cli):
    bench.server.api_key = "another-key"

    done = cli(*RUN, "--run-id", "abc")

    assert done.returncode == 1
    assert f"evaldf {' '.join(RUN)} --run-id abc\n" in done.stderr
    assert "TEST_API_KEY" in done.stderr
    assert "synthetic-test-key" not in done.stderr


def test_a_run_in_which_every_call_fails_exits_1(bench, cli):
    bench.server.script = lambda call: error(400, "Bad request")

    done = cli(*RUN)

    assert done.returncode == 1
    assert "Bad request" in done.stderr
