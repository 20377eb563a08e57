"""A layout: a table's shape, which column is what, and how that is known."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from evaldf.readers.table.cells import Cells, Note
from evaldf.wording import listing

Basis = Literal["named", "recognised", "guessed"]
"""A column was named by the user, recognised by its header, or guessed from its cells or place."""

Shape = Literal["long", "wide", "transposed", "trials", "pairwise"]

LABELS: Mapping[Shape, str] = {"wide": "model", "transposed": "task_id", "trials": "trial"}
"""The shapes that have several columns of results, and what the header of each then gives."""

_OPENINGS = {"long": "a row an attempt", "pairwise": "a row a pairwise verdict"}
_OPENINGS |= {shape: f"a column a {role.removesuffix('_id')}" for shape, role in LABELS.items()}
DECISIVE = {
    "success": "verdicts",
    "score": "scores",
    "winner": "verdicts",
    "score_a": "scores",
    "model": "models",
    "model_a": "first models",
    "model_b": "second models",
    "task_id": "tasks",
}
"""The roles in which a wrong column changes a figure, and what each holds."""


class Pick(NamedTuple):
    """The column that stands for one of ours."""

    header: str
    basis: Basis = "recognised"


class Results(NamedTuple):
    """The column of one model, task or trial."""

    label: str
    header: str
    basis: Basis = "recognised"
    answers: str | None = None


@dataclass(frozen=True)
class Layout:
    """How a table's cells are to be read."""

    shape: Shape
    columns: Mapping[str, Pick]
    """Our column names, such as `model` and `success`, mapped to the table's."""
    results: tuple[Results, ...] = ()
    higher_is_better: bool | None = None
    """Of the scores, as far as their header says."""
    sheet_as_model: Basis | None = None
    """How it is known that the sheet's name is the model's, if it is."""
    notes: tuple[Note, ...] = ()
    """What the table may mean otherwise."""

    @property
    def headers(self) -> dict[str, str]:
        """`columns`, without their bases."""
        return {role: pick.header for role, pick in self.columns.items()}

    @property
    def guessed(self) -> bool:
        """Whether the measure, the models or the tasks were neither named nor recognised."""
        bases = [pick.basis for role, pick in self.columns.items() if role in DECISIVE]
        return "guessed" in (*bases, *(each.basis for each in self.results), self.sheet_as_model)

    def unused(self, cells: Cells) -> list[str]:
        """The headers of the columns that are metadata."""
        used = {header for each in self.results for header in (each.header, each.answers)}
        used.update(self.headers.values())
        return [header for header in cells.headers if header not in used]

    def describe(self) -> str:
        """One line, such as "a column a model (heron, otter); tasks from `question`"."""
        parts, headers = [_OPENINGS[self.shape]], self.headers
        if self.results:
            parts[0] += f" ({listing((each.header for each in self.results), 12)})"
        if "prompt" in headers:
            headers.setdefault("task_id", headers["prompt"])
        parts += [f"{word} from `{headers[r]}`" for r, word in DECISIVE.items() if r in headers]
        if self.sheet_as_model:
            parts.append("models from the sheets' names")
        if "task_id" not in headers and self.shape != "transposed":
            parts.append("each row its own task")
        return "; ".join(parts)
