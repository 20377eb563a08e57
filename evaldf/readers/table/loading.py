"""Load a file or a frame in memory as cleaned cells."""

import io
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

import polars as pl

from evaldf.errors import InputError
from evaldf.readers import flat_columns
from evaldf.readers.decoding import encodings
from evaldf.readers.decoding.delimited import SAMPLE_ROWS, Grid, Rows, read_delimited
from evaldf.readers.decoding.workbook import ZIP_MAGIC, read_workbook
from evaldf.readers.file import JSON_SUFFIXES, File
from evaldf.readers.table import cleaning, names, records
from evaldf.readers.table.cells import Cells

PARQUET_MAGIC = b"PAR1"

_HEADER_WITHIN = 25
_TWO_LEVELS = re.compile(r"^\('([^']*)', '([^']*)'\)$")  # How pandas saves a pivot's headers.


def load_file(file: File, columns: Mapping[str, str]) -> list[Cells]:
    """The tables in a file, which is told by its content. `columns` is the user's `columns=`."""
    if file.head.startswith(PARQUET_MAGIC):
        return [load_columns(_read_parquet(file), file.path, columns)]
    if file.head.startswith(ZIP_MAGIC):
        tables = [cleaning.from_grid(grid, file.path, columns, t) for t, grid in _sheets(file)]
    elif is_json(file):
        tables = [records.load(file, columns)]
    else:
        grid = read_delimited(file.utf8.replace(b"\r\n", b"\n"), _find_header, file.problems)
        tables = [cleaning.from_grid(grid, file.path, columns)]
    return [cleaning.clean(cells, columns) for cells in tables]


def is_json(file: File) -> bool:
    """Whether a file is meant as JSON, damaged or not."""
    return file.suffix in JSON_SUFFIXES or encodings.opening(file.head).startswith(("{", "[{"))


def load_columns(values: Iterable[pl.Series], path: str, columns: Mapping[str, str]) -> Cells:
    """The cells of a table whose columns have types."""
    cells = records.cells_of(flat_columns.of_columns(values), path)
    frame = cleaning.without_surplus(cells.frame, columns)
    return cleaning.clean(replace(cells, frame=frame), columns)


def _find_header(rows: Rows) -> int:
    """The place of the header among a table's first rows, below any title or notes."""
    if len(rows[0]) == 2 and not rows[0][0] and names.known_role(rows[0][1]):
        return 0  # One column under pandas' index, which has no header.
    filled = [[cell for cell in row if cell.strip()] for row in rows]
    widest = sorted(map(len, filled))[-1 if len(filled) < 5 else -2]
    candidates = [
        place
        for place, cells in enumerate(filled[:_HEADER_WITHIN])
        if len(cells) >= (2 if widest > 1 else 1) and not cells[0].startswith("# ")
    ]
    full = next((place for place in candidates if len(filled[place]) > 0.6 * widest), 0)
    for place in candidates:
        roles = {names.known_role(cell) for cell in filled[place]} - {None}
        models = [c for c in filled[place] if names.looks_like_model(c) and not names.known_role(c)]
        is_header = len(roles) + len(models) // 2 > 1
        # Only a fuller row may displace the first full one: data can hold words like `pass` too.
        if is_header and (place <= full or len(filled[place]) > len(filled[full])):
            return place
    return full


def _read_parquet(file: File) -> pl.DataFrame:
    try:
        frame = pl.read_parquet(io.BytesIO(file.content))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).partition("\n")[0][:200]
        raise InputError(f"is a truncated or damaged Parquet file ({cause})") from error
    frame.columns = names.unique_names(_TWO_LEVELS.sub(r"\1 \2", each) for each in frame.columns)
    return frame


def _sheets(file: File) -> Iterator[tuple[str | None, Grid]]:
    filled = {name: cells for name, cells in read_workbook(file.content).items() if cells.height}
    if not filled:
        raise InputError("is empty")
    for name, cells in filled.items():
        rows = cells.head(SAMPLE_ROWS).fill_null("").rows()
        place = _find_header(rows)
        lines = pl.int_range(place + 2, cells.height + 1, eager=True)
        grid = Grid(list(rows[place]), cells.slice(place + 1), lines, rows[:place])
        yield name if len(filled) > 1 else None, grid
