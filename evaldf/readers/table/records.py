"""Find the table in a JSON file: records, records in a wrapper, or one of pandas' layouts."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from itertools import chain
from typing import Any

import polars as pl

from evaldf.errors import InputError
from evaldf.formats.numbers import parse_number
from evaldf.readers import flat_columns
from evaldf.readers.file import File
from evaldf.readers.harness import Record, sequence
from evaldf.readers.table import names
from evaldf.readers.table.cells import Cells, Note, NotResultsError, quoted
from evaldf.readers.table.cleaning import has_surplus

_INHERITED = frozenset({"model", "benchmark", "run", "judge"})
_MEASURES = frozenset({"success", "score", "winner", "score_a"})
_TASKS = frozenset({"task_id", "row_id", "prompt", "model_a"})
_SECTIONS = ("config", "args", "settings", "metadata", "meta", "summary", "metrics")
_HEADLINES = (*names.RATES, "meanscore", "averagescore", "avgscore")


def load(file: File, columns: Mapping[str, str]) -> Cells:
    """The file's rows. Where it has several lists, `columns` helps to choose among them."""
    notes: list[Note] = []
    lines, keyed = None, False
    if isinstance(document := file.json, dict):
        named = {names.squashed(each) for name in columns.values() for each in name.split(",")}
        keyed = bool(rows := _by_key(document, named))
        about, rows = ({}, rows) if keyed else _unwrap(document, named, notes)
    else:
        about, numbered = _without_strays(file, notes)
        rows, lines = [row for _, row in numbered], pl.Series([line for line, _ in numbered])
        lines = None if lines.has_nulls() else lines
    if not rows:
        raise NotResultsError("holds no records", "error")
    facts = _facts(about)
    inherited = _INHERITED - _roles(rows[0])
    # A model at the top outranks one that a section, such as a judge's, has under a better name.
    if any(names.known_role(key) == "model" and "model" in key for key in about.keys() & facts):
        facts = {k: v for k, v in facts.items() if k in about or names.known_role(k) != "model"}
    if shared := {key: v for key, v in facts.items() if names.known_role(key) in inherited}:
        rows = [{**shared, **row} for row in rows]
    roles = names.roles_among(keys := set().union(*rows), columns)
    is_surplus = has_surplus(keys, columns)
    cells = cells_of(flat_columns.of_records(rows, spared=roles, is_surplus=is_surplus), file.path)
    return replace(cells, lines=lines, stated=_headline(facts), keyed=keyed).noting(notes)


def cells_of(flattened: Iterable[flat_columns.Flattened], path: str) -> Cells:
    """Typed columns as cells, each under a header of its own."""
    columns = [(column, column.name != name) for name, inner in flattened for column in inner]
    headers = dict(zip(names.unique_names(each.name for each, _ in columns), columns, strict=True))
    frame = pl.DataFrame([column.alias(header) for header, (column, _) in headers.items()])
    return Cells(frame, path, nested=frozenset(h for h, (_, inner) in headers.items() if inner))


def _without_strays(file: File, notes: list[Note]) -> tuple[Record, list[tuple[int | None, Any]]]:
    """The settings or summary that open or close a list of records, and the records."""
    numbered = []
    for place, (line, record) in enumerate(file.records, start=1):
        if isinstance(record, dict):
            numbered.append((line, record))
        else:
            notes.append(Note(f"record {place} is not an object, and is left out", "error", line))
    about: Record = {}
    for end, name in ((0, "first"), (-1, "last")):
        others = numbered[1:] if end == 0 else numbered[:-1]
        if len(others) > 1 and all(numbered[end][1].keys().isdisjoint(r) for _, r in others):
            line, record = numbered.pop(end)
            about |= record
            message = f"the {name} record shares no key with the others, so it is not a result"
            notes.append(Note(message, line=line))
    return about, numbered


def _by_key(document: Record, named: set[str]) -> list[Record]:
    """The rows under the names of models or, if the rows name those, of groups."""
    groups = {k: _rows_in(v, named) for k, v in document.items() if v != []}
    ranks = {_rank(set().union(*rows), named) for rows in groups.values()}
    is_lone = len(document) == 1 and not any(map(names.looks_like_model, groups))
    if len(ranks) != 1 or 0 in ranks or is_lone or _roles(groups) or "results" in groups:
        return []
    column = "group" if {"model", "model_a"} & _roles(next(iter(groups.values()))[0]) else "model"
    return [{column: key, **row} for key, rows in groups.items() for row in rows]


