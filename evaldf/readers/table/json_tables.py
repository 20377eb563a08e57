"""Find the table in a JSON file: records, records inside a wrapper, or one of pandas' layouts."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import polars as pl

from evaldf.errors import InputError
from evaldf.frames import build
from evaldf.readers.base import Tables
from evaldf.readers.decoding import parse_number
from evaldf.readers.file import File
from evaldf.readers.table import names
from evaldf.readers.table.sheet import Sheet, listed, unique_names

Record = dict[str, Any]

_NATIVE: dict[type, type[pl.DataType]] = {str: pl.String, bool: pl.Boolean, int: pl.Int64}
_INHERITED = frozenset({"model", "benchmark", "run", "judge"})
_SECTIONS = ("config", "args", "settings", "metadata", "meta", "summary", "metrics")
_HEADLINES = ("accuracy", "acc", "successrate", "passrate", "meanscore", "averagescore", "avgscore")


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
        about, records = document, _unwrap(document) or [document]
        if not any(map(_is_records, document.values())) or records == [document]:
            about = {}
        _note_lists(about, records, file, tables)
    elif isinstance(document, list) and document:
        about, numbered = _without_strays(file, tables)
        records = [record for _, record in numbered]
        if numbered and numbered[0][0] is not None:
            lines = pl.Series([line for line, _ in numbered])
    else:
        raise InputError("holds no records")
    facts = _facts(about)
    if shared := _inherited(facts, records):
        records = [{**shared, **record} for record in records]
    columns = _columns(records, "")
    headers = unique_names(column.name for column in columns)
    frame = pl.DataFrame([c.alias(name) for c, name in zip(columns, headers, strict=True)])
    return Sheet(frame, file.path, lines, stated=_headline(facts), tables=tables)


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


def _without_strays(file: File, tables: Tables) -> tuple[Record, list[tuple[int | None, Record]]]:
    """The settings or summary that open or close a list of records, and the records."""
    numbered = []
    for place, (line, record) in enumerate(file.records, start=1):
        if isinstance(record, dict):
            numbered.append((line, record))
        else:
            message = f"record {place} is not an object, and is left out"
            tables.problem(file.path, message, line=line, severity="error")
    about: Record = {}
    for end, name in ((0, "first"), (-1, "last")):
        others = numbered[1:] if end == 0 else numbered[:-1]
        if len(others) > 1 and all(numbered[end][1].keys().isdisjoint(r) for _, r in others):
            line, record = numbered.pop(end)
            about |= record
            message = f"the {name} record shares no key with the others, so it is not a result"
            tables.problem(file.path, message, line=line)
    return about, numbered


def _note_lists(about: Record, records: list[Record], file: File, tables: Tables) -> None:
    """Say what became of a wrapper's lists, unless there is just the one that was read."""
    lists = {key: value for key, value in about.items() if _is_records(value)}
    if any(rows is records for rows in lists.values()):
        for key in (key for key, rows in lists.items() if rows is not records):
            message = f"the records under {key!r} are left out ({len(lists[key]):,} in all)"
            tables.problem(file.path, message)
    elif lists and not any("model" in map(names.known_role, rows[0]) for rows in lists.values()):
        message = f"its keys are read as the names of models: {listed(lists, 5)}"
        tables.problem(file.path, message, severity="info")


def _facts(about: Record) -> Record:
    """What a file says of all its records: at the top, or under a key such as `config`."""
    inner = [value for key, value in about.items() if names.squashed(key) in _SECTIONS]
    parts = [part for part in (*inner, about) if isinstance(part, dict)]
    return {key: v for part in parts for key, v in part.items() if isinstance(v, str | int | float)}


def _inherited(facts: Record, records: list[Record]) -> Record:
    own = set(map(names.known_role, records[0])) if records else set()
    return {key: v for key, v in facts.items() if names.known_role(key) in _INHERITED - own}


def _headline(facts: Record) -> tuple[str, float] | None:
    figures = ((k, parse_number(v)) for k, v in facts.items() if names.squashed(k) in _HEADLINES)
    return next(((key, figure) for key, figure in figures if figure is not None), None)


def _unwrap(document: Record) -> list[Record] | None:
    """The records of a table that is stored as one object."""
    lists = {key: value for key, value in document.items() if _is_records(value)}
    fitting = [rows for rows in lists.values() if _has_verdict(rows[0])]
    if len(fitting) == len(document) > 1 and not any(map(names.known_role, lists)):
        return _by_key(lists)
    if fitting:
        return fitting[0] if len(fitting) == 1 else None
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


def _by_key(lists: dict[str, list[Record]]) -> list[Record]:
    """Lists of records under the names of models or, if the records name those, of groups."""
    first = next(iter(lists.values()))[0]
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


def _has_verdict(record: Record) -> bool:
    return not {"success", "score", "winner", "score_a"}.isdisjoint(map(names.known_role, record))
