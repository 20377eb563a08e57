"""A synthetic CogniBench run: its evaluations file and its final results."""

import json
import random
import uuid
from pathlib import Path
from typing import Any

from examples import SKILL, happens, write_json, write_text

_CRITERIA = ("Problem Understanding", "Logical Implications", "Results Formulae")
_TASKS = 24
_LABELLED_SHARE = 0.5


def write(root: Path, rng: random.Random) -> None:
    """Write both files of one run. The judge is a little lenient, and one reply is unusable."""
    records, results = [], []
    for task_id in range(1, _TASKS + 1):
        subject, prompt, gold = _problem(rng, task_id)
        hardness = rng.gauss(0, 0.8) + 0.6 * (task_id % 3) - 0.9
        evaluations = []
        for model, skill in SKILL.items():
            right = happens(rng, skill - hardness)
            answer = gold if right else gold + rng.randint(1, 9)
            verdict = _verdict(rng, right, usable=(task_id, model) != (5, "heron-small"))
            structured = {
                "model": "owl-judge",
                "response": {"steps": [], "final_answer": str(answer)},
            }
            named = {"model_id": model, "structured_model_response": structured}
            records.append({"task_id": task_id, **named, **verdict})
            label = {"model_failure": not right} if rng.random() < _LABELLED_SHARE else {}
            response = f"Working it through gives $\\boxed{{{answer}}}$."
            evaluations.append(
                {
                    **named,
                    "model_response": response,
                    "human_evaluation": label,
                    "judge_evaluation": verdict,
                }
            )
        results.append(
            {
                "task_id": task_id,
                "prompt": f"Synthetic problem. {prompt}",
                "ideal_response": f"The answer is ${gold}$.",
                "final_answer": str(gold),
                "metadata": {"subject": subject},
                "evaluations": evaluations,
            }
        )
    folder = root / "logs" / "cognibench" / "synthetic_20251009_0900"
    lines = "".join(json.dumps(record) + "\n" for record in records)
    write_text(folder / "synthetic_evaluations.jsonl", lines)
    summary = {"batch_id": "synthetic", "total_evaluations_processed": len(records)}
    document = {"summary": summary, "results": results}
    write_json(folder / "synthetic_final_results.json", document, indent=None)


def _problem(rng: random.Random, task_id: int) -> tuple[str, str, int]:
    a, b = rng.randint(3, 19), rng.randint(3, 19)
    return (
        ("Arithmetic", f"What is ${a} \\times {b}$?", a * b),
        ("Algebra", f"Solve $\\frac{{x}}{{{a}}} - {b} = 1$.", a * (b + 1)),
        ("Calculus", f"Find $\\int_0^{{{a}}} {2 * b}x\\,dx$.", a * a * b),
    )[task_id % 3]


def _verdict(rng: random.Random, right: bool, usable: bool) -> dict[str, Any]:
    lenient = not right and rng.random() < 0.15
    last = "Yes" if right or lenient else "Partial" if rng.random() < 0.25 else "No"
    why = {"Yes": "The step holds.", "Partial": "A step is skipped.", "No": "The working slips."}
    marks = dict(zip(_CRITERIA, ("Yes", "Yes", last), strict=True))
    rubric = {name: {"score": mark, "justification": why[mark]} for name, mark in marks.items()}
    reasons = [] if right else ["The final answer does not match the gold answer."]
    reasons += [] if usable else ["The judge's reply could not be parsed."]
    reply = json.dumps({"evaluation": rubric}) if usable else "I cannot grade this one."
    return {
        "evaluation_id": f"eval_{uuid.UUID(int=rng.getrandbits(128), version=4)}",
        "judge_llm_model": "owl-judge",
        "raw_judge_output": {"raw_content": reply},
        "parsed_rubric_scores": rubric if usable else {},
        "aggregated_score": {"Yes": "Pass", "No": "Fail"}.get(last, last) if usable else None,
        "final_answer_verified": right,
        "parsing_error": None if usable else "The reply holds no JSON object.",
        "needs_human_review": bool(reasons),
        "review_reasons": reasons,
        "human_review_status": "Needs Review" if reasons else "Not Required",
        "created_at": "2025-10-09T09:00:00Z",
    }
