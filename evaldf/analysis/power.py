"""How many tasks a comparison needs, after Miller (2024)."""

import math
from statistics import NormalDist
from typing import Any

import polars as pl

from evaldf.analysis.inputs import Frame, Names, check_share
from evaldf.analysis.intervals import z_quantile
from evaldf.analysis.paired import compare
from evaldf.errors import InputError


def tasks_needed(
    difference: float,
    *,
    variance: float,
    trial_variance: float = 0.0,
    trials: int = 1,
    power: float = 0.8,
    level: float = 0.95,
) -> int:
    """The number of shared tasks with which `compare` would detect a true `difference`.

    Args:
        difference: The gap to detect, such as 0.03 for three points of success rate.
        variance: The variance over tasks of the two sides' difference. `detectable_difference`
            measures it on a pilot. With one pass or fail a task, it is about the share that flip.
        trial_variance: The variance between one side's tries at a task, if `variance` leaves
            that out.
        trials: Each side's tries at a task.
        power: The chance of detecting the difference.
        level: One less the test's two-sided significance level.

    Examples:
        >>> tasks_needed(0.03, variance=1 / 9)
        969
    """
    if not 0 < abs(difference) < math.inf:
        raise InputError(f"`difference` must be a number other than 0; got {difference}.")
    if variance is None or trials < 1 or min(variance, trial_variance) < 0:
        raise InputError("The variances must be 0 or more, and `trials` at least 1.")
    total = variance + 2 * trial_variance / trials
    if not 0 < total < math.inf:
        raise InputError(f"The variance of a task's difference must be above 0; got {total}.")
    return max(2, math.ceil(_errors_apart(power, level) ** 2 * total / difference**2))


def detectable_difference(
    outcomes: Frame,
    a: Any,
    b: Any,
    *,
    on: str = "model",
    value: str = "success",
    power: float = 0.8,
    by: Names = (),
    level: float = 0.95,
    cluster: Names = "task_id",
    pool: Names = (),
) -> pl.DataFrame:
    """The smallest true gap between `a` and `b` that data like this detects with chance `power`.

    The other arguments are those of `compare`.

    Returns:
        A row a group: `a`, `b`, `detectable_difference`, the `variance` to give `tasks_needed`,
        and `n_tasks`.
    """
    errors = _errors_apart(power, level)
    result = compare(outcomes, a, b, on=on, value=value, by=by, cluster=cluster, pool=pool)
    return result.select(
        *result.columns[: result.columns.index("b") + 1],
        detectable_difference=errors * pl.col("se"),
        variance=pl.col("se") ** 2 * pl.col("n_tasks"),
        n_tasks="n_tasks",
    )


def _errors_apart(power: float, level: float) -> float:
    """How many standard errors a true difference must span."""
    check_share("power", power)
    check_share("level", level)
    if power <= 1 - level:
        raise InputError(f"`power` must be above the test's false alarm rate; got {power}.")
    return z_quantile(level) + NormalDist().inv_cdf(power)
