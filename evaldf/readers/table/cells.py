"""The cells of a table from any source, and their reading as text, numbers or truth values."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import polars as pl

from evaldf.errors import InputError
from evaldf.files.spreadsheet import as_cells
from evaldf.formats.numbers import DECORATION, EITHER_MARK, parse_number
from evaldf.frames import STATUSES
from evaldf.readers.base import Severity, Tables
from evaldf.readers.decoding import parse_bool, spellings
from evaldf.readers.table import names
from evaldf.wording import listing

IN_MEMORY = "<frame>"
"""The path of a table that is not a file."""

ROUNDING = 0.0051
"""How far a figure with two decimals may be from the true one."""

PARTIAL = r"(?i)^\s*partial(?:ly)?(?:[ _](?:correct|pass|success|credit))?\s*$"
"""A verdict that scores a half, and is no success."""

_FAILED_BECAUSE = r"(?i)(?:fail|failed|incorrect|wrong) ?[:(]"
_DECIMALS = {
    ",": r"^[0-9.]*,[0-9]+(?:[eE][+-]?[0-9]+)?%?$",
    ".": r"^(?:[0-9,]*\.[0-9]+(?:[eE][+-]?[0-9]+)?%?|[0-9]+(?:,[0-9]{3}){2,})$",
}
_NUMERAL = r"^[^A-Za-z]*[0-9](?:[eE][+-]?[0-9]+)?[^A-Za-z]*$"
_PADDED_OR_LONG = r"^[+-]?0[0-9]|^[+-]?[0-9]{16,}$|^\+"
_LONGEST_VALUE = 64
_STATUS_WORDS = {
    "no_answer": "timeout timed_out refused refusal no_response",
    "truncated": "length max_tokens",
    "error": "errored err exception crash crashed api_error server_error rate_limited",
    "unfinished": "pending running skipped cancelled canceled incomplete ungraded not_run",
}
_STATUS_OF = {w: ours for ours in STATUSES for w in [ours, *_STATUS_WORDS.get(ours, "").split()]}


class Note(NamedTuple):
    """What is to become a row of `problems`."""

    message: str
    severity: Severity = "warning"
    line: int | None = None


class NotResultsError(InputError):
    """A table holds something other than results, or does not say enough to tell."""

    def __init__(self, message: str, severity: Severity) -> None:
        super().__init__(message)
        self.severity: Severity = severity


@dataclass(frozen=True, eq=False)
class Column:
    """One column, in each of the ways that it can be read."""

    values: pl.Series

    @cached_property
    def text(self) -> pl.Series:
        """The cells as names: trimmed text, in which the number 7.0 is `7` and a blank is null."""
        text = as_cells(self.values).cast(pl.String)
        if self.values.dtype.is_float():
            return text.str.strip_suffix(".0")
        # Text that looks the same must be the same, and macOS splits accents from letters.
        if text.str.len_bytes().sum() != text.str.len_chars().sum():
            text = text.str.normalize("NFC").str.replace_all("\u00a0", " ", literal=True)
        return text.str.strip_chars().replace("", None)

    @cached_property
    def present(self) -> pl.Series:
        """Whether each cell holds something other than a gap."""
        if self.values.dtype != pl.String or self.plain is not None:
            return self.values.is_not_null()
        return ~self.text.str.to_lowercase().is_in(list(spellings.MISSING)).fill_null(True)

    @cached_property
    def plain(self) -> pl.Series | None:
        """The numbers, if all are written as programs write them and need no slow parsing."""
        if self.values.dtype.is_nested():
            return None
        numbers = self.values.cast(pl.Float64, strict=False)
        is_plain = numbers.count() == self.values.count() and numbers.is_finite().all()
        return numbers if is_plain else None

    @cached_property
    def truths(self) -> pl.Series:
        """The cells as truth values, null where one is not."""
        if (plain := self.plain) is not None:
            return (plain == 1).set(~plain.is_in([0.0, 1.0]).fill_null(False), None)
        text = self.text.str.to_lowercase()
        # Alone, an X may mark a pass, and P may be partial credit.
        if text.str.contains("^[✓✔✅]").any():
            text = text.replace("x", "false")
        if text.str.contains("^[a-e]$").any():  # Among grades, F is one more.
            text = text.replace("f", None)
        return _each(text.replace("p", "true") if "f" in text else text, _truth, pl.Boolean)

    @cached_property
    def roughly(self) -> pl.Series:
        """The cells as numbers under either decimal mark, which is enough to tell their kind."""
        return self.parsed(False).fill_null(self.parsed(True)) if self.plain is None else self.plain

    @cached_property
    def truth_share(self) -> float:
        """The share of the filled cells that are truth values, or 1 of none."""
        return self._share(self.truths.is_not_null())

    @cached_property
    def number_share(self) -> float:
        """The share of the filled cells that are numbers or truth values, or 1 of none."""
        return self._share(self.roughly.is_not_null() | self.truths.is_not_null())

    @property
    def is_measure(self) -> bool:
        """Whether the cells are mostly verdicts, scores or words such as `timeout`."""
        share = self.number_share if self.present.any() else 0
        return share > 0 and share + self._share(statuses(self.text).is_not_null()) > 0.6

    @property
    def is_verdicts(self) -> bool:
        """Whether the cells have truth values, and no other numbers."""
        return 0 < self.truth_share == self.number_share

    @property
    def has_both_verdicts(self) -> bool:
        """Whether the cells are passes and failures, unlike a setting that is always 0 or 1."""
        return self.is_verdicts and self.truths.any() and not self.truths.all()

    @cached_property
    def bare(self) -> pl.Series:
        """The distinct cells that may be numbers, without currency signs and spaces."""
        short = self.text.filter(self.text.str.len_bytes() < _LONGEST_VALUE)
        return short.unique(maintain_order=True).str.replace_all(f"{DECORATION}|^[−+-]", "")

    def parsed(self, decimal_comma: bool) -> pl.Series:
        """The cells as numbers, given their decimal mark."""
        if self.plain is not None and not (decimal_comma and self.values.dtype == pl.String):
            return self.plain
        text = self.text.set(self.text.str.contains("[A-DF-Za-df-z]").fill_null(True), None)
        return _each(text, partial(parse_number, decimal_comma=decimal_comma), pl.Float64)

    def _share(self, good: pl.Series) -> float:
        filled = good.filter(self.present)
        return int(filled.sum()) / len(filled) if len(filled) else 1.0


@dataclass(frozen=True, eq=False)
class Cells:
    """A table under its own headers, and where it came from."""

    frame: pl.DataFrame
    """Columns of text, booleans, numbers or lists of text."""
    path: str
    lines: pl.Series | None = None
    title: str | None = None
    """The sheet's name, in a workbook with several."""
    typed: bool = True
    """Whether the source tells numbers from text. CSV does not."""
    delimiter: str | None = None
    stated: tuple[str, float] | None = None
    """The name and value of a headline figure that the file gives beside its rows."""
    nested: frozenset[str] = frozenset()
    """The columns that were keys of an inner object."""
    keyed: bool = False
    """Whether the first column holds the keys under which a JSON file had lists of rows."""
    notes: tuple[Note, ...] = ()
    """What cleaning left out, filled in, or kept although it may not be a result."""

    def __getitem__(self, header: str) -> Column:
        return self._columns[header]

    @cached_property
    def headers(self) -> list[str]:
        return self.frame.columns

    def find(self, name: str) -> str | None:
        """The header that is this name, in whatever case and spacing."""
        alike = [each for each in self.headers if names.squashed(each) == names.squashed(name)]
        return name if name in alike else alike[0] if len(alike) == 1 else None

    def distinct(self, *headers: str) -> int:
        """How many different rows these columns have."""
        return pl.DataFrame([self[header].text for header in set(headers)]).n_unique()

    def numbers(self, header: str, *, whole: bool = False) -> pl.Series:
        """A column as numbers, null where a cell is not one. `85%` is 0.85.

        Raises:
            InputError: Nothing in the table says whether `1,234` is about one or a thousand.
        """
        column = self[header]
        return column.parsed(column.values.dtype == pl.String and self._has_comma(column, whole))

    def measure(
        self, header: str, scale: float | None, *, is_verdict: bool = False
    ) -> tuple[pl.Series, pl.Series]:
        """Verdicts or scores as numbers, and the word in each cell that is no plain one."""
        column = self[header]
        is_partial = column.text.str.contains(PARTIAL).fill_null(False)
        values = column.truths.cast(pl.Float64).set(is_partial, 0.5)
        if not is_verdict and column.values.dtype != pl.Boolean:
            numbers, percent = self.numbers(header), column.text.str.ends_with("%").fill_null(False)
            values = numbers.zip_with(percent, numbers / (scale or 1)).fill_null(values)
        return values, column.text.set((values.is_not_null() & ~is_partial) | ~column.present, None)

    def prose(self, header: str) -> pl.Series:
        """A column of free text, untrimmed."""
        if (values := self.frame[header]).dtype != pl.String:
            return self[header].text
        return values if self.typed else values.replace("", None)

    def inferred(self, header: str) -> pl.Series:
        """A column in the type that its cells suggest. Ids stay text."""
        column, is_id = self[header], names.snake_case(header).rpartition("_")[2] == "id"
        is_text = column.values.dtype == pl.String and self.path != IN_MEMORY
        if self.typed or is_id or not column.present.any():
            return column.text if is_id or is_text else column.values
        filled = column.text.filter(column.present)
        if filled.str.contains(r"(?i)^(?:true|false|yes|no)$").all():
            return column.truths
        if not filled.str.contains(_NUMERAL).all() or filled.str.contains(_PADDED_OR_LONG).any():
            return column.text
        try:
            numbers = self.numbers(header, whole="token" in header.lower())
        except InputError:
            return column.text
        is_fraction = filled.str.contains(r"%|[eE]|[.,](?:[0-9]{1,2}|[0-9]{4,})$").any()
        if not is_fraction and (numbers == numbers.floor()).all():
            numbers = numbers.cast(pl.Int64, strict=False)
        return numbers if numbers.count() == len(filled) else column.text

    @cached_property
    def decimal_comma(self) -> bool | None:
        """Whether the table's numbers have a decimal comma, if any of them shows that."""
        texts = [Column(each.head(1000)).bare for each in self.frame if each.dtype == pl.String]
        shown = _shown_marks(pl.concat(texts)) if texts else set()
        return "," in shown if shown else None

    def note(self, rows: pl.Series, message: str, severity: Severity = "warning") -> list[Note]:
        """One note for all of `rows`, at the line of the first, or none if there are none."""
        if (found := rows.fill_null(False).arg_true()).is_empty():
            return []
        places = found + 1 if self.lines is None else self.lines.gather(found)
        word = ("row" if self.lines is None else "line") + "s" * (len(found) > 1)
        line = None if self.lines is None else places[0]
        return [Note(f"{message} ({word} {listing(places, 5)})", severity, line)]

    def unread(self, header: str, values: pl.Series, kind: str, severity: Severity) -> list[Note]:
        """A note on the filled cells of a column that gave none of `values`."""
        if not values.has_nulls() or not (rows := values.is_null() & self[header].present).any():
            return []
        shown = quoted(self[header].text.filter(rows).unique(maintain_order=True))
        return self.note(rows, f"{header!r} holds {shown}, which is not {kind}", severity)

    def report(self, tables: Tables, notes: Iterable[Note]) -> None:
        """Add notes on these cells to `problems`."""
        sheet = f"sheet {self.title!r}: " if self.title else ""
        for message, severity, line in notes:
            tables.problem(self.path, sheet + message, line=line, severity=severity)

    def noting(self, notes: Iterable[Note]) -> "Cells":
        return replace(self, notes=(*self.notes, *notes))

    def without(self, rows: pl.Series) -> "Cells":
        """The cells of the other rows."""
        kept = ~rows.fill_null(False)
        lines = None if self.lines is None else self.lines.filter(kept)
        return self if kept.all() else replace(self, frame=self.frame.filter(kept), lines=lines)

    def found(self) -> str:
        """The columns, for a message."""
        return f"its columns are {quoted(self.headers, 30)}"

    @cached_property
    def _columns(self) -> dict[str, Column]:
        return {values.name: Column(values) for values in self.frame}

    def _has_comma(self, column: Column, whole: bool) -> bool:
        """The decimal mark: by the column, else the table, else the delimiter."""
        if column.plain is not None and not column.text.str.contains(EITHER_MARK).any():
            return False
        unclear = column.bare.filter(column.bare.str.contains(EITHER_MARK))
        if len(shown := _shown_marks(column.bare)) == 1 or unclear.is_empty():
            return "," in shown
        has_comma, semicolons = bool(unclear.str.contains(",").any()), self.delimiter == ";"
        if not shown and self.decimal_comma is not None:
            return self.decimal_comma and (has_comma or semicolons or whole)
        if not shown and whole:
            # A count has no fraction, so its mark groups thousands unless only zeros follow it.
            return not has_comma and (semicolons or not unclear.str.ends_with("000").all())
        if shown or (has_comma and not semicolons):
            raise InputError(
                f"{column.values.name!r} holds {unclear[0]!r}, whose mark could be a decimal one "
                "or could group thousands; write the numbers with a decimal point"
            )
        return has_comma


