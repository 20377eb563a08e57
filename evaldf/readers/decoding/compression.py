"""Expand gzip within the size limit, keeping what a cut-off file still holds."""

import zlib

from evaldf.errors import InputError
from evaldf.readers.decoding.limits import check_size
from evaldf.readers.decoding.notes import Notes

GZIP_MAGIC = b"\x1f\x8b"

_GZIP_FRAMING = 31
_STEP = 1 << 16
# Real logs shrink 5 to 50 times, and deflate's ceiling is about 1,030.
_IMPLAUSIBLE_RATIO = 500


def gunzip(packed: bytes, notes: Notes) -> bytes:
    """Every member of a gzip file, joined."""
    chunks, size = [], 0
    stream = zlib.decompressobj(_GZIP_FRAMING)
    for start in range(0, len(packed), _STEP):
        pending = packed[start : start + _STEP]
        while pending := pending.lstrip(b"\0") if stream.eof else pending:
            if stream.eof:
                stream = zlib.decompressobj(_GZIP_FRAMING)
            try:
                chunks.append(stream.decompress(pending))
            except zlib.error as error:
                raise InputError(f"is a damaged gzip file ({error})") from error
            size += len(chunks[-1])
            pending = stream.unused_data
        # Judging such a file by its rate so far refuses it before it fills the memory.
        ratio = size // (start + _STEP)
        check_size(max(size, ratio * len(packed)) if ratio > _IMPLAUSIBLE_RATIO else size)
    if not stream.eof:
        if not size:
            raise InputError("is a truncated gzip file")
        notes.append((None, "error", "is a truncated gzip file; what followed the cut is lost"))
    return b"".join(chunks)


def gunzip_start(packed: bytes, size: int) -> bytes:
    """The first `size` bytes of a gzip file, or none if it is damaged."""
    try:
        return zlib.decompressobj(_GZIP_FRAMING).decompress(packed, size)
    except zlib.error:
        return b""
