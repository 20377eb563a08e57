"""Clean a table of what people put around and among its rows.

A row is dropped, or a cell filled, only where the table itself proves it right. Otherwise the cells
stay as written, with a warning.
"""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace

import polars as pl

from evaldf.files.spreadsheet import unguarded
from evaldf.formats.numbers import parse_number
from evaldf.frames import overflow
from evaldf.readers.decoding.delimited import Grid
from evaldf.readers.own_frames import frame_with
from evaldf.readers.table import names
from evaldf.readers.table.cells import ROUNDING, Cells, Note, quoted

_GROUPS = ("model", "benchmark", "run")
_LABELS = ("task_id", "row_id", "prompt", *_GROUPS)
_UNIT = r"(?i)^(?:[(\[].{1,20}[)\]]|:?-+:?|%|\$|usd|ms|s|units?|tokens)$"
_REMARK = r"(?i)^(?:#\s|(?:notes?|sources?)\s*:)"
_TOTAL = (
    r"(?i)^\W*(?:(?:grand|sub|total|average|avg|mean|overall|final|percent|pass|success)[ .-]*)?"
    r"(?:totals?|sum|averages?|avg|mean|overall|median|all|accuracy|score|rate|correct|passed"
    r"|solved|count|std|stdev|min|max|gesamt|summe|mittelwert|durchschnitt|moyenne|promedio|totale"
    r"|итого|среднее|合计|总计|平均)\W*$|^\S+ (?:total|average)\s*$"
)
_NO_TASKS_NAME = r"(?i)total|average|overall"


def from_grid(grid: Grid, path: str, columns: Mapping[str, str], title: str | None = None) -> Cells:
    """The cells of a grid of text, without blank rows, titles, remarks and further tables."""
    full = names.unique_names(unguarded(pl.Series(_full_header(grid), dtype=pl.String)))
    written = dict(zip(full, grid.header, strict=True))
    frame = pl.DataFrame([cells.alias(h) for cells, h in zip(grid.cells, full, strict=True)])
    frame = pl.DataFrame(list(map(unguarded, without_surplus(frame, columns))))
    headers = frame.columns
    trimmed = frame.select(pl.all().str.strip_chars("\ufeff\x1a \t\u00a0").fill_null(""))
    kept = [h for h in headers if not names.is_unnamed(h) or (trimmed[h] != "").any()] or headers
    cells = Cells(frame[kept], path, grid.lines, title, typed=False, delimiter=grid.delimiter)
    if frame.is_empty():
        return cells
    first, count = trimmed[kept[0]], trimmed.select(pl.all() != "").sum_horizontal()
    same = [trimmed[h] == written[h].strip() for h in headers if h in written]
    repeats = (pl.DataFrame(same).sum_horizontal() == len(same)) & (count > 0)
    units = trimmed.select(pl.all().str.contains(_UNIT)).sum_horizontal() == count
    units &= (count > 0) & ((count > 0).cum_sum() == 1) & ~first.str.contains(r"\w")
    after_gap = (count == 0).shift(1, fill_value=False)
    alone = (count == 1) & (first != "") & (len(kept) > 1)
    titles = alone & after_gap & repeats.shift(-1, fill_value=False)
    other = _other_tables(cells, (after_gap | first.is_in(headers)) & ~repeats & (count > 1))
    # Words below the last full row are a task that is yet to be graded, unless they are set apart.
    below = (count > 1).reverse().cum_sum().reverse() == 0
    prose = alone & below & first.str.contains(" ")
    is_apart = (below & (after_gap | first.str.contains(_TOTAL).shift(1))).cum_max()
    is_apart |= names.known_role(kept[0]) in _GROUPS
    remarks = (prose & is_apart) | (alone & first.str.contains(_REMARK))
    message = "another table follows under another header, and is left out; save it on its own"
    notes = cells.note(other & (count > 0), message, "error")
    notes += cells.note(repeats, "the header is repeated, which is not a result", "info")
    notes += cells.note(units, "a row of units or dashes is not a result, and is left out", "info")
    notes += cells.note(remarks, f"a remark is left out: {quoted(first.filter(remarks), 1)}")
    if alone.any():
        # A name alone is as a rule a task that is yet to be graded, unless it is unlike the others.
        is_unlike = prose & (not first.filter(~below).str.contains(" ").any())
        is_title = ~first.str.contains(names.LIKE_A_TASK) & (len(kept) > 2)
        is_title |= first.filter(count > 1).is_duplicated().any()
        is_unlike |= alone & ~below & first.is_unique() & is_title
        message = "what may be a title or a remark is read as an ungraded task"
        notes += cells.note(is_unlike & ~(remarks | titles | other), message)
    if titles.any():
        top = next((c.strip() for row in reversed(grid.above) for c in row if c.strip()), "first")
        name = names.unique_names([*kept, "section"])[-1]
        sections = first.set(~titles, None).fill_null(strategy="forward").fill_null(top)
        cells = replace(cells, frame=cells.frame.with_columns(sections.alias(name)))
        notes.append(Note(f"the title of each block is read as a column {name!r}", "info"))
    return cells.noting(notes).without((count == 0) | repeats | titles | remarks | other | units)


