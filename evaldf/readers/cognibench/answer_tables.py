"""Make tasks of a plain table, with a row for each answer."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from evaldf.errors import InputError
from evaldf.formats.cognibench.records import Record
from evaldf.readers.table import Cells, Layout, names
from evaldf.readers.table.cells import Note
from evaldf.readers.table.layout import Basis, Pick
from evaldf.readers.table.roles import free_headers, header_of, recognise
from evaldf.readers.verdicts import prompt_id
from evaldf.wording import listing

# Our name for a column, and other people's, best first. Roles are given out in this order, so
# `answer` is the gold answer only where another column holds the model's.
_HEADERS = {
    "problem": "problem prompt question problem_text input",
    "answer": "model_response response_text response model_answer model_solution model_output "
    "completion output prediction generation answer",
    "gold": "gold gold_answer correct_answer final_answer ground_truth target expected_answer "
    "expected reference_answer reference answer",
    "ideal": "ideal_response ideal_solution ideal reference_solution gold_solution solution",
    "model": "model_id model model_name llm",
    "task_id": "task_id problem_id question_id id",
}
_OUR_NAMES = {"prompt": "problem", "response": "answer", "target": "gold"}
# What a program leaves in place of a value. "None" and "undefined" may well be answers.
_NO_VALUE = re.compile(r"(?i)nan|null|#?n/a|<NA>|#(?:DIV/0|VALUE|REF|NUM|NULL)!|#NAME\?")
_SENTENCE = r"(?:\S+\s+){5}\S|\w\s.*[.!?:]$|\n|[。！？]|\S{80}"
_FEWEST_COLUMNS = 3


@dataclass(frozen=True)
class TableFound:
    """How one table was read."""

    path: str
    sheet: str | None
    columns: dict[str, str]
    """Our names mapped to the table's."""
    model: str | None
    """The model of every row, where no column names one."""

    def __str__(self) -> str:
        parts = [f"{role} from {header!r}" for role, header in self.columns.items()]
        if self.model:
            parts.append(f"every answer is by {self.model}")
        sheet = f", sheet {self.sheet!r}" if self.sheet else ""
        return f"{self.path}{sheet}: {', '.join(parts)}"


def answers_layout(cells: Cells, columns: Mapping[str, str], *, has_model: bool) -> Layout:
    """Which column is what. `has_model` says that the user has named the model.

    Raises:
        InputError: The table lacks a column that is named or that grading needs, or is ambiguous.
    """
    named = {}
    for ours, theirs in columns.items():
        if (role := _OUR_NAMES.get(ours, ours)) not in _HEADERS:
            raise InputError(f"{ours!r} is none of the columns {', '.join(_HEADERS)}")
        named[role] = Pick(header_of(cells, theirs, role), "named")
    # A list, such as the steps of a solution, is graded as its text.
    cells = replace(cells, frame=pl.DataFrame([cells[header].text for header in cells.headers]))
    picks = recognise(cells, {role: known.split() for role, known in _HEADERS.items()}, named)
    # `system` may as well hold a system prompt, so its cells must be names.
    naming = [header for header in free_headers(cells, picks) if _holds_names(cells, header)]
    if "model" not in picks and naming and not has_model:
        among = replace(cells, frame=cells.frame[naming])
        picks |= recognise(among, {"model": names.LONG["model"]}, {})
    layout = Layout("long", picks)
    _require_columns(cells, layout.headers, is_named=bool(named))
    if "model" in picks or has_model:
        return layout
    likely = [
        h for h in free_headers(cells, picks) if h in naming or names.known_role(h) == "model"
    ]
    return replace(layout, notes=tuple(_repeat_notes(cells, picks["problem"].header, likely)))


