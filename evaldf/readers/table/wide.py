"""Find the columns of a table that has one for each model, task or trial."""

import math
import re
from collections.abc import Mapping, Sequence

from evaldf.errors import InputError
from evaldf.readers.base import Options
from evaldf.readers.table import names
from evaldf.readers.table.cells import Cells, quoted
from evaldf.readers.table.layout import Basis, Pick, Results
from evaldf.readers.table.roles import Picks, free_headers, header_of, names_task

_TRIAL = re.compile(r"(?i)(?:run|trial|attempt|try|seed|epoch|rep|repeat)[\s_#-]*[0-9]+")
_TASK = re.compile(r"(?i)(?:q|question|task|problem|item|test|case)[\s_#./-]*[0-9]+")
_SEPARATOR = re.compile(r"[\s_.:/(-]+")
_LAST_WORD = re.compile(r"(?i)[\s_(]([a-z]+)\)?$")
_ANSWERS = ("answer", "solution", "response", "output", "prediction")


def trial_columns(cells: Cells, picks: Picks) -> list[Results]:
    """Columns such as `run 1` and `run 2`."""
    headers = list(filter(_TRIAL.fullmatch, free_headers(cells, picks)))
    if "trial" in picks or sum(cells[header].is_measure for header in headers) < 2:
        return []
    return [Results(str(number), header) for number, header in enumerate(headers, start=1)]


def task_columns(cells: Cells, picks: Picks) -> list[Results]:
    """Columns such as `q1` and `q2`, in a table that has a row for each model."""
    model, found = picks["model"], []
    is_row_a_model = model.basis == "named" and cells[model.header].text.is_unique().all()
    for header in free_headers(cells, picks):
        # Under `2024` or `top5`, anything but verdicts would be a leaderboard's figures.
        may_be = (header[-1].isdigit() or is_row_a_model) and not names.describes_tasks(header)
        if _TASK.fullmatch(header):
            found.append(Results(header, header))
        elif may_be and cells[header].is_measure and cells[header].is_verdicts:
            found.append(Results(header, header, "guessed"))
    return found if sum(cells[each.header].is_measure for each in found) > 1 else []


def known_models(cells: Cells, headers: Sequence[str]) -> list[str]:
    """The columns of results that are headed by a well-known model's name."""
    headed = [h for h in headers if names.looks_like_model(h) and not names.is_amount(h)]
    return [h for h in headed if h not in cells.nested and cells[h].is_measure]


def lists_models(cells: Cells, header: str) -> bool:
    """Whether a column mostly holds the names of well-known models, and the headers do not."""
    labels = cells[header].text.drop_nulls().unique().head(1000)
    known = sum(len(label) < 60 and names.looks_like_model(label) for label in labels)
    return 2 * known > len(labels) and not known_models(cells, cells.headers)


def named_models(cells: Cells, options: Options) -> list[Results]:
    """The columns that the user lists as `models`, or that share the name given for the measure."""
    if (listed := options.columns.get(names.MODELS)) is not None:
        headers = [header_of(cells, name.strip(), names.MODELS) for name in listed.split(",")]
        return _results(cells, {header: header for header in headers}, "named", options)
    measure = options.columns.get("success", options.columns.get("score"))
    if measure is None or cells.find(measure):
        return []
    models = _by_affix(cells.headers).get(names.squashed(measure), {})
    return _results(cells, models, "named", options)


def model_columns(cells: Cells, picks: Picks, options: Options) -> list[Results]:
    """Each model's column, if any. The choice is a guess unless it is just the well-known ones."""
    free = [header for header in free_headers(cells, picks) if not names.is_unnamed(header)]
    numeric = [header for header in free if cells[header].is_measure]
    known = known_models(cells, numeric)
    if models := _sharing_a_measure(cells, numeric):
        is_sure = all(any(model in header for model in models) for header in known)
    else:
        rivals = [h for h in numeric if h in known or not (h in cells.nested or _is_property(h))]
        alike = _sharing_a_scale(cells, rivals, options)
        # Without ids or known names, any table of numbers would do: it must be all verdicts.
        is_identified = known or names_task(picks) or names.is_unnamed(cells.headers[0])
        if not alike or not (is_identified or all(cells[h].is_verdicts for h in free[1:])):
            return []
        _refuse_answers(cells, picks, alike)
        models = {header: header for header in alike}
        is_sure = alike == rivals and len({cells[header].is_verdicts for header in alike}) == 1
        # A last word that they share, as `gpt-4 bleu` and `claude bleu` do, may be any measure.
        words = [found[1] for header in alike if (found := _LAST_WORD.search(header))]
        is_tag = len(words) < len(alike) and cells[alike[0]].is_verdicts
        is_sure &= is_tag or len(set(words)) == len(words)
    is_sure &= all(map(names.looks_like_model, models))
    return _results(cells, models, "recognised" if is_sure else "guessed", options)


