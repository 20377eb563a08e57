"""Find the files under the paths that a user gave."""

import glob
import os
from collections.abc import Iterable
from dataclasses import dataclass, field

from evaldf.errors import InputError

PathLike = str | os.PathLike[str]

_NEVER_RESULTS = frozenset({"__pycache__", "__MACOSX", "node_modules"})


@dataclass
class Found:
    """What a walk met."""

    roots: tuple[str, ...] = ()
    files: list[str] = field(default_factory=list)
    named: set[str] = field(default_factory=set)
    """The files that were asked for one by one, and so must not be passed over."""
    empty_folders: list[str] = field(default_factory=list)
    failures: list[tuple[str, str]] = field(default_factory=list)
    """Path and cause, for what could not be listed."""


def as_paths(paths: PathLike | Iterable[PathLike]) -> list[str]:
    """One path or several, as a list of strings."""
    several = [paths] if isinstance(paths, str | os.PathLike) else paths
    try:
        return [os.path.expanduser(os.fspath(path)) for path in several]
    except TypeError as error:
        raise InputError(f"Expected a path or a list of paths; got {paths!r}.") from error


def walk(paths: Iterable[str]) -> Found:
    """Every file under `paths`, once and in a stable order. Hidden entries are passed over."""
    visited: set[str] = set()
    starts = [(path, match) for path in paths for match in _expand(path)]
    found = Found(roots=tuple(start for _, start in starts))
    for asked, start in starts:
        if os.path.isdir(start):
            _visit(start, found, visited)
        elif not os.path.isfile(start):
            found.failures.append((start, "is not a regular file"))
        else:
            found.files.append(start)
            if os.path.exists(asked):
                found.named.add(start)
    if len(starts) > 1:
        found.files = list({os.path.abspath(path): path for path in found.files}.values())
    return found


def _expand(path: str) -> list[str]:
    matches = [path] if os.path.exists(path) else sorted(glob.glob(path, recursive=True))
    if not matches:
        raise InputError(f"{path}: no such file or folder.")
    return [os.path.normpath(match) for match in matches]


def _visit(top: str, found: Found, visited: set[str]) -> None:
    # Each folder carries its real path, which ends loops without a system call for every folder.
    pending = [(top, os.path.realpath(top))]
    while pending:
        folder, real = pending.pop()
        if real in visited:
            continue
        visited.add(real)
        try:
            entries = list(os.scandir(folder))
        except OSError as error:
            found.failures.append((folder, f"cannot be listed ({error.strerror})"))
            continue
        files, folders = _sort_entries(entries, real, found)
        if not files and not folders:
            found.empty_folders.append(folder)
        found.files += sorted(files)
        pending += sorted(folders, reverse=True)


def _sort_entries(
    entries: list[os.DirEntry[str]], real: str, found: Found
) -> tuple[list[str], list[tuple[str, str]]]:
    files, folders = [], []
    for entry in entries:
        if (name := entry.name)[0] == ".":
            continue
        try:
            if entry.is_file():
                files.append(entry.path)
            elif not entry.is_dir():
                found.failures.append((entry.path, "is a broken link, or not a regular file"))
            elif name not in _NEVER_RESULTS:
                target = os.path.realpath(entry) if entry.is_symlink() else real + os.sep + name
                folders.append((entry.path, target))
        except OSError as error:
            found.failures.append((entry.path, f"cannot be opened ({error.strerror})"))
    return files, folders
