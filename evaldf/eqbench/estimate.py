"""What a run would ask for, without sending or writing anything."""

from collections.abc import Iterator
from typing import Final, get_args

import polars as pl

from evaldf.eqbench import meetings, tasks
from evaldf.eqbench.begin import Job, Run, begin
from evaldf.eqbench.calls import Stage
from evaldf.eqbench.judge_prompts import pairwise_prompt, rubric_prompt
from evaldf.eqbench.ladder import calls_left
from evaldf.eqbench.schedules import Field, usual_pairings
from evaldf.eqbench.settings import Settings
from evaldf.formats.eqbench import Record
from evaldf.llm.calls import estimate_tokens

_REPLY_TOKENS: Final = 1400
"""The official wrappers ask for 1,000 words."""
_VERDICT_TOKENS: Final = 700
_COUNTS: Final = ("calls", "input_tokens", "output_tokens")

_Calls = tuple[Stage, int, int, int]


def dry_run(settings: Settings) -> pl.DataFrame:
    """Check a run as `run` would, and estimate what it has left to do. Needs no server or key.

    Returns:
        A row a stage, with `llm`, `calls`, `input_tokens` and `output_tokens`. Tokens assume
        replies of about 1,000 words. The pairwise calls depend on how the verdicts fall.
    """
    state = begin(settings)
    ahead = [calls for job in state.pending() for calls in _task_calls(job, settings)]
    if settings.elo:
        ahead.append(_ladder_calls(state))
    rows = [
        (
            stage,
            settings.judge_model if stage in ("rubric", "pairwise") else settings.test_model,
            *(sum(calls[i] for calls in ahead if calls[0] == stage) for i in (1, 2, 3)),  # type: ignore[misc]
        )
        for stage in get_args(Stage)
    ]
    schema = {"stage": pl.String, "llm": pl.String, **dict.fromkeys(_COUNTS, pl.Int64)}
    return pl.DataFrame(rows, schema=schema, orient="row")


def _task_calls(job: Job, settings: Settings) -> Iterator[_Calls]:
    """Play the task in memory with filler replies, so that prompts have their real shape."""
    scenario, _, task = job
    tokens = _capped(_REPLY_TOKENS, settings)
    filler = "abc " * tokens
    history: list[Record] = task.get("conversation_history") or []
    task["conversation_history"] = history
    for turn in tasks.turns_left(scenario, task, settings.superprompt):
        history.append({"role": "user", "content": turn})
        yield "scenario", 1, estimate_tokens(history), tokens
        history.append({"role": "assistant", "content": filler})
    if tasks.needs_debrief(scenario, task):
        yield "debrief", 1, estimate_tokens([*history, {"content": scenario.debrief}]), tokens
        task["debrief_response"] = filler
    if settings.rubric and tasks.says_enough(task):
        prompt = rubric_prompt(scenario, task, truncate=settings.truncate_for_rubric)
        yield "rubric", 1, estimate_tokens(prompt), _capped(_VERDICT_TOKENS, settings)


def _ladder_calls(state: Run) -> _Calls:
    ours = {
        (scenario.id, iteration): estimate_tokens(pairwise_prompt(scenario, task, task))
        for scenario, iteration, task in state.jobs()
        if meetings.can_be_compared(scenario, task)
    }
    possible = [pairing for pairing in meetings.opposing_transcripts(state) if pairing[1:] in ours]
    field = Field(state.settings.name, possible, state.board.comparisons())
    if state.settings.schedule == "official":
        pairings = usual_pairings(field)
    else:
        pairings = len(set(possible) - field.judged())
    calls = 2 * min(pairings, calls_left(state) // 2)
    tokens = calls * sum(ours.values()) // max(len(ours), 1)
    return "pairwise", calls, tokens, calls * _capped(_VERDICT_TOKENS, state.settings)


def _capped(tokens: int, settings: Settings) -> int:
    return min(tokens, settings.max_tokens or tokens)
