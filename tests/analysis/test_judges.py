import krippendorff
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.metrics import cohen_kappa_score, confusion_matrix
from statsmodels.stats.proportion import proportion_confint

import evaldf as ev
from evaldf.errors import EvaldfWarning, InputError


def verdicts(*rows, **columns):
    names = ["judge", "task_id", "model_a", "model_b", "score_a"]
    return pl.DataFrame(rows, names, orient="row").with_columns(**columns)


def checks(frame):
    return {check: (value, n) for check, value, n in frame.select("check", "value", "n").rows()}


def marks(**by_judge):
    """Each judge's marks for the tasks in turn."""
    return pl.concat(
        pl.DataFrame({"task_id": range(len(values)), "value": pl.Series(values, dtype=pl.Float64)})
        .with_columns(judge=pl.lit(judge), criterion=pl.lit("success"))
        .with_columns(model=pl.lit("m"), is_review=False)
        for judge, values in by_judge.items()
    )


def only(frame):
    assert frame.height == 1
    return frame.row(0, named=True)


def test_a_judge_who_follows_the_seat_is_inconsistent():
    frame = verdicts(("j", 1, "base", "new", 1.0), ("j", 1, "new", "base", 1.0))

    found = checks(ev.judge_checks(frame))

    assert ev.win_rate(frame)["win_rate"].to_list() == [0.5, 0.5]
    assert (found["first_seat"], found["order_consistency"]) == ((1, 2), (0, 1))


def test_each_check_counts_only_the_verdicts_that_bear_on_it():
    frame = verdicts(
        ("j", 1, "A", "B", 1.0),
        ("j", 1, "B", "A", 0.0),
        ("j", 2, "A", "B", 0.5),
        ("j", 2, "B", "A", None),
        ("j", 3, "A", "B", 0.0),
        seated=pl.Series([True, True, True, True, False]),
        length_a=pl.Series([9, 5, 7, 7, 2]),
        length_b=pl.Series([5, 9, 7, 7, 1]),
    )

    assert checks(ev.judge_checks(frame)) == {
        "failure_rate": (0.2, 5),
        "first_seat": (0.5, 3),
        "order_consistency": (1, 1),
        "longer_answer": (2 / 3, 3),
        "own_answer": (None, 0),
        "self_preference": (None, 0),
    }


@pytest.mark.parametrize("rival", ["aaa", "zzz"])
def test_self_preference_is_measured_against_other_judges(rival):
    own = [("lab/Heron", task, "heron", rival, 1.0) for task in range(4)]
    other = [("otter", task, rival, "heron", float(task == 0)) for task in range(4)]

    found = checks(ev.judge_checks(verdicts(*own, *other)).filter(judge="lab/Heron"))

    assert (found["own_answer"], found["self_preference"]) == ((1, 4), (0.25, 4))


def test_the_official_ladders_figures_are_reproduced(official_ladder):
    found = checks(ev.judge_checks(official_ladder))

    assert found["failure_rate"] == pytest.approx((90 / 6452, 6452))
    assert found["first_seat"] == pytest.approx((0.5531, 6362), abs=5e-5)


@pytest.mark.parametrize(("scale", "weights"), [("nominal", None), ("interval", "quadratic")])
def test_agreement_matches_other_libraries(scale, weights):
    random = np.random.default_rng(0)
    x = random.integers(5, size=120)
    y = np.clip(x + random.integers(-1, 3, size=120), 0, 4)

    row = only(ev.agreement(marks(x=x, y=[*y, 3, None]), scale=scale))

    assert (row["a"], row["b"], row["n"]) == ("x", "y", 120)
    assert row["accuracy"] == pytest.approx((x == y).mean())
    wilson = proportion_confint((x == y).sum(), 120, method="wilson")
    assert (row["ci_low"], row["ci_high"]) == pytest.approx(wilson)
    assert row["kappa"] == pytest.approx(cohen_kappa_score(x, y, weights=weights))
    assert row["alpha"] == pytest.approx(krippendorff.alpha([x, y], level_of_measurement=scale))


@pytest.mark.parametrize("scale", ["nominal", "interval"])
def test_agreement_among_many_raters_matches_krippendorff(scale):
    random = np.random.default_rng(1)
    table = (random.integers(3, size=40) + random.integers(2, size=(5, 40))).astype(float)
    table[random.random((5, 40)) < 0.4] = np.nan
    frame = marks(**dict(zip("pqrst", table, strict=True)))
    frame = frame.with_columns(rater="judge", judge=pl.lit("human"))

    row = only(ev.agreement(frame, "human", "human", scale=scale))

    assert row["alpha"] == pytest.approx(krippendorff.alpha(table, level_of_measurement=scale))
    assert ev.agreement(frame, on="rater").height == 10


