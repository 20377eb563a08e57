"""Decide a table's layout, or say why it has none."""

import re
from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from evaldf.errors import InputError
from evaldf.frames.schemas import VARIANT_COLUMNS
from evaldf.frames.verbs.keys import RUN
from evaldf.readers.base import Options, Severity
from evaldf.readers.own_frames import frame_with
from evaldf.readers.table import names, wide
from evaldf.readers.table.cells import Cells, Note, NotResultsError
from evaldf.readers.table.checks import check
from evaldf.readers.table.layout import Basis, Layout, Pick, Results, Shape
from evaldf.readers.table.roles import (
    Picks,
    free_headers,
    giving_stated,
    named_columns,
    names_task,
    recognise,
)

_ESTIMATES = ({"cilow", "cihigh"}, {"winrate", "standarderror"}, {"pvalue"}, {"successrate"})
_COUNTS_TRIALS = re.compile(
    "(?:seed|sample|trial|rollout|completion|generation)(?!strategy|method|style|config|mode|type)"
)
_MANY_REPEATS = 1.25
_KEYS = (*RUN, "trial", "judge", "rater", "criterion", *VARIANT_COLUMNS)
_NO_MEASURE = "holds no verdicts or scores, so no results"
_HOW_TO_SAY = (
    "Name one with --column success=THEIRS or score=THEIRS, or the columns of a wide table with "
    "--column models=A,B (`columns=` in Python)"
)


def decide(cells: Cells, options: Options) -> Layout:
    """The layout of a table of any shape.

    Raises:
        NotResultsError: The table holds something else.
        InputError: The table is ambiguous, or lacks a column that `options` names.
    """
    if cells.frame.is_empty():
        cause = f"has no rows; {cells.found()}" if cells.headers else "is empty"
        raise NotResultsError(cause, "info" if cells.title else "error")
    headers = set(map(names.squashed, cells.headers))
    own = frame_with(map(names.snake_case, cells.headers))
    is_derived = own not in (None, "outcomes", "comparisons", "tasks")
    if not options.columns and (is_derived or any(each <= headers for each in _ESTIMATES)):
        raise NotResultsError("holds estimates or an export's side table, not results", "info")
    if models := wide.named_models(cells, options):
        spread = [names.MODELS, "success", "score", *["answer"] * any(m.answers for m in models)]
        named = named_columns(cells, {r: h for r, h in options.columns.items() if r not in spread})
        layout = _spread(cells, "wide", recognise(cells, names.WIDE, named), models)
    else:
        named = named_columns(cells, options.columns)
        layout = _pairwise(cells, named) or _attempts(cells, named, options)
    if layout.shape != "pairwise":
        _refuse_summary(cells, layout, options)
        layout = _with_repeats_explained(cells, layout, options)
    if not (options.named or options.columns or options.model or _is_tied(cells, layout)):
        message = "has nothing that ties it to tasks or models, and is passed over"
        raise NotResultsError(f"{message}; to read it, name the file itself", "info")
    return replace(layout, notes=(*layout.notes, *check(cells, layout, options)))


def _is_tied(cells: Cells, layout: Layout) -> bool:
    """Whether a table that was only met in a folder shows that it holds results."""
    known = {role for role, pick in layout.columns.items() if pick.basis != "guessed"}
    has_task = not known.isdisjoint(("task_id", "prompt"))
    if layout.shape == "long" and known.isdisjoint(("success", "score")):
        return "model" in layout.columns or (has_task and "answer" in known)
    if layout.shape == "wide":
        # Any table has an `id`, so that ties verdicts only.
        is_vague = names.known_role(layout.headers.get("task_id", "")) == "row_id"
        is_vague &= not all(cells[each.header].is_verdicts for each in layout.results)
        has_model = any(names.looks_like_model(each.label) for each in layout.results)
        return has_model or (has_task and (not is_vague or "prompt" in known))
    # Verdicts under keys or row names, such as `{"q1": {"correct": true}}`, are of tasks.
    is_keyed = "success" in known and ("task_id" in layout.columns or cells.title is not None)
    return has_task or is_keyed or "model" in layout.columns or layout.shape == "pairwise"


