"""Call OpenAI-compatible servers, and never pay for the same call twice.

```py
async def work():
    judge = Endpoint.from_env("JUDGE")
    with Journal("out/calls.sqlite") as journal:  # Refuses a second writer.
        journal.retry_failed(run="r1")  # On resuming: failed work gets fresh calls.
        async with Client(journal, concurrency=8) as client:
            tag = Tag("my-bench", "r1", "model-a", "task-7", role="judge", stage="rubric")
            request = Request(tag, "gpt-4.1", [{"role": "user", "content": "..."}], {"seed": 1})
            verdict = await client.ask_until_usable(judge, request, recover_json)
            return verdict.value

run_sync(work())
```

A pipeline needs no checkpoints of its own: run it again, and the journal answers every call that
was already made. One call's failure is a value (`Reply.status`, `Verdict.error`). What would fail
every call raises `RunStoppedError`, which a pipeline should let through.
"""

from evaldf.formats.replies import recover_json
from evaldf.llm.batch import BatchClient, BatchStatus
from evaldf.llm.calls import Reply, Request, Tag, Totals, Verdict
from evaldf.llm.client import Client
from evaldf.llm.endpoint import Endpoint
from evaldf.llm.errors import NotJournaledError, RunCancelledError, RunStoppedError
from evaldf.llm.journal import Journal
from evaldf.llm.running import gather, run_sync

__all__ = [
    "BatchClient",
    "BatchStatus",
    "Client",
    "Endpoint",
    "Journal",
    "NotJournaledError",
    "Reply",
    "Request",
    "RunCancelledError",
    "RunStoppedError",
    "Tag",
    "Totals",
    "Verdict",
    "gather",
    "recover_json",
    "run_sync",
]
