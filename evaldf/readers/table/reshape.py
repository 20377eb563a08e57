"""Bring layouts that are made for the eye into long form."""

import re

import polars as pl

from evaldf.readers.table import keys, measures, names
from evaldf.readers.table.roles import Roles
from evaldf.readers.table.sheet import Sheet, listed, unique_names

_TRIAL = re.compile(r"(?i)(?:run|trial|attempt|try|seed|epoch|rep|repeat)[\s_#-]*[0-9]+")
_TASK = re.compile(r"(?i)(?:q|question|task|problem|item|test|case)[\s_#./-]*[0-9]+")
_SPANNING = ("benchmark", "model", "task_id", "prompt")


def fill_merged_cells(sheet: Sheet) -> None:
    """A name that spans several rows of a spreadsheet is stored in the first of them only."""
    for place, column in enumerate(() if sheet.typed else sheet.frame.columns):
        role = names.known_role(column)
        if not sheet.frame[column].has_nulls():
            continue
        if role not in _SPANNING and (place or role or sheet.number_share(column) > 0):
            continue
        text = sheet.text(column)
        fewest = 1 if role in ("benchmark", "model") else 2
        sparse = fewest <= text.count() <= text.null_count()
        if sparse and text[0] is not None and not (text == text.shift(1)).any():
            message = f"{column!r} is blank below each name, and is filled as merged cells are"
            sheet.note_rows(text.is_null(), message, "warning")
            sheet.frame = sheet.frame.with_columns(text.fill_null(strategy="forward"))


def rows_are_models(sheet: Sheet) -> bool:
    """Whether the first column lists well-known models, under a header that does not say so."""
    first = sheet.frame.to_series()
    if first.dtype != pl.String or names.known_role(first.name) or len(first) > 1000:
        return False
    known = sum(len(cell) < 60 and names.looks_like_model(cell) for cell in first.drop_nulls())
    in_header = any(map(names.looks_like_model, sheet.frame.columns[1:]))
    return 2 * known > len(first) and first.n_unique() == len(first) and not in_header


def stack_columns(sheet: Sheet, roles: Roles) -> bool:
    """Make a row of each column that is a trial, or a task of a row that is a model."""
    free = [column for column in sheet.frame.columns if column not in roles.values()]
    if keys.names_task(roles):
        role, columns = "trial", list(filter(_TRIAL.fullmatch, free))
    elif "model" in roles:
        role, columns = "task_id", [column for column in free if _is_task(sheet, column)]
    else:
        return False
    if role in roles or sum(measures.is_measure(sheet, column) for column in columns) < 2:
        return False
    kept = sheet.frame.drop(columns)
    roles[role], roles["score"] = unique_names([*kept.columns, role, "score"])[-2:]
    sheet.frame = pl.concat(
        kept.with_columns(
            pl.lit(str(number) if role == "trial" else column).alias(roles[role]),
            sheet.text(column).alias(roles["score"]),
        )
        for number, column in enumerate(columns, start=1)
    )
    sheet.lines = None if sheet.lines is None else pl.concat([sheet.lines] * len(columns))
    kind = "trial" if role == "trial" else "task"
    sheet.note(f"is read with a column for each {kind}: {listed(columns, 12)}")
    return True


def _is_task(sheet: Sheet, column: str) -> bool:
    if _TASK.fullmatch(column):
        return True
    # Under `2024` or `top5`, anything but verdicts would be a leaderboard's figures.
    numbered = column[-1].isdigit() and not names.describes_tasks(column)
    return numbered and measures.is_measure(sheet, column) and measures.is_verdicts(sheet, column)
