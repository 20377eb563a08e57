"""Read a wide table: a row a task, and a column a model."""

import re

import polars as pl

from evaldf.errors import InputError
from evaldf.readers.base import Options
from evaldf.readers.table import keys, measures, names
from evaldf.readers.table.keys import Defaults
from evaldf.readers.table.outcomes import MARK, add_attempts
from evaldf.readers.table.roles import Roles, find_column
from evaldf.readers.table.sheet import NotResultsError, Sheet, is_unnamed, listed

_SUFFIXED = re.compile(
    r"(?P<model>.+?)[\s_.:/-]+(?P<measure>(?:is[\s_])?correct|success|passed|pass|score)$", re.I
)
_ANSWERS = ("answer", "solution", "response", "output", "prediction")


def model_columns(sheet: Sheet, roles: Roles, options: Options) -> dict[str, str]:
    """Each model's column, or nothing if the table does not look wide."""
    if names.MODELS in options.columns:
        return _listed_models(sheet, options.columns[names.MODELS])
    free = [c for c in sheet.frame.columns if c not in roles.values() and not is_unnamed(c)]
    numeric = [c for c in free if measures.is_measure(sheet, c)]
    if suffixed := _suffixed(numeric):
        return suffixed
    named = known_models(sheet, numeric)
    plausible = [c for c in numeric if c in named or not _is_property(c)]
    top = max([options.score_scale or 1, *(_highest(sheet, c) for c in named)])
    models = [c for c in plausible if c in named or _is_within(sheet, c, top)]
    identified = keys.names_task(roles) or is_unnamed(sheet.frame.columns[0])
    # Any table has an `id`, so beside that alone, ratings count only if there is nothing else.
    if len(models) < 2 and identified and ("row_id" not in roles or plausible == free):
        models = plausible
    # Without ids, any table of numbers would do: there must be little else in it.
    if not identified and not named and len(models) < len(free) - 1:
        return {}
    if len(models) < 2 and not named:
        return {}
    _refuse_answers(sheet, roles, models)
    _refuse_summary(sheet, roles, models)
    return {column: column for column in models}


def known_models(sheet: Sheet, columns: list[str]) -> list[str]:
    """The columns of results that are headed by a well-known model's name."""
    headed = [c for c in columns if names.looks_like_model(c) and not names.is_amount(c)]
    return [column for column in headed if measures.is_measure(sheet, column)]


def read_wide(
    sheet: Sheet, roles: Roles, models: dict[str, str], defaults: Defaults, options: Options
) -> None:
    """Fill the frames from a table with the columns `models`."""
    keys.settle_task(sheet, roles, per_task=True)
    if not keys.names_task(roles):
        _adopt_first_column(sheet, roles, models)
    trials = keys.trials(sheet, roles)
    tasks = pl.DataFrame(
        [
            keys.named(sheet, roles, "benchmark", defaults.benchmark),
            keys.named(sheet, roles, "run", defaults.run),
            keys.task_ids(sheet, roles),
            *([] if trials is None else [trials]),
            *(keys.named(sheet, roles, role, None) for role in MARK if role in roles),
        ]
    )
    keys.add_tasks(sheet, roles, tasks)
    answers = {model: column for model in models if (column := _answer_column(sheet, model))}
    used = {*roles.values(), *models.values(), *answers.values()}
    extra = pl.DataFrame(keys.metadata(sheet, used, "outcomes"))
    blank = keys.constant(sheet, None)
    parts = [
        tasks.with_columns(
            *measures.read_measure(sheet, column, verdict=False, scale=options.score_scale),
            keys.prose(sheet, {"answer": answers[model]} if model in answers else {}, "answer"),
            model=pl.lit(model),
            source_status=blank,
            error=blank,
        ).rename({"value": "score"})
        for model, column in models.items()
    ]
    rows = measures.settle(pl.concat(parts))
    if extra.width:
        rows = rows.with_columns(pl.concat([extra] * len(parts)))
    if names.MODELS not in options.columns:
        sheet.note(f"is read as a wide table, with a column for each of {listed(models, 12)}")
    add_attempts(sheet, rows, roles, defaults)


def _listed_models(sheet: Sheet, wanted: str) -> dict[str, str]:
    found = {name.strip(): find_column(sheet, name.strip()) for name in wanted.split(",")}
    if absent := [name for name, column in found.items() if column is None]:
        raise InputError(f"has no column {listed(absent, 5)} to read as a model; {sheet.found()}")
    return {column: column for column in found.values() if column}


def _is_property(column: str) -> bool:
    return names.describes_tasks(column) or names.known_role(column) in ("success", "score")


def _highest(sheet: Sheet, column: str) -> float:
    highest = sheet.numbers(column).max()
    return highest if isinstance(highest, float) else 0


def _is_within(sheet: Sheet, column: str, top: float) -> bool:
    return measures.is_verdicts(sheet, column) or sheet.numbers(column).is_between(0, top).all()


def _refuse_answers(sheet: Sheet, roles: Roles, models: list[str]) -> None:
    """Columns whose cells are like the right answers may hold each model's answer."""
    others = [c for c in sheet.frame.columns if names.squashed(c) in ("label", "answer")]
    gold = roles.get("target") or next(iter(others), None)
    if gold is None or gold in models or not measures.is_measure(sheet, gold):
        return
    if all(measures.is_verdicts(sheet, column) for column in models):
        alike = measures.is_verdicts(sheet, gold)
    else:
        same = sum((sheet.text(column) == sheet.text(gold)).sum() for column in models)
        alike = same > 0.3 * sheet.frame.height * len(models)
    if alike:
        raise InputError(
            f"is ambiguous: {listed(models, 5)} could hold answers to compare with {gold!r}, which "
            "evaldf does not grade. If they hold verdicts or scores, say --column models=A,B"
        )


def _refuse_summary(sheet: Sheet, roles: Roles, models: list[str]) -> None:
    if "benchmark" not in roles or keys.names_task(roles):
        return
    alone = sheet.frame[roles["benchmark"]].n_unique() == sheet.frame.height
    if alone and not all(measures.is_verdicts(sheet, column) for column in models):
        raise NotResultsError(
            "has one figure for each model and benchmark, so it looks like a summary. To read it "
            f"anyway, say --column models=A,B; {sheet.found()}",
            "warning",
        )


def _suffixed(columns: list[str]) -> dict[str, str]:
    """Columns such as `gpt4_correct`. `bleu_score` and its like are metrics, not models."""
    matches = [match for column in columns if (match := _SUFFIXED.match(column))]
    verdicts = [m for m in matches if m["measure"].lower() != "score"]
    scores = [m for m in matches if m not in verdicts]
    if len(verdicts) < 2 and not any(names.looks_like_model(m["model"]) for m in scores):
        return {}
    found = {m["model"]: m.string for m in (verdicts if len(verdicts) > 1 else scores)}
    return found if len(found) > 1 else {}


def _answer_column(sheet: Sheet, model: str) -> str | None:
    return next(filter(None, (find_column(sheet, f"{model}_{word}") for word in _ANSWERS)), None)


def _adopt_first_column(sheet: Sheet, roles: Roles, models: dict[str, str]) -> None:
    """Under whatever header, a first column of distinct labels names the tasks."""
    first = sheet.frame.columns[0]
    if first in (*models.values(), *roles.values()) or is_unnamed(first):
        return
    labels = sheet.text(first)
    if not labels.has_nulls() and labels.n_unique() == len(labels):
        roles["task_id"] = first
