"""Run EQ-Bench 3 against any OpenAI-compatible server, and keep its leaderboard."""

from evaldf.eqbench.board import Files
from evaldf.eqbench.curation import delete, merge, recalc, unmerge
from evaldf.eqbench.estimate import dry_run
from evaldf.eqbench.runner import Result, run
from evaldf.eqbench.scores import rubric_score
from evaldf.eqbench.settings import Settings
from evaldf.eqbench.standings import leaderboard

__all__ = [
    "Files",
    "Result",
    "Settings",
    "delete",
    "dry_run",
    "leaderboard",
    "merge",
    "recalc",
    "rubric_score",
    "run",
    "unmerge",
]
