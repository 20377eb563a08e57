"""What ends a run early. The journal keeps every reply so far, so the run can be resumed."""

from evaldf.errors import EvaldfError
from evaldf.llm.calls import Request


class RunStoppedError(EvaldfError):
    """No further call can succeed: a bad key, an empty balance, a wrong address or model."""


class RunCancelledError(RunStoppedError):
    """The `cancel` event of `run_sync` was set."""


class NotJournaledError(EvaldfError):
    """A client that may only replay met a `request` that has no reply yet."""

    def __init__(self, request: Request) -> None:
        super().__init__(f"The journal holds no {request.tag.stage} reply for this request.")
        self.request = request
