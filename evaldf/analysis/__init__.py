"""Rates, paired tests, ratings and judge checks, as plain functions over frames."""

from evaldf.analysis.rates import mean_score, success_rate

__all__ = ["mean_score", "success_rate"]
