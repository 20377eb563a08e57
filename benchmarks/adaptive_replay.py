"""Replay the adaptive schedule on the real verdicts of EQ-Bench 3's public ladder.

Each model but the top and the bottom one is taken off the ladder, and placed again with a quarter
of its meetings. They are chosen from a random three quarters, so that repeats differ. The real
strengths are unknown, so the error is the distance from the rating that all its meetings give,
which include the chosen ones. The official schedule picked those meetings, so even the ones taken
at random are mostly with the model's neighbours.
"""

import warnings
from collections.abc import Callable

import numpy as np
import polars as pl

import evaldf as ev
from benchmarks.ratings import OFFICIAL
from benchmarks.timing import print_table
from evaldf.eqbench.adaptive import adaptive_round
from evaldf.eqbench.schedules import Field, Pairing
from evaldf.errors import EvaldfWarning

REPEATS = 8
Schedule = Callable[[Field, int], list[Pairing]]


def at_random(field: Field, most: int) -> list[Pairing]:
    return list(field.possible[:most])


def ratings_of(comparisons: pl.DataFrame) -> dict[str, float]:
    return dict(ev.bradley_terry(comparisons).select("model", "rating").iter_rows())


def replay(
    ladder: pl.DataFrame, whole: dict[str, float], model: str, schedule: Schedule, seed: int
) -> float:
    """The error in rating points, on the scale of the `whole` ladder's ratings."""
    stored = Field(model, [], ladder)
    groups = stored.own_comparisons().group_by("opponent", "task_id", "trial")
    meetings = {Pairing(*key): rows.drop("opponent") for key, rows in groups}
    every = sorted(meetings)
    order = np.random.default_rng(seed).permutation(len(every))
    possible = [every[index] for index in order[: len(every) * 3 // 4]]
    comparisons, left = stored.other_comparisons(), len(every) // 4
    while left:
        chosen = schedule(Field(model, possible, comparisons), left)
        comparisons = pl.concat([comparisons, *(meetings[pairing] for pairing in chosen)])
        left -= len(chosen)
    placed = ratings_of(comparisons)
    own, scale = placed.pop(model), sorted(whole[name] for name in whole if name != model)
    return float(np.interp(own, sorted(placed.values()), scale) - whole[model])


def main() -> None:
    warnings.simplefilter("ignore", EvaldfWarning)
    ladder = ev.read(OFFICIAL).comparisons.select(
        "task_id", "trial", "model_a", "model_b", "score_a", "margin"
    )
    whole = ratings_of(ladder)
    models = list(whole)[1:-1] * REPEATS
    rows = []
    for name, schedule in (("adaptive", adaptive_round), ("at random", at_random)):
        errors = [replay(ladder, whole, model, schedule, seed) for seed, model in enumerate(models)]
        rows.append((name, len(errors), float(np.sqrt(np.mean(np.square(errors))))))
    print_table(["Meetings chosen", "Placements", "RMS error (rating points)"], rows)


if __name__ == "__main__":
    main()
