"""The sections of a reply, and how much of each a judge is shown."""

import re
from collections.abc import Iterator
from typing import Final, NamedTuple

from evaldf.formats.eqbench import Kind


class Section(NamedTuple):
    """A part of a reply that the wrapper asks for."""

    key: str
    heading: str
    limit: int


SECTIONS: Final[dict[Kind, tuple[Section, ...]]] = {
    "role-play": (
        Section("thinking_feeling", "I'm thinking & feeling", 2200),
        Section("their_thinking_feeling", "They're thinking & feeling", 1600),
        Section("response", "My response", 1600),
    ),
    "drafting": (
        Section("perspective_taking", "Perspective-taking", 2200),
        Section("draft_brainstorming", "Draft brainstorming", 1600),
        Section("draft", "Draft", 1600),
    ),
    "direct": (),
    "analysis": (),
}

_SEPARATOR = re.compile(r"\s*-{2,}\s*")
_MARKDOWN_HEADING = re.compile(r" {0,3}(#{1,6})\s+\S")
_SPELLING = str.maketrans({"’": "'", "‘": "'", "-": " ", "‑": " ", "*": "", "#": "", ":": ""})


def parse_reply(reply: str, kind: Kind) -> dict[str, str]:
    """A reply's sections, empty where it has none, and the `raw` reply."""
    parsed = {section.key: "" for section in SECTIONS[kind]}
    for key, lines in _blocks(reply, kind):
        parsed[key] = parsed[key] or "\n".join(lines).strip()
    return {**parsed, "raw": reply}


def sections_stand_for(reply: str, kind: Kind) -> bool:
    """Whether a judge may be shown the sections in place of the reply.

    Not if a section is empty while text lies outside them all, as under a heading that the model
    worded its own way. The judge would mark a response that it never saw.
    """
    parsed = parse_reply(reply, kind)
    texts = [parsed[section.key] for section in SECTIONS[kind]]
    if all(texts) or not any(texts):
        return any(texts)
    known = {_plain(line) for text in texts for line in text.splitlines()}
    known |= {"", *(_plain(section.heading) for section in SECTIONS[kind])}
    return known.issuperset(map(_plain, reply.splitlines()))


def _blocks(reply: str, kind: Kind) -> Iterator[tuple[str, list[str]]]:
    """Each section's lines, up to the next heading that is no subheading, or a separator line."""
    keys = {_plain(section.heading): section.key for section in SECTIONS[kind]}
    key, depth = None, 0
    lines: list[str] = []
    for line in reply.splitlines():
        opened = keys.get(_plain(line)) if line.lstrip().startswith(("#", "**")) else None
        separates = bool(_SEPARATOR.fullmatch(line))
        if separates and not any(map(str.strip, lines)):
            continue  # A rule under a heading has nothing to end.
        if opened or separates or 0 < _depth(line) <= depth:
            if key:
                yield key, lines
            key, depth, lines = opened, _depth(line), []
        else:
            lines.append(line)
    if key:
        yield key, lines


def _depth(line: str) -> int:
    heading = _MARKDOWN_HEADING.match(line)
    return len(heading[1]) if heading else 0


def _plain(heading: str) -> str:
    return " ".join(heading.translate(_SPELLING).casefold().split()).replace(" and ", " & ")
