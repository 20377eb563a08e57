import polars as pl
import pytest

import evaldf as ev


@pytest.fixture(scope="session")
def official_ladder(data):
    return ev.read(data / "eqbench/canonical_leaderboard_elo_results.json.gz").comparisons


@pytest.fixture(scope="session")
def llmfao(data):
    """The crowd's verdicts and GPT-4's, straight from the tables."""
    score = pl.col("winner").replace_strict({"left": 1.0, "tie": 0.5, "right": 0.0})
    return pl.concat(
        pl.read_csv(data / "llmfao" / name).select(
            "id",
            judge=pl.lit(judge),
            task_id="prompt",
            model_a="left",
            model_b="right",
            score_a=score,
        )
        for judge, name in (
            ("human", "crowd-comparisons.csv"),
            ("gpt-4", "gpt4-crowd-comparisons.csv"),
        )
    )
