import math

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from polars.testing import assert_frame_equal

import evaldf as ev
from evaldf.analysis.strength import covariance
from evaldf.analysis.strength.ranks import rank_ranges
from evaldf.errors import EvaldfWarning, InputError

POINTS = 400 / math.log(10)
THREE_TO_ONE = POINTS * math.log(3)


def games(*results, **columns):
    """Verdicts from (a, b, a's wins, b's wins)."""
    rows = [(a, b, s) for a, b, won, lost in results for s in [1.0] * won + [0.0] * lost]
    frame = pl.DataFrame(rows, ["model_a", "model_b", "score_a"], orient="row")
    return frame.with_columns(**columns)


def column(result, name="rating"):
    return dict(result.select("model", name).rows())


@pytest.fixture(scope="module")
def biased():
    """Six models before a judge who likes the first seat and long answers."""
    random = np.random.default_rng(0)
    a = random.integers(6, size=3000)
    b = (a + random.integers(1, 6, size=3000)) % 6
    task = random.integers(40, size=3000)
    form = np.linspace(-1, 1, 6) + random.normal(0, 0.5, (40, 6))
    length_a, length_b = (random.gamma(4, 300 - 40 * seat) for seat in (a, b))
    longer = 3 * (length_a - length_b) / (length_a + length_b + 1)
    logit = form[task, a] - form[task, b] + 0.5 + 0.8 * longer + random.logistic(size=3000)
    return pl.DataFrame(
        {
            "model_a": a.astype(str),
            "model_b": b.astype(str),
            "task_id": task,
            "score_a": np.where(abs(logit) < 0.3, 0.5, logit > 0),
            "length_a": length_a,
            "length_b": length_b,
            "longer": longer,
            "w": random.uniform(0.5, 2, 3000),
        }
    )


def logistic_regression(frame, controls=(), *, weights=None, **fit):
    """Ratings and errors from statsmodels: the models by name, centred, and then the controls."""
    names = sorted({*frame["model_a"], *frame["model_b"]})
    seats = [frame[seat].to_numpy()[:, None] == names for seat in ("model_a", "model_b")]
    design = np.column_stack([(seats[0] * 1.0 - seats[1])[:, 1:], *controls])
    y = frame["score_a"].to_numpy()
    result = sm.GLM(y, design, sm.families.Binomial(), var_weights=weights).fit(tol=1e-12, **fit)
    centre = np.eye(design.shape[1] + 1)
    centre[: len(names), : len(names)] -= 1 / len(names)
    centre = centre[:, 1:] * POINTS
    return centre @ result.params, np.sqrt(np.diag(centre @ result.cov_params() @ centre.T))


def clustered(frame):
    return {"cov_type": "cluster", "cov_kwds": {"groups": frame["task_id"].to_numpy()}}


def test_ratings_match_evalica_on_llmfao(llmfao, data):
    golden = pl.read_csv(data / "llmfao/llmfao-golden.csv").filter(algorithm="bradley_terry")
    strength = pl.col("score").log()
    expected = golden.select(model="item", rating=1000 + POINTS * (strength - strength.mean()))

    result = ev.bradley_terry(llmfao.filter(judge="human"))

    assert column(result) == pytest.approx(column(expected), abs=0.01)


def test_clustered_errors_match_statsmodels_on_llmfao(llmfao):
    crowd = llmfao.filter(judge="human")

    result = ev.bradley_terry(crowd).sort("model")

    assert result["se"].to_numpy() == pytest.approx(
        logistic_regression(crowd, **clustered(crowd))[1]
    )


def test_independent_errors_match_statsmodels(biased):
    result = ev.bradley_terry(biased, cluster=None).sort("model")

    assert result["se"].to_numpy() == pytest.approx(logistic_regression(biased, cov_type="HC0")[1])


@pytest.mark.parametrize("dense_cells", [0, 10**6])
def test_controls_and_their_size_match_statsmodels(biased, monkeypatch, dense_cells):
    monkeypatch.setattr(covariance, "_DENSE_CELLS", dense_cells)
    controls = [np.ones(biased.height), biased["longer"].to_numpy()]
    rating, se = logistic_regression(biased, controls, **clustered(biased))

    result = ev.bradley_terry(biased, control=("position", "length")).sort("model")

    assert result["rating"].to_numpy() == pytest.approx(1000 + rating[:6])
    assert result["se"].to_numpy() == pytest.approx(se[:6])
    assert result.select("position_bias", "length_bias").row(0) == pytest.approx(rating[6:])
    assert result.select("position_bias_se", "length_bias_se").row(0) == pytest.approx(se[6:])
    assert result["rank"].to_list() == [6, 5, 4, 3, 2, 1]


