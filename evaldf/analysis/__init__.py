"""Rates, paired tests, ratings and judge checks, as plain functions over frames."""

from evaldf.analysis.eqbench_ladder import eqbench_elo
from evaldf.analysis.rates import mean_score, success_rate
from evaldf.analysis.ratings import bradley_terry
from evaldf.analysis.win_rates import head_to_head, win_rate

__all__ = [
    "bradley_terry",
    "eqbench_elo",
    "head_to_head",
    "mean_score",
    "success_rate",
    "win_rate",
]
