"""Find the files of one run. Verdicts and trajectories are written by different programs."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from evaldf.errors import InputError
from evaldf.formats.json_values import mapping
from evaldf.readers.agent_runs import folders_above, name_of
from evaldf.readers.base import Options, Source
from evaldf.readers.file import File
from evaldf.readers.harness import Record, beside
from evaldf.readers.naming import unmarked
from evaldf.readers.swe_bench.names import model_and_run
from evaldf.readers.swe_bench.trajectories import is_trajectory, summarise

FORMAT = "swe_bench"
INSTANCE_REPORT = "report.json"
INSTANCE_LOG = "run_instance.log"
PREDICTIONS = ("preds.json", "preds.jsonl", "all_preds.jsonl")
METADATA = ("metadata.yaml", "metadata.yml")
_ENTRY_PARTS = ("logs", "trajs", "results")
DETAILS = "per_instance_details.json"

_ENTRY_SUMMARIES = ("resolved_by_repo", "resolved_by_time", "patch_stats", "file_f1")
_TRAJECTORY = re.compile(r"(.+?)\.traj(?:\.json)?")
_ENDS = (INSTANCE_REPORT, INSTANCE_LOG, ".traj", ".traj.json", "results.json", DETAILS)


def is_run_report(record: Record) -> bool:
    """Whether a document sums up a run."""
    return {"total_instances", "resolved_ids"} <= record.keys()


def is_entry_results(record: Record) -> bool:
    """Whether a document is a leaderboard entry's lists of tasks."""
    has_lists = not {"no_generation", "no_logs", "generated"}.isdisjoint(record)
    return has_lists and isinstance(record.get("resolved"), list)


def instance_verdicts(record: Record, folder: str) -> dict[str, Record]:
    """By task, the verdicts in an instance report, flat or not, or in an entry's details."""
    if "resolved" in record and not {"patch_exists", "tests_status"}.isdisjoint(record):
        return {name_of(folder): record}
    is_keyed = all("__" in task and "resolved" in mapping(each) for task, each in record.items())
    return record if is_keyed else {}


def predictions_in(file: File) -> list[Record]:
    """Patches, as a list or by task."""
    records = [mapping(record) for _, record in file.records]
    if len(records) == 1 and "model_patch" not in records[0]:
        records = [{"instance_id": task, **mapping(each)} for task, each in records[0].items()]
    return [each for each in records if {"instance_id", "model_patch"} <= each.keys()]


def trajectory_task(file: File) -> str | None:
    """The task that a trajectory's file is named after."""
    found = _TRAJECTORY.fullmatch(file.name)
    return found[1] if found else None


def trajs_folder(path: str) -> str | None:
    """The folder `trajs`, if a file of any format is there or one deeper under a task's name."""
    folder, name = os.path.split(path)
    places = ((folder, name), os.path.split(folder)) if name else ()
    return next((f for f, own in places if os.path.basename(f) == "trajs" and "__" in own), None)


def run_folder(path: str) -> str:
    """The folder of the run that a file is part of: above a task's own, and an entry's parts."""
    file, folder = File(path), os.path.dirname(path)
    if file.name in (INSTANCE_REPORT, INSTANCE_LOG) or trajectory_task(file) == file.folder_name:
        folder = os.path.dirname(folder)
    return os.path.dirname(folder) if os.path.basename(folder) in _ENTRY_PARTS else folder


@dataclass
class _Found:
    """Files that plainly belong together, and the names by which others may be joined to them."""

    folder: str
    paths: list[str] = field(default_factory=list)
    has_verdicts: bool = False
    model: str | None = None
    run: str | None = None


def group(paths: Sequence[str], _: Options) -> Iterator[Source]:
    """Join run reports to their instance reports by name, and those to their trajectories."""
    folders = _run_folders(paths)
    if not folders:
        return
    reports = []
    for path in paths:
        if (folder := _owner(path, folders)) is not None:
            folders[folder].paths.append(path)
        elif ".json" in path[-8:].lower() and is_run_report(File(path).first_record):
            reports.append(path)
    graded = [each for each in folders.values() if each.has_verdicts]
    by_stem = defaultdict(list)
    for each in graded:
        by_stem[".".join(_named_by_folders(each))].append(each)
    # A copy is read on its own, or it would tie with its original for the trajectories.
    reports = [path for path in reports if by_stem[File(path).stem] or not _is_copy(path, reports)]
    graded += [new for path in reports if (new := _join_report(path, by_stem[File(path).stem]))]
    ungraded = [each for each in folders.values() if not each.has_verdicts]
    for found in [*graded, *_join_trajectories(ungraded, graded)]:
        # An entry's results that were named alone still take its name from beside them.
        nearby = beside(found.folder) if found.run is None else []
        unlisted = [path for path in nearby if os.path.basename(path) in METADATA]
        yield Source(tuple(found.paths), FORMAT, tuple(p for p in unlisted if p not in found.paths))


def _is_copy(path: str, reports: list[str]) -> bool:
    original = os.path.join(os.path.dirname(path), unmarked(os.path.basename(path)))
    is_marked = original != path and original in reports
    return is_marked and File(original).first_record == File(path).first_record


