"""`read`: from paths to frames."""

import math
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from threading import Lock
from typing import TYPE_CHECKING, TypeAlias

import polars as pl

from evaldf.errors import EvaldfWarning, InputError
from evaldf.files.text import check_encoding
from evaldf.formats.store import Fingerprint, RunKey
from evaldf.frames import SCHEMAS, Evals, build
from evaldf.readers import metadata_limit, naming
from evaldf.readers.base import Marks, Options, Tables
from evaldf.readers.copies import Origin
from evaldf.readers.decoding.limits import TOO_LARGE
from evaldf.readers.marks import attaching
from evaldf.readers.progress import with_progress
from evaldf.readers.registry import format_names
from evaldf.readers.repeats import find_repeats, fingerprint
from evaldf.readers.sources import load_deferred, plan, read_source
from evaldf.readers.walk import PathLike, as_paths, walk

if TYPE_CHECKING:
    import pandas as pd

Paths: TypeAlias = PathLike | Iterable[PathLike]


def read(
    paths: "Paths | pl.DataFrame | pl.LazyFrame | pd.DataFrame",
    *,
    format: str | None = None,
    task_definitions: Paths | None = None,
    benchmark: str | None = None,
    model: str | None = None,
    columns: Mapping[str, str] | None = None,
    score_scale: float | None = None,
    encoding: str | None = None,
    strict: bool = False,
) -> Evals[pl.DataFrame]:
    """Read whatever evaluations left on disk into tidy frames.

    A bad file costs only itself: it becomes a row in `problems`, and one warning sums those up.

    Args:
        paths: Files, folders or globs, in any mix of formats. Or one table in memory.
        format: Read every file as this format, instead of detecting it by content.
        task_definitions: Mindcraft task files, or folders of them. Those among `paths` are
            found without this.
        benchmark: The benchmark's name, in place of the one in the files.
        model: The model's name, for sources that hold one model.
        columns: Our column names mapped to a table's own, as `{"task_id": "question"}`.
        score_scale: The full score in the files, such as 100 for percentages.
        encoding: The encoding of every text file, such as `cp1250`, instead of detecting it.
            evaldf's own exports and stores are always UTF-8.
        strict: Raise when a file or a line cannot be read.

    Raises:
        InputError: A path does not exist, or nothing in `paths` can be read.
    """
    options = make_options(
        format, task_definitions, benchmark, model, columns, score_scale, encoding
    )
    return read_as(paths, options, strict=strict)


def read_as(
    paths: "Paths | pl.DataFrame | pl.LazyFrame | pd.DataFrame",
    options: Options,
    *,
    strict: bool,
    aliases: Mapping[str, str] | None = None,
) -> Evals[pl.DataFrame]:
    """`read`. Marks may know their attempts by the `aliases` that the caller is to apply."""
    if hasattr(paths, "collect_schema") or hasattr(paths, "iloc"):
        from evaldf.readers.table import read_frame

        label = "<frame>"
        results = [(label, read_frame(paths, options))]  # type: ignore[arg-type]
    else:
        wanted = as_paths(paths)
        label, results = ", ".join(wanted), read_paths(wanted, options)
    evals = join_sources(results, options, strict=strict, aliases=aliases)
    problems = evals.problems
    if not any(tables.has_results for _, tables in results):
        raise nothing_readable(label, problems)
    announce(problems, strict=strict, stacklevel=4)
    if options.columns and "table" not in evals.runs["format"]:
        warnings.warn("`columns` is unused: no table was read.", EvaldfWarning, stacklevel=3)
    return evals


def read_paths(paths: list[str], options: Options) -> list[tuple[str, Tables]]:
    """Each source under `paths`, by its first file, with its rows."""
    results = list(_read_each(paths, options))
    counts = [metadata_limit.count_metadata(tables) for _, tables in results]
    beyond = metadata_limit.beyond_shared_limit(counts)
    for (path, tables), columns in zip(results, beyond, strict=True):
        metadata_limit.give_up_columns(tables, path, columns)
    return results


def join_sources(
    results: list[tuple[str, Tables]],
    options: Options,
    *,
    strict: bool,
    aliases: Mapping[str, str] | None = None,
) -> Evals[pl.DataFrame]:
    """The frames of all the sources, under the user's names, with each run once.

    In `results`, a table that proves to be marks gives way to that reading of it.
    """
    parts = [_Part(path, each, naming.overrides(each, path, options)) for path, each in results]
    frame = partial(_join, parts, strict, Lock())
    spelt = attaching.spellings(options, aliases or {})
    held = [part.held() for part in parts] if any(each.marks for _, each in results) else []
    of_marks = sorted(attaching.which_are_marks(held, spelt))
    for index in of_marks:
        path, tables = results[index]
        if tables.marks and (notes := tables.marks.notes):
            notes.source, notes.marks = tables.source, Marks(tables.marks.rows)
            results[index], parts[index] = (path, notes), _Part(path, notes, naming.Renames())
    _count_copies_once(parts)
    if of_marks:
        outcomes, scores = frame("outcomes").lazy(), frame("scores").lazy()
        added = attaching.attach([held[index] for index in of_marks], outcomes, scores, spelt)
        parts.append(_Part("", added, naming.Renames()))
    return Evals(**{name: partial(frame, name) for name in SCHEMAS})


