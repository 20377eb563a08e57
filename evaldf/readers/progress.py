"""A progress bar that shows itself only on a terminal, and only once the work proves long."""

import sys
import time
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from typing import TypeVar

_Item = TypeVar("_Item")

_QUIET_SECONDS = 0.5
_showing = ContextVar("showing", default=False)


def with_progress(items: Sequence[_Item]) -> Iterator[_Item]:
    """Yield `items`. Within a bar that is showing already, there is no second one."""
    if _showing.get() or not (sys.stderr and sys.stderr.isatty()):
        yield from items
        return
    started = time.monotonic()
    for done, item in enumerate(items):
        if time.monotonic() - started > _QUIET_SECONDS:
            yield from _with_bar(items[done:])
            return
        yield item


def _with_bar(items: Sequence[_Item]) -> Iterator[_Item]:
    from rich.console import Console
    from rich.progress import track

    _showing.set(True)
    try:
        yield from track(items, "Reading", console=Console(stderr=True), transient=True)
    finally:
        _showing.set(False)
