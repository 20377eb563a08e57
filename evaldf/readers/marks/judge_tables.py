"""A table that names a judge, read a second way: as marks on attempts that other files hold."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import polars as pl

from evaldf.errors import InputError
from evaldf.frames.schemas import KEY, SCORES
from evaldf.readers.base import Marks, Options, Tables
from evaldf.readers.table import names
from evaldf.readers.table.cells import PARTIAL, Cells, Note, quoted
from evaldf.readers.table.layout import LABELS, Layout, Pick
from evaldf.readers.table.roles import free_headers, named_columns, recognise
from evaldf.readers.table.rows import Defaults, Rows

_OF_MARKS = {
    "label": ["label"],
    "is_review": ["is_review"],
    "rationale": ["rationale", "reason reasoning justification", "comment comments note notes"],
}
_OF_OTHER_TABLES = frozenset({"cilow", "modela", "winner"})
_SAID = ("judge", "rater", "criterion", "value", "label", "rationale", "is_review")


def marks_in(
    sheets: Sequence[Cells], layouts: Mapping[Cells, Layout], options: Options
) -> Marks | None:
    """The marks of a file, unless one of its tables of results names no judge."""
    found, noted = [], Tables()
    for cells in sheets:
        try:
            layout = _layout(cells, layouts.get(cells), options)
            if layout is None and cells in layouts:
                return None
            if layout:
                notes = list(cells.notes)
                found.append(_marks(cells, layout, options.score_scale, notes))
                cells.report(noted, notes)
        except InputError:  # Reading it as attempts has met the same fault, and names it.
            return None
    if not found:
        return None
    return Marks(pl.concat(found, how="diagonal"), noted)


def _layout(cells: Cells, decided: Layout | None, options: Options) -> Layout | None:
    """A table of labels alone has no layout as attempts, but has one as marks."""
    if decided is None:
        if not _OF_OTHER_TABLES.isdisjoint(map(names.squashed, cells.headers)):
            return None
        # The columns that the user names may be those of another table.
        named = {role: name for role, name in options.columns.items() if cells.find(name)}
        picks = recognise(cells, names.LONG, named_columns(cells, named))
        task = {"task_id": picks["row_id"]} if "row_id" in picks else {}
        decided = Layout("long", task | picks)
    picks = dict(decided.columns)
    has_tasks = picks.keys() & {"task_id", "prompt"} or decided.shape == "transposed"
    if "judge" not in picks or not has_tasks or decided.shape == "pairwise":
        return None
    if not cells[picks["judge"].header].text.count():
        return None
    for role in ("benchmark", "success", "score"):  # A guess would lose a criterion's name.
        if role in picks and picks[role].basis == "guessed":
            del picks[role]
    picks = recognise(cells, _OF_MARKS, picks)
    # Attempts can be numbered anew when a trial is unreadable, but marks cannot.
    trial = recognise(cells, {"trial": names.LONG["trial"]}, picks).get("trial")
    if trial and cells[trial.header].number_share >= 0.5:
        picks["trial"] = trial
    if "criterion" in picks and picks.keys().isdisjoint(("success", "score")):
        # Verdicts, numbers and labels can share a column, which then passes for none of them.
        for header in free_headers(cells, picks):
            if names.known_role(header) in ("success", "score"):
                picks.setdefault("score", Pick(header))
    return replace(decided, columns=picks)


def _marks(cells: Cells, layout: Layout, scale: float | None, notes: list[Note]) -> pl.DataFrame:
    """A row a mark, with those columns of the key that the table has, and its `answer`."""
    rows, picks = Rows(cells, layout, Defaults("", "", "")), layout.columns
    given = rows.keys().with_columns(rows.text("model"), rows.prose("answer"))
    shared = given.select(
        *(name for name in (*KEY, "answer") if name in picks or name == "task_id"),
        *(rows.text(role) for role in ("judge", "rater", "criterion")),
        rows.prose("rationale"),
        is_review=cells[picks["is_review"].header].truths if "is_review" in picks else False,
    )
    if layout.sheet_as_model:
        shared = shared.with_columns(model=pl.lit(cells.title))
    if (unnamed := shared["judge"].is_null()).any():
        notes += cells.note(unnamed, "no judge is named, so the mark is left out", "error")
    is_verdict = pl.col("value").is_in([0.0, 1.0]) | pl.col("label").str.contains(PARTIAL)
    marks = []
    for header, name, place in _measures(cells, layout, notes):
        value, label = cells.measure(header, scale if name in (None, "score") else None)
        criterion = shared["criterion"].fill_null(name or "score")
        is_unread = value.is_null() & label.is_not_null() & criterion.is_in(["success", "score"])
        if is_unread.any():
            words = quoted(label.filter(is_unread).unique(maintain_order=True))
            notes += cells.note(is_unread, f"{header!r} holds {words}, which is no mark")
            label = label.set(is_unread, None)
        if "label" in picks and header != picks["label"].header:
            label = rows.text("label").fill_null(label)
        each = shared.with_columns(*place, value=value, label=label)
        # As among attempts, scores that are all 0 or 1 are verdicts.
        kind = pl.when(is_verdict.all()).then(pl.lit("success")).otherwise(pl.lit("score"))
        marks.append(
            each.with_columns(pl.coalesce("criterion", kind if name is None else pl.lit(name)))
        )
    if not marks:
        raise InputError("has no marks")
    said = pl.concat(marks).drop_nulls("judge")
    return said.with_columns(pl.col("is_review").fill_null(False)).cast(
        {n: SCORES[n] for n in _SAID}
    )


def _measures(
    cells: Cells, layout: Layout, notes: list[Note]
) -> Iterator[tuple[str, str | None, list[pl.Expr]]]:
    """Each column of marks, with its criterion if it tells that, and its model, task or trial."""
    headers = layout.headers
    for each in layout.results:
        key = LABELS[layout.shape]
        yield each.header, None, [pl.lit(each.label).cast(SCORES[key]).alias(key)]
    if "criterion" in headers:
        roles = [role for role in ("score", "success", "label") if role in headers][:1]
    else:
        roles = [role for role in ("success", "score") if role in headers]
    for role in roles:
        yield headers[role], None if roles == ["score"] else role, []
    others = [h for h in layout.unused(cells) if not names.is_unnamed(h) and cells[h].present.any()]
    if not (roles or layout.results):
        if "label" in headers:
            is_verdict = cells[headers["label"]].is_verdicts
            yield headers["label"], "success" if is_verdict else "label", []
        yield from ((header, names.snake_case(header), []) for header in others)
    elif others:
        message = f"as marks, has no use for {quoted(others)}; for more criteria, give each a row"
        notes.append(Note(f"{message}, and its name in a column `criterion`", "info"))
