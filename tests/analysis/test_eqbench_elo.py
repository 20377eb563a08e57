import polars as pl
import pytest
from polars.testing import assert_frame_equal

import evaldf as ev
from evaldf.analysis.eqbench_ladder import _game
from evaldf.errors import EvaldfWarning


@pytest.mark.parametrize(
    ("ladder", "oracle"),
    [
        ("data/eqbench/canonical_leaderboard_elo_results.json.gz", "eqbench_official_expected.csv"),
        ("oracles/eqbench_elo.json.gz", "eqbench_elo_expected.csv"),
    ],
)
def test_the_official_solver_is_reproduced(shared, ladder, oracle):
    expected = pl.read_csv(shared / "oracles" / oracle)

    result = ev.eqbench_elo(ev.read(shared / ladder).comparisons)

    assert_frame_equal(result.select(expected.columns), expected, abs_tol=0.02, rel_tol=0)


def test_the_interval_is_scaled_with_the_rating(official_ladder):
    result = ev.eqbench_elo(official_ladder)
    top, bottom = result.row(0, named=True), result.row(-1, named=True)
    scale = (top["elo_norm"] - bottom["elo_norm"]) / (top["elo"] - bottom["elo"])

    assert top["ci_high_norm"] - 1500 == pytest.approx(1.96 * top["sigma"] * scale, abs=0.05)


def test_margins_round_to_games_as_on_the_leaderboard():
    assert [_game(0, 1, lead, 20)[2] for lead in (3, 9, 18, 19, 90)] == [3, 7, 13, 13, 20]


def verdicts(*rows):
    frame = pl.DataFrame(rows, ["model_a", "model_b", "score_a", "margin"], orient="row")
    return frame.with_columns(task_id=pl.lit("1"))


def test_a_draw_between_equals_lowers_sigma():
    result = ev.eqbench_elo(verdicts(("A", "B", 1.0, 4), ("B", "A", 1.0, 4)))

    assert result["elo"].to_list() == result["elo_norm"].to_list() == [1200, 1200]
    assert result["sigma"][0] == pytest.approx(350 / 3 * 0.6**0.5, abs=0.01)


def test_a_model_without_a_usable_verdict_has_no_rating():
    frame = verdicts(("A", "B", 1.0, 4), ("A", "C", None, None), ("A", "D", 1.0, None))

    with pytest.warns(EvaldfWarning, match="no `margin`"):
        result = ev.eqbench_elo(frame)

    assert result["model"].to_list() == ["A", "B", "C", "D"]
    assert result["elo"].is_null().to_list() == [False, False, True, True]
