"""Grade answers to maths problems as CogniBench does: ingest, judge, verify and review."""

import importlib
from typing import TYPE_CHECKING, Any

from evaldf.cognibench.verify import Verification, check_answer, verify_answer

if TYPE_CHECKING:
    from evaldf.cognibench.batches import batch_status, cancel_batches
    from evaldf.cognibench.config import Config
    from evaldf.cognibench.ingestion import Ingested, Skipped, ingest
    from evaldf.cognibench.pipeline import RunProgress
    from evaldf.cognibench.results import RunResult
    from evaldf.cognibench.review import flagged, get_evaluation, save_review
    from evaldf.cognibench.runner import Estimate, estimate, run

# Loaded on first use, so that `verify_answer` and its worker process need none of them.
_MODULES = {
    "batches": ("batch_status", "cancel_batches"),
    "config": ("Config",),
    "ingestion": ("Ingested", "Skipped", "ingest"),
    "pipeline": ("RunProgress",),
    "results": ("RunResult",),
    "review": ("flagged", "get_evaluation", "save_review"),
    "runner": ("Estimate", "estimate", "run"),
}

__all__ = [
    "Config",
    "Estimate",
    "Ingested",
    "RunProgress",
    "RunResult",
    "Skipped",
    "Verification",
    "batch_status",
    "cancel_batches",
    "check_answer",
    "estimate",
    "flagged",
    "get_evaluation",
    "ingest",
    "run",
    "save_review",
    "verify_answer",
]


def __getattr__(name: str) -> Any:
    for module, public in _MODULES.items():
        if name in public:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
