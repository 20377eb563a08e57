"""The bulky frames of an attempt, which are filled on first use."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from evaldf.formats.credentials import without_credentials
from evaldf.readers.base import Tables
from evaldf.readers.harness import Record, convert_each, message_rows, message_text
from evaldf.readers.tool_calls import ToolCall, tool_call_rows

_ROWS_A_BATCH = 1000


class Transcript(NamedTuple):
    """What the bulky frames hold of the attempt `key`."""

    key: Record
    messages: Sequence[Record] = ()
    target: object = None
    calls: Sequence[Record] = ()
    prompt: str | None = None
    """Where it is not the messages that precede the last replies."""
    tool_calls: Sequence[ToolCall] = ()


_Load = Callable[[], Iterable[Transcript | Tables]]


def defer_transcripts(tables: Tables, load: _Load, *, has_tools: bool = False) -> None:
    """`load` opens the files again. It may also yield tables, with the problems that it meets."""
    defer_frames(tables, load, ("messages", "tasks", "calls"))
    if has_tools:  # Apart, so that asking for them does not hold every message in memory too.
        defer_frames(tables, load, ("tool_calls",))


def defer_frames(tables: Tables, load: _Load, frames: Sequence[str]) -> None:
    """Fill only these of the bulky frames from `load`."""
    tables.defer(frames, partial(_batches, load, frames))


def _batches(load: _Load, frames: Sequence[str]) -> Iterator[Tables]:
    rows: dict[str, list[Record]] = {name: [] for name in frames}
    notes = Tables()

    def convert(each: Transcript | Tables) -> Tables | dict[str, list[Record]]:
        return each if isinstance(each, Tables) else {name: _rows(name, each) for name in frames}

    def batch() -> Tables:
        tables = Tables()
        for name in frames:
            tables.add(name, rows[name])
            rows[name] = []
        return tables

    given = ((None, each) for each in load())
    for each in convert_each(given, convert, notes, "", "transcript"):
        if isinstance(each, Tables):
            yield each
            continue
        for name in frames:
            rows[name] += each[name]
        if sum(map(len, rows.values())) >= _ROWS_A_BATCH:
            yield batch()
    yield from (batch(), notes)


def _rows(frame: str, of: Transcript) -> list[Record]:
    if frame == "tool_calls":
        return tool_call_rows(of.key, of.tool_calls)
    if frame == "messages":
        return message_rows(of.key, of.messages)
    if frame == "calls":
        tested = {**of.key, "role": "candidate"}
        return [{**tested, **c, "error": without_credentials(c.get("error"))} for c in of.calls]
    task = {name: of.key[name] for name in ("benchmark", "run", "task_id")}
    prompt = (_prompt(of.messages) if of.prompt is None else of.prompt) or None
    is_known = prompt is not None or of.target is not None
    return [{**task, "prompt": prompt, "target": of.target}] if is_known else []


def _prompt(messages: Sequence[Record]) -> str:
    asked = list(messages)
    while asked and asked[-1].get("role") == "assistant":
        asked.pop()
    return "\n\n".join(map(message_text, asked))


def exchange(prompt: object, replies: Iterable[object]) -> list[Record]:
    """The messages for a prompt, which is text or already a chat, and its replies."""
    if isinstance(prompt, list) and all(isinstance(m, dict) and "role" in m for m in prompt):
        asked = prompt
    else:
        asked = [] if prompt is None else [{"role": "user", "content": prompt}]
    return [*asked, *({"role": "assistant", "content": r} for r in replies if r is not None)]


def one_or_all(values: Sequence[object]) -> object:
    """A lone target as itself, and several as a list."""
    return values[0] if len(values) == 1 else list(values) or None


def as_list(value: object) -> list[object]:
    """What may be given as one value or as several."""
    return value if isinstance(value, list) else [] if value is None else [value]
