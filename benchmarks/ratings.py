"""Time the ratings against evalica, arena-rank and the trueskill library.

arena-rank brings JAX with it, so it runs in an environment of its own: set ARENA_RANK_PYTHON to
that environment's interpreter. The EQ-Bench row needs the official ladder in ../shared/data.
"""

import json
import math
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from unittest import mock

import evalica
import numpy as np
import polars as pl
import trueskill

import evaldf as ev
from benchmarks.timing import best_seconds, print_table, race
from evaldf.analysis import eqbench_ladder
from evaldf.analysis.skill import Environment, Game

VERDICTS = 2_000_000
ROOT = Path(__file__).resolve().parent.parent
OFFICIAL = ROOT.parent / "shared/data/eqbench/canonical_leaderboard_elo_results.json.gz"

ARENA_RANK = """
import json, sys
import pandas as pd
from arena_rank.models.bradley_terry import BradleyTerry
from arena_rank.utils.data_utils import PairDataset
from benchmarks.timing import best_seconds

verdicts = pd.read_csv(sys.argv[1])

def rate():
    dataset = PairDataset.from_pandas(verdicts)
    result = BradleyTerry(len(dataset.competitors)).compute_ratings_and_cis(dataset)
    return dict(zip(result["competitors"], result["ratings"].tolist()))

print(json.dumps({"ratings": rate(), "seconds": best_seconds(rate, 3)}))
"""

Row = list[object]


def synthetic_verdicts(n_models: int) -> pl.DataFrame:
    random = np.random.default_rng(0)
    strength = random.normal(0, 0.7, n_models)
    names = pl.Series([f"lab/model-{index:04}" for index in range(n_models)])
    a = random.integers(n_models, size=VERDICTS)
    b = (a + random.integers(1, n_models, size=VERDICTS)) % n_models
    lead = strength[a] - strength[b] + random.logistic(size=VERDICTS)
    tasks = pl.Series([f"task-{index}" for index in range(1000)])
    return pl.DataFrame(
        {
            "task_id": tasks.gather(random.integers(len(tasks), size=VERDICTS)),
            "model_a": names.gather(a),
            "model_b": names.gather(b),
            "score_a": np.where(abs(lead) < 0.3, 0.5, lead > 0),
        }
    )


def check_same(ours: pl.DataFrame, theirs: dict[str, float]) -> None:
    """Both sides' ratings must agree, once centred, to a twentieth of a point."""
    ratings = np.array([theirs[model] for model in ours["model"]])
    np.testing.assert_allclose(ours["rating"], 1000 + ratings - ratings.mean(), atol=0.05)


def with_evalica(verdicts: pl.DataFrame, ours: pl.DataFrame) -> Callable[[], object]:
    winners = {1: evalica.Winner.X, 0: evalica.Winner.Y, 0.5: evalica.Winner.Draw}
    seats = verdicts["model_a"].to_list(), verdicts["model_b"].to_list()
    rate = partial(evalica.bradley_terry, *seats, [winners[score] for score in verdicts["score_a"]])
    check_same(ours, {model: 400 * math.log10(score) for model, score in rate().scores.items()})
    return rate


def time_arena_rank(verdicts: pl.DataFrame, ours: pl.DataFrame) -> float | None:
    python = os.environ.get("ARENA_RANK_PYTHON", sys.executable)
    if subprocess.run([python, "-c", "import arena_rank"], capture_output=True).returncode:
        print("arena-rank is skipped: it is not installed. See ARENA_RANK_PYTHON.\n")
        return None
    winner = pl.col("score_a").replace_strict({1.0: "model_a", 0.0: "model_b", 0.5: "tie"})
    with tempfile.TemporaryDirectory() as folder:
        verdicts.select("model_a", "model_b", winner=winner).write_csv(path := f"{folder}/v.csv")
        result = json.loads(subprocess.check_output([python, "-c", ARENA_RANK, path], cwd=ROOT))
    check_same(ours, result["ratings"])
    return float(result["seconds"])


def bradley_terry_rows(n_models: int, *, with_arena_rank: bool) -> Iterator[Row]:
    verdicts = synthetic_verdicts(n_models)
    ratings = ev.bradley_terry(verdicts)
    works = [partial(ev.bradley_terry, frame) for frame in (verdicts, verdicts.drop("task_id"))]
    theirs, *times = race(with_evalica(verdicts, ratings), *works)
    peers: dict[str, float | None] = {"evalica, no intervals": theirs}
    if with_arena_rank:
        peers["arena-rank, unclustered"] = time_arena_rank(verdicts, ratings)
    for errors, ours in zip(("clustered", "unclustered"), times, strict=True):
        work = f"`bradley_terry`, 2 million verdicts, {n_models:,} models, {errors} intervals"
        yield from ([work, ours, name, peer, peer / ours] for name, peer in peers.items() if peer)


def play_with_library(
    games: Iterator[Game], n_players: int, settings: Environment
) -> tuple[list[float], list[float]]:
    env = trueskill.TrueSkill(settings.mu, settings.sigma, settings.beta, 0, 0)
    ratings = [env.create_rating()] * n_players
    for a, b, wins in games:
        for _ in range(wins or 1):
            ratings[a], ratings[b] = trueskill.rate_1vs1(ratings[a], ratings[b], not wins, env=env)
    return [rating.mu for rating in ratings], [rating.sigma for rating in ratings]


def eqbench_rows() -> Iterator[Row]:
    if not OFFICIAL.exists():
        print("`eqbench_elo` is skipped: the official ladder is absent.\n")
        return
    verdicts = ev.read(OFFICIAL).comparisons
    ours, theirs = best_seconds(lambda: ev.eqbench_elo(verdicts)), []
    with mock.patch.object(eqbench_ladder, "play", play_with_library):
        peer = best_seconds(lambda: theirs.append(ev.eqbench_elo(verdicts)), 1)
    np.testing.assert_allclose(ev.eqbench_elo(verdicts)["elo"], theirs[0]["elo"], atol=0.02)
    yield ["`eqbench_elo`, the official ladder", ours, "`trueskill.rate_1vs1`", peer, peer / ours]


def main() -> None:
    rows = [
        *bradley_terry_rows(200, with_arena_rank=True),
        *bradley_terry_rows(2000, with_arena_rank=False),
        *eqbench_rows(),
    ]
    print_table(["Work", "evaldf (s)", "Peer", "Peer (s)", "Times faster"], rows)


if __name__ == "__main__":
    main()
