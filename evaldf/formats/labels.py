"""The file of people's labels: a line for each time that somebody labels an attempt."""

import os
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import Final, TypedDict

import msgspec

from evaldf.errors import InputError
from evaldf.files.atomic import naming_full_disk
from evaldf.files.versions import require_version

FORMAT: Final = "evaldf-labels"
VERSION: Final = 1
LABELS_FILE: Final = "labels.jsonl"
HUMAN: Final = "human"
"""The `judge` of every label."""


class Answer(msgspec.Struct, frozen=True, omit_defaults=True):
    """A mark on one criterion. With neither `value` nor `label`, the person could not tell."""

    question: str
    value: float | None = None
    label: str | None = None


class Labelling(msgspec.Struct, frozen=True, kw_only=True):
    """One line. Each says its format, so that files can be joined or cut anywhere."""

    format: str = FORMAT
    format_version: int = VERSION
    benchmark: str
    run: str
    model: str | None
    task_id: str | None
    trial: int
    rater: str
    answers: dict[str, Answer]
    comment: str | None = None
    seed: int
    """That of the sample which the attempt was drawn in."""
    time: datetime


class Label(TypedDict):
    """A row of `scores`, with the `question` that it answers."""

    benchmark: str
    run: str
    model: str | None
    task_id: str | None
    trial: int
    judge: str
    rater: str
    criterion: str
    question: str
    value: float | None
    label: str | None
    rationale: str | None


def labelling_from(record: object) -> Labelling:
    """Check a decoded line. `InputError` names the cause alone."""
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        raise InputError("is not one of evaldf's labels")
    require_version(record.get("format_version"), VERSION, "labels")
    try:
        return msgspec.convert(record, Labelling)
    except msgspec.ValidationError as error:
        raise InputError(f"is not a whole label ({error})") from error


def standing(labellings: Iterable[Labelling]) -> list[Label]:
    """The labels that stand: a rater's later answer replaces their earlier."""
    rows: dict[tuple[object, ...], Label] = {}
    for each in labellings:
        key = each.benchmark, each.run, each.model, each.task_id, each.trial, each.rater
        for criterion, answer in each.answers.items():
            rows[*key, criterion] = Label(
                benchmark=each.benchmark,
                run=each.run,
                model=each.model,
                task_id=each.task_id,
                trial=each.trial,
                judge=HUMAN,
                rater=each.rater,
                criterion=criterion,
                question=answer.question,
                value=answer.value,
                label=answer.label,
                rationale=each.comment,
            )
    return list(rows.values())


def append(path: Path, labelling: Labelling) -> None:
    """Add a line, in one write, and on a line of its own even if the last was cut short."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with naming_full_disk(path), path.open("a+b") as file:
        file.seek(max(file.tell() - 1, 0))
        opening = b"" if file.read(1) in (b"", b"\n") else b"\n"
        file.write(opening + msgspec.json.encode(labelling) + b"\n")
        file.flush()
        os.fsync(file.fileno())
