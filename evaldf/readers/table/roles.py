"""Match a table's columns to ours: as the user names them, else by their headers."""

from collections.abc import Mapping, Sequence

from evaldf.errors import InputError
from evaldf.readers.table import names
from evaldf.readers.table.cells import ROUNDING, Cells, quoted
from evaldf.readers.table.layout import DECISIVE, Pick

Picks = dict[str, Pick]

_NUMERIC = ("score", "cost", "input_tokens", "output_tokens", "seconds", "margin")
_SETTABLE = sorted({*names.LONG, *names.PAIRWISE, names.MODELS} - {"row_id"})


def named_columns(cells: Cells, columns: Mapping[str, str]) -> Picks:
    """The user's `columns=`, checked against the table."""
    if unknown := sorted(columns.keys() - _SETTABLE):
        raise InputError(
            f"cannot take {quoted(unknown)} as one of our columns; write NAME=THEIRS, where "
            f"NAME is one of {', '.join(_SETTABLE)}"
        )
    return {role: Pick(header_of(cells, name, role), "named") for role, name in columns.items()}


def header_of(cells: Cells, name: str, role: str) -> str:
    """The header that the user means by `name`."""
    if header := cells.find(name):
        return header
    raise InputError(f"has no column {name!r} to read as `{role}`; {cells.found()}")


def recognise(cells: Cells, aliases: Mapping[str, Sequence[str]], named: Picks) -> Picks:
    """Add to `named` the columns whose headers are among `aliases`, and whose cells fit."""
    picks = dict(named)
    by_name: dict[str, list[str]] = {}
    for header in cells.headers:
        # A repeated header has been numbered, and is as good a candidate as the first.
        original = names.without_scale(header.removesuffix(" (2)"))
        by_name.setdefault(names.squashed(original), []).append(header)
    for role, tiers in aliases.items():
        # Whoever names the measure does not want another one found beside it.
        if role in picks or (role == "success" and "score" in named):
            continue
        ranked = [[h for n in t.split() for h in by_name.get(names.squashed(n), [])] for t in tiers]
        free = free_headers(cells, picks) if any(ranked) else []
        fitting = [[h for h in t if h in free and _fits(cells, role, h, picks)] for t in ranked]
        if role in ("success", "score"):
            fitting.insert(0, giving_stated(cells, [h for tier in fitting for h in tier])[:1])
        best = next(filter(None, fitting), [])
        twins = by_name.get(names.squashed(best[0].removesuffix(" (2)")), []) if best else []
        if role in DECISIVE and any(header.endswith(" (2)") for header in twins):
            best = twins  # To pick one of the columns under one header would lose the rest.
        if best and (single := _single(cells, role, best, picks)):
            picks[role] = Pick(single)
    return picks


def free_headers(cells: Cells, picks: Mapping[str, Pick]) -> list[str]:
    """The columns that have no role."""
    used = {pick.header for pick in picks.values()}
    return [header for header in cells.headers if header not in used]


def names_task(picks: Mapping[str, object]) -> bool:
    """Whether any column says which task a row is about."""
    return not picks.keys().isdisjoint(("task_id", "row_id", "prompt"))


def giving_stated(cells: Cells, headers: Sequence[str]) -> list[str]:
    """The columns whose mean is the figure that the file states."""
    if cells.stated is None:
        return []
    values = {h: cells[h].truths if cells[h].is_verdicts else cells[h].roughly for h in headers}
    return [h for h in headers if is_rounded(cells.stated[1], values[h].mean())]


def is_rounded(figure: float, mean: object) -> bool:
    """Whether a stated figure is `mean` as rounded, or that in percent."""
    return isinstance(mean, float) and any(abs(figure / n - mean) <= ROUNDING for n in (1, 100))


def _single(cells: Cells, role: str, candidates: list[str], picks: Picks) -> str | None:
    filled = [header for header in candidates if cells[header].present.any()] or candidates[:1]
    if role not in DECISIVE or all(cells.frame[filled[0]].equals(cells.frame[h]) for h in filled):
        return filled[0]
    if role == "score" and "success" in picks:
        return None
    raise InputError(
        f"is ambiguous: any of {quoted(filled, 10)} could be `{role}`. Choose one with "
        f"--column {role}=THEIRS, or `columns=` in Python; {cells.found()}"
    )


def _fits(cells: Cells, role: str, header: str, picks: Picks) -> bool:
    """Whether a column's cells suit a role: `correct` may hold the correct answer instead."""
    column, name = cells[header], names.squashed(header)
    if role == "score" and "success" in picks and name != "score":
        # Beside a verdict, `result` is often that verdict in words, or the model's answer.
        numbers, is_vague = column.roughly, name in ("result", "outcome")
        if not numbers.count() or (is_vague and not numbers.is_between(0, 1).all()):
            return False
    if role in ("success", *_NUMERIC):
        # Zeros and ones among other numbers are scores.
        share = column.number_share if role != "success" or column.is_verdicts else 0
        # A column under our own name for a measure is one, however many of its cells are errors.
        return share >= 0.5 or (share > 0 and name in ("success", "score"))
    if role == "error":
        return column.number_share < 1 or not column.present.any()
    if role in ("task_id", "row_id", "model") and not column.text.count():
        return False
    return not column.values.dtype.is_nested() or role in ("prompt", "target", "judge")
