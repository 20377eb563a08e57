"""Find the final answer in a solution."""

import re

from evaldf.cognibench.verify.notation import FUNCTIONS

_BOX = re.compile(r"\\(?:boxed|fbox)(?![a-zA-Z])")
_BRACE = re.compile(r"\\.|[{}]")
_TAG = re.compile(r"<answer>(?!.{0,2000}<answer>)(.{0,2000}?)</answer>", re.DOTALL | re.IGNORECASE)
_MARKER = re.compile(
    r"(?:\b(?i:answers?)\**(?: (?:is|are|(?:would|should|must|will) be)\b\**:?| ?[:=])"
    r"|^[#* ]{0,8}(?i:final answer)[* ]{0,4}$|^A:|^####(?= ?[-$]*\d[^a-zA-Z\n]*$))"
    r"(?:\*\*(?!\S))?",
    re.MULTILINE,
)
_DISPLAY = re.compile(r"\\\[.{0,2000}?\\\]|\$\$.{0,2000}?\$\$", re.DOTALL)
_BOLD = re.compile(r"(?<![\w)}*])(\*\*|__|\*)(?=[^\s*])([^\n]{1,300}?)(?<=[^\s*])\1(?![\w(*])")
_SENTENCE_END = re.compile(r"(?<=[^.\s]\.)(?<![ap]\.m\.)(?<!\b[A-Z]\.)(?<!\bsq\.) (?=[A-Z][a-z ])")
_DOUBT = re.compile(
    r"\b(?:not|never|neither|nor|or|either|maybe|perhaps|possibly|between|than|least|most|except"
    r"|unless|if|no|cannot|could|might)\b|n't\b",
    re.IGNORECASE,
)
_OR_ANOTHER = re.compile(
    r"[\s$*,.(]{0,6}(?:\\\))?[\s,]{0,3}or(?: (?:maybe|perhaps|possibly))? "
    r"(\$[^$]+\$|-?\d[\d./]*)",
    re.IGNORECASE,
)
_BETWEEN_BOXES = re.compile(r"(?:[\s$,;&]|\\[()\[\], ]|\\q?quad|\\text|[{}]|and)*+(\S{1,6} ?= ?)?")
_PROSE_WORD = re.compile(
    rf"(?<![\\\w{{])(?!(?:{FUNCTIONS}|and|or|pi|inf|infinity|theta|abc|xyz)\b)"
    r"(?:(?=[A-Za-z]*[aeiouy])[A-Za-z][a-z']{2,}"
    r"|is|[Ss]o|[Ww]e|[Ii]t|[Hh]e|in|of|to|be|at|an?(?= \w\w))"
    r"(?![\w}(^]),?"
)
_PROTECTED = re.compile(r"\\(?:text\w*|mbox|mathrm)\s?\{[^{}]*\}|\$[^$\d\s][^$]*\$|\\\(.*?\\\)")
_INTRODUCES = frozenset({"is", "are", "equals", "be", "get", "gives", "obtain"})
_ALTERS = re.compile(
    r"\b(?:negative|minus|plus|times|root|half|twice|over|but|square|cube|reciprocal|inverse"
    rf"|{FUNCTIONS})(?: of)? $",
    re.IGNORECASE,
)
_REASON = re.compile(r",? (?:because|since|which|as)\b")
_SECOND_THOUGHT = re.compile(r"\b(?:or|maybe|perhaps|not|wrong|could|might)\b", re.IGNORECASE)
_RETRACTION = re.compile(
    r"\b(?:wait|correction|I made an? (?:mistake|error)|(?:that|this)(?:'s| is| was) "
    r"(?:wrong|incorrect))\b",
    re.IGNORECASE,
)
_DENIAL = re.compile(r"(?:\bnot|n't)(?: be)? (?:\$|\\\( ?)?$")
# What JSON makes of \\boxed, \\frac, \\times or \\right when the backslash was not doubled.
_UNESCAPED = re.compile(r"[\b\f](?=[a-z])|\t(?=imes|ext|heta|frac)|\r(?=ight)")
_TAIL_CHARACTERS = 4000


def final_answer(text: str) -> str:
    """The last box, else what the text announces or emphasises, else its conclusion."""
    text = text.rpartition("</think>")[2].partition("<think>")[0]
    text = _UNESCAPED.sub(
        lambda match: repr(match[0])[1:-1].replace("x08", "b").replace("x0c", "f"), text
    )
    text = _without_withdrawn_boxes(text)
    if (boxed := _boxed(text)) is not None:
        return _trim(boxed)
    text = text.strip()
    if len(text) > _TAIL_CHARACTERS and not _PROSE_WORD.search(text[-_TAIL_CHARACTERS:]):
        return text  # One long formula, of which no part may be dropped.
    text = _DISPLAY.sub(lambda match: " ".join(match[0].split()), text[-_TAIL_CHARACTERS:])
    if tags := _TAG.findall(text):
        text = tags[-1]
    if markers := list(_MARKER.finditer(text)):
        return _from_sentence(_announced(text[markers[-1].end() :]))
    if r"\begin" in text:
        text = re.sub(r"(?s)\\begin.*\\end", lambda match: " ".join(match[0].split()), text)
    return _from_sentence(_conclusion(text))


