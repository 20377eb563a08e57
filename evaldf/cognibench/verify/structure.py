"""Take an answer apart into lists, brackets, matrices and relations, down to single values."""

import re
from dataclasses import dataclass
from typing import TypeAlias

from evaldf.cognibench.verify.notation import VARIABLE, group_end, outermost, split


@dataclass(frozen=True)
class Listing:
    """Items in no order. `kind` is `,` (or "and"), `or`, `set` or `union`."""

    kind: str
    items: tuple["Node", ...]


@dataclass(frozen=True)
class Ordered:
    """Items in order. `kind` is their brackets, such as `(]`, or `matrix`, or `:` for a ratio."""

    kind: str
    items: tuple["Node", ...]


@dataclass(frozen=True)
class Relation:
    """A chain such as `1 < x < 2`."""

    sides: tuple["Node", ...]
    signs: tuple[str, ...]


Node: TypeAlias = str | Listing | Ordered | Relation
"""A single value stays text."""

_LIST = re.compile(r"(?:[,;] ?)?(?<![a-zA-Z])(?:or|and)\b|[,;]")
_SIGN = re.compile(r"==?|<|>|\\(?:le|ge|ne|approx|in)(?![a-zA-Z])")
_UNION = re.compile(r"\\cup(?![a-zA-Z])")
_SUCH_THAT = re.compile(rf"({VARIABLE})(?: ?\\in ?\\mathbb\{{R\}})? ?(?:\||:|\\mid)(.*[<>\\].*)")
_MATRIX = re.compile(
    r"(?P<factor>[^()\[\]&+]*?)(?:\\cdot ?)?[(\[]? ?"
    r"\\begin\{(?P<kind>[pb]?matrix|smallmatrix|array)\}(?:(?<=array\})\{[^{}]*\})?"
    r"(?P<body>.*)\\end\{(?P=kind)\} ?[)\]]?"
)
_THOUSANDS = re.compile(r"(?<![\d.])(?<!\d,)[1-9]\d{0,2}(?:,\d{3})+(?!,?\d)")
_ALL_REALS = re.compile(r"\\mathbb ?\{?R\}?|(?:\\text\{)?(?i:all real(?: number)?s)\}?")
_EXCEPT = re.compile(r"\\mathbb\{R\} ?(?:\\setminus|\\backslash|-) ?\\\{([^,]*)\\\}")


def parse(text: str, *, thousands: bool = True) -> Node:
    """The structure of a normalised answer. With `thousands`, `1,234` is one number."""
    if words := re.fullmatch(r"\\text ?\{([^{}]*[\d,][^{}]*)\}", text):
        text = words[1].strip()
    if thousands:
        text = _join_thousands(text)
    parts, separators = split(text, _LIST)
    if len(parts) == 1 and len(variants := _plus_and_minus(text)) == 1:
        return _item(text)
    if not all(parts):
        return text
    variants = [variant for part in parts for variant in _plus_and_minus(part)]
    kind = "or" if any("or" in separator for separator in separators) else ","
    return Listing(kind, tuple(map(_item, variants)))


def _item(text: str) -> Node:
    text = text.strip()
    sides, signs = split(text, _SIGN)
    if signs[:1] == [r"\approx"] and not sides[0]:
        return _item(text.removeprefix(r"\approx"))
    if signs:
        return Relation(tuple(map(_item, sides)), tuple(sign.replace("==", "=") for sign in signs))
    if len(parts := split(text, _UNION)[0]) > 1:
        return Listing("union", tuple(map(_item, parts)))
    if _ALL_REALS.fullmatch(text):
        return Ordered("()", (r"-\infty", r"\infty"))
    if excepted := _EXCEPT.fullmatch(text):
        return _item(rf"(-\infty, {excepted[1]}) \cup ({excepted[1]}, \infty)")
    if (matrix := _MATRIX.fullmatch(text)) and r"\begin" not in matrix["body"]:
        return _matrix(matrix["body"], matrix["factor"].strip())
    if text.startswith(("(", "[", "{", r"\{")) and group_end(text, 0) == len(text):
        return _bracketed(text)
    if len(terms := split(text, re.compile(":"))[0]) > 1 and all(terms):
        return Ordered(":", tuple(terms))
    return text


def _bracketed(text: str) -> Node:
    if text.startswith(r"\{"):
        inner = text[2:-2].strip()
        if condition := _SUCH_THAT.fullmatch(inner):
            return parse(condition[2].strip())
        listed = parse(inner, thousands=False) if inner else Listing(",", ())
        return Listing("set", listed.items if isinstance(listed, Listing) else (listed,))
    inner = text[1:-1].strip()
    items = split(inner, re.compile("[,;]"))[0]
    if text[0] == "{":
        node = parse(inner)
        return Listing("set", node.items) if len(items) > 1 and isinstance(node, Listing) else node
    if len(items) == 1:
        return text if isinstance(node := _item(inner), str) else node
    if ", " in inner:  # Then a comma without a space is within a number.
        items = split(_join_thousands(inner), re.compile("[,;]"))[0]
    return Ordered(text[0] + text[-1], tuple(map(_item, items)))


def _matrix(body: str, factor: str) -> Ordered:
    rows = [row.split("&") for row in body.split("\\\\") if row.strip()]
    if factor:
        rows = [[f"({'-1' if factor == '-' else factor})({cell})" for cell in row] for row in rows]
    cells = (Ordered("matrix", tuple(map(_item, row))) for row in rows)
    return Ordered("matrix", tuple(cells))


def _join_thousands(text: str) -> str:
    """Drop the commas within numbers, but not between the items of `(1,234)`."""
    pieces, position = [], 0
    brackets = [token for token in outermost(text) if token[0] in ("(", "[", r"\{")]
    for bracket in brackets:
        end = group_end(text, bracket.start()) or len(text)
        pieces += [_without_commas(text[position : bracket.start()]), text[bracket.start() : end]]
        position = end
    return "".join(pieces) + _without_commas(text[position:])


def _without_commas(text: str) -> str:
    return _THOUSANDS.sub(lambda number: number[0].replace(",", ""), text)


def _plus_and_minus(text: str) -> list[str]:
    """Both values that `1 ± x` stands for. Within a set, its own items are expanded."""
    if not re.search(r"\\(?:pm|mp)(?![a-zA-Z])", text) or r"\{" in text:
        return [text]
    return [text.replace(r"\pm", up).replace(r"\mp", down) for up, down in ("+-", "-+")]
