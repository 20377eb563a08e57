"""The colours of plots and pages. They stay apart under the common kinds of colour blindness."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

INK = "#1c2430"
MUTED = "#5d6877"
RULE = "#e2e6ec"
BLUE = "#0072b2"
VERMILION = "#d55e00"

# Okabe and Ito's set, with Paul Tol's indigo and wine in place of its pale yellow and black.
_COLOURS = (BLUE, VERMILION, "#009e73", "#cc79a7", "#e69f00", "#332288", "#56b4e9", "#882255")
_MARKERS = "os^DvPX<>"

ENDINGS = {
    "passed": BLUE,
    "graded": "#56b4e9",
    "failed": "#e69f00",
    "no answer": VERMILION,
    "truncated": "#cc79a7",
    "error": "#3b4350",
    "unfinished": "#b9c0ca",
}
"""How an attempt can end, in the order in which a bar is stacked."""


class Look(NamedTuple):
    """How a model is drawn."""

    colour: str
    marker: str


class Palette:
    """Gives a model a look when it is first met, and the same one ever after."""

    def __init__(self) -> None:
        self._looks: dict[str, Look] = {}

    def looks(self, names: Iterable[str]) -> dict[str, Look]:
        """The looks of models that are shown together. New ones differ from their neighbours."""
        wanted = sorted(set(names))
        for name in wanted:
            if name not in self._looks:
                self._looks[name] = self._free([self._looks[n] for n in wanted if n in self._looks])
        return {name: self._looks[name] for name in wanted}

    def _free(self, neighbours: list[Look]) -> Look:
        near = Counter(look.colour for look in neighbours)
        anywhere = Counter(look.colour for look in self._looks.values())
        colour = min(_COLOURS, key=lambda colour: (near[colour], anywhere[colour]))
        taken = Counter(look.marker for look in neighbours if look.colour == colour)
        return Look(colour, min(_MARKERS, key=taken.__getitem__))
