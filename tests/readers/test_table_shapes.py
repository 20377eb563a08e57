"""What is made of a table's columns. Tables that are written here are synthetic."""

import json

import polars as pl
import pytest

import evaldf as ev


@pytest.fixture
def read(tmp_path):
    def read_lines(lines, name="mine.csv", **options):
        (path := tmp_path / "quiz" / name).parent.mkdir(exist_ok=True)
        path.write_text(lines.replace(" / ", "\n") + "\n")
        return ev.read(path, **options)

    return read_lines


def rows(evals, *columns):
    return evals.outcomes.select(columns).rows()


def said(evals, severity):
    return " ".join(evals.problems.filter(severity=severity)["message"])


def test_a_table_takes_missing_names_from_its_folder_file_and_rows(read):
    evals = read("passed / yes / no")

    assert rows(evals, "benchmark", "run", "model", "task_id", "trial", "success") == [
        ("quiz", "mine", "mine", "1", 1, True),
        ("quiz", "mine", "mine", "2", 1, False),
    ]
    assert evals.runs.select("model", "format").rows() == [("mine", "table")]


def test_prompts_pair_models_when_ids_only_count_rows(read):
    evals = read("id,model,question,correct / 1,a,Why so?,1 / 2,a,How so?,0 / 3,b,Why so?,0")

    first, second, third = evals.outcomes["task_id"]
    assert first == third != second
    assert evals.tasks["prompt"].to_list() == ["Why so?", "How so?"]


def test_identical_rows_all_count_as_trials(read):
    evals = read("model,task,correct / a,q,1 / a,q,1 / b,q,0 / a,q,0")

    assert rows(evals, "model", "trial") == [("a", 1), ("a", 2), ("b", 1), ("a", 3)]


def test_trials_count_from_one(read):
    assert rows(read("model,task,epoch,score / a,q,1,1 / a,q,0,0"), "trial") == [(2,), (1,)]


def test_ids_that_restart_in_each_dataset_are_not_trials(read):
    evals = read("model,dataset,id,correct / a,x,1,1 / a,x,2,1 / a,y,1,0 / a,y,2,0")

    assert rows(evals, "benchmark", "trial") == [("x", 1), ("x", 1), ("y", 1), ("y", 1)]


def test_repeats_that_a_column_explains_are_pointed_out(read):
    evals = read("model,style,id,correct / a,x,1,1 / a,x,2,1 / a,y,1,0 / a,y,2,0")

    assert "--column run=style" in said(evals, "warning")


@pytest.mark.parametrize(
    ("scores", "scale", "expected"),
    [
        (("1", "0"), None, [(True, 1.0), (False, 0.0)]),
        (("1", "0.5"), None, [(None, 1.0), (None, 0.5)]),
        (("100", "0"), None, [(None, 100.0), (None, 0.0)]),
        (("100", "0"), 100, [(True, 1.0), (False, 0.0)]),
        (("85%", "40"), 100, [(None, 0.85), (None, 0.4)]),
    ],
)
def test_only_scores_of_zero_and_one_are_verdicts(read, scores, scale, expected):
    evals = read("model,task,score / a,q1,{} / a,q2,{}".format(*scores), score_scale=scale)

    assert rows(evals, "success", "score") == expected


def test_attempts_that_were_never_graded_are_not_failures(read):
    evals = read(
        "model,task,status,correct,error / a,1,completed,1, / a,2,failed,0, / a,3,error,0,boom"
        " / a,4,timeout,, / a,5,,,boom / a,6,,skipped, / a,7,truncated,0,"
    )

    assert rows(evals, "status", "success") == [
        ("graded", True),
        ("graded", False),
        ("error", None),
        ("no_answer", False),
        ("error", None),
        ("unfinished", None),
        ("truncated", None),
    ]


def test_a_column_of_correct_answers_is_no_verdict(read):
    evals = read("model,task,correct,score / a,q1,12,1 / a,q2,1,0 / a,q3,0,1")

    assert rows(evals, "success", "correct") == [(True, 12), (False, 1), (True, 0)]


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ("model,task,correct,passed / a,q,1,0", {}, "'correct', 'passed' could be `success`"),
        ("model,task,score,score / a,q,1,0", {}, "could be `score`"),
        ("model,task,f1,accuracy / a,q,.5,.2", {}, "--column score=THEIRS"),
        ("model,task,goodness / a,q,3", {}, "--column success=.*'model', 'task', 'goodness'"),
        ("model,task,score / a,q,1", {"columns": {"score": "nope"}}, "no column 'nope'.*'score'"),
        ("model,task,score / a,q,1", {"columns": {"nope": "score"}}, "NAME is one of .*task_id"),
        ("model,accuracy / a,0.71 / b,0.64", {}, "looks like a summary"),
        ("model,task,score / a,q1,85% / a,q2,40", {}, "--score-scale"),
        ("model,success_rate,ci_low,ci_high / a,.5,.4,.6", {}, "estimates"),
        ("step,loss,lr / 1,0.9,0.01 / 2,0.8,0.01", {}, "no verdicts or scores"),
        ("height,width,kind / 5.1,3.5,x / 4.9,3.0,y", {}, "no column that is plainly"),
        ("id,question,answer,level / 1,Why so?,4,2", {}, "no verdicts or scores"),
        ("model,task,score", {}, "has no rows"),
    ],
)
def test_a_table_that_is_unclear_gets_a_message_and_no_figures(read, table, options, message):
    with pytest.raises(ev.InputError, match=rf"mine\.csv.*{message}"):
        read(table, **options)


