"""Apply a layout of attempts, to fill `outcomes`, `scores`, `runs` and `reported`."""

from collections.abc import Iterator, Sequence

import polars as pl

from evaldf.errors import InputError
from evaldf.frames import KEY
from evaldf.frames.schemas import VARIANT_COLUMNS
from evaldf.readers.base import Tables
from evaldf.readers.own_frames import runs_of
from evaldf.readers.table import names
from evaldf.readers.table.cells import PARTIAL, Column, Note, statuses
from evaldf.readers.table.layout import LABELS
from evaldf.readers.table.roles import is_rounded
from evaldf.readers.table.rows import Rows

_MARK = ("judge", "rater", "criterion")
"""Rows that differ only in these columns are marks on one attempt."""
_RUN, _TASK = list(KEY[:3]), list(KEY[:4])
_AMOUNTS = {"cost": False, "seconds": False, "input_tokens": True, "output_tokens": True}
# Working columns, under names that no header keeps: its spaces are trimmed.
_WORD, _HIGHER = " word", " higher"


def add_attempts(tables: Tables, rows: Rows, scale: float | None) -> None:
    """Fill the frames from a table of any shape but pairwise."""
    layout, notes = rows.layout, rows.notes
    mark = [role for role in _MARK if role in layout.columns]
    shared = _shared(rows, mark)
    rows.add_tasks(tables, shared)
    marks = pl.concat(shared.with_columns(each) for each in _measures(rows, scale))
    marks = _number_trials(_with_status(_with_verdicts(marks, rows), notes), mark, notes)
    tables.add("scores", _scores(marks, rows))
    if mark and marks.select(KEY).n_unique() < marks.height:
        marks = _merge_marks(marks, mark, notes)
    if layout.results or layout.columns.keys() & {"success", "score"}:
        notes += _outcome_notes(marks)
    higher = pl.col(_HIGHER).drop_nulls()
    agreed = pl.when(higher.n_unique() == 1).then(higher.first())
    directions = marks.group_by(_RUN).agg(higher_is_better=agreed)
    runs = runs_of(marks).join(directions, on=_RUN, maintain_order="left")
    working = [_HIGHER, "rationale"] if "rationale" in layout.columns else [_HIGHER]
    tables.add("outcomes", marks.drop(working).with_columns(path=pl.lit(rows.cells.path)))
    rows.add_runs(tables, runs, runs["model"])
    _add_stated(tables, rows, marks, runs, scale)


def _shared(rows: Rows, mark: list[str]) -> pl.DataFrame:
    """All that a row of the table says besides its results."""
    picks = rows.layout.columns
    columns = [rows.models(), *map(rows.text, mark), rows.prose("answer"), rows.errors()]
    stated = rows.text("status" if "status" in picks else "source_status")
    columns += [stated.alias("source_status"), *[rows.prose("rationale")] * ("rationale" in picks)]
    for role, whole in _AMOUNTS.items():
        if role in picks:
            amounts = rows.amounts(role, whole=whole)
            columns.append(amounts.round().cast(pl.Int64, strict=False) if whole else amounts)
    variants = [role for role in VARIANT_COLUMNS if role in picks]
    columns += [rows.cells.inferred(picks[role].header).alias(role) for role in variants]
    # A column that was only guessed to be the benchmark is kept under its own name too.
    also = "benchmark" if "benchmark" in picks and picks["benchmark"].basis == "guessed" else ""
    columns += rows.metadata("outcomes", also=also, reserved={each.name for each in columns})
    return rows.keys().with_columns(columns)


def _measures(rows: Rows, scale: float | None) -> Iterator[Sequence[pl.Series | pl.Expr]]:
    """The results in the table's rows: once, or for each model, task or trial that has a column."""
    layout, headers = rows.layout, rows.layout.headers
    for each in layout.results:
        label = pl.lit(each.label).cast(pl.Int64 if layout.shape == "trials" else pl.String)
        answers = [rows.cells.prose(each.answers).alias("answer")] if each.answers else []
        yield [*_read(rows, each.header, False, scale), label.alias(LABELS[layout.shape]), *answers]
    if "success" in headers:
        verdict, word = _read(rows, headers["success"], True, scale)
        score = verdict
        if "score" in headers:
            score, other = _read(rows, headers["score"], False, scale)
            word = word.fill_null(other.set(verdict.is_not_null(), None))
        yield [score, word, (verdict == 1).alias("success")]
    elif "score" in headers:
        yield _read(rows, headers["score"], False, scale)
    elif not layout.results:  # Answers that are yet to be judged, among which a blank is one.
        answer = pl.coalesce("answer", pl.when(pl.col("error").is_null()).then(pl.lit("")))
        blank = pl.lit(None, pl.String)
        yield [blank.cast(pl.Float64).alias("score"), blank.alias(_WORD), answer]


