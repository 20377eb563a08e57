"""Marks that were made after a run: a judge's folder, and people's labels.

They wait in `Tables.marks` until `attaching` has the attempts of every source.
"""

from collections.abc import Iterable, Mapping, Sequence

import msgspec
import polars as pl

from evaldf.errors import InputError
from evaldf.formats import labels, marks
from evaldf.frames import build
from evaldf.readers.base import Marks, Options, Reader, Tables
from evaldf.readers.file import File
from evaldf.readers.own_frames import add_own_frame

_NAME = "marks"


def _detect(file: File) -> bool:
    # A file that is cut short has no first record, and its damage must still be named.
    is_ours = b'"format"' in file.head[:40] and any(
        f'"{name}"'.encode() in file.head[:60] for name in (marks.FORMAT, labels.FORMAT)
    )
    return is_ours or file.first_record.get("format") in (marks.FORMAT, labels.FORMAT)


def _read(files: Sequence[File], _options: Options) -> Tables:
    (file,), tables = files, Tables()
    if file.first_record.get("format") == labels.FORMAT or labels.FORMAT.encode() in file.head[:60]:
        rows: list[Mapping[str, object]] = [*labels.standing(labellings_in(file))]
    else:
        rows, verdicts = [], []
        for each in marks.decode(file.utf8):
            criteria = each.rubric.criteria if each.rubric else {}
            asked = {name: msgspec.json.encode(c).decode() for name, c in criteria.items()}
            rows += [_row(mark, question=asked.get(mark.criterion)) for mark in each.scores]
            verdicts += [_row(verdict, path=file.path) for verdict in each.comparisons]
        if verdicts:
            comparisons = build.from_rows("comparisons", verdicts)
            add_own_frame(tables, "comparisons", comparisons, file.path, _NAME)
    if rows:
        tables.marks = Marks(as_frame(rows))
    elif not tables.has_results:
        tables.problem(file.path, "holds no marks yet", severity="info")
    return tables


def labellings_in(file: File) -> list[labels.Labelling]:
    """The lines of a file of labels. One that is damaged goes into the file's `problems`."""
    found, faults = [], []
    for line, record in file.records:
        try:
            found.append(labels.labelling_from(record))
        except InputError as error:
            faults.append((line, str(error)))
    if faults and not found:
        raise InputError(faults[0][1])
    file.problems.extend((line, "error", cause) for line, cause in faults)
    return found


def as_frame(rows: Iterable[Mapping[str, object]]) -> pl.DataFrame:
    """Rows of `scores`, with the `question` that each one answers."""
    copies = [dict(row) for row in rows]
    questions = pl.Series([row.pop("question") for row in copies], dtype=pl.String)
    return build.from_rows("scores", copies).with_columns(question=questions)


def _row(record: msgspec.Struct, **more: object) -> dict[str, object]:
    return {**msgspec.structs.asdict(record), **more}


READER = Reader(_NAME, _detect, _read)
