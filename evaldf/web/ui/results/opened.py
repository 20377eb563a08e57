"""A row in full, in a window over its table, which keeps its place meanwhile."""

import json
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any, Final

import polars as pl
import streamlit as st

from evaldf.errors import EvaldfError
from evaldf.frames.rows import rows_as
from evaldf.reporting.passages import PassageRow
from evaldf.web.ui import address, show
from evaldf.web.ui.show import safe

OPEN: Final = "open"
BESIDE: Final = "beside"

_MOST_STEPS = 400
_GROUPS = {
    "mark": "Marks",
    "reason": "Reasons",
    **dict.fromkeys(("message", "call", "failed call"), "Transcript"),
}


def open_row(row_id: str | None) -> None:
    """Open a row, or none, from a callback."""
    address.put({OPEN: row_id, BESIDE: None})


def show_open(title: str, ids: pl.Series, listed: pl.Series, draw: Callable[[int], None]) -> None:
    """Show the row that the address names, if it does.

    Args:
        title: The window's heading.
        ids: The id of every row that can be opened.
        listed: The ids in the table, through which Previous and Next step.
        draw: Draws a row, given its place in `ids`.
    """
    if (wanted := address.one(OPEN)) is None:
        return
    if ids.index_of(wanted) is None:
        show.notice("warning", f"The address names a row that is not here: {wanted}")
        open_row(None)
        return

    @st.dialog(title, width="large", on_dismiss=lambda: open_row(None))
    def window() -> None:
        row_id = address.one(OPEN)
        if (index := ids.index_of(row_id)) is not None:
            _steps(listed, listed.index_of(row_id))
            try:
                draw(index)
            except (EvaldfError, OSError) as error:  # A window is redrawn without its page.
                show.notice("error", str(error))
        address.publish()

    window()


def _steps(listed: pl.Series, place: int | None) -> None:
    if place is None or len(listed) < 2:
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        for label, other in (("Previous", place - 1), ("Next", place + 1)):
            row_id = listed[other] if 0 <= other < len(listed) else None
            st.button(label, on_click=open_row, args=(row_id,), disabled=row_id is None)
        show.note(f"{place + 1:,} of {len(listed):,}")


def show_passages(passages: pl.DataFrame, key: str) -> None:
    """One attempt's or one verdict's rows of `reporting.passages`."""
    for group, own in groupby(rows_as(PassageRow, passages), lambda row: _GROUPS.get(row.kind)):
        rows = list(own)
        if group:
            show.heading(group)
        if len(rows) > _MOST_STEPS:
            starts = range(0, len(rows), _MOST_STEPS)
            start = st.selectbox(
                f"{len(rows):,} steps, from",
                starts,
                format_func=lambda index: f"{index + 1:,}",
                key=f"steps:{key}:{group}",
            )
            rows = rows[start : start + _MOST_STEPS]
        st.html(_marks(rows) if group == "Marks" else f"<div>{''.join(_html(rows))}</div>")


def show_json(row: dict[str, Any]) -> None:
    """Every column of a row, folded."""
    with st.expander("This row as JSON"):
        show.preformatted(json.dumps(row, indent=2, ensure_ascii=False, default=str))


def _marks(rows: Sequence[PassageRow]) -> str:
    marks = (
        f"<dt>{safe(row.heading)}</dt><dd>{safe(row.text)} <small>· {safe(row.detail)}</small></dd>"
        for row in rows
    )
    return f'<dl class="ev-facts">{"".join(marks)}</dl>'


def _html(rows: Sequence[PassageRow]) -> Iterator[str]:
    for row in rows:
        kind, heading, content = row.kind, safe(row.heading), safe(row.text)
        if kind == "note":
            yield f'<div class="ev-note">{heading}: {content}</div>'
        elif kind == "side":
            yield f'<h4 class="ev-heading">{heading}</h4><div class="ev-caveat">{content}</div>'
        elif kind.endswith("call"):
            failed = ' <span class="ev-failed">failed</span>' * (kind != "call")
            result = "No result was recorded." if row.detail is None else safe(row.detail)
            yield (
                f'<details class="ev-call"><summary>{heading}{failed}</summary>'
                f'<pre class="ev-pre">{content}</pre><pre class="ev-pre">{result}</pre></details>'
            )
        else:
            yield f'<div class="ev-message ev-{kind}"><b>{heading}</b><div>{content}</div></div>'
