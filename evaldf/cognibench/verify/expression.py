"""Turn the LaTeX of one value into a SymPy expression, without running any of it.

The grammar is math-verify's. Numbers and letters are lifted out before it sees them and put back
afterwards: it would hand numbers to `eval` by way of `sympify`, round decimals to floats, and read
`2(3)` as a mixed number, `x(x+1)` as a call and `ad` beside a letter as a differential.
"""

import re
from decimal import Decimal
from functools import lru_cache

import sympy
from latex2sympy2_extended import latex2sympy

from evaldf.cognibench.verify.notation import VARIABLE, group_end


class UnreadableError(ValueError):
    """A text is not mathematics that can be parsed."""


_NUMBER = r"(?<!\d)(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d+)?"
_REPEATING = r"(\d*+)\.(\d*+)\\(?:overline|bar|dot) ?\{?(\d+)\}?"
_MIXED = r"(?<![\d.^_/])(\d+)(?: ?\\frac\{(\d+)\}\{(\d+)\}| (\d+)/(\d+))(?![\d.^])"
# `f(2)` is a function's value, and so an unknown of its own; `x(x+1)` is a product.
_CALL = r"f'*\([^()]*\)|[ghFGPT]'*\(\w+\)"
_ATOM = re.compile(
    rf"(?P<repeating>{_REPEATING})|(?P<number>{_NUMBER})|(?P<letter>{_CALL}|{VARIABLE})|\\[a-zA-Z]+"
)
_ARGUMENT = re.compile(r"\\[a-zA-Z]+|\S")
_EXPONENT = re.compile(r"[-+]?(?:\d+(?:\.\d+)?|\\[a-zA-Z]+|[a-zA-Z])")
_COMMANDS = re.compile(
    r"\\(?:frac|sqrt|binom|cdot|div|pi|infty|ln|log|exp|(?:arc)?(?:sin|cos|tan|cot|sec|csc)h?"
    r"|[lr]floor|[lr]ceil|max|min|sum|prod|mod)"
)
_CONSTANTS = {"e": sympy.E, "i": sympy.I}


@lru_cache(maxsize=4096)
def parse_expression(latex: str) -> sympy.Expr:
    """The exact value of a text. Decimals become fractions."""
    if re.fullmatch(rf"-?{_NUMBER}", latex):
        return _rational(latex)
    values: dict[sympy.Symbol, sympy.Expr] = {}

    def lift(atom: re.Match[str]) -> str:
        if _COMMANDS.fullmatch(atom[0]):
            return f"{atom[0]} "
        name = f"v{len(values)}"
        values[sympy.Symbol(name)] = _value(atom, is_index=r"\sum" in latex or r"\prod" in latex)
        return rf"\variable{{{name}}}"

    if re.search(
        r"!!|\d \d|\d/\d+/\d{4}|\.\d*\.|[^\w\s\\{}()\[\]+\-/^!|.,=']", latex := _explicit(latex)
    ):
        raise UnreadableError(latex)
    template = _parse_template(_ATOM.sub(lift, latex))
    # Building the tree again evaluates it, which `xreplace` does only where it replaces.
    value = template.xreplace(values).doit().replace(_is_odd_root_of_negative, _real_root)
    if value.has(sympy.nan, sympy.zoo):
        raise UnreadableError(latex)
    return value


@lru_cache(maxsize=1024)
def _parse_template(template: str) -> sympy.Expr:
    try:
        parsed = latex2sympy(template, normalization_config=None)
    except MemoryError:
        raise
    except Exception as error:  # The parser raises plain `Exception`.
        raise UnreadableError(template) from error
    if not isinstance(parsed, sympy.Expr):
        raise UnreadableError(template)
    return parsed


def _is_odd_root_of_negative(part: sympy.Basic) -> bool:
    return bool(part.is_Pow and part.base.is_negative and part.exp.is_Rational and part.exp.q % 2)


