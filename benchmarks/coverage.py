"""How often the 95% intervals hold the truth, on synthetic data whose truth is known.

Each cell's replications go through the public functions as one frame, grouped by `study`.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import special, stats

import evaldf as ev
from benchmarks.timing import print_table

Array = NDArray[Any]

TASKS = (10, 20, 50, 100, 200)
TRIALS = (1, 2, 3, 5)
RATES = (0.05, 0.1, 0.3, 0.5, 0.8, 0.95)
LIKENESS = (0.1, 0.5, 0.8)
"""The correlation between two trials of one task."""

N_MODELS, REACH, FORM, SEAT_BIAS = 30, 3, 2.0, 0.3
"""A ladder: each model meets those up to REACH places away; FORM is the spread of its answers."""


def tidy(values: Array, name: str = "success", **columns: object) -> pl.DataFrame:
    """An array of studies by tasks by trials, as a row an attempt."""
    study, task, _ = np.indices(values.shape, dtype=np.int32).reshape(3, -1)
    return pl.DataFrame({"study": study, "task_id": task, name: values.ravel(), **columns})


def covered(result: pl.DataFrame, truth: float | Array) -> Array:
    """Whether each interval holds the truth. A missing interval does not."""
    low, high = result["ci_low"].to_numpy(), result["ci_high"].to_numpy()
    return np.asarray((low <= truth) & (truth <= high))


def beta_shape(rate: float, likeness: float) -> tuple[float, float]:
    return rate * (1 / likeness - 1), (1 - rate) * (1 / likeness - 1)


def attempts(random: np.random.Generator, chance: Array, trials: int) -> Array:
    return random.random((*chance.shape, trials)) < chance[..., None]


def rate_coverage(tasks: int, trials: int, rate: float, likeness: float, studies: int) -> float:
    if trials == 1:  # Few enough outcomes to weigh them all exactly.
        wins = np.arange(tasks + 1)
        result = ev.success_rate(tidy((np.arange(tasks) < wins[:, None])[..., None]), by="study")
        return float(covered(result, rate) @ stats.binom.pmf(wins, tasks, rate))
    random = np.random.default_rng([tasks, trials, int(100 * rate), int(100 * likeness)])
    chance = random.beta(*beta_shape(rate, likeness), (studies, tasks))
    result = ev.success_rate(tidy(attempts(random, chance, trials)), by="study")
    return float(covered(result, rate).mean())


def false_alarms(tasks: int, trials: tuple[int, int], rate: float, studies: int) -> float:
    """How often `compare` finds a difference between two models of one true rate."""
    random = np.random.default_rng([tasks, *trials, int(100 * rate)])
    shared, *own = random.beta(*beta_shape(rate, 0.4), (3, studies, tasks))
    alike = random.random((studies, tasks)) < 0.6
    frame = pl.concat(
        tidy(attempts(random, np.where(alike, shared, chance), count), model=name)
        for name, chance, count in zip("ab", own, trials, strict=True)
    )
    p_values = ev.compare(frame, "a", "b", by="study")["p_value"].to_numpy()
    return float((p_values < 0.05).mean())


def ladder_coverage(scenarios: int, studies: int, **options: Any) -> tuple[float, float]:
    """The share of ratings covered, and of ladders whose rank ranges all hold."""
    random = np.random.default_rng(scenarios)
    strength = np.linspace(-2.5, 2.5, N_MODELS)
    a, b = np.array(
        [pair for pair in itertools.permutations(range(N_MODELS), 2) if np.ptp(pair) <= REACH]
    ).T
    names = pl.Series([f"model-{index:02}" for index in range(N_MODELS)])
    # One answer a model and scenario, which every opponent meets in both orders.
    answers = strength + random.normal(0, FORM, (studies, scenarios, N_MODELS))
    lead = answers[..., a] - answers[..., b] + SEAT_BIAS
    won = lead + random.logistic(size=lead.shape) > 0
    seats = {"model_a": a, "model_b": b}
    played = {seat: names.gather(np.resize(index, won.size)) for seat, index in seats.items()}
    result = ev.bradley_terry(tidy(won, "score_a", **played), by="study", **options)

    # The truth is what endless scenarios would give: the fit to each pair's exact chance.
    nodes, weights = np.polynomial.hermite_e.hermegauss(40)
    logits = (strength[a] - strength[b] + SEAT_BIAS)[:, None] + np.sqrt(2) * FORM * nodes
    exact = {"score_a": special.expit(logits) @ weights / weights.sum()}
    limit = pl.DataFrame({seat: names.gather(index) for seat, index in seats.items()} | exact)
    truth = ev.bradley_terry(limit, control=options.get("control", ()))
    result = result.join(truth.select("model", truth="rating", place="rank"), "model")
    holds = pl.col("place").is_between("rank_best", "rank_worst").fill_null(False).all()
    ranks = result.group_by("study").agg(holds)["place"].to_numpy()
    return float(covered(result, result["truth"].to_numpy()).mean()), float(ranks.mean())


def corrected_coverage(labelled: int, rate: float, mistakes: float, studies: int) -> float:
    """100 tasks of 3 trials, before a lenient judge whose mistakes cling to tasks."""
    random = np.random.default_rng([labelled, int(100 * rate), int(100 * mistakes)])
    truth = attempts(random, random.beta(*beta_shape(rate, 0.5), (studies, 100)), 3)
    slips = attempts(random, random.beta(*beta_shape(mistakes, 0.5), (studies, 100)), 3)
    judged = np.where(truth, random.random(truth.shape) > mistakes / 3, slips)
    trial = np.resize(np.arange(3), truth.size)
    sampled = random.random((studies, 300)).argsort(axis=1).ravel() < labelled
    people = tidy(truth, "value", trial=trial, judge="human").filter(sampled)
    frame = pl.concat([tidy(judged, "value", trial=trial, judge="judge"), people])
    return float(covered(ev.corrected_success_rate(frame, by="study"), rate).mean())


def other_coverage(tasks: int, studies: int) -> Iterator[tuple[str, float]]:
    random = np.random.default_rng(tasks)
    shape = beta_shape(0.7, 0.4)
    chance = random.beta(*shape, (studies, tasks))
    frame = tidy(attempts(random, chance, 5))

    def share(result: pl.DataFrame, truth: float) -> float:
        return float(covered(result, truth).mean())

    always, never = stats.beta.moment(3, *shape), stats.beta.moment(3, *shape[::-1])
    yield "`pass_at_k`, 3 of 5 trials", share(ev.pass_at_k(frame, 3, "study"), 1 - never)
    yield "`pass_all_k`, 3 of 5 trials", share(ev.pass_all_k(frame, 3, "study"), always)

    uneven = frame.filter(pl.int_range(pl.len()) % 5 <= pl.col("task_id") % 5)
    for weighting in ("attempt", "task"):
        result = ev.success_rate(uneven, "study", weighting=weighting)
        yield f"`success_rate`, 1 to 5 trials, by {weighting}", share(result, 0.7)
    small = tidy(random.random((studies, 5, 1)) < 0.9, benchmark="small")
    both = pl.concat([frame.with_columns(benchmark=pl.lit("large")), small])
    result = ev.success_rate(both, "study", weighting="benchmark")
    yield "`success_rate`, by benchmark, with one of 5 tasks", share(result, 0.8)

    scores = tidy(20 * chance[..., None] + random.normal(0, 2, (studies, tasks, 3)), "score")
    yield "`mean_score`, skewed, 3 trials", share(ev.mean_score(scores, "study"), 14)

    games = frame.select(
        "study", "task_id", model_a=pl.lit("a"), model_b=pl.lit("b"), score_a="success"
    )
    yield "`win_rate`, 5 verdicts a task", share(ev.win_rate(games, against="b", by="study"), 0.7)

    first = tidy(attempts(random, chance, 1), model="a")
    pair = pl.concat([first, tidy(attempts(random, 0.8 * chance, 1), model="b")])
    yield "`compare`, one trial", share(ev.compare(pair, "a", "b", by="study"), 0.14)


def rate_cells(
    tasks: Sequence[int], trials: Sequence[int], rates: Sequence[float], studies: int
) -> pl.DataFrame:
    """The coverage of `success_rate` in each cell of a grid."""
    cells = itertools.product(tasks, trials, rates, LIKENESS)
    rows = [(*cell, rate_coverage(*cell, studies)) for cell in cells]
    return pl.DataFrame(rows, ["tasks", "trials", "rate", "likeness", "coverage"], orient="row")


def percent(share: float) -> str:
    return f"{100 * share:.1f}"


def _print_rates() -> None:
    cells = rate_cells(TASKS, TRIALS, RATES, 2000)

    def summary(part: pl.DataFrame) -> str:
        coverage = part["coverage"].to_numpy()
        return f"{percent(coverage.mean())} ({percent(coverage.min())})"

    print(f"`success_rate`, mean (worst) over rates and correlations; overall {summary(cells)}\n")
    print_table(
        ["Tasks", *(f"{count} a task" for count in TRIALS)],
        ([n, *(summary(cells.filter(tasks=n, trials=count)) for count in TRIALS)] for n in TASKS),
    )


def _print_false_alarms() -> None:
    trials = ((1, 1), (2, 2), (5, 5), (1, 5))

    def worst(tasks: int, counts: tuple[int, int]) -> str:
        return percent(max(false_alarms(tasks, counts, rate, 5000) for rate in (0.5, 0.8, 0.95)))

    print("`compare`, true nulls rejected at 5%, worst over rates\n")
    print_table(
        ["Tasks", *(f"{a} and {b} trials" for a, b in trials)],
        ([tasks, *(worst(tasks, counts) for counts in trials)] for tasks in (10, 20, 50, 200)),
    )


def _print_ladders() -> None:
    methods: dict[str, tuple[int, dict[str, Any]]] = {
        "Default": (600, {}),
        '`control="position"`': (200, {"control": "position"}),
        "`bootstrap=50`": (100, {"bootstrap": 50}),
        "`cluster=None`": (200, {"cluster": None}),
    }
    print("`bradley_terry`\n")
    print_table(
        ["Errors", "Scenarios", "Ladders", "Ratings covered", "All rank ranges hold"],
        (
            [
                name,
                scenarios,
                studies,
                *map(percent, ladder_coverage(scenarios, studies, **options)),
            ]
            for name, (studies, options) in methods.items()
            for scenarios in (46, 10)
        ),
    )


def _print_others() -> None:
    sizes = (10, 30, 100)
    columns = [dict(other_coverage(tasks, 2000)) for tasks in sizes]
    print_table(
        ["Estimate", *(f"{tasks} tasks" for tasks in sizes)],
        ([name, *(percent(column[name]) for column in columns)] for name in columns[0]),
    )
    cases = list(itertools.product((0.5, 0.85), (0.05, 0.3)))
    print("`corrected_success_rate`\n")
    print_table(
        ["Labels", *(f"Rate {rate}, {slips:.0%} of failures passed" for rate, slips in cases)],
        (
            [n, *(percent(corrected_coverage(n, *case, 1000)) for case in cases)]
            for n in (20, 50, 150)
        ),
    )


def main() -> None:
    _print_rates()
    _print_false_alarms()
    _print_ladders()
    _print_others()


if __name__ == "__main__":
    main()
