"""The manifest of a Parquet store: the one file whose replacement commits an export."""

from typing import Final, NamedTuple

import msgspec

from evaldf.errors import InputError
from evaldf.files.versions import require_version

MANIFEST_NAME: Final = "evaldf-store.json"
FORMAT: Final = "evaldf-store"
VERSION: Final = 1

RunKey = tuple[str | None, str | None, str | None]
"""Benchmark, run and model. Verdicts belong to no one model, and an export may lack any name."""


class Scoring(NamedTuple):
    """Signs of how late a log was scored, the surest first. Zero where there is none."""

    scored_at: float = 0
    copies: int = 0
    """How many scorings its file's name records."""
    scorers: int = 0
    modified: float = 0


class Fingerprint(msgspec.Struct, omit_defaults=True):
    """What it takes to compare a run with another of its name. A digest of nothing is empty."""

    rows: str = ""
    attempts: str = ""
    outcomes: str = ""
    marks: list[str] = []
    """A digest for each judge, rater and criterion."""
    graded: int = 0
    figures: str = ""
    group_figures: str = ""
    """Those of its outermost group, since a part's alone can be equal by chance."""
    scores: list[str] = []
    """`runs.reported_score`, which older exports have in place of figures."""
    variant: str | None = None
    started: int = 0
    is_complete: bool = False
    is_figures_only: bool = False
    """Whether it is no run at all, as in a lone file of `reported`."""
    members: list[str | None] = []
    """For the figures of a group, its benchmarks."""
    gists: list[str] = []
    """The marks of its graded attempts, or without those the main figure of each model."""
    is_excerpt: bool = False
    """Whether it is our export to Every Eval Ever, which is sure to keep only the `gists`."""
    scoring: Scoring | None = None
    """Only for a run with an id of its own, whose logs are therefore versions of one another."""


class StoredMarks(msgspec.Struct, omit_defaults=True):
    """A source's marks on the attempts of others, as it gives them."""

    rows: str
    """The Parquet file's path within the store."""
    notes: str | None = None
    """For a table, which is marks only if they match: that of its problems when it is read so."""
    has_attempts: bool = False
    """Whether it has attempts when it is not read so."""
    is_in_use: bool = True


class StoredSource(msgspec.Struct, omit_defaults=True):
    """What a store holds of a group of input files, and what it takes to keep that current."""

    source: str
    """What identifies the group from one export to the next."""
    path: str
    stamp: str
    """A digest of the files' sizes and times, and of the options. Empty to force a new read."""
    parts: dict[str, list[str]] = {}
    """By frame, the Parquet files' paths within the store."""
    metadata: dict[str, str] = {}
    """By frame, the metadata columns as read: an empty Arrow IPC table in Base64."""
    metadata_counts: dict[str, dict[str, int]] = {}
    """By frame and column, the rows with a value, before any column was `folded`."""
    folded: dict[str, list[str]] = {}
    """By frame, the columns that went into the column of JSON to make room for other sources."""
    runs: list[RunKey] = []
    fingerprints: dict[int, Fingerprint] = {}
    """Of those `runs` that another source has too."""
    format: str | None = None
    files: list[int] | None = None
    """Which of the group's files and context it was read from, unless from all."""
    digests: dict[int, str] = {}
    """Of those that had to be compared with another source's."""
    renamed: list[tuple[RunKey, str | None]] = []
    """Runs that were suffixed, or dropped as copies (null) or as replaced (empty)."""
    memo: str | None = None
    """A file of what was learnt from each log, for a source that can be read in part."""
    marks: StoredMarks | None = None

    def kept_aside(self) -> list[str]:
        """The files of its marks."""
        return list(filter(None, (self.marks.rows, self.marks.notes))) if self.marks else []


class Manifest(msgspec.Struct):
    """A store's contents."""

    format: str
    format_version: int
    frames: dict[str, list[str]]
    """By frame, every Parquet file's path within the store, in the order of its rows."""
    sources: list[StoredSource]


class _Header(msgspec.Struct):
    format: str
    format_version: int


def decode_manifest(content: bytes, where: str) -> Manifest:
    """Parse and check a manifest."""
    try:
        content = content.removeprefix(b"\xef\xbb\xbf")
        version = msgspec.json.decode(content, type=_Header).format_version
        require_version(version, VERSION, "a store", path=where)
        manifest = msgspec.json.decode(content, type=Manifest)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"{where}: the store's manifest is damaged ({error}).") from error
    listed = [manifest.frames, *(source.parts for source in manifest.sources)]
    listed += [{"marks": source.kept_aside()} for source in manifest.sources]
    for part in (part for frames in listed for parts in frames.values() for part in parts):
        if ":" in part or "\\" in part or {"", ".."} & set(part.split("/")):
            raise InputError(f"{where}: the manifest names a file outside the store ({part}).")
    return manifest
