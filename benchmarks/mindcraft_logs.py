"""`outcomes` from 20,000 Mindcraft logs, beside a plain loop that only finds the score."""

import json
import tempfile
import warnings
from pathlib import Path

import pandas as pd

import evaldf as ev
from benchmarks.synthetic_logs import write_logs
from benchmarks.timing import print_table, race


def plain_loop(root: Path) -> pd.DataFrame:
    rows = []
    for path in root.glob("*/*/*.json"):
        with open(path) as stream:
            turns = json.load(stream)["turns"]
        score = None
        for turn in reversed(turns):
            if turn["role"] == "system" and turn["content"].startswith("Task ended with score"):
                score = float(turn["content"].rpartition(":")[2])
                break
        rows.append((*path.parts[-3:-1], path.name.partition("_")[2], score))
    logs = pd.DataFrame(rows, columns=["run", "task_id", "attempt", "score"])
    return logs.groupby(["run", "task_id", "attempt"], as_index=False)["score"].max()


def main() -> None:
    warnings.simplefilter("ignore", ev.EvaldfWarning)
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        count = write_logs(root, experiments=10, tasks=range(500))
        megabytes = sum(path.stat().st_size for path in root.rglob("*.json")) / 1e6
        outcomes = ev.read(root).outcomes.sort("run", "task_id", "trial")
        assert outcomes["score"].to_list() == plain_loop(root)["score"].to_list()
        peer, ours = race(lambda: plain_loop(root), lambda: ev.read(root).outcomes, rounds=7)
    work = f"outcomes from {count:,} Mindcraft logs ({megabytes:.0f} MB)"
    print_table(
        ["Work", "json and pandas (s)", "evaldf (s)", "Ratio"], [[work, peer, ours, peer / ours]]
    )


if __name__ == "__main__":
    main()
