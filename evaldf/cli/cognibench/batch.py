"""`evaldf cognibench batch`."""

from dataclasses import asdict
from typing import TYPE_CHECKING

import typer

from evaldf.cli.cognibench import options
from evaldf.cli.reading import AsJson

if TYPE_CHECKING:
    from evaldf.llm import BatchStatus

command = typer.Typer(help="Look at a run's batches, or cancel them.", no_args_is_help=True)


@command.command()
def status(
    path: options.Runs = "data",
    config: options.ConfigFile = None,
    url: options.Url = None,
    as_json: AsJson = False,
) -> None:
    """List a run's batches and how far each has come."""
    from evaldf.cognibench import batch_status

    _print(batch_status(path, config, url=url), "The run has no batches.", as_json)


@command.command()
def cancel(
    path: options.Runs = "data",
    config: options.ConfigFile = None,
    url: options.Url = None,
    as_json: AsJson = False,
) -> None:
    """Cancel a run's open batches. What they have finished is kept."""
    from evaldf.cognibench import cancel_batches

    _print(cancel_batches(path, config, url=url), "No batch is running.", as_json)


def _print(batches: "list[BatchStatus]", if_none: str, as_json: bool) -> None:
    if as_json:
        options.print_json([asdict(batch) for batch in batches])
    else:
        options.print_text("\n".join(map(str, batches)) or if_none)
