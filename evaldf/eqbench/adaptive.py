"""The adaptive schedule: spend each judge call where it most narrows the new model's interval."""

import math
import warnings
from collections import defaultdict
from dataclasses import dataclass
from typing import Final

import polars as pl

from evaldf.analysis import bradley_terry
from evaldf.eqbench.schedules import Field, Pairing, evenly
from evaldf.errors import EvaldfWarning

DEFAULT_JUDGE_CALLS: Final = 160

_OPENING_PAIRINGS: Final = 3
_PAIRINGS_A_ROUND: Final = 8
_POINTS_A_LOGIT: Final = 400 / math.log(10)
_SCENARIO_VARIANCE: Final = 0.5
"""How far a model's strength on one scenario strays from its mean, in logits squared."""
_UNRATED_VARIANCE: Final = 4.0
_SCENARIOS_BEFORE_STOPPING: Final = 20
"""An interval from fewer scenarios may be narrow by luck, and stopping would keep that luck."""


@dataclass(frozen=True)
class _Strength:
    mean: float = 0.0
    variance: float = _UNRATED_VARIANCE


def adaptive_round(field: Field, most: int, target_width: float | None = None) -> list[Pairing]:
    """Up to `most` meetings to judge next. None once the interval is `target_width` or narrower."""
    judged = field.judged()
    free = [pairing for pairing in field.possible if pairing not in judged]
    with warnings.catch_warnings(
        action="ignore", category=EvaldfWarning
    ):  # Of a ladder half built.
        ratings = bradley_terry(field.comparisons).drop_nulls("rating")
    own = ratings.filter(model=field.model)
    if target_width is not None and _narrow_enough(own, target_width, judged, field):
        return []
    if own.is_empty():
        return _survey(free, _strengths(ratings), min(most, _OPENING_PAIRINGS))
    # Rounds grow as the rating settles, since an early guess would misdirect a large one.
    count = min(most, _PAIRINGS_A_ROUND, max(len(judged) // 2, _OPENING_PAIRINGS))
    # Ratings from another component are on another scale, so they say nothing of a meeting.
    strengths = _strengths(ratings.filter(component=own["component"].item()))
    gains = _Gains(field.model, strengths, _oddness(field.comparisons, strengths))
    for pairing in sorted(judged):
        gains.count(pairing)
    chosen: list[Pairing] = []
    while free and len(chosen) < count:
        chosen.append(best := max(free, key=gains.of))
        free.remove(best)
        gains.count(best)
    return chosen


class _Gains:
    """What one more meeting would add to the precision of a rating.

    A verdict carries the Fisher information p(1 - p), so it tells most against an equal. Meetings
    that share a scenario or an opponent also share its error. With variance v, information I then
    counts as I / (1 + vI), and each further meeting counts for less. So does a meeting with a
    transcript that is far better or worse than its author's rating.
    """

    def __init__(
        self, model: str, strengths: dict[str, _Strength], oddness: dict[Pairing, float]
    ) -> None:
        self._oddness = oddness
        self._own = strengths[model]
        self._strengths = defaultdict(lambda: _Strength(self._own.mean), strengths)
        self._on_scenario: dict[str, float] = defaultdict(float)
        self._against: dict[str, float] = defaultdict(float)

    def count(self, pairing: Pairing) -> None:
        information = self._information(pairing)
        self._on_scenario[pairing.scenario_id] += information
        self._against[pairing.opponent] += information

    def of(self, pairing: Pairing) -> float:
        added = self._information(pairing)
        unsure = self._strengths[pairing.opponent].variance
        return (
            added
            * _share(added, self._on_scenario[pairing.scenario_id], _SCENARIO_VARIANCE)
            * _share(added, self._against[pairing.opponent], unsure)
        )

    def _information(self, pairing: Pairing) -> float:
        lead = self._own.mean - self._strengths[pairing.opponent].mean
        both_orders = 0.5 / math.cosh(min(abs(lead), 50) / 2) ** 2
        return both_orders / (1 + both_orders * self._oddness.get(pairing, _SCENARIO_VARIANCE))


def _oddness(comparisons: pl.DataFrame, strengths: dict[str, _Strength]) -> dict[Pairing, float]:
    """For each judged transcript, the expected square of its lead over its author's rating."""
    means = {model: strength.mean for model, strength in strengths.items()}
    a, b = (
        pl.col(seat).replace_strict(means, default=None, return_dtype=pl.Float64)
        for seat in ("model_a", "model_b")
    )
    chance = 1 / (1 + (b - a).exp())
    verdicts = comparisons.with_columns(
        surprise=pl.col("score_a") - chance, information=chance * (1 - chance)
    ).drop_nulls("surprise")
    sides = pl.concat(
        verdicts.select("task_id", "trial", "information", pl.col("surprise") * sign, model=seat)
        for seat, sign in (("model_a", 1), ("model_b", -1))
    )
    variance = 1 / (pl.col("information").sum() + 1 / _SCENARIO_VARIANCE)
    # Rounded, so that the order of a parallel sum cannot make a resumed round choose differently.
    oddness = ((pl.col("surprise").sum() * variance) ** 2 + variance).round(3).alias("oddness")
    rows = sides.group_by("model", "task_id", "trial").agg(oddness).iter_rows()
    return {Pairing(model, scenario, trial): value for model, scenario, trial, value in rows}


def _share(added: float, held: float, variance: float) -> float:
    """The part of `added` by which I / (1 + vI) grows from `held`."""
    return 1 / ((1 + variance * held) * (1 + variance * (held + added)))


def _strengths(ratings: pl.DataFrame) -> dict[str, _Strength]:
    return {
        model: _Strength(
            round(rating / _POINTS_A_LOGIT, 3),
            min(round((se / _POINTS_A_LOGIT) ** 2, 3), _UNRATED_VARIANCE)
            if se
            else _UNRATED_VARIANCE,
        )
        for model, rating, se in ratings.select("model", "rating", "se").iter_rows()
    }


def _survey(free: list[Pairing], strengths: dict[str, _Strength], count: int) -> list[Pairing]:
    """For a model of unknown strength: opponents from the whole ladder, on different scenarios."""
    opponents = {pairing.opponent for pairing in free}
    ladder = sorted(opponents, key=lambda name: (strengths.get(name, _Strength()).mean, name))
    chosen: list[Pairing] = []
    for opponent in evenly(ladder, count):
        used = [pairing.scenario_id for pairing in chosen]
        offered = (pairing for pairing in free if pairing.opponent == opponent)
        chosen.append(min(offered, key=lambda pairing: used.count(pairing.scenario_id)))
    return chosen


def _narrow_enough(own: pl.DataFrame, width: float, judged: set[Pairing], field: Field) -> bool:
    scenarios = len({pairing.scenario_id for pairing in field.possible})
    if len({p.scenario_id for p in judged}) < min(scenarios, _SCENARIOS_BEFORE_STOPPING):
        return False
    return not own.filter(pl.col("ci_high") - pl.col("ci_low") <= width).is_empty()
