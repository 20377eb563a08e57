import gzip
import json

import polars as pl
import pytest

import evaldf as ev
from evaldf.eqbench import rubric_score
from evaldf.errors import InputError

RUN = "0000aaaa_synthetic_heron"


@pytest.fixture
def runs(root):
    return json.loads((root / "tests/readers/samples/eqbench/eqbench3_runs.json").read_text())


@pytest.fixture
def elo(root):
    return json.loads(
        (root / "tests/readers/samples/eqbench/elo_results_eqbench3.json").read_text()
    )


@pytest.fixture
def read(tmp_path):
    def write_and_read(**documents):
        for name, document in documents.items():
            (tmp_path / f"{name}.json").write_text(json.dumps(document))
        return ev.read(tmp_path)

    return write_and_read


def stored(elo):
    return elo["__metadata__"]["global_pairwise_comparisons"]


def test_the_official_ladder_has_its_published_figures(data):
    evals = ev.read(data / "eqbench/canonical_leaderboard_elo_results.json.gz")
    verdicts = evals.comparisons

    assert verdicts.height == 6452
    assert verdicts["score_a"].null_count() == verdicts["error"].count() == 90
    assert len({*verdicts["model_a"], *verdicts["model_b"]}) == 27
    assert verdicts["task_id"].n_unique() == 45
    assert verdicts["score_a"].mean() == pytest.approx(0.5531, abs=5e-5)
    assert verdicts["seated"].all()
    assert evals.problems.is_empty()


def test_a_real_runs_file_has_its_published_figures(data):
    evals = ev.read(data / "eqbench/eqbench3_runs.json")

    scored = rubric_score(evals.outcomes).drop_nulls("rubric_score")

    assert (evals.outcomes.height, evals.runs.height) == (143, 6)
    assert scored.drop("model").rows() == [
        ("95c6cd66_alice-emotional-support", 15.71, 78.55, 43, 2)
    ]
    assert evals.outcomes["success"].count() == evals.outcomes["seconds"].count() == 0
    assert evals.scores["criterion"].n_unique() == 22
    assert evals.problems.is_empty()


def test_every_task_is_an_outcome_and_style_is_not_averaged_in(read, runs):
    evals = read(runs=runs)

    assert evals.outcomes.select("task_id", "status", "score", "task_type").rows() == [
        ("1", "graded", 13.0, "role-play"),
        ("2", "error", None, "role-play"),
        ("201", "unfinished", None, "drafting"),
        ("401", "graded", 17.0, "analysis"),
    ]
    assert evals.scores.filter(criterion="warmth")["value"].to_list() == [20.0]


def test_time_and_cost_are_the_tested_models_own(read, runs):
    spent = read(runs=runs).outcomes.select("input_tokens", "output_tokens", "cost", "seconds")

    assert spent.row(0) == (120, 40, 0.002, 1.5)
    assert spent.row(3) == (None, None, None, None)


def test_the_debrief_ends_the_transcript(read, runs):
    messages = read(runs=runs).messages.filter(task_id="1")

    assert messages.select("turn", "role", "content").rows()[2:] == [
        (3, "user", "Look back."),
        (4, "assistant", "A synthetic debrief."),
    ]


def test_a_stated_average_that_the_tasks_contradict_is_reported(read, runs):
    runs[RUN]["results"]["average_rubric_score"] = 18.2

    assert "18.2, but its tasks give 15.0" in read(runs=runs).problems["message"].item()


@pytest.mark.parametrize("mark", [45, -1, "high", True])
def test_a_mark_off_the_scale_never_becomes_a_score(read, runs, mark):
    runs[RUN]["scenario_tasks"]["1"]["1"]["rubric_scores"]["pragmatic_ei"] = mark

    evals = read(runs=runs)

    assert evals.outcomes.select("status", "score").row(0) == ("error", None)
    assert evals.scores.filter(criterion="pragmatic_ei")["value"].item() is None
    assert "pragmatic_ei" in evals.problems["message"][0]


def test_a_damaged_task_or_run_costs_only_itself(read, runs):
    runs[RUN]["scenario_tasks"]["1"]["2"] = "lost"

    evals = read(runs={**runs, "other": [1], "__metadata__": {}})

    assert evals.outcomes["status"].to_list() == ["graded", "error", "unfinished", "graded"]
    assert evals.problems["severity"].to_list() == ["error", "error"]


def test_values_that_another_tool_respelled_are_understood(read, runs, elo):
    runs[RUN].update(evaldf_format="1", tasks_requested=4.0)
    before = read(runs=runs).outcomes["status"].to_list()
    for tasks in runs[RUN]["scenario_tasks"].values():
        for task in tasks.values():
            task["status"] = f" {task['status'].upper()} "
    stored(elo)[0]["test_model_avg_response_length"] = "901"

    evals = read(runs=runs, elo=elo)

    assert evals.outcomes["status"].to_list() == before
    assert evals.runs.filter(run=RUN)["n_expected"].item() == 4
    assert evals.comparisons["length_a"][0] == 901


def test_a_newer_format_is_refused(read, runs):
    runs[RUN]["evaldf_format"] = 2

    with pytest.raises(InputError, match="newer evaldf"):
        read(runs=runs)


def test_comparisons_are_by_seat_with_margins_from_the_judges_reply(read, elo):
    stored(elo)[0].update(plus_for_test=0, plus_for_other=30)

    verdicts = read(elo=elo).comparisons

    assert verdicts.select("model_a", "trial", "margin", "score_a", "length_a").rows() == [
        ("synthetic/heron", 1, 2.0, 1.0, 900.0),
        ("synthetic/wren", 1, -5.0, 0.0, 400.0),
        ("synthetic/heron", 1, -1.0, 0.0, 900.0),
        ("synthetic/wren", 1, None, None, None),
    ]


def test_stored_counts_serve_where_the_reply_was_not_kept(read, elo):
    stored(elo)[1].update(judge_response=None, plus_for_test=7, plus_for_other=3)

    assert read(elo=elo).comparisons["margin"][1] == -4


def test_a_reply_that_names_no_winner_is_not_a_draw(read, elo):
    stored(elo)[0]["judge_response"] = {"reason": "unsure"}

    evals = read(elo=elo)

    assert evals.comparisons["score_a"][0] is None
    assert "comparison 1 counts as failed" in evals.problems["message"].item()


def test_a_verdict_in_both_a_local_and_a_leaderboard_file_counts_once(read, elo):
    merged = {"__metadata__": {"global_pairwise_comparisons": stored(elo)[2:]}}

    evals = read(elo_results=elo, leaderboard_elo=merged, elo_notes=[{"model": "m", "score": 1}])

    assert evals.comparisons["margin"].to_list() == [-1, None, 2, -5]
    assert evals.problems.filter(pl.col("message").str.contains("2 comparisons")).height == 1


def test_a_copy_under_any_name_counts_once_but_repeats_within_a_file_all_count(read, elo):
    stored(elo).append(stored(elo)[0])

    assert read(mine=elo, theirs=elo).comparisons.height == 5


def test_a_compressed_runs_file_reads_alike(tmp_path, runs):
    (tmp_path / "runs.json.gz").write_bytes(gzip.compress(json.dumps(runs).encode()))

    assert rubric_score(ev.read(tmp_path).outcomes.lazy())["rubric_score"].to_list() == [15.0]
