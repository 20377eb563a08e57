"""TrueSkill's update for two players, in closed form (Herbrich, Minka and Graepel 2007)."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

_ROOT_2 = math.sqrt(2)
_ROOT_2_PI = math.sqrt(2 * math.pi)

Game = tuple[int, int, int]
"""Two players, and how many games in a row the first won; 0 is one drawn game."""


@dataclass(frozen=True)
class Environment:
    """TrueSkill's settings. `draw_margin` is in the units of `mu`."""

    mu: float
    sigma: float
    beta: float
    tau: float = 0.0
    draw_margin: float = 0.0


def play(
    games: Iterable[Game], n_players: int, env: Environment
) -> tuple[list[float], list[float]]:
    """Each player's mu and sigma after `games`, taken in order."""
    mus, variances = [env.mu] * n_players, [env.sigma**2] * n_players
    noise, drift, margin = 2 * env.beta**2, env.tau**2, env.draw_margin
    for first, second, wins in games:
        mu_1, mu_2, var_1, var_2 = mus[first], mus[second], variances[first], variances[second]
        surprise = _after_win if wins else _after_draw
        for _ in range(wins or 1):
            var_1 += drift
            var_2 += drift
            total = noise + var_1 + var_2
            spread = math.sqrt(total)
            shift, shrink = surprise((mu_1 - mu_2) / spread, margin / spread)
            mu_1 += var_1 * shift / spread
            mu_2 -= var_2 * shift / spread
            var_1 *= 1 - var_1 * shrink / total
            var_2 *= 1 - var_2 * shrink / total
        mus[first], mus[second], variances[first], variances[second] = mu_1, mu_2, var_1, var_2
    return mus, [math.sqrt(variance) for variance in variances]


def _after_win(lead: float, margin: float) -> tuple[float, float]:
    """The paper's v and w, when the first player won."""
    x = lead - margin
    if x < -30:  # The normal tail would underflow; this is its expansion.
        return -x - 1 / x, 1 - 1 / x**2
    v = 2 * math.exp(-x * x / 2) / (_ROOT_2_PI * math.erfc(-x / _ROOT_2))
    return v, v * (v + x)


def _after_draw(lead: float, margin: float) -> tuple[float, float]:
    """The paper's v and w after a draw. With no margin, a draw says the two performed equally."""
    upper, lower = margin - abs(lead), -margin - abs(lead)
    if margin < 1e-5 or upper < -30:
        return -lead, 1.0
    mass = _ROOT_2_PI * (math.erfc(-upper / _ROOT_2) - math.erfc(-lower / _ROOT_2)) / 2
    at_upper, at_lower = math.exp(-upper * upper / 2), math.exp(-lower * lower / 2)
    v = (at_lower - at_upper) / mass
    return -v if lead < 0 else v, v * v + (upper * at_upper - lower * at_lower) / mass
