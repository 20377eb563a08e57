"""A file on disk, decoded on demand and at most once."""

import gzip
import json
import os
from functools import cached_property
from typing import Any

from evaldf.errors import InputError


class File:
    """A file to detect and read. What cannot be decoded raises `InputError`, naming the cause."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.problems: list[tuple[int | None, str, str]] = []
        """Line, severity and message of what decoding skipped or guessed."""

    @property
    def name(self) -> str:
        """The file's name, without `.gz`."""
        return os.path.basename(self.path).removesuffix(".gz")

    @property
    def stem(self) -> str:
        """The name without its suffix."""
        return os.path.splitext(self.name)[0]

    @property
    def suffix(self) -> str:
        """The suffix in lower case, such as `.json`."""
        return os.path.splitext(self.name)[1].lower()

    @property
    def folder_name(self) -> str:
        """The name of the folder that holds the file."""
        return os.path.basename(os.path.dirname(os.path.abspath(self.path)))

    @cached_property
    def content(self) -> bytes:
        """The bytes, decompressed."""
        with open(self.path, "rb") as stream:
            content = stream.read()
        return gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content

    @cached_property
    def text(self) -> str:
        """The text."""
        return self.content.decode("utf-8-sig", errors="replace")

    @cached_property
    def json(self) -> Any:
        """The JSON document. JSON Lines gives a list of its records."""
        try:
            return json.loads(self.text)
        except ValueError as error:
            try:
                return [json.loads(line) for line in self.text.split("\n") if line.strip()]
            except ValueError:
                raise InputError(f"invalid JSON ({error})") from error

    @property
    def records(self) -> list[tuple[int | None, Any]]:
        """Line and value of each element of an array or of JSON Lines, or of a lone object."""
        return [(None, r) for r in (self.json if isinstance(self.json, list) else [self.json])]

    @property
    def first_record(self) -> dict[str, Any]:
        """For detection: the top-level object, else the first in an array. Empty if not JSON."""
        try:
            return next((record for _, record in self.records if isinstance(record, dict)), {})
        except InputError:
            return {}

    def release(self) -> None:
        """Forget what was decoded; it is decoded again if needed."""
        for name in ("content", "text", "json"):
            self.__dict__.pop(name, None)
