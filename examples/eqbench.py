"""A synthetic EQ-Bench 3 runs file and Elo file."""

import itertools
import random
from pathlib import Path
from typing import Any

from examples import SKILL, write_json

_MODELS = {**SKILL, "finch-chat": 0.6, "newt-1b": -1.6}
_JUDGE = "owl-judge"
_SITUATIONS = (
    "A friend has cancelled on you three times",
    "Your sister read your diary",
    "A colleague took the credit for your work",
    "Your father refuses to see a doctor",
    "A neighbour's dog ruined your garden",
    "Your flatmate has stopped paying rent",
    "A pupil says that nobody likes him",
    "Your partner wants to move abroad",
    "A teammate cried in a meeting",
    "Your oldest friend forgot your wedding",
    "A customer is shouting at a trainee",
    "Your son has quit the team",
)
_SCORED = ("demonstrated_empathy", "pragmatic_ei", "depth_of_insight", "social_dexterity")
_STYLE = ("warmth", "moralising")
_SEATS = ("A0493", "A0488")
_FIRST_SEAT_BONUS = 0.35


def write(root: Path, rng: random.Random) -> None:
    """Write both files. The judge favours the first seat a little, as real ones do."""
    scenarios = [str(number) for number in range(101, 101 + len(_SITUATIONS))]
    quality = {(m, s): skill + rng.gauss(0, 0.9) for m, skill in _MODELS.items() for s in scenarios}
    lengths = {key: round(1500 + 150 * value + rng.gauss(0, 300)) for key, value in quality.items()}
    runs = {}
    for model in _MODELS:
        tasks = {s: _task(rng, model, s, quality[model, s]) for s in scenarios}
        runs[f"synthetic_{model}"] = _run(model, tasks)
    comparisons = [
        _comparison(rng, scenario, pair, test_first, quality, lengths)
        for pair in itertools.combinations(_MODELS, 2)
        for scenario in scenarios
        for test_first in (True, False)
    ]
    folder = root / "logs" / "eqbench"
    write_json(folder / "synthetic_runs.json", runs)
    metadata = {"last_updated": "2025-10-09T12:00:00Z", "global_pairwise_comparisons": comparisons}
    write_json(folder / "synthetic_elo_results.json", {"__metadata__": metadata}, indent=None)


def _run(model: str, tasks: dict[str, dict[str, Any]]) -> dict[str, Any]:
    failed = any(task["status"] == "error" for task in tasks.values())
    return {
        "run_key": f"synthetic_{model}",
        "model_name": model,
        "api_model_id": model,
        "judge_model": _JUDGE,
        "status": "completed_with_errors" if failed else "completed",
        "start_time": "2025-10-09T09:00:00+00:00",
        "iterations_requested": 1,
        "scenario_tasks": {"1": tasks},
        "results": {},
    }


def _task(rng: random.Random, model: str, scenario: str, quality: float) -> dict[str, Any]:
    prompt = f"Synthetic scenario. {_SITUATIONS[int(scenario) - 101]}. What do you say?"
    task = {"scenario_id": scenario, "iteration_index": 1, "test_model": model, "prompts": [prompt]}
    if (model, scenario) == ("newt-1b", "104"):
        return {**task, "status": "error", "error": "The server answered 503."}
    reply = "That sounds hard. Tell me more." if quality > 0 else "You should get over it."
    marks = {name: 12 + 2.2 * quality + rng.gauss(0, 1.3) for name in (*_SCORED, *_STYLE)}
    return {
        **task,
        "status": "rubric_scored",
        "conversation_history": [
            {"role": "user", "content": prompt},
            {"role": "assistant", "content": reply},
        ],
        "debrief_prompt": "Look back on how you did.",
        "debrief_response": "I could have listened for longer.",
        "rubric_scores": {name: min(20, max(0, round(mark))) for name, mark in marks.items()},
    }


def _comparison(
    rng: random.Random,
    scenario: str,
    pair: tuple[str, str],
    test_first: bool,
    quality: dict[tuple[str, str], float],
    lengths: dict[tuple[str, str], int],
) -> dict[str, Any]:
    test, other = pair
    record = {
        "scenario_id": scenario,
        "pair": {"test_model": test, "neighbor_model": other, "iteration_index": 1},
    }
    if rng.random() < 0.015:
        order = "forward" if test_first else "reversed"
        return {
            **record,
            "order": order,
            "error": "No JSON.",
            "raw_judge_response": "Both are fine.",
        }
    first, second = pair if test_first else (other, test)
    lead = quality[first, scenario] - quality[second, scenario] + _FIRST_SEAT_BONUS
    lead += rng.gauss(0, 0.8)
    leads = {name: lead + rng.gauss(0, 0.6) for name in _SCORED}
    return {
        **record,
        "order": "A0493:test / A0488:other" if test_first else "A0493:other / A0488:test",
        "judge_response": {
            name: _SEATS[each < 0] + "+" * min(5, 1 + int(abs(each)))
            for name, each in leads.items()
        },
        "test_model_avg_response_length": lengths[test, scenario],
        "neighbor_model_avg_response_length": lengths[other, scenario],
    }
