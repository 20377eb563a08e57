"""The rows of `outcomes`, `scores` and `runs` for one task."""

from collections import defaultdict
from statistics import fmean
from typing import Any

from evaldf.formats.json_values import mapping
from evaldf.frames.build import as_text, from_tuples
from evaldf.readers.base import Tables
from evaldf.readers.decoding import is_missing
from evaldf.readers.file import File
from evaldf.readers.harness import Record, disagree, mark
from evaldf.readers.lm_eval.results import Measure, Results
from evaldf.readers.lm_eval.samples import (
    Document,
    documents_in,
    generated_text,
    likeliest_choice,
    metrics_of,
)

_SCORE_COLUMNS = ("task_id", "trial", "judge", "criterion", "value", "label")
_LONGEST_METADATA = 64


def add_task(results: Results, task: str, file: File, tables: Tables) -> None:
    """Add a task's rows from the file that holds its samples."""
    documents = documents_in(file, results, task, tables)
    scores = _scores(documents)
    values: dict[Measure, list[float]] = defaultdict(list)
    for _, _, filter_name, metric, value, _ in scores:
        if value is not None:
            values[Measure(metric, filter_name)].append(value)
    measures = [measure for measure in (*results.figures(task), *values) if measure in values]
    means = [measure for measure in measures if results.is_mean(task, measure.metric)]
    # A task's own aggregation is often a mean too; perplexity's values are log-likelihoods.
    others = [measure for measure in measures if set(values[measure]) <= {0, 1}]
    main = next(iter(means + others), None)
    is_verdict = bool(
        main and set(values[main]) <= {0, 1} and not results.lower_is_better(task, main.metric)
    )

    key, fields = results.key(task), _short_fields(documents)
    group = {"task_group": name} if (name := results.group_of(task)) else {}
    outcomes = [
        {
            **key,
            **_outcome(document, main, is_verdict),
            "path": file.path,
            "metadata": {**{f: mapping(document.first.get("doc")).get(f) for f in fields}, **group},
        }
        for document in documents
    ]
    tables.add("outcomes", outcomes)
    tables.add("scores", from_tuples("scores", _SCORE_COLUMNS, scores, key))
    tables.add("runs", [results.row(task, main or results.headline(task))])
    if message := _mismatch(results, task, len(documents), {m: values[m] for m in means}):
        tables.problem(file.path, message)
    if repeats := sum(document.trial > 1 for document in documents):
        tables.problem(file.path, f"repeats {repeats} documents; each counts as a new trial")
    if main is None and documents:
        message = f"{task} has no metric that is a mean over documents, so `score` is null"
        tables.problem(file.path, message, severity="info")


def _scores(documents: list[Document]) -> list[tuple[Any, ...]]:
    """A metric that is no number, such as a pair for a corpus-wide F1, is kept as a label."""
    rows = []
    for document in documents:
        for filter_name, record in document.records.items():
            for metric, given in metrics_of(record).items():
                value = mark(given)
                label = None if value is not None or is_missing(given) else as_text(given)
                rows.append((document.task_id, document.trial, filter_name, metric, value, label))
    return rows


def _outcome(document: Document, main: Measure | None, is_verdict: bool) -> Record:
    record = document.records.get(main.filter) if main else document.first
    attempt = {"task_id": document.task_id, "trial": document.trial}
    if record is None:
        return {**attempt, "status": "unfinished"}
    value = mark(record.get(main.metric)) if main else None
    reply = generated_text(record.get("resps"))
    status, error = "graded", None
    if main and value is None:
        status, error = "error", f"{main.metric} has no value"
    elif not metrics_of(record).keys() - {"bypass"}:  # As `--predict_only` leaves it.
        status = "unfinished"
    elif is_verdict and value == 0 and reply is not None and not reply.strip():
        status = "no_answer"
    return {
        **attempt,
        "status": status,
        "success": value == 1 if is_verdict and value is not None else None,
        "score": value,
        "answer": likeliest_choice(record) or generated_text(record.get("filtered_resps")),
        "error": error,
    }


def _short_fields(documents: list[Document]) -> list[str]:
    """The documents' own fields that could serve to group by, such as `subject`."""
    short: dict[str, bool] = {}
    for document in documents:
        for name, value in mapping(document.first.get("doc")).items():
            is_long = isinstance(value, str) and len(value) > _LONGEST_METADATA
            short[name] = short.get(name, True) and not (is_long or isinstance(value, list | dict))
    return [name for name, keep in short.items() if keep]


def _mismatch(
    results: Results, task: str, n_documents: int, values: dict[Measure, list[float]]
) -> str | None:
    """Where the results file and the samples tell different stories."""
    figures, expected = results.figures(task), results.n_expected(task)
    differences = []
    if expected and expected != n_documents:
        differences.append(f"holds {n_documents} documents where the results count {expected}")
    for measure, found in values.items():
        if (stated := figures.get(measure)) is not None and disagree(stated, fmean(found)):
            differences.append(
                f"gives {','.join(measure)} {fmean(found):.4g} where the results state {stated:.4g}"
            )
    return f"{task} {', and '.join(differences)}" if differences else None
