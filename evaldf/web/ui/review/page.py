"""The Review page: confirm or correct the judge's marks, one answer at a time."""

import glob
import os
import uuid
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import polars as pl
import streamlit as st

from evaldf import cognibench
from evaldf.cognibench.grading import NO_ANSWER
from evaldf.formats.cognibench.records import COMPLETED, Record
from evaldf.frames.rows import rows_as
from evaldf.reporting import display, text
from evaldf.reporting.parts.attempts import split_attempts
from evaldf.web.ui import show
from evaldf.web.ui.folders import Loaded, choose_and_read
from evaldf.web.ui.results.attempts import Attempt, describe
from evaldf.web.ui.results.view import View
from evaldf.web.ui.review.form import REVIEWER, show_form
from evaldf.web.ui.workspace import Workspace
from evaldf.wording import count

_AWAITING = "Awaiting review"
_QUEUES = {
    _AWAITING: pl.col("needs_review"),
    "Reviewed": pl.col("review_status") == COMPLETED,
    "All answers": pl.lit(True),
}
_NEEDED = {"evaluation_id", "needs_review"}
_PLACE = "review_place"

_Answer: TypeAlias = tuple[str, str]
"""An evaluation's file and id."""


@dataclass(frozen=True)
class _Place:
    """Where the reviewer is. No widget holds it, since the picker's labels change with reviews."""

    queue: str
    answer: _Answer | None = None
    saved: str | None = None
    """The outcome of the review that led here."""
    visit: int = field(default_factory=lambda: uuid.uuid4().int)


def review_page(workspace: Workspace) -> None:
    """Draw the Review page."""
    st.title("Review", anchor=False)
    if not (loaded := choose_and_read(workspace)):
        return
    if not (views := _views(loaded, loaded.stamp)):
        show.notice("info", "These folders hold no CogniBench evaluations to review.")
        return
    benchmark = st.sidebar.selectbox("Benchmark", list(views)) if len(views) > 1 else min(views)
    view = views[benchmark]
    wanted = st.sidebar.radio("Show", list(_QUEUES), key="queue", persist_state="session")
    st.sidebar.text_input("Your name", key=REVIEWER, persist_state="session")
    with st.sidebar, st.container(key="rates"):
        _show_rates(view)
    place = st.session_state.get(_PLACE)
    if not place or place.queue != wanted:
        place = st.session_state[_PLACE] = _Place(wanted)
    with st.container():
        if place.saved:
            show.notice("success", place.saved)
            show.scroll_up(place.visit)
    if not (chosen := _choose(view.outcomes, place)):
        return
    answer, following = chosen

    def on_saved(outcome: str) -> None:
        workspace.log.add(outcome)
        st.session_state[_PLACE] = _Place(
            wanted, following if wanted == _AWAITING else answer, outcome
        )

    file, evaluation_id = answer
    record = cognibench.get_evaluation(_beside(file), evaluation_id)
    _show_answer(record)
    show_form(_beside(file), record, on_saved)


@st.cache_resource(max_entries=3, show_spinner=False)
def _views(_loaded: Loaded, stamp: str) -> dict[str, View]:
    outcomes = _loaded.evals.outcomes.lazy()
    if not set(outcomes.collect_schema()) >= _NEEDED:
        return {}
    names = outcomes.drop_nulls(list(_NEEDED)).select("benchmark").unique().collect().to_series()
    return {name: View.of(_loaded.evals, name) for name in names.sort()}


def _show_rates(view: View) -> None:
    fields = [
        display.model_names(),
        display.estimates("Success rate", "success_rate", text.percent),
    ]
    for attempts in split_attempts(view.outcomes, view.scores):
        rows = attempts.standings.sort("model").to_dicts()
        show.table(display.tabulate(attempts.qualifier, rows, fields))
    show.note("With 95% intervals. Saved reviews are counted in.")


def _choose(outcomes: pl.DataFrame, place: _Place) -> tuple[_Answer, _Answer | None] | None:
    """The picker. Returns the answer to show, and the one after it."""
    queue = outcomes.filter(_QUEUES[place.queue])
    if nameless := queue["evaluation_id"].null_count():
        show.notice("warning", f"{count(nameless, 'answer')} with no id cannot be reviewed.")
    offered = _QUEUES[place.queue]
    if place.answer:  # It stays open even if somebody else's review takes it out of the queue.
        file, evaluation_id = place.answer
        offered |= (pl.col("path") == file) & (pl.col("evaluation_id") == evaluation_id)
    rows = outcomes.filter(offered).drop_nulls("evaluation_id")
    described = map(describe, rows_as(Attempt, rows))
    labels = dict(zip(rows["path", "evaluation_id"].rows(), described, strict=True))
    if not (answers := list(labels)):
        show.notice("info", f"There is nothing under “{place.queue}” in these folders.")
        return None
    state, index = st.session_state, answers.index(place.answer) if place.answer in labels else 0
    answer = answers[index]
    following = answers[(index + 1) % len(answers)] if len(answers) > 1 else None
    state[_PLACE] = replace(place, answer=answer)
    # A browser holds a choice by its label, so another label needs another widget.
    key = ascii(("picker", place.visit, answer, labels[answer]))

    def go_to(other: _Answer | None) -> None:
        state[_PLACE] = _Place(place.queue, other)

    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.selectbox(
            f"{place.queue}: {queue.height - nameless:,}",
            answers,
            index,
            format_func=labels.__getitem__,
            key=key,
            on_change=lambda: go_to(state[key]),
            filter_mode="contains",
        )
        st.button("Skip", on_click=go_to, args=(following,))
    return answer, following


def _beside(file: str) -> str:
    """A glob for a file and its neighbours, which hold the run's texts and reviews."""
    return os.path.join(glob.escape(os.path.dirname(file)), "*.json*")


def _show_answer(record: Record) -> None:
    if reasons := record.get("review_reasons"):
        listed = reasons if isinstance(reasons, list) else [reasons]
        show.notice("warning", f"Flagged: {' '.join(map(str, listed))}")
    if any(record.get(name) for name in ("prompt", "model_response", "ideal_response")):
        _show_texts(record)
    else:
        show.notice(
            "info",
            "This file holds the judge's marks alone. To see the problem and the answers, put the "
            "run's _final_results.json beside it.",
        )
    recovered = record.get("parsing_error") and record["judge_verdict"]
    verdict = "Fail, without asking the judge" if record.get(NO_ANSWER) else record["judge_verdict"]
    show.facts(
        [
            ("Correct final answer", record.get("final_answer")),
            ("Answer check", record.get("verification_message")),
            ("The judge's verdict", verdict or "none"),
            ("Parsing error", record.get("parsing_error")),
            ("Marks", "Recovered from the judge's reply." if recovered else None),
            ("Reviewed by", record.get("human_reviewer_id")),
            ("Their comment", record.get("human_review_comments")),
            (
                "Verdict after review",
                record["verdict"] if record.get("human_reviewer_id") else None,
            ),
        ]
    )


def _show_texts(record: Record) -> None:
    as_source = st.toggle("Show the source of the maths", key="source", persist_state="session")

    def passage(title: str, name: str) -> None:
        with st.container(border=True, key=f"maths_{name}"):
            show.heading(title)
            if content := record.get(name):
                (show.preformatted if as_source else show.maths)(str(content))
            else:
                show.note("Blank." if record.get(NO_ANSWER) else "Not recorded.")

    passage("Problem", "prompt")
    answer, ideal = st.columns(2)
    with answer:
        passage("The model's answer", "model_response")
    with ideal:
        passage("The ideal answer", "ideal_response")
