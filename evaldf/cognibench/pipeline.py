"""Work through a run's tasks. Direct and batch mode differ only in who fills the journal."""

import asyncio
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path

from evaldf.cognibench.folder import JOURNAL, RunFolder
from evaldf.cognibench.grading import Structured, evaluation_id
from evaldf.cognibench.results import RunResult, final_results
from evaldf.cognibench.storage import append_line, read_lines, write_json, write_lines
from evaldf.cognibench.tasks import Answer, Task, answers_to
from evaldf.errors import InputError
from evaldf.formats.cognibench import names
from evaldf.formats.cognibench.records import Record
from evaldf.llm import (
    BatchClient,
    Client,
    Endpoint,
    Journal,
    NotJournaledError,
    Request,
    RunStoppedError,
    gather,
)
from evaldf.llm.progress import Progress


@dataclass(frozen=True)
class RunProgress:
    """What a run tells `on_progress`: at its start, after each answer, and of each batch."""

    folder: Path
    done: int
    total: int
    spend: str
    """The calls, failures, tokens and cost so far, in words."""
    message: str | None = None


@dataclass(frozen=True)
class Mode:
    """How far one call of `run` goes, and whom it tells."""

    resume: bool
    structure_only: bool
    wait: bool
    quiet: bool
    on_progress: Callable[[RunProgress], object] | None


