import pytest

from evaldf.formats.cognibench.rubric import Rules, assess, checked_marks

REASON = "A reason of some length."
SCORES = ["Yes", "No", "Partial"]


def marks(*scores, why=REASON):
    return {f"c{n}": {"score": score, "justification": why} for n, score in enumerate(scores)}


@pytest.mark.parametrize(
    ("given", "options", "verdict", "flagged"),
    [
        # Aggregation: the first rule that applies wins.
        ({}, {"error": "no JSON"}, None, True),
        ({}, {}, "Fail", True),
        (marks("Yes", "Partial", "No"), {}, "Fail", False),
        (marks("Yes", "Partial"), {}, "Partial", False),
        (marks("Yes", "yes"), {}, "Pass", False),
        (marks("Partial", "No"), {"rules": Rules(fail_if_any_no=False)}, "Partial", False),
        (marks("Yes", "No"), {"rules": Rules(fail_if_any_no=False)}, "Fail", True),
        (marks("Yes", "Partial"), {"rules": Rules(partial_if_any_partial=False)}, "Fail", True),
        (marks("Yes"), {"rules": Rules(pass_if_all_yes=False)}, "Fail", True),
        # A blank or strange score prevents a pass, but is not a No.
        (marks("Yes", ""), {}, "Fail", True),
        (marks("Yes", None), {}, "Fail", True),
        (marks("Partial", "Maybe"), {}, "Partial", True),
        # Trivial justifications.
        (marks("No", why="  0123456789  "), {}, "Fail", True),
        (marks("No", why="0123456789a"), {}, "Fail", False),
        (marks("Partial", why=None), {}, "Partial", True),
        (marks("Yes", why=""), {}, "Pass", False),
        (marks("No", why=""), {"rules": Rules(flag_on_trivial_justification=False)}, "Fail", False),
        (marks("No"), {"rules": Rules(trivial_justification_length=50)}, "Fail", True),
        # The answer check flags, and never changes the verdict.
        (marks("Yes"), {"verified": False}, "Pass", True),
        (marks("Yes"), {"verified": None}, "Pass", False),
        (marks("No"), {"verified": True}, "Fail", False),
        (
            marks("Yes"),
            {"verified": False, "rules": Rules(flag_on_verification_failure=False)},
            "Pass",
            False,
        ),
        (marks("Partial"), {"rules": Rules(flag_on_partial_score=True)}, "Partial", True),
    ],
)
def test_verdict_and_flag_follow_the_tables(given, options, verdict, flagged):
    found, reasons = assess(given, **options)

    assert (found, bool(reasons)) == (verdict, flagged)
    assert reasons == sorted(set(reasons))


def test_spelling_is_ignored_and_extra_criteria_are_dropped():
    reply = {
        "Evaluation": {
            "results_formulae": {"Score": " no", "JUSTIFICATION": REASON, "confidence": 0.9},
            "Style": {"score": "Yes", "justification": REASON},
        }
    }

    assert checked_marks(reply, ["Results Formulae"], SCORES) == {
        "Results Formulae": {"score": "No", "justification": REASON, "confidence": 0.9}
    }


def test_a_rejected_reply_lists_every_fault():
    reply = {"evaluation": {"a": {"score": "Maybe", "justification": ""}, "b": {"score": "Yes"}}}

    with pytest.raises(
        ValueError, match=r"'a' has the score 'Maybe'.*'b' has no just.*'c' is miss"
    ):
        checked_marks(reply, ["a", "b", "c"], SCORES)


def test_a_score_with_emphasis_or_a_lead_in_needs_no_second_ask():
    given = {"a": "Verdict: INCORRECT", "b": "correct.", "c": "**Correct**", "d": "not correct"}
    reply = {name: {"score": score, "justification": ""} for name, score in given.items()}

    marks = checked_marks(reply, "abc", ["Correct", "Incorrect"])

    assert [mark["score"] for mark in marks.values()] == ["Incorrect", "Correct", "Correct"]
    with pytest.raises(ValueError, match="'not correct'"):
        checked_marks(reply, "d", ["Correct", "Incorrect"])
