"""The rows of `messages`, `tasks` and `calls`, from whole samples."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from evaldf.formats.json_values import mapping
from evaldf.readers.base import Tables
from evaldf.readers.decoding import parse_number
from evaldf.readers.file import File
from evaldf.readers.harness import (
    Record,
    Trials,
    convert_each,
    count,
    identifier,
    message_rows,
    message_text,
    sequence,
)
from evaldf.readers.inspect_ai.logs import open_log
from evaldf.readers.inspect_ai.run import Run
from evaldf.readers.inspect_ai.usage import usage_of

_BATCH = 500
_FRAMES = ("messages", "tasks", "calls")
_ATTACHED = re.compile(r"(?:attachment|tc)://(\w+)")


def load_transcripts(path: str, run: Run) -> Iterator[Tables]:
    """Open a log again, and yield its transcripts in batches."""
    trials, problems = Trials(), Tables()

    def rows(sample: Record) -> tuple[list[Record], ...]:
        task_id = identifier(sample["id"])
        trial = trials.take(task_id, count(sample.get("epoch")))
        return _rows({**run.key, "task_id": task_id, "trial": trial}, sample)

    with open_log(File(path)) as log:
        samples = ((None, sample) for sample in log.samples(problems))
        converted = convert_each(samples, rows, problems, run.path)
        while batch := list(islice(converted, _BATCH)):
            tables = Tables()
            for frame, parts in zip(_FRAMES, zip(*batch, strict=True), strict=True):
                tables.add(frame, [row for part in parts for row in part])
            yield tables
    yield problems


def _rows(key: Record, sample: Record) -> tuple[list[Record], ...]:
    transcript = mapping(sample.get("transcript"))  # Where early logs keep these two.
    attachments = mapping(sample.get("attachments") or transcript.get("content"))
    events = sequence(sample.get("events") or transcript.get("events"))
    messages = _resolved(sequence(sample.get("messages")), attachments)
    prompt = _resolved(sample.get("input"), attachments)
    if isinstance(prompt, list):
        prompt = "\n\n".join(map(message_text, prompt))
    task = {name: key[name] for name in ("benchmark", "run", "task_id")}
    return (
        message_rows(key, messages),
        [{**task, "prompt": prompt, "target": sample.get("target") or None}],
        list(_calls(key, events)),
    )


def _resolved(value: Any, attachments: Record) -> Any:
    """Put back the long texts that Inspect stores once and refers to."""
    if isinstance(value, str):
        reference = _ATTACHED.fullmatch(value)
        return attachments.get(reference[1], value) if reference else value
    if isinstance(value, list):
        return [_resolved(item, attachments) for item in value]
    if isinstance(value, dict):
        return {name: _resolved(item, attachments) for name, item in value.items()}
    return value


def _calls(key: Record, events: list[Any]) -> Iterator[Record]:
    # The scorer within each span. Before there were spans, scorers marked their steps.
    scorers: dict[str | None, str | None] = {}
    for event in events:
        kind, is_scorer = event.get("event"), event.get("type") == "scorer"
        if kind == "span_begin":
            outer = scorers.get(event.get("parent_id"))
            scorers[event.get("id")] = event.get("name") if is_scorer else outer
        elif kind == "step" and is_scorer:
            scorers[None] = event.get("name") if event.get("action") == "begin" else None
        elif kind == "model":
            yield _call(key, event, scorers.get(event.get("span_id")))


def _call(key: Record, event: Record, scorer: str | None) -> Record:
    output, role = mapping(event.get("output")), event.get("role")
    if scorer or role == "grader":
        part = "judge"
    else:
        part = "simulator" if role and event.get("model") != key["model"] else "candidate"
    return {
        **key,
        "role": part,
        "stage": scorer or role or "solve",
        "llm": event.get("model"),
        **usage_of(output.get("usage"))._asdict(),
        "seconds": parse_number(output.get("time", event.get("working_time"))),
        "error": event.get("error") or output.get("error"),
    }
