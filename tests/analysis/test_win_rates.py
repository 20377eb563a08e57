import polars as pl
import pytest
from statsmodels.stats.proportion import proportion_confint

import evaldf as ev
from evaldf.errors import InputError

VERDICTS = pl.DataFrame(
    [("A", "B", 1.0), ("B", "A", 0.5), ("A", "C", 0.0), ("C", "B", 0.8), ("A", "D", None)],
    ["model_a", "model_b", "score_a"],
    orient="row",
)


def test_both_seats_count_and_a_failed_verdict_does_not():
    result = ev.win_rate(VERDICTS)

    assert result["model"].to_list() == ["C", "A", "B", "D"]
    assert result["win_rate"].to_list() == pytest.approx([0.9, 0.5, 0.7 / 3, None])
    assert result.select("n", "n_opponents").rows() == [(2, 2), (3, 2), (3, 2), (0, 0)]


def test_against_keeps_one_opponent():
    result = ev.win_rate(VERDICTS, against="B")

    assert result.select("model", "win_rate", "n").rows() == [("C", 0.8, 1), ("A", 0.75, 2)]


def test_an_unknown_opponent_is_refused():
    with pytest.raises(InputError, match="the models are A, B, C, D"):
        ev.win_rate(VERDICTS, against="Z")


def test_judging_both_orders_does_not_double_the_evidence():
    once = pl.DataFrame(
        {"task_id": range(10), "model_a": "A", "model_b": "B", "score_a": [1] * 7 + [0] * 3}
    )
    swapped = once.with_columns(model_a="model_b", model_b="model_a", score_a=1 - pl.col("score_a"))

    result = ev.win_rate(pl.concat([once, swapped])).select("ci_low", "ci_high").row(0)

    assert result == pytest.approx(proportion_confint(7, 10, method="wilson"))


def test_head_to_head_has_each_pair_both_ways():
    result = ev.head_to_head(VERDICTS).filter(pl.col("n") > 0)

    rates = {(model, other): rate for model, other, rate, *_ in result.rows()}

    assert rates == pytest.approx(
        {
            ("A", "B"): 0.75,
            ("B", "A"): 0.25,
            ("A", "C"): 0,
            ("C", "A"): 1,
            ("B", "C"): 0.2,
            ("C", "B"): 0.8,
        }
    )
