"""Find the rows of totals and averages that people keep among their results."""

from contextlib import suppress

import polars as pl

from evaldf.errors import InputError
from evaldf.readers.table import names
from evaldf.readers.table.sheet import Sheet

_SURE = r"(?i)^\s*(?:grand |sub-?)?(?:totals?|sum|averages?|avg|mean|overall|median)\W*$"
_LIKELY = (
    r"(?i)^\W*(?:(?:total|average|avg|mean|overall|final|percent|pass|success) )?"
    r"(?:all|accuracy|score|rate|correct|passed|count|std|stdev)\W*$|^\S+ (?:total|average)\s*$"
)
_LABELS = ("task_id", "row_id", "prompt", "model")


def drop_totals(sheet: Sheet) -> None:
    """Leave out totals: those that close the table, and those that the other rows add up to."""
    labels = [
        column
        for place, column in enumerate(sheet.frame)
        if (role := names.known_role(column.name)) in _LABELS or (place == 0 and role is None)
    ]
    sure = _matches(sheet, labels, _SURE)
    named = sure | _matches(sheet, labels, _LIKELY)
    closing = (~named).reverse().cum_sum().reverse() == 0
    suspect = named if named.any() else _unlabelled_last_row(labels, named)
    if not suspect.any() or suspect.all():
        return
    adds_up = _adds_up(sheet, suspect)
    # A task can be called `sum`, but then it is met further up too, and is no sum.
    if (adds_up | closing).equals(suspect) and (sure.any() or adds_up.any()):
        reason = "a row of totals or averages is not a result, and is left out"
        sheet.drop(suspect, reason, "warning")
    else:
        message = "a row that is named like a total does not add up, so it is read as a result"
        sheet.note_rows(named, message, "warning")


def _matches(sheet: Sheet, labels: list[pl.Series], pattern: str) -> pl.Series:
    found = pl.repeat(False, sheet.frame.height, eager=True)
    for column in labels:
        if column.dtype == pl.String:
            found |= column.str.contains(pattern).fill_null(False)
    return found


def _unlabelled_last_row(labels: list[pl.Series], none: pl.Series) -> pl.Series:
    if labels and all(column.null_count() == 1 and column[-1] is None for column in labels):
        return labels[0].is_null()
    return none


def _adds_up(sheet: Sheet, suspect: pl.Series) -> pl.Series:
    """The suspect rows whose numbers are sums or means: of the rows just above, or of all."""
    value = pl.col("value")
    results = pl.when(~pl.col("suspect")).then(value)
    block = pl.col("suspect").reverse().cum_sum().reverse()
    fits = pl.lit(False)
    for scope in (block, pl.lit(0)):
        total, mean = results.sum().over(scope), results.mean().over(scope)
        rounding = pl.when(mean > 1).then(0.051).otherwise(0.0051)
        near = [
            (value - total).abs() < 0.0051,
            (value - mean).abs() < rounding,
            (value > 1) & ((value - 100 * mean).abs() < 0.51),
        ]
        fits |= pl.any_horizontal(near).fill_null(False)
    checks = []
    for column in sheet.frame.columns:
        values = _values(sheet, column)
        # A setting that never varies is its own mean.
        if values is not None and values.filter(~suspect).drop_nulls().n_unique() > 1:
            cells = pl.DataFrame({"value": values, "suspect": suspect})
            checks.append(cells.select(pl.when(value.is_not_null()).then(fits).alias(column)))
    if not checks:
        return suspect & False
    every = pl.all_horizontal(pl.all().fill_null(True)) & pl.any_horizontal(pl.all())
    checked = pl.DataFrame([check.to_series() for check in checks])
    return suspect & checked.select(every).to_series().fill_null(False)


def _values(sheet: Sheet, column: str) -> pl.Series | None:
    with suppress(InputError):
        if sheet.number_share(column) > 0.5:
            return sheet.numbers(column).fill_null(sheet.booleans(column).cast(pl.Float64))
    return None
