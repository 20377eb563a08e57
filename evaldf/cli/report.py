"""`evaldf report`: from a folder of results to tables, plots and a page."""

import io
import sys
from pathlib import Path
from typing import Annotated

import typer

from evaldf.cli import reading
from evaldf.formats.report import SUMMARY


def command(
    paths: reading.Paths,
    out: Annotated[
        Path, typer.Option("--out", metavar="DIR", help="The folder to write the report to.")
    ] = Path("reports/latest"),
    by: Annotated[
        list[str] | None,
        typer.Option("--by", metavar="COLUMN", help="Break results down by this too. Repeatable."),
    ] = None,
    format: reading.Format = None,
    task_definitions: reading.TaskDefinitions = None,
    benchmark: reading.Benchmark = None,
    model: reading.Model = None,
    columns: reading.Columns = None,
    score_scale: reading.ScoreScale = None,
    strict: reading.Strict = False,
    as_json: reading.AsJson = False,
) -> None:
    """Print a summary of results, and write tables, plots and report.html."""
    from evaldf.reporting import terminal, write

    evals = reading.read_inputs(
        paths,
        format=format,
        task_definitions=task_definitions,
        benchmark=benchmark,
        model=model,
        columns=columns,
        score_scale=score_scale,
        strict=strict,
    )
    out = out.expanduser()
    report = write.make_report(evals, out, by or [], paths)
    if as_json:
        print((out / SUMMARY).read_text(encoding="utf-8"), end="")
    else:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="replace")  # Not every pipe takes UTF-8.
        terminal.print_report(report)
    for note in report.notes:
        print(f"note: {note}", file=sys.stderr)
    print(f"Report: {out / write.PAGE}", file=sys.stderr if as_json else sys.stdout)