@pytest.mark.filterwarnings("ignore:cov_type not fully supported")
def test_weights_match_statsmodels_at_any_scale(biased):
    rating, se = logistic_regression(biased, weights=biased["w"].to_numpy(), **clustered(biased))

    result = ev.bradley_terry(biased.with_columns(pl.col("w") / 1e6), weight="w").sort("model")

    assert result["rating"].to_numpy() == pytest.approx(1000 + rating)
    assert result["se"].to_numpy() == pytest.approx(se)


@pytest.mark.parametrize("cluster", ["task_id", None])
def test_the_bootstrap_is_seeded_and_agrees_with_the_sandwich(biased, cluster):
    def run(frame, seed):
        return ev.bradley_terry(frame, bootstrap=200, seed=seed, cluster=cluster)

    result, sandwich = run(biased, 1), ev.bradley_terry(biased, cluster=cluster)

    assert column(result) == pytest.approx(column(sandwich))
    assert column(result, "se") == pytest.approx(column(sandwich, "se"), rel=0.2)
    assert_frame_equal(result, run(biased.reverse(), 1))
    assert column(result, "se") != column(run(biased, 2), "se")


def test_verdicts_without_a_task_are_clusters_of_their_own(biased):
    some = pl.when(pl.col("task_id") < 20).then("task_id")
    own = some.otherwise(100 + pl.int_range(pl.len()))

    assert_frame_equal(
        ev.bradley_terry(biased.with_columns(task_id=some)),
        ev.bradley_terry(biased.with_columns(task_id=own)),
    )


