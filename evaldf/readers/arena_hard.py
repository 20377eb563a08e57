"""Arena-Hard judgments, v0.1 and v2: two games a question, with the seats swapped in the second."""

from collections.abc import Iterator, Sequence
from typing import Any

from evaldf.errors import InputError
from evaldf.frames.build import Row
from evaldf.readers import verdicts
from evaldf.readers.base import Options, Reader, Tables
from evaldf.readers.decoding import is_missing
from evaldf.readers.file import File

_NAME = "arena_hard"
_USED = frozenset({"uid", "question_id", "judge", "model", "baseline", "games"})
_STRONG_WIN = 3
"""The wins that Arena-Hard's leaderboard counts for `A>>B`."""


def _detect(file: File) -> bool:
    keys = file.first_record.keys()
    return {"games", "model"} <= keys and not keys.isdisjoint(("uid", "question_id"))


def _read(files: Sequence[File], options: Options) -> Tables:
    (file,) = files
    tables = Tables()

    def convert(record: dict[str, Any], line: int | None) -> Iterator[Row]:
        games = record.get("games")
        if not isinstance(games, list) or not 1 <= len(games) <= 2:
            raise InputError("has no list of one or two `games`")
        judge = verdicts.name_in(record, "judge", default=file.folder_name)
        model = verdicts.name_in(record, "model")
        # Version 0.1 keeps the baseline's name in its settings, not in the judgments.
        baseline = verdicts.name_in(record, "baseline", default="baseline")
        shared = {
            "benchmark": _NAME,
            "run": f"{model}/{judge}",
            "task_id": verdicts.name_in(record, "uid", "question_id"),
            "judge": judge,
            "seated": True,
            "metadata": {name: value for name, value in record.items() if name not in _USED},
        }
        for game, (a, b) in zip(games, [(baseline, model), (model, baseline)], strict=False):
            verdict = _verdict(game if isinstance(game, dict) else {})
            if str(verdict.get("error")).startswith("unknown"):
                tables.problem(file.path, verdict["error"], line=line, severity="error")
            yield {**shared, "model_a": a, "model_b": b, **verdict}

    rows = list(verdicts.read_records(file, tables, convert))
    verdicts.add_comparisons(tables, rows, _NAME, file.path)
    return tables


def _verdict(game: dict[str, Any]) -> Row:
    label, judgment = game.get("score"), game.get("judgment")
    prompt = game.get("user_prompt") or game.get("prompt")
    if isinstance(prompt, list) and prompt and isinstance(prompt[-1], dict):
        prompt = prompt[-1].get("content")
    row = {
        "rationale": judgment.get("answer") if isinstance(judgment, dict) else judgment,
        "length_a": verdicts.shown_length(prompt, "A"),
        "length_b": verdicts.shown_length(prompt, "B"),
    }
    if (score := verdicts.score_of(label)) is None:
        unknown = f"unknown verdict {str(label)[:40]!r}"
        return {**row, "error": "no verdict" if is_missing(label) else unknown}
    weight = _STRONG_WIN if verdicts.is_strong(str(label)) else 1
    return {**row, "score_a": score, "margin": (2 * score - 1) * weight}


READER = Reader(_NAME, _detect, _read)
