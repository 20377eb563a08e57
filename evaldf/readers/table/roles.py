"""Decide which of a table's columns stands for which of ours."""

from collections.abc import Mapping, Sequence

from evaldf.errors import InputError
from evaldf.readers.table import names
from evaldf.readers.table.sheet import Sheet, listed

Roles = dict[str, str]
"""Our column names, mapped to the table's own."""

# A wrong pick among these changes a figure. Among the rest, the first will do.
_DECISIVE = ("model", "success", "score", "task_id", "model_a", "model_b", "winner")
_NUMERIC = ("score", "cost", "input_tokens", "output_tokens", "seconds", "margin")
_SETTABLE = sorted({*names.LONG, *names.PAIRWISE, names.MODELS} - {"row_id"})


def chosen_columns(sheet: Sheet, columns: Mapping[str, str]) -> Roles:
    """The user's `columns=`, checked against the table."""
    if unknown := sorted(columns.keys() - set(_SETTABLE)):
        raise InputError(
            f"cannot take {listed(unknown, 5)} as one of our columns; write NAME=THEIRS, where "
            f"NAME is one of {', '.join(_SETTABLE)}"
        )
    chosen = {}
    for role, name in columns.items():
        if role == names.MODELS:
            continue
        if column := find_column(sheet, name):
            chosen[role] = column
        else:
            raise InputError(f"has no column {name!r} to read as `{role}`; {sheet.found()}")
    return chosen


def find_column(sheet: Sheet, name: str) -> str | None:
    """The column of this name, in whatever case and spacing."""
    if name in sheet.frame.columns:
        return name
    alike = [c for c in sheet.frame.columns if names.squashed(c) == names.squashed(name)]
    return alike[0] if len(alike) == 1 else None


def assign(sheet: Sheet, aliases: Mapping[str, Sequence[str]], chosen: Roles) -> Roles:
    """Match columns to the roles in `aliases` by name, and check them by content."""
    roles = {role: column for role, column in chosen.items() if role in aliases}
    by_name: dict[str, list[str]] = {}
    for column in sheet.frame.columns:
        # A repeated header has been numbered, and is as good a candidate as the first.
        original = names.without_scale(column.removesuffix(" (2)"))
        by_name.setdefault(names.squashed(original), []).append(column)
    for role, tiers in aliases.items():
        # Whoever names the measure does not want another one guessed beside it.
        if role in roles or (role == "success" and "score" in chosen):
            continue
        for tier in tiers:
            named = [c for name in tier.split() for c in by_name.get(names.squashed(name), [])]
            fitting = [c for c in named if c not in roles.values() and _fits(sheet, role, c)]
            if fitting and role in _DECISIVE and any(c.endswith(" (2)") for c in named):
                fitting = named  # One header over several columns: picking one would lose the rest.
            if fitting and (single := _single(sheet, role, fitting, roles)):
                roles[role] = single
            if fitting:
                break
    return roles


def _single(sheet: Sheet, role: str, candidates: list[str], roles: Roles) -> str | None:
    filled = [column for column in candidates if sheet.present(column).any()] or candidates[:1]
    first = sheet.frame[filled[0]]
    if role not in _DECISIVE or all(first.equals(sheet.frame[other]) for other in filled[1:]):
        return filled[0]
    if role == "score" and "success" in roles:
        return None
    raise InputError(
        f"is ambiguous: any of {listed(filled, 10)} could be `{role}`. Choose one with "
        f"--column {role}=THEIRS, or `columns=` in Python; {sheet.found()}"
    )


def _fits(sheet: Sheet, role: str, column: str) -> bool:
    """Whether a column's cells suit a role: `correct` may hold the correct answer instead."""
    if role == "success":
        # Zeros and ones among other numbers are scores.
        truths = sheet.truth_share(column)
        return truths > 0 and truths == sheet.number_share(column) and _mostly(column, truths)
    if role in _NUMERIC:
        return _mostly(column, sheet.number_share(column))
    if role == "trial":
        return sheet.number_share(column) == 1
    if role == "error":
        return sheet.number_share(column) < 1 or not sheet.present(column).any()
    return not sheet.frame[column].dtype.is_nested() or role in ("prompt", "target", "judge")


def _mostly(column: str, share: float) -> bool:
    """A column under our own name for a measure is one, however many of its cells are errors."""
    return share >= 0.5 or (share > 0 and names.squashed(column) in ("success", "score"))
