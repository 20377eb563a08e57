"""Place new models on a simulated ladder with each schedule, and compare the errors.

The constants are fitted to EQ-Bench 3's public ladder of April 2025. That has 27 models and 45
scenarios, of which 19 are analysis. The first seat scores 0.71 in role-play and 0.36 in analysis.
Role-play margins average 17 plus signs, and tell about a tenth more than the winner alone. An
analysis verdict tells nearly twice as much as a role-play one. Verdicts on one transcript correlate
by 0.19. Here, 26 incumbents are placed one by one on the official schedule, and each newcomer then
meets that same ladder on both schedules.

Unlike real ones, these models are as good at analysis as at role-play, and none wins by wider
margins than its strength explains. `adaptive_replay` uses real verdicts.

Each solver has its own scale, so a rating is turned into a strength by interpolating between the
incumbents' ratings and their true strengths, both sorted. The error is then that of the place
alone, and no solver is charged for a scale that is not linear.
"""

import argparse
import multiprocessing
import os
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import polars as pl

from benchmarks.timing import print_table
from evaldf.analysis import bradley_terry, eqbench_elo
from evaldf.eqbench.adaptive import adaptive_round
from evaldf.eqbench.schedules import Field, Pairing, Position, official_round
from evaldf.errors import EvaldfWarning

SCENARIOS = [*map(str, range(1, 26)), *map(str, range(401, 421))]
INCUMBENTS = 26
STRENGTH_SD, SCENARIO_SD = 3.0, 1.0
SEAT_BIAS = {"role-play": 1.55, "analysis": -0.75}
VERDICT_SD = {"role-play": 1.8, "analysis": 1.05}
COLUMNS = {
    "task_id": pl.String,
    "trial": pl.Int64,
    "model_a": pl.String,
    "model_b": pl.String,
    "score_a": pl.Float64,
    "margin": pl.Float64,
}
OFFICIAL, OFFICIAL_REFITTED, ADAPTIVE = (
    "official schedule, official solver",
    "official schedule, Bradley-Terry",
    "adaptive schedule, Bradley-Terry",
)


class World:
    """Synthetic models, and a judge who gives the same verdict whichever schedule asks."""

    def __init__(self, seed: int) -> None:
        self.random = np.random.default_rng(seed)
        self.strength: dict[str, float] = {}
        self._on_scenario: dict[tuple[str, str], float] = {}
        self._verdicts: dict[tuple[str, str, str], tuple[object, ...]] = {}

    def add_model(self) -> str:
        name = f"synthetic-{len(self.strength):03}"
        self.strength[name] = self.random.normal(0, STRENGTH_SD)
        for scenario in SCENARIOS:
            self._on_scenario[name, scenario] = self.random.normal(self.strength[name], SCENARIO_SD)
        return name

    def judge(self, model: str, pairings: list[Pairing]) -> pl.DataFrame:
        rows = [
            self._verdict(a, b, scenario)
            for opponent, scenario, _ in pairings
            for a, b in ((model, opponent), (opponent, model))
        ]
        return pl.DataFrame(rows, schema=COLUMNS, orient="row")

    def _verdict(self, a: str, b: str, scenario: str) -> tuple[object, ...]:
        if (a, b, scenario) not in self._verdicts:
            kind = "analysis" if int(scenario) >= 400 else "role-play"
            lead = self._on_scenario[a, scenario] - self._on_scenario[b, scenario]
            seen = self.random.normal(lead + SEAT_BIAS[kind], VERDICT_SD[kind])
            size = min(max(round(self.random.normal(12.5 + 2 * abs(seen), 6)), 1), 40)
            size = 1 if kind == "analysis" else size
            self._verdicts[a, b, scenario] = (scenario, 1, a, b, seen > 0, size * np.sign(seen))
        return self._verdicts[a, b, scenario]


def place_officially(world: World, field: Field) -> pl.DataFrame:
    comparisons, position = field.comparisons, Position()
    while True:
        pairings, position = official_round(
            Field(field.model, field.possible, comparisons), position
        )
        if not pairings:
            return comparisons
        comparisons = pl.concat([comparisons, world.judge(field.model, pairings)])


def place_adaptively(world: World, field: Field, calls: int) -> pl.DataFrame:
    comparisons, limit = field.comparisons, field.comparisons.height + calls
    while most := (limit - comparisons.height) // 2:
        pairings = adaptive_round(Field(field.model, field.possible, comparisons), most)
        comparisons = pl.concat([comparisons, world.judge(field.model, pairings)])
    return comparisons


