"""Check `verify_answer` against public labels, beside math-verify.

Usage: python -m benchmarks.verify_answers
"""

import json
import random
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import math_verify

from benchmarks.timing import print_table
from evaldf.cognibench.verify import verify_answer

DATA = Path(__file__).resolve().parents[2] / "shared" / "data" / "math"
SHUFFLES = 10

Case = tuple[str, str, bool]
"""A solution, a gold answer, and whether they agree."""


def records(name: str) -> list[Any]:
    return [json.loads(line) for line in (DATA / name).read_text(encoding="utf-8").splitlines()]


def gsm8k() -> list[Case]:
    return [
        (attempt["solution"], problem["ground_truth"].rpartition("A: ")[2], attempt["is_correct"])
        for problem in records("gsm8k_example_model_solutions.jsonl")
        for attempt in problem.values()
        if isinstance(attempt, dict)
    ]


def shuffled(problems: list[Any]) -> list[Case]:
    """Each solution with other problems' answers, unless those are the very same text."""
    generator = random.Random(0)
    return [
        (own["solution"], other["answer"], False)
        for _ in range(SHUFFLES)
        for own, other in zip(problems, generator.sample(problems, len(problems)), strict=True)
        if own["answer"] != other["answer"]
    ]


def peer(solution: str, gold: str) -> bool:
    return math_verify.verify(math_verify.parse(f"${gold}$"), math_verify.parse(solution))


def measure(
    verify: Callable[[str, str], bool | None], cases: list[Case]
) -> tuple[list[Case], float]:
    """The cases where a verifier and the label differ, and the seconds that it took."""
    verify("1", "2")  # Starting up is paid once.
    started = time.perf_counter()
    missed = [case for case in cases if verify(case[0], case[1]) is not case[2]]
    return missed, time.perf_counter() - started


def main() -> None:
    problems = records("math500_test.jsonl")
    sets = {
        "GSM8K solutions": gsm8k(),
        "MATH-500, own gold": [(row["solution"], row["answer"], True) for row in problems],
        "MATH-500, shuffled": shuffled(problems),
    }
    rows = []
    for name, cases in sets.items():
        (ours, seconds), (theirs, peer_seconds) = (
            measure(verify_answer, cases),
            measure(peer, cases),
        )
        rows.append((name, len(cases), len(ours), len(theirs), seconds, peer_seconds))
    header = ("Pairs", "n", "evaldf misses", "math-verify misses", "evaldf (s)", "math-verify (s)")
    print_table(header, rows)


if __name__ == "__main__":
    main()
