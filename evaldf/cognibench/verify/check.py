"""The entry points, which hand the work to a process that can be stopped."""

import importlib.util
import math
import warnings

from evaldf.cognibench.verify import process
from evaldf.cognibench.verify.extract import final_answer
from evaldf.cognibench.verify.notation import same_text
from evaldf.cognibench.verify.verdict import Verification
from evaldf.errors import EvaldfWarning, InputError

DEFAULT_TIMEOUT = 5.0

_WITHOUT_EXTRA = (
    "Compared as strings, because the `math` extra is not installed. "
    'In your clone of evaldf, run: pip install ".[math]"'
)


def verify_answer(
    answer: str | float | None, gold: str | float | None, *, timeout: float = DEFAULT_TIMEOUT
) -> bool | None:
    r"""Say whether a model's final answer equals the gold answer.

    Exact values are compared exactly; only a rounded decimal gets a tolerance. The text is never
    run as code. Without the `math` extra, strings are compared, with a warning.

    Args:
        answer: The answer alone, or a solution that boxes, emphasises or announces it.
        gold: The right answer, in the same forms.
        timeout: Seconds allowed for the comparison. It holds in any thread.

    Returns:
        `True` or `False`; `None` if either side is blank or the comparison could not be
        finished. `check_answer` also gives the reason.

    Examples:
        >>> verify_answer(r"So it is \boxed{\frac{2}{4}}.", "0.5")
        True
    """
    return check_answer(answer, gold, timeout=timeout).verified


def check_answer(
    answer: str | float | None, gold: str | float | None, *, timeout: float = DEFAULT_TIMEOUT
) -> Verification:
    """Do what `verify_answer` does, and say how the verdict was reached."""
    if not 0 < timeout < math.inf:
        raise InputError(f"`timeout` must be a positive number of seconds; got {timeout}.")
    answer, gold = _as_text(answer), _as_text(gold)
    if not answer or not gold:
        return _blank(answer)
    if _has_math_extra():
        return process.compare(answer, gold, timeout)
    warnings.warn(_WITHOUT_EXTRA, EvaldfWarning, stacklevel=2)
    answer, gold = final_answer(answer), final_answer(gold)
    if not answer or not gold:
        return _blank(answer)
    return Verification(same_text(answer, gold), _WITHOUT_EXTRA)


def _blank(answer: str) -> Verification:
    return Verification(None, f"The {'gold ' if answer else ''}answer is blank.")


def _as_text(value: str | float | None) -> str:
    missing = value is None or (isinstance(value, float) and math.isnan(value))
    return "" if missing else str(value).strip()


def _has_math_extra() -> bool:
    try:
        return all(map(importlib.util.find_spec, ("sympy", "math_verify")))
    except ImportError:
        return False