def _run_folders(paths: Sequence[str]) -> dict[str, _Found]:
    folders: dict[str, _Found] = {}
    for path in (path for path in paths if path.removesuffix(".gz").endswith(_ENDS)):
        file, folder = File(path), run_folder(path)
        if folder in folders and folders[folder].has_verdicts:
            continue
        if trajectory_task(file):
            if folder not in folders and is_trajectory(file.first_record):
                folders[folder] = _Found(folder)
        elif _holds_verdicts(file):
            folders[folder] = _Found(folder, has_verdicts=True)
    return folders


def _holds_verdicts(file: File) -> bool:
    if file.name == INSTANCE_LOG:
        return "__" in file.folder_name
    if file.name == DETAILS or (file.name == INSTANCE_REPORT and "__" in file.folder_name):
        return bool(instance_verdicts(file.first_record, file.folder_name))
    return file.folder_name == "results" and is_entry_results(file.first_record)


def _owner(path: str, folders: dict[str, _Found]) -> str | None:
    """A run's folder may hold anything, so it takes only what is named as a run's files are."""
    file = File(path)
    if (trajs := trajs_folder(path)) and (folder := os.path.dirname(trajs)) in folders:
        return folder
    is_own = (
        file.name in (*PREDICTIONS, *METADATA, DETAILS)
        or (file.name in (INSTANCE_REPORT, INSTANCE_LOG) and "__" in file.folder_name)
        or (file.folder_name == "results" and _is_entrys(file))
        or trajectory_task(file)
    )
    return folder if is_own and (folder := run_folder(path)) in folders else None


def _is_entrys(file: File) -> bool:
    is_results = file.stem == "results" and is_entry_results(file.first_record)
    return is_results or file.stem in _ENTRY_SUMMARIES


def _named_by_folders(logs: _Found) -> tuple[str, str]:
    """The model and the run of logs in `<run_id>/<model>/`."""
    return name_of(logs.folder), name_of(os.path.join(logs.folder, os.pardir))


def _join_report(path: str, namesakes: list[_Found]) -> _Found | None:
    """Put a run report with the nearest logs of its name, or else return it on its own."""
    file, folder = File(path), os.path.dirname(path)
    named = [each for each in namesakes if each.run is None]
    if not named:
        return _Found(folder, [path], True, *model_and_run(file.stem))
    nearest = max(named, key=lambda each: _nearness(path, each))
    nearest.paths.insert(0, path)
    nearest.model, nearest.run = _named_by_folders(nearest)
    return None


def _nearness(path: str, found: _Found) -> int:
    """The number of folders that hold both."""
    own, other = ({*folders_above(os.path.abspath(path))} for path in (path, found.paths[0]))
    return len(own & other)


def _join_trajectories(ungraded: list[_Found], graded: list[_Found]) -> Iterator[_Found]:
    """Join each to the verdicts that alone fit it best, then lie nearest. Yield those left."""
    by_sign = defaultdict(list)
    for place, each in enumerate(graded):
        model, run = _names(each)
        for sign in (model, run, *folders_above(os.path.abspath(each.paths[0]))):
            by_sign[sign].append(place)
    fits, rivals = [], defaultdict(list)
    for each in ungraded:
        each.model = _model_in(each.paths) if graded else None
        signs = (os.path.abspath(each.folder), name_of(each.folder), each.model or "")
        scored = ((at, _fit(each, graded[at])) for sign in signs for at in by_sign[sign])
        fits.append({at: (fit, _nearness(each.paths[0], graded[at])) for at, fit in scored if fit})
        for place, fit in fits[-1].items():
            rivals[place].append(fit)
    for each, own in zip(ungraded, fits, strict=True):
        best = max(own.values(), default=(0, 0))
        places = [place for place, fit in own.items() if fit == best]
        if len(places) == 1 == sum(fit >= best for fit in rivals[places[0]]):
            graded[places[0]].paths += each.paths
        else:
            yield each


def _names(verdicts: _Found) -> tuple[str, str]:
    model, run = _named_by_folders(verdicts)
    return verdicts.model or model, verdicts.run or run


def _fit(trajectories: _Found, verdicts: _Found) -> int:
    folder, name = os.path.abspath(trajectories.folder), name_of(trajectories.folder)
    model, run = _names(verdicts)
    is_within = folder in folders_above(os.path.abspath(verdicts.paths[0]))
    is_model = model in (name, trajectories.model)
    return 4 * is_within + 2 * (run == name and (is_model or model == run)) + is_model


def _model_in(paths: list[str]) -> str | None:
    """The name under which these patches were evaluated, as it stands in a file's name."""
    files = [File(path) for path in paths]
    try:
        patches = (each for f in files if f.name in PREDICTIONS for each in predictions_in(f))
        name = next((each.get("model_name_or_path") for each in patches), None)
    except InputError:
        name = None
    first = next(filter(trajectory_task, files), None)
    name = name or (first and summarise(first.first_record).model)
    return str(name).replace("/", "__") if name else None
