"""Start, estimate and resume a run."""

import os
import shlex
import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

from evaldf.cognibench.config import Config
from evaldf.cognibench.folder import SETTINGS, RunFolder
from evaldf.cognibench.grading import Grader
from evaldf.cognibench.ingestion import Ingested, ingest
from evaldf.cognibench.pipeline import Mode, Pipeline, RunProgress
from evaldf.cognibench.results import RunResult
from evaldf.cognibench.tasks import Answer, Task, answers_to
from evaldf.errors import EvaldfWarning, InputError
from evaldf.formats.cognibench import names
from evaldf.llm import RunStoppedError, run_sync
from evaldf.llm.calls import estimate_tokens
from evaldf.readers.walk import PathLike, as_paths

Inputs: TypeAlias = Ingested | PathLike | Iterable[PathLike] | Mapping[str, bytes]


@dataclass(frozen=True)
class Estimate:
    """What a run would ask for, if no call had to be repeated."""

    tasks: int
    answers: int
    structuring_calls: int
    judging_calls: int
    input_tokens: int
    """Roughly, taking a structured solution to be as long as the solution."""
    max_output_tokens: int


def run(
    inputs: Inputs = (),
    config: Config | PathLike | None = None,
    *,
    resume: bool = False,
    structure_only: bool = False,
    wait: bool = True,
    on_progress: Callable[[RunProgress], object] | None = None,
    cancel: threading.Event | None = None,
    quiet: bool = False,
    **settings: Any,
) -> RunResult:
    """Grade answers, and write the evaluations to a new folder under `output_dir`.

    An answer that cannot be graded leaves a record without a verdict, and the run goes on. In batch
    mode, a call with the same tasks and settings as an earlier one continues that one.

    Args:
        inputs: What `ingest` takes or returns. With `resume`, a run's folder will do.
        config: The settings, or the path of a `config.yaml`. A resumed run has its own.
        resume: Continue the newest run of these tasks, and try its failed evaluations again.
        structure_only: Stop before judging, and write `_structured.json`.
        wait: In batch mode, poll until the batches end. If false, return after one look.
        on_progress: Called from the run's own thread.
        cancel: An event that any thread may set to stop the run.
        quiet: Print no progress on standard error.
        **settings: Fields of `Config` that take the place of those in `config`, such as
            `judge_model`, `judging_template`, `url`, `api_key`, `output_dir` and `batch`.

    Raises:
        InputError: The inputs or settings cannot be used. Nothing was called.
        RunStoppedError: No call can succeed, as with a bad key, or `cancel` was set
            (`RunCancelledError`). The run can be resumed.
    """
    given = as_config(config)
    if resume:
        folder = reopened(_to_resume(inputs, given, settings), given, settings)
        endpoint = folder.grader.config.endpoint()
    else:
        grader = Grader.of((given or Config()).replace(**settings))
        ingested = _ingested(inputs, grader.config)
        endpoint = grader.config.endpoint()
        folder = _batch_run_of(ingested, grader) or _new_run(ingested, grader)
    pipeline = Pipeline(folder, endpoint, Mode(resume, structure_only, wait, quiet, on_progress))
    try:
        return run_sync(pipeline.run(), cancel=cancel)
    except (RunStoppedError, KeyboardInterrupt):
        if not quiet:
            command = _resuming(folder) + " --structure-only" * structure_only
            print(f"Stopped. Every reply so far is kept. To go on: {command}", file=sys.stderr)
        raise


