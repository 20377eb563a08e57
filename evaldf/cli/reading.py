"""The arguments that every reading command shares."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from evaldf.errors import InputError

if TYPE_CHECKING:
    from evaldf.frames import Evals

Paths = Annotated[list[str], typer.Argument(metavar="PATH...", help="Files, folders or globs.")]
Format = Annotated[
    str | None, typer.Option("--format", help="Read as this format, instead of detecting it.")
]
TaskDefinitions = Annotated[
    list[str] | None,
    typer.Option("--task-definitions", help="A Mindcraft task file, or a folder of them."),
]
Benchmark = Annotated[str | None, typer.Option("--benchmark", help="Name the benchmark.")]
Model = Annotated[str | None, typer.Option("--model", help="Name the model.")]
Columns = Annotated[
    list[str] | None,
    typer.Option("--column", metavar="NAME=THEIRS", help="Say which column of a table is NAME."),
]
ScoreScale = Annotated[
    float | None, typer.Option("--score-scale", help="The full score in the files: 1 or 100.")
]
Strict = Annotated[bool, typer.Option("--strict", help="Stop at a file that cannot be read.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for machines.")]


def column_map(pairs: list[str] | None) -> dict[str, str]:
    """Parse the `--column NAME=THEIRS` flags."""
    columns = {}
    for pair in pairs or []:
        ours, _, theirs = pair.partition("=")
        if not (ours and theirs):
            raise InputError(f"--column takes NAME=THEIRS, such as task_id=question; got {pair!r}.")
        columns[ours] = theirs
    return columns


def read_inputs(paths: list[str], *, columns: list[str] | None, **options: Any) -> "Evals[Any]":
    """Call `read` with a command's flags. A store on its own stays lazy, however large it is."""
    from evaldf.readers.read import read
    from evaldf.readers.store import is_store, scan

    if len(paths) == 1 and is_store(paths[0]) and not columns and not any(options.values()):
        return scan(paths[0])
    return read(paths, columns=column_map(columns), **options)
