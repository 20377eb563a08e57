from collections import defaultdict

import evalica
import polars as pl
import pytest
import trueskill

import evaldf as ev
from evaldf.errors import InputError

EQBENCH = trueskill.TrueSkill(1200, 350 / 3, 350 / 6, tau=0, draw_probability=0)


def column(result, name):
    return dict(result.select("model", name).rows())


@pytest.mark.parametrize(
    "env", [None, trueskill.TrueSkill(10, 3, 2, tau=0.2, draw_probability=0.4, backend="scipy")]
)
def test_the_closed_form_matches_the_library(llmfao, env):
    verdicts = llmfao.filter(judge="human").gather_every(15)
    library = env or trueskill.global_env()
    ratings = defaultdict(library.create_rating)
    for a, b, score in verdicts.select("model_a", "model_b", "score_a").rows():
        (ratings[a],), (ratings[b],) = library.rate([(ratings[a],), (ratings[b],)], [-score, -0.5])

    result = ev.true_skill(verdicts, env=env)

    for name in ("mu", "sigma"):
        expected = {model: getattr(rating, name) for model, rating in ratings.items()}
        assert column(result, name) == pytest.approx(expected, rel=1e-5)


def test_true_skill_favours_whoever_won_last():
    frame = pl.DataFrame({"model_a": "A", "model_b": "B", "score_a": [1] * 5 + [0] * 5})

    ratings = column(ev.true_skill(frame, env=EQBENCH), "mu")

    assert ratings == pytest.approx({"A": 1145, "B": 1255}, abs=0.5)


def test_something_that_is_no_environment_is_refused(llmfao):
    with pytest.raises(InputError, match="`env` must be"):
        ev.true_skill(llmfao, env={"mu": 25})


def test_elo_matches_evalica(llmfao):
    crowd = llmfao.filter(judge="human")
    winners = {1: evalica.Winner.X, 0: evalica.Winner.Y, 0.5: evalica.Winner.Draw}
    seats = crowd["model_a"].to_list(), crowd["model_b"].to_list()
    expected = evalica.elo(*seats, [winners[score] for score in crowd["score_a"]], k=16).scores

    result = ev.elo(llmfao, k=16).filter(judge="human")

    assert column(result, "elo") == pytest.approx(expected.to_dict())
