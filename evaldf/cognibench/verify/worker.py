"""The process in which answers are parsed and compared, under limits."""

import contextlib
import faulthandler
import json
import os
import signal
import sys
from collections.abc import Callable
from fractions import Fraction

from evaldf.cognibench.verify.verdict import Verification

MEMORY_BYTES = 1 << 30
"""What comparisons may use, beyond what the libraries need."""

_GRACE_SECONDS = 5


def serve(parent: int) -> None:
    """Answer requests on standard input until it closes."""
    replies, sys.stdout = sys.stdout, sys.stderr

    def reply(**fields: object) -> None:
        print(json.dumps(fields), file=replies, flush=True)

    _watch(parent)
    try:
        compare = _load()
    except Exception as error:  # noqa: BLE001 - the parent can only learn of it from here
        reply(failure=f"{type(error).__name__}: {error}")
        return
    _limit_memory()
    reply()
    for line in sys.stdin.buffer:
        answer, gold, timeout = json.loads(line)
        # Should the parent be gone, this ends the process even from within a C library.
        faulthandler.dump_traceback_later(timeout + _GRACE_SECONDS, exit=True)
        spent = False
        try:
            result = compare(answer, gold)
        except MemoryError:
            result, spent = Verification(None, "The comparison ran out of memory."), True
        except Exception as error:  # noqa: BLE001 - SymPy raises many kinds on odd input
            result = Verification(None, f"The comparison failed ({type(error).__name__}).")
        faulthandler.cancel_dump_traceback_later()
        reply(verified=result.verified, message=result.message, spent=spent)


def _load() -> Callable[[str, str], Verification]:
    from evaldf.cognibench.verify.compare import compare_texts

    _forbid_eval()
    sys.set_int_max_str_digits(0)  # The time limit does that job here.
    # The parser and `simplify` are slow the first time, which no answer should pay for.
    compare_texts(r"\frac{\cos(x + 1)}{\sin(x + 1)} \sqrt{2}^2", r"2 \cot(x + 1)")
    return compare_texts


def _forbid_eval() -> None:
    """SymPy passes any string that reaches `sympify` to `eval`. None of an answer's text should
    get there, and this makes sure. SymPy's own strings are only ever names and fractions.
    """
    import sympy
    from sympy.parsing import sympy_parser

    def parse_literal(text: str, *_: object, **__: object) -> object:
        if text.isidentifier():
            return sympy.Symbol(text)
        return sympy.Rational(*Fraction(text).as_integer_ratio())

    sympy_parser.parse_expr = sympy_parser.eval_expr = parse_literal


def _watch(parent: int) -> None:
    """Exit when orphaned. Python runs signal handlers during long arithmetic too."""
    if sys.platform == "win32":
        return
    import resource

    def check(*_: object) -> None:
        # macOS counts this in bytes, and does not enforce a limit on address space.
        swollen = sys.platform == "darwin" and (
            resource.getrusage(resource.RUSAGE_SELF).ru_maxrss > 2 * MEMORY_BYTES
        )
        if swollen or os.getppid() != parent:
            os._exit(1)

    signal.signal(signal.SIGALRM, check)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
    signal.setitimer(signal.ITIMER_REAL, 0.5, 0.5)


def _limit_memory() -> None:
    if sys.platform != "linux":
        return
    import resource

    # Setting fails where a lower limit already holds.
    with contextlib.suppress(OSError, ValueError), open("/proc/self/statm") as status:
        limit = int(status.read().split()[0]) * resource.getpagesize() + MEMORY_BYTES
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
