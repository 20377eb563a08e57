"""Calls a second against a server with 200 ms of latency, 64 at a time, with the journal on.

The peer is the official `openai` client under a semaphore, which keeps no journal. The server is
a minimal one in a process of its own, so that it takes as little of the machine as it can.
"""

import asyncio
import json
import multiprocessing
import socket
import tempfile
import time
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from pathlib import Path

import openai

from benchmarks.timing import print_table
from evaldf.llm import Client, Endpoint, Journal, Request, Tag, gather, run_sync

LATENCY, CONCURRENCY, CALLS, REPEATS = 0.2, 64, 1920, 3
IDEAL_SECONDS = CALLS / CONCURRENCY * LATENCY
MESSAGES = [[{"role": "user", "content": f"{n:06} {'word ' * 1600}"}] for n in range(CALLS)]


async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """Reply to each request on a connection with the first 2,000 characters of its prompt."""
    with closing(writer), suppress(asyncio.IncompleteReadError, ConnectionError):
        while head := (await reader.readuntil(b"\r\n\r\n")).lower():
            length = int(head.partition(b"content-length:")[2].split()[0])
            prompt = json.loads(await reader.readexactly(length))["messages"][0]["content"]
            choice = {"finish_reason": "stop", "message": {"content": prompt[:2000]}}
            usage = {"prompt_tokens": 2000, "completion_tokens": 500}
            body = json.dumps({"choices": [choice], "usage": usage}).encode()
            await asyncio.sleep(LATENCY)
            headers = f"Content-Type: application/json\r\nContent-Length: {len(body)}"
            writer.write(f"HTTP/1.1 200 OK\r\n{headers}\r\n\r\n".encode() + body)


def serve(listener: socket.socket) -> None:
    async def forever() -> None:
        server = await asyncio.start_server(answer, sock=listener, backlog=512)
        await server.serve_forever()

    asyncio.run(forever())


async def with_evaldf(url: str) -> list[str | None]:
    endpoint = Endpoint(url, "synthetic")
    tags = (Tag("demo", "r1", "m", str(n), role="judge", stage="rubric") for n in range(CALLS))
    requests = [Request(tag, "m", messages) for tag, messages in zip(tags, MESSAGES, strict=True)]
    with tempfile.TemporaryDirectory() as folder, Journal(Path(folder, "calls.sqlite")) as journal:
        async with Client(journal, concurrency=CONCURRENCY) as client:
            replies = await gather(client.ask(endpoint, request) for request in requests)
        assert journal.totals().calls == CALLS
    return [reply.text for reply in replies]


async def with_openai(url: str) -> list[str | None]:
    slots = asyncio.Semaphore(CONCURRENCY)
    async with openai.AsyncOpenAI(base_url=url, api_key="synthetic") as client:

        async def ask(messages: list[dict[str, str]]) -> str | None:
            async with slots:
                reply = await client.chat.completions.create(model="m", messages=messages)
            return reply.choices[0].message.content

        return await gather(map(ask, MESSAGES))


def measure(work: Callable[[str], Awaitable[list[str | None]]], url: str) -> tuple[float, float]:
    """The wall and CPU seconds of one run, whose answers are checked."""
    wall, cpu = time.perf_counter(), time.process_time()
    texts = run_sync(work(url))
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    assert texts == [messages[0]["content"][:2000] for messages in MESSAGES]
    return wall, cpu


def main() -> None:
    with socket.create_server(("127.0.0.1", 0), backlog=512) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        server = multiprocessing.Process(target=serve, args=(listener,), daemon=True)
        server.start()
        rows = []
        for name, work in (("evaldf, with its journal", with_evaldf), ("openai", with_openai)):
            wall, cpu = min(measure(work, url) for _ in range(REPEATS))
            rows.append((name, CALLS / wall, f"{IDEAL_SECONDS / wall:.0%}", cpu / CALLS * 1000))
        server.terminate()
    print_table(("Client", "Calls a second", "Of the ideal", "CPU ms a call"), rows)


if __name__ == "__main__":
    main()
