"""Split CSV and its relatives into cells of text. A bad row costs only itself."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import polars as pl

from evaldf.errors import InputError
from evaldf.readers.decoding.notes import Notes

SAMPLE_ROWS = 60
Rows = Sequence[Sequence[str]]

# Commas come last, since they also turn up inside numbers and prose.
_DELIMITERS = "\t;|,"
_SAMPLE_BYTES = 1 << 20
_OLD_MAC_LINE = re.compile(rb'[^\r\n"]*+(?:"[^"]*+"[^\r\n"]*+)*+\r++(?!\n)')
_DECLARED = re.compile(rb'"?sep=([\t;|,])"?[;,]*(?=\r?\n)', re.IGNORECASE)

csv.field_size_limit(max(csv.field_size_limit(), 2**31 - 1))


class Grid(NamedTuple):
    """The header of a table, and the cells below it as text."""

    header: list[str]
    cells: pl.DataFrame
    lines: pl.Series
    """The line, or the sheet's row, on which each row of `cells` starts."""
    above: Rows
    """The rows above the header."""
    delimiter: str | None = None


def read_delimited(utf8: bytes, find_header: Callable[[Rows], int], notes: Notes) -> Grid:
    """Read a table whose delimiter is unknown. `find_header` picks one of its first rows."""
    if _OLD_MAC_LINE.match(utf8):
        utf8 = utf8.replace(b"\r", b"\n")
    if declared := _DECLARED.match(utf8):
        utf8 = utf8[declared.end() :]
    start = utf8[:_SAMPLE_BYTES].decode(errors="ignore")
    delimiter = declared[1].decode() if declared else _guess_delimiter(start)
    if not (sample := _sample(start, delimiter)):
        raise InputError("has no header that can be read as a row of a table")
    index = find_header([row for row, _ in sample])
    header, last_line = sample[index]
    below = [row for row, _ in sample[index + 1 :] if row]
    # R leaves out the heading of its row names.
    if below and all(len(row) == len(header) + 1 for row in below) and all(r[-1] for r in below):
        header = ["", *header]
    above = utf8.split(b"\n", last_line)
    body = above[last_line] if len(above) > last_line else b""
    padded = above[last_line - 1].count(f"{delimiter} ".encode()) >= len(header) - 1 > 0
    parsed = None if padded else _read_quickly(body, delimiter, len(header))
    cells, lines = parsed or _read_carefully(body, delimiter, len(header), last_line, notes)
    return Grid(header, cells, lines + last_line, [row for row, _ in sample[:index]], delimiter)


def _sample(text: str, delimiter: str) -> list[tuple[list[str], int]]:
    """The first rows, each with the line on which it ends."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    rows = []
    try:
        for row in islice(reader, SAMPLE_ROWS):
            rows.append((row, reader.line_num))
    except csv.Error:
        pass  # Reading the whole table reports the row.
    return rows


def _guess_delimiter(text: str) -> str:
    def regularity(delimiter: str) -> float:
        """The share of rows that split, plus the share that split into the commonest width."""
        rows = [row for row, _ in _sample(text, delimiter) if row]
        widths = Counter(len(row) for row in rows if len(row) > 1)
        return (widths.total() + max(widths.values())) / len(rows) if widths else 0

    best = max(_DELIMITERS, key=regularity)
    return best if regularity(best) else ","


def _schema(width: int) -> dict[str, type[pl.String]]:
    return {str(index): pl.String for index in range(width)}


def _read_quickly(body: bytes, delimiter: str, width: int) -> tuple[pl.DataFrame, pl.Series] | None:
    """Let Polars read a regular table. Gives nothing if a line or cell is not accounted for."""
    try:
        cells = pl.read_csv(body, has_header=False, separator=delimiter, schema=_schema(width))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        return None
    mark = delimiter.encode()
    heights = pl.repeat(1, cells.height, dtype=pl.Int64, eager=True)
    delimiters = cells.height * (width - 1)
    if b'"' in body:
        heights += _count(cells, "\n")
        delimiters += int(_count(cells, delimiter).sum())
    if heights.sum() != body.count(b"\n") + (not body.endswith(b"\n")):
        return None
    return (cells, heights.cum_sum() - heights + 1) if delimiters == body.count(mark) else None


def _count(cells: pl.DataFrame, character: str) -> pl.Series:
    counts = pl.all().str.count_matches(character, literal=True)
    return cells.select(pl.sum_horizontal(counts).cast(pl.Int64)).to_series()


def _read_carefully(
    body: bytes, delimiter: str, width: int, offset: int, notes: Notes
) -> tuple[pl.DataFrame, pl.Series]:
    lines = io.StringIO(body.decode()).readlines()
    rows, numbers = [], []
    for number, is_last, row in _rows(lines, delimiter):
        if row is None:
            cause = "has a quote that never closes, or a stray line break"
        elif len(row) > width and any(cell.strip() for cell in row[width:]):
            cause = f"has {len(row)} cells where the header has {width}"
        elif is_last and len(row) < width and not body.endswith(b"\n") and row[0].strip("\x1a \t"):
            cause = f"is truncated, with {len(row)} cells where the header has {width}"
        else:
            rows.append([cell or None for cell in row[:width]] + [None] * (width - len(row)))
            numbers.append(number)
            continue
        notes.append((number + offset, "error", f"the row {cause}, and is left out"))
    return pl.DataFrame(rows, _schema(width), orient="row"), pl.Series(numbers, dtype=pl.Int64)


def _rows(lines: list[str], delimiter: str) -> Iterator[tuple[int, bool, list[str] | None]]:
    """Each row's first line, whether it ends the file, and its cells. `None` is a broken row."""
    done = 0
    while done < len(lines):
        first = done
        rest = (lines[index] for index in range(first, len(lines)))
        reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            for row in reader:
                number, done = done + 1, first + reader.line_num
                if row:
                    yield number, done == len(lines), row
        except csv.Error:
            # Start again on the next line, so that a stray quote cannot swallow the rest.
            done += 1
            yield done, done == len(lines), _lone_row(lines[done - 1], delimiter)


def _lone_row(line: str, delimiter: str) -> list[str] | None:
    if line.count('"') % 2:
        return None
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        return None
