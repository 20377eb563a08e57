"""A user's own table: long, wide or pairwise, from CSV, TSV, xlsx, Parquet, JSON or memory."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import polars as pl

from evaldf.errors import InputError
from evaldf.readers.base import Options, Reader, Tables
from evaldf.readers.file import File
from evaldf.readers.table import json_tables, loading
from evaldf.readers.table.keys import Defaults
from evaldf.readers.table.shapes import read_sheet
from evaldf.readers.table.sheet import NotResultsError, Sheet

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["READER", "read_frame"]

_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".xlsx", ".xlsm", ".xls", ".parquet", ".pq")


def read_frame(frame: "pl.DataFrame | pl.LazyFrame | pd.DataFrame", options: Options) -> Tables:
    """Read a table in memory. Its benchmark, run and model are `table` unless it names them."""
    sheet = loading.load_frame(frame)
    try:
        read_sheet(sheet, Defaults("table", "table", "table"), options)
    except InputError as error:
        raise InputError(f"The frame {error}.".replace("frame '", "frame's column '", 1)) from error
    return sheet.tables


def _detect(file: File) -> bool:
    if loading.is_json(file):
        return json_tables.holds_table(file)
    if file.suffix in _SUFFIXES or file.head.startswith(loading.PARQUET_MAGIC):
        return True
    return not file.suffix and any(mark in file.head for mark in (b",", b";", b"\t"))


def _read(files: Sequence[File], options: Options) -> Tables:
    (file,) = files
    tables = Tables()
    defaults = Defaults(file.folder_name or "table", file.stem, file.stem)
    sheets = loading.load_file(file, tables)
    results = [sheet for sheet in sheets if len(sheets) == 1 or _holds_results(sheet, options)]
    for sheet in sheets:
        named = defaults
        if len(results) > 1:
            named = replace(defaults, run=f"{file.stem}/{sheet.title}", stem=str(sheet.title))
        try:
            read_sheet(sheet, named, options)
        except NotResultsError as error:
            sheet.note(str(error), error.severity)
        except InputError as error:
            sheet.note(str(error), "error")
    return tables


def _holds_results(sheet: Sheet, options: Options) -> bool:
    """Try a sheet, since a cover or notes beside the one table must not change its names."""
    try:
        read_sheet(replace(sheet, tables=Tables()), Defaults("", "", ""), options)
    except InputError:
        return False
    return True


READER = Reader("table", _detect, _read)
