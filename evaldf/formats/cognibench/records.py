"""One stored evaluation: the judge's verdict in it, and a person's review of it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Final

from evaldf.files.json_files import Record as Record
from evaldf.formats.cognibench import rubric
from evaldf.formats.replies import recover_json

NEEDS_REVIEW: Final = "Needs Review"
NOT_REQUIRED: Final = "Not Required"
COMPLETED: Final = "Completed"

REVIEW_FORMAT: Final = "evaldf.cognibench.review"
REVIEW_VERSION: Final = 1
REVIEWER_FIELDS: Final = (
    "human_reviewer_id",
    "human_review_timestamp",
    "human_corrected_scores",
    "human_review_comments",
)


@dataclass(frozen=True)
class Judgement:
    """Marks on the criteria, and what they come to."""

    marks: rubric.Marks
    verdict: str | None
    derived_from: str | None = None
    """`reply` or `marks`, when the record itself holds no verdict."""


def is_evaluation(value: object) -> bool:
    """Whether a JSON value is an evaluation record."""
    return isinstance(value, dict) and (
        "parsed_rubric_scores" in value
        or "raw_judge_output" in value
        or "aggregated_score" in value
    )


def judgement(record: Mapping[str, Any]) -> Judgement:
    """What the judge found. Where no verdict is stored, the marks or raw reply may give one."""
    marks = rubric.tidy_marks(record.get("parsed_rubric_scores"))
    if verdict := rubric.spelled_as(record.get("aggregated_score"), rubric.VERDICT_VALUES):
        return Judgement(marks, verdict)
    origin = "marks" if marks else "reply"
    marks = marks or _marks_of_reply(record.get("raw_judge_output"))
    verdict = rubric.aggregate(marks)
    return Judgement(marks, verdict, origin if verdict else None)


def review_of(record: Mapping[str, Any]) -> Judgement | None:
    """A completed review: the marks that it corrected, and the verdict that stands."""
    if not rubric.spelled_as(record.get("human_review_status"), [COMPLETED]):
        return None
    corrections = rubric.tidy_marks(record.get("human_corrected_scores"))
    verdict = rubric.spelled_as(record.get("human_aggregated_score"), rubric.VERDICT_VALUES)
    if verdict is None:
        judged = judgement(record)
        marks = rubric.corrected(judged.marks, corrections)
        verdict = rubric.aggregate(marks) if corrections else judged.verdict
    return Judgement(corrections, verdict)


def awaits_review(record: Mapping[str, Any]) -> bool:
    """Whether an evaluation is flagged, and nobody has reviewed it yet."""
    status = record.get("human_review_status")
    flagged = record.get("needs_human_review")
    if flagged is None:  # Legacy records have a status alone.
        flagged = rubric.spelled_as(status, [NEEDS_REVIEW, "Pending"]) is not None
    return bool(flagged) and not rubric.spelled_as(status, [COMPLETED])


def with_review(record: Mapping[str, Any], review: Mapping[str, Any]) -> Record:
    """An evaluation, completed by a line of a reviews file. The judge's own fields are kept."""
    fields = {name: review.get(name) for name in (*REVIEWER_FIELDS, "human_aggregated_score")}
    return {**record, **fields, "human_review_status": COMPLETED}


def final_answer(structured: object) -> Any:
    """The final answer in a structured response, if it has one."""
    response = structured.get("response", structured) if isinstance(structured, dict) else None
    return response.get("final_answer") if isinstance(response, dict) else None


def _marks_of_reply(raw: object) -> rubric.Marks:
    if isinstance(raw, dict) and raw.get("incomplete"):  # What it holds may be a draft.
        return {}
    if isinstance(raw, dict) and "raw_content" not in raw:
        return rubric.marks_in(raw)
    text = raw.get("raw_content") if isinstance(raw, dict) else raw
    return rubric.marks_in(recover_json(text) if isinstance(text, str) else text)
