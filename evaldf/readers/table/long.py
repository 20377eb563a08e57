"""Read a long table: a row an attempt."""

import re

import polars as pl

from evaldf.errors import InputError
from evaldf.readers.base import Options
from evaldf.readers.table import doubts, keys, measures, names
from evaldf.readers.table.keys import Defaults
from evaldf.readers.table.outcomes import MARK, add_attempts
from evaldf.readers.table.roles import Roles
from evaldf.readers.table.sheet import NotResultsError, Sheet

_AMOUNTS = {"cost": False, "seconds": False, "input_tokens": True, "output_tokens": True}
_SETS_OF_TASKS = ("dataset", "datasetname", "task", "taskname", "eval", "suite")
_COUNTS_TRIALS = re.compile("seed|sample|trial|rollout|completion|generation")


def read_long(sheet: Sheet, roles: Roles, defaults: Defaults, options: Options) -> None:
    """Fill the frames from a table that has a column of verdicts or scores."""
    if "model" in roles:
        _drop_unnamed_models(sheet, roles)
    several = "model" in roles and sheet.frame[roles["model"]].n_unique() > 1
    if "task_id" not in options.columns:
        _demote_set_of_tasks(sheet, roles)
    keys.settle_task(sheet, roles, per_task=not several)
    _refuse_summary(sheet, roles, options)
    doubts.note_counts(sheet, roles)
    if "success" in roles and "success" not in options.columns:
        _refuse_prediction(sheet, roles)
        doubts.note_rival_verdicts(sheet, roles)
    trials = keys.trials(sheet, roles)
    rows = pl.DataFrame(
        [
            keys.named(sheet, roles, "benchmark", defaults.benchmark),
            keys.named(sheet, roles, "run", defaults.run),
            keys.named(sheet, roles, "model", defaults.stem),
            keys.task_ids(sheet, roles),
            *([] if trials is None else [trials]),
            *(keys.named(sheet, roles, role, None) for role in MARK if role in roles),
        ]
    )
    rows = _explain_repeats(sheet, rows, roles, options)
    keys.add_tasks(sheet, roles, rows)
    rows = measures.settle(rows.with_columns(_results(sheet, roles, options)))
    extra = keys.metadata(sheet, roles.values(), "outcomes")
    extra = [c.alias(f"meta_{c.name}") if c.name in (*rows.columns, "word") else c for c in extra]
    add_attempts(sheet, rows.with_columns(extra), roles, defaults)


def _drop_unnamed_models(sheet: Sheet, roles: Roles) -> None:
    unnamed = sheet.text(roles["model"]).is_null()
    if unnamed.all():
        del roles["model"]
    else:
        sheet.drop(unnamed, f"{roles['model']!r} is blank, so the row is left out")


def _demote_set_of_tasks(sheet: Sheet, roles: Roles) -> None:
    """`task` names a kind of task, such as `mmlu`, if one model meets several prompts under it."""
    if "prompt" not in roles or names.squashed(roles.get("task_id", "")) not in _SETS_OF_TASKS:
        return
    tasks, prompts = roles["task_id"], roles["prompt"]
    met = [roles[role] for role in ("benchmark", "run", "model", "trial") if role in roles]
    cells = pl.DataFrame([sheet.text(column) for column in {*met, tasks, prompts}])
    finer = cells[prompts].n_unique() > cells[tasks].n_unique()
    if finer and cells.n_unique() > cells.drop(prompts).n_unique():
        sheet.note(f"each {tasks!r} has several prompts, so it is kept for grouping")
        del roles["task_id"]


def _refuse_prediction(sheet: Sheet, roles: Roles) -> None:
    """Beside an expected yes or no, a `result` of yes or no may be the model's answer."""
    verdict, target = roles["success"], roles.get("target")
    if names.squashed(verdict) not in ("result", "outcome", "verdict") or "answer" in roles:
        return
    if target and sheet.present(target).any() and sheet.truth_share(target) == 1:
        raise InputError(
            f"is ambiguous: {verdict!r} could be the verdict, or an answer to compare with "
            f"{target!r}. If it is the verdict, say --column success={verdict}; else add a "
            "column `correct`"
        )