def _read(rows: Rows, header: str, is_verdict: bool, scale: float | None) -> list[pl.Series]:
    cells, text = rows.cells, rows.cells[header].text
    values, word = cells.measure(header, scale, is_verdict=is_verdict)
    percent = text.str.ends_with("%")
    if not (is_verdict or scale) and percent.any() and (large := ~percent & (values > 1)).any():
        raise InputError(
            f"{header!r} mixes percentages with plain numbers such as "
            f"{text.filter(large)[0]!r}; give their full score with --score-scale"
        )
    if word.count():
        read = statuses(word).fill_null(values.cast(pl.String))
        kind = "true or false" if is_verdict else "a number"
        rows.notes.extend(cells.unread(header, read, kind, "error"))
    return [values.alias("score"), word.alias(_WORD)]


def _with_verdicts(marks: pl.DataFrame, rows: Rows) -> pl.DataFrame:
    """Add each score's direction. Scores that are all 0 or 1 are verdicts, unless 1 is worse."""
    higher, scope = pl.lit(rows.layout.higher_is_better, pl.Boolean), ["benchmark"]
    if "criterion" in rows.layout.columns:
        criteria = {c: names.higher_is_better(c) for c in marks["criterion"].drop_nulls().unique()}
        said = pl.col("criterion").replace_strict(criteria, default=None, return_dtype=pl.Boolean)
        higher, scope = pl.coalesce(said, higher), [*scope, "criterion"]
    partial = pl.col(_WORD).str.contains(PARTIAL).fill_null(False)
    is_verdict = pl.col("score").is_in([0.0, 1.0]) | partial
    binary = (is_verdict.all() & is_verdict.any()).over(scope) & higher.fill_null(True)
    marks = marks.with_columns(pl.when(binary).then(True).otherwise(higher).alias(_HIGHER))
    if "success" in marks.columns:
        return marks
    return marks.with_columns(success=pl.when(binary).then(pl.col("score") == 1))


def _with_status(marks: pl.DataFrame, notes: list[Note]) -> pl.DataFrame:
    """Give each attempt its `status`, and make `success` and `score` agree with it."""
    success, score, status = pl.col("success"), pl.col("score"), pl.col("status")
    said = statuses(marks["source_status"]).replace("graded", None)
    marks = marks.with_columns(status=said.fill_null(statuses(marks[_WORD])))
    graded = success.is_not_null() | score.is_not_null()
    # Programs write 0 for an attempt that broke off. Any other result stands as written.
    is_result = (status == "unfinished") | success.fill_null(score != 0)
    stands = pl.when(status == "no_answer").then(success).otherwise(graded & is_result)
    stands = (stands & status.is_not_null()).fill_null(False)
    set_aside = graded & status.is_in(["error", "truncated"]) & ~stands
    for which, fate in ((stands, "count as written"), (set_aside, "are left out as not graded")):
        if (found := marks.filter(which).select(pl.coalesce("source_status", _WORD))).height:
            message = f"attempts that are marked {found.item(0, 0)!r} have a result all the same"
            notes.append(Note(f"{message}, and {fate} ({found.height:,} in all)"))
    if (Column(marks["source_status"]).truths.not_() & marks["success"]).any():
        notes.append(Note("attempts whose status says that they failed are passes, as written"))
    failed = pl.col("error").is_not_null() | pl.col(_WORD).is_not_null()
    ungraded = pl.when(failed).then(pl.lit("error")).otherwise(pl.lit("unfinished"))
    inferred = pl.when(graded).then(pl.lit("graded")).otherwise(ungraded)
    marks = marks.with_columns(status=pl.coalesce(pl.when(~stands).then(status), inferred))
    unanswered = (status == "no_answer") & success.is_not_null().any().over("benchmark")
    worst = pl.when(unanswered & pl.col(_HIGHER).fill_null(True)).then(0.0)
    return marks.with_columns(
        success=pl.when(unanswered).then(False).when(status == "graded").then(success),
        score=pl.when(status.is_in(["graded", "no_answer"])).then(score.fill_null(worst)),
        source_status=pl.coalesce("source_status", _WORD),
    ).drop(_WORD)


def _number_trials(marks: pl.DataFrame, mark: list[str], notes: list[Note]) -> pl.DataFrame:
    """Give each attempt its own key. Where a model has several variants, each is a run."""
    given = "trial" in marks.columns
    repeats = marks.select(*(KEY if given else _TASK), *mark).n_unique() < marks.height
    for column in (c for c in VARIANT_COLUMNS if c in marks and not marks[c].dtype.is_nested()):
        differs = (pl.col(column).n_unique().over(_RUN) > 1) & pl.col(column).is_not_null()
        if not marks.select(differs.any()).item():
            continue
        if repeats:
            run = pl.when(differs).then(pl.format("{}/{}", "run", column)).otherwise("run")
            return _number_trials(marks.with_columns(run=run), mark, notes)
        notes.append(Note(f"rows of several `{column}` are pooled; `--column run=` parts them"))
    if not repeats:
        return marks if given else marks.with_columns(trial=pl.lit(1, pl.Int64))
    if given:
        notes.append(Note("trial numbers repeat within a task, so the rows are numbered anew"))
    else:
        message = "a model meets some tasks more than once; the repeats are read as trials"
        notes.append(Note(message, "info"))
    order = pl.col("trial").rank("ordinal") if given else pl.int_range(1, pl.len() + 1)
    return marks.with_columns(trial=order.over(*_TASK, *mark).cast(pl.Int64))


