import json
import re
import subprocess
import sys
import threading

import pytest

import evaldf as ev
from evaldf import cognibench
from evaldf.errors import EvaldfWarning, InputError
from evaldf.llm import RunCancelledError, RunStoppedError
from tests.support.grader import grader, is_judging, tasks, verdict
from tests.support.server import completion, error

VERDICTS = ["Pass", "Fail", "Partial"] * 2


def stored(result):
    (path,) = result.folder.glob("*_evaluations.jsonl")
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def column(result, name):
    return [record[name] for record in stored(result)]


def test_a_run_structures_the_ideal_once_and_judges_each_answer(server, graded):
    assert [sum(is_judging(c) == judging for c in server.calls) for judging in (0, 1)] == [8, 6]
    assert {(c.body["temperature"], c.body["max_tokens"]) for c in server.calls} == {(0, 4096)}
    assert not any("What is" in call.prompt for call in server.calls if not is_judging(call))
    assert column(graded, "aggregated_score") == VERDICTS
    assert column(graded, "final_answer_verified") == [True, False, True] * 2
    assert column(graded, "human_review_status")[:2] == ["Not Required", "Needs Review"]
    assert (graded.total, graded.done, graded.failed, graded.flagged) == (6, 6, 0, 2)
    assert re.fullmatch(r"demo_\d{8}_\d{4}", graded.folder.name)


def test_records_have_every_key_of_the_originals(data, graded):
    original = json.loads((data / "cognibench/evaluations.jsonl").read_text().partition("\n")[0])
    counts = {"structuring_api_calls", "judging_api_calls", "total_time_seconds"}

    assert stored(graded)[0].keys() == original.keys() | counts


def test_final_results_sum_up_the_run(graded):
    final = json.loads(graded.results.read_text())

    summary, first = final["summary"], final["results"][0]
    assert summary["batch_id"] == "demo"
    assert summary["models_evaluated"] == ["heron-7b", "tern-3b", "wren-1b"]
    assert (summary["total_structuring_api_calls"], summary["total_judging_api_calls"]) == (8, 6)
    assert summary["total_evaluation_time_seconds"] == round(
        sum(column(graded, "total_time_seconds")), 2
    )
    assert first["structured_ideal_response"]["response"]["final_answer"] == "2"
    assert [each["human_evaluation"].get("model_failure") for each in first["evaluations"]] == [
        None,
        True,
        None,
    ]
    assert "task_id" not in first["evaluations"][0]["judge_evaluation"]


def test_a_run_reads_back_once_and_without_problems(graded):
    evals = ev.read("data", strict=True)

    assert evals.outcomes["score"].to_list() == [1, 0, 0.5] * 2
    assert evals.outcomes["subject"].unique().to_list() == ["Arithmetic"]
    assert evals.runs["n_expected"].to_list() == [2, 2, 2]
    assert evals.problems.is_empty()


def test_runs_in_one_minute_get_their_own_folders_and_ids(demo, graded):
    again = cognibench.run(demo, quiet=True)

    assert again.folder != graded.folder
    assert ev.read("data").outcomes["evaluation_id"].n_unique() == 12


def test_an_unusable_reply_is_asked_again(server, demo):
    server.script = lambda call: "Hm." if is_judging(call) and not call.repeat else grader(call)

    result = cognibench.run(demo, quiet=True)

    assert column(result, "aggregated_score") == VERDICTS
    assert column(result, "judging_api_calls") == [2] * 6


@pytest.mark.parametrize(
    ("judging", "reply", "cause"),
    [
        (True, '{"reason": "unsure"}', "is missing"),
        (True, verdict("Maybe"), "'Maybe'"),
        (True, completion(verdict(), finish_reason="length"), "token"),
        (True, error(400, "Too long"), "Too long"),
        (False, error(400, "Too long"), "structuring the answer failed"),
        (False, completion(None, finish_reason="length"), "structuring the answer failed"),
    ],
)
def test_a_failure_leaves_a_record_and_resuming_mends_it(server, demo, judging, reply, cause):
    def failing(call):
        return reply if is_judging(call) == judging and "{101}" in call.prompt else grader(call)

    server.script = failing
    result = cognibench.run(demo, quiet=True)

    failed = stored(result)[1]
    assert (result.failed, failed["aggregated_score"], failed["needs_human_review"]) == (
        1,
        None,
        True,
    )
    assert cause in failed["parsing_error"]
    assert (failed["judging_api_calls"] > 0) == judging
    assert ev.read(result.folder).outcomes["success"].to_list()[:3] == [True, None, False]

    server.script, before = grader, len(server.calls)
    result = cognibench.run(result.folder, resume=True, quiet=True)

    assert len(server.calls) - before == (1 if judging else 2)
    assert ev.read(result.folder).outcomes["source_status"].to_list() == VERDICTS


def test_an_unstructured_reply_is_still_judged_and_is_flagged(server, demo):
    server.script = lambda call: grader(call) if is_judging(call) else "Just prose."

    record = stored(cognibench.run(demo, quiet=True))[0]

    assert record["structured_model_response"] == {"model": "gpt-4o", "response": "Just prose."}
    assert (record["aggregated_score"], record["final_answer_verified"]) == ("Pass", None)
    assert "may not have seen the answer" in record["review_reasons"][0]


