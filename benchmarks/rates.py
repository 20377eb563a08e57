"""Time `success_rate` against pandas, on 100 models, 1,000 tasks and 100 trials (synthetic)."""

import numpy as np
import pandas as pd
import polars as pl

import evaldf as ev
from benchmarks.timing import print_table, race

MODELS, TASKS, TRIALS = 100, 1_000, 100


def synthetic_outcomes() -> pl.DataFrame:
    random = np.random.default_rng(0)
    model, task, _ = np.indices((MODELS, TASKS, TRIALS), dtype=np.int32).reshape(3, -1)
    chance = random.beta(2, 2, (MODELS, TASKS))[model, task]

    def names(prefix: str, index: np.ndarray) -> pl.Series:
        return pl.Series([f"{prefix}-{n:03}" for n in range(index.max() + 1)]).gather(index)

    return pl.DataFrame(
        {
            "benchmark": "synthetic",
            "run": names("run", model),
            "model": names("lab/model", model),
            "task_id": names("task", task),
            "success": random.random(len(chance)) < chance,
        }
    )


def with_pandas(outcomes: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    task_means = outcomes.groupby([*keys, "task_id"])["success"].mean()
    return task_means.groupby(keys).agg(["mean", "sem"])


def measure(name: str, outcomes: pl.DataFrame, keys: list[str]) -> list[object]:
    theirs = outcomes.to_pandas()
    expected = with_pandas(theirs, keys)
    np.testing.assert_allclose(ev.success_rate(outcomes)["success_rate"], expected["mean"])
    np.testing.assert_allclose(ev.mean_score(outcomes, value="success")["se"], expected["sem"])
    ours, peer = race(lambda: ev.success_rate(outcomes), lambda: with_pandas(theirs, keys))
    return [name, ours, peer, peer / ours]


def main() -> None:
    outcomes = synthetic_outcomes()
    bare = outcomes.drop("benchmark", "run")
    print_table(
        ["`success_rate`, 10 million attempts", "evaldf (s)", "pandas (s)", "Times faster"],
        [
            measure("by model", bare, ["model"]),
            measure("by benchmark and model, checking runs", outcomes, ["benchmark", "model"]),
        ],
    )


if __name__ == "__main__":
    main()
