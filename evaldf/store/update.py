"""`write_store`: bring a Parquet store up to date with its input files."""

import os
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from evaldf.errors import InputError
from evaldf.formats.store import FORMAT, MANIFEST_NAME, VERSION, Manifest, StoredSource
from evaldf.frames import SCHEMAS, build
from evaldf.frames.verbs.marking import Spelling
from evaldf.readers.base import Options, Tables
from evaldf.readers.marks.attaching import spellings
from evaldf.readers.metadata_limit import beyond_shared_limit
from evaldf.readers.read import Paths, announce, make_options, nothing_readable
from evaldf.readers.sources import plan
from evaldf.readers.store import is_address
from evaldf.readers.walk import Found, as_paths, walk
from evaldf.store import merge
from evaldf.store.commit import commit, writing
from evaldf.store.convert import Job, stamp_of
from evaldf.store.marks import attached_marks, set_marks_apart
from evaldf.store.parts import Parts
from evaldf.store.workers import run_jobs

if TYPE_CHECKING:
    from distributed import Client

_Records = dict[str, list[StoredSource]]


@dataclass(frozen=True)
class StoreUpdate:
    """What an export did, in sources: a lone file, or files that belong together, such as a run."""

    read: int
    unchanged: int
    removed: int


def write_store(
    paths: Paths,
    out: str | os.PathLike[str],
    *,
    executor: "Executor | Client | None" = None,
    format: str | None = None,
    task_definitions: Paths | None = None,
    benchmark: str | None = None,
    model: str | None = None,
    columns: Mapping[str, str] | None = None,
    score_scale: float | None = None,
    encoding: str | None = None,
    strict: bool = False,
) -> StoreUpdate:
    """Make the Parquet store at `out` hold the frames of `paths`, and nothing else.

    Only new and changed files are read, a source at a time. Until the last moment the earlier
    store stays as it was. The arguments from `format` on are those of `read`.

    Args:
        paths: Files, folders or globs.
        out: The store's folder.
        executor: A `dask.distributed.Client` or a `concurrent.futures.Executor` to read with.
            Its workers must see `paths` and `out` under the same names.
    """
    if is_address(os.fspath(out)):
        raise InputError(f"{out}: export to a local folder, then copy that to the object store.")
    options = make_options(
        format, task_definitions, benchmark, model, columns, score_scale, encoding
    )
    root, wanted = Path(out).expanduser().absolute(), as_paths(paths)
    found = _outside(walk(wanted), root)
    with writing(root) as (parts, earlier):
        stored = _by_source(earlier.sources if earlier else [])
        jobs = [_building_on(job, stored, parts) for job in _jobs(found, options, parts)]
        fresh = _convert([job for job in jobs if not _is_current(job, stored, parts)], executor)
        jobs = _within_metadata_limit(jobs, stored, fresh, executor)
        spelt = spellings(options, {})
        records, merged = _merge(jobs, stored, fresh, parts, executor, spelt)
        added = attached_marks(records, parts, spelt)
        manifest, problems = _describe(records, merged, found, parts, added)
        if not (added.has_results or any(each.parts.keys() - {"problems"} for each in records)):
            raise nothing_readable(", ".join(wanted), problems)
        announce(problems, strict=strict)
        commit(manifest, parts)
    removed = stored.keys() - {job.key for job in jobs}
    return StoreUpdate(read=len(fresh), unchanged=len(jobs) - len(fresh), removed=len(removed))


def _outside(found: Found, root: Path) -> Found:
    """Leave out the store's own files, for a store within the folder that it exports."""
    own = tuple(os.path.join(root, name) for name in (MANIFEST_NAME, *(f"{n}/" for n in SCHEMAS)))
    cwd = os.getcwd()

    def keep(paths: list[str]) -> list[str]:
        return [p for p in paths if not os.path.normpath(os.path.join(cwd, p)).startswith(own)]

    empty = [folder for folder in keep(found.empty_folders) if Path(folder).absolute() != root]
    return replace(found, files=keep(found.files), empty_folders=empty)


def _jobs(found: Found, options: Options, parts: Parts) -> Iterable[Job]:
    for source in plan(found, options):
        named = source.paths[0] in found.named
        yield Job(source, options, named, stamp_of(source, options), None, parts, os.getcwd())


