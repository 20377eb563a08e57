"""Name the runs: the user's overrides, and the changes to runs that were met more than once."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Final

import polars as pl

from evaldf.formats.store import RunKey
from evaldf.frames import SCHEMAS
from evaldf.readers.base import Options, Tables

REPLACED: Final = ""
"""In place of a new name: drop the run with its tasks and warnings, which describe nothing else."""

_KEY = ("benchmark", "run", "model")
_Pair = tuple[str | None, str | None]
_COPY = "(?:copy|kopie|kopia|copie|c[oó]pia|копия|副本|コピー|backup|bak)"
_COPY_MARK = re.compile(
    rf"(?<![^/\\])copy of "
    rf"|(?: ?\((?:\d\d?|(?:\w+ )?{_COPY}(?: \d+)?)\)|[ ._—-]+{_COPY}(?: ?\d\d?)?)(?![^ .(/\\])",
    re.IGNORECASE,
)


@dataclass
class Renames:
    """The changes to one source's rows."""

    benchmark: str | None = None
    qualify_tasks: bool = False
    """Whether task ids take their old benchmark's name, since several were merged."""
    main_figures: dict[_Pair, str | None] = field(default_factory=dict)
    """By run and model whose figures are merged: the benchmark that covers all, if one does."""
    model: str | None = None
    pairwise: list[RunKey] = field(default_factory=list)
    """The runs whose figures are about the models of their verdicts, which keep their names."""
    runs: dict[RunKey, str | None] = field(default_factory=dict)
    """A new name for a run, `None` to drop it as a copy, or `REPLACED`."""
    held: Sequence[RunKey] = ()
    """All the runs of the source. Needed with `runs`, as is `path`."""
    path: str = ""

    def apply(self, name: str, frame: pl.DataFrame) -> pl.DataFrame:
        """Rename and drop the rows of the frame `name`."""
        if name == "problems":
            if self.runs and all(self.runs.get(key) == REPLACED for key in self.held):
                return frame.remove(pl.col("path") == self.path, pl.col("severity") == "warning")
            return frame
        frame = self._overridden(name, frame)
        if name == "tasks" and self.runs:
            return self._tasks(frame)
        # Drops come first, since a run may take the name of one that is dropped.
        for key, new in sorted(self.runs.items(), key=lambda item: bool(item[1])):
            rows = rows_of(name, key, self.held)
            frame = _renamed(frame, rows, new) if new else frame.filter(~rows)
        return frame

    def overridden_key(self, name: str, key: RunKey) -> RunKey:
        """What `benchmark=` and `model=` make of a run in the frame `name`."""
        benchmark, run, model = key
        is_pairwise = model is None or (name == "reported" and (*key[:2], None) in self.pairwise)
        return (
            benchmark if self.benchmark is None else self.benchmark,
            run,
            model if self.model is None or is_pairwise else self.model,
        )

    def _overridden(self, name: str, frame: pl.DataFrame) -> pl.DataFrame:
        changes = []
        if self.model is not None and "model" in SCHEMAS[name]:
            named = pl.col("model").is_not_null()
            for benchmark, run, _ in self.pairwise if name == "reported" else ():
                named &= ~_in_run(benchmark, run)
            model = pl.when(named).then(pl.lit(self.model)).otherwise("model")
            changes.append(model.alias("model"))
        if self.qualify_tasks and "task_id" in frame.columns:
            changes.append(pl.format("{}/{}", "benchmark", "task_id").alias("task_id"))
        if self.benchmark is not None:
            changes.append(pl.lit(self.benchmark).alias("benchmark"))
            if name == "runs":  # The user's name stands alone, as the groups' figures take it too.
                changes.append(pl.lit(None, frame["groups"].dtype).alias("groups"))
        if self.main_figures and name == "reported":
            frame = self._merged_figures(frame)
        return frame.with_columns(changes) if changes else frame

    def _merged_figures(self, frame: pl.DataFrame) -> pl.DataFrame:
        keys = frame.select(_KEY).rows()
        is_merged = pl.Series([key[1:] in self.main_figures for key in keys], dtype=pl.Boolean)
        covers = [self.main_figures.get(key[1:], key[0]) == key[0] for key in keys]
        qualified = pl.format("{},{}", "metric", "benchmark")
        return frame.with_columns(
            metric=pl.when(is_merged).then(qualified).otherwise("metric"),
            is_main=pl.col("is_main") & pl.Series(covers, dtype=pl.Boolean),
        )

    def _tasks(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Tasks belong to a run's models together, and so are kept under each name it has left."""
        names: dict[_Pair, dict[str | None, None]] = {key[:2]: {} for key in self.runs}
        for key in self.held:
            if key[:2] in names and (new := self.runs.get(key)) != REPLACED:
                names[key[:2]][new or key[1]] = None
        for (benchmark, run), left in sorted(names.items(), key=lambda item: bool(item[1])):
            rows = _in_run(benchmark, run)
            if not left:
                frame = frame.filter(~rows)
            elif list(left) != [run]:
                first, *others = left
                more = [_renamed(frame.filter(rows), rows, other) for other in others]
                frame = pl.concat([_renamed(frame, rows, first), *more])
        return frame


def _renamed(frame: pl.DataFrame, rows: pl.Expr, run: str | None) -> pl.DataFrame:
    return frame.with_columns(run=pl.when(rows).then(pl.lit(run)).otherwise("run"))


def _in_run(benchmark: str | None, run: str | None) -> pl.Expr:
    return pl.col("benchmark").eq_missing(benchmark) & pl.col("run").eq_missing(run)


def rows_of(name: str, key: RunKey, held: Sequence[RunKey]) -> pl.Expr:
    """Select a run's rows in the frame `name`, of a source that has the runs `held`."""
    benchmark, run, model = key
    rows = _in_run(benchmark, run)
    if name == "comparisons":
        return rows & pl.lit(model is None)
    if name in ("reported", "messages") and model is None:
        own_runs = [each[2] for each in held if each[:2] == key[:2] and each[2] is not None]
        return rows & ~pl.col("model").is_in(own_runs).fill_null(False)
    return rows & pl.col("model").eq_missing(model)


def _keys_in(tables: Tables, name: str, renames: Renames) -> set[RunKey]:
    frame = tables.frame(name)
    if frame.height > 500:  # A query has a fixed cost, which a small source does not repay.
        frame = frame.select(column for column in _KEY if column in SCHEMAS[name]).unique()
    models = frame["model"].to_list() if name != "comparisons" else [None] * frame.height
    keys = set(zip(frame["benchmark"].to_list(), frame["run"].to_list(), models, strict=True))
    return {renames.overridden_key(name, key) for key in keys}


def run_keys(tables: Tables, renames: Renames) -> list[RunKey]:
    """The runs that a source holds. Figures that belong to none, as a group's do, count as one."""
    filled = tables.filled()
    keys: set[RunKey] = set()
    for name in {"outcomes", "runs", "comparisons"}.intersection(filled):
        keys |= _keys_in(tables, name, renames)
    if "reported" in filled:
        keys |= {k for k in _keys_in(tables, "reported", renames) if (*k[:2], None) not in keys}
    return sorted(keys, key=str)


def unmarked(path: str) -> str:
    """A path without what browsers, file managers and people add to the name of a copy."""
    return _COPY_MARK.sub("", path)


def is_named_as_copy(path: str, original: str) -> bool:
    """Whether a path is the other with such marks. `run (2).csv` is no copy of `run (1).csv`."""
    own, other = (os.path.abspath(each).split(os.sep) for each in (path, original))
    names = zip(own, other, strict=True)
    return own != other and len(own) == len(other) and all(b in (a, unmarked(a)) for a, b in names)


def overrides(tables: Tables, path: str, options: Options) -> Renames:
    """The renames that `benchmark=` and `model=` ask of one source."""
    renames = Renames(benchmark=options.benchmark, path=path)
    if options.benchmark is None and options.model is None:
        return renames
    outcomes, runs, pairwise = (
        _keys_in(tables, name, Renames()) for name in ("outcomes", "runs", "comparisons")
    )
    if options.benchmark is not None:
        renames.qualify_tasks = len({key[0] for key in outcomes | runs | pairwise}) > 1
        renames.main_figures = _main_figures(tables, outcomes | runs | pairwise)
    models = {model for _, _, model in run_keys(tables, Renames()) if model is not None}
    if len(models) > 1 and options.model is not None:
        tables.problem(path, f"holds {len(models)} models, which keep their own names")
    elif models:
        renames.model = options.model
        # A run of attempts and verdicts is about its one model, unless its figures name others.
        figures = _keys_in(tables, "reported", Renames())
        renames.pairwise = list(pairwise & {(*key[:2], None) for key in figures - outcomes})
    return renames


def _main_figures(tables: Tables, runs: set[RunKey]) -> dict[_Pair, str | None]:
    """A part's figure is not that of the merged whole; only a group of all the parts has that."""
    groups = {row[:3]: row[3] or [] for row in tables.frame("runs").select(*_KEY, "groups").rows()}
    stated: dict[_Pair, set[str | None]] = {}
    for benchmark, run, model in _keys_in(tables, "reported", Renames()):
        stated.setdefault((run, model), set()).add(benchmark)
    main = {}
    for (run, model), benchmarks in stated.items():
        parts = [key for key in runs if key[1] == run and key[2] in (model, None)]
        if len(benchmarks | {key[0] for key in parts}) > 1:
            within = [[key[0], *reversed(groups.get(key, []))] for key in parts] or [[]]
            covering = (b for b in within[0] if b in benchmarks and all(b in w for w in within))
            main[run, model] = next(covering, None)
    return main