def estimate(
    inputs: Inputs = (),
    config: Config | PathLike | None = None,
    *,
    structure_only: bool = False,
    **settings: Any,
) -> Estimate:
    """Check the inputs, settings and templates of `run`, and count its calls. None is made."""
    grader = Grader.of((as_config(config) or Config()).replace(**settings))
    ingested = _ingested(inputs, grader.config)
    answers = [answer for task in ingested.tasks for answer in answers_to(task)]
    subjects: list[Task | Answer] = [*(t for t in ingested.tasks if t.model_responses), *answers]
    judged = [] if structure_only else answers
    requests = [
        *map(grader.structuring_request, subjects),
        *(grader.judging_request(a, a.text, a.task.ideal_response) for a in judged),
    ]
    return Estimate(
        len(ingested.tasks),
        len(answers),
        len(subjects),
        len(judged),
        sum(estimate_tokens(request.messages) for request in requests),
        len(requests) * grader.config.max_tokens,
    )


def as_config(config: Config | PathLike | None) -> Config | None:
    """The settings themselves, given them or their file."""
    return Config.load(config) if isinstance(config, str | os.PathLike) else config


def reopened(folder: RunFolder, config: Config | None, settings: Mapping[str, Any]) -> RunFolder:
    """A run with the settings to go on with, which must grade as its own did."""
    grader = _grader_for(folder, config, settings)
    if differences := folder.differences(grader):
        raise InputError(
            f"{folder.path}: was begun with another {', '.join(differences)}. "
            "Keep its settings, or start a new run."
        )
    return replace(folder, grader=grader)


def _grader_for(folder: RunFolder, config: Config | None, settings: Mapping[str, Any]) -> Grader:
    own = folder.grader
    # Only `batch=False` leaves batch mode, since what is queued would be paid for twice.
    base = (config or own.config).replace(batch=own.config.batch or None).replace(**settings)
    if config or any(settings.get(f"{stage}_template") for stage in ("structuring", "judging")):
        return Grader.of(base, own.run)
    return replace(own, config=base)  # The stored templates serve, even if their files are gone.


def _ingested(inputs: Inputs, config: Config) -> Ingested:
    if not isinstance(inputs, Ingested):
        if not (files := inputs or config.inputs):
            raise InputError("Name the files to grade, or list them in `input_options.file_paths`.")
        inputs = ingest(files)
    if not inputs.n_answers:
        raise InputError("Nothing to grade: the tasks have no answers.")
    return inputs


def _batch_run_of(ingested: Ingested, grader: Grader) -> RunFolder | None:
    config = grader.config
    for folder in RunFolder.all_under(Path(config.output_dir)) if config.batch else ():
        if folder.grader.config.batch and folder.holds(ingested) and not folder.differences(grader):
            return replace(folder, grader=replace(grader, run=folder.grader.run))
    return None


def _new_run(ingested: Ingested, grader: Grader) -> RunFolder:
    """Repeating a stopped command without `--resume` is an easy way to pay twice."""
    with suppress(InputError):  # Another run's damaged settings are no reason not to begin.
        for folder in RunFolder.all_under(Path(grader.config.output_dir)):
            if folder.holds(ingested) and not folder.differences(grader):
                if not folder.file(names.FINAL_RESULTS).exists():
                    warnings.warn(
                        "An unfinished run has the same tasks and settings. This one starts "
                        f"afresh; to use the calls already paid for: {_resuming(folder)}",
                        EvaldfWarning,
                        stacklevel=3,
                    )
                break
    return RunFolder.create(ingested, grader)


def _resuming(folder: RunFolder) -> str:
    return f"evaldf cognibench run --resume {shlex.quote(str(folder.path))}"


def _to_resume(inputs: Inputs, given: Config | None, settings: Mapping[str, Any]) -> RunFolder:
    if not isinstance(inputs, Ingested | Mapping):
        inputs = as_paths(inputs)
        for path in map(Path, inputs):
            if (path / SETTINGS).is_file():
                return RunFolder.open(path)
    config = (given or Config()).replace(**settings)
    ingested = _ingested(inputs, config)
    runs = [each for each in RunFolder.all_under(Path(config.output_dir)) if each.holds(ingested)]
    if not runs:
        raise InputError(f"{config.output_dir}: holds no run of these tasks to resume.")
    alike = (each for each in runs if not each.differences(_grader_for(each, given, settings)))
    return next(alike, runs[0])
