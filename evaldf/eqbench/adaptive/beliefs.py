"""What the verdicts so far say of the models, their transcripts and the judge.

A model has a strength at each kind of scenario, and strays from it on each scenario by a normal
amount. The judge sees the first seat's lead, plus a seat bias and normal noise. The sign of what
it sees is the verdict, and the margin grows with its size. Every variance is fitted to the ladder.

The fit is expectation propagation (Minka 2001): each verdict is stood in for by a normal
observation of its lead, and these are refined in turn with the variances. The unit is arbitrary.
The iterations of a scenario are pooled, as they are in the rating's interval.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Final

import numpy as np

from evaldf.analysis.strength.games import Floats, totals
from evaldf.eqbench.adaptive.judge import (
    KINDS,
    Judge,
    Verdicts,
    evidence,
    margin_evidence,
    steadied,
)

_PASSES_ON_WINS: Final = 10
_PASSES_WITH_MARGINS: Final = 2
_DAMPING: Final = 0.8
"""All stand-ins move at once, so a whole step would overshoot."""
_UNITS_A_LOGIT: Final = 1.5
_STRENGTH_VARIANCE: Final = 50.0
_USUAL_SPREAD: Final = 1.0
_USUAL_GAP: Final = 0.1


@dataclass(frozen=True)
class Beliefs:
    """A normal posterior. Strengths are listed a kind at a time, with every model in each.

    Attributes:
        strength: Each model's strength at each kind of scenario.
        covariance: The covariance of `strength`.
        on_scenario: For each scenario, each model's strength there.
        within: For each scenario, the covariance of `on_scenario`, were `strength` known.
        selector: For each scenario, the matrix that picks its kind out of `strength`.
        spread: The variance of a model's strength between scenarios of one kind.
        gap: The variance of the difference between a model's two strengths.
    """

    strength: Floats
    covariance: Floats
    on_scenario: Floats
    within: Floats
    selector: Floats
    spread: float
    gap: float

    @cached_property
    def pull(self) -> Floats:
        """For each scenario, how far `on_scenario` moves with `strength`."""
        return self.within @ self.selector / self.spread


def infer(verdicts: Verdicts, ratings: Floats) -> tuple[Beliefs, Judge]:
    """Fit the verdicts, starting from each model's Bradley-Terry strength in log-odds."""
    judge = Judge.usual(verdicts)
    selector = np.eye(KINDS * len(ratings)).reshape(KINDS, len(ratings), -1)[verdicts.kinds]
    guess = _UNITS_A_LOGIT * (ratings[verdicts.first] - ratings[verdicts.second])
    precision = 0.15 / np.cosh(guess.clip(-20, 20) / 2)  # Roughly a verdict's information.
    stand_ins = np.stack([precision, precision * guess])
    margins = np.zeros_like(stand_ins)
    beliefs = _posterior(verdicts, stand_ins, selector, _USUAL_SPREAD, _USUAL_GAP)
    for number in range(_PASSES_ON_WINS + _PASSES_WITH_MARGINS):
        lead, doubt = _foretold(verdicts, beliefs, stand_ins)
        seen = lead + judge.bias[verdicts.scenario], doubt + judge.noise[verdicts.scenario]
        # Margins count only as far as wins bear them out, since a rating is made of wins.
        if number == _PASSES_ON_WINS:
            margins = margin_evidence(verdicts, *seen)
        slope, bend = evidence(verdicts, margins, *seen)
        refined = np.stack([bend, slope + lead * bend]) / (1 - doubt * bend)
        stand_ins += _DAMPING * (refined - stand_ins)
        variances = beliefs.spread, beliefs.gap
        if number < _PASSES_ON_WINS:
            judge, variances = judge.refitted(verdicts, slope, bend), _variances(beliefs)
        beliefs = _posterior(verdicts, stand_ins, selector, *variances)
    return beliefs, judge


def _posterior(
    verdicts: Verdicts, stand_ins: Floats, selector: Floats, spread: float, gap: float
) -> Beliefs:
    """Solve each scenario given the strengths, which leaves a small system for those."""
    (precision, shift), (count, size, _) = stand_ins, selector.shape
    a, b = (verdicts.scenario * size + seat for seat in (verdicts.first, verdicts.second))
    push = (totals(a, shift, count * size) - totals(b, shift, count * size)).reshape(count, size, 1)
    met = totals(a * size + verdicts.second, precision, count * size**2).reshape(count, size, size)
    met, one = met + met.transpose(0, 2, 1), np.eye(size)
    within = np.linalg.inv(one * (met.sum(axis=2, keepdims=True) + 1 / spread) - met)
    alone = (within @ push)[..., 0]

    picks = selector.reshape(count * size, -1).T / spread
    data = picks @ ((one - within / spread) @ selector).reshape(count * size, -1)
    prior = np.kron(np.linalg.inv(_STRENGTH_VARIANCE + np.eye(KINDS) * gap / 2), one)
    covariance = np.linalg.inv(data + prior)
    strength = covariance @ picks @ alone.ravel()
    on_scenario = alone + (within @ (selector @ strength)[..., None])[..., 0] / spread
    return Beliefs(strength, covariance, on_scenario, within, selector, spread, gap)


def _foretold(verdicts: Verdicts, beliefs: Beliefs, stand_ins: Floats) -> tuple[Floats, Floats]:
    """The mean and variance of each verdict's lead, as the other verdicts alone would have it."""
    a, b, scenario = verdicts.first, verdicts.second, verdicts.scenario
    joint = beliefs.within + beliefs.pull @ beliefs.covariance @ beliefs.pull.transpose(0, 2, 1)
    variance = joint[scenario, a, a] + joint[scenario, b, b] - 2 * joint[scenario, a, b]
    mean = beliefs.on_scenario[scenario, a] - beliefs.on_scenario[scenario, b]
    precision, shift = stand_ins
    left = (1 - variance * precision).clip(1e-3)
    return (mean - variance * shift) / left, variance / left


def _variances(beliefs: Beliefs) -> tuple[float, float]:
    """MacKay's (1992) update: squared deviations, over how many of them the verdicts determine."""
    slack = beliefs.pull - beliefs.selector
    deviations = beliefs.on_scenario - beliefs.selector @ beliefs.strength
    doubt = np.einsum("sii->", beliefs.within) + (slack @ beliefs.covariance * slack).sum()
    determined = deviations.size - doubt / beliefs.spread
    spread = steadied((deviations**2).sum(), determined, _USUAL_SPREAD, weight=10)

    difference = np.kron([1, -1], np.eye(deviations.shape[1]))
    gaps, doubt = (
        difference @ beliefs.strength,
        (difference @ beliefs.covariance * difference).sum(),
    )
    gap = steadied(gaps @ gaps, len(gaps) - doubt / beliefs.gap, _USUAL_GAP, weight=1)
    return float(spread), float(gap)
