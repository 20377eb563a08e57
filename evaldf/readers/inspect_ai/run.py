"""What a log's header says of its run."""

from typing import Any

from evaldf.formats.credentials import settings_text
from evaldf.formats.json_values import mapping
from evaldf.frames.build import as_text
from evaldf.readers.decoding import parse_number
from evaldf.readers.file import File
from evaldf.readers.harness import Record, count, moment, sequence

FORMAT = "inspect"

_MEANS = ("accuracy", "mean")
_SETTINGS = (
    *("eval_id", "run_id", "eval_set_id", "task_version", "task_args", "solver", "solver_args"),
    *("model_generate_config", "model_args", "model_base_url", "model_roles", "config", "tags"),
    *("metadata", "packages", "revision"),
)


class Run:
    """A log's identity and its headline figure."""

    def __init__(self, header: Record, file: File) -> None:
        self.path = as_text(file.path) or ""
        self.spec = spec = header["eval"]
        self.results = mapping(header.get("results"))
        self.status = str(header.get("status") or "started")
        self.error = mapping(header.get("error")).get("message")
        self.invalidated = header.get("invalidated") is True
        self.model = str(spec["model"])
        # `run_id` is shared by all that one command ran, even one task with several arguments.
        run = spec.get("task_id") or spec.get("eval_id") or spec.get("run_id") or as_text(file.stem)
        self.key = {"benchmark": str(spec["task"]), "run": str(run), "model": self.model}

        entry, self.metric, metric = _headline(self.results)
        declared = [mapping(scorer).get("name") for scorer in sequence(spec.get("scorers"))]
        self.scorer_names = [str(name).rpartition("/")[2] for name in declared if name]
        self.scorer = str(entry.get("scorer") or entry.get("name") or "")
        self.score_name = str(entry.get("name") or "")
        """For a scorer that gives a dictionary, the key that the headline is about."""
        self.reported = parse_number(metric.get("value"))
        self.reducer = entry.get("reducer") or _configured_reducer(spec)
        self.reports_a_mean = self.metric in _MEANS and not (
            metric.get("params") or metric.get("options")
        )

    @property
    def n_expected(self) -> int | None:
        """The attempts that the run set out to make."""
        if planned := count(self.results.get("total_samples")):
            return planned
        ids = sequence(mapping(self.spec.get("dataset")).get("sample_ids"))
        return len(ids) * (count(mapping(self.spec.get("config")).get("epochs")) or 1) or None

    def row(self, scorer: str | None) -> Record:
        """The row of `runs`."""
        settings = {name: self.spec[name] for name in _SETTINGS if self.spec.get(name)}
        return {
            **self.key,
            "format": FORMAT,
            "started": moment(self.spec.get("created")),
            "status": self.status,
            "n_expected": self.n_expected,
            "reported_score": self.reported,
            "settings": settings_text({**settings, "scorer": scorer, "metric": self.metric}),
            "path": self.path,
        }

    def roles_of_tested_model(self) -> list[str]:
        """The roles, such as `grader`, that the tested model also played."""
        roles = mapping(self.spec.get("model_roles"))
        return [role for role, held in roles.items() if mapping(held).get("model") == self.model]


def _headline(results: Record) -> tuple[Record, str | None, Record]:
    """The entry of `results.scores` that leads the log, and the name and record of its metric."""
    entries = [mapping(entry) for entry in sequence(results.get("scores"))]
    if "scorer" in results:  # The first version of the format had a single scorer.
        entries = [{**mapping(results["scorer"]), "metrics": results.get("metrics")}]
    wanted = mapping(results.get("headline"))
    chosen = [
        entry
        for entry in entries
        if (entry.get("scorer"), entry.get("name"), entry.get("reducer"))
        == (wanted.get("scorer"), wanted.get("score"), wanted.get("reducer"))
    ]
    with_metrics = [entry for entry in entries if entry.get("metrics")]
    entry = next(iter(chosen + with_metrics + entries), {})
    metrics = mapping(entry.get("metrics"))
    names: list[Any] = [wanted.get("metric"), *_MEANS, *metrics]
    name = next((n for n in names if isinstance(n, str) and n in metrics and n != "stderr"), None)
    return entry, name, mapping(metrics.get(name or ""))


def _configured_reducer(spec: Record) -> object:
    return next(iter(sequence(mapping(spec.get("config")).get("epochs_reducer"))), "mean")
