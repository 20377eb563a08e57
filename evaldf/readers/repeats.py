"""Find the runs that several sources hold: copies, retries, and different runs of one name."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import count as numbers
from itertools import product
from typing import NamedTuple

import polars as pl
from msgspec.structs import replace

from evaldf.formats import every_eval_ever
from evaldf.formats.store import Fingerprint, RunKey, Scoring
from evaldf.frames.schemas import setting
from evaldf.readers import inspect_ai
from evaldf.readers.base import Severity
from evaldf.readers.copies import Origin, Repeat, renamed_copies
from evaldf.readers.inspect_ai.versions import scoring_of
from evaldf.readers.naming import REPLACED, rows_of
from evaldf.wording import count

_COMPARED = {
    "outcomes": ["task_id", "trial", "status", "success", "score", "answer", "seconds"],
    "scores": ["task_id", "trial", "criterion", "value", "label"],
    "comparisons": ["task_id", "trial", "model_a", "model_b", "score_a", "margin"],
}
_FIGURE = ["model", "metric", "value"]
_SUFFIX = re.compile(r"~\d+$")
_Names = dict[tuple[int, RunKey], str | None]


def fingerprint(
    frame_named: Callable[[str], pl.LazyFrame], key: RunKey, held: Sequence[RunKey], path: str
) -> Fingerprint:
    """Sum up a run of the source at `path`, wherever and in whatever order it was stored."""

    def rows(name: str, columns: list[str], of: RunKey = key) -> pl.DataFrame:
        return frame_named(name).filter(rows_of(name, of, held)).select(columns).collect()

    compared = {name: rows(name, columns) for name, columns in _COMPARED.items()}
    marks = rows("scores", ["judge", "rater", *_COMPARED["scores"]])
    sets = marks.partition_by("judge", "rater", "criterion")
    outcomes = compared["outcomes"]
    of_model = pl.col("run").eq_missing(key[1]) & pl.col("model").eq_missing(key[2])
    is_excerpt = setting("source_name").str.starts_with(every_eval_ever.WRITER)
    about = frame_named("runs").filter(of_model).with_columns(is_excerpt=is_excerpt)
    runs = about.drop("settings").collect().to_dicts()
    own = [run for run in runs if run["benchmark"] == key[0]]
    members = [run for run in runs if key[0] in (run["groups"] or ())]
    run = next(iter(own + members), {})
    marked = outcomes.filter(pl.any_horizontal(pl.col("success", "score").is_not_null()))
    figures = rows("reported", [*_FIGURE, "is_main"])
    mains = figures.filter("is_main").select("model", "value").drop_nulls().rows()
    made = Fingerprint(
        rows=_digest(*compared.values()),
        attempts=_digest(outcomes.select("task_id", "trial")),
        outcomes=_digest(outcomes),
        marks=sorted(_digest(each.drop("judge", "rater")) for each in sets),
        graded=int(outcomes["status"].is_in(["graded", "no_answer"]).sum()),
        figures=_digest(figures.drop("is_main")),
        scores=sorted(f"{s:.9g}" for each in own if (s := each["reported_score"]) is not None),
        variant=run.get("model_variant"),
        started=int(run["started"].timestamp()) if run.get("started") else 0,
        is_complete=run.get("status") == "success",
        is_figures_only=not run and not outcomes.height,
        members=[] if own else [each["benchmark"] for each in members],
        gists=[_digest(marked.drop("seconds"))] if marked.height else list(map(str, mains)),
        is_excerpt=bool(run.get("is_excerpt")),
    )
    if run.get("groups"):
        made.group_figures = _digest(rows("reported", _FIGURE, (run["groups"][0], *key[1:])))
    if run.get("format") == inspect_ai.READER.name:
        made.scoring = scoring_of(path) if run["path"] == path else Scoring()
    return made


def _digest(*frames: pl.DataFrame) -> str:
    if not any(frame.height for frame in frames):
        return ""
    digest = hashlib.sha256()
    for frame in frames:
        digest.update(frame.sort(frame.columns).write_csv(float_precision=9).encode())
    return digest.hexdigest()[:32]


class _Held(NamedTuple):
    source: int
    key: RunKey
    run: Fingerprint


def find_repeats(
    origins: Sequence[Origin], fingerprint_of: Callable[[int, RunKey], Fingerprint]
) -> list[Repeat]:
    """Compare the runs that several sources hold."""
    repeats = list(renamed_copies(origins))
    copies = {repeat.source for repeat in repeats if repeat.renamed}
    holders: dict[RunKey, list[tuple[int, RunKey]]] = {}
    for source, origin in enumerate(origins):
        for key in () if source in copies else origin.runs:
            # An export has the suffixes of its own reading, which its logs beside it lack.
            plain = (key[0], _SUFFIX.sub("", key[1] or ""), key[2])
            holders.setdefault(plain, []).append((source, key))
    repeats += _excerpts_of_verdicts(holders, fingerprint_of)
    shared = [
        [_Held(source, key, fingerprint_of(source, key)) for source, key in found]
        for found in holders.values()
        if len({source for source, _ in found}) > 1
    ]
    names: _Names = {}
    # Groups come last: one whose parts differ is no copy, whatever figure it states.
    for runs in sorted(shared, key=lambda runs: any(each.run.members for each in runs)):
        repeats += _compare([_with_parts(each, names) for each in runs], names)
    return repeats


def _excerpts_of_verdicts(
    holders: dict[RunKey, list[tuple[int, RunKey]]],
    fingerprint_of: Callable[[int, RunKey], Fingerprint],
) -> Iterator[Repeat]:
    """A run of verdicts has no model, but is exported as one for each. Those leave `holders`."""

    def held(place: tuple[int, RunKey]) -> _Held:
        return _Held(*place, fingerprint_of(*place))

    for (benchmark, run, model), found in holders.items():
        wholes = holders.get((benchmark, run, None), []) if model is not None else []
        for place, whole in product(found, wholes):
            if place[0] != whole[0] and place in found:
                part, kept = held(place), held(whole)
                if _is_excerpt_of(part.run, kept.run):
                    found.remove(place)
                    yield _dropped(part, kept, part.key[1])


def _with_parts(held: _Held, names: _Names) -> _Held:
    parts = {names.get((held.source, (member, *held.key[1:]))) for member in held.run.members}
    suffixed = sorted(name for name in parts if name and name != held.key[1])
    return held._replace(run=replace(held.run, rows=str(suffixed))) if suffixed else held


def _compare(runs: list[_Held], names: _Names) -> Iterator[Repeat]:
    """Compare the runs of one name, and note in `names` what each is called in the end."""
    if sum(bool(each.run.figures) for each in runs) == 1:  # Then they add to the others' rows.
        runs = [each for each in runs if not (each.run.is_figures_only and each.run.figures)]
    versions: list[list[_Held]] = []  # Each is a run to keep, and then those that it stands for.
    for held in sorted(runs, key=_preference, reverse=True):
        known = (v for v in versions if v[0].source != held.source and _is_copy(v[0].run, held.run))
        if version := next(known, None):
            version.append(held)
        else:
            versions.append([held])
    kept: list[list[_Held]] = []
    for version in sorted(versions, key=lambda v: max(map(_lateness, v)), reverse=True):
        if later := next((each for each in kept if _replaces(each[0], version[0])), None):
            later += version
        else:
            kept.append(version)
    kept.sort(key=lambda version: min(each.source for each in version))

    taken = {version[0].key[1] for version in kept}
    for first, *dropped in kept:
        name = first.key[1]
        if others := [v[0] for v in kept if v[0].key == first.key and v[0] is not first]:
            name = next(new for n in numbers(1) if (new := f"{name or ''}~{n}") not in taken)
            taken.add(name)
            message = f"differs from the one in {{}}, and is kept as {name!r}"
            yield _repeat(first, others[0], name, message, "warning")
        names.update({(each.source, each.key): name for each in (first, *dropped)})
        yield from (_dropped(each, first, name) for each in dropped)


def _stage(run: Fingerprint) -> tuple[float, ...]:
    """How far a run had come. Of two tries that failed, the one that got further counts."""
    return run.is_complete, bool(run.rows), not run.is_complete and run.graded, run.started


def _preference(held: _Held) -> tuple[object, ...]:
    """Of copies, the one that says the most is kept, and else the first."""
    run = held.run
    is_plain = not _SUFFIX.search(held.key[1] or "")
    stage = _stage(run) if run.scoring else ()
    says = bool(run.rows), not run.is_excerpt, bool(run.figures), len(run.marks)
    return stage, *says, is_plain, -held.source


def _lateness(held: _Held) -> tuple[object, ...]:
    run = held.run
    return (_stage(run), run.graded > 0, run.scoring) if run.scoring else ()


def _differ(a: object, b: object) -> bool:
    return bool(a and b and a != b)


def _are_variants(a: Fingerprint, b: Fingerprint) -> bool:
    # Older exports have neither figures nor variants.
    return a.variant != b.variant and bool((a.variant and b.variant) or (a.figures and b.figures))


def _has_more_marks(a: Fingerprint, b: Fingerprint) -> bool:
    """Whether `a` is `b` with marks that were made later, as in an export of logs and marks."""
    is_rescored = a.scoring is not None and any(a.scoring)
    is_alike = bool(a.outcomes) and a.outcomes == b.outcomes and not is_rescored
    return is_alike and Counter(a.marks) > Counter(b.marks)


def _is_excerpt_of(a: Fingerprint, b: Fingerprint) -> bool:
    return a.is_excerpt and not b.is_excerpt and not set(a.gists).isdisjoint(b.gists)


def _is_copy(a: Fingerprint, b: Fingerprint) -> bool:
    if _is_excerpt_of(a, b) or _is_excerpt_of(b, a):
        return not _are_variants(a, b)
    if _are_variants(a, b) or _differ(a.group_figures, b.group_figures):
        return False
    if (a.rows and a.rows == b.rows) or _has_more_marks(a, b):
        return not (a.scoring and _differ(a.figures, b.figures))
    if a.figures and b.figures:
        return a.figures == b.figures and not (a.rows and b.rows)
    if not a.rows and not b.rows:
        return a.scores == b.scores and not (a.scoring and _stage(a) != _stage(b))
    # An older export has its logs' attempts and stated score, but may have read them otherwise.
    is_older = bool(a.figures or b.figures) and bool(a.scores and a.started)
    return is_older and (a.scores, a.started, a.attempts) == (b.scores, b.started, b.attempts)


def _replaces(later: _Held, earlier: _Held) -> bool:
    a, b = later.run, earlier.run
    if not (a.scoring and b.scoring) or _are_variants(a, b):
        return False
    return later.source != earlier.source and _lateness(later) != _lateness(earlier)


def _dropped(held: _Held, kept: _Held, name: str | None) -> Repeat:
    a, b = kept.run, held.run
    new_name: str | None = REPLACED
    severity: Severity = "info"
    if _is_copy(a, b) or not (a.scoring and b.scoring):
        message = "is the same as in {}, and counts once"
        new_name = None if name == held.key[1] else REPLACED
    elif _stage(a) != _stage(b):
        message = f"is replaced by the {'later' if a.started > b.started else 'fuller'} log {{}}"
        message += ", and counts once"
        if b.graded > a.graded:
            message += f"; that has {count(a.graded, 'graded attempt')}, and this one {b.graded:,}"
            severity = "warning"
    elif not b.graded or (b.scoring.modified and a.scoring[:3] != b.scoring[:3]):
        message = "is replaced by its rescored copy {}, and counts once"
    else:
        message = (
            "has other scores in {}, which counts in its place as the newer file; "
            "the logs do not say which was scored last, so read only one to choose"
        )
        severity = "warning"
    return _repeat(held, kept, new_name, message, severity)


def _repeat(held: _Held, other: _Held, name: str | None, message: str, level: Severity) -> Repeat:
    _, run, model = held.key
    subject = f"run {run!r} " + (f"of {model} " if model else "")
    return Repeat(held.source, other.source, {held.key: name}, message, level, subject)