def statuses(text: pl.Series) -> pl.Series:
    """Our status for each word such as `timeout` or `skipped`, else null."""
    return _each(text, lambda word: _STATUS_OF.get(re.sub(r"[\s-]+", "_", word.lower())), pl.String)


def quoted(values: Iterable[object], limit: int = 5) -> str:
    """A user's headers or cells, listed for a message."""
    return listing((repr(str(value)[:60]) for value in values), limit, last=", ")


def _each(text: pl.Series, read: Callable[[str], object], dtype: type[pl.DataType]) -> pl.Series:
    """Apply `read` to each distinct cell once, and to the start alone of a long one."""
    text = text.str.head(_LONGEST_VALUE)
    distinct = text.drop_nulls().unique()
    values = pl.Series([read(cell) for cell in distinct], dtype=dtype)
    return text.replace_strict(distinct, values, default=None, return_dtype=dtype).cast(dtype)


def _truth(cell: str) -> bool | None:
    if (truth := parse_bool(cell)) is not None:
        return truth
    if re.match(PARTIAL, cell) or re.match(_FAILED_BECAUSE, cell):
        return False
    return parse_bool(parse_number(cell.replace(",", ".")))


def _shown_marks(cells: pl.Series) -> set[str]:
    """The decimal marks of the numbers that can be read in one way only."""
    clear = cells.filter(~cells.str.contains(EITHER_MARK))
    return {mark for mark, shape in _DECIMALS.items() if clear.str.contains(shape).any()}