def field_for(model: str, opponents: list[str], comparisons: pl.DataFrame) -> Field:
    possible = [Pairing(opponent, scenario, 1) for opponent in opponents for scenario in SCENARIOS]
    return Field(model, possible, comparisons)


def errors(world: World, model: str, ratings: pl.DataFrame) -> tuple[float, int]:
    """The error in strength, whose spread is `STRENGTH_SD`, and in places on the ladder."""
    rating = dict(ratings.iter_rows())
    own, truth = rating.pop(model), world.strength[model]
    rated, true = np.sort(list(rating.values())), np.sort([world.strength[m] for m in rating])
    estimate = np.interp(own, rated, true)
    places = abs(int((rated > own).sum()) - int((true > truth).sum()))
    return float(estimate - np.clip(truth, true[0], true[-1])), places


def covers(world: World, model: str, fitted: pl.DataFrame) -> bool | None:
    """Whether the interval holds the rating that the others' put on the model's true strength."""
    bounded = fitted.filter(pl.col("flag").is_null())
    own, others = bounded.filter(model=model), bounded.filter(pl.col("model") != model)
    if own.is_empty():
        return None
    line = np.polyfit([world.strength[name] for name in others["model"]], others["rating"], 1)
    right = float(np.polyval(line, world.strength[model]))
    return own.select(pl.lit(right).is_between("ci_low", "ci_high")).item()


def simulate(seed: int, newcomers: int) -> list[tuple[object, ...]]:
    warnings.simplefilter("ignore", EvaldfWarning)
    world = World(seed)
    incumbents, ladder = [world.add_model()], pl.DataFrame(schema=COLUMNS)
    while len(incumbents) < INCUMBENTS:
        ladder = place_officially(world, field_for(model := world.add_model(), incumbents, ladder))
        incumbents.append(model)
    rows = []
    for _ in range(newcomers):
        field = field_for(model := world.add_model(), incumbents, ladder)
        official = place_officially(world, field)
        calls = official.height - ladder.height
        elo = eqbench_elo(official).select("model", "elo")
        rows.append((seed, OFFICIAL, calls, *errors(world, model, elo), None))
        adaptive = place_adaptively(world, field, calls // 4)
        for method, comparisons in ((OFFICIAL_REFITTED, official), (ADAPTIVE, adaptive)):
            fitted, calls = bradley_terry(comparisons), comparisons.height - ladder.height
            missed_by = errors(world, model, fitted.select("model", "rating"))
            rows.append((seed, method, calls, *missed_by, covers(world, model, fitted)))
    return rows


def print_ratio(results: pl.DataFrame) -> None:
    """Placements on one ladder share its errors, so the bootstrap draws whole ladders."""
    squares = results.group_by("method", "ladder").agg(pl.col("error").pow(2).sum()).sort("ladder")
    official, adaptive = (
        squares.filter(method=m)["error"].to_numpy() for m in (OFFICIAL, ADAPTIVE)
    )
    draws = np.random.default_rng(0).integers(len(official), size=(2000, len(official)))
    ratios = np.sqrt(adaptive[draws].sum(axis=1) / official[draws].sum(axis=1))
    ratio, (low, high) = (
        np.sqrt(adaptive.sum() / official.sum()),
        np.quantile(ratios, [0.025, 0.975]),
    )
    print(f"RMS error, adaptive over official: {ratio:.3f} (95% interval {low:.3f} to {high:.3f}).")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ladders", type=int, default=40)
    parser.add_argument("--newcomers", type=int, default=30, help="for each ladder")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    seeds = range(options.seed, options.seed + options.ladders)
    # In the workers, which have a core each.
    os.environ.update(POLARS_MAX_THREADS="1", OMP_NUM_THREADS="1")
    rows = []
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        ladders = pool.map(partial(simulate, newcomers=options.newcomers), seeds)
        for done, placements in enumerate(ladders, start=1):
            rows += placements
            print(f"Ladder {done} of {len(seeds)}", file=sys.stderr)
    columns = ["ladder", "method", "calls", "error", "places", "covered"]
    results = pl.DataFrame(rows, columns, orient="row")
    table = results.group_by("method", maintain_order=True).agg(
        pl.len(),
        pl.col("calls").mean(),
        pl.col("error").pow(2).mean().sqrt(),
        pl.col("places", "covered").mean(),
    )
    measures = ["Judge calls", "RMS error (strength)", "Mean error (places)", "Coverage"]
    print_table(["Method", "Placements", *measures], table.iter_rows())
    print_ratio(results)


if __name__ == "__main__":
    main()