def _unwrap(document: Record, named: set[str], notes: list[Note]) -> tuple[Record, list[Record]]:
    """What wraps the rows of a table that is stored as one object, and those rows."""
    ranks = {key: _rank(set().union(*v), named) for key, v in document.items() if _is_rows(v)}
    top = max(ranks.values(), default=0)
    # A lone attempt may hold a list of its own, such as messages that each have an `id`.
    if top == 0 or (top == 1 and _is_attempt(document, named)):
        return document if _is_split(document) else {}, _bare_rows(document, named)
    best = [key for key, rank in ranks.items() if rank == top]
    if len(best) > 1 and top > 1:
        raise InputError(f"is ambiguous: its results could be under any of {quoted(best)}")
    if others := [key for key in ranks if key != best[0]]:
        notes.append(Note(f"the records under {quoted(others)} are left out"))
    return document, document[best[0]] if len(best) == 1 else []


def _bare_rows(document: Record, named: set[str]) -> list[Record]:
    """The rows of an object that wraps no list: in pandas' layouts, by id, or a lone attempt."""
    if _is_split(document):
        headers, data = list(map(str, document["columns"])), document["data"]
        fits = all(isinstance(row, list) and len(row) == len(headers) for row in data)
        rows = [dict(zip(headers, row, strict=True)) for row in data] if fits else []
        return _indexed(list(map(str, sequence(document.get("index")))), rows)
    columns = list(document.values())
    if not _rank(document, named):  # Its keys are no headers, but may be the rows' ids.
        return _rows_in(document, named) if _is_rows(columns) else []
    if all(isinstance(c, list) and len(c) == len(columns[0]) for c in columns):
        return [dict(zip(document, row, strict=True)) for row in zip(*columns, strict=True)]
    if not _is_rows(columns):
        return [document] if _is_attempt(document, named) else []
    index = dict.fromkeys(chain.from_iterable(columns))
    return _indexed(list(index), [{h: c.get(key) for h, c in document.items()} for key in index])


def _is_split(document: Record) -> bool:
    return isinstance(document.get("columns"), list) and isinstance(document.get("data"), list)


def _indexed(index: list[str], rows: list[Record]) -> list[Record]:
    """Keep pandas' index, unless it only counts the rows or they name their tasks."""
    if len(index) != len(rows) or index == list(map(str, range(len(rows)))):
        return rows
    if _TASKS & _roles(rows[0]):
        return rows
    return [{"unnamed": key, **row} for key, row in zip(index, rows, strict=True)]


def _rows_in(value: Any, named: set[str]) -> list[Record]:
    """The rows of a list, of an object that wraps one, or of an object with each under its id."""
    if not isinstance(value, dict):
        return value if _is_rows(value) else []
    if not _is_rows(rows := list(value.values())):
        return next((value[key] for key in ("results", "samples") if _is_rows(value.get(key))), [])
    return [{"unnamed": k, **row} for k, row in value.items()] if _rank(rows[0], named) else []


def _rank(record: Collection[str], named: set[str]) -> int:
    """How like a result a record is: 3 with a column that was named, 2 a measure, 1 a task."""
    if any(names.squashed(key) in named for key in record):
        return 3
    return 2 if _MEASURES & (roles := _roles(record)) else int(bool(_TASKS & roles))


def _is_attempt(record: Record, named: set[str]) -> bool:
    """A run's summary has an id and an accuracy too, but that is a fraction."""
    is_summary = (stated := _headline(_facts(record))) is not None and stated[1] not in (0, 1)
    roles = _roles(record)
    has_result = _rank(record, named) > 1 or {"prompt", "answer"} <= roles
    return has_result and bool(_TASKS & roles) and not is_summary


def _facts(about: Record) -> Record:
    """What a file says of all its records: at the top, or under a key such as `config`."""
    inner = [value for key, value in about.items() if names.squashed(key) in _SECTIONS]
    parts = [part for part in (*inner, about) if isinstance(part, dict)]
    return {key: v for part in parts for key, v in part.items() if isinstance(v, str | int | float)}


def _headline(facts: Record) -> tuple[str, float] | None:
    figures = ((k, parse_number(v)) for k, v in facts.items() if names.squashed(k) in _HEADLINES)
    return next(((key, figure) for key, figure in figures if figure is not None), None)


def _roles(keys: Iterable[str]) -> set[str]:
    return set(filter(None, map(names.known_role, keys)))


def _is_rows(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(row, dict) for row in value)
