"""A shaded table of models against the values of a second column."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from evaldf.analysis.inputs import KEPT_APART
from evaldf.reporting import display, text
from evaldf.reporting.display import Cell, Column, Scale, Show, Table

_FEW_MODELS = 6
_MOST_COLUMNS = 20


def matrix(
    title: str,
    cells: pl.DataFrame,
    across: tuple[str, str],
    quantity: str,
    show: Show,
    models: Sequence[str | None],
    *,
    scale: Scale | None,
    note: str = "",
) -> Table:
    """Lay out a result that is grouped by model and one more column.

    Args:
        title: The table's title.
        cells: The result.
        across: The second column, and its name for people.
        quantity: The column of estimates.
        show: Puts an estimate into words.
        models: The order of the models.
        scale: What the shades span. Without one, each value of the second column has its own.
        note: Goes under the table.
    """
    column, heading = across
    found = cells.rows_by_key(["model", column], named=True, unique=True)
    present = set(cells["model"])
    models = [model for model in dict.fromkeys([*models, *cells["model"]]) if model in present]
    levels = cells[column].unique().sort(nulls_last=True).to_list()
    by_level = cells.select(column, quantity).rows_by_key(column)
    scales = {level: scale or Scale.over([x for (x,) in by_level[level]]) for level in levels}

    def estimate(model: str | None, level: object) -> Cell:
        row = found.get((model, level))
        if row is None or row[quantity] is None:
            return Cell(text.MISSING)
        span = display.interval(row["ci_low"], row["ci_high"], show)
        return Cell(show(row[quantity]), row[quantity], span, scales[level].place(row[quantity]))

    def model_column(model: str | None) -> display.Field:
        return Column(display.clip(model)), lambda row: estimate(model, row["level"])

    def level_column(level: object) -> display.Field:
        return Column(display.clip(level)), lambda row: estimate(row["model"], level)

    if len(models) <= max(_FEW_MODELS, len(levels)):
        rows = [{"level": level} for level in levels]
        fields = [display.words(text.name(heading), "level"), *map(model_column, models)]
    else:
        rows = [{"model": model} for model in models]
        fields = [display.model_names(), *map(level_column, levels)]
    table = display.tabulate(title, rows, fields[: 1 + _MOST_COLUMNS], note)
    if (extra := len(fields) - 1 - _MOST_COLUMNS) > 0:
        return replace(table, note=f"{note} Not shown: {text.count(extra, 'more column')}.")
    return table


def long_form(cells: pl.DataFrame, factor: str) -> pl.DataFrame:
    """A result grouped by `level`, in a form that stacks with those of other factors."""
    levels = pl.Series("level", [text.label(level) for level in cells["level"]], pl.String)
    keys = [*(name for name in KEPT_APART if name in cells.columns), "model"]
    return cells.select(*keys, pl.lit(factor).alias("factor"), levels, pl.exclude(*keys, "level"))
