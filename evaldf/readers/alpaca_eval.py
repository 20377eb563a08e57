"""AlpacaEval annotations: a judge's preference between a reference answer and a model's."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from evaldf.frames.build import Row
from evaldf.readers import verdicts
from evaldf.readers.base import Options, Reader, Tables
from evaldf.readers.decoding import is_missing, parse_number
from evaldf.readers.file import File

_NAME = "alpaca_eval"
_USED = frozenset(
    {"instruction", "input", "preference", "annotator", "raw_completion", "generator"}
    | {"generator_1", "generator_2", "output_1", "output_2"}
)
_REFERENCES = ("text_davinci_003", "gpt4_1106_preview", "gpt4_turbo")


def _detect(file: File) -> bool:
    keys = file.first_record.keys()
    return "preference" in keys and ({"output_1", "output_2"} <= keys or "generator_2" in keys)


def _read(files: Sequence[File], options: Options) -> Tables:
    (file,) = files
    tables = Tables()
    tasks: dict[tuple[str, str], Row] = {}
    guessed: set[str] = set()

    def convert(record: dict[str, Any], line: int | None) -> Iterator[Row]:
        judge = verdicts.name_in(record, "annotator", default=file.stem)
        reference, model = _generators(record)
        if not (model := model or options.model or ""):
            guessed.add(model := _model_from_path(file, judge))
        prompt = _prompt(record)
        # Every file is called annotations.json, so the run is named for what it holds.
        run = f"{model}/{judge}"
        task_id = verdicts.prompt_id(prompt) if prompt else str(len(tasks) + 1)
        key = {"benchmark": _NAME, "run": run, "task_id": task_id}
        tasks.setdefault((run, task_id), {**key, "prompt": prompt or None})
        score, error = _score_a(record.get("preference"))
        if error and not is_missing(record.get("preference")):
            tables.problem(file.path, f"task {task_id} has {error}", line=line, severity="error")
        completion = record.get("raw_completion")
        yield {
            **key,
            "judge": judge,
            "model_a": reference or "reference",
            "model_b": model,
            "score_a": score,
            "seated": False,  # AlpacaEval shuffles the seats, and stores its verdicts unshuffled.
            "length_a": _length(record.get("output_1")),
            "length_b": _length(record.get("output_2")),
            "rationale": completion if isinstance(completion, str) else None,
            "error": error,
            "metadata": {name: value for name, value in record.items() if name not in _USED},
        }

    rows = list(verdicts.read_records(file, tables, convert))
    verdicts.add_comparisons(tables, rows, _NAME, file.path)
    tables.add("tasks", tasks.values())
    for model in sorted(guessed):
        tables.problem(file.path, f"names no model, so {model!r} is taken from its path")
    return tables


def _generators(record: dict[str, Any]) -> tuple[str, str]:
    """The reference and the model. Where only one side was named, its key has no number."""
    first, second, either = (
        verdicts.name_in(record, key, default="")
        for key in ("generator_1", "generator_2", "generator")
    )
    if not first and (second or either in _REFERENCES):
        return either, second
    return first, second or either


def _score_a(preference: object) -> tuple[float | None, str | None]:
    """A preference runs from 1, for the first answer, to 2. Older files write a draw as 0."""
    if is_missing(preference):
        return None, "no preference"
    number = None if isinstance(preference, bool) else parse_number(preference)
    if number == 0:
        return 0.5, None
    if number is None or not 1 <= number <= 2:
        return None, f"the preference {str(preference)[:40]!r}, which is not from 1 to 2"
    return 2 - number, None


def _prompt(record: dict[str, Any]) -> str:
    parts = (record.get("instruction"), record.get("input"))
    return "\n\n".join(part for part in parts if isinstance(part, str) and part.strip())


def _length(output: object) -> int | None:
    return len(output) if isinstance(output, str) else None


def _model_from_path(file: File, judge: str) -> str:
    """Results are kept as `<model>/annotations.json` or `<model>/<judge>/annotations.json`."""
    if not file.stem.startswith("annotation"):
        return file.stem
    folder = Path(file.path).absolute().parent
    return (folder.parent.name if folder.name == judge else folder.name) or file.stem


READER = Reader(_NAME, _detect, _read)
