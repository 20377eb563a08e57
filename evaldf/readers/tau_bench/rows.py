"""The episodes of either version of the benchmark, and the rows that they give."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from evaldf.formats.json_values import mapping
from evaldf.readers.base import Tables
from evaldf.readers.decoding import parse_number
from evaldf.readers.harness import (
    Record,
    Trials,
    convert_each,
    count,
    message_rows,
    sequence,
    total,
)

FORMAT = "tau_bench"

_JUDGE = "environment"
_TOLERANCE = 1e-6  # The benchmark's own, around a reward of 1.
_ROLES = {"assistant": "candidate", "user": "simulator"}


@dataclass
class Episode:
    """One conversation."""

    path: str
    task_id: str
    trial: int | None
    """From 1, where the benchmark counts from 0."""
    status: str
    source_status: str | None
    reward: float | None
    messages: list[Any]
    error: object = None
    cost: float | None = None
    seconds: float | None = None
    reward_parts: Record = field(default_factory=dict)

    @property
    def success(self) -> bool | None:
        """Only a full reward is a success."""
        return None if self.reward is None else abs(self.reward - 1) <= _TOLERANCE


@dataclass
class Run:
    """A file's episodes, with its row of `runs` and the prompt and target of each task."""

    row: Record
    episodes: list[Episode]
    tasks: dict[str, tuple[object, object]]
    user_model: object = None

    def keyed(self, trials: Trials) -> Iterator[tuple[Record, Episode]]:
        """Each episode with its key."""
        run = {name: self.row[name] for name in ("benchmark", "run", "model")}
        for episode in self.episodes:
            trial = trials.take(episode.task_id, episode.trial)
            yield {**run, "task_id": episode.task_id, "trial": trial}, episode


def trial_of(record: Record) -> int | None:
    """A record's trial, counted from 1."""
    return None if (trial := count(record.get("trial"))) is None else trial + 1


def add_outcomes(run: Run, tables: Tables) -> None:
    """Add the rows of `outcomes`, `scores` and `runs`."""
    trials, path = Trials(), run.row["path"]
    keyed = list(run.keyed(trials))
    trials.report(tables, path)
    tables.add("outcomes", [{**key, **_outcome(episode)} for key, episode in keyed])
    tables.add("scores", [{**key, **row} for key, episode in keyed for row in _scores(episode)])
    tables.add("runs", [{**run.row, "format": FORMAT}])
    if failed := sum(episode.status == "error" for episode in run.episodes):
        message = (
            f"{failed} of {len(keyed)} episodes failed through no fault of the agent's and are "
            'ungraded; `ungraded="fail"` counts them as failures'
        )
        tables.problem(path, message, severity="info")


def transcripts(run: Run, path: str) -> Tables:
    """The rows of `messages`, `tasks` and `calls`."""

    def rows(keyed: tuple[Record, Episode]) -> tuple[list[Record], list[Record]]:
        key, messages = keyed[0], _flattened(keyed[1].messages)
        return message_rows(key, messages), list(_calls(key, messages, run.user_model))

    tables = Tables()
    converted = list(convert_each(((None, e) for e in run.keyed(Trials())), rows, tables, path))
    tables.add("messages", [row for messages, _ in converted for row in messages])
    tables.add("calls", [row for _, calls in converted for row in calls])
    key = {name: run.row[name] for name in ("benchmark", "run")}
    tasks = [
        {**key, "task_id": task_id, "prompt": prompt, "target": target}
        for task_id, (prompt, target) in run.tasks.items()
    ]
    tables.add("tasks", tasks)
    return tables


def _outcome(episode: Episode) -> Record:
    usages = [
        mapping(message.get("usage"))
        for message in map(mapping, episode.messages)
        if message.get("role") == "assistant"
    ]
    return {
        "status": episode.status,
        "source_status": episode.source_status,
        "success": episode.success,
        "score": episode.reward,
        "cost": episode.cost,
        "input_tokens": total(count(usage.get("prompt_tokens")) for usage in usages),
        "output_tokens": total(count(usage.get("completion_tokens")) for usage in usages),
        "seconds": episode.seconds,
        "error": episode.error,
        "path": episode.path,
    }


def _scores(episode: Episode) -> Iterator[Record]:
    if episode.success is None:
        return
    yield {"judge": _JUDGE, "criterion": "success", "value": float(episode.success)}
    for name, given in episode.reward_parts.items():
        if (value := parse_number(given)) is not None:
            yield {"judge": _JUDGE, "criterion": name.lower(), "value": value}


def _flattened(messages: list[Any]) -> list[Any]:
    """The results of several tool calls may share one message."""
    return [each for m in messages for each in sequence(m.get("tool_messages")) or [m]]


def _calls(key: Record, messages: list[Any], user_model: object) -> Iterator[Record]:
    """Only tau2 records calls. A scripted message, such as the greeting, has no usage."""
    for message in messages:
        if (role := _ROLES.get(message.get("role"))) and (usage := mapping(message.get("usage"))):
            yield {
                **key,
                "role": role,
                "stage": "conversation",
                "llm": key["model"] if role == "candidate" else user_model,
                "input_tokens": count(usage.get("prompt_tokens")),
                "output_tokens": count(usage.get("completion_tokens")),
                "cost": parse_number(message.get("cost")),
                "seconds": parse_number(message.get("generation_time_seconds")),
            }
