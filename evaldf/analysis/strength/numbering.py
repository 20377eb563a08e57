"""Turn a frame of verdicts into arrays, with models and clusters numbered in name order."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from evaldf.analysis.inputs import Rows, collect
from evaldf.analysis.strength.games import Games, Ints, Sample
from evaldf.analysis.strength.table import Options
from evaldf.analysis.tasks import any_null
from evaldf.analysis.verdicts import SEATS


def number_verdicts(
    verdicts: pl.DataFrame, rows: Rows, options: Options
) -> tuple[pl.Series, Sample]:
    """The models' names, and the verdicts that did not fail, like ones counted together."""
    measures = ["_score", "_weight", "_count", *(f"_{name}" for name in options.controls)]
    names, cells = _numbered(verdicts, SEATS)
    cells = cells.hstack([verdicts[name] for name in measures if name in verdicts])
    if rows.cluster:
        cells = cells.with_columns(_cluster=_cluster_numbers(verdicts, rows))
    cells = cells.drop_nulls("_score")
    # Clustered verdicts seldom repeat, so counting them would cost more than it saves.
    if "_count" not in cells and not rows.cluster:
        cells = _counted(cells, len(names))
    if options.rounds:
        cells = cells.sort(sorted(cells.columns))  # The same draws, whatever the order of the rows.
    count = weight = (
        cells["_count"].cast(pl.Float64).to_numpy() if "_count" in cells else np.ones(cells.height)
    )
    if "_weight" in cells and cells.height:
        weight = count * cells["_weight"].to_numpy()
        weight *= count.sum() / weight.sum()
    controls = np.empty((cells.height, len(options.controls)))
    for index, name in enumerate(options.controls):
        controls[:, index] = cells[f"_{name}"].to_numpy()
    a, b = (_indices(cells[seat]) for seat in SEATS)
    cluster = _indices(cells["_cluster"]) if rows.cluster else np.full(cells.height, -1)
    games = Games(len(names), a, b, cells["_score"].to_numpy(), weight, controls)
    return names, Sample(games, count, cluster)


def _numbered(verdicts: pl.DataFrame, columns: Sequence[str]) -> tuple[pl.Series, pl.DataFrame]:
    """The sorted names in these text columns, and each cell's place among them, or -1."""
    # Hashing the text is the main cost of a fit, and a categorical does it only once.
    coded = collect(verdicts.lazy().select(pl.col(columns).cast(pl.Categorical)))
    found = pl.concat(column.unique() for column in coded).drop_nulls().unique()
    found = found.gather(found.cast(pl.String).arg_sort())
    codes = found.to_physical().to_numpy()
    places = np.full(int(codes.max(initial=0)) + 2, -1, dtype=np.int64)
    places[codes] = np.arange(len(codes))
    numbers = {
        column.name: places.take(column.to_physical().fill_null(len(places) - 1).to_numpy())
        for column in coded
    }
    return found.cast(pl.String), pl.DataFrame(numbers)


def _counted(cells: pl.DataFrame, size: int) -> pl.DataFrame:
    """A row for each kind of verdict, with its `_count`."""
    halves = 2 * cells["_score"].to_numpy()
    results = halves.astype(np.intp)
    if cells.width > 3 or size**2 > cells.height or not np.array_equal(results, halves):
        return collect(cells.lazy().group_by(pl.all()).len("_count"))
    # Plain wins, ties and losses among few models fit a table, which needs no hashing.
    a, b = (_indices(cells[seat]) for seat in SEATS)
    counts = np.bincount((a * size + b) * 3 + results)
    kinds = np.flatnonzero(counts)
    a, b, results = np.unravel_index(kinds, (size, size, 3))
    return pl.DataFrame(
        {"model_a": a, "model_b": b, "_score": results / 2, "_count": counts[kinds]}
    )


def _cluster_numbers(verdicts: pl.DataFrame, rows: Rows) -> pl.Series:
    """Number the clusters in the order of their names; -1 where a verdict names none."""
    scope = rows.present(*rows.cluster, *([] if "benchmark" in rows.keys else ["benchmark"]))
    if len(scope) == 1 and verdicts[scope[0]].dtype == pl.String:
        return _numbered(verdicts, scope)[1].to_series()
    rank = (pl.struct(scope) if len(scope) > 1 else pl.col(scope[0])).rank("dense")
    number = pl.when(~any_null(rows.cluster)).then(rank.cast(pl.Int64) - 1).otherwise(-1)
    return verdicts.select(number).to_series()


def _indices(values: pl.Series) -> Ints:
    return values.to_numpy().astype(np.intp, copy=False)


def among(sample: Sample, models: Ints) -> Sample:
    """The games of one component, with its models numbered from 0."""
    part = sample.take(np.isin(sample.games.a, models))
    a, b = np.searchsorted(models, part.games.a), np.searchsorted(models, part.games.b)
    return replace(part, games=replace(part.games, n_models=len(models), a=a, b=b))