def make_options(
    format: str | None,
    task_definitions: Paths | None,
    benchmark: str | None,
    model: str | None,
    columns: Mapping[str, str] | None,
    score_scale: float | None,
    encoding: str | None,
) -> Options:
    """Check the arguments of `read`."""
    if score_scale is not None and not 0 < score_scale < math.inf:
        raise InputError(f"`score_scale` is the full score, such as 1 or 100; got {score_scale}.")
    if encoding is not None:
        check_encoding(encoding)
    definitions = tuple(walk(as_paths(task_definitions or [])).files)
    return Options(
        format, definitions, benchmark, model, dict(columns or {}), score_scale, encoding=encoding
    )


def nothing_readable(label: str, problems: pl.DataFrame) -> InputError:
    """The error for paths that gave no results."""
    tried = f"Formats tried: {format_names()}."
    if problems.is_empty():
        return InputError(f"{label}: no evaluation results found. {tried}")
    first = _first(problems).rstrip(".")
    if problems.height == 1 and first.startswith(f"{label}:"):
        is_whole_story = "tried" in first or TOO_LARGE in first
        return InputError(f"{first}." if is_whole_story else f"{first}. {tried}")
    return InputError(f"{label}: nothing could be read. {first}. {tried}")


def announce(problems: pl.DataFrame, *, strict: bool, stacklevel: int = 3) -> None:
    """Sum up `problems` in one warning, or raise the first loss when `strict`."""
    if problems.is_empty():
        return
    errors = problems.filter(pl.col("severity") == "error")
    if strict and errors.height:
        raise InputError(_first(errors))
    if count := problems.filter(pl.col("severity") != "info").height:
        message = (
            f"{count} problem{'s' * (count > 1)} in reading, {errors.height} with loss of data; "
            f"see `problems`. First: {_first(problems)}"
        )
        warnings.warn(message, EvaldfWarning, stacklevel=stacklevel)


def _first(problems: pl.DataFrame) -> str:
    """The first of the gravest problems. One about a whole file comes before those of its lines."""
    gravity = pl.col("severity").replace_strict({"error": 0, "warning": 1}, default=2)
    gravest = problems.sort(gravity, pl.col("line").is_not_null(), maintain_order=True)
    path, line, message = gravest.select("path", "line", "message").row(0)
    return f"{path}{f':{line}' if line else ''}: {message}"


def _read_each(paths: list[str], options: Options) -> Iterator[tuple[str, Tables]]:
    found = walk(paths)
    for path, cause in found.failures:
        tables = Tables()
        tables.problem(path, cause, severity="error")
        yield path, tables
    for source in with_progress(plan(found, options)):
        for tables in read_source(source, options, named=source.paths[0] in found.named):
            yield source.paths[0], tables


@dataclass
class _Part:
    """One source's rows, and the changes to their names."""

    path: str
    tables: Tables
    renames: naming.Renames

    def rows(self, name: str) -> pl.DataFrame:
        return self.renames.apply(name, self.tables.frame(name))

    def held(self) -> attaching.Held:
        marks, has_attempts = self.tables.marks, "outcomes" in self.tables.filled()
        attempts = (lambda: self.rows("outcomes").lazy()) if has_attempts else None
        return attaching.Held(
            self.path, attempts, marks.rows if marks else None, bool(marks and marks.notes)
        )

    def load(self, name: str) -> list[pl.DataFrame]:
        """Run the deferred loads that fill `name`, and return the problems that they meet."""
        problems = []
        for deferred in [each for each in self.tables.deferred if name in each[0]]:
            batches = list(load_deferred(deferred[1], self.path))
            self.tables.deferred.remove(deferred)
            for batch in batches:
                for filled in batch.filled():
                    self.tables.add(filled, batch.frame(filled))
                if "problems" in batch.filled():
                    problems.append(batch.frame("problems"))
        return problems

    def origin(self) -> Origin:
        source = self.tables.source
        return Origin(self.renames.held, (*source.paths, *source.context), source.format)

    def fingerprint(self, key: RunKey) -> Fingerprint:
        self.load("scores")
        return fingerprint(lambda name: self.rows(name).lazy(), key, self.renames.held, self.path)


def _count_copies_once(parts: list[_Part]) -> None:
    if len(parts) < 2:
        return
    for part in parts:
        part.renames.held = naming.run_keys(part.tables, part.renames)
    origins, notes = [part.origin() for part in parts], Tables()
    for repeat in find_repeats(origins, lambda index, key: parts[index].fingerprint(key)):
        parts[repeat.source].renames.runs |= repeat.renamed
        repeat.report(notes, parts[repeat.source].path, parts[repeat.other_source].path)
    parts.append(_Part("", notes, naming.Renames()))


def _join(parts: list[_Part], strict: bool, lock: Lock, name: str) -> pl.DataFrame:
    """One frame of all the sources. The lock lets threads, such as a web app's, share a read."""
    with lock:
        if late := [problems for part in parts for problems in part.load(name)]:
            announce(build.concat("problems", late), strict=strict)
        frames = [part.rows(name) for part in parts if name in part.tables.filled()]
    joined = build.concat(name, frames)
    return build.without_repeats(name, joined.lazy()).collect() if joined.height else joined
