"""MT-Bench judgments: a model judge's pairs and single grades, and the votes of people."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from evaldf.formats.credentials import settings_text
from evaldf.frames import KEY
from evaldf.frames.build import Row
from evaldf.readers import verdicts
from evaldf.readers.base import Options, Reader, Tables
from evaldf.readers.decoding import is_missing, parse_number
from evaldf.readers.file import File
from evaldf.readers.table import json_tables
from evaldf.readers.table.keys import Defaults
from evaldf.readers.table.shapes import read_sheet

_NAME = "mt_bench"
_PAIR = frozenset({"model_1", "model_2", "g1_winner", "g2_winner"})
_SINGLE = frozenset({"question_id", "model", "judge", "judgment", "score", "turn"})
_VOTE = frozenset({"question_id", "model_a", "model_b", "winner", "judge", "turn"})
_VOTERS = re.compile(r"(?:expert|author)_\d+|gpt4_pair")


def _detect(file: File) -> bool:
    record = file.first_record
    if record.keys() >= _VOTE:
        return bool(_VOTERS.fullmatch(str(record["judge"])))
    return record.keys() >= _PAIR or record.keys() >= _SINGLE


def _read(files: Sequence[File], options: Options) -> Tables:
    (file,) = files
    tables = Tables()
    if file.first_record.keys() >= _VOTE:
        _read_votes(file, tables, options)
    elif file.first_record.keys() >= _SINGLE:
        _read_grades(file, tables, options)
    else:
        _read_pairs(file, tables)
    return tables


def _shared(file: File, record: dict[str, Any]) -> tuple[Row, str, Row]:
    """The key, the judge and the metadata of a record. The two turns of a question are trials."""
    judge = record.get("judge")
    parts = dict(
        zip(("judge", "prompt"), judge if isinstance(judge, list) else [judge], strict=False)
    )
    turn = 2 if parse_number(record.get("turn")) == 2 else 1
    task_id = verdicts.name_in(record, "question_id")
    return (
        {"benchmark": _NAME, "run": file.stem, "task_id": task_id, "trial": turn},
        verdicts.name_in(parts, "judge", default=file.stem),
        {"turn": turn, "judge_prompt": parts.get("prompt")},
    )


def _read_pairs(file: File, tables: Tables) -> None:
    def convert(record: dict[str, Any], line: int | None) -> Iterator[Row]:
        key, judge, metadata = _shared(file, record)
        models = verdicts.name_in(record, "model_1"), verdicts.name_in(record, "model_2")
        # Answers that were graded one at a time have no seats, and one verdict written twice.
        graded = "m1_score" in record
        for game in ("g1",) if graded else ("g1", "g2"):
            label, prompt = record.get(f"{game}_winner"), record.get(f"{game}_user_prompt")
            score = verdicts.score_of(label)
            if score is None and not (is_missing(label) or verdicts.is_failure(label)):
                message = f"unknown verdict {str(label)[:40]!r}"
                tables.problem(file.path, message, line=line, severity="error")
            # The second game swaps the seats, but its label still names model_1 or model_2.
            swapped = game == "g2"
            row = {
                **key,
                "judge": judge,
                "model_a": models[swapped],
                "model_b": models[not swapped],
                "score_a": 1 - score if swapped and score is not None else score,
                "seated": not graded,
                "length_a": verdicts.shown_length(prompt, "A"),
                "length_b": verdicts.shown_length(prompt, "B"),
                "rationale": record.get(f"{game}_judgment"),
                "error": "no verdict" if score is None else None,
                "metadata": metadata,
            }
            yield {**row, **_lead(record)} if graded else row

    rows = list(verdicts.read_records(file, tables, convert))
    verdicts.add_comparisons(tables, rows, _NAME, file.path)


def _lead(record: dict[str, Any]) -> Row:
    first, second = _grade(record.get("m1_score")), _grade(record.get("m2_score"))
    if first is None or second is None:
        return {"score_a": None, "error": "no grade"}
    return {"margin": first - second}


def _grade(value: object) -> float | None:
    """A grade out of 10. MT-Bench writes -1 where the judge gave none."""
    grade = parse_number(value)
    return grade if grade is not None and 0 <= grade <= 10 else None


def _read_grades(file: File, tables: Tables, options: Options) -> None:
    seen: Counter[tuple[Any, ...]] = Counter()
    scores = []

    def convert(record: dict[str, Any], line: int | None) -> Iterator[Row]:
        key, judge, metadata = _shared(file, record)
        key = {**key, "model": verdicts.name_in(record, "model")}
        # Judging again appends to the file. Each repeat takes the next two trials.
        repeats = seen[attempt := tuple(key[column] for column in KEY)]
        seen[attempt] += 1
        key["trial"] += 2 * repeats
        given = record.get("score")
        grade = _grade(given)
        if grade is None and not is_missing(given) and parse_number(given) != -1:
            message = f"the grade {str(given)[:40]!r} is not from 0 to 10"
            tables.problem(file.path, message, line=line, severity="error")
        mark = {"judge": judge, "criterion": "score", "rationale": record.get("judgment")}
        scores.append({**key, **mark, "value": grade})
        yield {
            **key,
            "status": "error" if grade is None else "graded",
            "score": None if grade is None else grade / (options.score_scale or 1),
            "error": "no grade" if grade is None else None,
            "path": file.path,
            "metadata": metadata,
        }

    outcomes = list(verdicts.read_records(file, tables, convert))
    tables.add("outcomes", outcomes)
    tables.add("scores", scores)
    settings = settings_text({"judges": sorted({score["judge"] for score in scores})})
    run = {"benchmark": _NAME, "run": file.stem, "format": _NAME, "settings": settings}
    models = dict.fromkeys(row["model"] for row in outcomes)
    tables.add("runs", [{**run, "model": model, "path": file.path} for model in models])


def _read_votes(file: File, tables: Tables, options: Options) -> None:
    sheet = json_tables.load(file, tables)
    # GPT-4's published votes merge both orders into one verdict.
    seated = sheet.text("judge") != "gpt4_pair"
    sheet.frame = sheet.frame.with_columns(seated=seated, trial=sheet.frame["turn"])
    read_sheet(sheet, Defaults(_NAME, file.stem, file.stem, _NAME), replace(options, columns={}))


READER = Reader(_NAME, _detect, _read)
