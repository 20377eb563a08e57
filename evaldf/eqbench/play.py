"""Take one task through its scenario, its debrief and its rubric, from wherever it stopped."""

import time
from functools import partial
from typing import Final

from evaldf.eqbench import tasks
from evaldf.eqbench.calls import Caller, Stage
from evaldf.eqbench.judge_prompts import rubric_prompt
from evaldf.eqbench.pack import Scenario
from evaldf.eqbench.sections import parse_reply
from evaldf.eqbench.verdicts import rubric_marks
from evaldf.formats.eqbench import Record
from evaldf.formats.eqbench.runs import replies_of
from evaldf.llm import Reply

_USAGE: Final = ("input_tokens", "output_tokens", "cost", "seconds")
_FAILURES: Final = {"truncated": "truncated", "refused": "no_answer", "empty": "no_answer"}


async def complete(scenario: Scenario, task: Record, caller: Caller) -> None:
    """Do the steps that a task has left. A step that fails leaves it in `error`."""
    task.update(tasks.NO_ERRORS, start_time=task.get("start_time") or time.time())
    if not (await _scenario(scenario, task, caller) and await _debrief(scenario, task, caller)):
        return
    task["status"] = tasks.played_status(scenario)
    if not caller.settings.rubric or await _rubric(scenario, task, caller):
        task["end_time"] = time.time()


async def _scenario(scenario: Scenario, task: Record, caller: Caller) -> bool:
    history = task["conversation_history"] = task.get("conversation_history") or []
    while history and history[-1].get("role") != "assistant":
        history.pop()  # A turn that was stored without its reply is sent again.
    for turn in tasks.turns_left(scenario, task, caller.settings.superprompt):
        task["status"] = "running_scenario"
        said = {"role": "user", "content": turn}
        step = f"Scenario Run Error at turn {len(replies_of(task)) + 1}"
        if not (answer := await _answer("scenario", step, [*history, said], task, caller)):
            return False
        earlier = (task.get("parsed_responses") or [])[: len(replies_of(task))]
        task["parsed_responses"] = [*earlier, parse_reply(answer, scenario.kind)]
        history += [said, {"role": "assistant", "content": answer}]
    return True


async def _debrief(scenario: Scenario, task: Record, caller: Caller) -> bool:
    if not tasks.needs_debrief(scenario, task):
        return True
    task.update(
        status="running_debrief", debrief_prompt=task.get("debrief_prompt") or scenario.debrief
    )
    messages = [*task["conversation_history"], {"role": "user", "content": task["debrief_prompt"]}]
    task["debrief_response"] = await _answer("debrief", "Debrief Run Error", messages, task, caller)
    return task["debrief_response"] is not None


async def _rubric(scenario: Scenario, task: Record, caller: Caller) -> bool:
    step = "Rubric Scoring Error"
    task["rubric_scores"] = None
    if not tasks.says_enough(task):
        cause = f"no reply has {tasks.SHORTEST_REPLY} characters"
        _fail(task, "rubric", step, cause, "truncated" if task.get("cut_replies") else "no_answer")
        return False
    task["status"] = "running_rubric_scoring"
    prompt = rubric_prompt(scenario, task, truncate=caller.settings.truncate_for_rubric)
    verdict = await caller.judge("rubric", prompt, partial(rubric_marks, rubric=scenario.rubric))
    task["raw_rubric_judge_text"] = verdict.text or None
    if verdict.value is None:
        _fail(task, "rubric", step, str(verdict.error), None)
        return False
    task.update(
        status="rubric_scored",
        rubric_scores=verdict.value,
        scored_criteria=list(scenario.rubric.scored),
        judge_model=caller.settings.judge_model,
        rubric_digest=tasks.rubric_digest(scenario, task, caller.settings),
    )
    return True


async def _answer(
    stage: Stage, step: str, messages: list[Record], task: Record, caller: Caller
) -> str | None:
    """What the model says. Text that ran out of tokens is judged as it stands, and counted."""
    reply = await caller.model(stage, messages)
    if reply.status not in ("ok", "truncated") or not reply.answer:
        _fail(task, stage, step, reply.error or "the reply is empty", _FAILURES.get(reply.status))
        return None
    _add_usage(task, reply)
    if reply.status == "truncated":
        task["cut_replies"] = task.get("cut_replies", 0) + 1
    return reply.answer


def _add_usage(task: Record, reply: Reply) -> None:
    """Sum over the transcript's replies. One unknown, such as the original's, leaves it unknown."""
    before = task.get("test_model_usage", {} if replies_of(task) else dict.fromkeys(_USAGE, 0))
    pairs = {name: (before.get(name), getattr(reply, name)) for name in _USAGE}
    task["test_model_usage"] = {n: None if None in pair else sum(pair) for n, pair in pairs.items()}


def _fail(task: Record, stage: Stage, step: str, cause: str, failure: str | None) -> None:
    task.update({"status": "error", "error": f"{step}: {cause}", f"{stage}_run_error": cause})
    task["failure"] = failure
