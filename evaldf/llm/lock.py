"""Refuse a second writer."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from evaldf.errors import InputError


@contextmanager
def sole_writer(path: str | os.PathLike[str]) -> Iterator[None]:
    """Hold the right to write `path`, through a hidden lock file beside it.

    The system frees the lock when its process ends, however that happens.

    Raises:
        InputError: Another run, in this process or another, holds it.
    """
    target = Path(path).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(target.with_name(f".{target.name}.lock"), thread_local=False)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(
            f"{path}: another run is writing it. Wait for that one, or choose another file."
        ) from None
    try:
        yield
    finally:
        lock.release()
