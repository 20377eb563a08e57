"""`evaldf eqbench leaderboard`."""

import sys
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from evaldf.cli.eqbench import common
from evaldf.cli.reading import AsJson
from evaldf.errors import EvaldfError, InputError

if TYPE_CHECKING:
    import polars as pl

    from evaldf.eqbench.standings import LeaderboardRow

Action = Literal["show", "merge", "unmerge", "delete", "recalc"]


def leaderboard(
    action: Annotated[Action, typer.Argument(help="What to do.")] = "show",
    models: Annotated[
        list[str] | None,
        typer.Argument(metavar="[MODEL]...", help="For merge, all that qualify if none is named."),
    ] = None,
    runs_file: common.RunsFile = None,
    elo_results_file: common.EloFile = None,
    leaderboard_runs_file: common.LeaderboardRunsFile = None,
    leaderboard_elo_file: common.LeaderboardEloFile = None,
    ignore_canonical: common.IgnoreCanonical = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Write without asking.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show the leaderboard, or merge, unmerge or delete models, or recalculate its ratings."""
    from evaldf import eqbench

    files = common.chosen_files(
        ignore_canonical,
        runs=runs_file,
        elo=elo_results_file,
        leaderboard_runs=leaderboard_runs_file,
        leaderboard_elo=leaderboard_elo_file,
    )
    if models and action in ("show", "recalc"):
        raise InputError(f"`{action}` takes no model names.")
    if action != "show":
        names = [] if action == "recalc" else [models or []]
        if not getattr(eqbench, action)(*names, files=files, confirm=_tell if yes else _ask):
            raise EvaldfError("Nothing was written. Answer y, or give --yes.")
    standings = eqbench.leaderboard(files)
    if as_json:
        print(standings.write_json())
    else:
        print_standings(standings)


def print_standings(standings: "pl.DataFrame") -> None:
    """Print the frame that `evaldf.eqbench.leaderboard` gives."""
    from evaldf.eqbench.standings import LeaderboardRow
    from evaldf.frames.rows import rows_as

    header = [
        "Model",
        "Source",
        "Rubric /100",
        "Scored",
        "Official Elo",
        "Bradley-Terry",
        "Verdicts",
    ]
    rows = [_cells(row) for row in rows_as(LeaderboardRow, standings)]
    if standings["component"].drop_nulls().n_unique() > 1:
        header.append("Ladder")
        for row, component in zip(rows, standings["component"], strict=True):
            row.append(str(component or "-"))
    if (standings["pack"] == "starter").any() and standings["pack"].n_unique() > 1:
        header.append("Pack")
        for row, pack in zip(rows, standings["pack"], strict=True):
            row.append("starter: not comparable" if pack == "starter" else pack or "-")
    common.print_table(header, rows, names=2)
    if standings["elo"].count():
        print("\nIn brackets: 95% intervals. The official ones understate the error.")


def _cells(row: "LeaderboardRow") -> list[str]:
    return [
        row.model,
        row.source,
        "-" if row.leaderboard_score is None else f"{row.leaderboard_score:.2f}",
        f"{row.n_scored}/{row.n_tasks}" if row.n_tasks else "-",
        _estimate(row.elo_norm, row.ci_low_norm, row.ci_high_norm),
        _estimate(row.rating, row.ci_low, row.ci_high, row.flag),
        str(row.n or 0),
    ]


def _estimate(
    value: float | None, low: float | None, high: float | None, flag: str | None = None
) -> str:
    if value is None:
        return "-"
    interval = "" if low is None or high is None else f" [{low:.0f}, {high:.0f}]"
    return f"{value:.0f}{interval}" + (f" {flag}" if flag else "")


def _tell(summary: str) -> bool:
    print(summary, file=sys.stderr)
    return True


def _ask(summary: str) -> bool:
    print(f"{summary}\nGo on? [y/N] ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline()
    if not sys.stdin.isatty():
        print(file=sys.stderr)
    return answer.strip().lower() in ("y", "yes")
