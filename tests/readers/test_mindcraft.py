import gzip
import json
import os
import shutil

import polars as pl
import pytest

import evaldf as ev
from tests.support.mindcraft import write_definitions, write_experiment, write_log

BUILD = {"type": "construction", "agent_count": 2}
CRAFT = {"type": "techtree", "agent_count": 2, "target": "loom"}


def rows(frame, *columns):
    return frame.select(columns).rows()


def messages(evals, severity):
    return evals.problems.filter(severity=severity)["message"].to_list()


@pytest.mark.parametrize("bare", [False, True])
@pytest.mark.parametrize(
    ("message", "status", "success", "score"),
    [
        ("Task ended with score : 1", "SUCCESS", True, 1.0),
        ("Task ended with score: 1.0", "SUCCESS", True, 1.0),
        ("Task ended in score: 1", "SUCCESS", True, 1.0),
        ("Task ended with score : 0.8", "FAILED_PARTIAL_SCORE", False, 0.8),
        ("Task ended with score : 17.5", "FAILED_PARTIAL_SCORE", False, 0.175),
        ("Task ended with score : 1e-7", "FAILED_PARTIAL_SCORE", False, 1e-7),
        ("Task ended with score : 100", "SUCCESS", True, 1.0),
        ("Task ended with score : 0", "FAILED_SCORE_ZERO", False, 0.0),
        ("Task ended with score : NaN", "NO_SCORE_LOGGED", False, None),
        ("Task ended with score : 250", "LOG_FILE_ERROR", None, None),
        ("Task ended with score : -1", "LOG_FILE_ERROR", None, None),
        ("Task successful ended with code : 2", "SUCCESS", True, 1.0),
        ("Task ended with code : 2", "SUCCESS", True, 1.0),
        ("Task timeout reached ended with code : 4", "TIMED_OUT", False, None),
        ("No other agents found ended with code : 3", "FAILED_SCORE_ZERO", False, 0.0),
        ("Task successful", "SUCCESS", True, 1.0),
        ("Task timeout reached", "TIMED_OUT", False, None),
        ("Task completed", "SUCCESS", True, 1.0),
        ("Task completed, exiting", "SUCCESS", True, 1.0),
        ("Task unsuccessful: Timeout reached", "TIMED_OUT", False, None),
        ("Task unsuccessful: Agent ended goal", "FAILED_SCORE_ZERO", False, 0.0),
        ("Task unsuccessful: Agent ended conversation", "FAILED_SCORE_ZERO", False, 0.0),
        ("Bot disconnected! Killing agent process.", "NO_SCORE_LOGGED", False, None),
        ("Code output: Task ended with score : 1", "NO_SCORE_LOGGED", False, None),
        ("Task completed halfway, so keep going", "NO_SCORE_LOGGED", False, None),
    ],
)
def test_every_outcome_message_in_both_log_shapes(tmp_path, bare, message, status, success, score):
    write_log(tmp_path / "exp/task/Andy_0_0.json", message, "Agent process restarted.", bare=bare)

    outcomes = ev.read(tmp_path).outcomes

    assert rows(outcomes, "source_status", "success", "score") == [(status, success, score)]


def test_an_agent_cannot_claim_its_own_success(tmp_path):
    path = tmp_path / "Andy_0_0.json"
    path.write_text(json.dumps([{"role": "assistant", "content": "Task ended with score : 1"}]))

    assert ev.read(path).outcomes["source_status"].to_list() == ["NO_SCORE_LOGGED"]


def test_an_attempt_takes_the_best_score_and_first_status_of_its_agents(tmp_path):
    exp = tmp_path / "exp"
    write_log(exp / "a/Andy_0_0.json", "Task ended with score : 1", score=0)
    write_log(exp / "a/Jill_0_0.json", "Task timeout reached")
    write_log(exp / "b/Andy_0_0.json", score=0.5)
    write_log(exp / "b/Jill_0_0.json", "Task timeout reached")
    write_log(exp / "c/Andy_0_0.json", score=0)
    write_log(exp / "c/Jill_0_0.json").write_text("{")
    write_log(exp / "d/Andy_0_0.json")
    write_log(exp / "d/Jill_0_0.json").write_bytes(b"\x00\xff\x01")
    (exp / "e").mkdir()

    evals = ev.read(exp)

    assert rows(evals.outcomes, "source_status", "status", "success", "score") == [
        ("SUCCESS", "graded", True, 1.0),
        ("TIMED_OUT", "no_answer", False, 0.5),
        ("FAILED_SCORE_ZERO", "graded", False, 0.0),
        ("LOG_FILE_ERROR", "error", None, None),
        ("NO_SCORE_LOGGED", "unfinished", None, None),
    ]
    assert rows(evals.scores.filter(task_id="b"), "rater", "value", "label") == [
        ("Andy", 0.5, "FAILED_PARTIAL_SCORE"),
        ("Jill", None, "TIMED_OUT"),
    ]
    broken = evals.problems.filter(severity="error")["path"].to_list()
    assert broken == [str(exp / "c/Jill_0_0.json"), str(exp / "d/Jill_0_0.json")]


