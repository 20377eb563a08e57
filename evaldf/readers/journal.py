"""The journal that evaldf's own runners keep of their model calls."""

from collections.abc import Iterator, Sequence

from evaldf.errors import InputError
from evaldf.formats.journal import ANSWERED, APPLICATION_ID, SQLITE_MAGIC, snapshot
from evaldf.frames.schemas import CALLS
from evaldf.readers.base import Options, Reader, Source, Tables
from evaldf.readers.file import File

_APPLICATION_ID_BYTES = slice(68, 72)
_LOGS = (".sqlite-wal", ".sqlite-shm", ".sqlite-journal")
_COLUMNS = {name: name for name in CALLS} | {"error": "coalesce(error, unusable)"}
_CALLS = (
    f"SELECT key, created, {', '.join(_COLUMNS.values())} FROM calls WHERE {ANSWERED} ORDER BY id"
)
_QUEUED = "SELECT count(*) FROM calls WHERE status = 'queued' AND state != 'retired'"


def _detect(file: File) -> bool:
    try:
        with open(file.path, "rb") as stream:
            header = stream.read(100)
    except OSError:
        return False
    ours = int.from_bytes(header[_APPLICATION_ID_BYTES]) == APPLICATION_ID
    return header.startswith(SQLITE_MAGIC) and ours


def _group(paths: Sequence[str], _options: Options) -> Iterator[Source]:
    """All journals together, since one may be a copy or an earlier state of another."""
    if found := [path for path in paths if path.endswith((".sqlite", *_LOGS))]:
        yield Source(tuple(sorted(found)), "journal")


def _read(files: Sequence[File], _options: Options) -> Tables:
    """Every call that was made, also those of forgotten runs: they were paid for.

    `runs` is left to the run's own files, which are read beside the journal.
    """
    tables = Tables()
    seen: set[tuple[str, float]] = set()
    for file in files:
        if file.path.endswith(_LOGS):  # Read with their journal.
            continue
        try:
            _add(file.path, tables, seen)
        except (InputError, OSError) as error:
            cause = str(error).removeprefix(f"{file.path}: ")
            tables.problem(file.path, cause, severity="error")
    return tables


def _add(path: str, tables: Tables, seen: set[tuple[str, float]]) -> None:
    with snapshot(path) as database:
        rows = database.execute(_CALLS).fetchall()
        (queued,) = database.execute(_QUEUED).fetchone()
    new = [row for row in rows if row[:2] not in seen]
    seen.update(row[:2] for row in new)
    tables.add("calls", (dict(zip(_COLUMNS, row[2:], strict=True)) for row in new))
    if repeated := len(rows) - len(new):
        message = f"{repeated} calls are in another journal too, and count once"
        tables.problem(path, message, severity="info")
    if queued:
        tables.problem(path, f"{queued} calls are still waiting in a batch", severity="info")


READER = Reader(name="journal", detect=_detect, read=_read, group=_group)
