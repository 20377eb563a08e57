"""Tables as people keep them for the eye, and tables that could mislead. All are synthetic."""

import pytest

import evaldf as ev

CLEAN = {("gpt-x", "q1", True), ("gpt-x", "q2", False), ("claude-y", "q1", True)}
CLEAN |= {("claude-y", "q2", True)}
WIDE = "task,gpt-x,claude-y / q1,1,1 / q2,0,1"


def rows(evals, *columns):
    return evals.outcomes.select(columns).rows()


def said(evals, severity):
    return " ".join(evals.problems.filter(severity=severity)["message"])


@pytest.mark.parametrize(
    "table",
    [
        "model,task,correct / gpt-x,q1,1 / ,q2,0 / claude-y,q1,1 / ,q2,1",
        "task,model,correct / q1,gpt-x,1 / ,claude-y,1 / q2,gpt-x,0 / ,claude-y,1",
        "model,q1,q2 / gpt-x,1,0 / claude-y,1,1",
        ",q1,q2 / gpt-x,1,0 / claude-y,1,1",
        ",gpt-x,,claude-y, / task,correct,latency,correct,latency / q1,1,2,1,3 / q2,0,4,1,5",
        "task,gpt-x,gpt-x latency (s),claude-y / q1,1,2.5,1 / q2,0,0.5,1",
        "task,points,gpt-x,claude-y / q1,5,1,1 / q2,10,0,1",
        "task,gpt-x,claude-y,both correct,diff / q1,1,1,1,0 / q2,0,1,0,1",
        "task,answer,gpt-x,claude-y / q1,1,1,1 / q2,12,0,1",
        "task,gpt-x,claude-y / q1,✓,✔\ufe0f / q2,X,✓",
        "task,gpt-x,claude-y / q1,P,right / q2,F,right",
        "task,gpt-x,claude-y / q1,passed,passed / q2,failed: no such name,passed",
        "task,gpt-x,claude-y / q1,pass,pass / q2,partial,pass",
        "| task | gpt-x | claude-y | / |---|---|:---:| / | q1 | 1 | 1 | / | q2 | 0 | 1 |",
        f"Details,Values, / {WIDE}",
        f"{WIDE} / Accuracy,0.5,1",
        f"{WIDE} / Total correct,1,2 / Pass rate (%),50%,100%",
        f"{WIDE} / ,1,2",
        "task,gpt-x,claude-y,All / q1,1,1,1.0 / q2,0,1,0.5 / All,0.5,1.0,0.75",
        "task,gpt-x,claude-y / Average,0.5,1 / q1,1,1 / q2,0,1",
        "model,task,Correct? (1/0) / gpt-x,q1,1 / gpt-x,q2,0 / gpt-x,Total,1 / "
        "claude-y,q1,1 / claude-y,q2,1 / claude-y,Total,2",
    ],
)
def test_layouts_for_the_eye_give_the_same_attempts(read, table):
    evals = read(table)

    assert sorted(rows(evals, "model", "task_id", "success")) == sorted(CLEAN)
    assert not said(evals, "error")


def test_a_task_that_is_named_like_a_total_is_kept(read):
    evals = read("task,score / min,0.2 / sum,0.9 / max,0.4 / count,0.7")

    assert evals.outcomes["task_id"].to_list() == ["min", "sum", "max", "count"]
    assert "does not add up" in said(evals, "warning")


def test_partial_credit_scores_a_half_and_is_no_success(read):
    evals = read("task,result / a,Pass / b,Partial / c,Fail")

    assert rows(evals, "success", "score") == [(True, 1), (False, 0.5), (False, 0)]


def test_a_column_for_each_repeat_gives_trials(read):
    evals = read("model,task,run 1,run 2 / heron,q1,1,0")

    assert rows(evals, "model", "trial", "success") == [("heron", 1, True), ("heron", 2, False)]


def test_an_unknown_model_is_read_on_the_scale_of_the_known_ones(read):
    evals = read("task,gpt-x,claude-y,mine / q1,4,5,3")

    assert rows(evals, "model", "score") == [("gpt-x", 4), ("claude-y", 5), ("mine", 3)]


def test_titled_blocks_are_not_pooled_as_one_model(read):
    table = "heron, / task,correct / q1,1 / q2,0 / , / otter, / task,correct / q1,1 / q2,1"

    with pytest.raises(ev.InputError, match="repeat for each 'section'"):
        read(table)
    evals = read(table, columns={"model": "section"})
    assert evals.outcomes["model"].to_list() == ["heron", "heron", "otter", "otter"]