def _by_source(records: list[StoredSource]) -> _Records:
    grouped: _Records = {}
    for record in records:
        grouped.setdefault(record.source, []).append(record)
    return grouped


def _is_whole(record: StoredSource, parts: Parts) -> bool:
    kinds = [*record.parts.values(), record.kept_aside()]
    return all((parts.root / part).is_file() for names in kinds for part in names)


def _building_on(job: Job, stored: _Records, parts: Parts) -> Job:
    """Let a job build on what is stored, unless those rows were renamed or are lost."""
    first = stored.get(job.key, [None])[0]
    usable = first is not None and not first.renamed and _is_whole(first, parts)
    return replace(job, earlier=first) if usable else job


def _is_current(job: Job, stored: _Records, parts: Parts) -> bool:
    records = stored.get(job.key, [])
    return bool(records) and all(r.stamp == job.stamp and _is_whole(r, parts) for r in records)


def _convert(jobs: list[Job], executor: "Executor | Client | None") -> _Records:
    return dict(zip((job.key for job in jobs), run_jobs(jobs, executor), strict=True))


def _within_metadata_limit(
    jobs: list[Job], stored: _Records, fresh: _Records, executor: "Executor | Client | None"
) -> list[Job]:
    """Tell each job which columns there is no room for. Any that is read again joins `fresh`."""
    records = [fresh.get(job.key) or stored[job.key] for job in jobs]
    beyond = iter(beyond_shared_limit([r.metadata_counts for own in records for r in own]))
    jobs = [
        replace(job, folded=tuple(next(beyond) for _ in own))
        for job, own in zip(jobs, records, strict=True)
    ]
    outdated = [
        job
        for job, own in zip(jobs, records, strict=True)
        if job.folded != tuple(record.folded for record in own)
    ]
    fresh |= _convert(outdated, executor)
    return jobs


def _merge(
    jobs: list[Job],
    stored: _Records,
    fresh: _Records,
    parts: Parts,
    executor: "Executor | Client | None",
    spelt: list[Spelling],
) -> tuple[list[StoredSource], merge.Merged]:
    """Bring every source in line with the others. Any that is read again joins `fresh`."""
    before = merge.shared_schemas(record for records in stored.values() for record in records)
    while True:
        records = [r for job in jobs for r in fresh.get(job.key) or stored[job.key]]
        if lapsed := set_marks_apart(records, parts, spelt):
            fresh |= _convert([job for job in jobs if job.key in lapsed], executor)
            continue
        merged = merge.compare_sources(records, {job.key: job.source for job in jobs}, parts)
        renames = merged.renames
        # Renaming, dropping and widening cannot be undone on the parts themselves.
        spoilt = {
            record.source
            for record, renamed in zip(records, renames, strict=True)
            if record.source not in fresh
            and (
                (record.renamed and record.renamed != renamed)
                or merge.lost_its_own_types(record, before, merged.schemas)
            )
        }
        if not spoilt:
            break
        fresh |= _convert([job for job in jobs if job.key in spoilt], executor)
    for record, renamed in zip(records, renames, strict=True):
        stored_as = None if record.source in fresh else before
        merge.rewrite(record, renamed, stored_as, merged.schemas, parts)
    return records, merged


def _describe(
    records: list[StoredSource], merged: merge.Merged, found: Found, parts: Parts, added: Tables
) -> tuple[Manifest, pl.DataFrame]:
    """The new manifest, and all the problems that it lists."""
    frames = {name: [p for r in records for p in r.parts.get(name, [])] for name in SCHEMAS}
    general = Tables()
    for path, cause in found.failures:
        general.problem(path, cause, severity="error")
    for repeat in merged.repeats:
        repeat.report(general, records[repeat.source].path, records[repeat.other_source].path)
    for name in added.filled():
        general.add(name, added.frame(name))
    for name in SCHEMAS:
        # Even an empty frame gets a file, so that other tools find its columns.
        if name in general.filled() or not frames[name]:
            frames[name] += parts.write(name, general.frame(name))
    problems = build.without_repeats("problems", parts.scan(frames["problems"])).collect()
    return Manifest(FORMAT, VERSION, frames, records), problems
