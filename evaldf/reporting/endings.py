"""Count attempts by how they ended, which is their status with `graded` split by the verdict."""

from collections.abc import Sequence

import polars as pl


def count_endings(outcomes: pl.LazyFrame, by: Sequence[str]) -> pl.DataFrame:
    """A row for each group and `ending`, with its count `n`."""
    status = pl.col("status").cast(pl.String).fill_null("unknown")
    ending = status.str.replace("_", " ", literal=True)
    if "success" in outcomes.collect_schema():
        verdict = pl.col("success").cast(pl.Boolean)
        graded = status == "graded"
        ending = (
            pl.when(graded & verdict)
            .then(pl.lit("passed"))
            .when(graded & ~verdict)
            .then(pl.lit("failed"))
            .otherwise(ending)
        )
    return outcomes.group_by(*by, ending=ending).agg(n=pl.len()).sort(*by, "ending").collect()
