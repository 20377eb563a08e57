"""A frame's rows as records whose fields have types."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import polars as pl

_Row = TypeVar("_Row", bound=NamedTuple)


def rows_as(kind: type[_Row], frame: pl.DataFrame) -> list[_Row]:
    """Each field is the column of its name. One with a default may be absent from `frame`."""
    columns = frame.select(name for name in kind._fields if name in frame)
    make: Callable[..., _Row] = kind
    return [make(**row) for row in columns.iter_rows(named=True)]
