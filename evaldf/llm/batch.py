"""The Batch client: the same requests and the same journal as the chat client, at half price."""

import asyncio
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

from evaldf.errors import InputError
from evaldf.llm import adapt
from evaldf.llm.batch_api import BATCH_ROUTE, FINAL, Batch, BatchApi
from evaldf.llm.batch_results import QUEUE_FULL, Collector, Row, SavedBatch, reasons
from evaldf.llm.calls import Request, Totals, estimate_tokens
from evaldf.llm.endpoint import Endpoint
from evaldf.llm.errors import RunStoppedError
from evaldf.llm.journal import Journal, request_row
from evaldf.llm.notices import Notice
from evaldf.llm.responses import CallError
from evaldf.llm.transport import Transport, chat_body, encoded, stopped

_NOTHING_CREATED = (400, 401, 402, 403, 404, 405, 422, 429)
_SETTLE_SECONDS = 10  # For a creation that may still be under way to reach the listing.


@dataclass(frozen=True)
class BatchStatus:
    """One batch of a journal."""

    id: str | None
    llm: str
    status: str
    """The server's word, or `not created` if a run ended just before creating it."""
    requests: int
    completed: int
    failed: int
    collected: bool
    """Whether it has ended and its results are in the journal."""
    reason: str | None = None

    def __str__(self) -> str:
        counts = f"{self.completed:,} of {self.requests:,} done, {self.failed:,} failed"
        reason = f" ({self.reason})" if self.reason else ""
        return f"{self.id or '-'} {self.llm}: {self.status}, {counts}{reason}"


@dataclass(frozen=True)
class _Item:
    request: Request
    params: Mapping[str, Any]
    line: bytes
    tokens: int


