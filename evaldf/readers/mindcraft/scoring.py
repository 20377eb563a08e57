"""Put logged scores on 0-1, and decide an attempt from its agents."""

import glob
import os
from collections.abc import Container, Iterable

from evaldf.readers.mindcraft.agent_log import Summary, summarise

PERCENT = 100.0


def may_be_percent(task_type: str | None) -> bool:
    """Only construction is ever scored in percent, and a task of unknown type may be that."""
    return task_type is None or task_type == "construction"


def shows_percent(summaries: Iterable[Summary]) -> bool:
    """Whether any score is above 1."""
    return any(each.logged is not None and 1 < each.logged <= PERCENT for each in summaries)


def rest_shows_percent(experiment: str, seen: Container[str]) -> bool:
    """Whether an experiment's other logs are in percent, for when only a part of it is read."""
    logs = glob.iglob(os.path.join(glob.escape(experiment), "*", "*_[0-9]*_[0-9]*.json"))
    return shows_percent(summarise(path) for path in logs if os.path.normpath(path) not in seen)


def agent_score(summary: Summary, scale: float) -> tuple[float | None, str | None]:
    """An agent's score on 0-1, and why its log is of no use, if it is not."""
    if summary.logged is None:
        return summary.implied, summary.error
    if not 0 <= summary.logged <= scale:
        return summary.implied, f"its score {summary.logged:g} is outside 0 to {scale:g}"
    score = summary.logged / scale
    return score if summary.implied is None else max(score, summary.implied), None


def attempt_result(
    summaries: Iterable[Summary], scale: float
) -> tuple[float | None, bool, str | None]:
    """The highest score of an attempt's agents, whether any timed out, and the first error."""
    best, timed_out, first_error = None, False, None
    for summary in summaries:
        score, error = agent_score(summary, scale)
        if score is not None and (best is None or score > best):
            best = score
        timed_out = timed_out or summary.timed_out
        first_error = first_error or error
    return best, timed_out, first_error
