"""What the rows of every layout share: their keys, tasks, metadata and runs."""

from dataclasses import dataclass, field, replace

import polars as pl

from evaldf.formats.credentials import settings_text
from evaldf.formats.numbers import EITHER_MARK
from evaldf.frames.schemas import REQUIRED
from evaldf.readers.base import Tables
from evaldf.readers.table import names
from evaldf.readers.table.cells import IN_MEMORY, Cells, Note, quoted
from evaldf.readers.table.layout import LABELS, Layout
from evaldf.readers.verdicts import prompt_id

_ID_LIKE = r"^\S{1,40}$"
_ROUNDED_ID = r"^[1-9][.,][0-9]{1,5}E\+[0-9]+$"


@dataclass(frozen=True)
class Defaults:
    """The names for what a table leaves unsaid."""

    benchmark: str
    run: str
    stem: str
    """The model, or the judge, of a table that names none."""
    format: str = "table"


@dataclass(frozen=True)
class Rows:
    """A table's cells under our column names, and the notes that reading them adds."""

    cells: Cells
    layout: Layout
    defaults: Defaults
    notes: list[Note] = field(default_factory=list)

    def text(self, role: str) -> pl.Series:
        """A column of names, which is all null if the table lacks it."""
        if pick := self.layout.columns.get(role):
            return self.cells[pick.header].text.alias(role)
        return pl.repeat(None, self.cells.frame.height, dtype=pl.String, eager=True).alias(role)

    def prose(self, role: str) -> pl.Series:
        """A column of free text, untrimmed."""
        pick = self.layout.columns.get(role)
        return self.cells.prose(pick.header).alias(role) if pick else self.text(role)

    def errors(self) -> pl.Series:
        """The error messages, without the cells that say there was none."""
        text, pick = self.text("error"), self.layout.columns.get("error")
        return text.set(~self.cells[pick.header].present, None) if pick else text

    def amounts(self, role: str, *, whole: bool) -> pl.Series:
        """A column of costs, counts or the like."""
        cells, header = self.cells, self.layout.headers[role]
        values = cells.numbers(header, whole=whole)
        self.notes.extend(cells.unread(header, values, "a number", "warning"))
        if whole and cells[header].values.dtype == pl.String:
            text = cells[header].text
            is_guess = text.str.contains(r"\.") & (cells.decimal_comma is None)
            unclear = text.str.contains(EITHER_MARK) & (is_guess | (values != values.floor()))
            message = f"{header!r} has a mark that may group thousands; write digits alone"
            self.notes.extend(cells.note(unclear, message))
        return values.alias(role)

    def keys(self) -> pl.DataFrame:
        """Each row's benchmark, run and task, and its trial if the table numbers those."""
        columns = [self._name(role, getattr(self.defaults, role)) for role in ("benchmark", "run")]
        columns.append(self._task_ids().alias("task_id"))
        if pick := self.layout.columns.get("trial"):
            given = self.cells.numbers(pick.header, whole=True)
            columns.append((given + int(given.min() == 0)).cast(pl.Int64).alias("trial"))
        return pl.DataFrame(columns)

    def models(self) -> pl.Series:
        """Each row's model. A blank one is credited to no model that has a name."""
        has_names = self.text("model").count() > 0
        return self._name("model", "(unnamed)" if has_names else self.defaults.stem)

    def metadata(self, frame: str, *, also: str = "", reserved: set[str]) -> list[pl.Series]:
        """The columns that have no other use, and that of the role `also`, to go into `frame`."""
        cells, layout, columns = self.cells, self.layout, []
        layout = replace(layout, columns={r: p for r, p in layout.columns.items() if r != also})
        taken = {*REQUIRED[frame], *reserved}
        for header in layout.unused(cells):
            is_index = names.is_unnamed(header) and cells[header].text.str.contains(r"^\d+$").all()
            if is_index and cells[header].text.is_unique().all():
                continue
            name = header if cells.path == IN_MEMORY else names.snake_case(header)
            while name in taken:
                name = f"meta_{name}"
            taken.add(name)
            columns.append(cells.inferred(header).alias(name))
        return columns

    def add_tasks(self, tables: Tables, keys: pl.DataFrame) -> None:
        """Fill `tasks`, if the table has prompts or targets."""
        if self.layout.columns.keys() & {"prompt", "target"} and self.layout.shape != "transposed":
            key = ["benchmark", "run", "task_id"]
            tasks = keys.select(key).with_columns(self.prose("prompt"), self.prose("target"))
            texts = pl.col("prompt", "target")
            first = texts.drop_nulls().first()
            differs = tasks.select(pl.any_horizontal(texts != first.over(key))).to_series()
            message = "a task has another prompt or target than before; `tasks` keeps the first"
            self.notes.extend(self.cells.note(differs, message))
            tables.add("tasks", tasks.group_by(key, maintain_order=True).agg(first))

    def add_runs(self, tables: Tables, runs: pl.DataFrame, models: pl.Series) -> None:
        """Fill `runs`, with the layout as its settings. Point out `models` that may be one."""
        layout, columns = self.layout, self.layout.headers
        if layout.shape in ("transposed", "trials"):
            columns |= {role: role for role in (LABELS[layout.shape], "score")}
        columns = dict(sorted(columns.items()))
        settings = {"columns": columns, "layout": layout.describe(), "guessed": layout.guessed}
        about = {"format": self.defaults.format, "settings": settings_text(settings)}
        about["path"] = self.cells.path
        tables.add("runs", runs.with_columns(pl.lit(v).alias(k) for k, v in about.items()))
        models = models.unique(maintain_order=True)
        plain = models.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"[\s_-]|\.$", "")
        if len(near := models.filter(plain.is_duplicated())):
            self.notes.append(Note(f"the models {quoted(near, 20)} are counted apart"))

    def _name(self, role: str, default: str) -> pl.Series:
        if (text := self.text(role)).count():
            header = self.layout.headers[role]
            message = f"{header!r} is blank, and is read as {default!r}; write it in every row"
            self.notes.extend(self.cells.note(text.is_null(), message))
        return text.fill_null(default)

    def _task_ids(self) -> pl.Series:
        """Each row's task: its id, else a hash of its prompt, else its number."""
        ids = self.text("task_id")
        if ids.has_nulls() and (prompts := self.text("prompt")).count():
            if not prompts.str.contains(_ID_LIKE).all():
                hashes = {prompt: prompt_id(prompt) for prompt in prompts.drop_nulls().unique()}
                prompts = prompts.replace_strict(hashes, default=None)
            message = "no task is named, so the prompt stands for one"
            self.notes.extend(self.cells.note(ids.is_null() & (ids.count() > 0), message))
            ids = ids.fill_null(prompts)
        message = "a spreadsheet has rounded the task's id, so that tasks may be merged"
        self.notes.extend(self.cells.note(ids.str.contains(_ROUNDED_ID), message))
        # A column of whole numbers that once had a gap is saved as 1.0, 2.0.
        if ids.str.contains(r"^[0-9]+(?:\.0)?$").all():
            ids = ids.str.strip_suffix(".0")
        numbers = pl.int_range(1, len(ids) + 1, eager=True).cast(pl.String)
        if not ids.count():
            return numbers
        message = "no task is named, so the row stands for one"
        self.notes.extend(self.cells.note(ids.is_null(), message))
        return ids.fill_null("row " + numbers) if ids.has_nulls() else ids
