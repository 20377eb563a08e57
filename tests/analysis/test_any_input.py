"""What every analysis function promises, whatever the order, names, type or gaps of its input."""

import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import polars.selectors as cs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import evaldf as ev
from evaldf.errors import InputError
from evaldf.frames import SCHEMAS

PAIRED = {"a": "m0", "b": "m1"}
FUNCTIONS = {
    "success_rate": ("outcomes", ev.success_rate),
    "success_rate by benchmark": ("outcomes", partial(ev.success_rate, weighting="benchmark")),
    "mean_score": ("outcomes", partial(ev.mean_score, weighting="task")),
    "pass_at_k": ("outcomes", partial(ev.pass_at_k, k=[1, 2])),
    "pass_all_k": ("outcomes", partial(ev.pass_all_k, k=[1, 2])),
    "compare_all": ("outcomes", ev.compare_all),
    "compare": ("outcomes", partial(ev.compare, **PAIRED)),
    "flipped_tasks": ("outcomes", partial(ev.flipped_tasks, **PAIRED, value="score")),
    "detectable_difference": ("outcomes", partial(ev.detectable_difference, **PAIRED)),
    "win_rate": ("comparisons", ev.win_rate),
    "head_to_head": ("comparisons", ev.head_to_head),
    "bradley_terry": ("comparisons", ev.bradley_terry),
    "with controls": ("comparisons", partial(ev.bradley_terry, control=("position", "length"))),
    "judge_checks": ("comparisons", ev.judge_checks),
    "agreement on pairs": ("comparisons", ev.agreement),
    "agreement": ("scores", ev.agreement),
    "confusion": ("scores", ev.confusion),
    "corrected_success_rate": ("scores", ev.corrected_success_rate),
    "eqbench_elo": ("comparisons", ev.eqbench_elo),
    "true_skill": ("comparisons", ev.true_skill),
    "elo": ("comparisons", ev.elo),
}
IN_ROW_ORDER = {"eqbench_elo", "true_skill", "elo"}
NEED_THEIR_SIDES = {"compare", "flipped_tasks", "detectable_difference"}
MEASURES = ("success", "score", "value", "score_a", "margin")
MODELS = ["m0", "m1", "m2", "m3"]

seeded = given(seed=st.integers(0, 10_000), size=st.sampled_from([8, 25, 200]))
every_function = pytest.mark.parametrize("name", FUNCTIONS)


def synthetic(name, seed=0, size=200):
    """The kind of frame that the function `name` takes, with gaps in its measures."""
    random = np.random.default_rng(seed)

    def pick(*values):
        return [values[index] for index in random.integers(len(values), size=size)]

    columns = {
        "benchmark": pick("x", "x", "y"),
        "task_id": pick(*"pqrstu"),
        "trial": pick(1, 2),
        "judge": pick("human", "owl"),
        "criterion": "success",
        "model": pick(*MODELS),
        "model_a": pick(*MODELS),
        "model_b": pick(*MODELS),
        "success": pick(True, True, False, None),
        "score": pick(0.0, 0.25, 3.0, None),
        "value": pick(0.0, 1.0, 1.0, None),
        "score_a": pick(0.0, 0.5, 1.0, 1.0, None),
        "margin": pick(-9.0, 0.0, 4.0),
        "length_a": random.uniform(1, 99, size),
        "length_b": random.uniform(1, 99, size),
    }
    frame = pl.DataFrame(columns)
    frame = frame.select(column for column in SCHEMAS[FUNCTIONS[name][0]] if column in frame)
    if "model" in frame:  # The paired functions need a task that both of their sides tried.
        frame = pl.concat([frame, *(frame[:1].with_columns(model=pl.lit(m)) for m in MODELS)])
    return frame


def run(name, frame):
    result = FUNCTIONS[name][1](frame)
    assert isinstance(result, pl.DataFrame)
    for column in result.select(cs.float()):
        assert column.is_finite().all(), column
    if "ci_low" in result:
        estimate = result.columns[result.columns.index("ci_low") - 1]
        assert result.select(pl.col(estimate).is_between("ci_low", "ci_high").all()).item()
        assert (result["ci_high"] > result["ci_low"]).all()
    return result


