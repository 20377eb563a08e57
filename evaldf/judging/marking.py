"""Put a rubric's questions to a judge: estimate the calls, or make them."""

import hashlib
import math
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property, partial
from numbers import Real
from pathlib import Path
from typing import Any, Final, NamedTuple

import msgspec
import polars as pl

from evaldf.errors import EvaldfWarning, refuse
from evaldf.formats.marks import JOURNAL_FILE, MarkSet
from evaldf.formats.rubric import Rubric
from evaldf.frames.verbs.costs import listed_price
from evaldf.judging import folder
from evaldf.judging.asking import request_for
from evaldf.judging.attempts import ShownAttempt
from evaldf.judging.loop import Batching, Loop, leave_batch_mode
from evaldf.judging.prompt import prompt_for, response_format
from evaldf.judging.replies import Reading, all_marks, marks_of
from evaldf.llm import Endpoint, Journal, Request, Tag, gather, run_sync
from evaldf.llm.budget import BATCH_DISCOUNT, Budget, CostLimitError
from evaldf.llm.calls import estimate_tokens
from evaldf.llm.endpoint import OPENAI_URL
from evaldf.llm.params import checked

_MAX_TOKENS: Final = 4096
_TOKENS_A_MARK: Final = 150
_MOST_POLLS: Final = 3000
"""A little over the day that a batch may take."""
_FEWEST_CHARS: Final = 100


class Estimate(NamedTuple):
    """The one row of a dry run."""

    calls: int
    already_answered: int
    input_tokens: int
    output_tokens: int
    cost: float | None


class UnfinishedWarning(EvaldfWarning):
    """Some of what was to be judged is not, and the same call goes on with it."""


@dataclass(frozen=True)
class Settings:
    """The arguments that `judge` and `judge_pairs` share."""

    model: str
    out: str | os.PathLike[str]
    name: str | None
    max_cost: float | None
    batch: bool
    retry_failed: bool
    wait: bool
    params: Mapping[str, Any] | None
    max_chars: int
    concurrency: int
    quiet: bool

    def __post_init__(self) -> None:
        cost = self.max_cost
        refusals = {
            "`model` is the id of the judge's model": not _is_name(self.model),
            "`name` cannot be blank": self.name is not None and not _is_name(self.name),
            "The name `human` is kept for people's labels": (self.name or self.model) == "human",
            "`out` is the folder for the marks": not os.fspath(self.out or ""),
            f"`max_cost` is in dollars, 0 or more; got {cost!r}": cost is not None
            and not (isinstance(cost, Real) and 0 <= float(cost) <= math.inf),
            f"`concurrency` must be 1 or more; got {self.concurrency}": self.concurrency < 1,
            f"`max_chars` must be {_FEWEST_CHARS} or more": self.max_chars < _FEWEST_CHARS,
        }
        refuse(refusals)

    @property
    def folder(self) -> Path:
        """`out`, as a path."""
        return Path(self.out).expanduser()

    def empty_set(self, **asked: Any) -> MarkSet:
        """The set that this judge's marks of a `rubric` or a `question` go in."""
        by_hand = checked(self.params or {})
        return MarkSet(judge=self.name or self.model, llm=self.model, params=by_hand, **asked)


class _Request(Request):
    """A limit on tokens can be raised without paying again for the replies that were whole."""

    @cached_property
    def key(self) -> str:
        return Request(self.tag, self.llm, self.messages, folder.binding(self.params), self.ask).key


class Item(NamedTuple):
    """What is judged as one: an attempt, or a pair in both orders."""

    whose: tuple[str, str, str | None, str | None, int]
    """The key of its calls."""
    showings: Sequence[Sequence[ShownAttempt]]
    """For each call, the attempts in the order in which they are shown."""


Readings = dict[int, list[dict[str, Reading]]]
"""By an item's place, the marks of each of its calls."""


