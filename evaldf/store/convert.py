"""Turn one source into staged parts. This is the work that a cluster's workers do."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, repeat

import polars as pl

from evaldf.errors import InputError
from evaldf.formats.store import StoredMarks, StoredSource
from evaldf.frames import build
from evaldf.frames.build import as_text
from evaldf.frames.schemas import REQUIRED, WITH_METADATA
from evaldf.readers import metadata_limit, naming
from evaldf.readers.base import Options, Source, Tables
from evaldf.readers.decoding.encodings import using_encoding
from evaldf.readers.sources import load_deferred, read_source, tidy_metadata
from evaldf.store.experiments import EVALDF_VERSION, MEMO_FOLDER, file_stamp, read_changes
from evaldf.store.parts import Parts, encode_schema

_BYTES_A_PART = 64 << 20


@dataclass(frozen=True)
class Job:
    """A source to convert."""

    source: Source
    options: Options
    named: bool
    stamp: str
    earlier: StoredSource | None
    """What the store holds of it, where that can be built on."""
    parts: Parts
    cwd: str
    folded: tuple[metadata_limit.Columns, ...] = ()
    """For each of its records, the metadata columns that the store has no room for."""

    @property
    def key(self) -> str:
        """What identifies the source between exports. An experiment's first log can change."""
        source = self.source
        return as_text(source.context[0] if source.format == "mindcraft" else source.paths[0]) or ""


def stamp_of(source: Source, options: Options) -> str:
    """A digest that changes when reading a source again could give other rows."""
    limits = sorted(item for item in os.environ.items() if item[0].startswith("EVALDF_"))
    paths = (*source.paths, *source.context)
    state = (EVALDF_VERSION, options, limits, paths, list(map(file_stamp, paths)))
    return hashlib.sha256(ascii(state).encode()).hexdigest()[:32]


def convert(job: Job) -> list[StoredSource]:
    """Read a source and stage its rows: one record, and one for each file that it handed back."""
    if not job.parts.staging.is_dir():
        raise InputError(
            f"{job.parts.root}: a worker cannot see this folder. "
            "The logs and the store must have the same paths on every machine."
        )
    prefix = "" if os.getcwd() == job.cwd else os.path.join(job.cwd, "")
    source, options = _seen_from(prefix, job.source, job.options)
    memo, kept = None, {}
    with using_encoding(options.encoding):
        is_experiment = source.format == "mindcraft"
        changes = read_changes(source, options, job.earlier, job.parts) if is_experiment else None
    if changes:
        results, memo, kept = [changes.tables], changes.memo, changes.kept_parts
        changes.tables.source = source
        tidy_metadata(changes.tables, source.paths[0])
    else:
        results = read_source(source, options, named=job.named)
    folded = chain(job.folded, repeat({}))
    records = [_stage(tables, job, prefix, next(folded)) for tables in results]
    numbers = {path: number for number, path in enumerate((*source.paths, *source.context))}
    for record, tables in zip(records, results, strict=True):
        own, record.format = tables.source, tables.source.format
        if own.paths != source.paths:
            record.files = [numbers[p] for p in (*own.paths, *own.context) if p in numbers]
    records[0].memo = memo
    for name, parts in kept.items():
        if parts:
            records[0].parts[name] = [*parts, *records[0].parts.get(name, [])]
    return records


def _seen_from(prefix: str, source: Source, options: Options) -> tuple[Source, Options]:
    """Make relative paths work on a worker that was started in another folder."""
    if not prefix:
        return source, options

    def whole(paths: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(os.path.join(prefix, path) for path in paths)

    return (
        replace(source, paths=whole(source.paths), context=whole(source.context)),
        replace(options, task_definitions=whole(options.task_definitions)),
    )


def _stage(tables: Tables, job: Job, prefix: str, folded: metadata_limit.Columns) -> StoredSource:
    path = job.source.paths[0]

    def as_given(frame: pl.DataFrame) -> pl.DataFrame:
        paths = pl.col("^(path|message)$").str.replace_all(prefix, "", literal=True)
        return frame.with_columns(paths) if prefix and not os.path.isabs(path) else frame

    counts = metadata_limit.count_metadata(tables)
    metadata_limit.give_up_columns(tables, path, folded)
    renames = naming.overrides(tables, path, job.options)
    record = StoredSource(
        job.key, as_text(path) or "", job.stamp, runs=naming.run_keys(tables, renames)
    )
    record.metadata_counts, record.folded = counts, folded
    late = (batch for _, load in tables.deferred for batch in load_deferred(load, path))
    for name, frame in _in_large_pieces(tables, late):
        frame = as_given(renames.apply(name, frame))
        record.parts.setdefault(name, []).extend(job.parts.write(name, frame))
        if name in WITH_METADATA:
            metadata = build.without_blank_optional(name, frame).drop(REQUIRED[name])
            if metadata.width:
                record.metadata[name] = encode_schema(metadata.schema)
    if marks := tables.marks:
        aside = partial(job.parts.write_one, MEMO_FOLDER)
        notes = aside(as_given(marks.notes.frame("problems"))) if marks.notes else None
        record.marks = StoredMarks(aside(marks.rows), notes, "outcomes" in record.parts, not notes)
    elif record.parts.keys() == {"problems"}:
        record.stamp = ""  # The cause may pass: a permission, a missing extra, a missing plugin.
    return record


def _in_large_pieces(first: Tables, rest: Iterable[Tables]) -> Iterator[tuple[str, pl.DataFrame]]:
    """Join small batches, so that files are few and memory stays bounded."""
    waiting = {name: [first.frame(name)] for name in first.filled()}
    sizes: dict[str, float] = {}
    for batch in rest:
        for name in batch.filled():
            waiting.setdefault(name, []).append(frame := batch.frame(name))
            sizes[name] = sizes.get(name, 0) + frame.estimated_size()
            if sizes[name] > _BYTES_A_PART and name not in WITH_METADATA:
                del sizes[name]
                yield name, build.concat(name, waiting.pop(name))
    for name, frames in waiting.items():
        yield name, build.concat(name, frames)
