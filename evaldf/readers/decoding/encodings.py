"""Turn text in whatever encoding it was saved in into UTF-8."""

import codecs
import re

from evaldf.errors import InputError
from evaldf.readers.decoding.notes import Notes

_SAMPLE = 1024
# UTF-32 comes first, since its little-endian mark starts with UTF-16's.
_MARKS = (
    ((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "utf-32"),
    ((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "utf-16"),
)
_NOT_TEXT = {
    b"PK\x03\x04": "a zip archive, not text",
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel workbook; save it as .xlsx or CSV",
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard; decompress it first",
    b"\xfd7zXZ": "compressed with xz; decompress it first",
    b"version https://git-lfs": "a Git LFS pointer; fetch its content with `git lfs pull`",
}
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x19]")
_HIGH_RUN = re.compile(rb"[\x80-\xff]+")


def to_utf8(content: bytes, notes: Notes) -> bytes:
    """Valid UTF-8 without a byte-order mark. Empty and binary content is refused."""
    if wide := _wide_encoding(content):
        content = content.decode(wide, errors="replace").encode()
    while content.startswith(codecs.BOM_UTF8):
        content = content[len(codecs.BOM_UTF8) :]
    if content.startswith(b"```"):
        content = _without_fence(content)
    _require_text(content)
    if content.isascii():
        return content
    try:
        content.decode()
    except UnicodeDecodeError as error:
        return _decode_other(content, error, notes).encode()
    return content


def opening(head: bytes) -> str:
    """The start of a file as text, from its first visible character. It never raises."""
    text = head.decode(_wide_encoding(head) or "utf-8", errors="replace").lstrip("\ufeff \t\r\n")
    return text.partition("\n")[2].lstrip() if text.startswith("```") else text


def _wide_encoding(content: bytes) -> str | None:
    for marks, encoding in _MARKS:
        if content.startswith(marks):
            return encoding
    sample = content[:_SAMPLE]
    if b"\0" not in sample:
        return None
    # Without a mark, UTF-16 shows as a zero byte beside each Latin letter.
    even, odd = sample[::2].count(0), sample[1::2].count(0)
    if max(even, odd) > len(sample) / 4 and min(even, odd) < len(sample) / 40:
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def _without_fence(content: bytes) -> bytes:
    """Text copied from a chat or a README. The fence's line stays, so line numbers hold."""
    return b"\n" + content.partition(b"\n")[2].rstrip().removesuffix(b"```")


def _require_text(content: bytes) -> None:
    if not content or content.isspace():
        raise InputError("is empty")
    for magic, kind in _NOT_TEXT.items():
        if content.startswith(magic):
            raise InputError(f"is {kind}")
    # A crash can leave zeros after the last good line, which cost only that line.
    sample = content[:_SAMPLE].rstrip(b"\0")
    if not sample or len(_CONTROL.findall(sample)) > max(1, len(sample) / 32):
        raise InputError("is binary, not text")


def _decode_other(content: bytes, error: UnicodeDecodeError, notes: Notes) -> str:
    line = content.count(b"\n", 0, error.start) + 1
    text = content.decode(errors="replace")
    invalid = text.count("\ufffd")
    valid = len(text) - len(text.encode("ascii", errors="ignore")) - invalid
    if valid >= invalid or error.reason == "unexpected end of data":
        notes.append((line, "warning", "has bytes that are not UTF-8, which are shown as \ufffd"))
        return text
    # Western languages put accents among plain letters; other scripts give long runs of them.
    runs = _HIGH_RUN.findall(content, error.start, error.start + 100_000)
    if sum(map(len, runs)) <= 2.5 * len(runs):
        notes.append((None, "info", "is not UTF-8, and was read as Windows-1252"))
        return content.decode("cp1252", errors="replace")
    from charset_normalizer import from_bytes

    guess = from_bytes(content).best()
    encoding = guess.encoding if guess else "cp1252"
    notes.append((line, "warning", f"is not UTF-8; its encoding was guessed to be {encoding}"))
    return content.decode(encoding, errors="replace")