def _scores(marks: pl.DataFrame, rows: Rows) -> pl.DataFrame:
    def of(criterion: str, value: pl.Expr) -> pl.DataFrame:
        who = {"judge": pl.lit(rows.defaults.stem), "criterion": pl.lit(criterion)}
        for role in rows.layout.columns.keys() & {*_MARK, "rationale"}:
            who[role] = pl.coalesce(role, who.get(role))
        return marks.select(*KEY, **who, value=value).drop_nulls("value")

    verdict = pl.col("success").cast(pl.Float64)
    if "criterion" in rows.layout.columns:
        return of("score", pl.col("score"))
    if marks.select((pl.col("score") == verdict).all()).item() and marks["success"].count():
        return of("success", verdict)
    return pl.concat([of("success", verdict), of("score", pl.col("score"))])


def _merge_marks(marks: pl.DataFrame, mark: list[str], notes: list[Note]) -> pl.DataFrame:
    """A row an attempt: the mean over judges, and a verdict only where none is in dispute."""
    success, kept = pl.col("success").drop_nulls(), "their mean"
    if "criterion" in mark and marks["criterion"].n_unique() > 1:
        counts = pl.col("criterion").str.to_lowercase().is_in(["success", "score", "overall"])
        marks = marks.with_columns(pl.when(counts).then(c) for c in ("success", "score", _HIGHER))
        kept = "only a criterion named success, score or overall"
    message = f"an attempt has several marks: all are in `scores`, and `outcomes` has {kept}"
    notes.append(Note(message, "info"))
    # Keeping the undisputed verdicts alone would give a rate on the easy tasks only.
    disputed = marks.select((success.n_unique().over(KEY) > 1).any()).item()
    return marks.group_by(KEY, maintain_order=True).agg(
        pl.exclude(*KEY, *mark, "success", "score", "status", _HIGHER).first(),
        pl.col(_HIGHER).max(),
        status=pl.col("status").sort_by(pl.col("status") != "graded", maintain_order=True).first(),
        success=pl.lit(None, pl.Boolean) if disputed else success.first(),
        score=pl.col("score").mean(),
    )


def _outcome_notes(outcomes: pl.DataFrame) -> Iterator[Note]:
    """What the outcomes as a whole suggest that the table meant otherwise."""
    tops = outcomes.group_by("benchmark", "model").agg(top=pl.col("score").max())
    top = pl.col("top").filter(pl.col("top") > 0)
    if tops.group_by("benchmark").agg(apart=(top.min() <= 1) & (top.max() > 10))["apart"].any():
        yield Note("some models' scores end at 1 and others' pass 10, as if on two scales")
    success = outcomes["success"]
    blanks = ((outcomes["status"] == "unfinished") & outcomes["source_status"].is_null()).sum()
    if blanks == outcomes.height:
        yield Note(
            "has only blanks for verdicts and scores. If they are formulas, open the file in a "
            "spreadsheet and save it, so that it holds their values"
        )
    elif blanks and success.count() and success.all():
        yield Note(
            f"has only passes and {blanks:,} blanks, which are read as not graded. If a blank is "
            'a failure, fill it in, or use `ungraded="fail"`'
        )
    if failed := (outcomes["error"].is_not_null() & ~success).sum():
        advice = "to leave out an outage, clear its verdict or give it the status `error`"
        yield Note(f"attempts with an error count as failures ({failed:,}); {advice}", "info")


def _add_stated(
    tables: Tables, rows: Rows, outcomes: pl.DataFrame, runs: pl.DataFrame, scale: float | None
) -> None:
    """Check the figure that the file states, and put it in `reported` if it is that of one run."""
    if rows.cells.stated is None:
        return
    metric, figure = rows.cells.stated
    means = [m for c in ("success", "score") if isinstance(m := outcomes[c].mean(), float)]
    value = figure / scale if scale and figure > 1 else figure
    value /= 100 if value > 1 and max(means, default=0) <= 1 else 1
    if means and not any(is_rounded(value, mean) for mean in means):
        rows.notes.append(Note(f"states {metric} {figure:.4g}, but its rows give {means[0]:.4g}"))
    if runs.height == 1:
        stated = {"metric": metric, "value": value, "is_main": True}
        tables.add("reported", [{**runs.row(0, named=True), **stated, "path": rows.cells.path}])
