"""Which files form an experiment, and which task, agent and repeat each log belongs to."""

import os
import re
from collections.abc import Container, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from evaldf.readers.base import Options, Source
from evaldf.readers.mindcraft.definitions import files_among, files_for
from evaldf.readers.mindcraft.settings import SETTINGS_FILE

AGENT_NAMES = frozenset(
    {"andy", "jill", "bob", "sally", "mike", "laura", "john", "emma", "tom", "kate"}
)
_NOT_TASKS = ("bots", "analysis_results")
_LOG_NAME = re.compile(r"(.+?)(?:_(\d{1,6}))?(?:_(\d{1,6}))?\.json(?:\.gz)?", re.IGNORECASE)
_REPEAT_FOLDER = re.compile(r"(.+)_(\d{1,6})")
_COUNTED_IN_ID = ("depth", "agents", "variant", "access")


class LogName(NamedTuple):
    """The parts of `<label>_<server>_<repeat>.json`. A flat label also holds the task."""

    label: str
    server: int | None
    repeat: int | None


Logs = list[tuple[str, str]]
"""The agent and path of each log of an attempt."""
Attempts = dict[tuple[int, int], Logs]
"""A task's attempts, by server and repeat."""


@lru_cache(maxsize=4096)
def parse_name(name: str) -> LogName | None:
    """Split the name of a JSON file."""
    if not (match := _LOG_NAME.fullmatch(name)):
        return None
    label, server, repeat = match.groups()
    return LogName(label, int(server) if server else None, int(repeat) if repeat else None)


def parent_of(folder: str) -> str:
    """The folder above, also of a relative path such as `.`."""
    parent, _, name = folder.rpartition(os.sep)
    if parent and name not in (".", ".."):
        return parent
    return os.path.normpath(os.path.join(folder or ".", ".."))


def name_of(folder: str) -> str:
    """A folder's own name, also of a relative path such as `.`."""
    name = folder.rpartition(os.sep)[2]
    return os.path.basename(os.path.abspath(folder)) if name in ("", ".", "..") else name


def experiment_of(path: str) -> str | None:
    """The experiment that a log or an empty folder would belong to, judging by names."""
    folder, _, name = path.rpartition(os.sep)
    if name == SETTINGS_FILE:
        return folder or "."
    if not name:
        return parent_of(folder)
    if (parsed := parse_name(name)) is None or not _named_like_log(parsed):
        return None
    return (folder or ".") if _is_flat(folder, parsed) else parent_of(folder)


def group_experiments(paths: Sequence[str], options: Options) -> Iterator[Source]:
    """A source for each experiment. A path that ends in a separator is an empty folder."""
    members: dict[str, list[str]] = {}
    others: list[str] = []
    extras = []
    markers = [f"{os.sep}{name}{os.sep}" for name in _NOT_TASKS]
    for path in paths:
        if "bots" in path or "analysis_results" in path:
            cuts = [cut for marker in markers if (cut := f"{os.sep}{path}".rfind(marker)) >= 0]
            if cuts:
                extras.append((path[: max(max(cuts) - 1, 0)] or ".", path))
                continue
        experiment = experiment_of(path)
        (others if experiment is None else members.setdefault(experiment, [])).append(path)
    by_products = _claim_by_products(extras, members, others)
    members = {
        folder: held for folder, held in members.items() if any(p[-1] != os.sep for p in held)
    }
    found = files_among(others) if members and not options.task_definitions else ()
    for folder, held in members.items():
        context = (os.path.join(folder, SETTINGS_FILE), *files_for(folder, options, found))
        yield Source((*held, *by_products.get(folder, ())), "mindcraft", context)


def is_by_product(path: str, experiment: str) -> bool:
    """Whether a file of an experiment's source is in a folder that holds no attempts."""
    if "bots" not in path and "analysis_results" not in path:
        return False
    return any(part in _NOT_TASKS for part in os.path.relpath(path, experiment).split(os.sep)[:-1])


