"""Success rates and mean scores."""

from typing import Literal, get_args

import polars as pl

from evaldf.analysis import intervals
from evaldf.analysis.inputs import (
    INTERVAL,
    Frame,
    Names,
    Rows,
    Schema,
    as_names,
    check_choice,
    check_share,
    collect,
    prepare,
)
from evaldf.analysis.tasks import reduce_tasks

Ungraded = Literal["drop", "fail"]
Weighting = Literal["attempt", "task", "benchmark"]

COUNTS: Schema = {"n": pl.Int64, "n_tasks": pl.Int64, "n_ungraded": pl.Int64}
ATTEMPT_COLUMNS = ("model", "run", "task_id", "status")

_SUMS = ("_n", "_ungraded", "_fractional")


def success_rate(
    outcomes: Frame,
    by: Names = "model",
    *,
    ungraded: Ungraded = "drop",
    weighting: Weighting = "attempt",
    level: float = 0.95,
    cluster: Names = "task_id",
    pool: Names = (),
) -> pl.DataFrame:
    """Estimate each group's chance of success on tasks like these.

    The interval is Wilson's on the effective sample size, so that repeats of a task count for
    only as much as they add. At one attempt a task it is the plain Wilson interval.

    Args:
        outcomes: A row an attempt, with `success`: true or false, 1 or 0, or null if ungraded.
        by: The columns that define a group. A list column groups by each element.
        ungraded: `"drop"` leaves ungraded attempts out; `"fail"` counts them as failures.
        weighting: What counts equally: each attempt, each task, or each benchmark.
        level: The interval's coverage.
        cluster: The columns whose rows are not independent, within a benchmark.
        pool: Which of `benchmark`, `judge`, `criterion` and `run` to pool on purpose.

    Returns:
        A row a group: `success_rate`, `ci_low`, `ci_high`, `n` (attempts counted), `n_tasks`
        and `n_ungraded`. The first three are null if nothing was graded.
    """
    returns: Schema = {"success_rate": pl.Float64, **INTERVAL, **COUNTS}
    rows = _attempts(outcomes, "success", returns, by, weighting, cluster, pool)
    rows = rows.with_columns(_value=rows.passes("success"))
    means = _means(rows, weighting, level, ungraded)
    bounds = intervals.wilson(pl.col("_mean"), pl.col("_size"), level)
    return rows.finish(means.with_columns(success_rate="_mean", **bounds))


def mean_score(
    frame: Frame,
    by: Names = "model",
    *,
    value: str = "score",
    weighting: Weighting = "attempt",
    level: float = 0.95,
    cluster: Names = "task_id",
    pool: Names = (),
) -> pl.DataFrame:
    """Estimate each group's mean of a numeric column, with an error clustered by task.

    The interval is Student's, or that of `success_rate` where every value is 0 or 1.

    Args:
        frame: A row an attempt or a mark, such as `outcomes` or `scores`.
        by: The columns that define a group. A list column groups by each element.
        value: The column to average: `"value"` for `scores`, or `"cost"`, `"seconds"`, and so on.
        weighting: What counts equally: each attempt, each task, or each benchmark.
        level: The interval's coverage.
        cluster: The columns whose rows are not independent, within a benchmark.
        pool: Which of `benchmark`, `judge`, `criterion` and `run` to pool on purpose.

    Returns:
        A row a group: `mean_score`, `ci_low`, `ci_high`, `se`, `n`, `n_tasks` and
        `n_ungraded`. `se` is null unless there are two tasks whose means differ.
    """
    returns: Schema = {"mean_score": pl.Float64, **INTERVAL, "se": pl.Float64, **COUNTS}
    rows = _attempts(frame, value, returns, by, weighting, cluster, pool)
    rows = rows.with_columns(_value=rows.number(value))
    mean, se = pl.col("_mean"), pl.col("_variance").sqrt()
    bounds = intervals.either(
        (pl.col("_fractional") == 0) & (pl.col("_clusters") > 1),
        intervals.wilson(mean.clip(0, 1), pl.col("_size"), level),
        intervals.student(mean, se, pl.col("_freedom"), level),
    )
    means = _means(rows, weighting, level, "drop")
    return rows.finish(means.with_columns(mean_score=mean, se=se, **bounds))


