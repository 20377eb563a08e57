"""The adaptive schedule: spend each judge call where it most narrows the new model's interval."""

import math
import warnings
from collections import defaultdict
from dataclasses import dataclass
from typing import Final

import polars as pl

from evaldf.analysis import bradley_terry
from evaldf.analysis.strength.table import POINTS
from evaldf.eqbench.schedules import Field, Pairing, evenly
from evaldf.errors import EvaldfWarning

DEFAULT_JUDGE_CALLS: Final = 160

_OPENING_PAIRINGS: Final = 3
_PAIRINGS_A_ROUND: Final = 8
_SCENARIO_VARIANCE: Final = 0.5
"""How far a model's strength on one scenario strays from its mean, in logits squared."""
_VERDICT_NOISE: Final = 0.7
"""The share of a verdict's variance that is the judge's, and not the two transcripts'."""
_DOUBT_OF_OFFSETS: Final = 0.2
"""Far from equal strength the fit is not linear, so odd transcripts do not wholly cancel."""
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
    # A ladder that is half built is expected to warn.
    with warnings.catch_warnings(action="ignore", category=EvaldfWarning):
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
    error = _Error(field.model, strengths, _leads(field.comparisons, strengths))
    for pairing in sorted(judged):
        error.add(pairing)
    chosen: list[Pairing] = []
    while free and len(chosen) < count:
        chosen.append(best := min(free, key=error.after))
        free.remove(best)
        error.add(best)
    return chosen


class _Error:
    """The expected squared error of the new model's strength, as meetings are added.

    The fit averages its meetings, weighted by their Fisher information p(1 - p), which is greatest
    against an equal. Besides the verdicts' own noise, meetings share the error of their scenario
    and of a barely rated opponent. An opponent's transcript that is better or worse than its
    author's rating biases the fit, unless another offsets it.
    """

    def __init__(
        self, model: str, strengths: dict[str, _Strength], leads: dict[Pairing, _Strength]
    ) -> None:
        self._leads = leads
        self._own = strengths[model]
        self._strengths = defaultdict(lambda: _Strength(self._own.mean), strengths)
        self._on_scenario: dict[str, float] = defaultdict(float)
        self._against: dict[str, float] = defaultdict(float)
        self._weight = self._variance = self._bias = 0.0

    def add(self, pairing: Pairing) -> None:
        weight, variance, bias = self._terms(pairing)
        self._weight += weight
        self._variance += variance
        self._bias += bias
        self._on_scenario[pairing.scenario_id] += weight
        self._against[pairing.opponent] += weight

    def after(self, pairing: Pairing) -> float:
        weight, variance, bias = self._terms(pairing)
        return (self._variance + variance + (self._bias + bias) ** 2) / (self._weight + weight) ** 2

    def _terms(self, pairing: Pairing) -> tuple[float, float, float]:
        opponent = self._strengths[pairing.opponent]
        lead = self._leads.get(pairing, _Strength(variance=_SCENARIO_VARIANCE))
        gap = min(abs(self._own.mean - opponent.mean), 50)
        weight = 0.5 / math.cosh(gap / 2) ** 2  # From both orders.
        # A transcript's lead is measured from its author's rating, so it absorbs a small error.
        unsure = max(opponent.variance - _SCENARIO_VARIANCE, 0)
        variance = weight * (
            _VERDICT_NOISE
            + weight * (lead.variance + _DOUBT_OF_OFFSETS * lead.mean**2)
            + (2 * self._on_scenario[pairing.scenario_id] + weight) * _SCENARIO_VARIANCE
            + (2 * self._against[pairing.opponent] + weight) * unsure
        )
        return weight, variance, weight * lead.mean


def _leads(comparisons: pl.DataFrame, strengths: dict[str, _Strength]) -> dict[Pairing, _Strength]:
    """For each judged transcript, its likely lead over its author's rating."""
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
    leads = sides.group_by("model", "task_id", "trial").agg(
        mean=(pl.col("surprise").sum() * variance).round(3), variance=variance.round(3)
    )
    return {Pairing(*row[:3]): _Strength(*row[3:]) for row in leads.iter_rows()}


def _strengths(ratings: pl.DataFrame) -> dict[str, _Strength]:
    return {
        model: _Strength(
            round(rating / POINTS, 3),
            min(round((se / POINTS) ** 2, 3), _UNRATED_VARIANCE) if se else _UNRATED_VARIANCE,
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
