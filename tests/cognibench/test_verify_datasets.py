"""Agreement with public labels."""

import json
import random

import pytest

from evaldf.cognibench.verify import verify_answer


def records(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


@pytest.fixture(scope="module")
def math500(data):
    return records(data / "math" / "math500_test.jsonl")


@pytest.mark.parametrize("whole", [True, False], ids=["whole solutions", "answers alone"])
def test_verdicts_agree_with_the_gsm8k_labels(data, whole):
    def text(solution):
        return solution if whole else solution.rpartition("A: ")[2]

    agreed = [
        verify_answer(text(attempt["solution"]), text(problem["ground_truth"]), timeout=60)
        is attempt["is_correct"]
        for problem in records(data / "math" / "gsm8k_example_model_solutions.jsonl")
        for attempt in problem.values()
        if isinstance(attempt, dict)
    ]

    assert len(agreed) == 5276
    assert sum(agreed) / len(agreed) >= 0.999


def test_math500_solutions_match_their_own_gold(math500):
    accepted = [verify_answer(row["solution"], row["answer"], timeout=60) for row in math500]

    assert len(accepted) == 500
    assert accepted.count(True) >= 495


def test_math500_solutions_match_no_other_gold(math500):
    others = random.Random(0).sample(math500, len(math500))
    pairs = [(a, b) for a, b in zip(math500, others, strict=True) if a["answer"] != b["answer"]]

    verdicts = [verify_answer(a["solution"], b["answer"], timeout=60) for a, b in pairs]

    assert len(pairs) > 480
    assert set(verdicts) == {False}
