"""Bring the many ways of typing mathematics to one spelling of LaTeX."""

import re
import unicodedata
from collections.abc import Iterator

_GREEK = (
    "alpha|beta|gamma|delta|epsilon|zeta|eta|theta|kappa|lambda|mu|nu|xi|rho|sigma|tau|phi|chi"
    "|psi|omega"
)
FUNCTIONS = "(?:arc)?(?:sin|cos|tan|cot|sec|csc)h?|ln|log|exp|sqrt"
VARIABLE = (
    rf"(?:[A-Za-z]|\\(?i:{_GREEK})(?![a-zA-Z])|\\(?:bar|hat|vec|overline|tilde)\{{[A-Za-z]+\}})"
    r"(?:_(?:\{[^{}]*\}|\d+|[A-Za-z]))?'*"
)
"""A letter, with its accent, subscript and primes."""

_SPELLED = {
    "−–—‐": "-",
    "÷⁄∕": "/",
    "°º˚": r"^\circ ",
    "×·⋅∙": r" \cdot ",
    "≤⩽": r" \le ",
    "≥⩾": r" \ge ",
    "∅": r"\{\}",
    "ℝ": r"\mathbb{R}",
    "ℤ": r"\mathbb{Z}",
    "∛": r"\sqrt[3] ",
    "⟨": "(",
    "⟩": ")",
    "’": "'",
    "~": " ",
    "\u200b": "",
}
_COMMANDS = (
    "≠ne ≈approx ±pm ∓mp ∞infty ∪cup ∈in √sqrt πpi αalpha βbeta γgamma δdelta θtheta λlambda "
    "μmu ρrho σsigma φphi ωomega"
)
_SIGNS = {ord(sign): spelled for signs, spelled in _SPELLED.items() for sign in signs} | {
    ord(named[0]): f"\\{named[1:]} " for named in _COMMANDS.split()
}
_END = "(?![a-zA-Z])"
_RULES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"(?<!\\)\\[,;:> ]|\\q?quad" + _END, " "),
        (r"\s+", " "),
        (r"(?<![^ =])\\\$ ?([\d,.]*\d)$|^\$([\d,.]*\d)$", r"\1\2 dollars"),
        (r"(?<=\d) ([apAP])\.?[mM]\b\.?", lambda match: f" {match[1].lower()}m"),
        (r"\\! ?|US(?=\\?\$)|\\?\$|(?<!\\)\\[()\[\]]|[€£¥₹`]", ""),
        (r"\\(?:left|right)\.|\\(?:left|right|[bB]igg?[lr]?|(?:display|text)style)" + _END, ""),
        (r"\\(?:rm|bf|limits)" + _END, ""),
        (r"\\[dtc](frac|binom)" + _END, r"\\\1"),
        (r"\\(?:text(?:bf|it|rm|sf|tt|normal)|mbox|emph)" + _END, r"\\text"),
        (r"\\(?:mathbf|mathit|boldsymbol|bm|boxed|fbox|underline) ?\{", "{"),
        (r"\\(?:mathrm|operatorname) ?\{ ?([eid]|" + FUNCTIONS + r") ?\}", r" \1 "),
        (r"\\mathrm" + _END, r"\\text"),
        (r"\\text\{([ei])\}", r" \1 "),
        (r"(?<![\\a-zA-Z])(sin|cos|tan|ln|log)([xyz])\b", r"\1 \2"),
        (r"\babs\(([^()]*)\)", r"|\1|"),
        (r"(,[^()]*\))\^(?:T|\{T\}|\\top)", r"\1"),
        (r"\\pmod ?(\d+)", r"\\pmod{\1}"),
        (r"\\text ?\{ ?\}", " "),
        (r",? ?\\text ?\{,? ?(or|and) ?\}", r" \1 "),
        (r"(?<=\d)\{,\}(?=\d{3}(?!\d))", ","),
        (r"(?<=\d)\{,\}(?=\d)", "."),
        (r"(?<![\d.])\d{1,3}(?: \d{3}){1,30}(?![\d/])", lambda match: match[0].replace(" ", "")),
        (r"\^ ?\{ ?(?:\\circ|o) ?\}|\^ ?\\circ|\\(?:text)?degree" + _END, "°"),
        (r"\\%", "%"),
        (r"<=|\\leq(?:slant)?" + _END, r" \\le "),
        (r">=|\\geq(?:slant)?" + _END, r" \\ge "),
        (r" != |(?<=[a-z])!=|\\neq" + _END, r" \\ne "),
        (r"\\lt" + _END, "<"),
        (r"\\gt" + _END, ">"),
        (r"\+/-", r" \\pm "),
        (r"\*\*", "^"),
        (r"\\times" + _END + r"|\*|(?<=\d) ?x ?(?=10\^)", r" \\cdot "),
        (r"\\(?:emptyset|varnothing)" + _END, r"\\{\\}"),
        (r"\\lbrace|\\rbrace", lambda match: r"\{" if match[0][1] == "l" else r"\}"),
        (r"\\langle", "("),
        (r"\\rangle", ")"),
        (r"\\[lr]?vert" + _END, "|"),
        (r"\\(?:ldots|cdots|dots)" + _END, "..."),
        (r"(?<![\\a-zA-Z])(?:(?i:infinity)|inf|oo)" + _END, r"\\infty "),
        (rf"(?<![\\a-zA-Z])(pi|{_GREEK}|{FUNCTIONS}){_END}", r"\\\1"),
        (r"(?<=[)\]]) ?U ?(?=[(\[])", r" \\cup "),
        (r"\s+", " "),
    )
]
_SUPERSCRIPT = re.compile("[⁻⁺⁰¹²³⁴⁵⁶⁷⁸⁹ⁿ]+")
_SUBSCRIPT = re.compile("[₀-₉]+")
_FRACTION = re.compile("[¼½¾⅐-⅞]")
_TOKEN = re.compile(r"\\(?:begin|end)\{[^{}]*\}|\\[a-zA-Z]+|\\.|.", re.DOTALL)
_TEXT = re.compile(r"\\text ?\{([^{}]*)\}")