class Pipeline:
    """One pass over a run's folder. It may be killed anywhere: the journal has every reply."""

    def __init__(self, folder: RunFolder, endpoint: Endpoint, mode: Mode) -> None:
        self._folder, self._endpoint, self._mode = folder, endpoint, mode
        self._grader, self._config = folder.grader, folder.grader.config
        self._tasks = folder.tasks()
        self._answers = {self._id(a): a for task in self._tasks for a in answers_to(task)}
        self._done: dict[str, Record] = {}
        self._missing: list[Request] = []

    async def run(self) -> RunResult:
        """Grade whatever is not graded yet."""
        config = self._config
        async with AsyncExitStack() as stack:
            journal = stack.enter_context(Journal(self._folder.path / JOURNAL))
            if not config.batch and journal.queued():
                await self._leave_batch_mode(journal)
            self._folder.save()
            self._take_up(journal)
            client = Client(journal, concurrency=config.concurrency, replay_only=config.batch)
            self._client = await stack.enter_async_context(client)
            batches = None
            if config.batch:
                batches = BatchClient(
                    journal,
                    self._endpoint,
                    poll_seconds=config.poll_seconds,
                    on_status=lambda status: self._tell(f"Batch {status}"),
                )
                await stack.enter_async_context(batches)
            self._totals = (batches or client).totals
            self._progress = stack.enter_context(Progress(self._totals, quiet=self._mode.quiet))
            stage = "Structuring" if self._mode.structure_only else "Grading"
            self._progress.stage(stage, len(self._answers))
            self._progress.advance(len(self._done))
            self._tell(f"Writing to {self._folder.path}")
            while await self._sweep():
                if not (batches and await self._fetch(batches)):
                    return self._result(None)
            return self._result(self._finish())

    def _id(self, answer: Answer) -> str:
        return evaluation_id(
            self._folder.token, str(answer.task.task_id), answer.model, answer.trial
        )

    async def _leave_batch_mode(self, journal: Journal) -> None:
        """Take what the batches finished, so that direct calls pay only for the rest."""
        try:
            async with BatchClient(journal, self._endpoint) as batches:
                await batches.run([], wait=False)
        except RunStoppedError:
            return  # The batches failed or are out of reach. The client warns of any still open.
        if journal.queued():
            raise InputError(
                f"{self._folder.path}: has a batch that is still running, whose requests direct "
                "calls would pay for again. Wait for it to end, or use `batch cancel`."
            )

    def _take_up(self, journal: Journal) -> None:
        """Load the evaluations so far. On resuming, failed ones give way to a fresh try."""
        if self._mode.structure_only:
            if self._mode.resume and not self._config.batch:
                journal.retry_failed(stage="structuring")
            return
        file = self._folder.file(names.EVALUATIONS)
        self._done = {str(record.get("evaluation_id")): record for _, record in read_lines(file)}
        # While batches are under way, a retry at every look would never end.
        waiting = self._config.batch and not self._done.keys() >= self._answers.keys()
        if not self._mode.resume or waiting:
            return
        reviews = read_lines(self._folder.file(names.REVIEWS))
        reviewed = {review.get("evaluation_id") for _, review in reviews}
        kept = {n: r for n, r in self._done.items() if not r.get("parsing_error") or n in reviewed}
        journal.retry_failed()
        if len(kept) < len(self._done):
            self._folder.file(names.FINAL_RESULTS).unlink(missing_ok=True)
            write_lines(file, kept.values())
            self._done = kept

    async def _sweep(self) -> bool:
        """Take each task as far as it can go. Returns whether any reply is still missing."""
        self._missing = []
        queue = iter(self._tasks)

        async def work() -> None:
            for task in queue:  # A few tasks at a time, so that records appear from the start.
                await self._do_task(task)

        await gather(work() for _ in range(2 * self._config.concurrency))
        return bool(self._missing)

    async def _do_task(self, task: Task) -> None:
        answers = list(answers_to(task))
        if todo := [answer for answer in answers if self._id(answer) not in self._done]:
            subjects: list[Task | Answer] = [task, *todo]
            ideal, *structured = await gather(map(self._structure, subjects))
            await gather(
                self._do_answer(answer, (response, ideal), first=answer is answers[0])
                for answer, response in zip(todo, structured, strict=True)
                if response and ideal
            )

    async def _structure(self, subject: Task | Answer) -> Structured | None:
        try:
            return await self._grader.structure(self._client, self._endpoint, subject)
        except NotJournaledError as missing:
            self._missing.append(missing.request)
            return None

    async def _do_answer(
        self, answer: Answer, structured: tuple[Structured, Structured], *, first: bool
    ) -> None:
        name = self._id(answer)
        if self._mode.structure_only:
            self._done[name] = self._grader.structured_record(answer, structured)
        else:
            try:
                judged = await self._grader.judge(self._client, self._endpoint, answer, structured)
            except NotJournaledError as missing:
                self._missing.append(missing.request)
                return
            record = await self._grader.record(name, answer, structured, judged, counts_ideal=first)
            append_line(self._folder.file(names.EVALUATIONS), record)
            self._done[name] = record
        self._progress.advance()
        self._tell()

    async def _fetch(self, batches: BatchClient) -> bool:
        """Have the missing requests answered in batches. Returns whether they all are."""
        for poll in range(self._config.max_polls if self._mode.wait else 1):
            await asyncio.sleep(self._config.poll_seconds if poll else 0)
            if await batches.run(self._missing, wait=False):
                return True
        return False

    def _finish(self) -> Path:
        graded = [(answer, self._done[name]) for name, answer in self._answers.items()]
        in_order = [record for _, record in graded]
        if self._mode.structure_only:
            write_json(path := self._folder.file(names.STRUCTURED), in_order)
            return path
        write_lines(self._folder.file(names.EVALUATIONS), in_order)
        results = final_results(self._folder.stem, self._config, len(self._tasks), graded)
        write_json(path := self._folder.file(names.FINAL_RESULTS), results)
        return path

    def _result(self, results: Path | None) -> RunResult:
        done = self._done.values()
        errors = [e for record in done if (e := record.get("parsing_error") or record.get("error"))]
        flagged = sum(bool(record.get("needs_human_review")) for record in done)
        counts = len(self._answers), len(done), len(errors), flagged
        return RunResult(self._folder.path, results, *counts, next(iter(errors), None))

    def _tell(self, message: str | None = None) -> None:
        if message:
            self._progress.note(message)
        if self._mode.on_progress:
            counts = len(self._done), len(self._answers)
            self._mode.on_progress(
                RunProgress(self._folder.path, *counts, str(self._totals), message)
            )
