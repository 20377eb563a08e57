"""Logs that are kept in memory, and warnings that reach the thread that caused them."""

import warnings
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import datetime
from typing import Any

from evaldf.errors import EvaldfWarning

MOST_LINES = 1000

_listener: ContextVar[Callable[[str], object] | None] = ContextVar("listener", default=None)


class Log:
    """The latest lines. Any thread may add one."""

    def __init__(self) -> None:
        self._lines: deque[str] = deque(maxlen=MOST_LINES)

    def add(self, message: str) -> None:
        """Add a line, with the time."""
        self._lines.append(f"{datetime.now():%H:%M:%S}  {message}")

    def __str__(self) -> str:
        return "\n".join(self._lines.copy())


def route_warnings() -> None:
    """Make `listening` work. `warnings.catch_warnings` would mix up the sessions' threads."""
    show = warnings.showwarning

    def route(message: Warning | str, category: type[Warning], *where: Any, **more: Any) -> None:
        listener = _listener.get()
        if listener and issubclass(category, EvaldfWarning):
            listener(str(message))
        else:
            show(message, category, *where, **more)

    warnings.showwarning = route
    warnings.simplefilter("always", EvaldfWarning)


@contextmanager
def listening(listener: Callable[[str], object]) -> Iterator[None]:
    """Send this thread's warnings to `listener`."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
