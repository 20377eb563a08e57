"""Say what a leaderboard shows. Only a paired test can make a lead clear."""

from collections.abc import Iterator

import polars as pl

from evaldf.reporting import display, text
from evaldf.reporting.content import Finding
from evaldf.reporting.display import Row
from evaldf.reporting.parts.attempts import Attempts, Measure

IS_CLEAR = (pl.col("p_adjusted") < 0.05).fill_null(False)
PAIR_COLUMNS = pl.Schema(
    {"a": pl.String, "b": pl.String, "difference": pl.Float64, "p_adjusted": pl.Float64}
)


def findings(attempts: Attempts, pairs: pl.DataFrame) -> list[Finding]:
    """The findings, given the paired tests with the higher-placed model as `a`."""
    measure = attempts.measure
    rows = attempts.standings.drop_nulls(measure.quantity).to_dicts()
    if not rows:
        total = text.count(attempts.frame.height, "attempt")
        return [Finding(f"Nothing was graded, out of {total}.", "headline")]
    if len(rows) == 1 or pairs.is_empty():
        headline, details = _alone(rows[0], measure), []
    else:
        own = pairs.filter(pl.col("a") == pl.lit(rows[0]["model"], pl.String))
        headline, *details = _contest(rows, own.with_columns(clear=IS_CLEAR).to_dicts(), measure)
    return [
        Finding(headline, "headline"),
        *map(Finding, details),
        *(Finding(caveat, "caveat") for caveat in (*_unlike_tasks(attempts), *_ungraded(attempts))),
    ]


def _alone(row: Row, measure: Measure) -> str:
    name, figure = text.name(row["model"]), measure.show(row[measure.quantity])
    basis = f"{text.count(row['n'], 'graded attempt')} at {text.count(row['n_tasks'], 'task')}"
    span = display.interval(row["ci_low"], row["ci_high"], measure.show)
    claim = f"succeeds in {figure} of" if measure.is_rate else f"averages {figure} over"
    return f"{name} {claim} {basis}" + (f" (95% interval {span})." if span else ".")


def _contest(rows: list[Row], pairs: list[Row], measure: Measure) -> Iterator[str]:
    """Judge the first of `rows` by its own `pairs`."""
    name, best = text.name(rows[0]["model"]), rows[0][measure.quantity]
    figure, noun = measure.show(best), measure.title.lower()
    if not pairs:
        others = "the other model" if len(rows) == 2 else "any other model"
        yield (
            f"No lead can be shown: {name} has a {noun} of {figure}, "
            f"but shares no graded task with {others}."
        )
        return
    beaten = [pair for pair in pairs if pair["clear"] and pair["difference"] > 0]
    if len(beaten) == len(rows) - 1:
        rival = min(beaten, key=lambda pair: pair["difference"])
        everyone = f", clear of all {len(beaten)} other models" if len(beaten) > 1 else ""
        yield f"{name} leads with a {noun} of {figure}{everyone}. {_versus(rival, measure)}"
        return
    unbeaten = [pair for pair in pairs if pair not in beaten]
    rival = min(
        unbeaten or pairs,
        key=lambda pair: (pair["difference"] > 0) - pair["clear"] * bool(unbeaten),
    )
    level = [text.name(row["model"]) for row in rows if abs(row[measure.quantity] - best) < 1e-12]
    holders = f"{name} has" if len(level) == 1 else f"{text.listing(level)} share"
    versus = _versus(rival, measure, "It" if len(level) == 1 else name)
    yield f"No clear leader. {holders} the highest {noun}, {figure}. {versus}"
    if beaten and unbeaten:
        behind = text.listing([text.name(pair["b"]) for pair in beaten])
        yield f"{name} is clearly ahead of {behind}."
    if len(unclear := [text.name(pair["b"]) for pair in pairs if not pair["clear"]]) > 1:
        yield f"The data cannot tell {name} from {text.listing(unclear)}."


def _versus(pair: Row, measure: Measure, subject: str = "It") -> str:
    rival, difference = text.name(pair["b"]), pair["difference"]
    tasks = text.count(pair["n_tasks"], "shared task")
    if abs(difference) < 1e-12:
        return f"{subject} is level with {rival} on {tasks}."
    side = "ahead of" if difference > 0 else "behind"
    gap = f"{subject} is {measure.gap(difference)} {side} {rival}"
    p = "" if pair["p_adjusted"] is None else f" ({text.p_value(pair['p_adjusted'])})"
    if pair["clear"]:
        return f"{gap} on {tasks}{p}."
    return f"{gap}, but {tasks} cannot tell them apart{p}."


def _unlike_tasks(attempts: Attempts) -> Iterator[str]:
    graded = attempts.graded.select("model", "task_id").unique()
    models, total = graded["model"].n_unique(), graded["task_id"].n_unique()
    common = int((graded["task_id"].unique_counts() == models).sum())
    if common < total:
        yield (
            f"The models were graded on different tasks: {common:,} of {total:,} are common to all. "
            f"Each {attempts.measure.title.lower()} covers a model's own tasks, so they are not "
            "like for like; leads and ranks rest on the tasks that two models share."
        )


def _ungraded(attempts: Attempts) -> Iterator[str]:
    rows = attempts.standings.filter(pl.col("n_ungraded") > 0)
    if rows.is_empty():
        return
    lost, total = int(rows["n_ungraded"].sum()), attempts.frame.height
    rows = rows.sort("n_ungraded", descending=True, maintain_order=True)
    whose = [f"{n:,} of {text.name(model)}" for model, n in rows["model", "n_ungraded"].rows()]
    detail = f" ({text.listing(whose)})" if attempts.standings.height > 1 else ""
    verb = "is" if lost == 1 else "are"
    sentence = f"{lost:,} of {total:,} attempts {verb} ungraded and left out{detail}."
    yield sentence + (_if_failed(attempts) if attempts.measure.is_rate else "")


def _if_failed(attempts: Attempts) -> str:
    """What counting ungraded attempts as failures does to the model that it hurts most."""
    strict = attempts.measure.estimate(
        attempts.frame.with_columns(pl.col("success").fill_null(False)), ["model"]
    )
    both = attempts.standings.join(strict, on="model", suffix="_strict").drop_nulls("success_rate")
    fall = pl.col("success_rate") - pl.col("success_rate_strict")
    worst = both.filter(fall > 0).sort(fall, "model", descending=[True, False])
    if worst.is_empty():
        return ""
    model, before, after = worst["model", "success_rate", "success_rate_strict"].row(0)
    return (
        f" If ungraded meant failed, {text.name(model)} would fall "
        f"from {text.percent(before)} to {text.percent(after)}."
    )
