"""Point out what a table may mean otherwise than it was read, where that would change a figure."""

import polars as pl

from evaldf.readers.table import measures, names
from evaldf.readers.table.roles import Roles
from evaldf.readers.table.sheet import Sheet

_COUNTS = ("n", "count", "total", "weight", "votes", "samples", "nsamples", "numsamples", "ntasks")
_ROUNDING = 0.0051


def note_counts(sheet: Sheet, roles: Roles) -> None:
    """A column of counts suggests that the rows were summed up already."""
    for column in sheet.frame.columns:
        if names.squashed(column) not in _COUNTS or column in roles.values():
            continue
        if sheet.number_share(column) == 1 and (sheet.numbers(column, whole=True) > 1).any():
            message = f"each row counts once, whatever its {column!r}; if a row stands for several"
            sheet.note(f"{message} results, give each its own", "warning")


def note_rival_verdicts(sheet: Sheet, roles: Roles) -> None:
    """`success` may only say that a call went through, beside a column such as `correct`."""
    verdicts = sheet.booleans(roles["success"])
    for column in sheet.frame.columns:
        is_rival = names.known_role(column) in ("success", "score") and column != roles["success"]
        if is_rival and measures.is_verdicts(sheet, column):
            message = (
                f"{roles['success']!r} is read as the verdict, but {column!r} gives another; to "
                f"use that, say --column success={column}"
            )
            sheet.note_rows(sheet.booleans(column) != verdicts, message, "warning")


def note_results(sheet: Sheet, outcomes: pl.DataFrame) -> None:
    """Check the outcomes as a whole, and against the figure that the file states."""
    success = outcomes["success"]
    blanks = ((outcomes["status"] == "unfinished") & outcomes["source_status"].is_null()).sum()
    if blanks == outcomes.height:
        sheet.note(
            "has only blanks for verdicts and scores. If they are formulas, open the file in a "
            "spreadsheet and save it, so that it holds their values",
            "warning",
        )
    elif blanks and success.count() and success.all():
        sheet.note(
            f"has only passes and {blanks:,} blanks, which are read as not graded. If a blank is "
            'a failure, fill it in, or use `ungraded="fail"`',
            "warning",
        )
    if failed := (outcomes["error"].is_not_null() & ~success).sum():
        sheet.note(
            f"attempts with an error count as failures ({failed:,}); to leave out an outage, "
            "clear its verdict or give it the status `error`"
        )
    means = [m for m in (success.mean(), outcomes["score"].mean()) if isinstance(m, float)]
    if sheet.stated is not None and means:
        name, figure = sheet.stated
        if all(abs(figure / scale - mean) > _ROUNDING for mean in means for scale in (1, 100)):
            sheet.note(f"states {name} {figure:.4g}, but its rows give {means[0]:.4g}", "warning")