class BatchClient:
    """Fills a journal through OpenAI's Batch API, so that a `Client` then only replays it.

    A pipeline needs no batch code of its own. Run its jobs with a `replay_only` `Client`, gather
    the `request` of each `NotJournaledError`, pass those to `run`, and repeat until none is
    raised. Each stage, and each round of re-asking a judge, is then one round of batches.

    Args:
        journal: Holds the batches' ids and receives their replies. For `status` and `cancel` it
            may be `read_only`, so they work while another process waits.
        endpoint: The server.
        poll_seconds: The pause between two looks at the batches.
        max_submissions: How often a request may expire or fail for a temporary reason before it
            is recorded as an error.
        max_requests: The most requests in one batch.
        max_bytes: The largest file to upload.
        on_status: Told of each batch when it is created and whenever its state changes.
        on_notice: Told of each request to the Batch API that is tried again.

    Attributes:
        totals: The replies that this client has collected.
    """

    def __init__(
        self,
        journal: Journal,
        endpoint: Endpoint,
        *,
        poll_seconds: float = 30,
        max_submissions: int = 3,
        max_requests: int = 50_000,
        max_bytes: int = 200_000_000,
        on_status: Callable[[BatchStatus], object] | None = None,
        on_notice: Callable[[Notice], object] = lambda notice: None,
    ) -> None:
        if min(max_submissions, max_requests, max_bytes) < 1 or not poll_seconds >= 0:
            raise InputError("A batch's limits must be 1 or more, and its polling pause 0 or more.")
        self.totals = Totals()
        self._journal, self._endpoint = journal, endpoint
        self._poll_seconds = poll_seconds
        self._max_requests, self._max_bytes = max_requests, max_bytes
        self._on_status = on_status
        self._api = BatchApi(endpoint, Transport(), on_notice)
        self._collector = Collector(journal, endpoint, self.totals, max_submissions)
        self._last_seen: dict[str, BatchStatus] = {}
        self._seen_running: set[str] = set()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_error: object) -> None:
        await self._api.transport.close()

    async def run(self, requests: Iterable[Request], *, wait: bool = True) -> bool:
        """Collect the batches that have ended, and submit the `requests` that still lack a reply.

        It is safe to call again with the same requests, from any later process.

        Args:
            requests: Those that are answered or already in a batch are not sent again.
            wait: Poll until all are answered. If false, return after one look.

        Returns:
            Whether every request now has a reply in the journal, which may be an `error`.

        Raises:
            RunStoppedError: A batch failed as a whole, was cancelled meanwhile or cannot be
                downloaded, or the server refuses us. Finished replies are kept, and the rest
                stay pending.
        """
        pending = {request.key: request for request in requests}
        with _stopping():
            while True:
                whys = [await self._look_at(row) for row in self._open()]
                if why := next(filter(None, whys), None):
                    raise RunStoppedError(why)
                pending = {key: pending[key] for key in pending if not self._journal.replay(key)}
                await self._submit(pending)
                if not pending or not wait:
                    return not pending
                await asyncio.sleep(self._poll_seconds)

    async def status(self) -> list[BatchStatus]:
        """Every batch of the journal, oldest first. Open ones are looked up; nothing is saved."""
        with _stopping():
            return [
                self._describe(row, None if row.final_status else await self._find(row))
                for row in self._saved()
            ]

    async def cancel(self) -> list[BatchStatus]:
        """Cancel the batches that are running, and return them.

        The next `run` collects what they had finished, and submits the rest again.
        """
        cancelled = []
        with _stopping():
            for row in self._open():
                batch = await self._find(row)
                if batch and batch.get("status") not in FINAL:
                    cancelled.append(self._describe(row, await self._api.cancel(batch["id"])))
        return cancelled

    def _saved(self, where: str = "") -> list[SavedBatch]:
        sql = f"SELECT {', '.join(SavedBatch._fields)} FROM batches {where} ORDER BY created"
        return [SavedBatch(**row) for row in self._journal.query(sql)]

    def _open(self) -> list[SavedBatch]:
        return self._saved("WHERE final_status IS NULL")

    async def _find(self, row: SavedBatch) -> Batch | None:
        is_elsewhere = not self._endpoint.is_at(row.address)
        try:
            if row.batch_id:
                return await self._api.retrieve(row.batch_id)
            batch = await self._api.find(row.file_id, row.token, row.created)
            if batch or not is_elsewhere:
                return batch
        except CallError as error:
            if not is_elsewhere or error.may_pass:
                raise
        message = (
            f"A batch of this run is open at {row.address}, and cannot be found at "
            f"{self._endpoint.address}. Go on at the first, or start a new run"
        )
        raise CallError(message, "fatal")

    async def _look_at(self, row: SavedBatch) -> str | None:
        """Bring one open batch up to date. Returns why the run must stop, if it must."""
        sql = "SELECT id FROM calls WHERE batch = ? AND state != 'retired' LIMIT 1"
        wanted = bool(self._journal.query(sql, [row.token]))
        try:
            batch = await (self._find(row) if row.batch_id else self._find_patiently(row))
        except CallError:
            if wanted:
                raise
            return None  # A forgotten batch is only looked at for its spend.
        if batch is None:
            self._discard(row)
            return None
        row = self._save(row, batch)
        if batch.get("status") not in FINAL:
            return None
        why = self._collector.collect(row, batch, await self._results(row, batch, wanted=wanted))
        if batch["status"] == "cancelled" and batch["id"] in self._seen_running:
            why = f"Batch {batch['id']} was cancelled. What it finished is kept."
        return why if wanted else None

    async def _results(self, row: SavedBatch, batch: Batch, *, wanted: bool) -> Mapping[str, Row]:
        places = self._journal.query("SELECT key FROM calls WHERE batch = ?", [row.token])
        try:
            return await self._api.results(batch, {place["key"] for place in places})
        except CallError as error:
            if not wanted:
                return {}
            raise RunStoppedError(
                f"Batch {batch['id']} is paid for, but its results cannot be downloaded "
                f"({error.message}). It is not bought again: resume to download it. If its files "
                "are gone for good, as after 30 days, go on with direct calls (--no-batch)."
            ) from None

    async def _find_patiently(self, row: SavedBatch) -> Batch | None:
        if batch := await self._find(row):
            return batch
        await asyncio.sleep(min(self._poll_seconds, _SETTLE_SECONDS))
        return await self._find(row)

    async def _submit(self, pending: Mapping[str, Request]) -> None:
        queued = self._journal.queued()
        by_llm: dict[str, dict[str, Request]] = {}
        for key, request in pending.items():
            if key not in queued:
                by_llm.setdefault(request.llm, {})[key] = request
        for llm, requests in by_llm.items():
            room = self._queue_room(llm)
            for items in self._split(self._items(llm, requests), room):
                if room and any(row.llm == llm for row in self._open()):
                    break
                await self._submit_one(llm, items)

    def _queue_room(self, llm: str) -> int | None:
        """The tokens to queue at a time: half of the least that has overfilled the queue."""
        sql = "SELECT min(tokens) AS tokens FROM batches WHERE llm = ? AND instr(reason, ?)"
        tokens: int | None = self._journal.query(sql, [llm, QUEUE_FULL])[0]["tokens"]
        return None if tokens is None else tokens // 2 + 1

    def _items(self, llm: str, requests: Mapping[str, Request]) -> Iterator[_Item]:
        changes = adapt.known(self._journal, self._endpoint.address, llm)
        for key, request in requests.items():
            params = adapt.apply(request.params, changes)
            body = chat_body(request, params)
            line = encoded({"custom_id": key, "method": "POST", "url": BATCH_ROUTE, "body": body})
            yield _Item(request, params, line + b"\n", estimate_tokens(request.messages))

    def _split(self, items: Iterable[_Item], max_tokens: int | None) -> Iterator[list[_Item]]:
        group: list[_Item] = []
        size = tokens = 0
        for item in items:
            size, tokens = size + len(item.line), tokens + item.tokens
            too_large = size > self._max_bytes or (max_tokens and tokens > max_tokens)
            if group and (too_large or len(group) == self._max_requests):
                yield group
                group, size, tokens = [], len(item.line), item.tokens
            group.append(item)
        if group:
            yield group

    async def _submit_one(self, llm: str, items: list[_Item]) -> None:
        token, address = uuid.uuid4().hex, self._endpoint.address
        content = b"".join(item.line for item in items)
        file_id = await self._api.upload(token, content, self._poll_seconds)
        tokens = sum(item.tokens for item in items)
        saved = SavedBatch(token, address, llm, len(items), tokens, time.time(), file_id)
        # Committed first: whenever we are killed, the next run knows what to look for.
        with self._journal.transaction():
            self._journal.insert("batches", saved._asdict())
            for item in items:
                place = {"state": "live", "status": "queued", "batch": token}
                self._journal.insert(
                    "calls", request_row(item.request, address, item.params) | place
                )
        self._save(saved, await self._create_once(saved))

    async def _create_once(self, row: SavedBatch) -> Batch:
        may_exist = False

        async def attempt() -> Batch:
            nonlocal may_exist
            if may_exist and (batch := await self._find_patiently(row)):
                return batch
            try:
                return await self._api.create(row.file_id, row.token)
            except CallError as error:
                may_exist = may_exist or error.status not in _NOTHING_CREATED
                raise

        try:
            return await self._api.retrying(attempt)
        except CallError:
            if not may_exist:
                self._discard(row)
            raise

    def _save(self, row: SavedBatch, batch: Batch) -> SavedBatch:
        if not row.batch_id:
            row = row._replace(batch_id=batch["id"])
            self._journal.insert("batches", row._asdict())
        if batch.get("status") not in (*FINAL, "cancelling"):
            self._seen_running.add(batch["id"])
        status = self._describe(row, batch)
        if self._on_status and self._last_seen.get(batch["id"]) != status:
            self._last_seen[batch["id"]] = status
            self._on_status(status)
        return row

    def _discard(self, row: SavedBatch) -> None:
        with self._journal.transaction() as database:
            database.execute("DELETE FROM calls WHERE batch = ?", [row.token])
            database.execute("DELETE FROM batches WHERE token = ?", [row.token])

    def _describe(self, row: SavedBatch, batch: Batch | None) -> BatchStatus:
        if batch is not None:
            counts = batch.get("request_counts") or {}
            done, failed = counts.get("completed") or 0, counts.get("failed") or 0
            status, reason = str(batch.get("status")), reasons(batch, self._endpoint)
            return BatchStatus(
                batch["id"], row.llm, status, row.requests, done, failed, False, reason
            )
        if not row.final_status:
            return BatchStatus(None, row.llm, "not created", row.requests, 0, 0, False)
        sql = "SELECT id FROM calls WHERE batch = ? AND status NOT IN ('error', 'unanswered')"
        done = len(self._journal.query(sql, [row.token]))
        status, failed = row.final_status, row.requests - done
        return BatchStatus(
            row.batch_id, row.llm, status, row.requests, done, failed, True, row.reason
        )


@contextmanager
def _stopping() -> Iterator[None]:
    try:
        yield
    except CallError as error:
        if error.status in (404, 405):
            error.message += ". It may have no Batch API, or the batch may belong to another key"
        raise stopped(error) from None
