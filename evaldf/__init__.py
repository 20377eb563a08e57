"""Tidy frames, true error bars and reports for evaluations of language models and agents."""

import importlib
from typing import Any


def __getattr__(name: str) -> Any:
    # Names load on first use, so that the command line starts without Polars.
    for module in ("errors", "frames", "readers.read", "analysis", "reporting", "store"):
        if name in ("plot",):
            return importlib.import_module("evaldf.reporting.plot")
        if name in (
            "errors",
            "frames",
            "readers",
            "analysis",
            "reporting",
            "store",
            "formats",
            "llm",
            "eqbench",
            "cognibench",
            "web",
            "cli",
            "mindcraft",
        ) or name.startswith("_"):
            break
        found = getattr(importlib.import_module(f"evaldf.{module}"), name, None)
        if found is not None:
            return found
    raise AttributeError(f"module 'evaldf' has no attribute {name!r}")
