"""CogniBench: `_evaluations.jsonl`, `_final_results.json`, legacy arrays, and reviews of them."""

from collections.abc import Sequence

from evaldf.readers.base import Options, Reader, Tables
from evaldf.readers.cognibench.grouping import FORMAT, group
from evaldf.readers.cognibench.rows import add_run
from evaldf.readers.cognibench.runs import kind_of, load_runs
from evaldf.readers.file import File


def _detect(file: File) -> bool:
    return kind_of(file) in ("evaluations", "final_results", "reviews", "structured")


def _read(files: Sequence[File], options: Options) -> Tables:
    tables = Tables()
    for run in load_runs(files, tables, forced=options.format is not None):
        add_run(run, tables)
    return tables


READER = Reader(FORMAT, _detect, _read, group)