def _pairwise(cells: Cells, named: Picks) -> Layout | None:
    given = {*named, *map(names.known_role, cells.headers)}
    if named.keys() & {"success", "score"} or not given & {"model_a", "loser", "winner"}:
        return None
    sides = {role: names.PAIRWISE[role] for role in ("model_a", "loser")}
    if sides.keys().isdisjoint(recognise(cells, sides, named)):
        return None
    picks = recognise(cells, names.PAIRWISE, named)
    has_seats = {"model_a", "model_b"} <= picks.keys()
    has_verdict = picks.keys() & {"winner", "score_a", "won_a"}
    if (
        has_seats
        and picks["model_a"].basis != "named"
        and not _holds_names(cells, picks["model_a"])
    ):
        picks["model_a"] = Pick(picks["model_a"].header, "guessed")
    if has_verdict if has_seats else {"winner", "loser"} <= picks.keys():
        return Layout("pairwise", _with_task(cells, picks, per_task=False))
    if has_seats and cells[picks["model_a"].header].number_share < 0.5:
        raise NotResultsError(
            "names pairs of models, but no verdict. Name it with --column winner=THEIRS "
            f"(`columns=` in Python); {cells.found()}",
            "warning",
        )
    return None


def _holds_names(cells: Cells, pick: Pick) -> bool:
    """`model_a` may hold that model's answers or scores, and `system` a system prompt."""
    column = cells[pick.header]
    is_prose = column.text.head(1000).str.contains(r"(?:\S+\s+){6}|\s.*[.!?]$|\n").any()
    return not is_prose and column.number_share < 1


def _attempts(cells: Cells, named: Picks, options: Options) -> Layout:
    picks = _with_model(cells, _with_measure(cells, recognise(cells, names.LONG, named)))
    if picks.keys() & {"success", "score"}:
        # Beside a column for each model, `score` or `points` describes the task.
        is_long = "model" in picks or options.model or named.keys() & {"success", "score"}
        if is_long or len(wide.known_models(cells, cells.headers)) < 2:
            return _long(cells, picks)
    elif names_task(picks) and (trials := wide.trial_columns(cells, picks)):
        return _spread(cells, "trials", picks, trials)
    elif "model" in picks and not names_task(picks) and (tasks := wide.task_columns(cells, picks)):
        return _spread(cells, "transposed", picks, tasks)
    if "model" not in picks and len(giving_stated(cells, free_headers(cells, picks))) != 1:
        shared = recognise(cells, names.WIDE, named)
        if models := wide.model_columns(cells, shared, options):
            return _spread(cells, "wide", shared, models)
    return _long(cells, {**picks, **_guess_measure(cells, picks)})


def _with_model(cells: Cells, picks: Picks) -> Picks:
    """Guess that the first column holds the models, or doubt a column that holds no names."""
    first = cells.headers[0]
    if not (model := picks.get("model")):
        is_guess = first in free_headers(cells, picks) and wide.lists_models(cells, first)
    elif cells.keyed and model == Pick(first):
        is_guess = not wide.lists_models(cells, first)
    else:
        is_said = model.basis == "named" or "model" in model.header.lower()
        is_guess = not (is_said or _holds_names(cells, model))
    return {**picks, "model": Pick((model or Pick(first)).header, "guessed")} if is_guess else picks


def _with_measure(cells: Cells, picks: Picks) -> Picks:
    """Verdicts may be under `status`, and partial credit under a name such as `correct`."""
    if picks.keys() & {"success", "score"}:
        return picks
    status = cells[picks["status"].header] if "status" in picks else None
    if status and status.truth_share >= 0.5 and (status.truths.any() or status.truth_share == 1):
        # A status that is always `ok` may only say that the calls went through.
        basis: Basis = "guessed" if status.truths.all() else "recognised"
        return {**picks, "success": Pick(status.values.name, basis)}
    credit = recognise(cells, {"score": names.LONG["success"][:2]}, {})
    is_credit = credit and cells.numbers(credit["score"].header).is_between(0, 1).all()
    return {**picks, **credit} if is_credit else picks


