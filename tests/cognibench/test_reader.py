import gzip
import json
import shutil

import polars as pl
import pytest

import evaldf as ev
from evaldf.errors import InputError

RUN = "synthetic_20260105_0930"


@pytest.fixture
def run(root, tmp_path):
    return shutil.copytree(root / "tests/readers/samples/cognibench" / RUN, tmp_path / RUN)


@pytest.fixture
def stored(run):
    lines = (run / "synthetic_evaluations.jsonl").read_text().splitlines()
    return [json.loads(line) for line in lines]


def write_lines(path, values):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(json.dumps(value) + "\n" for value in values))
    return path


def test_all_75_real_verdicts_are_recovered(data):
    evals = ev.read(data / "cognibench/evaluations.jsonl")

    outcomes, scores = evals.outcomes, evals.scores
    assert outcomes["status"].to_list() == ["graded"] * 75
    assert (outcomes["task_id"].n_unique(), outcomes["model"].n_unique()) == (15, 5)
    assert scores["criterion"].value_counts()["count"].to_list() == [75] * 5
    assert scores.filter(criterion="correctness_of_final_answer")["value"].sum() == 16
    assert scores["judge"].unique().to_list() == ["gpt-4o"]
    assert "75 of 75 verdicts were recovered" in evals.problems["message"][0]
    passed = (data / "cognibench/evaluations.jsonl").read_text().splitlines()
    assert outcomes["success"].to_list() == [line.count(r"\"Yes\"") == 4 for line in passed]
    assert outcomes["final_answer_verified"].null_count() == 75  # Each was compared with a blank.


def test_the_real_legacy_array_is_read(data):
    evals = ev.read(data / "cognibench/evaluations.json")

    assert evals.outcomes.select("task_id", "success").rows() == [("1", True), ("2", True)]
    assert evals.scores.filter(pl.col("criterion") != "success").height == 7
    assert ev.read(data / "cognibench").outcomes.height == 77


def test_a_run_gives_verdicts_metadata_labels_and_texts(run):
    evals = ev.read(run, strict=True)

    columns = "model", "task_id", "success", "score", "answer", "subject", "needs_review"
    assert evals.outcomes.select(columns).rows() == [
        ("heron-7b", "7", True, 1.0, "5", "Arithmetic", False),
        ("wren-1b", "7", False, 0.0, "6", "Arithmetic", True),
        ("heron-7b", "8", False, 0.5, "0.5", "Algebra", False),
        ("wren-1b", "8", False, 0.0, "2", "Algebra", False),
    ]
    assert evals.outcomes["run"].unique().to_list() == [RUN]
    labels = evals.scores.filter(judge="human", is_review=False)
    assert labels.select("model", "criterion", "value", "rationale").rows() == [
        ("heron-7b", "success", 1.0, None),
        ("wren-1b", "success", 0.0, "Wrong value"),
    ]
    assert evals.tasks["target"].to_list() == ["5", r"\frac{1}{2}"]
    assert evals.messages.height == 8
    assert evals.problems.is_empty()


@pytest.mark.parametrize(
    "name", ["", "synthetic_evaluations.jsonl", "synthetic_final_results.json"]
)
def test_a_review_decides_the_outcome_and_the_judges_verdict_is_kept(run, name):
    evals = ev.read(run / name)

    assert evals.outcomes.select("success", "review_status").row(3) == (False, "Completed")
    verdicts = evals.scores.filter(model="wren-1b", task_id="8", criterion="success")
    assert verdicts.select("judge", "rater", "value", "is_review").rows() == [
        ("owl-judge", None, 1.0, False),
        ("human", "reviewer-1", 0.0, True),
    ]


def test_an_id_that_went_through_a_data_frame_is_the_same_id(tmp_path, stored):
    path = write_lines(tmp_path / "other/a.jsonl", [stored[0] | {"task_id": 7.0}])

    assert ev.read(path).outcomes["task_id"].to_list() == ["7"]


def test_a_review_within_the_record_counts_too(tmp_path, stored):
    stored[1] |= {
        "human_review_status": "Completed",
        "human_corrected_scores": {"results_formulae": {"score": "yes"}},
    }

    evals = ev.read(write_lines(tmp_path / "other/a.jsonl", stored[1:2]))

    assert evals.outcomes["success"].to_list() == [True]