@pytest.mark.parametrize("name", sorted(FUNCTIONS.keys() - IN_ROW_ORDER))
@settings(max_examples=6)
@seeded
def test_row_order_changes_nothing(name, seed, size):
    frame = synthetic(name, seed, size)

    shuffled = frame.sample(fraction=1, shuffle=True, seed=seed)

    assert_frame_equal(run(name, shuffled), run(name, frame))


@pytest.mark.parametrize(
    "name", sorted(FUNCTIONS.keys() - NEED_THEIR_SIDES - {"compare_all", "eqbench_elo"})
)
@settings(max_examples=6)
@seeded
def test_names_change_nothing(name, seed, size):
    frame = synthetic(name, seed, size)
    swap = dict(zip([*MODELS, *"pu"], [*MODELS[::-1], *"up"], strict=True))
    rename = cs.by_name("model", "model_a", "model_b", "opponent", "task_id", require_all=False)

    result = run(name, frame.with_columns(rename.replace(swap))).with_columns(rename.replace(swap))

    # Components of equal size are numbered by name.
    result, expected = (x.drop("component", strict=False) for x in (result, run(name, frame)))
    assert_frame_equal(result, expected, check_row_order=False)


@every_function
def test_lazy_and_pandas_frames_give_the_same_result(name, tmp_path):
    frame = synthetic(name)
    frame.write_parquet(tmp_path / "frame.parquet")
    with_nan = frame.with_columns(
        cs.by_name(MEASURES, require_all=False).cast(float).fill_null(np.nan)
    )
    others = [
        frame.lazy(),
        pl.scan_parquet(tmp_path / "frame.parquet"),
        with_nan,
        with_nan.to_pandas(),
        frame.to_pandas().astype(object),
        frame.to_pandas().convert_dtypes().set_index("task_id"),
    ]

    expected = run(name, frame)

    assert expected.height
    for other in others:
        assert_frame_equal(run(name, other), expected)


@every_function
def test_categorical_columns_give_the_same_result(name):
    frame = synthetic(name)

    result = run(name, frame.cast({pl.String: pl.Categorical}))

    assert_frame_equal(result.cast({cs.categorical(): pl.String}), run(name, frame))


@every_function
def test_an_empty_frame_gives_an_empty_result(name):
    frame = synthetic(name)

    if name in NEED_THEIR_SIDES:
        with pytest.raises(InputError, match="No row has 'm0'"):
            run(name, frame.clear())
    else:
        assert_frame_equal(run(name, frame.clear()), run(name, frame).clear())
        assert run(name, pl.LazyFrame(schema=SCHEMAS[FUNCTIONS[name][0]])).is_empty()
        assert run(name, pd.DataFrame(columns=frame.columns)).is_empty()


@every_function
@pytest.mark.parametrize("missing", [None, np.nan, np.inf])
def test_nothing_graded_gives_no_estimate(name, missing):
    frame = synthetic(name)
    frame = frame.with_columns(pl.lit(missing).alias(x) for x in MEASURES if x in frame)

    result = run(name, frame)

    if name == "judge_checks":
        result = result.filter(pl.col("check") != "failure_rate").drop("ideal")
    assert all(column.is_null().all() for column in result.select(cs.float()))


@every_function
def test_one_task_has_no_standard_error(name):
    result = run(name, synthetic(name).with_columns(task_id=pl.lit("p"), benchmark=pl.lit("x")))

    assert all(column.is_null().all() for column in result.select(cs.matches("(^|_)se$|^p_")))


def test_a_pandas_column_may_mix_booleans_and_numbers():
    frame = pd.DataFrame({"model": "m", "success": [True, 1.0, np.False_, 0, None, pd.NA, np.nan]})

    assert ev.success_rate(frame).select("success_rate", "n_ungraded").row(0) == (0.5, 3)


def test_something_that_is_no_frame_is_refused():
    with pytest.raises(InputError, match="got list"):
        ev.success_rate([{"model": "m", "success": True}])


def test_pandas_needs_no_pyarrow_and_polars_needs_no_pandas():
    script = """
import sys
sys.modules["pyarrow"] = None
import evaldf as ev, polars as pl
columns = {"items": [["axe"], ["axe", "bow"]], "task_id": ["p", None], "success": [True, None]}
expected = ev.success_rate(pl.DataFrame(columns), by="items")
assert not {"pandas", "scipy.stats"} & sys.modules.keys()
import pandas as pd
assert ev.success_rate(pd.DataFrame(columns), by="items").equals(expected)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)

    assert result.returncode == 0, result.stderr
