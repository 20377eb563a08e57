"""Plan each round of the adaptive schedule from the stored comparisons."""

import warnings
from collections import Counter, defaultdict
from typing import Final

import numpy as np
import polars as pl

from evaldf.analysis import bradley_terry
from evaldf.analysis.strength.table import CENTRE, POINTS
from evaldf.eqbench.adaptive.beliefs import infer
from evaldf.eqbench.adaptive.forecast import Forecast
from evaldf.eqbench.adaptive.judge import Verdicts
from evaldf.eqbench.schedules import Field, Pairing, evenly
from evaldf.errors import EvaldfWarning

DEFAULT_JUDGE_CALLS: Final = 160

_OPENING_PAIRINGS: Final = 3
_PAIRINGS_A_ROUND: Final = 8
_FAILURES_TO_AVOID: Final = 4
_NEIGHBOURS: Final = 30
"""Models further off say little of a place, and the fit's cost grows as the cube of its size."""
_SCENARIOS_BEFORE_STOPPING: Final = 20
"""An interval from fewer scenarios may be narrow by luck, and stopping would keep that luck."""


def adaptive_round(field: Field, most: int, target_width: float | None = None) -> list[Pairing]:
    """Up to `most` meetings to judge next, and none once the interval is within `target_width`."""
    judged = field.judged()
    ratings, ladder = _rated(field.comparisons), _ladder(field)
    own = ratings.filter(model=field.model)
    # Ratings from another component are on another scale, so they say nothing of a meeting.
    linked = _strengths(ratings.join(own, on="component", how="semi"))
    free = [pairing for pairing in field.possible if pairing not in judged]
    free = _not_failing(field, free) or free
    # An opponent who is rated through the new model alone cannot place it on the ladder.
    free = [pairing for pairing in free if pairing.opponent in ladder] or free
    strangers = [pairing for pairing in free if pairing.opponent not in linked]
    placed = not strangers or not linked.keys().isdisjoint(ladder)
    if placed and _narrow_enough(own, target_width, judged, field):
        return []
    if strangers or not free:
        return _survey(strangers, judged, ladder, min(most, _OPENING_PAIRINGS))
    # Rounds grow as the rating settles, since an early guess would misdirect a large one.
    count = min(most, _PAIRINGS_A_ROUND, max(len(judged) // 2, _OPENING_PAIRINGS))
    return _most_telling(field, free, judged, linked, count)


def _rated(comparisons: pl.DataFrame) -> pl.DataFrame:
    # A ladder that is half built is expected to warn.
    with warnings.catch_warnings(action="ignore", category=EvaldfWarning):
        return bradley_terry(comparisons).drop_nulls("rating")


def _ladder(field: Field) -> dict[str, float]:
    """The largest group that is linked without the new model, and has an opponent for it."""
    others = _rated(field.other_comparisons())
    can_be_met = pl.col("model").is_in(field.opponents())
    return _strengths(others.filter(component=pl.col("component").filter(can_be_met).min()))


def _not_failing(field: Field, free: list[Pairing]) -> list[Pairing]:
    """Without the opponents and scenarios on which the judge keeps failing, which seem untried."""
    own = field.own_comparisons()
    failures = pl.col("score_a").is_null().sum()
    failing = (failures >= _FAILURES_TO_AVOID) & (failures > pl.len() / 2)
    opponents, scenarios = (
        set(own.filter(failing.over(name))[name]) for name in ("opponent", "task_id")
    )
    return [p for p in free if p.opponent not in opponents and p.scenario_id not in scenarios]


def _strengths(ratings: pl.DataFrame) -> dict[str, float]:
    # Rounded, so that the order of a parallel sum cannot make a resumed round choose differently.
    strength = ((pl.col("rating") - CENTRE) / POINTS).round(3)
    return dict(ratings.select("model", strength).iter_rows())


def _most_telling(
    field: Field, free: list[Pairing], judged: set[Pairing], strengths: dict[str, float], count: int
) -> list[Pairing]:
    """One by one, the meetings that leave the least expected error."""
    models = [*_neighbours(field.model, free, judged, strengths), field.model]
    verdicts, scenarios = _numbered(field, models)
    ratings = np.array([strengths[name] for name in models])
    forecast = Forecast(verdicts, ratings[:-1], *infer(verdicts, ratings))

    row, column = ({name: i for i, name in enumerate(names)} for names in (scenarios, models))
    iterations: dict[tuple[int, int], list[Pairing]] = defaultdict(list)
    offered = np.zeros((len(scenarios), len(models) - 1), dtype=bool)
    for pairing in free:
        if pairing.opponent in column:
            iterations[cell := (row[pairing.scenario_id], column[pairing.opponent])].append(pairing)
            offered[cell] = True
    used = Counter(pairing[1:] for pairing in judged)
    chosen: list[Pairing] = []
    while offered.any() and len(chosen) < count:
        cell = forecast.choose(offered)
        # Of a scenario's iterations, the least judged has the most to tell.
        chosen.append(best := min(iterations[cell], key=lambda pairing: used[pairing[1:]]))
        used[best[1:]] += 1
        iterations[cell].remove(best)
        offered[cell] = bool(iterations[cell])
    return chosen


def _neighbours(
    model: str, free: list[Pairing], judged: set[Pairing], strengths: dict[str, float]
) -> list[str]:
    """The nearest models, the nearest that can still be met, and those that have been met."""
    others = strengths.keys() - {model}
    nearest = sorted(others, key=lambda name: (abs(strengths[name] - strengths[model]), name))
    offered, met = ({pairing.opponent for pairing in pairings} for pairings in (free, judged))
    available = [name for name in nearest if name in offered]
    return sorted({*nearest[:_NEIGHBOURS], *available[:_NEIGHBOURS], *(met & others)})


def _numbered(field: Field, models: list[str]) -> tuple[Verdicts, list[str]]:
    """The verdicts among `models`, and the scenarios in the order of their numbers."""
    rows = field.comparisons.drop_nulls("margin").filter(
        pl.col("model_a").is_in(models),
        pl.col("model_b").is_in(models),
        pl.col("model_a") != pl.col("model_b"),
    )
    scenarios = sorted({*rows["task_id"].unique(), *(each.scenario_id for each in field.possible)})
    first, second, scenario = (
        rows[name].cast(pl.Enum(names)).to_physical().to_numpy().astype(np.intp)
        for name, names in (("model_a", models), ("model_b", models), ("task_id", scenarios))
    )
    margin = rows["margin"].cast(pl.Float64).to_numpy()
    largest = np.zeros(len(scenarios))
    np.maximum.at(largest, scenario, np.abs(margin))
    # Wins in analysis count 1-0. That tells the kind of scenarios from outside our pack too.
    is_analysis = largest == 1
    return Verdicts(first, second, scenario, margin, is_analysis.astype(np.intp)), scenarios


def _survey(
    free: list[Pairing], judged: set[Pairing], strengths: dict[str, float], count: int
) -> list[Pairing]:
    """For a model of unknown strength: opponents from the whole ladder, on different scenarios."""
    opponents = {pairing.opponent for pairing in free}
    ladder = sorted(opponents, key=lambda name: (strengths.get(name, 0), name))
    chosen: list[Pairing] = []
    for opponent in evenly(ladder, count):
        used = [pairing.scenario_id for pairing in (*judged, *chosen)]
        offered = (pairing for pairing in free if pairing.opponent == opponent)
        chosen.append(min(offered, key=lambda pairing: used.count(pairing.scenario_id)))
    return chosen


def _narrow_enough(
    own: pl.DataFrame, width: float | None, judged: set[Pairing], field: Field
) -> bool:
    if width is None:
        return False
    scenarios = len({pairing.scenario_id for pairing in field.possible})
    if len({p.scenario_id for p in judged}) < min(scenarios, _SCENARIOS_BEFORE_STOPPING):
        return False
    return not own.filter(pl.col("ci_high") - pl.col("ci_low") <= width).is_empty()
