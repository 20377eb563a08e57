"""What the readers of pairwise verdicts share: the spellings of a win and a tie, and task ids."""

import hashlib
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from evaldf.errors import InputError
from evaldf.formats.credentials import settings_text
from evaldf.frames.build import Row
from evaldf.readers.base import Tables
from evaldf.readers.file import File

_SIDES = ("model", "response", "answer", "output", "assistant", "system", "winner", "winnermodel")
_TIES = (
    "tie tied draw equal same even both neither tiebothbad bothbad bothgood tiebothgood "
    "bothbadvote tievote tieinconsistent tiebad tiegood botharebad itsatie nopreference a=b b=a ="
)
# The first two of each are the strong forms.
_A_AHEAD = ("a>>b", "b<<a", "a>b", "b<a")
_B_AHEAD = ("b>>a", "a<<b", "b>a", "a<b")


def _spellings(letter: str, digit: str, words: str) -> list[str]:
    sides = [side + mark for side in _SIDES for mark in (letter, digit)]
    plain = [letter, *words.split(), *sides]
    return [word + ending for word in plain for ending in ("", "wins", "better", "isbetter")]


_SCORE_A = {
    **dict.fromkeys([*_spellings("a", "1", "left leftvote first x win"), *_A_AHEAD], 1.0),
    **dict.fromkeys([*_spellings("b", "2", "right rightvote second y loss lose"), *_B_AHEAD], 0.0),
    **dict.fromkeys(_TIES.split(), 0.5),
}
_FAILURES = ("error", "invalid", "failed")


def label_key(label: str) -> str:
    """A label as it is compared: `Tie (both bad)` and `tie_bothbad` are the same."""
    plain = unicodedata.normalize("NFKC", label).casefold().replace("≫", ">>")
    return re.sub(r"[\s_()\[\]'’\"*]|(?<=\w)-|\.$", "", plain)


def score_of(label: object) -> float | None:
    """The first model's score for a label such as `model_b` or `tie (bothbad)`, if it is known."""
    return _SCORE_A.get(label_key(label)) if isinstance(label, str) else None


def is_strong(label: str) -> bool:
    """Whether a label says that one answer is much better, as `A>>B` does."""
    return label_key(label) in (*_A_AHEAD[:2], *_B_AHEAD[:2])


def is_failure(label: object) -> bool:
    """Whether a label is a tool's own word for a verdict that it could not get."""
    return isinstance(label, str) and label_key(label) in _FAILURES


def prompt_id(prompt: str) -> str:
    """The id of a task that has only its prompt. It is the same in every file and format."""
    text = unicodedata.normalize("NFC", prompt).replace("\r\n", "\n").replace("\u00a0", " ").strip()
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def read_records(
    file: File, tables: Tables, convert: Callable[[dict[str, Any], int | None], Iterable[Row]]
) -> Iterator[Row]:
    """The rows that `convert` makes of each record and its line. A bad one costs only itself."""
    for place, (line, record) in enumerate(file.records, start=1):
        try:
            if not isinstance(record, dict):
                raise InputError("is not an object")
            yield from list(convert(record, line))
        except InputError as error:
            message = f"record {place} {error}, and is left out"
            tables.problem(file.path, message, line=line, severity="error")


def name_in(record: dict[str, Any], *keys: str, default: str | None = None) -> str:
    """The name or id under the first of `keys` that has one."""
    for key in keys:
        value = record.get(key)
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        if isinstance(value, str | int | float) and (name := str(value).strip()):
            return name
    if default is None:
        raise InputError(f"has no `{keys[0]}`")
    return default


def shown_length(prompt: object, seat: str) -> int | None:
    """The characters of the answer in seat `A` or `B`, which a judge's prompt sets in markers."""
    if not isinstance(prompt, str):
        return None
    _, started, rest = prompt.partition(f"The Start of Assistant {seat}'s Answer")
    answer, ended, _ = rest.rpartition(f"The End of Assistant {seat}'s Answer")
    return len(answer.lstrip("]|>").rstrip("[<|").strip("\n")) if started and ended else None


def add_comparisons(tables: Tables, rows: Sequence[Row], format: str, path: str) -> None:
    """Fill `comparisons`, and `runs` with a row for each run among them."""
    tables.add("comparisons", [{**row, "path": path} for row in rows])
    judges: dict[tuple[str, str], set[str]] = {}
    for row in rows:
        judges.setdefault((row["benchmark"], row["run"]), set()).add(row["judge"])
    runs = [
        {"benchmark": benchmark, "run": run, "settings": settings_text({"judges": sorted(who)})}
        for (benchmark, run), who in judges.items()
    ]
    tables.add("runs", [{**run, "format": format, "path": path} for run in runs])
