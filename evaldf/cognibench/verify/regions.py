"""Read intervals, their unions and solved inequalities as one thing: a part of the real line."""

import re
from dataclasses import dataclass

import sympy

from evaldf.cognibench.verify.expression import UnreadableError, parse_expression
from evaldf.cognibench.verify.notation import VARIABLE
from evaldf.cognibench.verify.structure import Listing, Node, Ordered, Relation
from evaldf.cognibench.verify.values import exactly_equal

FLIPPED = {"<": ">", ">": "<", r"\le": r"\ge", r"\ge": r"\le", r"\ne": r"\ne", "=": "="}


@dataclass(frozen=True)
class _Region:
    points: sympy.Set
    variables: frozenset[str] = frozenset()


def same_region(answer: Node, gold: Node) -> bool:
    """Whether both describe the same real numbers, and at least one is plainly about a range."""
    if not (_is_range(answer) or _is_range(gold)):
        return False
    try:
        ours, theirs = _region(answer), _region(gold)
    except UnreadableError:
        return False
    if len(ours.variables | theirs.variables) > 1:
        return False
    a, b = _ends(ours.points), _ends(theirs.points)
    return len(a) == len(b) > 0 and all(
        x[1] == y[1] and exactly_equal(x[0], y[0]) for x, y in zip(a, b, strict=True)
    )


def _is_range(node: Node) -> bool:
    if isinstance(node, Relation):
        return "=" not in node.signs
    return isinstance(node, Listing) and (node.kind == "union" or any(map(_is_range, node.items)))


def _region(node: Node) -> _Region:
    match node:
        case Ordered("()" | "[]" | "(]" | "[)" as kind, (low, high)):
            interval = sympy.Interval(_real(low), _real(high), kind[0] == "(", kind[1] == ")")
            if interval.is_empty is False:
                return _Region(interval)
        case Listing("set", items):
            return _Region(sympy.FiniteSet(*map(_real, items)))
        case Listing(kind, items):
            parts = [_region(item) for item in items]
            points = [part.points for part in parts]
            variables = frozenset().union(*(part.variables for part in parts))
            # `x > 1, x < 2` means both; `x < 1, x > 2` can only mean either.
            both = kind == "," and all(isinstance(item, Relation) for item in items)
            if both and not (common := sympy.Intersection(*points)).is_empty:
                return _Region(common, variables)
            return _Region(sympy.Union(*points), variables)
        case Relation((str(name), within), (r"\in",)):
            return _Region(_region(within).points, frozenset({name}))
        case Relation(sides, signs):
            return _solved(sides, signs)
    raise UnreadableError


def _solved(sides: tuple[Node, ...], signs: tuple[str, ...]) -> _Region:
    """The numbers that `1 < x ≤ 2` allows. An inequality yet to be solved is no answer."""
    points, names = sympy.S.Reals, set()
    for left, sign, right in zip(sides, signs, sides[1:], strict=False):
        if not _is_variable(left):
            left, sign, right = right, FLIPPED.get(sign, sign), left
        if not _is_variable(left) or sign not in FLIPPED:
            raise UnreadableError
        names.add(str(left))
        points &= _allowed(sign, _real(right))
    return _Region(points, frozenset(names))


def _allowed(sign: str, bound: sympy.Expr) -> sympy.Set:
    if sign in ("=", r"\ne"):
        point = sympy.FiniteSet(bound)
        return point if sign == "=" else sympy.S.Reals - point
    if sign in ("<", r"\le"):
        return sympy.Interval(-sympy.oo, bound, right_open=sign == "<")
    return sympy.Interval(bound, sympy.oo, left_open=sign == ">")


def _is_variable(node: Node) -> bool:
    return isinstance(node, str) and node != "e" and bool(re.fullmatch(VARIABLE, node))


def _real(node: Node) -> sympy.Expr:
    if isinstance(node, str):
        value = parse_expression(node)
        if value.is_number and value.is_extended_real:
            return value
    raise UnreadableError


def _ends(points: sympy.Set) -> list[tuple[sympy.Expr, bool]]:
    """Each end of each piece, from the left, and whether it is open."""
    pieces = []
    for piece in points.args if isinstance(points, sympy.Union) else (points,):
        if isinstance(piece, sympy.Interval):
            pieces.append(
                [(piece.start, bool(piece.left_open)), (piece.end, bool(piece.right_open))]
            )
        elif isinstance(piece, sympy.FiniteSet):
            pieces += [[(point, False)] * 2 for point in piece]
    return [end for piece in sorted(pieces, key=lambda piece: piece[0][0]) for end in piece]
