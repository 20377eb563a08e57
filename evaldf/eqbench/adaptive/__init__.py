"""The adaptive schedule: spend each judge call where it best places the new model."""

from evaldf.eqbench.adaptive.rounds import DEFAULT_JUDGE_CALLS, adaptive_round

__all__ = ["DEFAULT_JUDGE_CALLS", "adaptive_round"]
