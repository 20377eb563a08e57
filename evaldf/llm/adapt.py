"""Leave out or rename the optional parameters that a server rejects."""

import re
import warnings
from collections.abc import Mapping
from typing import Any

from evaldf.errors import EvaldfWarning
from evaldf.llm.journal import Journal
from evaldf.llm.responses import CallError

Changes = dict[str, str | None]
"""For each rejected parameter its new name, or `None` to leave it out."""

_OTHER_NAME = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}
_REJECTION = re.compile(
    r"support|unexpected|unknown|unrecogni[sz]ed|extra|not (?:allowed|permitted|accepted)"
    r"|invalid|deprecated|cannot|only",
    re.IGNORECASE,
)
_ABOUT_SIZE = re.compile(r"too (?:large|long|high)|context|exceed|at most|less than|<=", re.I)


def apply(params: Mapping[str, Any], changes: Changes) -> dict[str, Any]:
    """The parameters to send."""
    return {new: value for name, value in params.items() if (new := changes.get(name, name))}


def remedy(error: CallError, sent: Mapping[str, Any], tried: Changes) -> Changes:
    """The one further change that `error` calls for, if there is one."""
    if error.status not in (400, 422):
        return {}
    named = [name for name in sent if name == error.param] or [
        # A name before a colon is the server quoting the request, not objecting to it.
        name
        for name in sent
        if re.search(rf"""\b{re.escape(name)}\b(?!\\?["']\s*:)""", error.message)
        and _REJECTION.search(error.message)
    ]
    # Of two that cannot be used together, temperature bears more on the result.
    for name in sorted(named, key=lambda name: name == "temperature"):
        if name not in _OTHER_NAME:
            return {name: None}
        # A limit is never dropped: without one, a call could cost anything.
        if _OTHER_NAME[name] not in tried and not _ABOUT_SIZE.search(error.message):
            return {name: _OTHER_NAME[name]}
    return {}


def known(journal: Journal, address: str, llm: str) -> Changes:
    """The changes that this model on this server has needed before."""
    sql = "SELECT param, new_name FROM adaptations WHERE address = ? AND llm = ?"
    return {row["param"]: row["new_name"] for row in journal.query(sql, [address, llm])}


def remember(journal: Journal, address: str, llm: str, changes: Changes) -> None:
    """Record `changes` for all later calls, with one warning for each that is new."""
    for param, new_name in changes.items() - known(journal, address, llm).items():
        row = {"address": address, "llm": llm, "param": param, "new_name": new_name}
        journal.insert("adaptations", row)
        instead = f"sent as `{new_name}`" if new_name else "left out"
        message = f"{llm} at {address} rejects `{param}`, which is {instead} from now on."
        warnings.warn(message, EvaldfWarning, stacklevel=1)
