import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

import evaldf as ev
from evaldf import cognibench
from evaldf.cognibench import flagged, get_evaluation, save_review
from evaldf.errors import InputError
from evaldf.formats.cognibench.rubric import CRITERIA
from tests.support.grader import grader, is_judging


def first_flagged(path):
    return flagged(path)[0]["evaluation_id"]


def test_an_evaluation_comes_whole(graded):
    whole = get_evaluation("data", first_flagged("data")[5:17])

    assert (whole["prompt"], whole["model_response"]) == (
        "What is 1 + 1?",
        r"A blunder: \boxed{101}",
    )
    assert (whole["verdict"], whole["criteria"]) == ("Fail", list(CRITERIA))
    assert whole["human_evaluation"]["model_failure"] is True


def test_a_correction_decides_the_outcome_and_changes_no_other_file(graded):
    name, before = first_flagged("data"), {p: p.read_bytes() for p in graded.folder.iterdir()}

    saved = save_review(
        "data", name, reviewer="r1", scores={"rigor_and_completeness": "yes"}, comment="Fine"
    )

    assert (saved["verdict"], saved["judge_verdict"]) == ("Pass", "Fail")
    assert saved["human_corrected_scores"] == {
        CRITERIA[-1]: {"score": "Yes", "justification": "Fine"}
    }
    assert (len(flagged("data")), len(flagged("data", reviewed=True))) == (1, 2)
    assert before == {path: path.read_bytes() for path in before}
    evals = ev.read("data")
    assert evals.outcomes.filter(evaluation_id=name)["success"].item() is True
    reviews = evals.scores.filter(is_review=True)
    assert reviews.select("judge", "rater", "criterion", "value").rows() == [
        ("human", "r1", "rigor_and_completeness", 1.0),
        ("human", "r1", "success", 1.0),
    ]

    assert save_review("data", name, reviewer="r2")["verdict"] == "Fail"  # The latest stands.
    assert ev.read("data").scores.filter(is_review=True)["rater"].to_list() == ["r2"]


def test_a_review_follows_the_runs_own_rules(server, demo):
    cognibench.run(demo, partial_if_any_partial=False, quiet=True)

    saved = save_review(
        "data", first_flagged("data"), reviewer="r", scores={CRITERIA[-1]: "Partial"}
    )

    assert saved["verdict"] == "Fail"


def test_where_the_judge_failed_a_pass_needs_every_score_and_survives_resuming(server, demo):
    server.script = lambda call: "Hm." if is_judging(call) else grader(call)
    folder = cognibench.run(demo, max_asks=1, quiet=True).folder
    name = first_flagged(folder)

    for scores in ({}, {"Assumptions": "Yes"}):
        with pytest.raises(InputError, match="needs scores for Problem Understanding"):
            save_review(folder, name, reviewer="r", scores=scores)
    save_review(folder, name, reviewer="r", scores=dict.fromkeys(CRITERIA, "Partial"))
    server.script = grader
    cognibench.run(folder, resume=True, quiet=True)

    assert ev.read(folder).outcomes["score"].to_list() == [0.5, 0, 0.5, 1, 0, 0.5]


def test_a_mistaken_review_is_refused(graded):
    name = first_flagged("data")

    for wanted, scores, cause in [
        ("eval_", {}, "6 evaluations match"),
        ("nothing", {}, "no evaluation has"),
        (name, {"Style": "No"}, "not among the criteria"),
        (name, {"Assumptions": "Maybe"}, "Yes, No or Partial"),
    ]:
        with pytest.raises(InputError, match=cause):
            save_review("data", wanted, reviewer="r", scores=scores)

    assert len(flagged("data")) == 2


def test_reviews_at_once_and_after_a_cut_line_are_all_stored(graded):
    name, reviews = first_flagged("data"), graded.folder / "demo_reviews.jsonl"
    reviews.write_text('{"format": "evaldf.cog')

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: save_review("data", name, reviewer=f"r{n}"), range(8)))

    stored = [json.loads(line)["human_reviewer_id"] for line in reviews.read_text().splitlines()]
    assert sorted(stored) == [f"r{n}" for n in range(8)]


@pytest.mark.parametrize(("name", "count"), [("evaluations.jsonl", 75), ("evaluations.json", 2)])
def test_the_originals_files_can_be_reviewed(data, tmp_path, name, count):
    path = shutil.copyfile(data / "cognibench" / name, tmp_path / name)
    waiting = flagged(path)
    scores = dict.fromkeys(waiting[0]["criteria"], "Partial")

    save_review(path, waiting[0]["evaluation_id"], reviewer="r", scores=scores)

    assert (len(waiting), len(flagged(tmp_path))) == (count, count - 1)
    assert ev.read(path).outcomes["score"][0] == 0.5


def test_the_commands_list_show_confirm_and_correct(graded, cli):
    first, second = (each["evaluation_id"] for each in flagged("data"))

    assert "does not match the correct answer" in cli("cognibench", "review").stdout
    assert r"A blunder: \boxed{101}" in cli("cognibench", "show", first).stdout
    confirmed = cli("cognibench", "confirm", first, "--reviewer", "r")
    corrected = cli(
        "cognibench", "correct", second, graded.folder, "--reviewer", "r",
        "--score", f"{CRITERIA[-1]}=Partial", "--comment", "Harsh",
    )  # fmt: skip

    assert confirmed.stdout == f"{first}: Fail (the judge: Fail)\n"
    assert corrected.stdout == f"{second}: Partial (the judge: Fail)\n"
    assert flagged("data") == []


def test_an_evaluations_file_alone_gives_the_texts_and_reviews_beside_it(graded):
    (file,) = graded.folder.glob("*_evaluations.jsonl")
    first, second = cognibench.flagged(file)

    cognibench.save_review(file, first["evaluation_id"], reviewer="tester")

    assert (first["prompt"], first["final_answer"]) == ("What is 1 + 1?", "2")
    assert cognibench.flagged(file) == [second]