def test_reviews_of_a_later_version_are_refused(run):
    reviews = run / "synthetic_reviews.jsonl"
    reviews.write_text(reviews.read_text().replace('"version": 1', '"version": 2'))

    with pytest.raises(InputError, match=r"reviews\.jsonl: holds reviews of version 2"):
        ev.read(run, strict=True)


@pytest.mark.parametrize("change", ["formatted", "renamed", "moved", "copied", "packed", "no ids"])
def test_files_of_one_run_never_count_an_evaluation_twice(run, stored, tmp_path, change):
    final = run / "synthetic_final_results.json"
    if change == "formatted":
        (run / "synthetic_evaluations_formatted.json").write_text(json.dumps(stored, indent=2))
    elif change == "renamed":
        final.rename(run / "summary (1).json")
        (run / "synthetic_evaluations.jsonl").rename(run / "lines.jsonl")
    elif change == "moved":
        final.rename(tmp_path / "elsewhere.json")
    elif change == "copied":
        shutil.copytree(run, tmp_path / f"{RUN} copy")
    elif change == "packed":
        (run / f"{final.name}.gz").write_bytes(gzip.compress(final.read_bytes()))
    else:
        final.write_text(final.read_text().replace('"evaluation_id"', '"unused"'))

    evals = ev.read(tmp_path, strict=True)

    assert evals.outcomes["success"].to_list() == [True, False, False, False]
    assert evals.outcomes["subject"].null_count() == 0
    assert evals.scores.height == 16


def test_runs_that_reuse_ids_or_disagree_are_both_kept(tmp_path, stored):
    write_lines(tmp_path / "all/a_evaluations.jsonl", stored)
    write_lines(tmp_path / "all/b_evaluations.jsonl", [r | {"created_at": "2027"} for r in stored])
    edited = [record | {"aggregated_score": "Fail"} for record in stored]
    write_lines(tmp_path / "all/c_evaluations.jsonl", edited)

    evals = ev.read(tmp_path / "all")

    assert evals.outcomes["run"].to_list() == ["a"] * 4 + ["b"] * 4 + ["c"] * 4
    assert "both runs are kept" in evals.problems["message"].item()


@pytest.mark.parametrize("reply", ["", "I cannot say.", '{"a": {"score": "Maybe"}}', None])
def test_a_reply_without_a_verdict_is_an_error_and_not_a_failure(tmp_path, stored, reply):
    failed = {"raw_judge_output": {"raw_content": reply}, "parsed_rubric_scores": {}}
    failed |= {"aggregated_score": None, "parsing_error": "no JSON"}

    evals = ev.read(write_lines(tmp_path / "other/a.jsonl", [stored[0] | failed]))

    assert evals.outcomes.select("status", "success", "error").row(0) == ("error", None, "no JSON")


def test_a_reply_that_was_cut_short_is_no_pass(tmp_path, stored):
    reply = '{"evaluation": {"A": {"score": "Yes", "justification": "Sound."}, "B": {"sco'
    failed = {"raw_judge_output": {"raw_content": reply}, "parsed_rubric_scores": {}}

    path = write_lines(
        tmp_path / "other/a.jsonl", [stored[0] | failed | {"aggregated_score": None}]
    )

    assert ev.read(path).outcomes["success"].to_list() == [None]


def test_spellings_of_a_criterion_are_one_criterion(tmp_path, stored):
    for record, name in zip(
        stored, ["Step Order", "step_order", "StepOrder", "STEPORDER"], strict=True
    ):
        record["parsed_rubric_scores"] = {name: {"Score": "YES"}}

    scores = ev.read(write_lines(tmp_path / "other/a.jsonl", stored)).scores

    assert scores.filter(criterion="step_order", label="Yes").height == 4


def test_a_bad_record_or_file_costs_only_itself(run, stored):
    write_lines(run / "synthetic_evaluations.jsonl", [*stored[:2], [1], *stored[2:]])
    final = run / "synthetic_final_results.json"
    final.write_bytes(final.read_bytes()[:900])

    evals = ev.read(run)

    assert evals.outcomes.height == 4
    assert evals.problems.filter(severity="error")["path"].n_unique() == 2
