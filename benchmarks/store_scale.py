"""Time and peak memory of the Parquet store as it grows. Needs about 3 GB of disk."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.synthetic_logs import write_logs
from benchmarks.timing import print_table

EXPORT = "import evaldf as ev; ev.write_store('logs', 'store')"
COUNT = "import evaldf as ev; assert ev.scan('store').scores.collect().height == {}"
WRITE_TABLES = """
import os, numpy as np, polars as pl, evaldf as ev
os.mkdir("tables")
tasks = pl.int_range(1_000_000, eager=True).cast(pl.String)
for model in range(100):
    success = np.random.default_rng(model).random(len(tasks)) < 0.3 + model / 250
    frame = pl.DataFrame({"model": f"model-{model:02}", "task_id": tasks, "success": success})
    frame.write_parquet(f"tables/{model}.parquet")
ev.write_store("tables", "store")
"""
RATE = """
import evaldf as ev
rates = ev.success_rate(ev.scan("store").outcomes)
assert rates["n"].sum() == 100_000_000
for model, rate in rates.select("model", "success_rate").rows():
    assert abs(rate - 0.3 - int(model[-2:]) / 250) < 0.003
"""


def measure(code: str, folder: Path) -> tuple[float, int]:
    """Seconds and peak megabytes of a fresh process."""
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-W", "ignore", "-c", code], cwd=folder)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return time.perf_counter() - started, round(peak)


def export_rows(experiments: int, tasks: int):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        count = write_logs(folder / "logs", experiments, range(tasks))
        yield f"export {count:,} logs in {experiments} experiment(s)", *measure(EXPORT, folder)
        count += write_logs(folder / "logs", experiments, range(tasks, tasks + tasks // 100))
        yield "then 1% more logs, in every experiment", *measure(EXPORT, folder)
        measure(COUNT.format(count), folder)


def rate_rows():
    with tempfile.TemporaryDirectory() as scratch:
        yield (
            "make and export 100 tables of a million outcomes",
            *measure(WRITE_TABLES, Path(scratch)),
        )
        yield "success_rate over those 100 million", *measure(RATE, Path(scratch))


if __name__ == "__main__":
    parts = export_rows(10, 500), export_rows(100, 500), export_rows(1, 50_000), rate_rows()
    print_table(["Work", "Seconds", "Peak MB"], (row for part in parts for row in part))