def _refuse_summary(sheet: Sheet, roles: Roles, options: Options) -> None:
    """A leaderboard read as attempts would give each model a sample of one."""
    if keys.names_task(roles) or "success" in roles or "score" in options.columns:
        return
    if "model" not in roles and not options.model:
        if names.squashed(roles["score"]) != "score":
            raise NotResultsError(f"names neither models nor tasks; {sheet.found()}", "info")
        return
    groups = [roles[role] for role in ("benchmark", "run", "model", "criterion") if role in roles]
    groups += [c for c in sheet.frame.columns if names.squashed(c) in _SETS_OF_TASKS]
    alone = "model" in roles and not sheet.frame.select(groups).is_duplicated().any()
    if alone and sheet.truth_share(roles["score"]) < 1:
        raise NotResultsError(
            "has one figure a model and no tasks, so it looks like a summary, not a row an "
            f"attempt. To read it anyway, say --column score=THEIRS; {sheet.found()}",
            "warning",
        )


def _explain_repeats(
    sheet: Sheet, rows: pl.DataFrame, roles: Roles, options: Options
) -> pl.DataFrame:
    """Look for a column that tells repeated rows apart, before they are taken as trials."""
    if rows.n_unique() == rows.height:
        return rows
    used = {column for role, column in roles.items() if role != "prompt"}
    for column in sheet.frame.columns:
        if column in used or _COUNTS_TRIALS.search(names.squashed(column)):
            continue
        values = sheet.text(column).alias("telling")
        if values.n_unique() > rows.height / 2 or rows.hstack([values]).n_unique() < rows.height:
            continue
        if "benchmark" not in roles and names.squashed(column) in _SETS_OF_TASKS:
            sheet.note(f"task ids repeat for each {column!r}, which is read as the benchmark")
            return rows.with_columns(benchmark=values.fill_null(rows["benchmark"]))
        if "model" not in roles and not options.model and sheet.number_share(column) < 1:
            raise NotResultsError(
                f"is ambiguous: it names no model, and its tasks repeat for each {column!r}. If it "
                f"holds results, say --column model=THEIRS, or --model NAME; {sheet.found()}",
                "warning",
            )
        sheet.note(
            f"tasks repeat for each {column!r}, and are read as trials. If they are separate runs "
            f"or benchmarks, say --column run={column} or --column benchmark={column}",
            "warning",
        )
        break
    return rows


def _results(sheet: Sheet, roles: Roles, options: Options) -> list[pl.Series]:
    read = {
        role: measures.read_measure(
            sheet, roles[role], verdict=role == "success", scale=options.score_scale
        )
        for role in ("success", "score")
        if role in roles
    }
    first, *_, last = [*read.values()] * 2
    word = first["word"].fill_null(last["word"].set(first["value"].is_not_null(), None))
    stated = keys.named(sheet, roles, "status" if "status" in roles else "source_status", None)
    columns = [
        last["value"].alias("score"),
        word,
        stated.alias("source_status"),
        keys.prose(sheet, roles, "answer"),
        keys.errors(sheet, roles),
    ]
    if "success" in read:
        columns.append((read["success"]["value"] == 1).alias("success"))
    if "rationale" in roles:
        columns.append(keys.prose(sheet, roles, "rationale"))
    for role, whole in _AMOUNTS.items():
        if role in roles:
            amounts = sheet.numbers(roles[role], whole=whole)
            amounts = amounts.round().cast(pl.Int64, strict=False) if whole else amounts
            sheet.note_unread(roles[role], amounts, "a number", "warning")
            columns.append(amounts.alias(role))
    return columns