def test_text_stays_text_and_repeated_answers_are_trials(server, demo):
    (task,) = tasks(1)
    task["prompt"] = "Cafe\u0301  {correct_answer}\n\ud83d"
    task["model_responses"] = [{"model_id": "m", "response_text": "see {prompt} {{x}}"}] * 2
    demo.write_text(json.dumps([task]))

    result = cognibench.run(demo, quiet=True)

    judged = [call.prompt for call in server.calls if is_judging(call)]
    assert len(judged) == 2
    assert "Café {correct_answer} " in judged[0]
    assert "see {prompt} {{x}}" in judged[0]
    assert ev.read(result.folder).outcomes["trial"].to_list() == [1, 2]


def test_structure_only_judges_nothing_and_its_calls_are_reused(server, demo):
    result = cognibench.run(demo, structure_only=True, quiet=True)

    entries = json.loads(result.results.read_text())
    assert entries[1]["structured_model_response"]["response"]["final_answer"] == "101"
    assert not any(map(is_judging, server.calls))

    assert column(cognibench.run(demo, resume=True, quiet=True), "aggregated_score") == VERDICTS
    assert len(server.calls) == 14
    assert ev.read("data").problems.is_empty()


def test_starting_an_unfinished_run_afresh_says_how_to_resume_it(server, demo):
    unfinished = cognibench.run(demo, structure_only=True, quiet=True)

    with pytest.warns(EvaldfWarning, match=f"--resume .*{unfinished.folder.name}$"):
        cognibench.run(demo, quiet=True)


@pytest.mark.parametrize("labelled", [0, 1])
def test_a_persons_label_stays_with_its_answer_when_files_are_joined(server, labelled):
    files = {}
    for number in range(2):
        (task,) = tasks(1)
        task["model_responses"] = [{"model_id": "wren-1b", "response_text": f"Try {number}."}]
        task["human_evaluations"] = task["human_evaluations"] if number == labelled else []
        files[f"{number}.json"] = json.dumps([task]).encode()

    scores = ev.read(cognibench.run(files, quiet=True).folder).scores

    assert scores.filter(judge="human")["trial"].to_list() == [labelled + 1]


def test_a_run_can_be_stopped_from_another_thread_and_resumed(server, demo):
    demo.write_text(json.dumps(tasks(6)))
    cancel, release, seen = threading.Event(), threading.Event(), []
    server.script = lambda call: (release.wait(60) if "{7}" in call.prompt else 0, grader(call))[1]

    def watch(progress):
        seen.append(progress)
        if progress.done == 3:
            cancel.set()
            threading.Timer(1, release.set).start()

    with pytest.raises(RunCancelledError):
        cognibench.run(demo, on_progress=watch, cancel=cancel, concurrency=1, quiet=True)
    release.set()

    partial = ev.read(seen[0].folder)
    assert 3 <= partial.outcomes.height < 18
    assert "of the run's 18 evaluations" in partial.problems["message"].item()
    result = cognibench.run(seen[0].folder, resume=True, quiet=True)
    assert column(result, "aggregated_score") == VERDICTS * 3
    assert len(server.calls) == 42


def test_a_line_that_a_kill_cut_short_is_written_again(server, graded):
    (path,) = graded.folder.glob("*_evaluations.jsonl")
    path.write_bytes(path.read_bytes()[:-40])

    result = cognibench.run(graded.folder, resume=True, quiet=True)

    assert column(result, "aggregated_score") == VERDICTS
    assert len(server.calls) == 14


def test_resuming_refuses_other_settings_and_other_tasks(demo, graded):
    with pytest.raises(InputError, match="was begun with another judge_model"):
        cognibench.run(graded.folder, resume=True, judge_model="other")
    demo.write_text(json.dumps(tasks(3)))
    with pytest.raises(InputError, match="no run of these tasks"):
        cognibench.run(demo, resume=True)


def test_a_bad_key_stops_the_run_and_is_stored_nowhere(server, demo, tmp_path):
    server.api_key = "the-right-key"

    with pytest.raises(RunStoppedError, match="refused the key"):
        cognibench.run(demo, url=server.url, api_key="a-wrong-key", quiet=True)
    result = cognibench.run(demo, resume=True, api_key="the-right-key", quiet=True)

    assert column(result, "aggregated_score") == VERDICTS
    files = b"".join(path.read_bytes() for path in result.folder.iterdir())
    assert b"a-wrong-key" not in files
    assert b"the-right-key" not in files


def test_the_command_grades_the_examples(server, cli, root, tmp_path):
    config = root / "task_definitions/maths/config.yaml"

    dry = cli("cognibench", "run", "--config", config, "--dry-run", "--json")
    assert (server.calls, list(tmp_path.iterdir())) == ([], [])
    done = cli("cognibench", "run", "--config", config, "--max-tokens", 99)

    estimate = json.loads(dry.stdout)
    assert len(server.calls) == estimate["structuring_calls"] + estimate["judging_calls"] == 35
    assert server.calls[0].body["max_tokens"] == 99
    assert done.returncode == 0, done.stderr
    results = tmp_path / done.stdout.removeprefix("FINAL_RESULTS_PATH: ").strip()
    assert ev.read(results).outcomes["final_answer_verified"].sum() == 10


def test_the_command_fails_when_nothing_could_be_graded(server, cli, demo):
    server.script = lambda call: error(400, "Not today")

    done = cli("cognibench", "run", demo)

    assert done.returncode == 1
    assert "Not today" in done.stderr


def test_importing_the_package_loads_no_runner():
    code = "import sys, evaldf.cognibench; print({'httpx', 'pydantic', 'sympy'} & {*sys.modules})"

    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
