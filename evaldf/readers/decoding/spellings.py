"""The ways that people spell a truth value, a number and a gap: for one value, and for a column."""

import math
import re
import unicodedata

import polars as pl

_TRUE = "true t yes y pass passed success succeeded successful correct right solved ok 1 1.0 1,0"
_FALSE = "false f no n fail failed failure unsuccessful incorrect wrong unsolved 0 0.0 0,0"
# Spreadsheets write truth values in the language of their menus.
_LOCAL_TRUE = "wahr vrai verdadero verdadeiro vero waar sant prawda истина ja oui sí ✓ ✔ ✅"
_LOCAL_FALSE = "falsch faux falso onwaar falskt fałsz ложь nein non ✗ ✘ ❌ ✖ ×"
_EMOJI_STYLE = "\ufe0f"
_TRUTH = {
    "✔" + _EMOJI_STYLE: True,
    "✖" + _EMOJI_STYLE: False,
    **dict.fromkeys(f"{_TRUE} {_LOCAL_TRUE}".split(), True),
    **dict.fromkeys(f"{_FALSE} {_LOCAL_FALSE}".split(), False),
}
_GAPS = (
    "n/a na n.a. nan -nan null none nil <na> - -- – — ? \\n #n/a #nv #div/0! #value! #num! #ref!"
)
_MISSING = frozenset({"", *_GAPS.split()})

# Currency signs, and spaces or apostrophes between thousands.
_DECORATION = r"[$€£\s\u00a0\u202f'’]"
_PLAIN = r"^[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?$"
_COMMA_GROUPS = r"^[+-]?[1-9][0-9]{0,2}(?:,[0-9]{3})+(?:\.[0-9]*)?$"
_POINT_GROUPS = r"^[+-]?[1-9][0-9]{0,2}(?:\.[0-9]{3})+(?:,[0-9]*)?$"
EITHER_MARK = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
"""A number such as 1,234, whose mark may be a decimal one or may group thousands."""


def is_missing(value: object) -> bool:
    """Whether a value stands for a gap: `None`, NaN, an empty string, `N/A` and the like."""
    if isinstance(value, str):
        return value.strip().lower() in _MISSING
    return value is None or value != value


def parse_bool(value: object) -> bool | None:
    """`TRUE`, `yes`, `pass`, `1` and their opposites. Anything else gives `None`."""
    if isinstance(value, str):
        return _TRUTH.get(unicodedata.normalize("NFKC", value).strip().lower().removesuffix("."))
    return bool(value) if isinstance(value, int | float) and value in (0, 1) else None


def parse_number(value: object) -> float | None:
    """A finite number from a number, a boolean or text such as `85%` (0.85) and `0,85`.

    Anything else gives `None`, as does `1,234`, which alone could mean two things.
    """
    if isinstance(value, str):
        bare = re.sub(_DECORATION, "", unicodedata.normalize("NFKC", value))
        return _parse_spelled(bare.replace("−", "-"))
    try:
        return float(value) if isinstance(value, int | float) and math.isfinite(value) else None
    except OverflowError:
        return None


def missing(text: pl.Expr) -> pl.Expr:
    """`is_missing` for a column of text."""
    return text.str.strip_chars().str.to_lowercase().is_in(list(_MISSING)).fill_null(True)


def booleans(text: pl.Expr) -> pl.Expr:
    """`parse_bool` for a column of text."""
    word = text.str.normalize("NFKC").str.strip_chars().str.to_lowercase().str.strip_suffix(".")
    return word.replace_strict(_TRUTH, default=None, return_dtype=pl.Boolean)


def numbers(text: pl.Expr, *, decimal_comma: bool = False) -> pl.Expr:
    """`parse_number` for a column of text, whose decimal mark settles what `1,234` means."""
    bare = undecorated(text)
    digits = bare.str.strip_suffix("%")
    groups, mark = (_POINT_GROUPS, ".") if decimal_comma else (_COMMA_GROUPS, ",")
    ungrouped = digits.str.replace_all(mark, "", literal=True)
    digits = pl.when(digits.str.contains(groups)).then(ungrouped).otherwise(digits)
    if decimal_comma:
        digits = digits.str.replace(",", ".", literal=True)
    # Shifting the exponent keeps 85.1% equal to 0.851, which dividing does not.
    shifted = pl.when(bare.str.ends_with("%")).then(digits + "e-2").otherwise(digits)
    value = shifted.cast(pl.Float64, strict=False)
    return pl.when(value.is_finite()).then(value)


def undecorated(text: pl.Expr) -> pl.Expr:
    """A column of numbers without currency signs and spaces, and with plain minus signs."""
    return (
        text.str.normalize("NFKC")
        .str.replace_all(_DECORATION, "")
        .str.replace("−", "-", literal=True)
    )


def _parse_spelled(text: str) -> float | None:
    digits = text.removesuffix("%")
    if "," in digits:
        if re.match(EITHER_MARK, digits):
            return None
        if re.match(_COMMA_GROUPS, digits):
            digits = digits.replace(",", "")
        elif re.match(_POINT_GROUPS, digits):
            digits = digits.replace(".", "")
    digits = digits.replace(",", ".") + "e-2" * text.endswith("%")
    return parse_number(float(digits)) if re.match(_PLAIN, digits) else None
