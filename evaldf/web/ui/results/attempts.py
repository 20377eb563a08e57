"""The tables of attempts, and one attempt in full beside another at the same task."""

from typing import Any, NamedTuple

import polars as pl
import streamlit as st

from evaldf.frames import KEY, Evals
from evaldf.frames.rows import rows_as
from evaldf.reporting import text
from evaldf.reporting.passages import attempt_ending, attempt_passages, worth_opening
from evaldf.web.ui import address, show
from evaldf.web.ui.results import opened
from evaldf.web.ui.results.narrowing import Narrowed
from evaldf.web.ui.results.tables import show_table
from evaldf.web.ui.results.view import VERDICT, View, row_ids, with_marks

_USUAL = ("task_id", "model", "trial", VERDICT, "score", "status", "needs_review", "run", "error")
_ALONE = "Nothing"


class Attempt(NamedTuple):
    """The columns of a view's outcomes by which a person knows an attempt."""

    run: str
    model: str | None
    model_variant: str | None
    task_id: str | None
    trial: int
    verdict: str | None


def show_attempts(narrowed: Narrowed, evals: Evals[Any], key: str) -> None:
    """The table, and the attempt that is open. `key` names the view, for caching."""
    if narrowed.view.outcomes.is_empty():
        show.notice("info", "No attempt matches these filters.")
    else:
        _show_rows(_table(narrowed.view, key), "attempts", narrowed.whole, evals)


def show_flagged(narrowed: Narrowed, evals: Evals[Any], key: str) -> None:
    """The attempts that wait for a review."""
    if narrowed.view.flagged.is_empty():
        show.notice("success", "None of these attempts is waiting for a review.")
    else:
        rows = _table(narrowed.view, key).filter("needs_review")
        _show_rows(rows, "flagged", narrowed.whole, evals)


def show_open_attempt(whole: View, evals: Evals[Any], listed: pl.Series) -> None:
    """The attempt that the address names. Any other at its task can stand beside it."""
    ids = row_ids(whole.outcomes)
    opened.show_open("Attempt", ids, listed, lambda index: _show_pair(whole, evals, ids, index))


def show_attempt(attempt: pl.DataFrame, evals: Evals[Any], key: str) -> None:
    """One row of a view's outcomes, whole."""
    row, passages = rows_as(Attempt, attempt)[0], attempt_passages(attempt, evals)
    show.heading(_model(row))
    facts = [attempt.select(attempt_ending()).item(), f"task {row.task_id}", _trial(row)]
    show.note(" · ".join(map(text.label, filter(None, [*facts, row.run]))))
    opened.show_passages(passages, key)
    if worth_opening(passages).is_empty():
        show.notice("info", "The files hold this attempt's result alone, with no transcript.")
    opened.show_json(attempt.row(0, named=True))


def describe(attempt: Attempt, *, with_task: bool = True) -> str:
    """An attempt in one line, which no other attempt of its benchmark shares."""
    parts = [
        attempt.model,
        with_task and f"task {attempt.task_id}",
        _trial(attempt),
        attempt.verdict,
        attempt.run,
    ]
    return " · ".join(text.label(part) for part in parts if part)


def _trial(attempt: Attempt) -> str | None:
    return f"trial {attempt.trial}" if (attempt.trial or 1) > 1 else None


def _model(attempt: Attempt) -> str:
    variant = attempt.model_variant
    return text.label(attempt.model) + (f"@{text.label(variant)}" if variant else "")


@st.cache_resource(max_entries=3, show_spinner=False)
def _table(_view: View, key: str) -> pl.DataFrame:
    return with_marks(_view.outcomes, _view.scores)


def _show_rows(rows: pl.DataFrame, name: str, whole: View, evals: Evals[Any]) -> None:
    ids = row_ids(rows)
    usual = [column for column in _USUAL if column != "trial" or rows["trial"].n_unique() > 1]
    usual += [column for column in rows.columns if column not in whole.outcomes.columns]
    found = show_table(rows, name, usual, on_open=lambda index: opened.open_row(ids[index]))
    show_open_attempt(whole, evals, ids.gather(found))


def _show_pair(whole: View, evals: Evals[Any], ids: pl.Series, index: int) -> None:
    outcomes, this = whole.outcomes, whole.outcomes.row(index, named=True)
    others = {ids[place]: place for place in _neighbours(outcomes, index)}
    beside = address.one(opened.BESIDE)
    if beside != _ALONE and beside not in others:
        beside = next(iter(others), _ALONE)
    attempts = zip(others, rows_as(Attempt, outcomes[list(others.values())]), strict=True)
    labels = {row_id: describe(attempt, with_task=False) for row_id, attempt in attempts}
    if others:
        st.selectbox(
            "Beside",
            [*others, _ALONE],
            format_func=lambda row_id: labels.get(row_id, row_id),
            filter_mode="contains",
            **address.widget(opened.BESIDE, beside, scope=[this[name] for name in KEY]),
        )
    shown = [index, *([others[beside]] if beside in others else [])]
    for column, place in zip(st.columns(len(shown), gap="large"), shown, strict=True):
        with column:
            show_attempt(outcomes[place], evals, ids[place])


def _neighbours(outcomes: pl.DataFrame, index: int) -> list[int]:
    """The other attempts at a task. First come the filtered models', and unlike results."""

    def differs(name: str) -> pl.Expr:
        return pl.col(name).ne_missing(pl.col(name).get(index))

    is_chosen = pl.col("model").is_in(address.several(f"{address.WHERE}model")).fill_null(False)
    rows = outcomes.select(
        pl.int_range(pl.len()).alias("place"),
        is_alike=~differs("task_id"),
        other_model=differs("model") | differs("model_variant"),
        is_chosen=is_chosen,
        other_result=differs(VERDICT),
        same_trial=~differs("trial"),
    ).filter("is_alike", pl.col("place") != index)
    order = ["other_model", "is_chosen", "other_result", "same_trial"]
    return rows.sort(order, descending=True, maintain_order=True)["place"].to_list()