def test_repeats_are_trials_in_order_of_server_and_repeat(tmp_path):
    for name, score in {"1_0": 0.4, "0_10": 0.3, "0_2": 0.2}.items():
        write_log(tmp_path / f"exp/task/Andy_{name}.json", score=score)

    assert rows(ev.read(tmp_path).outcomes, "trial", "score") == [(1, 0.2), (2, 0.3), (3, 0.4)]


@pytest.fixture
def mixed(tmp_path):
    write_definitions(tmp_path / "tasks.json", hut=BUILD, well=BUILD, loom=CRAFT)
    return write_experiment(tmp_path / "exp", {"hut": [100, 40], "well": [1], "loom": [1]})


def test_one_is_one_percent_for_construction_only(mixed):
    outcomes = ev.read(mixed.parent).outcomes

    assert rows(outcomes, "task_id", "score", "success") == [
        ("hut", 1.0, True),
        ("hut", 0.4, False),
        ("loom", 1.0, True),
        ("well", 0.01, False),
    ]


def test_a_task_read_alone_keeps_its_experiments_scale(mixed):
    evals = ev.read(mixed / "well", task_definitions=mixed.parent / "tasks.json")

    assert rows(evals.outcomes, "run", "task_id", "score") == [("exp", "well", 0.01)]


def test_percent_without_definitions_is_reported_as_a_guess(mixed):
    evals = ev.read(mixed)

    assert evals.outcomes.filter(task_id="well")["score"].item() == 0.01
    assert any("read as 1%" in message for message in messages(evals, "warning"))


def test_mixed_task_types_keep_their_scores_without_definitions(root, tmp_path):
    shutil.copytree(root / "logs/mindcraft", tmp_path / "logs")

    alone, defined = ev.read(tmp_path / "logs"), ev.read(root / "logs/mindcraft")

    assert alone.outcomes["task_type"].count() == 0
    assert rows(alone.outcomes, "task_id", "score") == rows(defined.outcomes, "task_id", "score")
    assert any("score only 0 or 1" in message for message in messages(alone, "warning"))


@pytest.mark.parametrize(("scale", "expected"), [(None, 1.0), (100, 0.01)])
def test_score_scale_settles_a_construction_score_of_one(tmp_path, scale, expected):
    write_definitions(tmp_path / "tasks.json", well=BUILD, loom=CRAFT)
    write_experiment(tmp_path / "exp", {"well": [1], "loom": [1]})

    outcomes = ev.read(tmp_path, score_scale=scale).outcomes

    assert rows(outcomes, "task_id", "score") == [("loom", 1.0), ("well", expected)]


def test_the_model_comes_from_the_argument_the_settings_or_the_folder(tmp_path):
    write_experiment(tmp_path / "named", {"t": [1]}, model="org/heron")
    write_experiment(tmp_path / "older", {"t": [1]})
    (tmp_path / "older/results.txt").write_text("total: 1\nmodel: otter\n")
    write_experiment(tmp_path / "unnamed", {"t": [1]})

    assert ev.read(tmp_path).outcomes["model"].to_list() == ["org/heron", "otter", "unnamed"]
    assert set(ev.read(tmp_path, model="mine").messages["model"]) == {"mine"}


def test_settings_are_never_evaluated(tmp_path):
    exp = write_experiment(tmp_path / "exp", {"t": [1]})
    (exp / "results.txt").write_text(f"{{'model': open({str(tmp_path / 'ran')!r}, 'w')}}")

    evals = ev.read(exp)

    assert not (tmp_path / "ran").exists()
    assert evals.outcomes["model"].to_list() == ["exp"]
    assert str(exp / "results.txt") in evals.problems["path"].to_list()


def test_an_experiment_that_has_not_started_is_still_a_run(tmp_path):
    (tmp_path / "exp").mkdir()
    write_experiment(tmp_path / "exp", {}, model="heron", api_key="hidden")

    runs = ev.read(tmp_path).runs

    assert rows(runs, "run", "model") == [("exp", "heron")]
    assert "hidden" not in runs["settings"].item()


