"""Fill prompt templates so that what is put in stays text."""

import re
from collections.abc import Mapping

_PLACEHOLDER = re.compile(r"\{([A-Za-z_]\w*)\}")
_PLACEHOLDER_OR_DOUBLED = re.compile(r"\{\{|\}\}|" + _PLACEHOLDER.pattern)


def fill(template: str, values: Mapping[str, str], *, doubled_braces: bool = False) -> str:
    """Replace each `{name}` that `values` holds, in one pass. All other braces stay.

    Args:
        template: The text, which may hold literal JSON or LaTeX.
        values: What to put in. A placeholder inside a value is not expanded.
        doubled_braces: Read `{{` and `}}` in the template as one brace, as `str.format` does.

    Examples:
        >>> fill('R={response} G={gold} {"a": 1}', {"response": "see {gold}", "gold": "12"})
        'R=see {gold} G=12 {"a": 1}'
    """

    def replacement(match: re.Match[str]) -> str:
        return values.get(match[1], match[0]) if match[1] else match[0][0]

    return _pattern(doubled_braces).sub(replacement, template)


def placeholders(template: str, *, doubled_braces: bool = False) -> dict[str, int]:
    """The names that `fill` would look up, each with the line (from 1) where it first stands."""
    lines: dict[str, int] = {}
    for match in _pattern(doubled_braces).finditer(template):
        if match[1] and match[1] not in lines:
            lines[match[1]] = template.count("\n", 0, match.start()) + 1
    return lines


def _pattern(doubled_braces: bool) -> re.Pattern[str]:
    return _PLACEHOLDER_OR_DOUBLED if doubled_braces else _PLACEHOLDER
