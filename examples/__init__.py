"""The seeded generator of the synthetic files in `logs/` and `task_definitions/mindcraft/`."""

import json
import math
import random
from pathlib import Path

SKILL = {"heron-large": 1.2, "heron-small": 0.3, "otter-7b": -0.7}
"""Invented models, and how able each one is."""


def write_json(path: Path, document: object, indent: int | None = 1) -> None:
    """Write a JSON file, the same on every platform."""
    write_text(path, json.dumps(document, indent=indent) + "\n")


def write_text(path: Path, text: str) -> None:
    """Write a text file, the same on every platform."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())


def happens(rng: random.Random, log_odds: float) -> bool:
    """Draw an event."""
    return rng.random() < 1 / (1 + math.exp(-log_odds))
