"""The rows of `messages` and `tasks`. The harness records nothing of its calls."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from itertools import compress
from typing import Any, NamedTuple

import polars as pl

from evaldf.errors import InputError
from evaldf.frames import build
from evaldf.readers.base import Tables
from evaldf.readers.decoding import decode_json
from evaldf.readers.file import File
from evaldf.readers.harness import Record, convert_each, message_text
from evaldf.readers.lm_eval.blocks import Alike, Block
from evaldf.readers.lm_eval.results import Results
from evaldf.readers.lm_eval.samples import (
    Placed,
    firsts,
    generated_text,
    parts_at,
    requests_of,
    through_samples,
)

_Columns = dict[str, list[Any]]

_ATTEMPT = ("benchmark", "task_id", "trial")
_SAID = ("turn", "role", "content")
_ATTEMPTS_A_BATCH = 10_000
"""Small tasks share their frames, since each has a fixed cost."""


class Sampled(NamedTuple):
    """Where a task's samples are, and what the first reading found of each attempt's choices."""

    task: str
    path: str
    task_ids: list[str]
    picks: list[str | None]
    right: list[object]


def load_transcripts(results: Results, sampled: Sequence[Sampled]) -> Iterator[Tables]:
    """Open each task's samples again, for the texts that were too long to keep."""
    tables, waiting = Tables(), defaultdict[str, list[Any]](list)
    opened = lru_cache(maxsize=1)(File)  # A results file can hold the samples of many tasks.
    for number, known in enumerate(sampled, start=1):
        file = opened(known.path)
        read = partial(_attempts, file, results)
        for attempts in convert_each([(None, known)], read, tables, file.path, "task", number):
            attempts["chat"] = _chats(attempts["asked"], tables, file.path)
            for name, values in attempts.items():
                waiting[name] += values
        if known is sampled[-1] or len(waiting["asked"]) >= _ATTEMPTS_A_BATCH:
            _add_frames(tables, waiting, results)
            yield tables
            tables, waiting = Tables(), defaultdict(list)


def _attempts(file: File, results: Results, known: Sampled) -> _Columns:
    """Each attempt as its first record has it. Faulty records were reported with the outcomes."""
    has_replies = not all(known.picks)

    def outline(record: Record) -> Record:
        read = ("doc_id", "filter", "target", "arguments", *["resps"] * has_replies)
        kept = {key: value if key in read else ... for key, value in record.items()}
        if isinstance(requests := kept.get("arguments"), dict):
            kept["arguments"] = requests | dict.fromkeys(list(requests)[1:], ...)
        return kept

    gather = partial(_gather, has_replies=has_replies)
    found = through_samples(file, results, known.task, Tables(), gather, outline, is_first=False)
    for column in found.values():
        del column[len(known.task_ids) :]  # What was added since then has no outcomes.
    if found["task_id"] != known.task_ids:
        raise InputError("has changed since its results were read; read it again")
    texts = found["reply"] if has_replies else known.picks
    found["reply"] = [pick or text for pick, text in zip(known.picks, texts, strict=True)]
    pairs = zip(known.right, found["target"], strict=True)
    found["target"] = [given if right is None else right for right, given in pairs]
    found["benchmark"] = [known.task] * len(texts)
    return found


def _gather(placed: Iterable[Placed], has_replies: bool) -> _Columns:
    attempts: _Columns = defaultdict(list)
    for block, documents, task_ids, trials, _ in placed:
        is_first = firsts(documents, len(attempts["task_id"]))
        for name, column in {
            "task_id": task_ids,
            "trial": trials,
            "asked": _prompts(block),
            "target": block.column("target"),
            "reply": map(generated_text, block.column("resps") if has_replies else ()),
        }.items():
            attempts[name] += compress(column, is_first)
    return attempts


def _chats(asked: list[Any], tables: Tables, path: str) -> list[list[tuple[object, str]] | None]:
    """The role and text of each message, for the prompts that are not plain text."""

    def said(chat: list[Record]) -> list[tuple[object, str]]:
        return [(message.get("role"), message_text(message)) for message in chat]

    return [
        None
        if isinstance(each, str)
        else next(convert_each([(None, each)], said, tables, path, start=number), [])
        for number, each in enumerate(asked, start=1)
    ]


def _add_frames(tables: Tables, attempts: _Columns, results: Results) -> None:
    """A plain prompt is one message, whose text the two frames share."""
    prompts, chats = attempts["asked"], attempts["chat"]
    turns, places, said = [2] * len(prompts), [], []
    for place, chat in enumerate(chats):
        if chat is not None:
            prompts[place], turns[place] = "\n\n".join(text for _, text in chat), len(chat) + 1
            places += [place] * len(chat)
            said += [(turn, *message) for turn, message in enumerate(chat, start=1)]
    columns = {name: attempts[name] for name in _ATTEMPT}
    columns |= {"turn": turns, "content": attempts["reply"]}
    constants = {"run": results.run, "model": results.model, "role": "assistant"}
    replies = build.from_columns("messages", columns, {}, constants).with_row_index("place")
    posed = build.from_columns("tasks", {"prompt": prompts, "target": attempts["target"]}, {}, {})
    tasks = replies["benchmark", "run", "task_id"].hstack(posed)
    tables.add("tasks", tasks.with_columns(pl.col("prompt").replace("", None)))
    plain = replies.with_columns(
        turn=pl.col("turn") - 1, role=pl.lit("user"), content=posed["prompt"]
    )
    messages = [
        plain.filter(pl.Series([chat is None for chat in chats], dtype=pl.Boolean)),
        replies[places].with_columns(build.from_tuples("messages", _SAID, said, {})),
        replies.drop_nulls("content"),
    ]
    tables.add("messages", pl.concat(messages).sort("place", maintain_order=True).drop("place"))


def _prompts(block: Block) -> Iterable[str | list[Record]]:
    if isinstance(block, Alike):
        for request in parts_at(block, ("arguments",))[:1]:
            for context in parts_at(block, request)[:1]:
                if (texts := block.scalars_at(context)) and set(map(type, texts)) == {str}:
                    return texts
    return map(_conversation, block.records)


def _conversation(record: Record) -> str | list[Record]:
    """The prompt. For a chat API it is a list of messages, as JSON text within a list."""
    match requests_of(record):
        case [[[str(text)], *_], *_]:
            with suppress(InputError):
                chat = decode_json(text.encode(errors="replace"))
                if isinstance(chat, list) and all(isinstance(each, dict) for each in chat):
                    return chat
            return text
        case [[context, *_], *_]:
            return build.as_text(context) or ""
    return []