def test_pooled_benchmarks_do_not_share_their_task_names(biased):
    split = biased.with_columns(benchmark=pl.col("task_id") // 20, task_id=pl.col("task_id") % 20)

    assert_frame_equal(ev.bradley_terry(split, pool="benchmark"), ev.bradley_terry(biased))


def test_five_wins_each_is_a_draw():
    result = ev.bradley_terry(games(("A", "B", 5, 5)))

    assert result.select("rating", "rank").rows() == [(1000, 1), (1000, 1)]


def test_errors_are_centred_unless_a_model_is_anchored():
    frame = games(("A", "B", 30, 10))

    centred, anchored = ev.bradley_terry(frame), ev.bradley_terry(frame, anchor="B")

    assert column(centred, "se") == pytest.approx({"A": 31.72, "B": 31.72}, abs=0.01)
    assert column(anchored, "se") == pytest.approx({"A": 63.43, "B": 0}, abs=0.01)
    assert column(anchored) == pytest.approx({"A": 1190.85, "B": 1000}, abs=0.01)


def test_two_anchors_fix_the_scale():
    frame = games(("A", "B", 30, 10), ("B", "C", 30, 10))

    result = ev.bradley_terry(frame, anchor={"A": 1500, "C": 200})

    assert column(result) == pytest.approx({"A": 1500, "B": 850, "C": 200})
    # B sits at g2 / (g1 + g2) of the way, for two independent gaps of 190.85 +- 63.43.
    assert column(result, "se")["B"] == pytest.approx(1300 * 63.43 / 190.85 / 8**0.5, rel=1e-3)


def test_a_winless_model_is_finite_flagged_and_moves_no_other_gap():
    result = ev.bradley_terry(games(("A", "B", 3, 1), ("A", "C", 2, 0), ("B", "C", 2, 0)))

    assert result.select("model", "flag").rows() == [("A", None), ("B", None), ("C", "winless")]
    assert column(result)["A"] - column(result)["B"] == pytest.approx(THREE_TO_ONE)
    assert np.isfinite(result.select("rating", "ci_low", "ci_high", "se").to_numpy()).all()
    assert column(result, "se")["C"] > 150


def test_a_clean_sweep_gets_one_tie_added():
    result = ev.bradley_terry(games(("A", "B", 10, 0)))

    assert column(result, "flag") == {"A": "unbeaten", "B": "winless"}
    assert column(result)["A"] - column(result)["B"] == pytest.approx(POINTS * math.log(21))


def test_a_group_that_never_lost_to_the_rest_is_flagged():
    top, rest = [("A", "B", 2, 2)], [("C", "D", 2, 2), ("D", "E", 2, 2)]

    result = ev.bradley_terry(games(*top, *rest, ("B", "C", 4, 0)))

    assert result["flag"].to_list() == ["separated"] * 2 + [None] * 3


def test_groups_that_never_met_are_rated_apart():
    frame = games(("A", "B", 3, 1), ("X", "Y", 2, 2), ("Y", "Z", 2, 2))

    with pytest.warns(EvaldfWarning, match="never met"):
        result = ev.bradley_terry(frame)

    assert column(result, "component") == {"X": 1, "Y": 1, "Z": 1, "A": 2, "B": 2}
    assert column(result)["A"] == pytest.approx(1000 + THREE_TO_ONE / 2)
    assert column(result, "rank")["A"] == 1


def test_a_gap_that_rests_on_one_task_is_not_called_certain():
    task = pl.int_range(pl.len()) % 100
    sides = games(("A", "B", 200, 200), ("C", "D", 200, 200), task_id=task)
    bridge = games(("B", "C", 1, 1), task_id=pl.lit(0, pl.Int64))

    result = ev.bradley_terry(pl.concat([sides, bridge]))

    assert result["se"].min() > 100


def test_one_task_gives_ratings_without_errors():
    result = ev.bradley_terry(games(("A", "B", 3, 1), task_id=pl.lit("only")))

    assert result["rank"].to_list() == [1, 2]
    assert result.select("se", "ci_low", "rank_best").rows() == [(None, None, None)] * 2


def test_a_model_whose_verdicts_all_failed_has_no_rating():
    failed = games(("A", "C", 1, 0), score_a=pl.lit(None, pl.Float64))

    result = ev.bradley_terry(pl.concat([games(("A", "B", 3, 1)), failed]))

    assert result.select("model", "rating", "rank", "n").row(-1) == ("C", None, None, 0)


@pytest.mark.parametrize("chance", [0.75, 1e-9])
def test_a_probability_is_a_share_of_a_win(chance):
    ratings = column(ev.bradley_terry(games(("A", "B", 2, 0), score_a=chance)))

    assert ratings["A"] - ratings["B"] == pytest.approx(POINTS * math.log(chance / (1 - chance)))


def test_margins_count_on_request():
    frame = games(("A", "B", 1, 1), margin=pl.Series([45, -15]))

    ratings = column(ev.bradley_terry(frame, margin_scale=30))

    assert ratings["A"] - ratings["B"] == pytest.approx(POINTS * math.log(1.25 / 0.75))


def test_a_seat_that_never_changes_cannot_be_controlled():
    frame = games(("base", "A", 10, 30), ("base", "B", 30, 10))

    with pytest.warns(EvaldfWarning, match="position bias is not removed"):
        result = ev.bradley_terry(frame, control="position")

    assert column(result) == pytest.approx(column(ev.bradley_terry(frame)))
    assert result["position_bias"].null_count() == 3


def test_a_judge_who_always_picks_the_first_seat_says_nothing_of_the_models():
    with pytest.warns(EvaldfWarning, match="explains the verdicts perfectly"):
        result = ev.bradley_terry(games(("A", "B", 9, 0), ("B", "A", 9, 0)), control="position")

    assert column(result) == pytest.approx({"A": 1000, "B": 1000})
    assert result["position_bias"][0] > 400


def test_rank_ranges_join_models_that_cannot_be_told_apart():
    best, worst = rank_ranges(np.array([10, 9.9, 5]), np.eye(3) * 0.04, np.full(3, 1e6), 0.95)

    assert list(zip(best, worst, strict=True)) == [(1, 2), (1, 2), (3, 3)]


def test_a_model_compared_with_itself_is_left_out_aloud():
    with pytest.warns(EvaldfWarning, match="2 comparisons are left out"):
        result = ev.bradley_terry(games(("A", "B", 3, 1), ("A", "A", 1, 0), ("A", None, 1, 0)))

    assert column(result, "n") == {"A": 4, "B": 4}


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"score_a": 2.0}, {}, "between 0 and 1, but holds 2.0"),
        ({"w": -1}, {"weight": "w"}, "`w` must be 0 or more"),
        ({"w": None}, {"weight": "w"}, "`w` must be 0 or more"),
        ({}, {"control": "style"}, "position, length"),
        ({}, {"control": "length"}, "no column 'length_a'"),
        ({}, {"anchor": "Z"}, "the models are A, B"),
        ({}, {"anchor": {"A": 0, "B": 1}}, "in the order given"),
        ({}, {"bootstrap": True}, "number of rounds"),
        ({}, {"margin_scale": 0}, "above 0"),
    ],
)
def test_bad_input_is_explained(columns, options, message):
    with pytest.raises(InputError, match=message):
        ev.bradley_terry(games(("A", "B", 3, 1), **columns), **options)
