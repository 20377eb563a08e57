"""The journal that evaldf's own runners keep of their model calls."""

from collections.abc import Sequence

from evaldf.formats.journal import ANSWERED, APPLICATION_ID, SQLITE_MAGIC, snapshot
from evaldf.frames.schemas import CALLS
from evaldf.readers.base import Options, Reader, Tables
from evaldf.readers.file import File

_APPLICATION_ID_BYTES = slice(68, 72)
_COLUMNS = {name: name for name in CALLS} | {"error": "coalesce(error, unusable)"}


def _detect(file: File) -> bool:
    try:
        with open(file.path, "rb") as stream:
            header = stream.read(100)
    except OSError:
        return False
    if not header:
        return file.suffix == ".sqlite"  # Its run was killed before the first write.
    ours = int.from_bytes(header[_APPLICATION_ID_BYTES]) == APPLICATION_ID
    return header.startswith(SQLITE_MAGIC) and ours


def _read(files: Sequence[File], _options: Options) -> Tables:
    """Every call that was made, also those of forgotten runs: they were paid for.

    `runs` is left to the run's own files, which are read beside the journal.
    """
    path = files[0].path
    with snapshot(path) as database:
        sql = f"SELECT {', '.join(_COLUMNS.values())} FROM calls WHERE {ANSWERED} ORDER BY id"
        rows = database.execute(sql).fetchall()
        (queued,) = database.execute(
            "SELECT count(*) FROM calls WHERE status = 'queued'"
        ).fetchone()
    tables = Tables()
    tables.add("calls", (dict(zip(_COLUMNS, row, strict=True)) for row in rows))
    if queued:
        tables.problem(path, f"{queued} calls are still waiting in a batch", severity="info")
    return tables


READER = Reader(name="journal", detect=_detect, read=_read)
