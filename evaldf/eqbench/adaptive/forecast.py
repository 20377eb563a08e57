"""How far the new model's Bradley-Terry rating is expected to be off, after more meetings.

Bradley-Terry counts wins alone, and all alike. It cannot know that an opponent's transcript was
unusually good, or that the wins so far were narrow. The beliefs know both, so they can pick
meetings that tell much and that also make up for such luck.

The fit's error is about its surplus, the wins beyond those that the right rating would expect,
divided by its Fisher information. Meetings change both, and the surplus that they add is partly a
sign of where the right rating is.
"""

from typing import Final

import numpy as np

from evaldf.analysis.strength.fit import win_chance
from evaldf.analysis.strength.games import Floats, Mask
from evaldf.eqbench.adaptive.beliefs import Beliefs
from evaldf.eqbench.adaptive.judge import Judge, Verdicts

_FOCUS: Final = 4
"""The higher, the more a model's place is taken from its nearest neighbours alone."""
_LEAST_WORTH: Final = 0.5
"""A meeting must tell this share of what the best does. A foregone one only seems to be safe."""


class Forecast:
    """Follows one round's choices. The new model is the last; axes are scenarios, then opponents.

    Args:
        verdicts: Those that are in so far.
        ratings: The opponents' Bradley-Terry strengths, in log-odds.
        beliefs: What the verdicts say of the models.
        judge: What they say of the judge.
    """

    def __init__(self, verdicts: Verdicts, ratings: Floats, beliefs: Beliefs, judge: Judge) -> None:
        rating, self._scale, nearness = _right_rating(beliefs, judge, ratings)
        chance = win_chance(rating - ratings)
        opponents, scores = verdicts.results_of(len(ratings))
        self._information = float((chance * (1 - chance))[opponents].sum())
        self._surplus = float((scores - chance[opponents]).sum())

        # A lead is the new model's over an opponent, on one scenario.
        self._within = beliefs.within[:, -1:] - beliefs.within[:, :-1]
        self._pull = beliefs.pull[:, -1:] - beliefs.pull[:, :-1]
        self._shared = self._pull @ beliefs.covariance
        lead = beliefs.on_scenario[:, -1:] - beliefs.on_scenario[:, :-1]
        doubt = self._within[..., -1] - self._within.diagonal(axis1=1, axis2=2)
        doubt = doubt + (self._shared * self._pull).sum(axis=2)
        wins, slopes = judge.in_both_seats(lead, doubt)

        self._slope = slopes.sum(axis=0)
        self._adds_information = 2 * chance * (1 - chance) + 1e-12
        self._adds_surplus = wins.sum(axis=0) - 2 * chance
        self._adds_variance = (wins * (1 - wins)).sum(axis=0) + 2 * slopes.prod(axis=0) * doubt
        place = np.append(-nearness, 1) @ beliefs.selector.mean(axis=0)
        self._adds_signal = self._slope * (self._shared @ place)
        self._variance = self._signal = 0.0

    def choose(self, offered: Mask) -> tuple[int, int]:
        """The scenario and opponent that leave the least expected error. They count as chosen."""
        worth = offered * self._adds_information
        information = self._information + self._adds_information
        square = (self._surplus + self._adds_surplus) ** 2 + self._variance + self._adds_variance
        signal = self._signal + self._adds_signal
        error = square / information**2 - 2 * self._scale * signal / information
        error[worth < _LEAST_WORTH * worth.max()] = np.inf
        scenario, opponent = divmod(int(error.round(9).argmin()), error.shape[1])
        self._add(scenario, opponent)
        return scenario, opponent

    def _add(self, scenario: int, opponent: int) -> None:
        cell = scenario, opponent
        self._information += self._adds_information[opponent]
        self._surplus += self._adds_surplus[cell]
        self._variance += self._adds_variance[cell]
        self._signal += self._adds_signal[cell]
        covariance = self._shared @ self._pull[cell]
        covariance[scenario] += self._within[cell][-1] - self._within[cell][:-1]
        self._adds_variance += 2 * self._slope[cell] * self._slope * covariance


def _right_rating(beliefs: Beliefs, judge: Judge, ratings: Floats) -> tuple[float, float, Floats]:
    """The rating that the neighbours imply, log-odds per unit of strength, and their weights."""
    usual = beliefs.selector @ beliefs.strength
    wins, slopes = judge.in_both_seats(usual[:, -1:] - usual[:, :-1], 2 * beliefs.spread)
    chance = wins.mean(axis=(0, 1)).clip(1e-6, 1 - 1e-6)
    nearness = (chance * (1 - chance)) ** _FOCUS
    nearness /= nearness.sum()
    rating = nearness @ (ratings + np.log(chance / (1 - chance)))
    scale = nearness @ (slopes.mean(axis=(0, 1)) / (chance * (1 - chance)))
    return float(rating), float(scale), nearness