def test_columns_settle_what_names_do_not(read):
    evals = read(
        "Bot,Frage,correct,Gut / a,wie so,0,ja",
        columns={"model": "bot", "task_id": "Frage", "success": "Gut"},
    )

    assert rows(evals, "model", "task_id", "success", "correct") == [("a", "wie so", True, 0)]


def test_extra_columns_are_typed_and_never_clash(read):
    evals = read("model,task,score,path,code,hard,weight / a,q,1,x/y,007,TRUE,0.5")

    assert rows(evals, "meta_path", "code", "hard", "weight") == [("x/y", "007", True, 0.5)]


def test_nested_and_mixed_json_values_become_columns(read):
    records = [
        {"model": "a", "id": 1, "score": 0.5, "meta": {"level": 3}, "tags": ["x"]},
        {"model": "a", "id": 2.0, "score": True, "meta": {"level": "hard"}},
        {"model": "a", "id": "3", "score": "25%", "meta": None, "tags": []},
    ]

    assert rows(read(json.dumps(records), "a.json"), "task_id", "score", "meta_level", "tags") == [
        ("1", 0.5, "3", ["x"]),
        ("2", 1.0, "hard", None),
        ("3", 0.25, None, []),
    ]


@pytest.mark.parametrize(
    "document",
    [
        {"model": "a", "accuracy": 1.0, "results": [{"id": "q", "correct": True}]},
        {"a": [{"id": "q", "correct": True}], "b": [{"id": "q", "correct": False}]},
        {"q": {"model": "a", "correct": True}},
    ],
)
def test_records_are_found_inside_a_wrapper(read, document):
    evals = read(json.dumps(document), "t.json")

    assert rows(evals, "model", "task_id", "success")[0] == ("a", "q", True)


def test_several_judges_mark_one_attempt(read):
    evals = read("model,task,judge,correct / a,1,j,1 / a,1,k,0 / a,2,j,1 / a,2,k,1")

    assert rows(evals, "trial", "success", "score") == [(1, None, 0.5), (1, None, 1.0)]
    assert evals.scores.select("task_id", "judge", "criterion", "value").rows() == [
        ("1", "j", "success", 1.0),
        ("1", "k", "success", 0.0),
        ("2", "j", "success", 1.0),
        ("2", "k", "success", 1.0),
    ]


def test_unlike_criteria_are_not_averaged(read):
    evals = read("model,task,metric,value / a,1,bleu,0.3 / a,1,length,250")

    assert rows(evals, "status", "score") == [("graded", None)]
    assert evals.scores.select("criterion", "value").rows() == [("bleu", 0.3), ("length", 250)]


def test_a_wide_table_keeps_other_columns_for_grouping(read):
    evals = read("id,difficulty,is_hard,ours,theirs,average / q1,1,0,1,timeout,1 / q2,0,1,0,1,.5")

    assert rows(evals, "model", "task_id", "difficulty", "status", "success") == [
        ("ours", "q1", 1, "graded", True),
        ("ours", "q2", 0, "graded", False),
        ("theirs", "q1", 1, "no_answer", False),
        ("theirs", "q2", 0, "graded", True),
    ]


@pytest.mark.parametrize(
    ("table", "options"),
    [
        ("question,heron,otter / q1,7,9.5", {}),
        ("id,heron,otter / q1,7,9.5", {}),
        (",heron,otter / q1,7,9.5", {}),
        ("task,heron,otter,wren / q1,7,9.5,3", {"columns": {"models": "heron, otter"}}),
    ],
)
def test_a_wide_table_of_ratings(read, table, options):
    assert rows(read(table, **options), "model", "task_id", "score", "success") == [
        ("heron", "q1", 7, None),
        ("otter", "q1", 9.5, None),
    ]


def test_models_whose_names_differ_only_in_case_are_pointed_out(read):
    assert "'Heron', 'heron'" in said(read("model,score / Heron,1 / heron,0"), "warning")


def test_real_wide_table(data):
    path = data / "tables" / "tool_use_wide.csv"
    outcomes = ev.read(path).outcomes

    assert (outcomes["model"].n_unique(), outcomes["task_id"].n_unique()) == (9, 20)
    means = dict(outcomes.group_by("model").agg(pl.col("success").mean()).rows())
    assert means == pytest.approx(pl.read_csv(path).mean().row(0, named=True))


def test_real_labelled_solutions_are_results_and_bare_problems_are_not(data):
    evals = ev.read(data / "math")

    correct = evals.outcomes.group_by("model", maintain_order=True).agg(pl.col("success").sum())
    assert correct["success"].to_list() == [286, 515, 458, 742]
    assert evals.outcomes.height == 5276
    assert set(evals.problems["severity"]) == {"info"}


def test_real_tables_of_other_things_give_no_benchmark_and_no_error(data):
    evals = ev.read([data / "sources.tsv", data / "llmfao"], strict=True)

    assert evals.outcomes.is_empty()
    assert "'repository'" in said(evals, "info")
    assert "'algorithm', 'item', 'score'" in said(evals, "warning")
