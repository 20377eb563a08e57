"""The result of a check."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Verification:
    """Whether an answer equals the gold one, and how that was decided."""

    verified: bool | None
    """`None` when there is nothing to compare, or the comparison could not be finished."""
    message: str
