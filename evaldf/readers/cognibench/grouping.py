"""Find the files that hold the same evaluations, whatever they are called."""

import gzip
import os
import re
import zlib
from collections.abc import Iterator, Sequence

from evaldf.formats.cognibench.names import split_name
from evaldf.readers.base import Options, Source

FORMAT = "cognibench"

_HEAD_BYTES = 16_384
_FEW_FILES = 500
_MARKER = re.compile(
    rb'"(?:raw_judge_output|parsed_rubric_scores|judge_evaluation|total_evaluations_processed)"\s*:'
)
_ID = re.compile(rb'"evaluation_id"\s*:\s*"([^"]+)"')


def group(paths: Sequence[str], _options: Options) -> Iterator[Source]:
    """A source for each run: its results, its ingested tasks and its reviews."""
    documents = [path for path in paths if path.removesuffix(".gz").endswith((".json", ".jsonl"))]
    by_stem: dict[tuple[str, str], list[str]] = {}
    for path in _results_among(documents):
        by_stem.setdefault(_place(path), []).append(path)
    if not by_stem:
        return
    for path in documents:
        files = by_stem.get(_place(path))
        if files and path not in files and split_name(path)[1] is not None:
            files.append(path)
    for files in _joined_by_ids(list(by_stem.values())):
        yield Source(tuple(files), FORMAT, tuple(review_files(files)))


def review_files(paths: Sequence[str]) -> list[str]:
    """The files of reviews beside `paths`. They bear on a run, named by the user or not."""
    found = []
    for folder in dict.fromkeys(os.path.dirname(path) for path in paths):
        try:
            names = sorted(os.listdir(folder or "."))
        except OSError:
            continue
        found += [os.path.join(folder, name) for name in names if split_name(name)[1] == "reviews"]
    return found


def _place(path: str) -> tuple[str, str]:
    return os.path.dirname(path), split_name(path)[0]


def _results_among(paths: Sequence[str]) -> list[str]:
    """Names are not enough, since files get renamed. Yet a tree of JSON logs is not all opened."""
    likely = {
        path: _holds_results(path)
        for path in paths
        if len(paths) <= _FEW_FILES or ".jsonl" in path or "evaluations" in path or "final_" in path
    }
    folders = {os.path.dirname(path) for path, found in likely.items() if found}
    return [
        path
        for path in paths
        if (
            likely[path]
            if path in likely
            else os.path.dirname(path) in folders and _holds_results(path)
        )
    ]


def _holds_results(path: str) -> bool:
    return _MARKER.search(_peek(path, _HEAD_BYTES)) is not None


def _joined_by_ids(groups: list[list[str]]) -> list[list[str]]:
    """Merge the groups that have an evaluation in common."""
    joined: list[tuple[set[bytes], list[str]]] = []
    for files in groups:
        ids = {each for path in files for each in _ID.findall(_peek(path))} if groups[1:] else set()
        for other in [other for other in joined if not ids.isdisjoint(other[0])]:
            joined.remove(other)
            ids, files = ids | other[0], other[1] + files
        joined.append((ids, files))
    return [files for _, files in joined]


def _peek(path: str, size: int = -1) -> bytes:
    """A file's bytes, to search for ASCII in. Its faults are reported when it is read."""
    try:
        with open(path, "rb") as stream:
            packed = stream.peek(2).startswith(b"\x1f\x8b")
            content = (gzip.GzipFile(fileobj=stream) if packed else stream).read(size)
    except (OSError, EOFError, zlib.error):
        return b""
    return content.replace(b"\0", b"")  # So that UTF-16 matches too.
