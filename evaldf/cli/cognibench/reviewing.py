"""`evaldf cognibench review`, `show`, `confirm` and `correct`."""

import getpass
import json
from collections.abc import Iterator
from typing import Annotated, Any

import typer

from evaldf.cli.cognibench import options
from evaldf.cli.reading import AsJson
from evaldf.errors import InputError

Id = Annotated[str, typer.Argument(metavar="ID", help="An evaluation's id, or the start of it.")]
Comment = Annotated[str | None, typer.Option(help="Why.")]
Reviewer = Annotated[str | None, typer.Option(help="Who decides.  [default: your login name]")]

_TEXTS = {
    "prompt": "Problem",
    "ideal_response": "Ideal solution",
    "final_answer": "Correct answer",
    "model_response": "Answer",
}


def review(
    path: options.Runs = "data",
    reviewed: Annotated[bool, typer.Option("--all", help="List reviewed ones too.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the flagged evaluations that nobody has reviewed."""
    from evaldf.cognibench import flagged

    found = flagged(path, reviewed=reviewed)
    if as_json:
        options.print_json(found)
    else:
        listed = "\n\n".join("\n".join(_brief(each)) for each in found)
        options.print_text(listed or "Nothing awaits review.")


def show(evaluation_id: Id, path: options.Runs = "data", as_json: AsJson = False) -> None:
    """Print one evaluation whole: the problem, the answers and the record."""
    from evaldf.cognibench import get_evaluation

    found = get_evaluation(path, evaluation_id)
    if as_json:
        options.print_json(found)
        return
    texts = [f"{title}:\n{found[name]}" for name, title in _TEXTS.items() if found[name]]
    rest = {name: value for name, value in found.items() if name not in {*_TEXTS, "marks"}}
    record = f"Record:\n{json.dumps(rest, indent=2, ensure_ascii=False)}"
    options.print_text("\n\n".join(["\n".join(_brief(found)), *texts, record]))


def confirm(
    evaluation_id: Id,
    path: options.Runs = "data",
    comment: Comment = None,
    reviewer: Reviewer = None,
    as_json: AsJson = False,
) -> None:
    """Complete a review by agreeing with the judge."""
    correct(evaluation_id, [], path, comment, reviewer, as_json)


def correct(
    evaluation_id: Id,
    scores: Annotated[
        list[str], typer.Option("--score", metavar="CRITERION=SCORE", help="Yes, No or Partial.")
    ],
    path: options.Runs = "data",
    comment: Comment = None,
    reviewer: Reviewer = None,
    as_json: AsJson = False,
) -> None:
    """Complete a review by correcting scores. The judge's own are kept."""
    from evaldf.cognibench import save_review

    if malformed := [pair for pair in scores if "=" not in pair]:
        raise InputError(f"--score takes CRITERION=SCORE, as Assumptions=No; got {malformed[0]!r}.")
    corrections = dict(pair.rpartition("=")[::2] for pair in scores)
    saved = save_review(
        path, evaluation_id, reviewer=reviewer or _login(), scores=corrections, comment=comment
    )
    if as_json:
        options.print_json(saved)
    else:
        judged = saved["judge_verdict"] or "no verdict"
        options.print_text(f"{saved['evaluation_id']}: {saved['verdict']} (the judge: {judged})")


def _brief(found: dict[str, Any]) -> Iterator[str]:
    yield f"{found.get('evaluation_id')}  {found.get('human_review_status')}"
    yield f"  run {found['run']}, task {found.get('task_id')}, model {found.get('model_id')}"
    yield f"  verdict: {found['verdict'] or 'none'}"
    if marks := found["marks"]:
        yield "  judge: " + ", ".join(f"{name}={mark['score']}" for name, mark in marks.items())
    for reason in found.get("review_reasons") or []:
        yield f"  - {reason}"


def _login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        raise InputError("Say who reviews, with --reviewer NAME.") from None
