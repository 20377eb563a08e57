"""What a session is looking at, which the address of the Results page holds.

The session keeps a copy, since a link to another page drops the query. Streamlit's own binding of
widgets to the query does not last across pages, nor hold an open row.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Final, TypedDict

import streamlit as st

FOLDER: Final = "folder"
BENCHMARK: Final = "benchmark"
TAB: Final = "tab"
WHERE: Final = "where."
"""What comes before a filtered column's name."""

_PLACE, _PUBLISHED, _CHANGED = "place", "published_place", "place_changed"

Value = str | Iterable[str] | None


class Binding(TypedDict):
    """The keyword arguments that tie a widget to the address."""

    key: str
    on_change: Callable[[], None]


def follow() -> None:
    """Take over an address that was opened, reloaded or gone back to."""
    given = {name: st.query_params.get_all(name) for name in st.query_params}
    # A click can reach the server before the browser has the address that the last one led to.
    was_clicked = st.session_state.pop(_CHANGED, False)
    if given and given != st.session_state.get(_PUBLISHED) and not was_clicked:
        st.session_state[_PLACE], st.session_state[_PUBLISHED] = dict(given), given


def publish(only: str | None = None) -> None:
    """Write the address, or one name of it. Each change is a step in the browser's history."""
    place = {name: values for name, values in _place().items() if values and only in (None, name)}
    st.query_params.from_dict(place)
    st.session_state[_PUBLISHED] = place
    st.session_state.pop(_CHANGED, None)


def names() -> list[str]:
    """The names that have been given values, even none."""
    return list(_place())


def several(name: str) -> list[str]:
    """The values under a name."""
    return list(dict.fromkeys(_place().get(name, [])))


def one(name: str) -> str | None:
    """The value under a name, if it has one."""
    return next(iter(several(name)), None)


def among(name: str, options: Sequence[str]) -> str:
    """The value under a name if it is one of `options`, or else the first of them."""
    return next((value for value in several(name) if value in options), options[0])


def put(values: Mapping[str, Value]) -> None:
    """Give some names new values."""
    for name, value in values.items():
        _place()[name] = list(dict.fromkeys([value] if isinstance(value, str) else value or []))
    st.session_state[_CHANGED] = True


def keep_only(*kept: str) -> None:
    """Forget everything else, such as the filters of another benchmark."""
    st.session_state[_PLACE] = {name: v for name, v in _place().items() if name in kept}


def widget(name: str, value: Value, *, scope: object = "", resets: bool = False) -> Binding:
    """The arguments by which a widget shows `value`, and puts what is chosen under `name`.

    Args:
        name: The name in the address.
        value: What the widget is to show.
        scope: Whatever its options depend on, since a browser holds a choice by its label.
        resets: Whether a change forgets all but the folders and the tab.
    """
    state, key = st.session_state, f"{name}:{scope}"
    if key not in state or state[key] != value:  # To set it anew would undo what is being typed.
        state[key] = value

    def changed() -> None:
        if resets:
            keep_only(FOLDER, TAB)
        put({name: state[key] or None})

    return {"key": key, "on_change": changed}


def _place() -> dict[str, list[str]]:
    place: dict[str, list[str]] = st.session_state.setdefault(_PLACE, {})
    return place
