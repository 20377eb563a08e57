"""The leaderboard as a frame: the rubric score, the official rating and Bradley-Terry."""

from typing import NamedTuple

import polars as pl

from evaldf.analysis import bradley_terry, eqbench_elo
from evaldf.eqbench.board import Board, Files
from evaldf.errors import InputError
from evaldf.formats.eqbench import Record
from evaldf.formats.eqbench.runs import average_score, model_of, scores_in
from evaldf.formats.numbers import is_number

_RUN_COLUMNS = pl.Schema(
    {
        "model": pl.String,
        "source": pl.String,
        "run": pl.String,
        "pack": pl.String,
        "rubric_score": pl.Float64,
        "leaderboard_score": pl.Float64,
        "n_scored": pl.Int64,
        "n_tasks": pl.Int64,
    }
)


class LeaderboardRow(NamedTuple):
    """The columns of `leaderboard` that every printed row shows."""

    model: str
    source: str
    leaderboard_score: float | None
    n_scored: int | None
    n_tasks: int | None
    elo_norm: float | None
    ci_low_norm: float | None
    ci_high_norm: float | None
    rating: float | None
    ci_low: float | None
    ci_high: float | None
    flag: str | None
    n: int | None


def leaderboard(files: Files | None = None) -> pl.DataFrame:
    """Every model in the local files and the leaderboard's, with ratings solved afresh.

    Returns:
        A row a model, best first. `source` is `local` or `leaderboard`. `rubric_score` (0 to 20),
        `leaderboard_score` (0 to 100), `n_scored` and `n_tasks` are those of `run`, the model's
        last run with a score, as is `pack`: a folder, or `starter`. `elo`, `sigma`, `elo_norm`,
        `ci_low_norm` and `ci_high_norm` are the official solver's. `rating`, `ci_low`, `ci_high`,
        `component`, `flag` and `n` are from `evaldf.bradley_terry`. What a model lacks is null.
    """
    files = files or Files()
    if not any(path.exists() for path in files.paths()):
        raise InputError(f"There are no results: {', '.join(map(str, files.paths()))} are absent.")
    board = Board.load(files)
    comparisons = board.comparisons()
    official = eqbench_elo(comparisons)
    fitted = bradley_terry(comparisons)
    return (
        pl.DataFrame(_rubric_rows(board), schema=_RUN_COLUMNS)
        .join(
            official.select("model", "elo", "sigma", "elo_norm", "ci_low_norm", "ci_high_norm"),
            on="model",
            how="left",
        )
        .join(
            fitted.select("model", "rating", "ci_low", "ci_high", "component", "flag", "n"),
            on="model",
            how="left",
        )
        .sort(
            ["component", "elo", "rubric_score", "model"],
            descending=[False, True, True, False],
            nulls_last=True,
        )
    )


def rubric_of(run: Record) -> float | None:
    """A run's rubric score, from its tasks. One stored without them is taken at its word."""
    if scores := scores_in(run):
        return average_score(scores)
    stated = run.get("results", {}).get("average_rubric_score")
    return float(stated) if is_number(stated) else None


def _rubric_rows(board: Board) -> list[Record]:
    public = board.leaderboard.models()
    rows: dict[str | None, Record] = {
        name: {"model": name, "source": "leaderboard" if name in public else "local"}
        for name in public | board.local.models()
    }
    for key, run in board.runs().items():
        row, score, scores = rows.get(model_of(run), {}), rubric_of(run), scores_in(run)
        if score is not None or row.get("rubric_score") is None:
            row.update(
                run=key,
                pack=run.get("pack") and str(run["pack"]),
                source="local" if key in board.local.runs else "leaderboard",
                rubric_score=score,
                leaderboard_score=None if score is None else round(score * 5, 2),
                n_scored=sum(each is not None for each in scores),
                n_tasks=len(scores),
            )
    return list(rows.values())
