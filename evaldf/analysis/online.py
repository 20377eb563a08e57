"""Ratings that are updated after each game, and so depend on the games' order."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import polars as pl

from evaldf.analysis.inputs import INTERVAL, Frame, Names, Rows, Schema, check_share
from evaldf.analysis.intervals import z_quantile
from evaldf.analysis.skill import Environment, play
from evaldf.analysis.verdicts import SEATS, for_each_group, model_names, prepare_verdicts
from evaldf.errors import InputError

if TYPE_CHECKING:
    import trueskill

_Results = list[tuple[int, int, float]]
"""The two models of each verdict, numbered, and the first one's score."""


def true_skill(
    comparisons: Frame,
    *,
    env: "trueskill.TrueSkill | None" = None,
    by: Names = (),
    level: float = 0.95,
    pool: Names = (),
) -> pl.DataFrame:
    """Rate models by TrueSkill, a game a verdict, in the order of the rows.

    The interval is TrueSkill's own belief. It takes every verdict as independent, so it is too
    narrow where tasks repeat; `bradley_terry` has true intervals.

    Args:
        comparisons: A row a verdict. A `score_a` above 0.5 is a win, and 0.5 is a draw.
        env: The settings; by default, the `trueskill` library's global environment.
        by: Further columns that define a group; each group is a ladder of its own.
        level: The interval's probability.
        pool: Which of `benchmark` and `judge` to pool on purpose.

    Returns:
        A row a model, best first: `mu`, `ci_low`, `ci_high`, `sigma` and `n`.
    """
    check_share("level", level)
    settings = _settings(env)
    returns: Schema = {
        "model": pl.String,
        "mu": pl.Float64,
        **INTERVAL,
        "sigma": pl.Float64,
        "n": pl.Int64,
    }

    def rate(results: _Results, n_models: int) -> pl.DataFrame:
        games = ((b, a, 1) if score < 0.5 else (a, b, int(score > 0.5)) for a, b, score in results)
        mu, sigma = play(games, n_models, settings)
        radius = z_quantile(level) * pl.col("sigma")
        return pl.DataFrame({"mu": mu, "sigma": sigma}).with_columns(
            ci_low=pl.col("mu") - radius, ci_high=pl.col("mu") + radius
        )

    return _ladders(prepare_verdicts(comparisons, returns=returns, by=by, pool=pool), rate, "mu")


def elo(
    comparisons: Frame, *, k: float = 4.0, initial: float = 1000.0, by: Names = (), pool: Names = ()
) -> pl.DataFrame:
    """Rate models by Elo's update, in the order of the rows.

    Late verdicts count for more than early ones, and there is no interval. Prefer `bradley_terry`
    unless the models change over time.

    Args:
        comparisons: A row a verdict, with `model_a`, `model_b` and `score_a`.
        k: The most that one verdict can move a rating.
        initial: Every model's first rating.
        by: Further columns that define a group; each group is a ladder of its own.
        pool: Which of `benchmark` and `judge` to pool on purpose.

    Returns:
        A row a model, best first: `elo` and `n`.
    """
    if not 0 < k <= 1000:
        raise InputError(f"`k` must be above 0 and at most 1000, such as 4 or 32; got {k}.")
    returns: Schema = {"model": pl.String, "elo": pl.Float64, "n": pl.Int64}

    def rate(results: _Results, n_models: int) -> pl.DataFrame:
        ratings = [float(initial)] * n_models
        for a, b, score in results:
            change = k * (score - 1 / (1 + 10 ** ((ratings[b] - ratings[a]) / 400)))
            ratings[a] += change
            ratings[b] -= change
        return pl.DataFrame({"elo": ratings})

    return _ladders(prepare_verdicts(comparisons, returns=returns, by=by, pool=pool), rate, "elo")


def _settings(env: "trueskill.TrueSkill | None") -> Environment:
    import trueskill

    env = trueskill.global_env() if env is None else env
    if not isinstance(env, trueskill.TrueSkill) or callable(env.draw_probability):
        raise InputError("`env` must be a `trueskill.TrueSkill` with a fixed draw probability.")
    margin = trueskill.calc_draw_margin(env.draw_probability, 2, env)
    return Environment(*map(float, (env.mu, env.sigma, env.beta, env.tau, margin)))


def _ladders(rows: Rows, rate: Callable[[_Results, int], pl.DataFrame], best: str) -> pl.DataFrame:
    def ladder(verdicts: pl.DataFrame) -> pl.DataFrame:
        names, judged = model_names(verdicts), verdicts.drop_nulls("_score")
        results = judged.select(pl.col(SEATS).cast(pl.Enum(names)).to_physical(), "_score").rows()
        played = pl.concat([judged[seat] for seat in SEATS]).rename("model").value_counts(name="n")
        rated = rate(results, len(names)).with_columns(names).join(played, "model")
        everyone = names.to_frame().join(rated, "model", how="left")
        return everyone.with_columns(pl.col("n").fill_null(0), _order=-pl.col(best))

    verdicts = rows.frame.collect()
    if verdicts.is_empty():
        return rows.empty_result()
    return rows.finish(for_each_group(verdicts, rows.keys, ladder), "_order", "model")
