"""Find the table in a JSON file: records, records inside a wrapper, or one of pandas' layouts."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import polars as pl

from evaldf.errors import InputError
from evaldf.frames import build
from evaldf.readers.base import Tables
from evaldf.readers.file import File
from evaldf.readers.table import names
from evaldf.readers.table.sheet import Sheet, unique_names

Record = dict[str, Any]

_NATIVE: dict[type, type[pl.DataType]] = {str: pl.String, bool: pl.Boolean, int: pl.Int64}
_INHERITED = ("model", "benchmark", "run", "judge")


def holds_table(file: File) -> bool:
    """Whether a JSON file has anything like rows."""
    if not file.first_record:
        return False
    try:
        document = file.json
    except InputError:
        return False
    return not isinstance(document, dict) or _unwrap(document) is not None


def load(file: File, tables: Tables) -> Sheet:
    """The file's records as a sheet. Nested objects become columns such as `usage_tokens`."""
    document, lines = file.json, None
    if isinstance(document, dict):
        records = _unwrap(document) or [document]
    elif isinstance(document, list) and document:
        numbered = file.records
        for place, (line, record) in enumerate(numbered, start=1):
            if not isinstance(record, dict):
                message = f"record {place} is not an object, and is left out"
                tables.problem(file.path, message, line=line, severity="error")
        records = [record for _, record in numbered if isinstance(record, dict)]
        if numbered[0][0] is not None:
            lines = pl.Series([line for line, record in numbered if isinstance(record, dict)])
    else:
        raise InputError("holds no records")
    columns = _columns(records, "")
    headers = unique_names(column.name for column in columns)
    frame = pl.DataFrame([c.alias(name) for c, name in zip(columns, headers, strict=True)])
    return Sheet(frame, file.path, lines, tables=tables)


def columns_of(name: str, values: Sequence[Any]) -> list[pl.Series]:
    """Decoded values as a column, or as a column for each key of those that are objects."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {dict}:
        return _columns([value or {} for value in values], f"{name}_")
    if len(kinds) == 1 and (dtype := _NATIVE.get(next(iter(kinds)))):
        with suppress(TypeError, OverflowError, UnicodeError):
            return [pl.Series(name, values, dtype)]
    if {str, float} <= kinds:  # Among text, 7.0 is the id 7.
        values = [int(v) if isinstance(v, float) and v.is_integer() else v for v in values]
    return [build.typed_column(name, values)]


def _columns(records: Sequence[Record], prefix: str) -> list[pl.Series]:
    return [
        column
        for key in dict.fromkeys(chain.from_iterable(records))
        for column in columns_of(f"{prefix}{key}", [record.get(key) for record in records])
    ]


def _unwrap(document: Record) -> list[Record] | None:
    """The records of a table that is stored as one object."""
    lists = {key: value for key, value in document.items() if _is_records(value)}
    if len(lists) == len(document) and len(lists) > 1 and not any(map(names.known_role, lists)):
        return _by_key(lists)
    if fitting := [rows for rows in lists.values() if _has_verdict(rows[0])]:
        shared = {key: v for key, v in document.items() if _is_inherited(key, v)}
        return [{**shared, **row} for row in fitting[0]] if len(fitting) == 1 else None
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        headers = [str(header) for header in document["columns"]]
        if all(isinstance(row, list) and len(row) == len(headers) for row in document["data"]):
            return [dict(zip(headers, row, strict=True)) for row in document["data"]] or None
    if _has_verdict(document):
        return _by_column(document)
    rows = list(document.values())
    if rows and all(isinstance(row, dict) for row in rows) and _has_verdict(rows[0]):
        return [{"unnamed": key, **row} for key, row in document.items()]
    return None


def _by_key(lists: dict[str, list[Record]]) -> list[Record] | None:
    """Lists of records under the names of models or, if the records name those, of groups."""
    first = next(iter(lists.values()))[0]
    if not all(_has_verdict(rows[0]) for rows in lists.values()):
        return None
    column = "group" if {"model", "model_a"} & set(map(names.known_role, first)) else "model"
    return [{column: key, **row} for key, rows in lists.items() for row in rows]


def _by_column(document: Record) -> list[Record] | None:
    """A list or a mapping for each column, or else a lone record."""
    columns = list(document.values())
    if all(isinstance(column, list) for column in columns) and len(set(map(len, columns))) == 1:
        return [dict(zip(document, row, strict=True)) for row in zip(*columns, strict=True)] or None
    if all(isinstance(column, dict) for column in columns):
        rows = dict.fromkeys(chain.from_iterable(columns))
        return [{key: column.get(row) for key, column in document.items()} for row in rows] or None
    identified = {"task_id", "row_id", "prompt", "model_a"} & set(map(names.known_role, document))
    return [document] if identified else None


def _is_records(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(row, dict) for row in value)


def _is_inherited(key: str, value: object) -> bool:
    return names.known_role(key) in _INHERITED and isinstance(value, str | int)


def _has_verdict(record: Record) -> bool:
    return not {"success", "score", "winner", "score_a"}.isdisjoint(map(names.known_role, record))
