"""Keep credentials out of the settings and the metadata that are stored with a run."""

import json
import re
from collections.abc import Mapping
from functools import lru_cache

_SECRET_NAME = (
    r"(?:[\w-]*?(?:api[_-]?key|access[_-]?key|secret|passw(?:or)?d|credential|authorization)[\w-]*"
    r"|(?:[\w-]*[_-])?(?:auth|access|api|hf|hub|bearer|session|refresh)[_-]?token"
    r"|[\w-]*(?:subscription|private|openai|anthropic|azure|gemini|github|gitlab)[_-]?(?:key|token)"
    r"|token|key|auth|cookie)"
)
_is_secret = lru_cache(maxsize=1024)(re.compile(_SECRET_NAME, re.IGNORECASE).fullmatch)
_ASSIGNED = re.compile(rf"(?<![\w-])({_SECRET_NAME}=)[^,&\s]+", re.IGNORECASE)
_IN_ADDRESS = re.compile(r"(?<=://)[^/@\s]+@")
_BEARER = re.compile(
    r"\b(?:Bearer\s+\S+|sk-[\w-]{16,}|(?:hf|gh[pousr]|gsk)_[A-Za-z0-9]{20,}|AIza[\w-]{30,})"
)
# Metadata is the user's own text, where `key`, `secret_word` and `sk-learn-…` are no credentials.
_ISSUED = (
    r"(?-u)\b(?:sk-(?:proj|ant|or|svcacct|admin)-[\w-]{32,}|AIza[\w-]{35,}"
    r"|(?:sk-|hf_|gh[pousr]_|gsk_)[A-Za-z0-9]{30,})"
)
_SIGN = "[A-Za-z0-9_.~+/=-]"
# A digit inside tells a token from words such as `requires_manager_approval`.
_OPAQUE = rf"^(?:Bearer |Basic )?(?:{_SIGN}{{4,}}\d{_SIGN}{{15,}}|{_SIGN}{{15,}}\d{_SIGN}{{4,}})$"
_holds_keys = re.compile(
    r"(?:api|access|secret)[_-]?key$|(?:auth|access|api|hf|bearer|refresh)[_-]?token$"
    r"|client[_-]?secret$|authorization$",
    re.IGNORECASE,
).search


def key_pattern(column: str) -> str:
    """What is surely a key in a column of metadata, as a regular expression for Polars."""
    return f"{_OPAQUE}|{_ISSUED}" if _holds_keys(column) else _ISSUED


def settings_text(settings: Mapping[str, object]) -> str:
    """`settings` as JSON text, without keys, tokens or passwords."""
    return json.dumps(without_credentials(settings), ensure_ascii=False, default=str)


def without_credentials(value: object) -> object:
    """A copy of JSON-like data that leaves out secret fields and masks secrets within text."""
    if isinstance(value, Mapping):
        return {
            key: without_credentials(item)
            for key, item in value.items()
            if not _is_secret(str(key))
        }
    if isinstance(value, list | tuple):
        return [without_credentials(item) for item in value]
    if isinstance(value, str):
        masked = _ASSIGNED.sub(r"\1***", value) if "=" in value else value
        return _BEARER.sub("***", _IN_ADDRESS.sub("", masked))
    return None if isinstance(value, float) and value - value != 0 else value  # NaN or infinite
