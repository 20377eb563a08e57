"""`evaldf cognibench`."""

import typer

from evaldf.cli.cognibench import batch, grading, reviewing

command = typer.Typer(
    help="Grade answers to maths problems, and review the verdicts.", no_args_is_help=True
)
command.command()(grading.ingest)
command.command()(grading.run)
command.add_typer(batch.command, name="batch")
command.command()(reviewing.review)
command.command()(reviewing.show)
command.command()(reviewing.confirm)
command.command()(reviewing.correct)
