"""What the readers of harnesses have in common."""

import math
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import UTC, datetime
from typing import Any, TypedDict, TypeVar

from evaldf.errors import InputError
from evaldf.files.json_files import Record as Record
from evaldf.formats.json_values import mapping
from evaldf.formats.numbers import parse_number
from evaldf.frames.build import as_text
from evaldf.readers.base import Tables
from evaldf.readers.decoding import parse_bool

_Given = TypeVar("_Given")
_Made = TypeVar("_Made")

_WRONG_SHAPE = (AttributeError, LookupError, TypeError, ValueError, OverflowError)
_MAX_COUNT = 2**53
_LAST_SECOND = 1e11  # Past it, a time is in milliseconds.
# The number stands alone: that of `ckpt-7b` is a size, and that of `ckpt-2025-03-01` a year.
_STEP = re.compile(
    r"(?<![a-z])(?:(?:global)?steps?|checkpoint|ckpt|iter(?:ation)?)[-_=]?"
    r"(\d{1,12})(k?)(?![a-z\d]|[.,]\d|-\d\d-\d\d)",
    re.IGNORECASE,
)


class Variant(TypedDict):
    """The columns that tell one checkpoint of a model from another."""

    model_variant: str | None
    training_step: int | None


def variant_of(revision: object) -> Variant:
    """What a checkpoint's revision, such as `step1000-tokens4B`, says. `main` is no variant."""
    name = str(revision).strip() if type(revision) in (str, int) else ""
    if name in ("", "main", "None"):
        return Variant(model_variant=None, training_step=None)
    steps = [int(digits) * (1000 if thousands else 1) for digits, thousands in _STEP.findall(name)]
    return Variant(model_variant=name, training_step=steps[-1] if steps else None)


class Trials:
    """Numbers the attempts of a run, so that no two share a key."""

    def __init__(self) -> None:
        self._taken: set[tuple[str, int]] = set()
        self._highest: dict[str, int] = {}
        self._repeats = 0

    def take(self, task_id: str, trial: int | None) -> int:
        """The source's own number if it is free, and else the next one for that task."""
        repeated = (task_id, trial) in self._taken
        self._repeats += repeated
        highest = self._highest.get(task_id, 0)
        if repeated or not trial:
            trial = highest + 1
        self._taken.add((task_id, trial))
        self._highest[task_id] = max(highest, trial)
        return trial

    def report(self, tables: Tables, path: str) -> None:
        """Note the attempts that had to be renumbered."""
        if self._repeats:
            message = f"repeats a task and trial {self._repeats} times; each counts as a new trial"
            tables.problem(path, message)


def convert_each(
    records: Iterable[tuple[int | None, _Given]],
    convert: Callable[[_Given], _Made],
    tables: Tables,
    path: str,
    noun: str = "record",
    start: int = 1,
) -> Iterator[_Made]:
    """Convert records, given with their lines. One of the wrong shape costs only itself."""
    for position, (line, record) in enumerate(records, start):
        try:
            yield convert(record)
        except _WRONG_SHAPE as error:
            cause = f"has an unexpected shape ({type(error).__name__}: {str(error)[:100]})"
            if isinstance(error, InputError):
                cause = str(error)
            elif isinstance(error, KeyError):
                cause = f"has no {error}"
            tables.problem(path, f"{noun} {position} {cause}", line=line, severity="error")


def sequence(value: object) -> list[Any]:
    """A JSON array, or an empty one in place of anything else."""
    return value if isinstance(value, list) else []


def identifier(value: object) -> str:
    """A task's id as text. `7.0` is what a round trip through a data frame makes of `7`."""
    if type(value) in (int, str):
        return str(value)
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if value is None or isinstance(value, dict | list):
        raise InputError("has no task id")
    return str(value)


def count(value: object) -> int | None:
    """A number of tokens, trials or samples."""
    if value is None or (type(value) is int and 0 <= value < _MAX_COUNT):
        return value
    number = parse_number(value)
    return int(number) if number is not None and 0 <= number < _MAX_COUNT else None


def mark(value: object) -> float | None:
    """A number, or 1 or 0 for any spelling of a truth value."""
    if type(value) is float:  # Most are, and readers ask for every one.
        return value if value - value == 0 else None
    if (number := parse_number(value)) is not None:
        return number
    return None if (truth := parse_bool(value)) is None else float(truth)


def total(values: Iterable[Any]) -> Any:
    """The sum of what is known, or `None` if nothing is."""
    known = [value for value in values if value is not None]
    return sum(known) if known else None


def moment(value: object) -> datetime | None:
    """An ISO time or one since 1970, in UTC. A time with no zone is taken to be in UTC."""
    try:
        if isinstance(value, int | float):
            return datetime.fromtimestamp(value / 1000 if value > _LAST_SECOND else value, UTC)
        time = datetime.fromisoformat(str(value))
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except (ValueError, OverflowError, OSError):
        return None


def disagree(stated: float, found: float) -> bool:
    """Whether a file's own figure and the one from its rows differ by more than rounding."""
    return not math.isclose(stated, found, rel_tol=1e-4, abs_tol=5.1e-5)


def beside(folder: str) -> list[str]:
    """The paths in a folder, spelled as a walk would spell them."""
    try:
        return sorted(os.path.join(folder, name) for name in os.listdir(folder or os.curdir))
    except OSError:
        return []


def message_rows(key: Record, messages: Iterable[Mapping[str, Any]]) -> list[Record]:
    """The rows of `messages` for one conversation."""
    return [
        {**key, "turn": turn, "role": message.get("role"), "content": message_text(message)}
        for turn, message in enumerate(messages, start=1)
    ]


def message_text(message: Mapping[str, Any]) -> str:
    """A chat message as text: its parts, then its tool calls as `name(arguments)`."""
    content = message.get("content")
    parts = list(map(_part_text, content)) if isinstance(content, list) else [as_text(content)]
    for call in sequence(message.get("tool_calls")):
        # OpenAI nests name and arguments under `function`, where Inspect has just the name.
        call = mapping(call.get("function")) or call
        name = call.get("name") or call.get("function")
        parts.append(f"{name}({as_text(call.get('arguments')) or ''})")
    if error := mapping(message.get("error")).get("message") or message.get("tool_error"):
        parts.append(f"[error: {error}]")
    return "\n".join(filter(None, parts))


def _part_text(part: object) -> str | None:
    match part:
        case {"text": str(text)}:
            return text
        case {"type": "reasoning", **rest}:
            thought = rest.get("summary") if rest.get("redacted") else rest.get("reasoning")
            return f"<think>{thought}</think>" if thought else None
        case {"type": "tool_use", "name": name, **rest}:
            return f"{name}({as_text(rest.get('arguments')) or ''})\n{rest.get('result') or ''}"
        case {"type": kind}:
            return f"[{kind}]"
    return as_text(part)
