"""Convert pandas columns to Polars, with or without pyarrow."""

import contextlib
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from evaldf.frames.build import typed_column

if TYPE_CHECKING:
    import pandas as pd


def is_pandas(frame: object) -> bool:
    """Whether `frame` is a pandas frame. It cannot be one unless pandas is already loaded."""
    return "pandas" in sys.modules and isinstance(frame, sys.modules["pandas"].DataFrame)


def pandas_columns(frame: "pd.DataFrame") -> list[str]:
    """The names that `frame` offers, those of its index included."""
    return [name for name in (*frame.columns, *frame.index.names) if isinstance(name, str)]


def from_pandas(frame: "pd.DataFrame", names: Iterable[str]) -> pl.DataFrame:
    """The named columns or index levels of `frame`."""
    return pl.DataFrame(
        _convert(name, frame[name] if name in frame.columns else frame.index.get_level_values(name))
        for name in names
    )


def _convert(name: str, column: "pd.Series[Any] | pd.Index[Any]") -> pl.Series:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return pl.Series(name, column.to_numpy(), nan_to_null=True)
    if "pyarrow" in sys.modules and column.dtype.name in ("str", "string"):
        with contextlib.suppress(ImportError):
            return pl.Series(name, column)
    values = column.to_numpy(dtype=object, copy=True)
    values[np.asarray(column.isna())] = None
    return typed_column(name, [_plain(value) for value in values])


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return list(value) if isinstance(value, tuple | set) else value
