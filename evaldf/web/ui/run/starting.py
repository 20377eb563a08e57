"""The buttons that begin paid calls. Each uses what the form shows, and says so beforehand."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import streamlit as st

from evaldf.cognibench.config import Config
from evaldf.cognibench.ingestion import Ingested
from evaldf.cognibench.resuming import StoredRun, resuming_endpoint
from evaldf.errors import InputError
from evaldf.web.ui import show
from evaldf.web.ui.run import form
from evaldf.web.ui.run.servers import Server
from evaldf.web.ui.workspace import Workspace
from evaldf.wording import count


@dataclass(frozen=True)
class Choices:
    """What the form shows."""

    workspace: Workspace
    server: Server
    stages: dict[str, str]
    """The models and templates, as fields of `Config`."""
    limits: dict[str, int]

    def config(self) -> Config:
        """The settings of a new run."""
        return self.workspace.config.replace(**self.stages, **self.limits, **self.server.settings())

    def resuming(self) -> dict[str, Any]:
        """The keywords that resume a run at the form's server, with its key and limits."""
        server = self.workspace.config.replace(**self.server.settings())
        return {**server.server_settings(), **self.limits}


def offer_start(choices: Choices, ingested: Ingested | None) -> None:
    """What a new run would do, and its button."""
    workspace = choices.workspace
    try:
        form.show_settings(choices.config(), choices.server, ingested)
    except InputError as error:
        show.notice("warning", str(error))

    def start() -> None:
        if ingested is None:
            raise InputError(
                "There is nothing to grade yet. Upload a file of problems and answers."
            )
        config = choices.config()
        config.endpoint()
        if earlier := workspace.earlier_run(ingested, config):
            _ask_before_paying_again(choices, ingested, earlier)
        else:
            _go(workspace, ingested, {"config": config})

    _button("Start", start, workspace, primary=True)


def offer_resume(choices: Choices, run: StoredRun, label: str, *, primary: bool = True) -> None:
    """Which server a run would go on with, and its button."""

    def resume() -> None:
        resuming_endpoint(run.folder, **choices.resuming())
        _go(choices.workspace, run.folder, choices.resuming())

    try:
        endpoint = resuming_endpoint(run.folder, **choices.resuming())
    except InputError as error:
        show.notice("warning", str(error))
    else:
        moved = run.server not in (None, endpoint.address)
        show.notice(
            "warning" if moved else "info",
            f"Resuming will call {choices.server.describe(endpoint)}."
            + f" Until now it called {run.server}; to go on there, choose that in the form."
            * moved,
        )
        if (most := choices.limits.get("max_tokens")) not in (None, run.config.max_tokens):
            show.notice(
                "warning",
                f"A reply may then take {most:,} tokens, in place of {run.config.max_tokens:,}. "
                "So the answers that are not graded yet are structured, and paid for, again.",
            )
        try:
            resuming_endpoint(run.folder, choices.config())
        except InputError as error:
            cause = str(error).removeprefix(f"{run.folder}: ")
            show.notice("warning", f"The form differs from this run, which {cause}")
            label += " with its own settings"
    _button(label, resume, choices.workspace, primary=primary)


def show_standing(run: StoredRun) -> None:
    """How far a stored run has come, and what it has used."""
    show.facts(
        [
            ("Graded", f"{run.graded:,} of {count(run.total, 'answer')}"),
            ("Failed", f"{run.to_retry:,}. The first: {run.first_error}" if run.to_retry else None),
            ("Models", form.describe_models(run.config)),
            ("Used", str(run.totals)),
        ]
    )


@st.dialog("Pay for these answers again?", width="medium")
def _ask_before_paying_again(choices: Choices, ingested: Ingested, earlier: StoredRun) -> None:
    kind = "a finished" if earlier.is_finished else "an unfinished"
    show.notice(
        "warning",
        f"{earlier.folder} is {kind} run of the same answers. A new run uses none of its replies.",
    )
    show_standing(earlier)
    if earlier.to_retry or not earlier.is_finished:
        offer_resume(choices, earlier, "Resume that run")
    _button(
        "Start a new run, and pay again",
        lambda: _go(choices.workspace, ingested, {"config": choices.config()}),
        choices.workspace,
    )


def _go(workspace: Workspace, inputs: Ingested | Path, settings: dict[str, Any]) -> None:
    workspace.start(inputs, settings)
    st.rerun()


def _button(
    label: str, action: Callable[[], None], workspace: Workspace, *, primary: bool = False
) -> None:
    """A button that sets a run going, or says under itself why it cannot."""
    busy = bool(workspace.job and workspace.job.active)
    if st.button(label, type="primary" if primary else "secondary", disabled=busy):
        try:
            action()
        except InputError as error:
            show.notice("error", f"Not started. {error}")
