"""The routes of OpenAI's Files and Batches APIs."""

import json
from dataclasses import dataclass
from typing import Any

from evaldf.llm.endpoint import CHAT_ROUTE, Endpoint
from evaldf.llm.responses import CallError
from evaldf.llm.transport import Transport, encoded, with_retries

BATCH_ROUTE = f"/v1{CHAT_ROUTE}"
FINAL = ("completed", "failed", "expired", "cancelled")

_TOKEN_FIELD = "evaldf_token"
_CLOCK_SLACK = 24 * 3600

Batch = dict[str, Any]
"""A batch as the server describes it."""


@dataclass(frozen=True)
class BatchApi:
    """Each method retries what is temporary, but for `create`. Failures raise `CallError`."""

    endpoint: Endpoint
    transport: Transport

    async def upload(self, name: str, content: bytes) -> str:
        """Upload request lines, and return the file's id. A second upload costs nothing."""
        file = {"file": (f"{name}.jsonl", content, "application/jsonl")}
        return str(
            (await self._object("POST", "/files", data={"purpose": "batch"}, files=file))["id"]
        )

    async def create(self, file_id: str, token: str) -> Batch:
        """Try once to create a batch. After a failure, only `find` can tell whether it exists."""
        body = {
            "input_file_id": file_id,
            "endpoint": BATCH_ROUTE,
            "completion_window": "24h",
            "metadata": {_TOKEN_FIELD: token},
        }
        return _identified(
            await self.transport.json(self.endpoint, "POST", "/batches", body=encoded(body))
        )

    async def find(self, file_id: str, token: str, since: float) -> Batch | None:
        """The batch that `create` made with these, if any, from the listing (newest first)."""
        query = {"limit": "100"}
        while True:
            page = await self._page(query)
            for batch in page["data"]:
                marked = (batch.get("metadata") or {}).get(_TOKEN_FIELD) == token
                if marked or batch.get("input_file_id") == file_id:
                    return _identified(batch)
            if not page["data"] or not page.get("has_more"):
                return None
            if page["data"][-1].get("created_at", since) < since - _CLOCK_SLACK:
                return None
            query["after"] = page["data"][-1]["id"]

    async def retrieve(self, batch_id: str) -> Batch:
        """The batch's present state."""
        return await self._object("GET", f"/batches/{batch_id}")

    async def cancel(self, batch_id: str) -> Batch:
        """Ask for a batch to stop. One that has just ended is returned as it is."""
        try:
            return await self._object("POST", f"/batches/{batch_id}/cancel", body=b"{}")
        except CallError:
            if (batch := await self.retrieve(batch_id)).get("status") in (*FINAL, "cancelling"):
                return batch
            raise

    async def results(self, batch: Batch) -> dict[str, dict[str, Any]]:
        """The lines of both the error and the output file, by `custom_id`."""
        lines: dict[str, Any] = {}
        for file_id in filter(None, (batch.get("error_file_id"), batch.get("output_file_id"))):
            for line in (await self._download(file_id)).splitlines():
                match _decoded(line):
                    case {"custom_id": str(custom_id), **result}:
                        lines[custom_id] = result
        return lines

    async def _download(self, file_id: str) -> bytes:
        route = f"/files/{file_id}/content"
        try:
            return await with_retries(
                self.endpoint, lambda: self.transport.content(self.endpoint, route)
            )
        except CallError as error:
            if error.status == 404:  # Files are deleted after 30 days.
                return b""
            raise

    async def _object(self, method: str, route: str, **options: Any) -> dict[str, Any]:
        async def attempt() -> dict[str, Any]:
            return _identified(await self.transport.json(self.endpoint, method, route, **options))

        return await with_retries(self.endpoint, attempt)

    async def _page(self, query: dict[str, str]) -> dict[str, Any]:
        async def attempt() -> dict[str, Any]:
            match await self.transport.json(self.endpoint, "GET", "/batches", query=query):
                case {"data": list()} as page:
                    return dict(page)
            raise CallError("the response is not a list of batches", "temporary")

        return await with_retries(self.endpoint, attempt)


def _identified(body: Any) -> dict[str, Any]:
    if isinstance(body, dict) and isinstance(body.get("id"), str):
        return body
    raise CallError("the response is not a file or a batch", "temporary")


def _decoded(line: bytes) -> Any:
    try:
        return json.loads(line.decode(errors="replace"), strict=False)
    except ValueError:
        return None  # Its request counts as unanswered, and is submitted again.
