"""Mindcraft's task analysis as plain dictionaries, on the same code as `read`."""

import os
import warnings
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypedDict

from evaldf.errors import EvaldfWarning, InputError
from evaldf.formats.mindcraft import SUCCESS, difficulty_metrics, status_of, task_facts
from evaldf.readers.file import File
from evaldf.readers.mindcraft import layout, scoring
from evaldf.readers.mindcraft.agent_log import Summary, summarise
from evaldf.readers.mindcraft.settings import settings_or_none
from evaldf.readers.not_results import other_kind

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["aggregate_results_to_dataframe", "analyze_agent_log", "extract_task_outcome"]


class AgentOutcome(TypedDict):
    """What one agent's log says."""

    raw_score: float
    completion_status: str
    final_system_message: str
    agent_log_processed: bool
    parsing_errors: list[str]
    timed_out: bool


class _FlatOutcome(TypedDict):
    task_id: str
    model_name: str
    agent_count: int | None
    task_type: str | None
    overall_raw_score: float
    overall_is_successful: bool
    overall_completion_status: str
    total_agent_logs_found: int


class TaskOutcome(_FlatOutcome):
    """What the logs of one attempt say together."""

    agent_outcomes: list[AgentOutcome]
    task_definition_metrics: dict[str, Any]


def analyze_agent_log(file_path: str | os.PathLike[str]) -> AgentOutcome:
    """One agent's outcome. A bad log never raises: its status is `LOG_FILE_ERROR`.

    A log alone does not name its task, so its score is a percentage only if it is above 1.

    Returns:
        `raw_score` (0-1), `completion_status`, `final_system_message`, `agent_log_processed`,
        `parsing_errors` and `timed_out`.
    """
    path = os.fspath(file_path)
    summary = summarise(path)
    return _agent_outcome(path, summary, scoring.PERCENT if scoring.shows_percent([summary]) else 1)


def extract_task_outcome(
    folder_path: str | os.PathLike[str],
    task_definition: Mapping[str, Any] | None,
    *,
    trial: int | None = None,
) -> TaskOutcome:
    """The outcome of one attempt: the highest score and the first status among its agents.

    Args:
        folder_path: A task's folder within an experiment.
        task_definition: The task's entry in its task file.
        trial: Which repeat, from 1. Without it, a folder of several gives the first, and warns.

    Returns:
        `task_id`, `model_name`, `agent_count`, `task_type`, `overall_raw_score`,
        `overall_is_successful`, `overall_completion_status`, `total_agent_logs_found`,
        `agent_outcomes` and `task_definition_metrics`.

    Raises:
        InputError: The folder has no such `trial`.
    """
    folder = os.path.normpath(folder_path)
    definition = task_definition or {}
    facts = task_facts(definition)
    summaries = _summarise_folder(folder)
    task_id, attempts = _attempts(folder, summaries, definition.get("task_id"))
    paths = _pick_trial(folder, attempts, trial)
    scale = _scale(folder, summaries, facts["task_type"])
    score, timed_out, error = scoring.attempt_result([summaries[path] for path in paths], scale)
    status = status_of(score, timed_out, error is not None)
    experiment = layout.parent_of(folder)
    model = settings_or_none(experiment).model
    return {
        "task_id": task_id,
        "model_name": model or layout.name_of(experiment),
        "agent_count": facts["agent_count"],
        "task_type": facts["task_type"],
        "overall_raw_score": score or 0.0,
        "overall_is_successful": status == SUCCESS,
        "overall_completion_status": status,
        "total_agent_logs_found": len(paths),
        "agent_outcomes": [_agent_outcome(path, summaries[path], scale) for path in paths],
        "task_definition_metrics": difficulty_metrics(definition),
    }


def aggregate_results_to_dataframe(task_outcomes: Iterable[Mapping[str, Any]]) -> "pd.DataFrame":
    """A flat pandas frame with a row an outcome, and each metric as `metric_<key>`."""
    import pandas as pd

    rows = [
        {key: value for key, value in outcome.items() if not isinstance(value, list | Mapping)}
        | {f"metric_{k}": v for k, v in (outcome.get("task_definition_metrics") or {}).items()}
        for outcome in task_outcomes
    ]
    return pd.DataFrame(rows) if rows else pd.DataFrame(columns=list(_FlatOutcome.__annotations__))


def _agent_outcome(path: str, summary: Summary, scale: float) -> AgentOutcome:
    score, error = scoring.agent_score(summary, scale)
    faults = [error] if error else []
    faults += [message for _, severity, message in summary.notes if severity != "info"]
    return {
        "raw_score": score or 0.0,
        "completion_status": status_of(score, summary.timed_out, error is not None),
        "final_system_message": summary.message or "",
        "agent_log_processed": summary.error is None,
        "parsing_errors": [f"{path}: {fault}" for fault in faults],
        "timed_out": summary.timed_out,
    }


def _summarise_folder(folder: str) -> dict[str, Summary]:
    try:
        names = sorted(os.listdir(folder))
    except OSError as error:
        warnings.warn(f"{folder}: {error.strerror}.", EvaldfWarning, stacklevel=3)
        return {}
    paths = [os.path.join(folder, n) for n in names if n[0] != "." and layout.parse_name(n)]
    return {
        path: summary
        for path, summary in zip(paths, map(summarise, paths), strict=True)
        if not (summary.is_other_json and other_kind(File(path)))
    }


def _attempts(folder: str, logs: Iterable[str], stated_id: object) -> tuple[str, list[layout.Logs]]:
    """The task's id and its attempts in order. A flat folder holds the logs of many tasks."""
    task_id = layout.name_of(folder) if stated_id is None else str(stated_id)
    tasks, _ = layout.arrange(logs, known={task_id, layout.name_of(folder)})
    if stated_id is None and tasks and task_id not in tasks:
        task_id = min(tasks)
        if len(tasks) > 1:
            message = f"{folder} holds {len(tasks)} tasks, and {task_id} was taken."
            warnings.warn(f"{message} Set `task_id` in the definition.", EvaldfWarning, 3)
    attempts = tasks.get(task_id) or tasks.get(layout.name_of(folder), {})
    return task_id, [logs for _, logs in sorted(attempts.items())]


def _pick_trial(folder: str, attempts: list[layout.Logs], trial: int | None) -> list[str]:
    if trial is None and len(attempts) > 1:
        message = f"{folder} holds {len(attempts)} repeats; this is the first. Pass `trial=`."
        warnings.warn(message, EvaldfWarning, stacklevel=3)
    if trial is not None and not 1 <= trial <= max(len(attempts), 1):
        raise InputError(f"{folder} has trials 1 to {len(attempts)}; got trial={trial}.")
    return [path for _, path in attempts[(trial or 1) - 1]] if attempts else []


def _scale(folder: str, summaries: Mapping[str, Summary], task_type: str | None) -> float:
    if not scoring.may_be_percent(task_type):
        return 1.0
    in_doubt = task_type is not None and any(summary.logged for summary in summaries.values())
    percent = scoring.shows_percent(summaries.values()) or (
        in_doubt and scoring.rest_shows_percent(layout.parent_of(folder), summaries)
    )
    return scoring.PERCENT if percent else 1.0
