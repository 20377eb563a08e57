"""The table of attempts, and one attempt in full."""

import json
from typing import Any

import polars as pl
import streamlit as st

from evaldf.frames import KEY, Evals
from evaldf.reporting import text
from evaldf.web.ui import show
from evaldf.web.ui.results.tables import MOST_ROWS, show_table
from evaldf.web.ui.results.view import VERDICT, View, matching, with_marks

_USUAL = ("task_id", "model", "trial", VERDICT, "score", "status", "needs_review", "run", "error")
_MOST_MESSAGES = 400


def show_attempts(view: View, evals: Evals[Any], key: str) -> None:
    """The table, and under it the attempt that is selected. `key` names the view, for caching."""
    if view.outcomes.is_empty():
        show.notice("info", "No attempt matches these filters.")
        return
    rows = _table(view, key)
    names = [describe(row) for row in rows.select(*KEY, VERDICT).head(MOST_ROWS).to_dicts()]
    # Not `key`, which changes with every answer that a live run adds.
    identity = f"{view.outcomes.select(KEY).head(MOST_ROWS).hash_rows().sum()}"
    picked = show_table(rows, "attempts", _usual(rows, view.outcomes), pick=f"row:{identity}")
    index = st.selectbox(
        "Open an attempt",
        range(len(names)),
        index=picked,
        format_func=names.__getitem__,
        key=f"attempt:{identity}:{picked}",
        placeholder="Tick a row above, or search here",
        filter_mode="contains",
    )
    if index is not None:
        with st.container(border=True):
            _show_attempt(rows.row(index, named=True), evals)


def show_flagged(view: View) -> None:
    """The attempts that wait for a review."""
    if view.flagged.is_empty():
        show.notice("success", "None of these attempts is waiting for a review.")
        return
    rows = with_marks(view.flagged, view.scores)
    show_table(rows, "flagged", _usual(rows, view.outcomes))


def describe(attempt: dict[str, Any]) -> str:
    """An attempt in one line, which no other attempt of its benchmark shares."""
    trial = f"trial {attempt['trial']}" if (attempt["trial"] or 1) > 1 else None
    parts = [
        attempt["model"],
        f"task {attempt['task_id']}",
        trial,
        attempt[VERDICT],
        attempt["run"],
    ]
    return " · ".join(text.label(part) for part in parts if part)


@st.cache_resource(max_entries=3, show_spinner=False)
def _table(_view: View, key: str) -> pl.DataFrame:
    return with_marks(_view.outcomes, _view.scores)


def _usual(rows: pl.DataFrame, outcomes: pl.DataFrame) -> list[str]:
    own = [name for name in _USUAL if name != "trial" or rows["trial"].n_unique() > 1]
    return [*own, *(name for name in rows.columns if name not in outcomes.columns)]


def _show_attempt(attempt: dict[str, Any], evals: Evals[Any]) -> None:
    key = {name: attempt[name] for name in KEY}
    tasks = matching(evals, "tasks", {name: key[name] for name in ("benchmark", "run", "task_id")})
    task = tasks.row(0, named=True) if tasks.height else {}
    said, marks = (matching(evals, name, key).to_dicts() for name in ("messages", "scores"))
    show.facts(
        [
            ("Verdict", attempt[VERDICT]),
            ("Status", attempt["status"]),
            ("Score", None if attempt["score"] is None else text.number(attempt["score"])),
            ("Error", attempt["error"]),
            ("Prompt", None if said else task.get("prompt")),
            ("Answer", attempt["answer"]),
            ("Expected", task.get("target")),
            ("File", attempt["path"]),
        ]
    )
    transcript, reasons = st.columns([3, 2], gap="large")
    with transcript:
        show.heading("Transcript")
        _show_transcript(said)
    with reasons:
        show.heading("Marks and reasons")
        show.messages((_mark(row), row["rationale"] or "") for row in marks)
        show.note("" if marks else "No marks were recorded.")
    with st.expander("This row as JSON"):
        show.preformatted(json.dumps(attempt, indent=2, ensure_ascii=False, default=str))


def _show_transcript(said: list[dict[str, Any]]) -> None:
    start = 0
    if len(said) > _MOST_MESSAGES:
        starts = range(0, len(said), _MOST_MESSAGES)
        start = st.selectbox("From message", starts, format_func=lambda index: f"{index + 1:,}")
    show.messages(
        (" · ".join(filter(None, [row["agent"], row["role"]])), row["content"] or "")
        for row in said[start : start + _MOST_MESSAGES]
    )
    show.note("" if said else "No transcript was recorded.")


def _mark(row: dict[str, Any]) -> str:
    who = ", ".join(filter(None, ["review" if row["is_review"] else row["judge"], row["rater"]]))
    return f"{text.label(row['criterion'])}: {row['label'] or text.number(row['value'])} ({who})"
