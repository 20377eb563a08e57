"""The arguments that every reading command shares."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any, TypedDict

import typer

from evaldf.errors import InputError

if TYPE_CHECKING:
    from evaldf.frames import Evals
    from evaldf.readers.base import Options

Columns = Annotated[
    list[str] | None,
    typer.Option("--column", metavar="NAME=THEIRS", help="Say which column of a table is NAME."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for machines.")]

_FORMAT_HELP = "Read as this format, instead of detecting it."
_InputFormat = Annotated[str | None, typer.Option("--input-format", help=_FORMAT_HELP)]


class ReadOptions(TypedDict):
    """The keyword arguments of `read` and `write_store`."""

    format: str | None
    task_definitions: list[str] | None
    benchmark: str | None
    model: str | None
    columns: dict[str, str]
    score_scale: float | None
    encoding: str | None
    strict: bool


class ReadAsOptions(TypedDict):
    """The keyword arguments of `read_as` and `survey`."""

    options: "Options"
    strict: bool
    aliases: dict[str, str]


@dataclass(frozen=True)
class Inputs:
    """What a command was told to read, and how. Each field is one of its arguments."""

    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help="Files, folders or globs.")]
    input_format: Annotated[str | None, typer.Option("--format", help=_FORMAT_HELP)] = None
    task_definitions: Annotated[
        list[str] | None, typer.Option(help="A Mindcraft task file, or a folder of them.")
    ] = None
    benchmark: Annotated[str | None, typer.Option(help="Name the benchmark.")] = None
    model: Annotated[str | None, typer.Option(help="Name the model.")] = None
    aliases: Annotated[
        list[str] | None,
        typer.Option(
            "--alias", metavar="THEIRS=OURS", help="Rename a model or benchmark. Repeatable."
        ),
    ] = None
    graded_by: Annotated[
        str | None,
        typer.Option(metavar="JUDGE", help="Take each attempt's result from this judge's marks."),
    ] = None
    graded_on: Annotated[
        str | None,
        typer.Option(metavar="CRITERION", help="The criterion of --graded-by.  [default: success]"),
    ] = None
    columns: Columns = None
    score_scale: Annotated[
        float | None, typer.Option(help="The full score in the files: 1 or 100.")
    ] = None
    encoding: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The files' encoding, instead of detecting it."),
    ] = None
    strict: Annotated[
        bool, typer.Option("--strict", help="Stop at a file that cannot be read.")
    ] = False

    def __post_init__(self) -> None:
        column_map(self.columns)  # Refuses a malformed flag before the command does any work.
        if self.graded_on is not None and self.graded_by is None:
            raise InputError("--graded-on needs --graded-by, which names the judge.")
        for alias in self.aliases or []:
            if not _readings(alias):
                raise InputError(
                    f"--alias takes THEIRS=OURS, such as openai/gpt-5=gpt-5; got {alias!r}."
                )

    @property
    def options(self) -> ReadOptions:
        """The flags but for `--alias` and `--graded-by`, as `read` and `write_store` take them."""
        return ReadOptions(
            format=self.input_format,
            task_definitions=self.task_definitions,
            benchmark=self.benchmark,
            model=self.model,
            columns=column_map(self.columns),
            score_scale=self.score_scale,
            encoding=self.encoding,
            strict=self.strict,
        )

    def reading(self) -> ReadAsOptions:
        """The flags as `read_as` and `survey` take them."""
        from evaldf.readers.read import make_options

        given: dict[str, Any] = {**self.options}
        aliases = dict(pair for alias in self.aliases or [] for pair in _readings(alias))
        return {"strict": given.pop("strict"), "options": make_options(**given), "aliases": aliases}

    def read(self, paths: list[str] | None = None) -> "Evals[Any]":
        """Read the command's paths, or others. A store on its own stays lazy, however large."""
        from evaldf.readers.read import read_as
        from evaldf.readers.store import is_store, scan

        paths = self.paths if paths is None else paths
        is_plain = replace(self, encoding=None).options == Inputs(self.paths).options
        if len(paths) == 1 and is_store(paths[0]) and is_plain:
            return self.applied(scan(paths[0]))
        return self.applied(read_as(paths, **self.reading()))

    def applied(self, evals: "Evals[Any]") -> "Evals[Any]":
        """Apply `--alias`, and then `--graded-by`."""
        evals = self.renamed(evals)
        if self.graded_by is None:
            return evals
        return evals.graded_by(self.graded_by, self.graded_on or "success")

    def renamed(self, evals: "Evals[Any]") -> "Evals[Any]":
        """Apply each `--alias` to the model or the benchmark that it names."""
        if not self.aliases:
            return evals
        from evaldf.frames.evals import lazy_frames
        from evaldf.frames.verbs.renaming import benchmark_names, model_names, say_unused

        frames = lazy_frames(evals)
        models, benchmarks = model_names(frames), benchmark_names(frames)
        known = models | benchmarks
        names: dict[str, str] = {}
        for readings in map(_readings, self.aliases):
            theirs, ours = next((pair for pair in readings if pair[0] in known), readings[0])
            if names.setdefault(theirs, ours) != ours:
                raise InputError(f"--alias names {theirs!r} both {names[theirs]!r} and {ours!r}.")
        say_unused(names, known, "model or benchmark")
        return evals.rename(
            models={theirs: names[theirs] for theirs in names.keys() & models},
            benchmarks={theirs: names[theirs] for theirs in names.keys() & benchmarks},
        )


def with_inputs(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the paths and the reading flags, which it gets as its parameter `inputs`.

    If the command has a `format` of its own, that of the inputs is `--input-format`. It may
    declare `paths` itself, to describe them in its own way.
    """
    own = dict(inspect.signature(command).parameters)
    del own["inputs"]
    shared = dict(inspect.signature(Inputs).parameters)
    if "format" in own:
        shared["input_format"] = shared["input_format"].replace(annotation=_InputFormat)

    @functools.wraps(command)
    def run(**given: Any) -> None:
        inputs = Inputs(**{name: given[name] for name in shared})
        command(inputs=inputs, **{name: given[name] for name in own})

    every = [*own.values(), *(each for name, each in shared.items() if name not in own)]
    run.__annotations__ = {each.name: each.annotation for each in every}
    run.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [each.replace(kind=each.KEYWORD_ONLY) for each in every]
    )
    return run


def _readings(alias: str) -> list[tuple[str, str]]:
    """The ways to read THEIRS=OURS, since a name may hold an = too. The longest THEIRS is first."""
    places = [index for index in range(1, len(alias) - 1) if alias[index] == "="]
    return [(alias[:index], alias[index + 1 :]) for index in reversed(places)]


def column_map(pairs: list[str] | None) -> dict[str, str]:
    """Parse the `--column NAME=THEIRS` flags."""
    columns = {}
    for pair in pairs or []:
        ours, _, theirs = pair.partition("=")
        if not (ours and theirs):
            raise InputError(f"--column takes NAME=THEIRS, such as task_id=question; got {pair!r}.")
        columns[ours] = theirs
    return columns
