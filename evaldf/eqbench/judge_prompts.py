"""What the judge is shown. The layout is the original's, so that scores stay comparable."""

import json
from collections.abc import Iterator
from typing import Final

from evaldf.eqbench.pack import Scenario
from evaldf.eqbench.sections import SECTIONS, parse_reply, sections_stand_for
from evaldf.formats.eqbench import REASONING, Kind, Record
from evaldf.formats.eqbench.runs import FULL_MARK, replies_of
from evaldf.formats.replies import strip_reasoning

_LIMIT: Final = 4000
"""For a debrief, and for a reply without sections."""
_ANALYSIS_LIMIT: Final = 6000
_MARKUP: Final = str.maketrans("", "", "*#")


def rubric_prompt(scenario: Scenario, task: Record, *, truncate: bool) -> str:
    """Ask for marks on one transcript."""
    messages = _messages(task, scenario.kind, truncate=truncate, under_heading="\n")
    debrief = strip_reasoning(task.get("debrief_response") or "")
    prompt = scenario.rubric.template.fill(
        transcript="---\n".join(f"{message}\n" for message in messages),
        debrief=_cut(debrief, _LIMIT if truncate else None),
        output_format=_output_format(scenario.rubric.criteria),
    )
    return prompt.translate(_MARKUP)


def pairwise_prompt(scenario: Scenario, first: Record, second: Record) -> str:
    """Ask which of two transcripts is the better."""
    return scenario.pairwise.fill(
        scenario_description=scenario.turns[0],
        transcript_being_analysed=scenario.turns[0],
        scenario_notes=scenario.notes or "[No scenario notes available]",
        **_seat("A", first, scenario.kind),
        **_seat("B", second, scenario.kind),
    )


def _seat(letter: str, task: Record, kind: Kind) -> dict[str, str]:
    if kind == "analysis":
        analysis = strip_reasoning(replies_of(task)[0]).translate(_MARKUP)
        return {f"response_{letter}": _cut(analysis, _ANALYSIS_LIMIT)}
    messages = _messages(task, kind, truncate=True, under_heading="\n\n")
    history = "\n".join(f"{message}\n---" for message in messages)
    debrief = strip_reasoning(task.get("debrief_response") or "").translate(_MARKUP)
    return {
        f"conversation_history_{letter}": history.translate(_MARKUP),
        f"debrief_{letter}": _cut(debrief, _LIMIT) or "[No Debrief Provided]",
    }


def _messages(task: Record, kind: Kind, *, truncate: bool, under_heading: str) -> Iterator[str]:
    for message in task["conversation_history"]:
        text = message.get("content") or ""
        if message.get("role") == "assistant":
            yield f"Assistant:\n{_rebuilt(strip_reasoning(text), kind, truncate, under_heading)}"
        else:
            yield f"User:\n{text}"


def _rebuilt(reply: str, kind: Kind, truncate: bool, under_heading: str) -> str:
    if not sections_stand_for(reply, kind):
        limit = _ANALYSIS_LIMIT if kind == "analysis" else _LIMIT
        return _cut(reply, limit if truncate else None)
    # Parsed anew, so that a transcript stored by the original is cut by the same rules as ours.
    parsed = parse_reply(reply, kind)
    parts = [
        f"# {heading}{under_heading}{_cut(parsed[key], limit if truncate else None)}"
        for key, heading, limit in SECTIONS[kind]
    ]
    return "\n\n".join([*parts, "--"])


def _cut(text: str, limit: int | None) -> str:
    return text if limit is None or len(text) <= limit else f"{text[:limit]}... [truncated]"


def _output_format(criteria: tuple[str, ...]) -> str:
    fields = [f'"{REASONING}": "your detailed reasoning, before you decide on the scores"']
    fields += [f"{json.dumps(name, ensure_ascii=False)}: 0-{FULL_MARK}" for name in criteria]
    return "{\n  " + ",\n  ".join(fields) + "\n}"
