"""Inspect AI: `.eval` archives and `.json` logs."""

import os
from collections.abc import Iterator, Sequence
from functools import partial

from evaldf.readers.base import Options, Reader, Source, Tables
from evaldf.readers.file import File
from evaldf.readers.inspect_ai.logs import is_log, open_log
from evaldf.readers.inspect_ai.outcomes import add_outcomes
from evaldf.readers.inspect_ai.run import FORMAT, Run
from evaldf.readers.inspect_ai.transcripts import load_transcripts

_SHARDS = f".shards{os.sep}"


def _group_shards(paths: Sequence[str], _: Options) -> Iterator[Source]:
    """A merged log `NAME.eval` already holds the samples of the logs in `NAME.shards/`."""
    shards: dict[str, list[str]] = {}
    for path in paths:
        if _SHARDS in path and path.endswith(".eval"):
            shards.setdefault(path.rpartition(_SHARDS)[0] + ".eval", []).append(path)
    for merged in sorted(shards.keys() & set(paths) if shards else ()):
        yield Source((merged, *shards[merged]), FORMAT)


def _read(files: Sequence[File], _: Options) -> Tables:
    file, *shards = files
    tables = Tables()
    with open_log(file) as log:
        run = Run(log.header, file)
        has_samples = add_outcomes(run, log.summaries(tables), tables)
    if has_samples:
        load = partial(load_transcripts, os.path.abspath(file.path), run)
        tables.defer(("messages", "tasks", "calls"), load)
    for shard in shards:
        if os.path.getmtime(shard.path) > os.path.getmtime(file.path):
            tables.problem(shard.path, f"is newer than {file.name}, which is read in its place")
        else:
            tables.problem(shard.path, f"is merged into {file.name}", severity="info")
    return tables


READER = Reader(FORMAT, detect=is_log, read=_read, group=_group_shards)
