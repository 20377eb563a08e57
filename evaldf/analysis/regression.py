"""Test a candidate against a baseline on every benchmark, each by its own measure and direction."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import polars as pl

from evaldf.analysis.differences import holm
from evaldf.analysis.inputs import Names, as_names
from evaldf.analysis.measures import directions, main_value, measures
from evaldf.analysis.paired import compare
from evaldf.analysis.rates import Ungraded, Weighting
from evaldf.analysis.ungraded import refuse_failures_as_zero
from evaldf.errors import InputError
from evaldf.frames import Evals
from evaldf.wording import listing


@dataclass(frozen=True)
class Yardstick:
    """What is compared on one benchmark."""

    value: str
    lower_is_better: bool


class PairedTest(NamedTuple):
    """What a row of `find_regressions` found, without the columns of its group."""

    a: str
    b: str
    mean_a: float | None
    mean_b: float | None
    difference: float | None
    ci_low: float | None
    ci_high: float | None
    p_value: float | None
    p_adjusted: float | None
    n_tasks: int
    n_unpaired: int
    verdict: Literal["better", "worse", "unclear", "untested"]
    value: str
    lower_is_better: bool
    n_benchmarks: int | None = None
    """Only where benchmarks are pooled."""


def yardsticks(
    outcomes: pl.LazyFrame, runs: pl.LazyFrame, value: str | None, lower_is_better: bool | None
) -> dict[str | None, Yardstick]:
    """By benchmark: `value`, else its main measure; and the direction given, else the stored."""
    known = runs.select("benchmark", "higher_is_better").unique().collect()
    found = {}
    for benchmark, main in measures(outcomes).items():
        higher = directions(known.filter(pl.col("benchmark").eq_missing(benchmark)), value or main)
        if len(higher) > 1 and lower_is_better is None:
            raise InputError(
                f"The runs of {benchmark} disagree on whether a higher score is better, so they "
                "may hold different measures. Read them apart, or say which way is better."
            )
        lower = higher == {False} if lower_is_better is None else lower_is_better
        found[benchmark] = Yardstick(value or main, lower)
    return found


def with_one_column(
    outcomes: pl.LazyFrame, measured: dict[str | None, Yardstick]
) -> tuple[pl.LazyFrame, str]:
    """The outcomes, and the one column that holds each benchmark's value."""
    values = {benchmark: each.value for benchmark, each in measured.items()}
    if len(columns := set(values.values())) == 1:
        return outcomes, columns.pop()
    return outcomes.with_columns(score=main_value(values)), "score"


def find_regressions(
    evals: Evals[Any],
    a: str,
    b: str,
    *,
    on: str = "model",
    value: str | None = None,
    lower_is_better: bool | None = None,
    ungraded: Ungraded = "drop",
    weighting: Weighting = "task",
    by: Names = (),
    level: float = 0.95,
    cluster: Names = "task_id",
    pool: Names = (),
) -> pl.DataFrame:
    """`compare` on each benchmark, judged together so that many raise no more false alarms.

    Returns:
        The columns of `compare`, then `p_adjusted`, `verdict` (`better`, `worse`, `unclear` or
        `untested`), `value` and `lower_is_better`.
    """
    measured = yardsticks(evals.outcomes.lazy(), evals.runs.lazy(), value, lower_is_better)
    if not measured:
        raise InputError("These files hold no attempts, so there is nothing to test. See a report.")
    is_pooled = "benchmark" in (weighting, *as_names(pool))
    if is_pooled and len(set(measured.values())) > 1:
        kinds = (f"{name} ({_describe(each)})" for name, each in sorted(measured.items(), key=str))
        raise InputError(f"Benchmarks of unlike measures cannot be pooled: {listing(kinds, 8)}.")
    outcomes, column = with_one_column(evals.outcomes.lazy(), measured)
    options: dict[str, Any] = {"by": by, "level": level, "cluster": cluster, "pool": pool}
    tests = compare(
        outcomes, a, b, on=on, value=column, ungraded=ungraded, weighting=weighting, **options
    )
    if ungraded == "fail":
        inverted = [name for name, each in measured.items() if each.lower_is_better]
        chosen = pl.Series(inverted, dtype=pl.String).implode()
        attempts = outcomes.filter(pl.col("benchmark").is_in(chosen, nulls_equal=True))
        refuse_failures_as_zero(attempts, pl.col(column))
    if not tests["n_tasks"].sum():
        raise InputError(f"{a} and {b} have no shared task that was graded for both.")
    names = tests["benchmark"] if "benchmark" in tests else [next(iter(measured))] * tests.height
    lower = pl.Series("lower_is_better", [measured[name].lower_is_better for name in names])
    adjusted = pl.col("p_adjusted")
    verdict = (
        pl.when(adjusted.is_null())
        .then(pl.lit("untested"))
        .when(adjusted >= 1 - level)
        .then(pl.lit("unclear"))
        .when((pl.col("difference") > 0) == lower)
        .then(pl.lit("worse"))
        .otherwise(pl.lit("better"))
    )
    return tests.with_columns(p_adjusted=holm(pl.col("p_value"))).with_columns(
        verdict=verdict,
        value=pl.Series([measured[name].value for name in names]),
        lower_is_better=lower,
    )


def _describe(yardstick: Yardstick) -> str:
    return yardstick.value + ", lower is better" * yardstick.lower_is_better