def attempts_counted(rows: Rows, ungraded: Ungraded) -> pl.Expr:
    """A task's `_n`, with its ungraded attempts if those count as failures."""
    check_choice("ungraded", ungraded, get_args(Ungraded))
    n = pl.col("_n")
    return n if ungraded == "drop" else n + pl.col("_ungraded") * ~_has_no_pass_mark(rows)


def _has_no_pass_mark(rows: Rows) -> pl.Expr:
    """Whether a benchmark was graded and yet has no value, as EQ-Bench has no `success`."""
    if not rows.present("status"):
        return pl.lit(False)
    benchmark = rows.text("benchmark") if rows.present("benchmark") else pl.lit("")
    unmarked = (rows.text("status") == "graded").any() & (pl.col("_value").count() == 0)
    found = collect(rows.frame.group_by(name=benchmark).agg(unmarked=unmarked).filter("unmarked"))
    return benchmark.is_in(found["name"].implode(), nulls_equal=True)


def _attempts(
    frame: Frame,
    value: str,
    returns: Schema,
    by: Names,
    weighting: Weighting,
    cluster: Names,
    pool: Names,
) -> Rows:
    check_choice("weighting", weighting, get_args(Weighting))
    over = ["benchmark"] if weighting == "benchmark" else []
    rows = prepare(
        frame,
        needs=[value, *over],
        uses=ATTEMPT_COLUMNS,
        returns=returns,
        by=by,
        cluster=cluster,
        pool=[*as_names(pool), *over],
    )
    if not rows.cluster and weighting != "task" and "task_id" not in (value, *rows.keys):
        # The caller calls the attempts independent, so they are not gathered into tasks.
        return rows.with_frame(rows.frame.drop("task_id", strict=False))
    return rows


def _means(rows: Rows, weighting: Weighting, level: float, ungraded: Ungraded) -> pl.DataFrame:
    """A row a group, with `_mean`, `_variance`, its `_freedom`, a rate's `_size`, and counts."""
    check_share("level", level)
    keys = rows.present(*rows.keys, "benchmark") if weighting == "benchmark" else rows.keys
    counted = attempts_counted(rows, ungraded)

    def summarise(tasks: pl.DataFrame) -> pl.DataFrame:
        tasks = tasks.with_columns(counted)
        if weighting == "task":
            tasks = intervals.by_task(tasks, pl.col("_total") / pl.col("_n"), pl.col("_n"))
        else:
            tasks = intervals.by_attempt(tasks)
        return intervals.clustered_mean(tasks, rows, keys, sums=_SUMS)

    means = reduce_tasks(rows, summarise).with_columns(
        _size=intervals.effective_size(level), _freedom=pl.col("_fewest") - 1
    )
    if weighting == "benchmark":
        means = _over_benchmarks(means, rows.keys)
    return means.with_columns(n="_n", n_tasks="_tasks", n_ungraded="_ungraded")


def _over_benchmarks(means: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    """Average the benchmarks' means. The benchmarks are fixed; only their tasks are sampled."""
    mean, variance, size = pl.col("_mean"), pl.col("_variance"), pl.col("_size")
    overall, count = mean.mean(), mean.count().cast(pl.Float64)
    # A small benchmark at 0% or 100% is not free of error, so its rate is drawn toward the rest.
    rate = (mean * size + overall) / (size + 1)
    rate_size = overall * (1 - overall) * count**2 / (rate * (1 - rate) / size).sum()
    estimable = (pl.col("_clusters") != 1).all() & (variance.sum() > 0)
    return means.group_by(keys).agg(
        pl.col("_clusters", "_tasks", *_SUMS).sum(),
        _mean=overall,
        _variance=pl.when(estimable).then(variance.sum() / count**2),
        _freedom=variance.sum() ** 2 / (variance**2 / pl.col("_freedom")).sum(),  # Satterthwaite
        _size=rate_size.fill_nan(count**2 / (1 / size).sum()),
    )
