"""The schemas of the frames, and the bundle that holds them."""

from evaldf.frames.evals import Evals
from evaldf.frames.schemas import KEY, SCHEMAS, STATUSES

__all__ = ["KEY", "SCHEMAS", "STATUSES", "Evals"]