@pytest.mark.parametrize(
    "below", [" / task,claude-y,gpt-x / q3,0,1", " /  / model,accuracy, / a,1,"]
)
def test_a_second_table_is_not_read_under_the_first_header(read, below):
    evals = read(WIDE + below)

    assert set(rows(evals, "model", "task_id", "success")) == CLEAN
    assert "another table" in said(evals, "error")


def test_words_that_could_be_headers_start_no_second_table(read):
    evals = read("model,task,result / agent,a,pass /  / agent,b,pass / agent,c,fail")

    assert evals.outcomes["success"].to_list() == [True, True, False]


def test_a_task_column_that_names_kinds_of_question_is_for_grouping(read):
    evals = read("task,question,correct / sums,Why so?,1 / sums,How so?,0 / words,Who is?,1")

    assert evals.outcomes["task_id"].n_unique() == 3
    assert rows(evals, "task", "trial") == [("sums", 1), ("sums", 1), ("words", 1)]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("id,label,gpt-x,claude-y / 1,1,1,0 / 2,0,0,0", "answers to compare with 'label'"),
        ("task,answer,gpt-x,claude-y / a,4,4,5 / b,12,12,12", "answers to compare with 'answer'"),
        ("model,id,expected,result / a,1,yes,yes / a,2,no,no", "an answer to compare"),
        ("benchmark,gpt-x,claude-y / sums,0.86,0.85 / words,0.9,0.7", "looks like a summary"),
        ({"gpt-x": {"score": 0.8}, "claude-y": {"score": 0.7}}, "looks like a summary"),
        ("id,faithfulness,relevancy / 1,0.5,0.9 / 2,1,0.8", "--column success=THEIRS"),
        (",correct,correct / model,a,b / q1,1,1 / q2,0.5,1", "could be `success`"),
        ("model_a,model_b,winner / x,y,0 / x,y,1 / x,y,2", "seats or scores"),
        ("model_a,model_b,preference / x,y,1 / x,y,2 / x,y,5", "seats or scores"),
    ],
)
def test_what_would_give_a_wrong_figure_is_refused(read, table, cause):
    with pytest.raises(ev.InputError, match=cause):
        read(table)


@pytest.mark.parametrize(
    ("table", "doubt"),
    [
        ("task,correct / a,1 / b, / c,1", "only passes and 1 blanks"),
        ("task,correct / a, / b,", "only blanks"),
        ("task,success,correct / a,true,1 / b,true,0", "'correct' gives another"),
        ("task,passed,total / a,1,5 / b,0,5", "whatever its 'total'"),
        ("model_a,model_b,winner,count / x,y,A,70 / x,y,B,30", "whatever its 'count'"),
        ("model,prompt,task_id,ok / a,cot,1,1 / a,raw,1,0 / a,cot,2,1 / a,raw,2,0", "'prompt'"),
        ([{"task": t, "shots": n, "correct": n > 0} for t in "ab" for n in (0, 5)], "'shots'"),
        ({"accuracy": 0.9, "rows": [{"id": 1, "correct": False}]}, "states accuracy 0.9"),
        ({"rows": [{"id": 1, "correct": True}], "errors": [{"id": 2}]}, "'errors' are left out"),
    ],
)
def test_a_doubt_that_would_change_a_figure_is_a_warning(read, table, doubt):
    assert doubt in said(read(table), "warning")


def test_settings_and_a_summary_around_the_records_are_no_attempts(read):
    records = [{"id": 1, "correct": True}, {"id": 2, "correct": False}]
    wrapped = read({"config": {"model": "heron"}, "summary": {"accuracy": 50}, "rows": records})
    listed = read([{"model": "heron"}, *records, {"accuracy": 0.5}])

    assert wrapped.problems.is_empty()
    for evals in (wrapped, listed):
        assert rows(evals, "model", "success") == [("heron", True), ("heron", False)]


@pytest.mark.parametrize(
    "table", ["winner,loser,tie / x,y,false / x,y,true", "model_a,model_b,win / x,y,A / x,y,tie"]
)
def test_ties_in_other_columns(read, table):
    assert read(table).comparisons["score_a"].to_list() == [1, 0.5]
