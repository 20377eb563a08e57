"""What a request must pass before its body is parsed: the key, the host and the size."""

import hashlib
import hmac
import ipaddress
import json
import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from starlette.types import ASGIApp, Message, Receive, Scope, Send

_OPEN_PATHS = frozenset({"/health", "/docs", "/openapi.json"})

_Refusal = tuple[int, str]


@dataclass(frozen=True)
class Limits:
    """Who may call, and with how much."""

    api_key: str | None = field(repr=False)
    max_body_bytes: int


def is_loopback(host: str) -> bool:
    """Whether a name or address means this machine alone. No name is looked up."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


@dataclass
class Guard:
    """ASGI middleware that enforces `limits`."""

    app: "ASGIApp"
    limits: Limits

    async def __call__(self, scope: "Scope", receive: "Receive", send: "Send") -> None:
        if scope["type"] != "http" or (scope["path"] in _OPEN_PATHS and scope["method"] == "GET"):
            await self.app(scope, receive, send)
            return
        headers = dict(scope["headers"])
        if refusal := self._refusal(headers):
            await _refuse(send, refusal)
            return
        body, more = bytearray(), True
        while more:  # A chunked body declares no length.
            message = await receive()
            if message["type"] != "http.request":
                return
            body += message.get("body", b"")
            more = message.get("more_body", False)
            if len(body) > self.limits.max_body_bytes:
                await _refuse(send, self._too_large())
                return
        unread: list[Message] = [{"type": "http.request", "body": bytes(body)}]

        async def replay() -> "Message":
            return unread.pop() if unread else await receive()

        await self.app(scope, replay, send)

    def _refusal(self, headers: dict[bytes, bytes]) -> _Refusal | None:
        if self.limits.api_key is None:
            # A web page can reach loopback, but not without naming its own site in one of these.
            sites = (headers[name] for name in (b"host", b"origin") if name in headers)
            if not all(is_loopback(_host_in(site.decode("latin-1"))) for site in sites):
                return 403, "Without API_KEY, only requests from this machine are served."
        elif b"x-api-key" not in headers:
            return 401, "The X-API-KEY header is missing."
        elif not _same_secret(headers[b"x-api-key"], self.limits.api_key.encode()):
            return 403, "The API key is wrong."
        length = headers.get(b"content-length", b"")
        too_large = length.isdigit() and int(length) > self.limits.max_body_bytes
        return self._too_large() if too_large else None

    def _too_large(self) -> _Refusal:
        return 413, f"The body is over {self.limits.max_body_bytes} bytes."


def _host_in(site: str) -> str:
    return re.sub(r"^https?://|:\d+$", "", site).strip("[]")


def _same_secret(given: bytes, expected: bytes) -> bool:
    """Digests are compared, so that the time taken hides the key's length as well."""
    return hmac.compare_digest(hashlib.sha256(given).digest(), hashlib.sha256(expected).digest())


async def _refuse(send: "Send", refusal: _Refusal) -> None:
    status, detail = refusal
    body = json.dumps({"detail": detail}).encode()
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})
