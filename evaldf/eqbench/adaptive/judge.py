"""The judge's habits, and what a verdict says of the lead that the judge saw."""

from dataclasses import dataclass
from typing import Final

import numpy as np

from evaldf.analysis.strength.games import Floats, Ints, totals

KINDS: Final = 2
"""Role-play and analysis. They have their own prompts, and a model may be better at either."""

_BIAS_VARIANCE: Final = 1.0
_USUAL_NOISE: Final = 2.0
_FEWEST_MARGINS: Final = 100


@dataclass(frozen=True)
class Verdicts:
    """Verdicts between numbered models, on numbered scenarios.

    Attributes:
        first: The model in the first seat.
        second: The model in the second seat.
        scenario: Where they met.
        margin: The first seat's lead in plus signs; 0 is a tie.
        kinds: For each scenario, judged or not, the number of its kind.
    """

    first: Ints
    second: Ints
    scenario: Ints
    margin: Floats
    kinds: Ints

    def results_of(self, model: int) -> tuple[Ints, Floats]:
        """A model's opponent in each of its verdicts, and its score there."""
        first, second = self.first == model, self.second == model
        margins = np.concatenate([self.margin[first], -self.margin[second]])
        return np.concatenate([self.second[first], self.first[second]]), (np.sign(margins) + 1) / 2


@dataclass(frozen=True)
class Judge:
    """For each scenario, the bias toward the first seat and the variance of the noise."""

    bias: Floats
    noise: Floats

    @classmethod
    def usual(cls, verdicts: Verdicts) -> "Judge":
        """A judge of whom nothing is known yet."""
        return cls(np.zeros(len(verdicts.kinds)), np.full(len(verdicts.kinds), _USUAL_NOISE))

    def refitted(self, verdicts: Verdicts, slope: Floats, bend: Floats) -> "Judge":
        """After a Newton step for each kind's bias, and MacKay's (1992) update of its noise."""
        kind = verdicts.kinds[verdicts.scenario]
        slopes, squares, bends = (
            totals(kind, values, KINDS)[verdicts.kinds] for values in (slope, slope**2, bend)
        )
        step = (slopes - self.bias / _BIAS_VARIANCE) / (bends + 1 / _BIAS_VARIANCE)
        noise = steadied(self.noise**2 * squares, self.noise * bends, _USUAL_NOISE, weight=10)
        return Judge(self.bias + step, noise)

    def in_both_seats(self, lead: Floats, doubt: Floats | float) -> tuple[Floats, Floats]:
        """The chance of a win in each seat, and its slope in a `lead` of variance `doubt`."""
        from scipy.special import ndtr

        deviation = np.sqrt(doubt + self.noise[:, None])
        z = np.stack([lead + self.bias[:, None], lead - self.bias[:, None]]) / deviation
        return ndtr(z), np.exp(-(z**2) / 2) / (np.sqrt(2 * np.pi) * deviation)


def steadied(squares: Floats, count: Floats, usual: float, *, weight: float) -> Floats:
    """A variance that also counts `weight` observations of the `usual` one, for small ladders."""
    return (squares + weight * usual) / (count + weight)


def evidence(
    verdicts: Verdicts, margins: Floats, mean: Floats, variance: Floats
) -> tuple[Floats, Floats]:
    """Each log-likelihood's slope and downward bend, in the `mean` of what the judge saw."""
    sign = np.where(verdicts.margin < 0, -1, 1)
    toward, (precision, shift) = sign * mean, margins
    narrowed = 1 / (1 / variance + precision)
    size, doubt = _if_positive(narrowed * (toward / variance + shift), narrowed)
    decided = verdicts.margin != 0  # In a tie, the judge saw nothing between the two.
    return sign * (size * decided - toward) / variance, (variance - doubt * decided) / variance**2


def margin_evidence(verdicts: Verdicts, mean: Floats, variance: Floats) -> Floats:
    """Each margin as a normal observation of the size of what the judge saw: precision and shift.

    Margins are regressed on the size that the winner and the other verdicts foretell.
    """
    size, doubt = _if_positive(np.sign(verdicts.margin) * mean, variance)
    precision, shift = margins = np.zeros((2, len(size)))
    for kind in range(KINDS):
        rows = np.flatnonzero((verdicts.kinds[verdicts.scenario] == kind) & (verdicts.margin != 0))
        if len(rows) < _FEWEST_MARGINS:
            continue
        foretold, margin = size[rows], np.abs(verdicts.margin[rows])
        centred = foretold - foretold.mean()
        gain = max(centred @ (margin - margin.mean()) / (centred @ centred + 1), 0)
        excess = margin - margin.mean() + gain * foretold.mean()
        residual = excess - gain * foretold
        scatter = residual.var() + 1 / 12  # Margins are whole numbers.
        noise = max(scatter - gain**2 * doubt[rows].mean(), scatter / 4)
        noise *= _design_effect(verdicts, rows, residual)
        precision[rows], shift[rows] = gain**2 / noise, gain * excess / noise
    return margins


def _design_effect(verdicts: Verdicts, rows: Ints, residual: Floats) -> float:
    """How far to discount margins, where some models win by more than their wins would suggest."""
    toward_first = np.sign(verdicts.margin[rows]) * residual
    seats = np.concatenate([verdicts.first[rows], verdicts.second[rows]])
    by_model = np.bincount(seats, np.concatenate([toward_first, -toward_first]))
    return max(float(by_model @ by_model / (2 * residual @ residual + 1)), 1)


def _if_positive(mean: Floats, variance: Floats) -> tuple[Floats, Floats]:
    """The mean and variance of a normal variable that is known to be above 0."""
    from scipy.special import erfcx

    deviation = np.sqrt(variance)
    z = mean / deviation
    hazard = np.sqrt(2 / np.pi) / erfcx(-z.clip(max=30) / np.sqrt(2))
    return mean + deviation * hazard, variance * (1 - hazard * (hazard + z))