def _guess_measure(cells: Cells, picks: Picks) -> Picks:
    """The one column that gives the stated figure, or else the only one of verdicts."""
    numeric = [header for header in free_headers(cells, picks) if cells[header].is_measure]
    verdicts = [
        header
        for header in numeric
        if cells[header].is_verdicts and header not in cells.nested
        if not names.describes_tasks(re.sub(r"(?i)^is[\W_]", "", header))
    ]
    found = giving_stated(cells, numeric) or verdicts
    is_tied = names_task(picks) or "model" in picks
    if len(found) == 1 and is_tied:
        is_verdict = cells[found[0]].is_verdicts and names.higher_is_better(found[0]) is not False
        return {"success" if is_verdict else "score": Pick(found[0], "guessed")}
    if "answer" in picks and picks["answer"].basis == "named":
        return {}
    may_be = [header for header in numeric if "model" in picks or not names.describes_tasks(header)]
    is_unclear = may_be or ("model" in picks and "answer" not in picks)
    cause = "has no column that is plainly a verdict or a score" if is_unclear else _NO_MEASURE
    severity: Severity = "warning" if is_unclear and is_tied else "info"
    judged = ". To have its answers judged, say --column answer=THEIRS" * ("answer" in picks)
    raise NotResultsError(f"{cause}. {_HOW_TO_SAY}{judged}; {cells.found()}", severity)


def _spread(cells: Cells, shape: Shape, picks: Picks, results: list[Results]) -> Layout:
    """The layout of a table with several columns of results."""
    first, headers = cells.headers[0], [each.header for each in results]
    if shape != "transposed":
        picks = _with_task(cells, picks, per_task=shape == "wide")
    is_free = first in free_headers(cells, picks) and first not in headers
    if shape == "wide" and is_free and not names_task(picks) and not names.is_unnamed(first):
        labels = cells[first].text
        if not labels.has_nulls() and labels.is_unique().all():
            picks = {**picks, "task_id": Pick(first, "guessed")}
    # A word that all the headers have, as in `heron_loss` and `otter_loss`, names the measure.
    directions = set(map(names.higher_is_better, headers))
    return Layout(shape, picks, tuple(results), directions.pop() if len(directions) == 1 else None)


def _long(cells: Cells, picks: Picks) -> Layout:
    notes = []
    if _is_set_of_tasks(cells, picks):
        header = picks.pop("task_id").header
        notes.append(Note(f"each {header!r} has several prompts, and is for grouping", "info"))
    several = "model" in picks and cells.distinct(picks["model"].header) > 1
    picks = _with_task(cells, picks, per_task=not several)
    gold = picks.get("target") if "success" in picks else None
    if gold and (vague := wide.answer_like(cells, picks, gold.header)):
        raise InputError(
            f"is ambiguous: {vague!r} could be the verdict, or an answer to compare with "
            f"{gold.header!r}. If it is the verdict, say --column success={vague}; else add a "
            "column `correct`"
        )
    direction = names.higher_is_better(picks["score"].header) if "score" in picks else True
    return Layout("long", picks, higher_is_better=direction, notes=tuple(notes))


def _is_set_of_tasks(cells: Cells, picks: Picks) -> bool:
    """`task` names a kind of task, such as `mmlu`, if one model meets several prompts under it."""
    task, prompt = picks.get("task_id"), picks.get("prompt")
    if not task or not prompt or task.basis == "named":
        return False
    met = [pick.header for role, pick in picks.items() if role in (*RUN, "trial", "task_id")]
    is_finer = cells.distinct(*met, prompt.header) > cells.distinct(*met)
    is_finer &= cells.distinct(prompt.header) > cells.distinct(task.header)
    return is_finer and names.squashed(task.header) in names.SETS_OF_TASKS


def _with_task(cells: Cells, picks: Picks, *, per_task: bool) -> Picks:
    """Choose between the prompt and a plain `id`, which may count rows unless `per_task`."""
    picks, first = dict(picks), cells.headers[1 if cells.keyed else 0]
    is_index = names.is_unnamed(first) and first in free_headers(cells, picks)
    if not names_task(picks) and is_index and (cells.keyed or cells[first].number_share < 1):
        picks["task_id"] = Pick(first, "guessed")
    if (row_id := picks.pop("row_id", None)) and "task_id" not in picks:
        ids = cells.distinct(row_id.header)
        counts_rows = not per_task and ("model_a" in picks or ids == cells.frame.height)
        prompt = picks.get("prompt")
        if not (counts_rows and prompt and ids > cells.distinct(prompt.header)):
            picks["task_id"] = row_id
    if "trial" in picks:
        given = cells.numbers(picks["trial"].header, whole=True)
        if given.has_nulls() or not ((given == given.floor()) & given.is_between(0, 2**53)).all():
            del picks["trial"]
    return picks


