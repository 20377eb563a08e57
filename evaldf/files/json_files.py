"""JSON files that stay whole, and JSON Lines files that survive a kill in mid-line."""

import gzip
import json
import os
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from evaldf.errors import InputError
from evaldf.files.atomic import write_atomically, write_together

Record = dict[str, Any]
"""A JSON object, whose fields are up to whoever wrote it."""


def encoded(value: object, *, indent: int | None = None, nan: bool = False) -> bytes:
    """`value` as JSON, with a final newline. NaN is null, unless `nan` keeps it as Python does."""
    try:
        text = json.dumps(value, ensure_ascii=False, indent=indent, allow_nan=nan, default=str)
    except ValueError:  # NaN, which JSON lacks.
        finite = json.loads(json.dumps(value, default=str), parse_constant=lambda _: None)
        return encoded(finite, indent=indent)
    return f"{text}\n".encode(errors="backslashreplace")  # Escapes half a surrogate pair.


def write_json(path: Path, value: object) -> None:
    """Replace a JSON file."""
    write_atomically(path, encoded(value, indent=2))


def write_documents(documents: Mapping[Path, Record]) -> None:
    """Replace all the files or none, in the order given. NaN is kept, and `.gz` is compressed."""
    contents = {path: encoded(value, indent=2, nan=True) for path, value in documents.items()}
    write_together(
        {p: gzip.compress(c, 6) if p.suffix == ".gz" else c for p, c in contents.items()}
    )


def read_document(file: str | os.PathLike[str] | None, check: Callable[[Record], None]) -> Record:
    """A JSON object that is to be written back, or an empty one where there is no file."""
    # Strict, unlike `read`: a repaired guess would be written back over the only copy.
    if file is None or not (path := Path(file)).exists():
        return {}
    try:
        content = path.read_bytes()
        document = json.loads(gzip.decompress(content) if content[:2] == b"\x1f\x8b" else content)
        if not isinstance(document, dict):
            raise InputError("it is not a JSON object")
        check(document)
    except (OSError, EOFError, ValueError, RecursionError, zlib.error) as error:
        raise InputError(
            f"{path}: cannot be used ({error}). It was left as it is; mend it or name another file."
        ) from error
    return document


def write_lines(path: Path, records: Iterable[Record]) -> None:
    """Replace a JSON Lines file."""
    write_atomically(path, b"".join(map(encoded, records)))


def append_line(path: Path, record: Record) -> int:
    """Add a line, wait until it is on disk, and return its offset. One writer at a time."""
    with path.open("a+b") as stream:
        if size := stream.tell():
            stream.seek(size - 1)
        if stream.read(1) not in (b"", b"\n"):
            stream.seek(0)
            last = stream.read().rpartition(b"\n")[2]
            if _decoded(last) is None:
                stream.truncate(size - len(last))
            else:
                stream.write(b"\n")
        offset = stream.seek(0, os.SEEK_END)
        stream.write(encoded(record))
        stream.flush()
        os.fsync(stream.fileno())
    return offset


def read_lines(path: Path) -> Iterator[tuple[int, Record]]:
    """Offset and record of each line of a file of ours. A last line that was cut is passed over."""
    if not path.exists():
        return
    offset = 0
    with path.open("rb") as stream:
        for number, line in enumerate(stream, start=1):
            if (record := _decoded(line)) is not None:
                yield offset, record
            elif line.strip() and line.endswith(b"\n"):
                raise InputError(f"{path}:{number}: is not a JSON object. Mend or remove the line.")
            offset += len(line)


def read_line(path: Path, offset: int) -> Record:
    """The record at an offset that `append_line` or `read_lines` gave."""
    with path.open("rb") as stream:
        stream.seek(offset)
        return _decoded(stream.readline()) or {}


def _decoded(line: bytes) -> Record | None:
    try:
        value: Any = json.loads(line)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None
