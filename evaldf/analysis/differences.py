"""Tests and intervals for a mean of paired differences."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from evaldf.analysis import intervals
from evaldf.analysis.inputs import Rows


def summarise_differences(
    pairs: pl.DataFrame, rows: Rows, keys: Sequence[str], level: float
) -> pl.DataFrame:
    """A row a group: `mean_a`, `mean_b`, `difference`, its interval, `se`, `p_value`, `n_tasks`.

    `pairs` has a row a task, with `difference`, `_fractional`, and `mean_` and `n_` of each side.
    """
    difference, n_a, n_b = pl.col("difference"), pl.col("n_a"), pl.col("n_b")
    n, passes = n_a + n_b, pl.col("mean_a") * n_a + pl.col("mean_b") * n_b
    sums = {
        "_a_ahead": difference > 0,
        "_b_ahead": difference < 0,
        "_squares": difference**2,
        "_not_a_flip": (n_a != n_b) | ~difference.abs().is_in([0.0, 1.0]),
        # The variance of a task's difference if its passes were dealt to the sides at random.
        "_dealt": (n_a != n_b) * passes * (n - passes) / ((n - 1) * n_a * n_b),
    }
    pairs = pairs.with_columns(_total=difference, _weight=1.0, _spread=1.0, **sums)
    means = intervals.clustered_mean(
        pairs, rows, keys, sums=[*sums, "_fractional", "mean_a", "mean_b"]
    )
    return means.select(
        *keys,
        pl.col("mean_a", "mean_b") / pl.col("_tasks"),
        difference="_mean",
        se=pl.col("_variance").sqrt(),
        n_tasks="_tasks",
        **_inference(means, level),
    )


def holm(p_values: pl.Expr) -> pl.Expr:
    """Holm's (1979) adjustment of one family of p-values. Nulls are not counted as tests."""
    order = p_values.arg_sort(nulls_last=True)
    scaled = p_values.gather(order) * (p_values.count().cast(pl.Int64) - pl.int_range(pl.len()))
    return scaled.cum_max().clip(upper_bound=1).gather(order.arg_sort())


def _inference(means: pl.DataFrame, level: float) -> dict[str, pl.Expr]:
    from scipy.special import bdtr, stdtr

    mean, variance, tasks = pl.col("_mean"), pl.col("_variance"), pl.col("_tasks")
    pass_fail = pl.col("_fractional") == 0
    exact = pass_fail & (pl.col("_not_a_flip") == 0) & (tasks == pl.col("_clusters"))
    # With fewer trials on one side the differences are skewed, and their spread understates.
    floor = pl.when(pass_fail & (pl.col("_dealt") > 0)).then(pl.col("_dealt") / tasks**2)
    se, freedom = pl.max_horizontal(variance, floor).sqrt(), pl.col("_fewest") - 1

    t, degrees = means.select(mean.abs() / se, freedom.clip(lower_bound=1)).to_numpy().T
    student = pl.lit(pl.Series(2 * stdtr(degrees, -t), nan_to_null=True))
    ahead, behind = means.select("_a_ahead", "_b_ahead").cast(pl.Int64).to_numpy().T
    mcnemar = pl.lit(pl.Series(2 * bdtr(np.minimum(ahead, behind), ahead + behind, 0.5)))
    # No reshuffling of the sides can beat the chance that every changed task leans one way.
    changed = pl.min_horizontal(pl.col("_a_ahead") + pl.col("_b_ahead"), "_clusters")
    unanimous = 2 * 0.5 ** changed.cast(pl.Float64)
    p_value = (
        pl.when(exact)
        .then(mcnemar)
        .when(se.is_null())
        .then(pl.when(mean == 0).then(1.0).otherwise(unanimous))
        .when(pass_fail)
        .then(pl.max_horizontal(student, unanimous))
        .otherwise(student)
    )
    bounds = intervals.either(
        exact | (pass_fail & se.is_null()),
        _bonett_price(mean, pl.col("_squares") / tasks, pl.col("_fewest"), level),
        intervals.student(mean, se, freedom, level),
    )
    bounds = intervals.either(pass_fail, {end: x.clip(-1, 1) for end, x in bounds.items()}, bounds)
    results = {"p_value": p_value.clip(upper_bound=1), **bounds}
    return {name: pl.when(pl.col("_clusters") > 1).then(x) for name, x in results.items()}


def _bonett_price(mean: pl.Expr, square: pl.Expr, n: pl.Expr, level: float) -> dict[str, pl.Expr]:
    """Bonett and Price's (2012) bounds: Wald's, with one flip added each way."""
    centre = n * mean / (n + 2)
    se = (((n * square + 2) / (n + 2) - centre**2) / (n + 2)).sqrt()
    radius = intervals.z_quantile(level) * se
    return {"ci_low": centre - radius, "ci_high": centre + radius}
