"""Find the sources that have the bytes of another, under another name."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from evaldf.formats.store import RunKey
from evaldf.readers.base import Severity, Tables
from evaldf.readers.harbor import layout as harbor
from evaldf.readers.naming import REPLACED, is_named_as_copy, unmarked


@dataclass(frozen=True)
class Repeat:
    """Runs that another source has too, or may have."""

    source: int
    other_source: int
    renamed: dict[RunKey, str | None]
    """As in `Renames.runs`."""
    message: str
    """With `{}` for the other source's path."""
    severity: Severity
    subject: str = ""

    def report(self, tables: Tables, path: str, other_path: str) -> None:
        """Add the row to `problems`."""
        message = self.message.replace("{}", other_path, 1)
        tables.problem(path, self.subject + message, severity=self.severity)


@dataclass
class Origin:
    """A source's runs, and the files that they came from."""

    runs: Sequence[RunKey]
    files: Sequence[str]
    format: str | None
    digests: dict[int, str] = field(default_factory=dict)
    """Of those `files` that had to be compared."""

    def digest(self, number: int) -> str:
        """Of a file's bytes. Empty if it cannot be read."""
        if number not in self.digests:
            try:
                with open(self.files[number], "rb") as stream:
                    self.digests[number] = hashlib.file_digest(stream, "sha256").hexdigest()[:32]
            except OSError:
                return ""
        return self.digests[number]

    @cached_property
    def trials(self) -> dict[int, str]:
        """For Harbor, the files that are a trial's result, with its name, which is random."""
        places = map(os.path.split, self.files) if self.format == harbor.FORMAT else ()
        return {
            number: os.path.basename(folder)
            for number, (folder, name) in enumerate(places)
            if name == harbor.RESULT and harbor.is_trial_folder(folder)
        }

    @cached_property
    def leads(self) -> dict[str, int]:
        """By unmarked path, the first file and any results that follow logs, as in SWE-bench."""
        return {
            unmarked(os.path.abspath(path)): number
            for number, path in enumerate(self.files)
            if (not number or path.endswith("results.json")) and os.path.isfile(path)
        }

    def signs(self) -> dict[int, object]:
        """The files by which a copy is looked for, with what tells most apart unopened."""
        return {**{n: os.path.getsize(self.files[n]) for n in self.leads.values()}, **self.trials}

    def is_within(self, other: "Origin") -> bool:
        """Whether `other` has the bytes of all its files. A job that went on has other totals."""
        own, others = (
            Counter(map(each.digest, each.trials if self.trials else range(len(each.files))))
            for each in (self, other)
        )
        return own <= others


def renamed_copies(origins: Sequence[Origin]) -> Iterator[Repeat]:
    """Find the sources that have the bytes of another, whatever their runs are called."""

    def originals_first(source: int) -> tuple[int, ...]:
        own = origins[source]
        return -len(own.trials), -len(own.files), len(own.files[0]) - len(unmarked(own.files[0]))

    signs = {source: own.signs() for source, own in enumerate(origins) if own.runs and own.files}
    met = Counter(sign for own in signs.values() for sign in own.values())
    kept: dict[str, dict[int, Origin]] = {}
    for source in sorted(signs, key=originals_first):
        own = origins[source]
        digests = [own.digest(number) for number, sign in signs[source].items() if met[sign] > 1]
        twins: dict[int, Origin] = {}
        for digest in filter(None, digests):
            twins |= kept.get(digest, {})
        if repeat := _among_twins(source, own, twins):
            yield repeat
        for digest in () if repeat and repeat.renamed else digests:
            kept.setdefault(digest, {})[source] = own


def _among_twins(source: int, own: Origin, twins: dict[int, Origin]) -> Repeat | None:
    """Two runs can give the same bytes, so it takes random ids or a copy's name to drop one."""
    plain = next(iter(own.leads), "")
    for twin, other in twins.items():
        is_proof = own.format == other.format == harbor.FORMAT or (
            plain in other.leads and is_named_as_copy(own.files[0], other.files[other.leads[plain]])
        )
        if is_proof and own.is_within(other):
            dropped: dict[RunKey, str | None] = dict.fromkeys(own.runs, REPLACED)
            return Repeat(source, twin, dropped, "is a copy of {}, and counts once", "info")
    if any(own.runs == other.runs for other in twins.values()):
        return None  # They are compared under their names.
    for twin, other in twins.items():
        if own.trials or own.is_within(other):
            found = "shares trials with" if own.trials else "has the same bytes as"
            message = f"{found} {{}}, and both count; if one is a copy, leave it out"
            return Repeat(source, twin, {}, message, "warning")
    return None
