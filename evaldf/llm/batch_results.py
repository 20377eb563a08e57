"""Turn an ended batch's lines into journal entries."""

import json
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from evaldf.errors import EvaldfWarning
from evaldf.llm import adapt
from evaldf.llm.batch_api import Batch
from evaldf.llm.calls import Reply, Totals
from evaldf.llm.completions import completion
from evaldf.llm.endpoint import Endpoint
from evaldf.llm.journal import Journal, reply_row
from evaldf.llm.responses import CallError, check

QUEUE_FULL = "token_limit_exceeded"

_PRICE_FACTOR = 0.5
_REASONS_SHOWN = 3

Row = Mapping[str, Any]


class SavedBatch(NamedTuple):
    """A row of the journal's `batches`."""

    token: str
    address: str
    llm: str
    requests: int
    tokens: int
    created: float
    file_id: str
    batch_id: str | None = None
    final_status: str | None = None
    reason: str | None = None


@dataclass
class Collector:
    """Settles each place that a batch holds in the journal: with a reply, or as still to do."""

    journal: Journal
    endpoint: Endpoint
    totals: Totals
    max_submissions: int
    _fatal: str | None = field(default=None, init=False)

    def collect(self, saved: SavedBatch, batch: Batch, lines: Mapping[str, Row]) -> str | None:
        """Commit all of a batch's results at once. Returns why the run must stop, if it must."""
        self._fatal = None
        status, reason = batch["status"], reasons(batch, self.endpoint)
        places = self.journal.query("SELECT * FROM calls WHERE batch = ?", [saved.token])
        with self.journal.transaction():
            for place in places:
                self._settle(place, lines.get(place["key"]), status)
            ended = saved._replace(final_status=status, reason=reason)
            self.journal.insert("batches", ended._asdict())
        if status == "completed" and (absent := sum(p["key"] not in lines for p in places)):
            message = (
                f"The files of batch {batch['id']} lack {absent} of its {len(places)} results."
            )
            warnings.warn(message, EvaldfWarning, stacklevel=1)
        if status != "failed":
            return self._fatal
        advice = " The next run sends less at a time." if QUEUE_FULL in (reason or "") else ""
        return (
            f"Batch {batch['id']} failed ({reason or 'no reason given'}). "
            f"Its requests are still pending.{advice}"
        )

    def _settle(self, place: Row, line: Row | None, batch_status: str) -> None:
        try:
            self._answer(place, _reply(line, batch_status, self.endpoint))
        except CallError as error:
            address = self.endpoint.address
            tried = adapt.known(self.journal, address, place["llm"])
            change = adapt.remedy(error, json.loads(place["params"]), tried)
            adapt.remember(self.journal, address, place["llm"], change)
            if error.kind == "fatal":
                self._fatal = f"{error.message}."
            not_run = error.kind == "temporary" and batch_status in ("failed", "cancelled")
            if change or not_run or error.kind == "fatal":
                self._delete("id = ?", place["id"])  # Not its fault, so not counted against it.
            elif error.kind == "temporary" and self._submissions(place) < self.max_submissions:
                self.journal.insert(
                    "calls", {**place, "status": "unanswered", "error": error.message}
                )
            else:
                self._answer(place, Reply(status="error", error=error.message))

    def _answer(self, place: Row, reply: Reply) -> None:
        row = {**place, **reply_row(replace(reply, tries=self._submissions(place)))}
        if place["state"] == "retired":
            row["state"] = "retired"
        self.journal.insert("calls", row)
        self._delete("key = ? AND status = 'unanswered'", place["key"])
        self.totals.add(reply)

    def _submissions(self, place: Row) -> int:
        sql = "SELECT id FROM calls WHERE key = ? AND status = 'unanswered' AND state = 'live'"
        return len(self.journal.query(sql, [place["key"]])) + 1

    def _delete(self, condition: str, value: object) -> None:
        with self.journal.transaction() as database:
            database.execute(f"DELETE FROM calls WHERE {condition}", [value])


def reasons(batch: Batch, endpoint: Endpoint) -> str | None:
    """Why the server says that a batch failed."""
    errors = (batch.get("errors") or {}).get("data") or []
    said = dict.fromkeys(f"{error.get('code')}: {error.get('message')}" for error in errors)
    return endpoint.masked("; ".join(list(said)[:_REASONS_SHOWN])) or None


def _reply(line: Row | None, batch_status: str, endpoint: Endpoint) -> Reply:
    match line:
        case {"response": {"status_code": int(status), "body": body}}:
            check(status, body, {}, endpoint)
            return completion(body, endpoint, price_factor=_PRICE_FACTOR)
        case {"error": {"code": str(code)}} if code.startswith("batch_"):
            pass
        case {"error": error} if error:
            check(200, {"error": error}, {}, endpoint)
    raise CallError(f"the batch ended ({batch_status}) without a reply to this", "temporary")
