"""The comparisons in EQ-Bench 3's Elo files."""

from collections.abc import Iterator, Sequence
from typing import Any

from evaldf.errors import InputError
from evaldf.formats.credentials import settings_text
from evaldf.formats.eqbench import BENCHMARK, Record, kind_of
from evaldf.formats.eqbench.comparisons import comparisons_in, first_sightings, read_verdict
from evaldf.readers.base import Tables
from evaldf.readers.file import File


def read_elo_files(files: Sequence[File], tables: Tables) -> None:
    """Add the comparisons of `files`, counting once those that several of them hold."""
    stored = dict(_stored_comparisons(files, tables))
    rows: list[Record] = []
    runs: dict[str, Record] = {}
    for file, fresh in zip(stored, first_sightings(stored.values()), strict=True):
        found = list(_rows(file.path, stored[file], fresh, tables))
        if repeated := fresh.count(False):
            message = f"{repeated} comparisons are in another Elo file too, and count once"
            tables.problem(file.path, message, severity="info")
        for run in dict.fromkeys(row["run"] for row in found) if fresh else [file.stem]:
            runs.setdefault(run, _run_row(file, run))
        rows += found
    # The original names no judge. Naming one for part of a ladder would split it in two.
    if all(row["metadata"].get("judge_model") for row in rows):
        rows = [{**row, "judge": row["metadata"].pop("judge_model")} for row in rows]
    tables.add("comparisons", rows)
    tables.add("runs", runs.values())


def comparison_row(record: Any) -> Record:
    """A stored comparison as a row. Its `run` is the model that was being placed on the ladder."""
    verdict = read_verdict(record)
    margin = verdict.margin
    metadata = {"task_type": kind_of(record, verdict.scenario_id)}
    if judge := record.get("judge_model"):
        metadata["judge_model"] = judge
    return {
        "benchmark": BENCHMARK,
        "run": verdict.test_model,
        "task_id": verdict.scenario_id,
        "trial": verdict.iteration,
        "model_a": verdict.model_a,
        "model_b": verdict.model_b,
        "score_a": None if margin is None else 0.5 if margin == 0 else float(margin > 0),
        "margin": margin,
        "seated": verdict.seated,
        "length_a": verdict.length_a,
        "length_b": verdict.length_b,
        "rationale": verdict.rationale,
        "error": verdict.error,
        "metadata": metadata,
    }


def _stored_comparisons(files: Sequence[File], tables: Tables) -> Iterator[tuple[File, list[Any]]]:
    for file in files:
        try:
            yield file, comparisons_in(file.first_record)
        except InputError as error:
            tables.problem(file.path, str(error), severity="error")


def _rows(path: str, stored: list[Any], fresh: list[bool], tables: Tables) -> Iterator[Record]:
    for number, (record, is_fresh) in enumerate(zip(stored, fresh, strict=True), start=1):
        if not is_fresh:
            continue
        try:
            row = comparison_row(record)
        except InputError as error:
            tables.problem(path, f"comparison {number} is left out: {error}", severity="error")
            continue
        if row["error"] and record.get("error") is None:
            tables.problem(path, f"comparison {number} counts as failed: {row['error']}")
        yield {**row, "path": path}


def _run_row(file: File, run: str) -> Record:
    return {
        "benchmark": BENCHMARK,
        "run": run,
        "format": "eqbench",
        "settings": settings_text({"stored_rating": file.first_record.get(run)}),
        "path": file.path,
    }