def test_older_s3_folders_are_repeats_unless_the_number_belongs_to_the_id(tmp_path):
    write_definitions(tmp_path / "tasks.json", loom_depth_1=CRAFT, bed_2=CRAFT)
    for folder, score in {"loom_depth_1_0": 1, "loom_depth_1_1": 0, "bed_2": 1}.items():
        write_log(tmp_path / "exp" / folder / "Andy_0.json", score=score)
        write_log(tmp_path / "exp" / folder / "Jill_0.json")
    expected = [("bed_2", 1, True), ("loom_depth_1", 1, True), ("loom_depth_1", 2, False)]

    assert rows(ev.read(tmp_path).outcomes, "task_id", "trial", "success") == expected
    assert any("taken for a repeat" in m for m in messages(ev.read(tmp_path / "exp"), "warning"))


def test_bots_profiles_and_analysis_results_are_not_attempts(tmp_path):
    exp = write_experiment(tmp_path / "cooking/heron/tests/exp", {"t": [1]}, model="heron")
    write_log(exp / "bots/Andy_0/memory.json", score=1)
    write_log(exp / "bots/Andy_0/histories/today.json", bare=True)
    (exp.parent / "analysis_results").mkdir()
    (exp.parent / "analysis_results/totals.csv").write_text("model,success\nheron,1\n")
    (tmp_path / "Andy_0.json").write_text('{"name": "Andy_0", "model": "heron"}')

    evals = ev.read(tmp_path, strict=True)

    assert rows(evals.outcomes, "run", "task_id") == [("exp", "t")]


def test_numbered_agents_and_names_with_underscores_are_one_team(tmp_path):
    exp = write_experiment(tmp_path / "exp", {"a": [0]}, model="heron")
    write_log(exp / "b/agent_0.json", score=0)
    write_log(exp / "b/agent_1.json", score=1)
    write_log(exp / "c/red_bot_0_0.json", score=1)
    write_log(exp / "c/blue_bot_0_0.json")

    outcomes = ev.read(exp).outcomes

    assert rows(outcomes, "task_id", "success") == [("a", False), ("b", True), ("c", True)]


def test_other_results_named_like_logs_go_to_their_own_reader(tmp_path, root):
    (tmp_path / "old").mkdir()
    shutil.copy(root / "logs/eqbench/synthetic_runs.json", tmp_path / "old/runs_2025_10.json")

    assert set(ev.read(tmp_path, strict=True).outcomes["benchmark"]) == {"eqbench3"}


@pytest.mark.parametrize("where", [".", "t", "t/Andy_0_0.json", "../exp"])
def test_relative_paths_keep_the_names(tmp_path, monkeypatch, where):
    monkeypatch.chdir(write_experiment(tmp_path / "exp", {"t": [1]}, model="heron"))

    assert rows(ev.read(where).outcomes, "run", "model", "task_id") == [("exp", "heron", "t")]


@pytest.mark.parametrize(
    "save",
    [gzip.compress, lambda b: b"\xef\xbb\xbf" + b, lambda b: b.decode().encode("utf-16")],
    ids=["gzip", "bom", "utf-16"],
)
def test_logs_and_definitions_read_the_same_however_saved(mixed, save):
    clean = ev.read(mixed.parent)
    expected = clean.outcomes, clean.messages
    for path in mixed.parent.rglob("*.json"):
        path.write_bytes(save(path.read_bytes()))

    saved = ev.read(mixed.parent, strict=True)

    assert saved.outcomes.equals(expected[0])
    assert saved.messages.equals(expected[1])


def test_a_long_log_is_read_to_its_end(tmp_path):
    path = write_log(tmp_path / "exp/t/Andy_0_0.json", "x" * 200_000, score=1)

    assert ev.read(path).outcomes["success"].item()


def test_a_repeated_start_marks_logs_as_maybe_stale(tmp_path):
    for task, started in {"a": 1e12, "b": 1e12, "c": 2e12}.items():
        write_log(tmp_path / "exp" / task / "Andy_0_0.json", score=1, started=started)
    write_log(tmp_path / "exp/c/Jill_0_0.json", started=2e12)

    evals = ev.read(tmp_path)

    assert evals.outcomes["maybe_stale"].to_list() == [True, True, False]
    assert any("stale" in message for message in messages(evals, "warning"))


