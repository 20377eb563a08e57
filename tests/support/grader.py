"""A script for `ScriptedServer` that plays CogniBench's structurer and judge, and tasks for it.

The structurer copies the last box. The judge passes everything but a solution that says `blunder`
(No) or `sketch` (Partial).
"""

import json
import re

from evaldf.formats.cognibench.rubric import CRITERIA


def is_judging(call):
    return "<solution_to_mark>" in call.prompt


def verdict(score="Yes", criteria=CRITERIA):
    """A judge's reply with `score` on the last criterion and Yes on the others."""
    marks = {name: {"justification": "A synthetic reason.", "score": "Yes"} for name in criteria}
    marks[criteria[-1]]["score"] = score
    return json.dumps({"evaluation": marks})


def grader(call):
    if is_judging(call):
        solution = call.prompt.partition("<solution_to_mark>")[2].partition("</")[0]
        score = "No" if "blunder" in solution else "Partial" if "sketch" in solution else "Yes"
        return f"Here you are.\n```json\n{verdict(score)}\n```"
    solution = call.prompt.rpartition("\n\n")[2]
    boxes = re.findall(r"\\boxed\{(.*)\}", solution)
    return json.dumps({"steps": [solution], "final_answer": boxes[-1] if boxes else None})


def tasks(count=2):
    """Ingested tasks. `heron-7b` is right, `wren-1b` blunders, and `tern-3b` only sketches."""
    return [
        {
            "task_id": n,
            "prompt": f"What is {n} + 1?",
            "ideal_response": rf"Adding one to {n} gives \boxed{{{n + 1}}}",
            "final_answer": str(n + 1),
            "model_responses": [
                {
                    "model_id": "heron-7b",
                    "response_text": rf"It is \boxed{{\frac{{{2 * n + 2}}}{{2}}}}",
                },
                {"model_id": "wren-1b", "response_text": rf"A blunder: \boxed{{{n + 100}}}"},
                {"model_id": "tern-3b", "response_text": rf"A sketch: \boxed{{{n + 1}}}"},
            ],
            "human_evaluations": [{"model_id": "wren-1b", "model_failure": True}],
            "metadata": {"subject": "Arithmetic"},
        }
        for n in range(1, count + 1)
    ]
