"""The chat client."""

import asyncio
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any, Self

from evaldf.errors import EvaldfWarning, InputError
from evaldf.llm import adapt
from evaldf.llm.calls import Reply, Request, T, Totals, Verdict
from evaldf.llm.endpoint import CHAT_ROUTE, Endpoint
from evaldf.llm.errors import NotJournaledError, RunStoppedError
from evaldf.llm.journal import Journal
from evaldf.llm.responses import CallError, completion
from evaldf.llm.transport import Transport, chat_body, encoded, stopped, with_retries

GRACE_SECONDS = 10
"""How long a cancelled run waits for the replies that are already paid for."""


class Client:
    """Makes chat calls through a journal. Use it in `async with`, within one event loop.

    Start as many `ask`s at once as you like: the client bounds the calls in flight. Leaving the
    block sends nothing more, and waits for those calls so that their replies are saved (after
    Ctrl-C or cancellation, for ten seconds at most). Once stopped, a client stays stopped.

    Args:
        journal: Where replies are committed and looked up.
        concurrency: The most calls in flight, over all endpoints.
        replay_only: Send nothing, and raise `NotJournaledError` for a request without a reply.

    Attributes:
        totals: This client's calls, failures and spend so far.
    """

    def __init__(
        self, journal: Journal, *, concurrency: int = 4, replay_only: bool = False
    ) -> None:
        if concurrency < 1:
            raise InputError(f"The number of calls at once must be 1 or more; got {concurrency}.")
        self.journal = journal
        self.totals = Totals()
        self._replay_only = replay_only
        self._slots = asyncio.Semaphore(concurrency)
        self._lookup = asyncio.Lock()
        self._turn = asyncio.Lock()
        self._transport = Transport()
        self._calls: dict[str, asyncio.Task[Reply]] = {}
        self._halted = asyncio.Event()
        self._why_halted = "The client is closed."

    async def __aenter__(self) -> Self:
        if not self._replay_only and (queued := self.journal.queued()):
            message = (
                f"{len(queued)} requests were sent in a batch that has not been collected. Asking "
                "directly pays for them again; resume in batch mode to use the batch's replies."
            )
            warnings.warn(message, EvaldfWarning, stacklevel=2)
        return self

    async def __aexit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        self._halted.set()
        calls = list(self._calls.values())
        interrupted = error is not None and not isinstance(error, Exception)
        try:
            if calls:
                await asyncio.wait(calls, timeout=GRACE_SECONDS if interrupted else None)
        finally:
            for call in calls:
                call.cancel()
            await asyncio.gather(*calls, return_exceptions=True)
            await self._transport.close()

    async def ask(self, endpoint: Endpoint, request: Request) -> Reply:
        """The journal's reply to `request`, or else a new one, committed before it is returned.

        Temporary failures are retried, and rejected parameters adapted. A call that still fails
        gives a reply whose status is `error`. Equal requests at the same time share one call.

        Raises:
            RunStoppedError: This or another call met a bad key, an empty balance, an unknown
                route or model, or a server that cannot be reached.
        """
        # One lookup a turn of the loop: the first calls leave while thousands wait to be looked
        # up, and a long replay can be cancelled.
        async with self._lookup:
            await asyncio.sleep(0)
        key = request.key
        if key not in self._calls:
            if reply := self.journal.replay(key):
                self.totals.replayed += 1
                return reply
            if self._replay_only:
                raise NotJournaledError(request)
            self._calls[key] = asyncio.create_task(self._call(endpoint, request))
            self._calls[key].add_done_callback(lambda _: self._finished(key))
        # Shielded, so that a reply is saved even when its asker has been cancelled.
        return await asyncio.shield(self._calls[key])

    async def ask_until_usable(
        self,
        endpoint: Endpoint,
        request: Request,
        parse: Callable[[str], T | None],
        *,
        max_asks: int = 3,
    ) -> Verdict[T]:
        """Ask a judge, and ask again while its reply cannot be used.

        Each ask is its own journal entry, so a resumed run goes the same way. The first is
        `request` itself. A reply that is truncated, refused or empty is never parsed. An `error`
        ends the asking, since it was retried already.

        Args:
            endpoint: The judge's server.
            request: Sent unchanged each time.
            parse: Turns a reply's text, without reasoning blocks, into a value. For unusable text
                it raises `ValueError` with the reason, or returns `None`.
            max_asks: The most replies to pay for.
        """
        if max_asks < 1:
            raise InputError(f"A judge must be asked at least once; got {max_asks}.")
        requests = [replace(request, ask=number) for number in range(1, max_asks + 1)]
        replies: list[Reply] = []
        for each in requests:
            replies.append(reply := await self.ask(endpoint, each))
            if reply.status == "error":
                return Verdict(None, reply.error, tuple(replies))
            value, why = _parsed(reply, parse)
            if value is not None:
                return Verdict(value, None, tuple(replies))
            self.journal.mark_unusable(each, why)
            self.totals.failures += not reply.replayed
        self.journal.mark_failed(requests)
        return Verdict(None, why, tuple(replies))

    def _finished(self, key: str) -> None:
        call = self._calls.pop(key)
        if not call.cancelled():
            call.exception()  # Seen, even if its asker is gone, so that asyncio logs nothing.

    async def _call(self, endpoint: Endpoint, request: Request) -> Reply:
        async with self._slots:
            try:
                return await self._call_and_record(endpoint, request)
            except RunStoppedError as error:
                if not self._halted.is_set():
                    self._why_halted = str(error)
                    self._halted.set()
                raise

    async def _call_and_record(self, endpoint: Endpoint, request: Request) -> Reply:
        address = endpoint.address
        changes = adapt.known(self.journal, address, request.llm)
        learnt: adapt.Changes = {}
        sent: dict[str, Any] = {}
        tries, started = 0, 0.0

        async def attempt() -> Reply:
            nonlocal sent, tries, started
            while True:
                await self._take_turn()
                sent = adapt.apply(request.params, changes | learnt)
                tries, started = tries + 1, time.perf_counter()
                body = encoded(chat_body(request, sent))
                try:
                    answer = await self._transport.json(endpoint, "POST", CHAT_ROUTE, body=body)
                    return completion(answer, endpoint)
                except CallError as error:
                    if not (change := adapt.remedy(error, sent, changes | learnt)):
                        raise
                    learnt.update(change)

        try:
            reply = await with_retries(endpoint, attempt, self._pause)
        except CallError as error:
            if error.kind in ("fatal", "unreachable"):
                raise stopped(error) from None
            reply = Reply(status="error", error=error.message)
        reply = replace(reply, tries=tries, seconds=time.perf_counter() - started)
        self.journal.record(request, address, sent, reply)
        self.totals.add(reply)
        if learnt and reply.status != "error":  # Only success shows that the change was the cure.
            adapt.remember(self.journal, address, request.llm, learnt)
        return reply

    async def _take_turn(self) -> None:
        # Calls that start together advance in lockstep, and each waits for the work of all the
        # others in every round. Starting them one after another spreads them out.
        async with self._turn:
            await asyncio.sleep(0)
        if self._halted.is_set():
            raise RunStoppedError(self._why_halted)

    async def _pause(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._halted.wait()


def _parsed(reply: Reply, parse: Callable[[str], T | None]) -> tuple[T | None, str]:
    if reply.error:
        return None, reply.error
    try:
        return parse(reply.answer), "the reply holds no verdict"
    except ValueError as error:
        return None, str(error) or "the reply holds no verdict"