def test_conflicting_definitions_give_way_to_the_file_that_the_settings_name(tmp_path):
    write_definitions(tmp_path / "defs/train/2.json", t={**CRAFT, "depth": 1})
    write_definitions(tmp_path / "defs/test/2.json", t={**CRAFT, "depth": 2})
    write_experiment(tmp_path / "a", {"t": [1], "u": [0]}, "m", task_path="tasks/test/2.json")
    write_experiment(tmp_path / "b", {"t": [1]}, "m")

    evals = ev.read([tmp_path / "a", tmp_path / "b"], task_definitions=tmp_path / "defs")

    expected = [("a", "techtree", 2), ("a", None, None), ("b", "techtree", None)]
    assert rows(evals.outcomes, "run", "task_type", "depth") == expected
    undefined, conflict = messages(evals, "warning")
    assert "no task definition for u" in undefined
    assert "conflicts" in conflict


def test_a_definition_typed_by_a_person_gives_the_same_facts(tmp_path):
    typed = {"type": " Construction", "agent_count": "2", "difficulty_metrics": {"rooms": "3"}}
    write_definitions(tmp_path / "tasks.json", hut=typed)
    write_experiment(tmp_path / "exp", {"hut": [50]})

    facts = rows(ev.read(tmp_path).outcomes, "task_type", "agent_count", "rooms", "score")

    assert facts == [("construction", 2, 3, 0.5)]


def test_a_damaged_task_file_is_named(mixed):
    (broken := mixed.parent / "tasks.json").write_text('{"hut": {"type"')

    problems = ev.read(mixed, task_definitions=broken).problems

    assert problems.filter(severity="error")["path"].to_list() == [str(broken)]


def test_a_deleted_log_is_a_problem_when_messages_load(mixed):
    evals = ev.read(mixed.parent)
    os.remove(mixed / "loom/Jill_0_0.json")

    with pytest.warns(ev.EvaldfWarning, match="Jill_0_0.json"):
        assert evals.messages.height == 11
    assert evals.problems.height == 1


def test_real_flat_experiments(data):
    evals = ev.read(data / "mindcraft/flat", strict=True)

    assert (evals.scores.height, evals.outcomes.height, evals.runs.height) == (15, 8, 4)
    assert set(rows(evals.outcomes, "source_status", "score", "task_type")) == {
        ("NO_SCORE_LOGGED", None, "techtree")
    }


@pytest.mark.parametrize("name", ["memory.json", "history.json"])
def test_real_single_logs_keep_every_turn(data, name):
    path = data / "mindcraft/single_logs" / name
    log = json.loads(path.read_text())

    contents = ev.read(path).messages["content"].to_list()

    assert contents == [
        turn["content"] for turn in (log if isinstance(log, list) else log["turns"])
    ]


def test_facts_of_every_real_definition_come_from_its_content(data, tmp_path):
    files = sorted((data / "mindcraft/task_definitions").rglob("*.json"))
    frames = []
    for number, file in enumerate(files):
        tasks = json.loads(file.read_text())
        exp = write_experiment(tmp_path / f"exp{number}", {task: [1] for task in tasks})
        evals = ev.read(exp, task_definitions=file)
        assert evals.problems.is_empty()
        for task_id, kind, depth in rows(evals.outcomes, "task_id", "task_type", "depth"):
            assert (kind, depth) == (tasks[task_id].get("type"), tasks[task_id].get("depth"))
        frames.append(evals.outcomes)
    outcomes = pl.concat(frames, how="diagonal")

    # Counted from the files' `blocked_actions` and `blocked_access_to_recipe`.
    plans = outcomes.filter(task_type="techtree")["plan"].value_counts()
    assert dict(plans.rows()) == {"full_plan": 139, "partial_plan": 116, "no_plan": 94}
    blocked = outcomes.filter(task_type="cooking")["num_blocked_agents"].value_counts()
    assert dict(blocked.rows()) == {0: 45, 1: 22, 2: 11}
    kitchen = outcomes.filter(task_id="multiagent_cooking_bread_golden_apple_hells_kitchen")
    assert rows(kitchen, "target_items", "total_recipe_steps") == [(["bread", "golden_apple"], 4)]


@pytest.mark.parametrize(
    "column", ["task_type", "depth", "plan", "agent_count", "num_blocked_agents", "target_items"]
)
def test_each_breakdown_is_one_call(root, column):
    outcomes = ev.read(root / "logs/mindcraft").outcomes
    graded = {}
    for value, success in rows(outcomes.drop_nulls(["success", column]), column, "success"):
        for each in value if isinstance(value, list) else [value]:
            graded.setdefault(each, []).append(success)

    rates = ev.success_rate(outcomes, by=column).drop_nulls(column)

    expected = {value: sum(marks) / len(marks) for value, marks in graded.items()}
    assert len(expected) > 1
    assert dict(rows(rates, column, "success_rate")) == pytest.approx(expected)
