"""Small synthetic results for tests of reports. Every model name is invented."""

import json

import polars as pl

import evaldf as ev
from evaldf.frames import Evals, build

AWKWARD_NAMES = ("<script>window.hacked=1</script>", "=1+1", "$\\bad{$", "_[bold]a|b*")


def attempts(model, results, *, first_task=0, **columns):
    """A row for each of `results`: a pass or a failure, a score, or None for an error."""
    return [
        {
            "benchmark": "toy",
            "run": f"run of {model}",
            "model": model,
            "task_id": f"t{first_task + number}",
            "status": "error" if result is None else "graded",
            "success": result if isinstance(result, bool) else None,
            "score": result,
            **columns,
        }
        for number, result in enumerate(results)
    ]


def passes(count, out_of):
    return [True] * count + [False] * (out_of - count)


def verdicts(model_a, model_b, scores, **columns):
    return [
        {
            "benchmark": "toy",
            "run": "ladder",
            "judge": "owl",
            "task_id": f"t{number}",
            "model_a": model_a,
            "model_b": model_b,
            "score_a": score,
            **columns,
        }
        for number, score in enumerate(scores)
    ]


def bundle(outcomes=(), **frames):
    """`Evals` from lists of rows."""
    rows = {"outcomes": outcomes, **frames}
    return Evals(**{name: build.from_rows(name, each) for name, each in rows.items()})


class Written:
    """A report on disk."""

    def __init__(self, evals, folder, **options):
        self.page = ev.write_report(evals, folder, **options)
        self.folder = folder
        self.summary = json.loads((folder / "summary.json").read_text())
        self.html = self.page.read_text(encoding="utf-8")

    def findings(self, kind=None):
        found = [each for section in self.summary["benchmarks"] for each in section["findings"]]
        return " ".join(each["text"] for each in found if kind in (None, each["kind"]))

    def table(self, name):
        return pl.read_csv(self.folder / f"{name}.csv", infer_schema_length=None)