def _without_withdrawn_boxes(text: str) -> str:
    """Drop the boxes that a later answer corrects, and unbox a last one that is denied."""
    if not (boxes := _boxes(text)):
        return text
    start, end, content = boxes[-1]
    retraction = _RETRACTION.search(text, end)
    if retraction and _MARKER.search(text, retraction.end()):
        corrected = text[retraction.end() :]
        if re.search(r"\d", final_answer(corrected)):
            return corrected
    if _DENIAL.search(text, max(start - 20, 0), start):
        return text[:start] + content + text[end:]
    return text


def _boxed(text: str) -> str | None:
    """The last box, with those that are listed beside it as further solutions or candidates."""
    boxes = _boxes(text)
    if not boxes:
        return None
    start, end, listed = boxes.pop()
    seen = {listed}
    if other := _OR_ANOTHER.match(text, end):
        listed += f" or {other[1]}"
    for earlier_start, earlier_end, content in reversed(boxes):
        gap = text[earlier_end:start]
        if len(gap) < 40 and re.search(r"\b(?:or|maybe|perhaps)\b", gap, re.IGNORECASE):
            joint = " or "
        elif len(gap) < 80 and _BETWEEN_BOXES.fullmatch(gap):
            joint = ", "
        elif gap.strip() in ("/", "+", "-", ":", r"\pm"):
            joint, seen = gap, set()
        else:
            break
        if content not in seen or "=" in gap:
            listed = content + joint + listed
        seen.add(content)
        start = earlier_start
    return listed


def _boxes(text: str) -> list[tuple[int, int, str]]:
    """Start, end and content of each outermost box."""
    boxes, position = [], 0
    while box := _BOX.search(text, position):
        if bare := re.compile(r" ?([^\s{$][^\s$]*)").match(text, box.end()):
            boxes.append((box.start(), position := bare.end(), bare[1]))
            continue
        depth, position = 0, len(text)
        for brace in _BRACE.finditer(text, box.end()):
            depth += {"{": 1, "}": -1}.get(brace[0], 0)
            if depth == 0 and brace[0] == "}":
                content = text[box.end() : brace.start()].strip()[1:].strip()
                boxes.append((box.start(), position := brace.end(), content))
                break
        else:
            # Cut off within its last box, the text has no final answer; an earlier one is stale.
            return [(box.start(), len(text), "")]
    # An empty box is often the prompt's instruction, repeated.
    return [box for box in boxes if box[2]] or boxes


def _announced(text: str) -> str:
    """What follows a marker: its sentence, or its list, with any second thought after it."""
    lines = [line.strip() for line in text.splitlines() if line.strip(" *:")] or [""]
    if r"\begin" in lines[0]:
        return " ".join(lines)
    if len(lines) > 1 and all(re.match(r"[-*•] ", line) for line in lines):
        return ", ".join(line[2:] for line in lines)
    first, *rest = _SENTENCE_END.split(lines[0])
    if first.count("**") == 1:  # The emphasis began before the marker.
        first = re.sub(r"\*\*(?=\.?$)", "", first)
    if not _SECOND_THOUGHT.search(first):
        first = _REASON.split(first)[0]
    other = _OR_ANOTHER.match(" ".join(rest + lines[1:]))
    return f"{_trim(first)} or {other[1]}" if other else first


def _conclusion(text: str) -> str:
    lines = [line.strip() for line in text.splitlines() if line.strip()] or [""]
    if not _PROSE_WORD.search(text) and "=" not in text:
        return ", ".join(line.rstrip(",") for line in lines)  # Bare values, one to a line.
    sentences = [sentence for line in lines for sentence in _SENTENCE_END.split(line)]
    # Pleasantries may follow the answer.
    stated = [
        each for each in sentences if re.search(r"[\d$*\\]", each) or _SECOND_THOUGHT.search(each)
    ]
    return (stated or sentences)[-1]


def _from_sentence(sentence: str) -> str:
    """The value that a sentence states. One that hedges, or states several, is kept whole."""
    bold = [match[2] for match in _BOLD.finditer(sentence) if not match[2].endswith(":")]
    if len(bold) == 1 and not _DOUBT.search(_BOLD.sub("", sentence)):
        sentence = bold[0]
    sentence = _trim(_BOLD.sub(r"\2", sentence))
    masked = _PROTECTED.sub(lambda match: "#" * len(match[0]), sentence)
    words = list(_PROSE_WORD.finditer(masked))
    if not words or re.match(r"\(?[A-J][).:] ", sentence):
        return sentence
    edges = [0, *(edge for word in words for edge in word.span()), len(sentence)]
    values = [
        (index, start)
        for index, (start, end) in enumerate(zip(edges[::2], edges[1::2], strict=True))
        if re.search(r"[\d$\\]|\b[B-H]\b|\(A\)|\bA\W*$", sentence[start:end])
    ]
    if not values:
        return sentence
    index, start = values[-1]
    before = [word[0].lower().rstrip(",") for word in words[:index]]
    introduced = bool(before) and before[-1] in _INTRODUCES
    lead = sentence[:start]
    if (len(values) > 1 and not introduced) or _DOUBT.search(lead) or _ALTERS.search(lead + " "):
        return sentence
    return _trim(sentence[start:])


def _trim(text: str) -> str:
    text = text.strip().lstrip(":,").strip()
    text = re.sub(r"(?<!\.)(?<!\\right)[.,;](?=[\s$]{0,4}$)", "", text).strip()
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] == '"' else text
