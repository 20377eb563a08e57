"""`evaldf eqbench`: run EQ-Bench 3, and keep its leaderboard."""

import typer

from evaldf.cli.eqbench.leaderboard import leaderboard
from evaldf.cli.eqbench.run import run

command = typer.Typer(
    help="Run EQ-Bench 3, and keep its leaderboard.", no_args_is_help=True, rich_markup_mode=None
)
command.command()(run)
command.command()(leaderboard)