def _refuse_summary(cells: Cells, layout: Layout, options: Options) -> None:
    """A leaderboard read as attempts would give each model a sample of one."""
    picks = layout.columns
    if names_task(picks) or "success" in picks or layout.shape == "transposed":
        return
    scores = [e for e in (*layout.results, picks.get("score")) if e and e.basis != "named"]
    is_by_model = "benchmark" in picks if layout.results else "model" in picks
    is_bare = not (layout.results or is_by_model or options.model)
    if is_bare and scores and names.squashed(scores[0].header) != "score":
        raise NotResultsError(f"names neither models nor tasks; {cells.found()}", "info")
    groups = {p.header for role, p in picks.items() if role in (*RUN, "criterion")}
    groups |= {h for h in cells.headers if names.squashed(h) in names.SETS_OF_TASKS}
    is_one_each = is_by_model and cells.distinct(*groups) == cells.frame.height
    if is_one_each and any(cells[each.header].truth_share < 1 for each in scores):
        raise NotResultsError(
            "has one figure a model and no tasks, so it looks like a summary, not a row an "
            f"attempt. To read it anyway, say --column score=THEIRS or models=A,B; {cells.found()}",
            "warning",
        )


def _with_repeats_explained(cells: Cells, layout: Layout, options: Options) -> Layout:
    """Where a column tells the repeats of a task apart, use it or say that they are pooled."""
    if not (found := dict(_telling_repeats_apart(cells, layout))):
        return layout
    apart = max(found, key=found.__getitem__)
    picks, repeat = dict(layout.columns), f"tasks repeat for each {apart!r}"
    has_model = "model" in picks or layout.results or options.model
    if "benchmark" not in picks and names.squashed(apart) in names.SETS_OF_TASKS:
        picks["benchmark"] = Pick(apart, "guessed")
        note = Note(f"{repeat}, which is the benchmark", "info" if found[apart] else "warning")
    elif has_model or not found[apart] or cells[apart].number_share == 1:
        note = Note(
            f"{repeat}, and are read as trials. If that is wrong, say --column run={apart}, or "
            "name it likewise as the `model`, `benchmark` or `task_id`"
        )
    else:
        raise NotResultsError(
            f"is ambiguous: it names no model, and its {repeat}. If it holds results, say "
            f"--column model=THEIRS, or --model NAME; {cells.found()}",
            "warning",
        )
    return replace(layout, columns=picks, notes=(*layout.notes, note))


def _telling_repeats_apart(cells: Cells, layout: Layout) -> Iterator[tuple[str, bool]]:
    """The columns that may explain why tasks repeat, and whether each explains every repeat."""
    picks = layout.columns
    rows, task = cells.frame.height, picks.get("task_id") or picks.get("prompt")
    key = {pick.header for role, pick in picks.items() if role in _KEYS or pick == task}
    if not task or (keys := cells.distinct(*key)) == rows:
        return
    others = [*layout.unused(cells), *[picks[role].header for role in picks.keys() & {"prompt"}]]
    counters = [header for header in others if _COUNTS_TRIALS.search(names.squashed(header))]
    # Equally many repeats of each task were planned, whatever became of each attempt.
    sizes = pl.DataFrame([cells[header].text for header in key]).group_by(pl.all()).len(" rows")
    are_trials = sizes[" rows"].n_unique() == 1 or cells.distinct(*key, *counters) == rows
    finer = ["task_id", "row_id"] * (names.squashed(task.header) in names.SETS_OF_TASKS)
    finer += ["prompt"] * (names.known_role(task.header) == "prompt")
    for header in (header for header in others if header not in counters):
        levels, split = cells.distinct(header), cells.distinct(*key, header)
        is_setting = 1 < levels <= rows / 2
        is_uneven = is_setting and not (are_trials or names.is_amount(header))
        if is_setting and split in (rows, keys * levels):
            yield header, True
        elif split >= _MANY_REPEATS * keys and (is_uneven or names.known_role(header) in finer):
            yield header, False
