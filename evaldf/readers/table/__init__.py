"""A user's own table: long, wide or pairwise, from CSV, TSV, xlsx, Parquet, JSON or memory.

`load_file` gives a file's cleaned `Cells`, `decide` their `Layout`, and `apply` fills the frames.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import polars as pl

from evaldf.errors import InputError
from evaldf.frames.from_pandas import every_column
from evaldf.readers.base import Options, Reader, Tables
from evaldf.readers.file import File
from evaldf.readers.not_results import holds_settings
from evaldf.readers.own_frames import add_resaved
from evaldf.readers.registry import format_names
from evaldf.readers.table import names
from evaldf.readers.table.attempts import add_attempts
from evaldf.readers.table.cells import IN_MEMORY, Cells, Note, NotResultsError
from evaldf.readers.table.deciding import decide
from evaldf.readers.table.excerpts import passed_over
from evaldf.readers.table.layout import Layout
from evaldf.readers.table.loading import PARQUET_MAGIC, is_json, load_columns, load_file
from evaldf.readers.table.pairwise import add_comparisons
from evaldf.readers.table.rows import Defaults, Rows

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["READER", "Cells", "Defaults", "Layout", "apply", "decide", "load_file", "read_frame"]

_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".xlsx", ".xlsm", ".xls", ".parquet", ".pq")


def apply(
    tables: Tables, cells: Cells, layout: Layout, defaults: Defaults, options: Options
) -> None:
    """Fill `tables` from cells in a layout, and `problems` with all that was noted of them."""
    rows = Rows(cells, layout, defaults, [*cells.notes, *layout.notes])
    if layout.guessed:
        advice = "If that is wrong, name its columns with --column (`columns=` in Python)"
        rows.notes.insert(0, Note(f"is read by a guess, as {layout.describe()}. {advice}"))
    elif any(each.basis != "named" for each in layout.results):
        rows.notes.append(Note(f"is read as {layout.describe()}", "info"))
    roles = names.PAIRWISE if layout.shape == "pairwise" else names.LONG
    for role in sorted(layout.columns.keys() - roles.keys()):
        rows.notes.append(Note(f"has no use for `{role}`, being read as {layout.describe()}"))
    if layout.shape == "pairwise":
        add_comparisons(tables, rows)
    else:
        add_attempts(tables, rows, options.score_scale)
    cells.report(tables, rows.notes)


def read_frame(frame: "pl.DataFrame | pl.LazyFrame | pd.DataFrame", options: Options) -> Tables:
    """Read a table in memory. Its benchmark, run and model are `table` unless it names them."""
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        values = frame.lazy().collect().get_columns()
    elif hasattr(frame, "columns"):
        values = list(every_column(frame))
    else:
        raise InputError(f"Expected a path or a data frame; got a {type(frame).__name__}.")
    cells, tables = load_columns(values, IN_MEMORY, options.columns), Tables()
    try:
        if not add_resaved(tables, cells, options):
            apply(tables, cells, decide(cells, options), Defaults(*["table"] * 3), options)
    except InputError as error:
        raise InputError(f"The frame {error}.".replace("frame '", "frame's column '", 1)) from error
    return tables


def _detect(file: File) -> bool:
    if is_json(file):
        return file.suffix == ".json" or bool(file.first_record)
    if file.suffix in _SUFFIXES or file.head.startswith(PARQUET_MAGIC):
        return True
    return not file.suffix and any(mark in file.head for mark in (b",", b";", b"\t"))


def _read(files: Sequence[File], options: Options) -> Tables:
    (file,), tables = files, Tables()
    if noted := passed_over(file, options):
        return noted
    try:
        sheets = load_file(file, options.columns)
    except NotResultsError as error:
        if options.named or not holds_settings(file):
            raise InputError(f"is in no known format (tried {format_names()})") from error
        tables.problem(file.path, "holds settings, not results", severity="info")
        return tables
    layouts = {}
    for cells in sheets:
        try:
            if not add_resaved(tables, cells, options):
                layouts[cells] = decide(cells, options)
        except InputError as error:
            _refuse(tables, cells, error, options)
    defaults = Defaults(file.folder_name or "table", file.stem, file.stem)
    for cells, layout in layouts.items():
        # A cover or notes beside the one table must not change its names.
        if len(layouts) > 1:
            defaults = replace(defaults, run=f"{file.stem}/{cells.title}", stem=str(cells.title))
            if "model" not in layout.columns and layout.shape in ("long", "trials"):
                is_known = names.looks_like_model(defaults.stem)
                layout = replace(layout, sheet_as_model="recognised" if is_known else "guessed")
                layouts[cells] = layout
        try:
            apply(tables, cells, layout, defaults, options)
        except InputError as error:
            _refuse(tables, cells, error, options)
    if len(layouts) > 1 and not any("run" in layout.columns for layout in layouts.values()):
        _note_repeated_sheets(tables, file.path)
    from evaldf.readers.marks.judge_tables import marks_in  # It builds on this package.

    tables.marks = None if tables.is_stored else marks_in(sheets, layouts, options)
    return tables


def _note_repeated_sheets(tables: Tables, path: str) -> None:
    outcomes = tables.frame("outcomes")
    if twice := outcomes.height - outcomes.n_unique(["benchmark", "model", "task_id", "trial"]):
        repeats = "a sheet repeats the models and tasks of another"
        advice = "If it is a copy, or another benchmark, move it to a file of its own"
        tables.problem(path, f"{repeats} ({twice:,} in all), and counts as another run. {advice}")


def _refuse(tables: Tables, cells: Cells, error: InputError, options: Options) -> None:
    """Say why a table is not read. Notes beside the results need not have the named columns."""
    severity = error.severity if isinstance(error, NotResultsError) else "error"
    may_be_aside = options.columns and (cells.title or not options.named)
    if may_be_aside and not names.roles_among(cells.headers, options.columns):
        severity = "info"
    cells.report(tables, [Note(str(error), severity), *(() if severity == "info" else cells.notes)])


READER = Reader("table", _detect, _read)
