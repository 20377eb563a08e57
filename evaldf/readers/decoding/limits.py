"""Limits on decompressed size and on nesting, each raised by an environment variable."""

import gc
import os

from evaldf.errors import InputError

SIZE_VARIABLE = "EVALDF_MAX_DECOMPRESSED_MB"
DEPTH_VARIABLE = "EVALDF_MAX_NESTING"

_DEFAULT_MB = 2048
_DEFAULT_DEPTH = 200


class LimitError(InputError):
    """A file is past a limit, so no other way of decoding it is worth trying."""


def max_bytes() -> int:
    """The most that a compressed file, or a member of an archive, may expand to."""
    return _setting(SIZE_VARIABLE, _DEFAULT_MB) << 20


def check_size(size: int) -> None:
    """Refuse content that expands to `size` bytes, if that is past the limit."""
    if size > (limit := max_bytes()):
        raise LimitError(
            f"expands past the limit of {limit >> 20:,} MB (set {SIZE_VARIABLE} to raise it)"
        )


def check_depth(document: object) -> None:
    """Refuse a decoded document whose lists and objects nest past the limit."""
    level = [document]
    for _ in range(_setting(DEPTH_VARIABLE, _DEFAULT_DEPTH) + 1):
        # The collector lists a level's children at C speed; a loop would outlast the decoding.
        if not (level := gc.get_referents(*level)):
            return
    raise too_deep()


def too_deep() -> LimitError:
    """The error for nesting that is past the limit, or past what Python can decode."""
    return LimitError(
        f"is nested more deeply than the limit of {_setting(DEPTH_VARIABLE, _DEFAULT_DEPTH)} "
        f"levels (set {DEPTH_VARIABLE} to raise it, as far as Python's recursion limit)"
    )


def _setting(variable: str, default: int) -> int:
    if not (value := os.environ.get(variable)):
        return default
    if not value.isdecimal() or int(value) < 1:
        raise LimitError(f"cannot be read: {variable} must be a whole number; got {value!r}")
    return int(value)
