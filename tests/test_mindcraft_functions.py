import json

import pytest

import evaldf as ev
from evaldf.mindcraft import aggregate_results_to_dataframe, analyze_agent_log, extract_task_outcome
from tests.support.mindcraft import write_experiment, write_log

COOK = {"type": "cooking", "agent_count": 2, "difficulty_metrics": {"total_recipe_steps": 4}}


def test_an_agents_outcome(tmp_path):
    path = write_log(tmp_path / "Andy_0_0.json", "Task timeout reached", score=0.5)

    assert analyze_agent_log(path) == {
        "raw_score": 0.5,
        "completion_status": "TIMED_OUT",
        "final_system_message": "Task ended with score : 0.5",
        "agent_log_processed": True,
        "parsing_errors": [],
        "timed_out": True,
    }


@pytest.mark.parametrize("content", [None, b"", b"{", b"\x00\x01", b"7", b'{"turns": 3}', b"[1]"])
def test_a_bad_log_never_raises(tmp_path, content):
    path = tmp_path / "Andy_0_0.json"
    if content is not None:
        path.write_bytes(content)

    outcome = analyze_agent_log(path)

    assert (outcome["completion_status"], outcome["raw_score"]) == ("LOG_FILE_ERROR", 0.0)
    assert not outcome["agent_log_processed"]
    assert "Andy_0_0.json" in outcome["parsing_errors"][0]


def test_repeats_are_not_pooled_into_a_best_of_n(tmp_path):
    folder = write_experiment(tmp_path / "exp", {"soup": [0, 1]}, model="heron") / "soup"

    with pytest.warns(ev.EvaldfWarning, match="2 repeats"):
        first = extract_task_outcome(folder, COOK)
    second = extract_task_outcome(folder, COOK, trial=2)

    assert (first["overall_is_successful"], second["overall_is_successful"]) == (False, True)
    assert (second["task_id"], second["model_name"]) == ("soup", "heron")
    assert second["total_agent_logs_found"] == 2
    assert json.loads(json.dumps(second)) == second
    with pytest.raises(ev.InputError, match="trials 1 to 2"):
        extract_task_outcome(folder, COOK, trial=3)


def test_an_empty_folder_has_no_score(tmp_path):
    outcome = extract_task_outcome(tmp_path, {})

    assert outcome["overall_completion_status"] == "NO_SCORE_LOGGED"
    assert (outcome["overall_raw_score"], outcome["agent_outcomes"]) == (0.0, [])


def test_one_percent_is_not_a_success(tmp_path):
    exp = write_experiment(tmp_path / "exp", {"hut": [1], "well": [80]})

    assert extract_task_outcome(exp / "hut", {"type": "construction"})["overall_raw_score"] == 0.01


def test_an_older_s3_folder_names_its_task(tmp_path):
    write_log(tmp_path / "exp/soup_1/Andy_0.json", score=1)

    outcome = extract_task_outcome(tmp_path / "exp/soup_1", {**COOK, "task_id": "soup"})

    assert (outcome["task_id"], outcome["overall_is_successful"]) == ("soup", True)


def test_a_flat_folder_gives_only_the_task_that_was_asked_for(tmp_path):
    write_log(tmp_path / "soup_andy_0_0.json", score=1)
    write_log(tmp_path / "stew_andy_0_0.json", score=0)

    found = [extract_task_outcome(tmp_path, {"task_id": task}) for task in ("soup", "stew", "pie")]

    assert [(o["overall_raw_score"], o["total_agent_logs_found"]) for o in found] == [
        (1.0, 1),
        (0.0, 1),
        (0.0, 0),
    ]


def test_the_dictionaries_agree_with_the_frames(root):
    tasks = json.loads((root / "task_definitions/mindcraft/synthetic_tasks.json").read_text())
    outcomes = ev.read(root / "logs/mindcraft").outcomes

    frame = aggregate_results_to_dataframe(
        extract_task_outcome(root / "logs/mindcraft" / run / task, tasks[task], trial=trial)
        for run, task, trial in outcomes.select("run", "task_id", "trial").rows()
    )

    assert list(frame["overall_completion_status"]) == outcomes["source_status"].to_list()
    assert list(frame["overall_raw_score"]) == outcomes["score"].fill_null(0).to_list()
    assert frame["metric_total_recipe_steps"].sum() == outcomes["total_recipe_steps"].sum()
    assert "agent_outcomes" not in frame


def test_no_outcomes_give_an_empty_frame_with_columns():
    frame = aggregate_results_to_dataframe([])

    assert frame.empty
    assert "overall_is_successful" in frame
