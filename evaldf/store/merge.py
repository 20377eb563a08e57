"""Make the parts of separately read sources one dataset: each run once, one schema a frame."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial

import polars as pl

from evaldf.formats.store import Fingerprint, RunKey, StoredSource
from evaldf.frames import SCHEMAS, build
from evaldf.frames.schemas import REQUIRED, WITH_METADATA
from evaldf.readers.base import Source
from evaldf.readers.copies import Origin, Repeat
from evaldf.readers.naming import Renames
from evaldf.readers.repeats import find_repeats, fingerprint
from evaldf.store.parts import Parts, decode_schema

_decode_schema = lru_cache(maxsize=1024)(decode_schema)


_Renamed = list[tuple[RunKey, str | None]]


@dataclass(frozen=True)
class Merged:
    """What the sources of a store must agree on."""

    repeats: list[Repeat]
    renames: list[_Renamed]
    """For each source, the runs to suffix or drop."""
    schemas: dict[str, pl.Schema]
    """By frame, the metadata columns of all sources together."""


def compare_sources(
    records: list[StoredSource], sources: Mapping[str, Source], parts: Parts
) -> Merged:
    """Find the runs that several sources hold, and the columns that hold all their metadata."""

    def fingerprint_of(index: int, key: RunKey) -> Fingerprint:
        record = records[index]
        number = record.runs.index(key)
        if number not in record.fingerprints:
            rows = partial(_rows, record, parts=parts)
            record.fingerprints[number] = fingerprint(rows, key, record.runs, record.path)
        return record.fingerprints[number]

    repeats = find_repeats(
        [_origin(each, sources[each.source]) for each in records], fingerprint_of
    )
    renames: list[_Renamed] = [[] for _ in records]
    for repeat in repeats:
        renames[repeat.source] += repeat.renamed.items()
    for renamed in renames:
        renamed.sort(key=str)
    counted = [r for r, renamed in zip(records, renames, strict=True) if _has_rows(r, renamed)]
    return Merged(repeats, renames, _schemas(counted))


def _origin(record: StoredSource, source: Source) -> Origin:
    files = [*source.paths, *source.context]
    own = files if record.files is None else [files[number] for number in record.files]
    return Origin(record.runs, own, record.format, record.digests)


def shared_schemas(records: Iterable[StoredSource]) -> dict[str, pl.Schema]:
    """By frame, the metadata columns that hold those of every stored source."""
    return _schemas([record for record in records if _has_rows(record, record.renamed)])


def _schemas(records: list[StoredSource]) -> dict[str, pl.Schema]:
    return {
        name: build.common_schema(_own_schema(record, name) for record in records)
        for name in WITH_METADATA
    }


def _has_rows(record: StoredSource, renamed: _Renamed) -> bool:
    """A source whose runs are all dropped lends the others no columns."""
    return not renamed or sum(not name for _, name in renamed) < len(record.runs)


def lost_its_own_types(
    record: StoredSource, before: dict[str, pl.Schema], after: dict[str, pl.Schema]
) -> bool:
    """Whether stored parts were widened to a type that no longer holds, and must be read anew."""
    return _has_rows(record, record.renamed) and any(
        before[name][column] not in (dtype, after[name].get(column))
        for name in WITH_METADATA
        for column, dtype in _own_schema(record, name).items()
        if dtype != pl.Null
    )


def rewrite(
    record: StoredSource,
    renamed: _Renamed,
    stored_as: dict[str, pl.Schema] | None,
    schemas: dict[str, pl.Schema],
    parts: Parts,
) -> None:
    """Replace the parts that differ from what was merged. A new source is not `stored_as` any."""
    renames = Renames(held=record.runs, path=record.path)
    if renamed != record.renamed:
        renames.runs = dict(renamed)
    for name, names in record.parts.items():
        schema = schemas.get(name, pl.Schema())
        current = _own_schema(record, name) if stored_as is None else stored_as.get(name, schema)
        if list(current.items()) != list(schema.items()) or renames.runs:
            replaced = []
            for part in names:
                frame = renames.apply(name, parts.scan([part]).collect())
                if frame.height:
                    replaced += parts.replace(part, _with_columns(frame, name, record, schema))
            record.parts[name] = replaced
    record.renamed = renamed


def _with_columns(
    frame: pl.DataFrame, name: str, record: StoredSource, schema: pl.Schema
) -> pl.DataFrame:
    own = [column for column, dtype in _own_schema(record, name).items() if dtype != pl.Null]
    metadata = build.widen(frame.select(own), schema)
    columns = [
        metadata[column] if column in own else build.nulls(column, dtype, frame.height)
        for column, dtype in schema.items()
    ]
    fixed = REQUIRED[name] if name in WITH_METADATA else SCHEMAS[name]
    return build.with_optional(name, frame.select(fixed.names()).hstack(columns))


def _own_schema(record: StoredSource, name: str) -> pl.Schema:
    return _decode_schema(record.metadata[name]) if name in record.metadata else pl.Schema()


def _rows(record: StoredSource, name: str, parts: Parts) -> pl.LazyFrame:
    names = record.parts.get(name)
    return build.with_optional(name, parts.scan(names)) if names else build.empty(name).lazy()
