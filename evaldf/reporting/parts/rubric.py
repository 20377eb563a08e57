"""Each model's profile over the criteria that a judge marked."""

from dataclasses import replace

import polars as pl

from evaldf import analysis
from evaldf.reporting import text
from evaldf.reporting.content import Chart, Part
from evaldf.reporting.display import Scale
from evaldf.reporting.parts.matrix import Matrix

_MOST_PLOTTED = 30
_LAYOUT = Matrix("criterion", "Criterion", "mean_score", text.number)


def rubric(scores: pl.DataFrame, models: list[str | None]) -> Part:
    """A table for each judge that marked two criteria or more. Corrections are left out."""
    part = Part("Scores by criterion")
    marks = scores.filter(~pl.col("is_review"), pl.col("criterion") != "success").drop_nulls(
        "value"
    )
    marks = marks.filter(pl.col("criterion").n_unique().over("judge") > 1)
    if marks.is_empty():
        return part
    means = analysis.mean_score(marks, value="value", pool="run")
    part.frames["criteria"] = means
    for (judge,), cells in means.group_by("judge", maintain_order=True):
        title = "" if judge is None else f"Marked by {text.name(judge)}"
        note = "Means with 95% intervals."
        is_share = cells["mean_score"].is_between(0, 1).all()
        if cells["model"].n_unique() > 1 and not is_share:
            note += " Shades compare models on one criterion; darker is higher."
        layout = replace(_LAYOUT, scale=Scale()) if is_share else _LAYOUT
        part.details.append(layout.table(title, cells, models, note))
        if cells["model"].n_unique() > 1 and cells["criterion"].n_unique() <= _MOST_PLOTTED:
            part.charts.append(Chart("rubric", cells, title, on_page=False))
    return part
