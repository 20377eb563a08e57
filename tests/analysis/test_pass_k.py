import json
from math import comb

import polars as pl
import pytest

import evaldf as ev
from evaldf.errors import InputError


def trials(*tasks):
    """Attempts from each task's (successes, trials)."""
    rows = [(task, trial < c) for task, (c, n) in enumerate(tasks) for trial in range(n)]
    return pl.DataFrame(rows, ["task_id", "success"], orient="row").with_columns(model=pl.lit("m"))


def test_the_estimates_are_the_unbiased_ones():
    assert ev.pass_at_k(trials((2, 5)), 2)["pass_at_k"].item() == pytest.approx(0.7)
    assert ev.pass_all_k(trials((2, 5)), 2)["pass_all_k"].item() == pytest.approx(0.1)


def test_many_trials_do_not_overflow():
    result = ev.pass_at_k(trials((3, 3000), (0, 2000)), 1000)

    expected = (1 - comb(2997, 1000) / comb(3000, 1000)) / 2
    assert result["pass_at_k"].item() == pytest.approx(expected)


@pytest.mark.parametrize("function", [ev.pass_at_k, ev.pass_all_k])
def test_too_few_trials_give_null(function):
    result = function(trials((1, 2), (3, 4)), [2, 3, 5])

    assert result[function.__name__].is_null().to_list() == [False, True, True]
    assert result["ci_low"].is_null().to_list() == [False, True, True]
    assert result["n_short"].to_list() == [0, 1, 2]


def test_an_ungraded_trial_can_count_as_a_failure():
    frame = pl.DataFrame({"model": "m", "task_id": "t", "success": [True, None]})

    assert ev.pass_all_k(frame, 2)["pass_all_k"].item() is None
    assert ev.pass_all_k(frame, 2, ungraded="fail")["pass_all_k"].item() == 0


def test_one_try_is_the_success_rate_by_task():
    frame = trials((1, 2), (3, 4), (0, 3), (5, 5), (2, 4))
    rate = ev.success_rate(frame, weighting="task").select("success_rate", "ci_low", "ci_high")

    result = ev.pass_at_k(frame, 1).select("pass_at_k", "ci_low", "ci_high")

    assert result.row(0) == pytest.approx(rate.row(0))


def test_tau_benchs_published_figures_are_reproduced(data):
    records = json.loads((data / "tau_bench/gpt-4o-airline.json").read_text())
    frame = pl.DataFrame([{"task_id": r["task_id"], "success": r["reward"]} for r in records])

    result = ev.pass_all_k(frame, range(1, 5), by=())

    assert result["pass_all_k"].to_list() == pytest.approx([0.420, 0.273, 0.220, 0.200], abs=5e-4)


@pytest.mark.parametrize("k", [0, -1, 1.5, "2", [], None])
def test_k_must_be_a_count(k):
    with pytest.raises(InputError, match="`k` must be"):
        ev.pass_at_k(trials((1, 2)), k)
