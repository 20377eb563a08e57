"""tau-bench and tau2-bench."""

import json

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import evaldf as ev


def trajectory(task_id, reward=1.0, trial=0, **fields):
    traj = [{"role": "system", "content": "# Retail agent policy\n\nBe kind."}]
    return {
        "task_id": task_id,
        "reward": reward,
        "trial": trial,
        "info": {},
        "traj": traj,
        **fields,
    }


def simulation(ending="user_stop", reward=1.0, trial=0):
    rewards = None if reward is None else {"reward": reward}
    return {"task_id": "007", "trial": trial, "termination_reason": ending, "reward_info": rewards}


def results(simulations, trials=1):
    info = {
        "num_trials": trials,
        "agent_info": {"llm": "example/heron-7b", "llm_args": {"api_key": "hunter2"}},
        "environment_info": {"domain_name": "library"},
    }
    return {
        "timestamp": "2026-01-05T09:30",
        "info": info,
        "tasks": [{"id": "007"}],
        "simulations": simulations,
    }


def write(path, document):
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(document))
    return path


def pass_all(outcomes):
    return [ev.pass_all_k(outcomes, k)["pass_all_k"].item() for k in (1, 2, 3, 4)]


def test_the_airline_run_gives_its_published_figures(data):
    evals = ev.read(data / "tau_bench" / "gpt-4o-airline.json", strict=True)

    assert pass_all(evals.outcomes) == pytest.approx([0.420, 0.273, 0.220, 0.200], abs=5e-4)
    assert evals.runs.select("benchmark", "model").rows() == [("airline", "gpt-4o")]
    assert sorted(evals.outcomes["trial"].value_counts().rows()) == [(k, 50) for k in (1, 2, 3, 4)]
    assert evals.outcomes.filter(source_status="max_steps")["success"].to_list() == [False] * 5
    assert evals.outcomes["cost"].null_count() == 200  # The file has only the simulator's.
    assert evals.tasks.height == 50
    assert (
        evals.messages["content"].str.contains('get_user_details({"user_id":', literal=True).any()
    )


def test_the_telecom_run_gives_its_figures_and_its_calls_add_up(data):
    evals = ev.read(data / "tau_bench" / "tau2_telecom.json", strict=True)

    assert pass_all(evals.outcomes) == pytest.approx([0.8] * 4)
    assert evals.runs.select("benchmark", "model", "n_expected").rows() == [
        ("telecom", "gpt-4.1-2025-04-14", 20)
    ]
    assert evals.calls.filter(role="candidate")["cost"].sum() == pytest.approx(
        evals.outcomes["cost"].sum()
    )
    assert evals.problems.is_empty()


def test_the_name_that_tau_bench_writes_gives_the_model(tmp_path):
    name = "tool-calling-heron-7b-0.0_range_0--1_user-wren-2-llm_0105093000.json"

    evals = ev.read(write(tmp_path / name, [trajectory(0)]))

    assert evals.runs.select("benchmark", "model").row(0) == ("retail", "heron-7b")
    assert json.loads(evals.runs["settings"].item())["user_model"] == "wren-2"
    assert evals.problems.is_empty()


def test_an_exception_is_no_failure_of_the_agent(tmp_path):
    crashed = trajectory(1, 0.0, info={"error": "Rate limit"}, traj=[])
    records = [crashed, trajectory(2, 0.9999999), trajectory(3, 0.5), {"reward": 1}, trajectory(2)]

    evals = ev.read(write(tmp_path / "heron.json", records))

    assert evals.outcomes.select("task_id", "trial", "status", "success", "error").rows() == [
        ("1", 1, "error", None, "Rate limit"),
        ("2", 1, "graded", True, None),
        ("3", 1, "graded", False, None),
        ("2", 2, "graded", True, None),
    ]
    assert evals.problems.filter(severity="error")["message"].to_list() == [
        "record 4 has no 'task_id'"
    ]


@pytest.mark.parametrize(
    ("ending", "reward", "expected"),
    [
        ("max_steps", 0.0, ("graded", False)),
        ("too_many_errors", None, ("no_answer", False)),
        ("timeout", 0.0, ("no_answer", False)),
        ("infrastructure_error", 0.0, ("error", None)),
        ("user_error", 0.0, ("error", None)),
        ("user_stop", None, ("unfinished", None)),
    ],
)
def test_each_ending_has_its_status(tmp_path, ending, reward, expected):
    evals = ev.read(write(tmp_path / "run.json", results([simulation(ending, reward)])))

    assert evals.outcomes.select("task_id", "source_status", "status", "success").rows() == [
        ("007", ending, *expected)
    ]


def test_missing_simulations_are_reported_and_credentials_left_out(tmp_path):
    evals = ev.read(write(tmp_path / "run.json", results([simulation()], trials=4)))

    assert evals.problems["message"].to_list() == ["holds 1 of 4 simulations"]
    assert evals.runs["status"].item() == "incomplete"
    assert "hunter2" not in evals.runs["settings"].item()


@pytest.mark.parametrize("named", [".", "results.json"])
def test_a_file_for_each_simulation_reads_like_one_file(data, tmp_path, named):
    whole = data / "tau_bench" / "tau2_telecom.json"
    document = json.loads(whole.read_text())
    for each in document.pop("simulations"):
        write(tmp_path / "simulations" / f"{each['id']}.json", each)
    write(tmp_path / "results.json", document)

    expected, evals = ev.read(whole), ev.read(tmp_path / named, strict=True)

    for name in ("outcomes", "scores", "messages", "calls"):
        frames = (each[name].select(pl.exclude("path")) for each in (expected, evals))
        assert_frame_equal(*frames, check_row_order=False)


def test_whole_runs_in_a_simulations_folder_stay_runs_of_their_own(tmp_path):
    write(tmp_path / "results.json", results([simulation()]))
    write(tmp_path / "simulations" / "b.json", {**results([simulation()]), "timestamp": "later"})

    assert ev.read(tmp_path).outcomes["run"].n_unique() == 2
    assert ev.read(tmp_path / "results.json").outcomes.height == 1
