"""Run EQ-Bench 3, and score its results."""

from evaldf.eqbench.scores import rubric_score

__all__ = ["rubric_score"]
