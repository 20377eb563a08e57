"""Make sense of what servers send: a completion, or a failure and what to do about it."""

import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any, Literal

from evaldf.formats.replies import strip_reasoning
from evaldf.llm.calls import Reply, Status
from evaldf.llm.endpoint import Endpoint

_LONGEST_WAIT = 120
_LONGEST_MESSAGE = 600
_TEMPORARY = (408, 409, 425, 429)
_OUT_OF_CREDIT = (
    "insufficient_quota",
    "credit_balance_exhausted",
    "organization_spend_limit_exceeded",
    "project_spend_limit_exceeded",
    "organization_usage_limit_exceeded",
    "billing_hard_limit_reached",
)
_STATUS_OF_CODE = {"invalid_api_key": 401, "model_not_found": 404, "invalid_request_error": 400}
# Some servers say these three with a plain 400.
_BAD_KEY = re.compile(r"api[ _]key (?:is )?(?:not valid|invalid|expired)|valid api key", re.I)
_NO_MODEL = re.compile(r"not a valid model|(?:invalid|unknown) model\b|server is pinned to", re.I)
_NO_BALANCE = re.compile(r"credit balance is too low", re.I)
_MODERATION = re.compile(r"moderat|flagged|guardrail|content.(?:filter|policy)", re.I)


@dataclass
class CallError(Exception):
    """One try failed. This never leaves the package."""

    message: str
    kind: Literal["temporary", "unreachable", "rejected", "fatal"]
    """`rejected` concerns this request alone, and `fatal` every request."""
    status: int | None = None
    param: str | None = None
    wait: float | None = None
    """The seconds that the server asked for."""


def check(status: int, body: Any, headers: Mapping[str, str], endpoint: Endpoint) -> None:
    """Raise the `CallError` that a response stands for, whatever its HTTP status claims."""
    error = _error_in(body)
    if 200 <= status < 300 and not error:
        return
    details = error if isinstance(error, dict) else {}
    codes = [str(details.get(name)) for name in ("code", "type")]
    if 200 <= status < 300:
        named = (_STATUS_OF_CODE[code] for code in codes if code in _STATUS_OF_CODE)
        status = int(codes[0]) if re.fullmatch(r"[45]\d\d", codes[0]) else next(named, 502)
    said = " ".join(endpoint.masked(_message(error or body)).split())[:_LONGEST_MESSAGE]
    message = _whole(f"HTTP {status}: {said}" if said else f"HTTP {status}")
    wait = _retry_after(headers)
    if advice := _why_fatal(status, codes, said, wait, endpoint):
        raise CallError(f"{endpoint.address} {advice} ({message})", "fatal", status)
    asked = {"true": True, "false": False}.get(headers.get("x-should-retry", ""))
    temporary = status in (402, *_TEMPORARY) or status >= 500 if asked is None else asked
    param = details.get("param") if isinstance(details.get("param"), str) else None
    raise CallError(message, "temporary" if temporary else "rejected", status, param, wait)


def completion(body: Any, endpoint: Endpoint, *, price_factor: float = 1) -> Reply:
    """The reply in a body that passed `check`."""
    choice = _first_choice(body)
    message, finish = choice.get("message"), _text(choice.get("finish_reason")) or None
    if finish == "error":
        raise CallError("the provider failed while generating", "temporary")
    if not isinstance(message, dict):
        if finish not in ("length", "content_filter"):
            start = _whole(endpoint.masked(str(body))[:120])
            raise CallError(f"the response is not a chat completion: {start!r}", "temporary")
        message = {}
    text = _text(message.get("content"))
    status, error = _status(text, finish, _text(message.get("refusal")))
    usage = body["usage"] if isinstance(body.get("usage"), dict) else {}
    tokens = _amount(usage.get("prompt_tokens")), _amount(usage.get("completion_tokens"))
    cost = _amount(usage.get("cost"))
    return Reply(
        status=status,
        text=text,
        reasoning=_text(message.get("reasoning") or message.get("reasoning_content")) or None,
        finish_reason=finish,
        error=error,
        input_tokens=None if tokens[0] is None else int(tokens[0]),
        output_tokens=None if tokens[1] is None else int(tokens[1]),
        cost=_priced(*tokens, endpoint, price_factor) if cost is None else cost,
    )


def _why_fatal(
    status: int, codes: list[str], said: str, wait: float | None, endpoint: Endpoint
) -> str | None:
    no_credit = any(code in _OUT_OF_CREDIT for code in codes) or _NO_BALANCE.search(said)
    if no_credit or (status == 402 and wait is None):
        return "reports that the account is out of credit"
    forbidden = status == 403 and not _MODERATION.search(said)
    if status in (401, 407) or forbidden or (status == 400 and _BAD_KEY.search(said)):
        if endpoint.api_key:
            return f"refused the key. Check {endpoint.key_variable}"
        return f"wants a key, and none is set for this address. Set {endpoint.key_variable}"
    no_model = "model_not_found" in codes or (status == 400 and _NO_MODEL.search(said))
    if no_model or status in (404, 405) or 300 <= status < 400:
        return "has no such route or model. Check the address and the model's id"
    if wait is not None and wait > _LONGEST_WAIT:
        return f"asks for a wait of {wait:,.0f} seconds. Resume after that"
    return None


def _first_choice(body: Any) -> dict[str, Any]:
    match body:
        case {"choices": [dict() as choice, *_]}:
            return choice
    return {}


def _error_in(body: Any) -> Any:
    match body:
        case [dict() as only]:  # Google wraps its errors in a list.
            return only.get("error")
        case {"object": "error"}:
            return body
        case dict():
            return body.get("error") or _first_choice(body).get("error")
    return None


def _message(error: Any) -> str:
    match error:
        case {"message": str(message), "metadata": {"raw": raw}}:
            return f"{message}: {raw}"
        case {"loc": list(where), "msg": str(message)}:
            return f"{'.'.join(map(str, where))}: {message}"
        case {"message": inner} | {"detail": inner}:
            return _message(inner)
        case list():
            return "; ".join(map(_message, error))
    return "" if error is None else str(error)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, scale in (("retry-after-ms", 1000), ("retry-after", 1)):
        try:
            return _amount(float(headers.get(name, "")) / scale)
        except ValueError:
            continue
    try:
        return max(
            parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time(), 0
        )
    except (ValueError, OverflowError):
        return None


def _status(text: str, finish: str | None, refusal: str) -> tuple[Status, str | None]:
    if refusal or finish in ("content_filter", "refusal"):
        return "refused", f"refused: {refusal or 'stopped by a content filter'}"
    if finish in ("length", "max_tokens"):
        return "truncated", "truncated at the token limit"
    return ("ok", None) if strip_reasoning(text) else ("empty", "the reply is empty")


def _text(content: Any) -> str:
    if isinstance(content, list):
        parts = (part for part in content if isinstance(part, dict))
        return "".join(_text(part.get("text")) for part in parts if part.get("type") == "text")
    return _whole(content) if isinstance(content, str) else ""


def _whole(text: str) -> str:
    """`text` without halves of surrogate pairs, which no file could hold."""
    return text.encode(errors="replace").decode()


def _amount(value: Any) -> float | None:
    return float(value) if type(value) in (int, float) and 0 <= value < 2**53 else None


def _priced(
    read: float | None, written: float | None, endpoint: Endpoint, factor: float
) -> float | None:
    if read is None or written is None:
        return None
    if endpoint.input_price is None or endpoint.output_price is None:
        return None
    return (read * endpoint.input_price + written * endpoint.output_price) * factor / 1e6
