"""Check a layout against the cells that it leaves out, and warn of what else a table may mean."""

import re
from collections.abc import Iterator

import polars as pl

from evaldf.frames import KEY
from evaldf.readers.base import Options
from evaldf.readers.table import names
from evaldf.readers.table.cells import ROUNDING, Cells, Note, quoted
from evaldf.readers.table.layout import Layout
from evaldf.readers.table.roles import names_task
from evaldf.readers.table.wide import answer_like, lists_models

_COUNTS = {"n", "count", "total", "weight", "votes", "samples"}
_COUNTS |= {start + things for start in ("n", "num") for things in ("votes", "samples", "tasks")}
_PLAIN_SCORES = [0.0, 0.5, 1.0]
_LAST_ROWS = 3
_USUAL_TRIALS = 16
_GRADES = re.compile(r"\b(?:correct|passed|match|em)\b")
_OTHERS_MODEL = re.compile(r"(?i)judg|grad|eval|source|by$")


def check(cells: Cells, layout: Layout, options: Options) -> Iterator[Note]:
    """The warnings that a table gets in this layout."""
    if layout.results:
        yield from _unread_results(cells, layout)
    else:
        yield from _counts(cells, layout)
    if layout.shape == "long":
        yield from _rival_measures(cells, layout)
        yield from _misnamed_measures(cells, layout)
        yield from _pooled(cells, layout, options)
    if layout.shape != "pairwise":
        yield from _odd_scores(cells, layout)
    first = cells.headers[0]
    is_numbered = not names_task(layout.columns) and layout.shape not in ("pairwise", "transposed")
    # Rows that were sorted or filtered would be paired with the wrong ones of another table.
    if is_numbered and names.is_unnamed(first) and not (cells[first].roughly.diff() == 1).all():
        advice = f"if it names the tasks, say --column task_id={first}"
        yield Note(f"tasks are numbered by row, although the index skips or goes back; {advice}")


def _counts(cells: Cells, layout: Layout) -> Iterator[Note]:
    """A column of counts suggests that the rows were summed up already."""
    advice = "if a row stands for several results, give each its own"
    for header in layout.unused(cells):
        is_count = names.squashed(header) in _COUNTS and cells[header].number_share == 1
        if is_count and (cells.numbers(header, whole=True) > 1).any():
            yield Note(f"each row counts once, whatever its {header!r}; {advice}")


def _unread_results(cells: Cells, layout: Layout) -> Iterator[Note]:
    """A column that is like those of the results may be one more, or the key to their answers."""
    first, labels = cells[layout.results[0].header], [each.label for each in layout.results]

    def is_alike(header: str) -> bool:
        if names.looks_like_model(header):
            is_theirs = names.is_amount(header) or any(label in header for label in labels)
            return cells[header].has_both_verdicts if is_theirs else cells[header].present.any()
        if names.is_unnamed(header) or names.words(header).startswith(("is ", "has ")):
            return False
        if first.is_verdicts:
            return cells[header].has_both_verdicts
        return (cells[header].text == first.text).sum() > cells.frame.height / 2

    is_said = layout.guessed or layout.results[0].basis == "named"
    if not is_said and (alike := list(filter(is_alike, layout.unused(cells)))):
        yield Note(
            f"keeps {quoted(alike)} as metadata. If that holds results, or the right answers to "
            f"compare with {first.values.name!r}, the table is misread as {layout.describe()}"
        )


def _rival_measures(cells: Cells, layout: Layout) -> Iterator[Note]:
    """Another column may be the real measure, or that of a second model."""
    role = "success" if "success" in layout.columns else "score"
    if not (pick := layout.columns.get(role)) or pick.basis == "named":
        return
    ours, own, rivals = cells[pick.header], names.words(pick.header), []
    for header in cells.headers:
        rival, is_known = cells[header], names.known_role(header) in ("success", "score")
        # `score_v2` and `baseline_score` may be a second model's, but `bleu_score` is not.
        before, found, after = f" {names.words(header)} ".partition(f" {own} ")
        is_namesake = bool(found) and (not before or names.looks_like_model(before))
        is_namesake &= not names.describes_tasks(after)
        if role == "success":
            is_surer = _GRADES.search(names.words(header)) and not _GRADES.search(own)
            is_named_so = is_known or is_namesake or is_surer
            differs = is_named_so and rival.is_verdicts and (rival.truths != ours.truths).any()
        else:
            differs = is_namesake and (rival.roughly != ours.roughly).any()
        if differs or (is_known and (rival.present & ~ours.present).any() and rival.is_measure):
            rivals.append(header)
    if rivals:
        yield Note(
            f"{pick.header!r} is read as the result, but {quoted(rivals)} gives another. To "
            f"choose, say --column {role}={pick.header} or {role}={rivals[0]}"
        )