def arrange(paths: Iterable[str], known: Container[str]) -> tuple[dict[str, Attempts], list[str]]:
    """Sort an experiment's logs into tasks and attempts.

    Also returns the folders whose last number was taken for a repeat with no definition to say so.
    """
    tasks: dict[str, Attempts] = {}
    short_names: dict[str, list[tuple[LogName, str]]] = {}
    for path in paths:
        folder, _, name = path.rpartition(os.sep)
        if not name:
            tasks.setdefault(name_of(folder), {})
            continue
        parsed = parse_name(name) or LogName(name, None, None)
        label, server, repeat = parsed
        if server is None or repeat is None:
            short_names.setdefault(folder, []).append((parsed, path))
            continue
        if _is_flat(folder, parsed):
            task, _, label = label.rpartition("_")
        else:
            task = name_of(folder)
        tasks.setdefault(task, {}).setdefault((server, repeat), []).append((label, path))
    guessed = []
    for folder, logs in short_names.items():
        task, repeat, sure = _split_repeat(name_of(folder), known)
        if not sure:
            guessed.append(folder)
        for agent, server, path in _agents_and_servers(logs):
            tasks.setdefault(task, {}).setdefault((server, repeat), []).append((agent, path))
    return tasks, guessed


def _named_like_log(name: LogName) -> bool:
    if name.server is None:
        return name.label.lower() in AGENT_NAMES
    return name.repeat is not None or name.label.isalpha()


def _is_flat(folder: str, name: LogName) -> bool:
    if name.repeat is None or "_" not in name.label:
        return False
    if name.label.rpartition("_")[2].lower() in AGENT_NAMES:
        return True
    # An agent's own name may hold an underscore; the settings file shows the experiment's level.
    return not os.path.exists(os.path.join(parent_of(folder), SETTINGS_FILE))


def _claim_by_products(
    extras: list[tuple[str, str]], members: dict[str, list[str]], others: list[str]
) -> dict[str, list[str]]:
    """Give the files under `bots/` and `analysis_results/` to an experiment in or below their home.

    With no such experiment the folder is only named so, and its files are treated as any others.
    """
    experiments = [f for f, held in members.items() if any(p[-1] != os.sep for p in held)]
    owners: dict[str, str | None] = {}
    claimed: dict[str, list[str]] = {}
    for home, path in extras:
        if home not in owners:
            inside = os.path.join(os.path.abspath(home), "")
            below = (f for f in experiments if f"{os.path.abspath(f)}{os.sep}".startswith(inside))
            owners[home] = next(below, None)
        if owner := owners[home]:
            claimed.setdefault(owner, []).append(path)
        elif experiment := experiment_of(path):
            members.setdefault(experiment, []).append(path)
        else:
            others.append(path)
    return claimed


def _split_repeat(folder: str, known: Container[str]) -> tuple[str, int, bool]:
    """Task, repeat and certainty for a folder that may be named `<task_id>_<repeat>`."""
    if not (match := _REPEAT_FOLDER.fullmatch(folder)):
        return folder, 0, True
    task, repeat = match[1], int(match[2])
    if task in known:
        return task, repeat, folder not in known
    if folder in known or task.endswith(_COUNTED_IN_ID):
        return folder, 0, True
    return task, repeat, False


def _agents_and_servers(logs: list[tuple[LogName, str]]) -> Iterator[tuple[str, int, str]]:
    """`Andy_1.json` is Andy on server 1, but `agent_0` and `agent_1` are one team."""
    labels = {name.label.lower() for name, _ in logs}
    servers = {name.server for name, _ in logs}
    numbers_are_servers = labels <= AGENT_NAMES or len(servers) < len(logs)
    for name, path in logs:
        if name.server is None or numbers_are_servers:
            yield name.label, name.server or 0, path
        else:
            yield f"{name.label}_{name.server}", 0, path
