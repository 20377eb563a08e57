"""The file flags and the tables that both subcommands share."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from evaldf.eqbench import Files

_PIPED_WIDTH = 200

RunsFile = Annotated[
    str | None, typer.Option(metavar="FILE", help="Local runs. Default: eqbench3_runs.json.")
]
EloFile = Annotated[
    str | None,
    typer.Option(metavar="FILE", help="Local comparisons. Default: elo_results_eqbench3.json."),
]
LeaderboardRunsFile = Annotated[
    str | None,
    typer.Option(metavar="FILE", help="Default: data/canonical_leaderboard_results.json.gz."),
]
LeaderboardEloFile = Annotated[
    str | None,
    typer.Option(metavar="FILE", help="Default: data/canonical_leaderboard_elo_results.json.gz."),
]
IgnoreCanonical = Annotated[
    bool, typer.Option("--ignore-canonical", help="Leave the leaderboard files out.")
]


def chosen_files(ignore_canonical: bool, **paths: str | None) -> "Files":
    """The files that the flags name, and the defaults for the rest."""
    from evaldf.eqbench import Files

    given: dict[str, str | None] = {name: path for name, path in paths.items() if path}
    if ignore_canonical:
        given.update(leaderboard_runs=None, leaderboard_elo=None)
    return Files(**given)  # type: ignore[arg-type]


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], *, names: int) -> None:
    """Print a table whose first `names` columns are text, and the others figures."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for number, title in enumerate(header):
        table.add_column(title, justify="left" if number < names else "right", overflow="fold")
    for row in rows:
        table.add_row(*("".join(c if c.isprintable() else "?" for c in cell) for cell in row))
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = max(console.width, _PIPED_WIDTH)
    console.print(table)