def _sharing_a_measure(cells: Cells, numeric: list[str]) -> dict[str, str]:
    """The likeliest group of columns such as `heron_correct` or `score_heron`, by model."""
    verdicts = {header for header in numeric if cells[header].is_verdicts}
    groups, scores = _by_affix(numeric), []
    # `is_correct` comes before `correct`, so that no model's name ends in `is`.
    for affix, models in sorted(groups.items(), key=lambda each: (-len(each[1]), -len(each[0]))):
        role = names.known_role(affix) or names.known_role(affix.removesuffix("s"))
        # `bleu_score` and `rouge_score` are metrics. Models have further columns each.
        recurs = sum(group.keys() == models.keys() for group in groups.values()) > 1
        if role == "success" or (recurs and verdicts == set(models.values())):
            return models
        if role == "score" and (recurs or any(map(names.looks_like_model, models))):
            scores.append(models)
    return scores[0] if scores else {}


def _sharing_a_scale(cells: Cells, headers: list[str], options: Options) -> list[str]:
    """The columns on the smallest scale that two models share. The rest count other things."""
    # Beside the verdicts under `heron`, the numbers under `heron_conf` are not another model's.
    judged = tuple(h + gap for h in headers if cells[h].is_verdicts for gap in "_ ")
    headers = [h for h in headers if cells[h].is_verdicts or not h.startswith(judged)]
    known = known_models(cells, headers)
    for top in (options.score_scale or 1, 1, 100, math.inf):
        within = [h for h in headers if cells[h].is_verdicts or not (cells.numbers(h) > top).any()]
        # One column of verdicts and one of counts are not two models.
        is_shared = len([h for h in within if top == 1 or not cells[h].is_verdicts]) > 1
        if is_shared and len(set(known) & set(within)) >= min(len(known), 2):
            return within
    return known


def _by_affix(headers: Sequence[str]) -> dict[str, dict[str, str]]:
    """For each start or end that headers share, the rest of each of them, with that header."""
    groups: dict[str, dict[str, str]] = {}
    for header in headers:
        for gap in _SEPARATOR.finditer(header):
            start, end = header[: gap.start()], header[gap.end() :]
            end = end.removesuffix(")") if "(" in gap[0] else end
            for affix, rest in ((end, start), (start, end)) if start and end else ():
                groups.setdefault(names.squashed(affix), {})[rest] = header
    return {affix: group for affix, group in groups.items() if len(group) > 1}


def _results(cells: Cells, models: dict[str, str], basis: Basis, options: Options) -> list[Results]:
    def answers(model: str) -> str | None:
        words = [options.columns["answer"]] if "answer" in options.columns else _ANSWERS
        return next(filter(None, (cells.find(f"{model}_{word}") for word in words)), None)

    return [Results(model, header, basis, answers(model)) for model, header in models.items()]


def _is_property(header: str) -> bool:
    return names.describes_tasks(header) or names.known_role(header) in ("success", "score")


def answer_like(cells: Cells, picks: Mapping[str, Pick], gold: str) -> str | None:
    """The measure of a long table, if it is called `result` and may be the model's answer."""
    pick = picks.get("success") or picks.get("score")
    if not pick or pick.basis == "named" or "answer" in picks:
        return None
    is_vague = names.squashed(pick.header) in ("result", "outcome", "verdict")
    is_vague &= "success" not in picks or cells[gold].truth_share == 1
    return pick.header if is_vague and _may_be_answers(cells, [pick.header], gold) else None


def _may_be_answers(cells: Cells, headers: list[str], gold: str) -> bool:
    """Whether columns may hold answers to compare with `gold`, and not how good those are."""
    if gold in headers or not cells[gold].is_measure:
        return False
    if all(cells[header].is_verdicts for header in headers):
        return cells[gold].is_verdicts
    same = sum((cells[header].text == cells[gold].text).sum() for header in headers)
    return same > 0.3 * cells.frame.height * len(headers)


def _refuse_answers(cells: Cells, picks: Picks, models: list[str]) -> None:
    target = picks["target"].header if "target" in picks else None
    gold = target or cells.find("label") or cells.find("answer")
    if gold and _may_be_answers(cells, models, gold):
        raise InputError(
            f"is ambiguous: {quoted(models)} could hold answers to compare with {gold!r}, "
            "which evaldf does not grade. If they hold results, say --column models=A,B"
        )
