"""What a results file says of its run and of each task."""

import re
from datetime import datetime
from typing import NamedTuple

from evaldf.formats.credentials import settings_text
from evaldf.formats.json_values import mapping
from evaldf.readers.decoding import parse_number
from evaldf.readers.file import File
from evaldf.readers.harness import Record, count, moment, sequence
from evaldf.readers.lm_eval.layout import FORMAT, STAMP

NO_FILTER = "none"

# The harness names a model by the first of these that is among its arguments.
_NAMING_ARGUMENTS = ("peft", "delta", "pretrained", "model", "path", "engine")
_NOT_METRICS = frozenset({"alias", "name", "sample_len", "sample_count", "samples", " "})
_NOT_MEANS = frozenset({"perplexity", "ppl", "bypass"})
_RUN_SETTINGS = ("lm_eval_version", "git_hash", "system_instruction", "fewshot_as_multiturn")


class Measure(NamedTuple):
    """A metric, taken after one of the filters that extract an answer."""

    metric: str
    filter: str


class Results:
    """A run's results file. Without one, names are taken from another of its files."""

    def __init__(self, file: File | None, other: File) -> None:
        named = file or other
        self.path = named.path
        document = file.first_record if file else {}
        self._document = {key: value for key, value in document.items() if key != "samples"}
        self._config = mapping(document.get("config"))
        self.model = self._model_name() or named.folder_name.replace("__", "/")
        stamp = match[0] if (match := STAMP.search(named.name)) else None
        stated = moment(document.get("date"))
        self._started = stated or (_time_of(stamp) if stamp else None)
        if stamp or stated:
            self.run = stamp or f"{stated:%Y-%m-%dT%H-%M-%S.%f}"
        else:
            self.run = named.folder_name if named.stem == "results" else named.stem
        members = mapping(document.get("group_subtasks"))
        self._groups = {str(t): group for group in members for t in sequence(members[group])}
        groups = {*self._groups.values(), *mapping(document.get("groups"))}
        configured = mapping(document.get("configs"))
        self.tasks = [
            task
            for task in mapping(document.get("results"))
            if task in configured or (task not in groups and self.figures(task))
        ]

    def key(self, task: str) -> Record:
        """The columns that name a task's run."""
        return {"benchmark": task, "run": self.run, "model": self.model}

    def figures(self, task: str) -> dict[Measure, float | None]:
        """A task's stated figures, in the order of its configuration."""
        figures = {}
        for name, value in self._of("results", task).items():
            metric, _, filter_name = name.partition(",")
            if name not in _NOT_METRICS and not metric.endswith("_stderr"):
                figures[Measure(metric, filter_name or NO_FILTER)] = parse_number(value)
        # A file that was saved again may have had its keys sorted.
        filters = [mapping(each).get("name") for each in self._listed(task, "filter_list")]
        metrics = [mapping(each).get("metric") for each in self._listed(task, "metric_list")]
        return dict(
            sorted(
                figures.items(),
                key=lambda item: (_rank(item[0].filter, filters), _rank(item[0].metric, metrics)),
            )
        )

    def headline(self, task: str) -> Measure | None:
        """The figure that stands for a task whose samples are not at hand."""
        measures = list(self.figures(task))
        return next(iter([m for m in measures if self.is_mean(task, m.metric)] + measures), None)

    def is_mean(self, task: str, metric: str) -> bool:
        """Whether a metric's figure is the mean over documents, as far as can be told."""
        for entry in map(mapping, self._listed(task, "metric_list")):
            if entry.get("metric") == metric and entry.get("aggregation"):
                return entry["aggregation"] in ("mean", "nanmean")
        return metric not in _NOT_MEANS and "perplexity" not in metric

    def lower_is_better(self, task: str, metric: str) -> bool:
        """Whether 1 on a metric is bad, as it is for toxicity."""
        listed = [
            e for e in map(mapping, self._listed(task, "metric_list")) if e.get("metric") == metric
        ]
        stated = [self._of("higher_is_better", task).get(metric)]
        return False in stated + [entry.get("higher_is_better") for entry in listed]

    def group_of(self, task: str) -> str | None:
        """The group that a task is directly part of."""
        return self._groups.get(task)

    def n_expected(self, task: str) -> int | None:
        """The documents that were evaluated."""
        stated = self._of("results", task)
        evaluated = count(stated.get("sample_len")) or count(stated.get("samples"))
        return evaluated or count(self._of("n-samples", task).get("effective"))

    def row(self, task: str, main: Measure | None) -> Record:
        """The row of `runs` for a task."""
        config = self._of("configs", task)
        settings = {
            **self._config,
            **{name: self._document[name] for name in _RUN_SETTINGS if name in self._document},
            "task_version": mapping(self._document.get("versions")).get(task),
            "num_fewshot": config.get("num_fewshot", self._config.get("num_fewshot")),
            "generation_kwargs": config.get("generation_kwargs"),
            **(main._asdict() if main else {}),
        }
        return {
            **self.key(task),
            "format": FORMAT,
            "started": self._started,
            # The harness writes results only once it has finished.
            "status": "completed" if self._document else None,
            "n_expected": self.n_expected(task),
            "reported_score": self.figures(task).get(main) if main else None,
            "settings": settings_text(settings),
            "path": self.path,
        }

    def _of(self, section: str, task: str) -> Record:
        return mapping(mapping(self._document.get(section)).get(task))

    def _listed(self, task: str, name: str) -> list[object]:
        return sequence(self._of("configs", task).get(name))

    def _model_name(self) -> str | None:
        arguments = self._config.get("model_args")
        if isinstance(arguments, str):
            arguments = dict(pair.strip().partition("=")[::2] for pair in arguments.split(","))
        names = [
            self._document.get("model_name"),
            *map(mapping(arguments).get, _NAMING_ARGUMENTS),
            self._config.get("model_name"),
            self._config.get("model"),
        ]
        return next((str(name) for name in names if name), None)


def _rank(name: str, order: list[object]) -> int:
    return order.index(name) if name in order else len(order)


def _time_of(stamp: str) -> datetime | None:
    day, _, time = stamp.partition("T")
    return moment(f"{day}T{re.sub('[-_]', ':', time)}")
