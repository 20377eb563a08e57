import json

import polars as pl
import pytest


@pytest.fixture
def table(tmp_path):
    """Write each (benchmark, model)'s results to a table, and give its path."""

    def write(results, column="success"):
        rows = [
            {"benchmark": benchmark, "model": model, "task_id": f"t{task}", column: value}
            for (benchmark, model), values in results.items()
            for task, value in enumerate(values)
        ]
        pl.DataFrame(rows).write_csv(path := tmp_path / f"{column}.csv")
        return path

    return write


def flips(benchmark, count):
    """A benchmark on which `new` lost `count` tasks."""
    return {
        (benchmark, "old"): [True] * 40,
        (benchmark, "new"): [False] * count + [True] * (40 - count),
    }


def test_the_gate_fails_only_when_a_is_significantly_worse(cli, table):
    path = table(flips("x", 8))

    worse = cli("compare", path, "--a", "new", "--b", "old", "--fail-if-worse")
    better = cli("compare", path, "--a", "old", "--b", "new", "--fail-if-worse")
    ungated = cli("compare", path, "--a", "new", "--b", "old", "--json")

    assert (worse.returncode, better.returncode, ungated.returncode) == (1, 0, 0)
    assert "new is worse than old (p = 0.0078)" in worse.stdout
    (test,) = json.loads(ungated.stdout)
    assert (test["difference"], test["verdict"], test["value"]) == (-0.2, "worse", "success")


def test_the_gate_allows_for_the_number_of_benchmarks(cli, table):
    path = table({**flips("x", 6), **flips("y", 0)})

    result = cli("compare", path, "--a", "new", "--b", "old", "--fail-if-worse")

    assert result.returncode == 0
    assert "p = 0.031, or 0.062 corrected" in result.stdout


def test_a_benchmark_without_a_pass_mark_is_compared_on_its_score(cli, table):
    scores = {("essay", "old"): [12.5, 14, 11, 15], ("essay", "new"): [15.5, 17.5, 14, 18]}
    paths = table(flips("x", 1)), table(scores, "score")

    result = cli("compare", *paths, "--a", "new", "--b", "old", "--json")

    found = [(test["value"], test["verdict"]) for test in json.loads(result.stdout)]
    assert found == [("score", "better"), ("success", "unclear")]


def test_lower_can_be_better(cli, table):
    path = table({("x", "old"): [12.5, 14, 11, 15], ("x", "new"): [15.5, 17.5, 14, 18]}, "score")

    result = cli(
        "compare", path, "--a", "new", "--b", "old", "--fail-if-worse", "--lower-is-better"
    )

    assert result.returncode == 1


@pytest.mark.parametrize(
    ("results", "message"),
    [
        ({("x", "old"): [True], ("x", "other"): [True]}, "found: old, other"),
        ({("x", "old"): [True], ("y", "new"): [True]}, "no shared tasks"),
        ({("x", "old"): [True], ("x", "new"): [False]}, "cannot decide"),
    ],
)
def test_a_gate_that_cannot_test_does_not_pass(cli, table, results, message):
    result = cli("compare", table(results), "--a", "new", "--b", "old", "--fail-if-worse")

    assert result.returncode == 2
    assert message in result.stderr
    assert "Traceback" not in result.stderr