def _pooled(cells: Cells, layout: Layout, options: Options) -> Iterator[Note]:
    """Models, tasks or measures that may be several, and are counted as one."""
    picks = {role: pick.header for role, pick in layout.columns.items() if pick.basis != "named"}
    for header in () if "model" in layout.columns or options.model else layout.unused(cells):
        may_be = 1 < cells.distinct(header) <= cells.frame.height / 2
        if may_be and not _OTHERS_MODEL.search(header) and lists_models(cells, header):
            yield Note(f"is read as one model's; to part its models, say --column model={header}")
    if names.squashed(task := picks.get("task_id", "")) in names.SETS_OF_TASKS:
        key = [header for role, header in layout.headers.items() if role in (*KEY, "judge")]
        repeats = cells.frame.height // cells.distinct(*key)
        if repeats > max(cells.distinct(task), _USUAL_TRIALS):
            yield Note(
                f"each {task!r} is one task with {repeats:,} trials, but may be a set of tasks"
            )
    if "criterion" not in layout.columns and (judge := picks.get("judge")):
        judges = cells[judge].text.drop_nulls().unique()
        measures = [each for each in judges if names.higher_is_better(each) is not None]
        if len(judges) > 1 and not all(map(names.looks_like_model, measures)):
            advice = f"if it names measures, say --column criterion={judge}"
            yield Note(f"the marks of each {judge!r} are averaged; {advice}")


def _misnamed_measures(cells: Cells, layout: Layout) -> Iterator[Note]:
    """`success` may say that a call went through, `result` be an answer, and `accuracy` a mean."""
    picks = {role: pick.header for role, pick in layout.columns.items() if pick.basis != "named"}
    verdict, score = picks.get("success"), picks.get("score")
    gold = layout.headers.get("target") or cells.find("label")
    if gold and (vague := answer_like(cells, layout.columns, gold)):
        yield Note(f"{vague!r} is read as a result, but may be an answer to compare with {gold!r}")
    if not score or not cells[score].roughly.count():
        return
    scores, advice = cells[score].roughly, f"say --column score={score}"
    if verdict and cells[verdict].truths.all() and (2 * scores < scores.max()).any():
        yield Note(f"{verdict!r} passes even the lowest scores; if it is no verdict, {advice}")
    is_rate = names.known_role(score) == "success" or names.squashed(score) in names.RATES
    if is_rate and not (scores.is_in(_PLAIN_SCORES).all() or "answer" in layout.columns):
        yield Note(f"{score!r} may hold averages, yet each row counts once. To confirm, {advice}")


def _odd_scores(cells: Cells, layout: Layout) -> Iterator[Note]:
    """Rows that sum up the others under a name that does not show it, and -1 for a gap."""
    measures = [each for each in (*layout.results, layout.columns.get("score")) if each]
    columns = [cells[each.header] for each in measures]
    if all(column.is_verdicts for column in columns):
        return
    values = pl.DataFrame([c.roughly.fill_null(c.truths.cast(pl.Float64)) for c in columns])
    yield from _summaries(cells, layout, values)
    if measures[0].basis != "named":
        is_gap = pl.all() == -1
        is_gap &= (is_gap | (pl.all() >= 0)).all() & (pl.all().abs() != 1).any()
        message = "-1 counts as a score; if it stands for a gap, clear it"
        yield from cells.note(values.select(pl.any_horizontal(is_gap)).to_series(), message)


def _summaries(cells: Cells, layout: Layout, values: pl.DataFrame) -> Iterator[Note]:
    headers, blank = layout.headers, pl.repeat("", values.height, eager=True)
    task = headers.get("task_id") or headers.get("prompt")
    labels = cells[task].text.fill_null("") if task else blank
    models = cells[headers["model"]].text if "model" in headers else blank
    if layout.shape == "transposed":
        labels, models = models, blank
    if not (rows := ~labels.str.contains(names.LIKE_A_TASK)).any():
        return
    rows &= values.select(pl.mean_horizontal(_sums_up(pl.all()).over(models)) > 0.5).to_series()
    if 2 * models.filter(rows).n_unique() > models.n_unique():
        shown = repr(label) if (label := labels.filter(rows)[0]) else "a row"
        yield from cells.note(rows, f"{shown} may sum up the others, but is read as a result")


def _sums_up(score: pl.Expr) -> pl.Expr:
    """A late score is the sum or mean of those above, or only the ends hold more than verdicts."""
    place, is_odd = pl.int_range(pl.len()), ~score.is_in(_PLAIN_SCORES)
    is_late = place >= pl.len() - _LAST_ROWS
    total, above = score.fill_null(0).cum_sum().shift(1), score.cum_count().shift(1)
    # Where other scores are as near to the mean, so may the last one be.
    is_near = (score - (total / above).last()).abs() < ROUNDING
    is_mean = is_near & (is_near.sum() == 1) & (place == pl.len() - 1)
    is_total = is_late & (above > 1) & ((score == total) | is_mean)
    stands_out = (~is_odd | is_late | (place == 0)).all() & ((~is_odd).sum() > 2)
    return pl.when(is_odd).then(is_total.fill_null(False) | stands_out)