@dataclass(frozen=True)
class Marking:
    """One judge, one rubric and the items to put to it, in the order in which they are asked."""

    settings: Settings
    marked: MarkSet
    rubric: Rubric
    items: Sequence[Item]

    def estimate(self) -> pl.DataFrame:
        """What is left to ask, if each first reply can be used. Nothing is sent or written."""
        file = self.settings.folder / JOURNAL_FILE
        calls = answered = read = 0
        with ExitStack() as stack:
            journal = stack.enter_context(Journal(file, read_only=True)) if file.exists() else None
            queued = journal.queued() if journal else set()
            unusable = journal.failed() if journal and self.settings.retry_failed else set()
            for request in (each for item in self.items for each in self._requests(item)):
                key = request.key
                if key in queued or (journal and journal.replay(key) and key not in unusable):
                    answered += 1
                else:
                    calls, read = calls + 1, read + estimate_tokens(request.messages)
        written, cost = calls * self._reply_tokens, None if calls else 0.0
        server = self._priced(Endpoint.from_env("JUDGE", url=OPENAI_URL, api_key=""))
        if server.input_price is not None and server.output_price is not None:
            cost = (read * server.input_price + written * server.output_price) / 1e6
            cost *= BATCH_DISCOUNT if self.settings.batch else 1
        schema = {**dict.fromkeys(Estimate._fields, pl.Int64), "cost": pl.Float64}
        return pl.DataFrame([Estimate(calls, answered, read, written, cost)], schema, orient="row")

    def run(self, as_set: Callable[[Readings], MarkSet]) -> MarkSet:
        """Ask, and save what there is however the run ends."""
        endpoint, out = Endpoint.from_env("JUDGE"), self.settings.folder
        if self.settings.max_cost is not None:
            endpoint = self._priced(endpoint)
        readings: Readings = {}
        with Journal(out / JOURNAL_FILE) as journal:
            try:
                why = run_sync(self._ask(journal, endpoint, readings))
            except CostLimitError as error:
                why = f"{error} A higher `max_cost` (--max-cost) goes on from here."
            except BaseException as error:
                error.add_note("No reply is lost: the same call goes on from here.")
                raise
            finally:
                folder.save(out, marked := as_set(readings))
        if why:
            message = f"Only {len(readings):,} of {len(self.items):,} are judged. {why}"
            warnings.warn(message, UnfinishedWarning, stacklevel=3)
        return marked

    async def _ask(self, journal: Journal, endpoint: Endpoint, readings: Readings) -> str | None:
        """Fill `readings`. Returns why some are missing, if they are."""
        settings, stage = self.settings, self._stage
        batching = budget = None
        if settings.batch:
            batching = Batching(endpoint, _MOST_POLLS if settings.wait else 1, first_pause=0.25)
        else:
            await leave_batch_mode(journal, endpoint, "Go on with `batch` (--batch).", stage=stage)
        if settings.retry_failed:
            journal.retry_failed(stage=stage)
        if settings.max_cost is not None:
            earlier = journal.totals(stage=stage)
            budget = Budget(float(settings.max_cost), endpoint, earlier, self._reply_tokens)
        loop = Loop(
            journal,
            concurrency=settings.concurrency,
            batching=batching,
            budget=budget,
            quiet=settings.quiet,
        )
        parse = partial(all_marks, self.rubric)

        async def work(place: int) -> None:
            if place in readings:
                return
            asked = await gather(
                loop.unless_queued(loop.client.ask_until_usable, endpoint, request, parse)
                for request in self._requests(self.items[place])
            )
            if all(asked):
                readings[place] = [marks_of(self.rubric, each) for each in asked if each]
                loop.progress.advance()

        async with loop:
            loop.progress.stage("Judging", len(self.items))
            is_whole = await loop.complete(range(len(self.items)), work)
        return None if is_whole else "Batches are still running: the same call collects them later."

    def _requests(self, item: Item) -> list[Request]:
        ours = {
            "temperature": 0,
            "max_tokens": _MAX_TOKENS,
            "response_format": response_format(self.rubric),
        }
        requests: list[Request] = []
        for shown in item.showings:
            part = msgspec.json.encode([each.key for each in shown]).decode()
            tag = Tag(*item.whose, role="judge", stage=self._stage, part=part)
            prompt = prompt_for(self.rubric, shown)
            request = request_for(tag, self.marked.llm, prompt, ours, self.marked.params)
            requests.append(_Request(tag, request.llm, request.messages, request.params))
        return requests

    @cached_property
    def _stage(self) -> str:
        """Tells this set's calls from those of the folder's other sets."""
        marked = self.marked
        asked = msgspec.json.encode([marked.judge, marked.llm, self.rubric], order="sorted")
        return f"{'rubric' if marked.rubric else 'pairs'}-{hashlib.sha256(asked).hexdigest()[:8]}"

    @property
    def _reply_tokens(self) -> int:
        return _TOKENS_A_MARK * len(self.rubric.criteria)

    def _priced(self, endpoint: Endpoint) -> Endpoint:
        """The endpoint with the model's list price, if it has none of its own."""
        has_own = None not in (endpoint.input_price, endpoint.output_price)
        if has_own or not (price := listed_price(self.marked.llm, None)):
            return endpoint
        return replace(endpoint, input_price=price.input, output_price=price.output)


def _is_name(value: object) -> bool:
    return isinstance(value, str) and bool(value.strip())
