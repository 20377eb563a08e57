"""Where models fail: results by the metadata that varies, and the hardest tasks."""

from collections.abc import Callable, Iterator

import polars as pl

from evaldf.analysis.inputs import KEPT_APART
from evaldf.frames import SCHEMAS
from evaldf.reporting import display, text
from evaldf.reporting.content import Chart, Finding, Part
from evaldf.reporting.display import Cell, Column
from evaldf.reporting.parts.attempts import Attempts
from evaldf.reporting.parts.matrix import long_form, matrix

_MOST_FACTORS = 6
_MOST_LEVELS = 20
_MOST_NAMED_LEVELS = 60
_HARDEST = 10
_PROMPT_CHARACTERS = 160


def breakdowns(attempts: Attempts, by: list[str]) -> Part:
    """The main figure by each column in `by`, then by the properties of tasks that vary."""
    frame, measure = attempts.frame, attempts.measure
    asked = [c for c in by if c in frame.columns and frame[c].count()]
    part = Part("Breakdowns")
    results, gaps = [], []
    for factor in dict.fromkeys([*asked, *_factors(attempts)]):
        columns = [*attempts.keys, "model", "task_id", measure.column]
        rows = frame.select(*columns, level=factor)
        known = rows.drop_nulls("level")
        cells = measure.estimate(known, ["model", "level"]).drop_nulls("level")
        overall = measure.estimate(known, ["level"]).drop_nulls(["level", measure.quantity])
        if overall.is_empty():
            continue
        title = f"By {text.name(factor)}"
        missing = rows.height - known.height
        table = matrix(
            title,
            cells,
            ("level", factor),
            measure.quantity,
            measure.show,
            attempts.standings["model"].to_list(),
            scale=measure.scale(cells[measure.quantity]),
            note=f"Leaves out {text.count(missing, 'attempt')} with no value." if missing else "",
        )
        if factor in asked:
            part.tables.append(table)
        else:
            part.details.append(table)
        if not results and overall.height <= _MOST_LEVELS:
            named = cells.rename({"level": factor} if factor not in cells.columns else {})
            part.charts.append(Chart("grouped", named, title, on_page=False))
        results.append(long_form(cells, factor))
        if factor not in SCHEMAS["outcomes"]:
            gaps += _gap(overall, factor, attempts)
    if results:
        part.frames["breakdowns"] = pl.concat(results)
        part.findings = [finding for _, finding in sorted(gaps, key=lambda gap: -gap[0])[:1]]
    return part


def hardest_tasks(attempts: Attempts, tasks: Callable[[], pl.LazyFrame]) -> Part:
    """The tasks with the lowest figure over all models, if tasks were tried more than once."""
    measure, graded = attempts.measure, attempts.graded
    part = Part("Hardest tasks")
    if not 1 < graded["task_id"].n_unique() < graded.height:
        return part
    figure = pl.col(measure.quantity)
    by_task = (
        measure.estimate(graded, ["task_id"])
        .select(*attempts.keys, "task_id", figure, "n")
        .sort(figure.round(12), "n", descending=[False, True], maintain_order=True)
    )
    hardest = by_task.filter(figure < figure.max()).head(_HARDEST)
    if hardest.is_empty():
        return part
    prompts = _prompts(tasks(), hardest["task_id"].to_list())
    fields: list[display.Field] = [
        display.words("Task", "task_id"),
        display.figures(measure.title, measure.quantity, measure.show),
        display.figures("Graded", "n"),
        (Column("Prompt", "prose"), lambda row: Cell(prompts.get(row["task_id"], ""))),
    ]
    note = f"The lowest {hardest.height} of {by_task.height:,} tasks, over all models together."
    part.details.append(display.tabulate("", hardest.to_dicts(), fields, note))
    part.frames["hardest_tasks"] = hardest
    if measure.is_rate and (unsolved := by_task.filter(figure == 0).height):
        verb = "was" if unsolved == 1 else "were"
        part.findings.append(
            Finding(f"{unsolved:,} of {by_task.height:,} tasks {verb} never solved.")
        )
    return part


def _factors(attempts: Attempts) -> list[str]:
    """Columns that describe the task rather than the result, and that split tasks in new ways."""
    graded, found, splits = attempts.graded, [], []
    tasks = graded.unique("task_id", keep="first", maintain_order=True)
    for name, dtype in graded.schema.items():
        if name in SCHEMAS["outcomes"] or name in KEPT_APART or not tasks[name].count():
            continue
        values = tasks[name].drop_nulls()
        is_list = isinstance(dtype, pl.List)
        levels = (values.explode(empty_as_null=False) if is_list else values).n_unique()
        most = _MOST_NAMED_LEVELS if dtype == pl.String else _MOST_LEVELS
        if not 1 < levels <= min(most, len(values) / (1 if is_list else 2)):
            continue
        if dtype == pl.String and (values.str.len_chars() > 80).any():
            continue
        split = (
            tasks.select(pl.int_range(pl.len()).alias("_first"), name)
            .select(pl.col("_first").min().over(name))
            .to_series()
            .to_list()
        )
        if split not in splits and _describes_task(graded, name, attempts.measure.column):
            found.append(name)
            splits.append(split)
    return found[:_MOST_FACTORS]


def _describes_task(graded: pl.DataFrame, name: str, result: str) -> bool:
    """Whether a column is not just the result in other words, such as the reason for an ending."""
    if graded["task_id"].n_unique() < graded.height:
        return graded.n_unique(["task_id", name]) == graded["task_id"].n_unique()
    restates = graded.n_unique([name, result]) == graded[name].n_unique()
    return not restates


def _gap(overall: pl.DataFrame, factor: str, attempts: Attempts) -> Iterator[tuple[float, Finding]]:
    """The space between the intervals of the hardest and the easiest group, if there is any."""
    measure = attempts.measure
    rows = overall.drop_nulls("ci_low").sort(measure.quantity, maintain_order=True).to_dicts()
    if len(rows) > 1 and (space := rows[-1]["ci_low"] - rows[0]["ci_high"]) > 0:
        low, high = (
            f"{text.name(row['level'])} ({measure.show(row[measure.quantity])})"
            for row in (rows[0], rows[-1])
        )
        scope = ", over all models" if attempts.standings.height > 1 else ""
        sentence = f"By {text.name(factor)}{scope}, the hardest is {low} and the easiest is {high}."
        yield space, Finding(sentence)


def _prompts(tasks: pl.LazyFrame, ids: list[str]) -> dict[str, str]:
    wanted = tasks.filter(pl.col("task_id").is_in(ids)).drop_nulls("prompt")
    prompts = wanted.group_by("task_id").agg(pl.col("prompt").min()).collect()
    return {
        task: text.shorten(" ".join(text.label(prompt).split()), _PROMPT_CHARACTERS)
        for task, prompt in prompts.rows()
    }