def test_a_crowd_is_compared_with_a_judge_item_by_item(llmfao):
    crowd, gpt = llmfao.filter(judge="human"), llmfao.filter(judge="gpt-4")
    joined = crowd.join(gpt, "id").with_columns(weight=1 / pl.len().over("id"))
    x, y, weight = (joined[name].to_numpy() for name in ("score_a", "score_a_right", "weight"))
    swapped = gpt.with_columns(model_a="model_b", model_b="model_a", score_a=1 - pl.col("score_a"))

    result = ev.agreement(pl.concat([crowd, swapped]), "human", "gpt-4", item="id")

    assert only(result)["n"] == 2139
    assert only(result)["accuracy"] == pytest.approx(np.average(x == y, weights=weight))
    kappa = cohen_kappa_score(2 * x, 2 * y, sample_weight=weight)
    assert only(result)["kappa"] == pytest.approx(kappa)
    assert_frame_equal(result, ev.agreement(llmfao, "human", "gpt-4"))


def test_the_confusion_table_matches_scikit_learn():
    x, y = np.random.default_rng(2).integers(2, size=(2, 50))

    result = ev.confusion(marks(x=x, y=y), "x", "y")

    assert result["n"].to_list() == confusion_matrix(x, y).ravel().tolist()
    assert result.select("label_a", "label_b", "share").row(1) == ("0", "1", result["n"][1] / 50)


def test_labels_stand_in_where_a_mark_has_no_value():
    frame = marks(x=[1, 0], y=[None, None]).with_columns(
        label=pl.Series(["Yes", "No", "yes", "yes"])
    )

    assert only(ev.agreement(frame))["accuracy"] == 0.5


def test_judges_who_never_vary_have_no_kappa():
    row = only(ev.agreement(marks(x=[1] * 5, y=[1] * 5)))

    assert (row["accuracy"], row["kappa"], row["alpha"]) == (1, None, None)


def test_reviews_count_toward_agreement_only_on_request():
    frame = marks(j=[1, 1, 1], human=[1, 1, 0])
    frame = frame.with_columns(is_review=pl.col("value") == 0)

    assert only(ev.agreement(frame))["n"] == 2
    assert only(ev.agreement(frame, reviews=True))["n"] == 3


def test_judges_with_no_item_in_common_are_told_what_was_matched():
    frame = marks(j=[1, 0], human=[1, 0]).with_columns(run="judge")

    with pytest.raises(InputError, match=r"no item in common.*run"):
        ev.agreement(frame, "j", "human")
    assert only(ev.agreement(frame, "j", "human", item=["model", "task_id"]))["accuracy"] == 1


JUDGED = [1] * 14 + [0] * 6 + [1] * 70 + [0] * 30
LABELS = [1] * 12 + [0] * 8


def test_the_correction_follows_the_published_formula():
    y, f, rest = np.array(LABELS), np.array(JUDGED[:20]), np.array(JUDGED[20:-10])
    trust = np.cov(y, f, ddof=0)[0, 1] / ((1 + 20 / 90) * np.var(JUDGED[:-10], ddof=1))
    variance = np.var(y - trust * f, ddof=1) / 20 + trust**2 * np.var(rest, ddof=1) / 90
    unseen_mistakes = 2 * (trust / 20) ** 2

    row = only(ev.corrected_success_rate(marks(j=JUDGED[:-10], human=LABELS)))

    assert row["corrected_success_rate"] == pytest.approx(0.6 + trust * (rest.mean() - 0.7))
    assert row["se"] == pytest.approx((variance + unseen_mistakes) ** 0.5)
    assert (row["judge"], row["human_rate"], row["n"], row["n_labelled"]) == ("j", 0.6, 110, 20)


@pytest.mark.parametrize("judged", [[1] * 120, JUDGED[:20]])
def test_a_judge_that_adds_nothing_leaves_the_peoples_rate(judged):
    row = only(ev.corrected_success_rate(marks(j=judged, human=LABELS)))

    assert row["corrected_success_rate"] == pytest.approx(0.6)
    wilson = proportion_confint(12, 20, method="wilson")
    assert (row["ci_low"], row["ci_high"]) == pytest.approx(wilson)


def test_reviews_never_correct_a_rate():
    frame = marks(j=JUDGED, human=LABELS).with_columns(is_review=pl.col("judge") == "human")

    with pytest.warns(EvaldfWarning, match="other than reviews"):
        row = only(ev.corrected_success_rate(frame))

    assert (row["corrected_success_rate"], row["ci_low"], row["judge_rate"]) == (None, None, 0.7)


def test_other_criteria_do_not_enter_the_correction():
    frame = marks(j=JUDGED, human=LABELS)
    style = frame.with_columns(criterion=pl.lit("style"), value=7.0)

    assert_frame_equal(
        ev.corrected_success_rate(pl.concat([frame, style])), ev.corrected_success_rate(frame)
    )
