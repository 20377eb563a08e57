"""An experiment's `results.txt`: the only record of its model and task file."""

import ast
import os
import re
from typing import Any

from evaldf.errors import InputError
from evaldf.readers.file import File

SETTINGS_FILE = "results.txt"

_LONGEST = 100_000
_KEY_AND_VALUE = re.compile(r"^([A-Za-z][\w ]*?):[ \t]*(.*?)\s*$", re.MULTILINE)


def read_settings(experiment: str) -> dict[str, Any]:
    """The settings of an experiment; none if it has no such file.

    Raises:
        InputError: The file is there, but cannot be understood.
    """
    path = os.path.join(experiment, SETTINGS_FILE)
    if not os.path.isfile(path):
        return {}
    try:
        text = File(path).text.strip()
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror})") from error
    if not text.startswith("{") and (pairs := _KEY_AND_VALUE.findall(text)):
        return dict(pairs)
    try:
        settings = ast.literal_eval(text) if len(text) < _LONGEST else None
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        settings = None
    if not isinstance(settings, dict):
        raise InputError("is neither a Python dict literal nor `key: value` lines")
    return {str(key): value for key, value in settings.items()}


def text_setting(settings: dict[str, Any], name: str) -> str | None:
    """A setting that should be text."""
    value = settings.get(name)
    return value if isinstance(value, str) and value.strip() and "\0" not in value else None


def settings_or_none(experiment: str) -> dict[str, Any]:
    """The settings, for a caller that has nowhere to report a damaged file."""
    try:
        return read_settings(experiment)
    except InputError:
        return {}
