"""`evaldf judge`."""

import json
import shlex
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from evaldf.cli import reading
from evaldf.cli.cognibench.options import Params, print_text
from evaldf.errors import InputError
from evaldf.wording import count

if TYPE_CHECKING:
    import polars as pl

    from evaldf.frames import Evals
    from evaldf.judging.marking import Estimate

_RUBRIC = "A YAML file, or correctness, failure_cause, refusal or shortcuts."


@reading.with_inputs
def command(
    inputs: reading.Inputs,
    judge_model: Annotated[str, typer.Option(metavar="ID", help="The model that judges.")],
    out: Annotated[str, typer.Option(metavar="DIR", help="Where the marks and the journal go.")],
    rubric: Annotated[str | None, typer.Option(metavar="FILE|NAME", help=_RUBRIC)] = None,
    pairs: Annotated[
        str | None, typer.Option(metavar="QUESTION", help="Compare models' attempts instead.")
    ] = None,
    against: Annotated[
        str | None, typer.Option(metavar="NAME", help="Pair every model with this one only.")
    ] = None,
    name: Annotated[
        str | None, typer.Option(help="The judge's name in the marks.  [default: its id]")
    ] = None,
    sample: Annotated[int | None, typer.Option(help="Judge so many, drawn at random.")] = None,
    seed: Annotated[int, typer.Option(help="Decides the sample.")] = 0,
    max_cost: Annotated[
        float | None, typer.Option(help="The most dollars to spend, over all resumes.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count calls; make none.")] = False,
    batch: Annotated[bool, typer.Option(help="Use OpenAI's Batch API.")] = False,
    wait: Annotated[bool, typer.Option(help="Wait for batches, or exit after one look.")] = True,
    retry_failed: Annotated[
        bool, typer.Option("--retry-failed", help="Pay again where no reply could be used.")
    ] = False,
    params: Params = None,
    max_chars: Annotated[int, typer.Option(help="The most to show of an attempt.")] = 200_000,
    concurrency: Annotated[int, typer.Option(help="The most calls at once.")] = 4,
    as_json: reading.AsJson = False,
) -> None:
    """Have a model mark each attempt on a rubric. The same command resumes."""
    from evaldf.judging.api import judge, judge_pairs
    from evaldf.judging.marking import Estimate, UnfinishedWarning
    from evaldf.llm.params import from_flags

    if (rubric is None) == (pairs is None):
        raise InputError("Give either --rubric FILE|NAME or --pairs QUESTION.")
    if against is not None and pairs is None:
        raise InputError("--against goes with --pairs.")
    shared: dict[str, Any] = {
        "model": judge_model,
        "out": out,
        "name": name,
        "sample": sample,
        "seed": seed,
        "max_cost": max_cost,
        "batch": batch,
        "wait": wait,
        "retry_failed": retry_failed,
        "dry_run": dry_run,
        "max_chars": max_chars,
        "concurrency": concurrency,
        "params": from_flags(params or ()),
    }
    # Marks must have the logs' own names, since a later reading joins the two before it renames.
    evals, read = _read(inputs if pairs else replace(inputs, aliases=None))
    with _noting_warnings() as warned:
        if rubric is not None:
            rows = judge(evals, rubric, **shared)
        else:
            rows = judge_pairs(evals, str(pairs), against=against, **shared)
    if dry_run:
        estimate = Estimate(*rows.row(0))
        print(json.dumps(estimate._asdict(), indent=2) if as_json else _estimate_in_words(estimate))
        return
    failed = (
        rows["score_a"].is_null() if pairs else rows["value"].is_null() & rows["label"].is_null()
    )
    is_finished = UnfinishedWarning not in warned
    summary = {"marks": int((~failed).sum()), "failed": int(failed.sum()), "finished": is_finished}
    if as_json:
        print(json.dumps({**summary, "out": out}, indent=2))
    elif summary["marks"]:
        _print_marks(rows.filter(~failed), replace(inputs, columns=read.columns), out)
    is_left_running = batch and not wait and not is_finished
    if not (is_left_running or (is_finished and summary["marks"])):
        raise typer.Exit(1)


@contextmanager
def _noting_warnings() -> Iterator[set[type]]:
    """The kinds of the block's warnings, which are still shown as they come."""
    kinds, show = set[type](), warnings.showwarning

    def note(*warning: Any) -> None:
        kinds.add(warning[1])
        show(*warning)

    with warnings.catch_warnings():
        warnings.showwarning = note  # type: ignore[assignment]
        yield kinds


def _read(inputs: reading.Inputs) -> tuple["Evals[Any]", reading.Inputs]:
    """A table with `answer` and no verdicts holds no results to report, but can be judged."""
    try:
        return inputs.read(), inputs
    except InputError as error:
        named = replace(inputs, columns=["answer=answer", *(inputs.columns or ())])
        try:
            return named.read(), named
        except InputError:
            raise error from None


def _estimate_in_words(estimate: "Estimate") -> str:
    calls, answered, read, written, cost = estimate
    price = (
        "The cost is unknown: set JUDGE_INPUT_PRICE and JUDGE_OUTPUT_PRICE."
        if cost is None
        else f"About ${cost:,.{2 if cost >= 1 else 4}f}, and more if the judge thinks at length."
    )
    return (
        f"{count(calls, 'call')} to make"
        + f", and {answered:,} already made" * bool(answered)
        + "."
    ) + f"\nAbout {read:,} input and {written:,} output tokens.\n{price}" * bool(calls)


def _print_marks(rows: "pl.DataFrame", inputs: reading.Inputs, out: str) -> None:
    if "criterion" in rows.columns:
        for (criterion,), marks in rows.group_by("criterion", maintain_order=True):
            labels = marks["label"].drop_nulls().value_counts(sort=True).rows()
            said = ", ".join(f"{label} {n:,}" for label, n in labels)
            said = said or f"mean {marks['value'].mean():.3g}"  # type: ignore[str-bytes-safe]
            print_text(f"{criterion}: {count(marks.height, 'mark')}; {said}")
    else:
        print(count(rows.height, "verdict"))
    words = ["evaldf", "report", *dict.fromkeys([*inputs.paths, out])]
    for flag, values in {
        "--column": inputs.columns,
        "--alias": inputs.aliases,
        "--benchmark": [inputs.benchmark],
        "--model": [inputs.model],
    }.items():
        words += [word for value in values or () if value for word in (flag, value)]
    print_text(f"To see them: {shlex.join(words)}")
