"""Compare bundles of frames."""

import polars as pl
from polars.testing import assert_frame_equal

from evaldf.frames import SCHEMAS


def assert_same_rows(left, right, names=tuple(SCHEMAS)):
    """The same columns, types and rows in each frame. Only comparisons must share an order."""
    for name in names:
        a, b = (evals[name].lazy().collect() for evals in (left, right))
        order = ["benchmark"] if name == "comparisons" else SCHEMAS[name].names()
        assert_frame_equal(*(pl.DataFrame.sort(f, order, maintain_order=True) for f in (a, b)))