def clean(cells: Cells, columns: Mapping[str, str]) -> Cells:
    """Leave out totals, and fill in names that span several rows, as far as either is proven."""
    if cells.frame.is_empty() or frame_with(map(names.snake_case, cells.headers)):
        return cells
    roles = {cells.headers[0]: None, **names.roles_among(cells.headers, columns)}
    labels = {h: role for h, role in roles.items() if role in (*_LABELS, None)}
    cells = _without_totals(cells, labels)
    for header in reversed(() if cells.typed else labels):
        if labels[header] and cells.frame[header].has_nulls():
            cells = _filled_down(cells, header, [other for other in labels if other != header])
    return cells


def has_surplus(headers: Collection[str], columns: Mapping[str, str]) -> bool:
    """Whether a table has a row an attempt and a great many columns, which then are no results."""
    if len(headers) <= 5 * overflow.most_columns() or frame_with(map(names.snake_case, headers)):
        return False
    roles = set(names.roles_among(headers, columns).values())
    return "task_id" in roles and not roles.isdisjoint(("success", "score"))


def without_surplus(frame: pl.DataFrame, columns: Mapping[str, str]) -> pl.DataFrame:
    """Fold such a table's rarest columns before their types are known, since each takes time."""
    if not has_surplus(frame.columns, columns):
        return frame
    spared = {overflow.COLUMN, *names.roles_among(frame.columns, columns)}
    rows_with = Counter({each.name: each.count() for each in frame if each.name not in spared})
    return overflow.fold_columns(frame, overflow.rarest(rows_with, overflow.most_columns()))


def _full_header(grid: Grid) -> list[str]:
    """Join a header of two rows, in which each model's name spans its own columns."""
    lower = [cell.strip() for cell in grid.header]
    repeated = {cell for cell, count in Counter(lower).items() if cell and count > 1}
    upper = [cell.strip() for cell in grid.above[-1]] if grid.above else []
    if not repeated or len(upper) != len(lower) or len(set(upper) - {""}) < 2:
        return grid.header
    joined, group = [], ""
    for top, cell in zip(upper, lower, strict=True):
        group = top or group
        joined.append(f"{group} {cell}" if cell in repeated else cell or top)
    return joined


def _other_tables(cells: Cells, may_start: pl.Series) -> pl.Series:
    """The rows from a second header on: words found nowhere else, two of which name columns."""
    for place in may_start.arg_true().head(1000):
        row = {h: cell for h in cells.headers if (cell := cells[h].text[place])}
        # Results can hold words such as `agent` and `pass`, but those recur.
        named = [h for h, cell in row.items() if names.known_role(cell) or cell in cells.headers]
        is_header = sum((cells[h].text == row[h]).sum() == 1 for h in named) > 1
        if is_header and all(parse_number(cell) is None for cell in row.values()):
            return pl.Series(pl.int_range(len(may_start), eager=True) >= place)
    return may_start & False


