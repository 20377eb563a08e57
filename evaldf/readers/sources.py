"""Group files into sources, and read one source so that a fault in it costs only itself."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace

import polars as pl

from evaldf.errors import EvaldfError, InputError
from evaldf.formats.credentials import key_pattern
from evaldf.frames.schemas import REQUIRED, WITH_METADATA
from evaldf.readers.base import Options, Reader, Source, Tables
from evaldf.readers.decoding.encodings import using_encoding
from evaldf.readers.decoding.limits import TOO_LARGE
from evaldf.readers.file import File
from evaldf.readers.metadata_limit import limit_source
from evaldf.readers.not_results import may_hold_data, other_kind
from evaldf.readers.registry import format_names, reader_named, readers
from evaldf.readers.walk import Found
from evaldf.wording import listing

# A panic in Polars is not an `Exception`.
_FAULTS = (Exception, pl.exceptions.PanicException)
_OWN_FORMATS = ("store", "export", "marks")


def plan(found: Found, options: Options) -> list[Source]:
    """Group the files that were found by their names, without opening them."""
    sources: list[Source] = []
    options = replace(options, roots=found.roots)
    free = [*found.files, *(folder + os.sep for folder in found.empty_folders)]
    for reader in _candidates(options):
        with _encoding_for(reader, options):
            groups = list(reader.group(free, options)) if reader.group else []
        if groups:
            sources += groups
            taken = {path for source in groups for path in source.paths}
            free = [path for path in free if path not in taken]
    sources += [Source((path,)) for path in free if path in found.named or may_hold_data(path)]
    return sorted(sources, key=lambda source: source.paths[0])


def read_source(source: Source, options: Options, *, named: bool = False) -> list[Tables]:
    """Read a source: one result, and one more for each file that its reader handed back."""
    files = [File(path) for path in source.paths]
    if source.format is None:
        with using_encoding(options.encoding):
            return [_guarded(files, lambda: _read_lone(files[0], replace(options, named=named)))]
    reader = reader_named(source.format)
    tables = _guarded(
        files, lambda: _read_with(reader, files, replace(options, context=source.context))
    )
    others = [Source((file.path,)) for file in tables.handed_back if may_hold_data(file.path)]
    return [tables, *(each for other in others for each in read_source(other, options))]


def load_deferred(load: Callable[[], Iterable[Tables]], path: str) -> Iterator[Tables]:
    """The batches of a deferred load. A fault ends them with a row in `problems`.

    A problem without a path is given that of the source.
    """
    try:
        for batch in load():
            if "problems" in batch.filled():
                located = batch.frame("problems").with_columns(pl.col("path").replace("", path))
                batch.parts("problems")[:] = [located]
            yield batch
    except _FAULTS as error:
        yield _failed(path, error)


def tidy_metadata(tables: Tables, path: str) -> None:
    """Mask the keys in a source's metadata and errors, and hold its columns within the limit."""
    masked: dict[str, None] = {}
    for name in () if tables.is_stored else sorted(WITH_METADATA):
        parts = tables.parts(name)
        for place, part in enumerate(parts):
            own = (each for each in part if each.name not in REQUIRED[name] or each.name == "error")
            if columns := list(_masked(own)):
                parts[place] = part.with_columns(columns)
                masked |= dict.fromkeys(each.name for each in columns)
    if masked:
        message = f"holds credentials, which are masked in {listing(list(masked))}"
        tables.problem(path, message, severity="info")
    limit_source(tables, path)


def _masked(columns: Iterable[pl.Series]) -> Iterator[pl.Series]:
    """Those columns that hold a key, with `***` in its place."""
    texts: dict[str, list[pl.Series]] = {}
    for column in columns:
        if column.dtype in (pl.String, pl.List(pl.String)) and column.count():
            texts.setdefault(key_pattern(column.name), []).append(column)
    for pattern, own in texts.items():
        # A search has a fixed cost, so one is made for all.
        cells = [each if each.dtype == pl.String else each.explode() for each in own]
        for column in own if pl.concat(cells).str.contains(pattern).any() else ():
            if column.dtype == pl.String:
                masked = column.str.replace_all(pattern, "***")
            else:
                masked = column.list.eval(pl.element().str.replace_all(pattern, "***"))
            if not masked.equals(column):
                yield masked


def _candidates(options: Options) -> Sequence[Reader]:
    return readers() if options.format is None else [reader_named(options.format)]


def _encoding_for(reader: Reader, options: Options) -> AbstractContextManager[None]:
    is_ours = options.encoding and reader.name in _OWN_FORMATS
    return using_encoding("utf-8" if is_ours else options.encoding)


def _read_with(reader: Reader, files: Sequence[File], options: Options) -> Tables:
    with _encoding_for(reader, options):
        tables = reader.read(files, options)
    tables.source = Source((), reader.name, options.context)
    tables.is_stored |= reader.name in _OWN_FORMATS
    tidy_metadata(tables, files[0].path)
    return tables


def _read_lone(file: File, options: Options) -> Tables:
    *specific, last = _candidates(options)
    for reader in specific:
        with _encoding_for(reader, options):
            if reader.detect(file):
                return _read_with(reader, [file], options)
    if kind := other_kind(file):
        tables = Tables()
        tables.passed_over = kind
        if options.named:
            tables.problem(file.path, f"is {kind}, not results", severity="info")
        return tables
    if options.format or last.detect(file):
        return _read_with(last, [file], options)
    if file.suffix in (".json", ".jsonl", ".ndjson"):
        _ = file.json  # Raises with the cause, if the file is damaged.
    raise InputError(f"is in no known format (tried {format_names()})")


def _guarded(files: Sequence[File], read: Callable[[], Tables]) -> Tables:
    try:
        tables = read()
    except _FAULTS as error:
        tables = _failed(files[0].path, error)
    handed_back = {file.path for file in tables.handed_back}
    own = tuple(file.path for file in files if file.path not in handed_back)
    tables.source = replace(tables.source, paths=own)
    for file in files:
        if file.problems and file.path not in handed_back:
            for line, severity, message in dict.fromkeys(file.problems):
                for each in filter(None, (tables, tables.marks.notes if tables.marks else None)):
                    each.problem(file.path, message, line=line, severity=severity)
        file.release()
    return tables


def _failed(path: str, error: BaseException) -> Tables:
    if isinstance(error, EvaldfError):
        cause = str(error).removeprefix(f"{path}: ")
    elif isinstance(error, MemoryError):
        cause = TOO_LARGE
    elif isinstance(error, OSError) and error.strerror:
        cause = f"cannot be read ({error.strerror})"
    else:
        first_line = str(error).partition("\n")[0][:200]
        cause = f"has an unexpected shape ({type(error).__name__}: {first_line})"
    tables = Tables()
    tables.problem(path, cause, severity="error")
    return tables
