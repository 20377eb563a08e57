"""The attempts in a file of samples, which has a row for each attempt and metric."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from evaldf.formats import every_eval_ever as names
from evaldf.formats.json_values import mapping, mappings
from evaldf.readers.base import Tables
from evaldf.readers.decoding import decode_json, parse_bool
from evaldf.readers.file import File
from evaldf.readers.harness import Record, convert_each, count, identifier, mark, message_text
from evaldf.readers.harness_run import graded
from evaldf.readers.tool_calls import exchanges, failed_by_exit_code
from evaldf.readers.transcripts import Transcript, as_list, exchange, one_or_all


class Attempt(NamedTuple):
    """One try at a task, with its rows by the id of their result. An id may be empty."""

    task_id: str
    trial: int
    rows: dict[str, Record]

    def score(self, result: str | None) -> float | None:
        """Its mark on one result, as the file gives it."""
        row = self.rows.get(result) if result is not None else None
        return mark(row["evaluation"].get("score")) if row else None


def is_sample(record: Record) -> bool:
    """Whether a record is a row of samples."""
    return {"evaluation_id", "sample_id", "interaction_type", "evaluation"} <= record.keys()


def attempts_in(file: File, tables: Tables) -> dict[str, list[Attempt]]:
    """The attempts at each benchmark."""

    def keyed(row: Record) -> tuple[tuple[str, str, int], str, Record]:
        row["evaluation"].keys()  # A row without one is of the wrong shape.
        epoch = count(mapping(row.get("metadata")).get(names.TRIAL)) or 0
        key = str(row["evaluation_name"]), identifier(row["sample_id"]), epoch
        return key, str(row.get("evaluation_result_id") or ""), row

    met: Counter[tuple[object, ...]] = Counter()
    rows: dict[tuple[str, str, int, int], dict[str, Record]] = {}
    for key, result, row in convert_each(file.records, keyed, tables, file.path):
        met[key, result] += 1
        rows.setdefault((*key, met[key, result]), {})[result] = row
    found: dict[str, list[Attempt]] = {}
    last: Counter[tuple[str, str]] = Counter()
    trials = {}
    for benchmark, task_id, epoch, repeat in sorted(rows):
        last[benchmark, task_id] = max(epoch, last[benchmark, task_id] + 1)
        trials[benchmark, task_id, epoch, repeat] = last[benchmark, task_id]
    for attempt, own in rows.items():
        found.setdefault(attempt[0], []).append(Attempt(attempt[1], trials[attempt], own))
    return found


def outcome_of(attempt: Attempt, result: str | None, is_verdict: bool) -> Record:
    """A row always has a score and a verdict, even with an error or on a scale."""
    row = attempt.rows.get(result or "") or next(iter(attempt.rows.values()))
    metadata, usage = dict(mapping(row.get("metadata"))), mapping(row.get("token_usage"))
    own = graded(attempt.score(result), is_verdict)
    if own["success"] is not None:
        own["success"] = parse_bool(row["evaluation"].get("is_correct", own["success"]))
    if row.get("error"):
        own = {"status": "error"}
    if kept := metadata.pop(names.OUTCOME, None):
        own |= {c: mapping(decode_json(kept.encode())).get(c) for c in names.OUTCOME_COLUMNS}
    metadata.pop(names.TRIAL, None)
    times = mapping(row.get("performance"))
    milliseconds = mark(times.get("latency_ms") or times.get("generation_time_ms"))
    answers = [each.get("extracted_value") for each in mappings(row.get("answer_attribution"))]
    return {
        "task_id": attempt.task_id,
        "trial": attempt.trial,
        "source_status": metadata.pop("stop_reason", None) or None,
        **own,
        "answer": answers[-1] if answers else None,
        "input_tokens": count(usage.get("input_tokens")),
        "output_tokens": count(usage.get("output_tokens")),
        "seconds": None if milliseconds is None else milliseconds / 1000,
        "error": row.get("error") or None,
        "metadata": metadata,
    }


def transcripts(path: str, key: Record) -> Iterator[Transcript | Tables]:
    """Open the samples again."""
    notes = Tables()
    for benchmark, attempts in attempts_in(File(path), Tables()).items():
        convert = partial(_transcript, {**key, "benchmark": benchmark})
        given = ((None, each) for each in attempts)
        yield from convert_each(given, convert, notes, path, f"{benchmark}: transcript")
    yield notes


def _transcript(key: Record, attempt: Attempt) -> Transcript:
    """Version 0.2.0 has `interactions`, and text in place of lists."""
    row = next(iter(attempt.rows.values()))
    asked = mapping(row.get("input"))
    prompt = asked.get("formatted") or asked.get("raw") or None
    said = mappings(row.get("messages") or row.get("interactions"))
    # In our own export, a message's text already shows its calls.
    is_ours = names.OUTCOME in mapping(row.get("metadata"))
    messages = [
        {"role": each.get("role"), "content": each.get("content") if is_ours else _text(each)}
        for each in said
    ]
    replies = as_list(mapping(row.get("output")).get("raw"))
    return Transcript(
        {**key, "task_id": attempt.task_id, "trial": attempt.trial},
        messages or exchange(prompt, replies),
        one_or_all(as_list(asked.get("reference"))),
        prompt=asked.get("raw") or None,
        tool_calls=[e.tool_call(failed_by_exit_code(e.result)) for e in exchanges(said)],
    )


def _text(message: Record) -> str:
    thought = message.get("reasoning_trace")
    return "\n".join(filter(None, [thought and f"<think>{thought}</think>", message_text(message)]))