def _without_totals(cells: Cells, labels: Mapping[str, str | None]) -> Cells:
    """Leave out the rows that are labelled as totals, if the other rows add up to them."""
    if not (texts := [cells.frame[h] for h in labels if cells.frame[h].dtype == pl.String]):
        return cells
    found = [pl.when(pl.lit(text).str.contains(_TOTAL)).then(pl.lit(text)) for text in texts]
    label = pl.select(pl.coalesce(found)).to_series()
    if all(text.null_count() == 1 and text[-1] is None for text in texts):
        label = label.scatter(len(label) - 1, "")
    if not label.count():
        return cells
    models = [cells[header].text for header, role in labels.items() if role == "model"]
    measures = [h for h in cells.headers if labels.get(h) is None] or list(labels)
    fits, proofs = zip(*(_checked(cells, h, label, models) for h in measures), strict=True)
    adds_up = pl.select(pl.mean_horizontal(fits) > 0.5).to_series()
    has_proof = pl.select(pl.any_horizontal(proofs)).to_series()
    # A task called `sum` can have, by chance, the sum of the verdicts above it.
    sure = label.is_in(label.filter(has_proof).implode())
    proven = (adds_up & (sure | label.str.contains(_NO_TASKS_NAME))).fill_null(False)
    dropped = "a row of totals or averages is not a result, and is left out"
    kept = "a row that is named like a total, or follows one, does not add up for certain"
    is_below = proven.reverse().cum_sum().reverse() == 0
    in_doubt = ((label != "") | (is_below & (2 * is_below.sum() < len(label)))) & ~proven
    notes = cells.note(proven & sure, dropped, "info") + cells.note(proven & ~sure, dropped)
    return cells.noting(notes + cells.note(in_doubt, f"{kept}, so it is kept")).without(proven)


def _checked(cells: Cells, header: str, label: pl.Series, models: list[pl.Series]) -> pl.DataFrame:
    """Whether each labelled cell of a column sums up the others, and also could be no result."""
    column, value = cells[header], pl.col("value")
    values = column.parsed(bool(cells.decimal_comma)).fill_null(column.truths.cast(pl.Float64))
    values = values.fill_null(column.text.str.extract(r"^([0-9]+) ?/ ?[0-9]+").cast(pl.Float64))
    results = pl.when(pl.col("label").is_null()).then(value)
    block = (pl.col("label").is_null() & pl.col("label").shift(1).is_not_null()).cum_sum()
    is_median = pl.col("label").str.contains("(?i)median")
    rounding, fits = pl.when(value > 1).then(0.051).otherwise(ROUNDING), []
    for scope in (block, pl.lit(0), *map(pl.lit, models)):
        mean, median = results.mean().over(scope), results.median().over(scope)
        fits += [
            (value - results.sum().over(scope)).abs() < ROUNDING,
            (value - pl.when(is_median).then(median).otherwise(mean)).abs() < rounding,
            (value > 1) & ((value - 100 * mean).abs() < 0.51),
        ]
    # A setting that never varies is its own mean.
    is_setting = (results.min() == value) & (results.max() == value)
    is_checked = value.is_not_null() & pl.col("label").is_not_null() & ~is_setting
    adds_up = pl.when(is_checked).then(pl.any_horizontal(fits).fill_null(False))
    no_result = (value != value.floor()) | (value > results.max())
    table = pl.DataFrame({"value": values, "label": label})
    return table.select(fits=adds_up, is_proof=adds_up & no_result)


def _filled_down(cells: Cells, header: str, others: list[str]) -> Cells:
    """Fill the blanks below each name, if the blocks that this makes repeat one another.

    That is how merged cells are saved as CSV: under each model, say, come the same tasks.
    """
    text = cells[header].text
    if text[0] is None or text.count() < 2 or (text == text.shift(1)).any():
        return cells
    for other in others:
        rows = pl.DataFrame({"block": text.is_not_null().cum_sum(), "key": cells[other].text})
        blocks = rows.group_by("block").agg(pl.col("key").drop_nulls().unique().sort())["key"]
        if (blocks.is_duplicated() & (blocks.list.len() > 1)).all():
            message = f"{header!r} is filled in below each name, as each has the same {other!r}"
            frame = cells.frame.with_columns(text.fill_null(strategy="forward"))
            return replace(cells, frame=frame).noting(cells.note(text.is_null(), message))
    return cells
