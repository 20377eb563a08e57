"""What a script can answer with."""

from dataclasses import dataclass, field

from openai.types import ErrorObject
from openai.types.chat import ChatCompletion


@dataclass(eq=False)
class Response:
    """Any HTTP response, unchecked. A body that is not bytes is sent as JSON."""

    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)


HANG = Response(b"")
"""Never answer."""
DROP = Response(b"")
"""Close the connection without answering."""


def checked(kind, body):
    """`body`, once the official type has accepted it."""
    kind.model_validate(body, strict=True)
    return body


def completion(text, *, finish_reason="stop", tokens=(10, 5), cost=None, **message):
    """A chat completion. `tokens=None` leaves out `usage`; `message` takes `refusal=` and such."""
    choice = {"role": "assistant", "content": text, **message}
    body = {
        "id": "chatcmpl-synthetic",
        "object": "chat.completion",
        "created": 1,
        "model": "synthetic",
        "choices": [{"index": 0, "finish_reason": finish_reason, "message": choice}],
    }
    if tokens:
        counts = zip(("prompt", "completion", "total"), (*tokens, sum(tokens)), strict=True)
        body["usage"] = {f"{name}_tokens": count for name, count in counts}
        if cost is not None:
            body["usage"]["cost"] = cost
    return Response(checked(ChatCompletion, body))


def error(status, message, *, code=None, param=None, kind="invalid_request_error", headers=None):
    """An error in OpenAI's shape."""
    details = {"message": message, "type": kind, "code": code, "param": param}
    return Response({"error": checked(ErrorObject, details)}, status, headers or {})


def as_response(answer):
    return answer if isinstance(answer, Response) else completion(answer)