def with_sheets_as_models(layouts: Mapping[Cells, Layout]) -> dict[Cells, Layout]:
    """A workbook has a sheet a model if their names say so, or if they share their problems.

    Otherwise the sheets are parts of one model's answers, such as a topic each.
    """
    unnamed = [cells for cells, layout in layouts.items() if "model" not in layout.columns]
    problems = [set(cells[each.headers["problem"]].text) for cells, each in layouts.items()]
    sheets_with = Counter(problem for sheet in problems for problem in sheet)
    basis: Basis | None = None
    if len(layouts) > 1 and all(names.looks_like_model(str(cells.title)) for cells in unnamed):
        basis = "recognised"
    elif any(sum(sheets_with[each] > 1 for each in sheet) > len(sheet) / 2 for sheet in problems):
        basis = "guessed"
    return {
        cells: replace(layout, sheet_as_model=basis) if cells in unnamed else layout
        for cells, layout in layouts.items()
    }


def table_records(
    cells: Cells, layout: Layout, model: str | None
) -> Iterator[tuple[int | None, Record]]:
    """Each row's line, and the row as a task of one answer in the ingested shape."""
    roles = layout.headers
    texts = {role: cells[header].text.to_list() for role, header in roles.items()}
    for role in texts.keys() & {"gold", "ideal"}:
        texts[role] = [None if _NO_VALUE.fullmatch(cell or "") else cell for cell in texts[role]]
    extra = {
        names.snake_case(header): cells.frame[header] if cells.typed else cells[header].text
        for header in layout.unused(cells)
        if not names.is_unnamed(header) and not _is_empty_id(cells, header)
    }
    rows = [{role: texts[role][place] for role in texts} for place in range(cells.frame.height)]
    if roles.get("task_id") and names.squashed(roles["task_id"]) == "id" and _numbers_rows(rows):
        rows = [row | {"task_id": None} for row in rows]
    for place, row in enumerate(rows):
        problem = row["problem"]
        yield (
            None if cells.lines is None else cells.lines[place],
            {
                "task_id": row.get("task_id") or prompt_id(problem or ""),
                "prompt": problem,
                "ideal_response": row.get("ideal"),
                "final_answer": row.get("gold"),
                "model_responses": [
                    {"model_id": row.get("model", model), "response_text": row["answer"]}
                ],
                "metadata": {
                    name: values.slice(place, 1).to_list()[0] for name, values in extra.items()
                },
            },
        )


def _require_columns(cells: Cells, roles: Mapping[str, str], *, is_named: bool) -> None:
    if cells.title and "answer" not in roles and len(cells.headers) < _FEWEST_COLUMNS:
        raise InputError("holds no table of answers")
    lacking = [role for role in ("problem", "answer") if role not in roles]
    # Beside a bare `solution`, `answer` may be the gold answer, which would be graded as a model's.
    unclear = {names.squashed(roles.get(role, "")) for role in ("answer", "ideal")}
    if "gold" not in roles and (
        "ideal" not in roles or (unclear == {"answer", "solution"} and not is_named)
    ):
        lacking.append("gold")
    if lacking:
        advice = f"name one with --column {lacking[0]}=NAME"
        raise InputError(f"has no column for the {lacking[0]} ({advice}); {cells.found()}")


def _holds_names(cells: Cells, header: str) -> bool:
    column = cells[header]
    return column.number_share < 0.5 and not column.text.str.contains(_SENTENCE).any()


def _repeat_notes(cells: Cells, problem: str, naming: Sequence[str]) -> Iterator[Note]:
    """A column that tells all the answers to a problem apart may hold their models."""
    rows = cells.frame.height
    apart = [repr(header) for header in naming if cells.frame.n_unique([problem, header]) == rows]
    if apart and cells.frame[problem].n_unique() < rows:
        yield Note(
            f"its problems repeat for each {listing(apart, last=' or ')}, and are read as one "
            "model's trials. If a column holds the models, name it with --column model=NAME"
        )


def _is_empty_id(cells: Cells, header: str) -> bool:
    ids = map(names.squashed, _HEADERS["task_id"].split())
    return names.squashed(header) in ids and not cells[header].text.count()


def _numbers_rows(rows: Sequence[Record]) -> bool:
    """Whether the ids all differ though problems recur, so that they name rows and not tasks."""
    return len({row["task_id"] for row in rows}) == len(rows) > len({r["problem"] for r in rows})
