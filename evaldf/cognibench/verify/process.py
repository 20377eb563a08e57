"""Worker processes, kept between comparisons and killed when one overruns.

Signals work only in the main thread, and `multiprocessing` either forks a threaded process or
imports the user's script again. A plain subprocess behind a pipe has none of those faults.
"""

import atexit
import contextlib
import json
import os
import subprocess
import sys
import threading
from typing import Any

from evaldf.cognibench.verify.verdict import Verification

MAX_WORKERS = min(4, os.cpu_count() or 1)

_START_SECONDS = 120.0
_LONGEST_SECONDS = 1e6  # Timers overflow on much more.
# The path is set first, so that the worker imports what its parent would.
_BOOT = (
    "import sys; sys.path[:] = sys.argv[2:]; "
    "from evaldf.cognibench.verify.worker import serve; serve(int(sys.argv[1]))"
)


class _Worker:
    """One process, which answers a line of JSON with a line of JSON."""

    def __init__(self) -> None:
        self._ready = False
        self._process = subprocess.Popen(
            [sys.executable, "-c", _BOOT, str(os.getpid()), *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # Ctrl-C is the parent's to handle.
        )

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def compare(self, answer: str, gold: str, timeout: float) -> Verification:
        """Compare, leaving the process stopped unless it is fit for another comparison."""
        try:
            if not self._ready:
                # Starting takes seconds on a busy machine, and is no part of the answer's time.
                greeting = self._exchange(None, _START_SECONDS)
                if failure := greeting.get("failure"):
                    self.stop()
                    return Verification(None, f"The comparison could not start ({failure}).")
                self._ready = True
            reply = self._exchange([answer, gold, timeout], timeout)
        except TimeoutError:
            self.stop()
            return Verification(None, f"The comparison timed out (timeout: {timeout:g} s).")
        except EOFError:
            self.stop()
            return Verification(None, "The comparison's process died, as when memory runs out.")
        except BaseException:
            self.stop()
            raise
        if reply["spent"]:
            self.stop()
        return Verification(reply["verified"], reply["message"])

    def stop(self) -> None:
        self._process.kill()
        with contextlib.suppress(OSError):
            self._process.__exit__(None, None, None)
        self._process.wait()

    def _exchange(self, request: object, seconds: float) -> Any:
        assert self._process.stdin and self._process.stdout  # noqa: PT018
        expired = threading.Event()

        def expire() -> None:
            expired.set()
            self._process.kill()

        timer = threading.Timer(seconds, expire)
        timer.daemon = True
        timer.start()
        try:
            if request is not None:
                self._process.stdin.write(json.dumps(request).encode() + b"\n")
                self._process.stdin.flush()
            line = self._process.stdout.readline()
        except OSError:
            line = b""
        finally:
            timer.cancel()
            timer.join()
        if expired.is_set():
            raise TimeoutError
        if not line.endswith(b"\n"):
            raise EOFError
        return json.loads(line)


class _Pool:
    """Starts a worker only when all the others are busy."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._slots = threading.Semaphore(MAX_WORKERS)
        self._idle: list[_Worker] = []

    def compare(self, answer: str, gold: str, timeout: float) -> Verification:
        with self._slots:
            try:
                worker = self._take() or _Worker()
            except OSError as error:
                return Verification(None, f"The comparison could not start ({error}).")
            verification = worker.compare(answer, gold, min(timeout, _LONGEST_SECONDS))
            if worker.alive:
                self._idle.append(worker)
            return verification

    def close(self) -> None:
        while worker := self._take():
            worker.stop()

    def _take(self) -> _Worker | None:
        while True:
            try:
                worker = self._idle.pop()
            except IndexError:
                return None
            if worker.alive:
                return worker
            worker.stop()


_POOL = _Pool()
compare = _POOL.compare
atexit.register(_POOL.close)
if hasattr(os, "register_at_fork"):
    # A forked child that shared its parent's pipes would read its parent's verdicts.
    os.register_at_fork(after_in_child=_POOL.reset)