def _real_root(power: sympy.Pow) -> sympy.Expr:
    """At school the cube root of -8 is -2, and not SymPy's complex one."""
    return sympy.S.NegativeOne**power.exp.p * (-power.base) ** power.exp


def _value(atom: re.Match[str], *, is_index: bool) -> sympy.Expr:
    if atom["repeating"]:
        whole, fixed, cycle = atom.group(2, 3, 4)
        repeated = sympy.Rational(int(cycle), 10 ** len(fixed) * (10 ** len(cycle) - 1))
        return _rational(f"0{whole}.{fixed}") + repeated
    if atom["number"]:
        return _rational(atom[0])
    if not atom["letter"]:
        raise UnreadableError(atom[0])
    if atom[0] in _CONSTANTS and not (is_index and atom[0] == "i"):
        return _CONSTANTS[atom[0]]
    return sympy.Symbol(re.sub(r"[{} ]", "", atom[0]), real=True)


def _rational(number: str) -> sympy.Rational:
    return sympy.Rational(*Decimal(number).as_integer_ratio())


def _explicit(latex: str) -> str:
    """Write out the grouping that people leave to the reader."""
    latex = re.sub(r"\\(sin|cos|tan|cot|sec|csc) ?\^ ?\{ ?-1 ?\}", r"\\arc\1 ", latex)
    latex = re.sub(r"\\log_ ?(?:(\d+)(?=[ (\\{a-z])|(\d|[a-z]))", r"\\log_{\1\2}", latex)
    latex = re.sub(r"\\log ?(2|10) ?\(", r"\\log_{\1}(", latex)
    latex = re.sub(r"\{?([^{}]+)\\choose([^{}]+)\}?", r"\\binom{\1}{\2}", latex)
    latex = re.sub(r"\{?([^{}]+)\\over ([^{}]+)\}?", r"\\frac{\1}{\2}", latex)
    latex = re.sub(rf"({_NUMBER}) ?°", r"(\1 \\cdot \\pi / 180)", latex)
    latex = re.sub(rf"({_NUMBER}) ?%", r"(\1 / 100)", latex)
    # From the right, so that `9^9^9` groups as 9^(9^9).
    for command in reversed(list(re.finditer(r"\\frac|\\binom|\\sqrt ?(?:\[[^]]*\])?|\^", latex))):
        latex = _brace_arguments(latex, command)
    latex = re.sub(_MIXED, _mixed_number, latex)
    return re.sub(r"(?<![\d./^])(\d+)/(\d+) (?=[a-zA-Z(]|\\pi|\\sqrt)", r"\\frac{\1}{\2}", latex)


def _brace_arguments(latex: str, command: re.Match[str]) -> str:
    position, is_power = command.end(), command[0] == "^"
    for _ in range(2 if command[0] in (r"\frac", r"\binom") else 1):
        start = len(latex) - len(latex[position:].lstrip())
        if latex[start : start + 1] in ("{", "("):
            end = group_end(latex, start)
            inner = latex[start + 1 : (end or 0) - 1]
        else:
            pattern = _ARGUMENT if command[0] in (r"\frac", r"\binom") else _EXPONENT
            token = pattern.match(latex, start)
            end = token.end() if token else None
            while end and token and token[0][0] == "\\" and latex[end : end + 1] == "{":
                end = group_end(latex, end)
            inner = latex[start:end]
        if end and is_power and latex[end : end + 2] == "^{":
            tower = group_end(latex, end + 1)
            inner, end = f"({inner}){latex[end:tower]}", tower
        if end is None:
            raise UnreadableError(latex)
        latex = f"{latex[:position]}{{{inner.strip()}}}{latex[end:]}"
        position += len(inner.strip()) + 2
    return latex


def _mixed_number(match: re.Match[str]) -> str:
    whole, top, bottom = (part for part in match.groups() if part)
    sign = "+" if int(top) < int(bottom) else r"\cdot"
    return rf"({whole} {sign} \frac{{{top}}}{{{bottom}}})"