def normalise(text: str) -> str:
    """Drop what only affects the look, and give each sign one name."""
    text = _SUPERSCRIPT.sub(lambda match: "^{" + _plain(match[0]) + "}", text)
    text = _SUBSCRIPT.sub(lambda match: "_{" + _plain(match[0]) + "}", text)
    text = _FRACTION.sub(lambda match: r"\frac{" + _plain(match[0]).replace("⁄", "}{") + "}", text)
    text = re.sub("√ ?([0-9.]+)", r"√{\1}", text)
    text = _plain(text.translate(_SIGNS)).translate(_SIGNS)
    for pattern, replacement in _RULES:
        text = pattern.sub(replacement, text)
    return text.strip()


def without_text_commands(text: str) -> str:
    r"""Replace each `\text{…}` with its words."""
    return " ".join(_TEXT.sub(r" \1 ", text).split())


def same_text(answer: str, gold: str) -> bool:
    """Whether two answers are spelled alike, but for spacing and formatting."""
    return _compact(answer) == _compact(gold)


def outermost(text: str) -> Iterator[re.Match[str]]:
    """The commands and characters outside all brackets, and those brackets themselves."""
    depth = 0
    for token in _TOKEN.finditer(text):
        if token[0] in ("(", "[", "{", r"\{") or token[0].startswith(r"\begin{"):
            depth += 1
            if depth == 1:
                yield token
            continue
        if token[0] in (")", "]", "}", r"\}") or token[0].startswith(r"\end{"):
            depth = max(0, depth - 1)
        if depth == 0:
            yield token


def split(text: str, separator: re.Pattern[str]) -> tuple[list[str], list[str]]:
    """The parts between the separators that stand outside all brackets, and those separators."""
    parts, separators, start = [], [], 0
    for token in outermost(text):
        if token.start() >= start and (match := separator.match(text, token.start())):
            parts.append(text[start : match.start()].strip())
            separators.append(match[0].strip())
            start = match.end()
    return [*parts, text[start:].strip()], separators


def group_end(text: str, start: int) -> int | None:
    """Where the bracket that opens at `start` has closed."""
    tokens = outermost(text[start:])
    next(tokens, None)
    closing = next(tokens, None)
    return start + closing.end() if closing else None


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text)


def _compact(text: str) -> str:
    # A space between digits stays: `1 1/2` is not `11/2`.
    return re.sub(r"(?<!\d) | (?!\d)", "", without_text_commands(normalise(text)))
