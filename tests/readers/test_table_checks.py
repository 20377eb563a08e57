"""A table that may mean something else says so, and a plain one does not. All are synthetic."""

import random

import pandas as pd
import polars as pl
import pytest

import evaldf as ev

WIDE = "question,gpt-4o,claude-3 / q1,1,0 / q2,0,0 / q3,1,1"


def warned(evals):
    return " ".join(evals.problems.filter(pl.col("severity") != "info")["message"])


def passes(evals):
    return dict(evals.outcomes.group_by("model").agg(pl.col("success").sum()).rows())


@pytest.mark.parametrize(
    ("table", "warning"),
    [
        ("id,success,judge_correct / 1,true,false / 2,true,true", "success=judge_correct"),
        ("id,status,match / 1,success,0 / 2,success,1 / 3,failed,", "success=match"),
        ("id,correct,correct_ft / 1,1,0 / 2,0,1", "success=correct_ft"),
        ("id,Score,Score.1 / 1,7,3 / 2,8,2", "score=Score.1"),
        ("model,id,score,rating / a,1,0.5, / b,1,,4", "score=rating"),
        ("id,success,score / 1,true,0.2 / 2,true,0.9", "passes even the lowest scores"),
        ("id,label,result / 1,0,0 / 2,0,1", "answer to compare with 'label'"),
        ("question,expected,result / a,2,2 / b,6,6 / c,56,54", "compare with 'expected'"),
        ("id,score,baseline_score / 1,0.7,0.3", "score=baseline_score"),
        ("model,task,accuracy / a,sums,0.88 / a,words,0.95", "may hold averages"),
        ("id,score / 1,8 / 2,-1 / 3,7", "-1 counts as a score"),
        ("model,id,score / a,1,0.8 / b,1,80", "two scales"),
        ("id,correct / 1.23457E+17,1 / 1.23457E+17,0", "rounded the task's id"),
        ("id,scorer,score / 1,accuracy,1 / 1,toxicity,0.1", "criterion=scorer"),
        ("question,gold_label,gpt-4o,claude-3 / a,1,1,0 / b,0,0,0", "keeps 'gold_label'"),
        ("question,correct,gpt-4o,claude-3 / a,42,42,41 / b,7,7,7", "keeps 'correct'"),
        ("question,gpt-4o,claude-3,no_rag / a,1,0,1 / b,0,1,0", "keeps 'no_rag'"),
        ("question,gpt-4o,claude-3,gemini / a,1,0,TBD / b,0,1,TBD", "keeps 'gemini'"),
        ("model,Q1,Q2,Q3a / x,1,1,0 / y,0,0,1", "keeps 'Q3a'"),
        ("question,gpt-4o_refused,claude-3_refused / a,1,0 / b,0,0", "a guess"),
        ("system,question,correct / You are helpful.,a,1", "models from `system`"),
        ("prompt,A,B,winner / p,It is Paris.,It is Lyon.,A", "first models from `A`"),
        ("question,model_a,model_b,winner / q,7,8,B", "first models from `model_a`"),
        (f"{WIDE} / Average,0.67,0.33 / Spread,1,1", "or follows one"),
        (f"{WIDE} / Cost,0.35,0.2", "'Cost' may sum up"),
        (f"{WIDE} / Right answers,2,1 / Wrong answers,1,2", "'Right answers' may sum up"),
        (WIDE.replace("/ q1", "/ Win rate,0.67,0.33 / q1"), "'Win rate' may sum up"),
        ("task,gpt-4o,claude-3 / a,8,6 / b,9,7 / Out of 20,17,13 / Typical,8.5,6.5", "may sum up"),
        (WIDE.replace("/ q2", "/ Sums,, / q2"), "may be a title"),
        ("id,correct / heron, / 1,1 / otter, / 1,0", "may be a title"),
        ("model,style,id,correct / a,x,1,1 / a,x,2,1 / a,y,1,0 / a,y,2,0 / a,y,2,1 / a,x,3,1 / "
         "a,y,3,1 / a,x,4,1 / a,x,4,0", "each 'style'"),
        ("model,generation_style,id,ok / a,x,1,1 / a,x,2,1 / a,y,1,0 / a,y,2,0", "_style'"),
        ("task,idx,correct / sums,0,1 / sums,1,1 / words,2,0 / words,3,0", "each 'idx'"),
        ("instruction,input,correct / Say it,cat,1 / Say it,dog,0", "each 'input'"),
        ("task,correct" + " / sums,1 / words,0" * 40, "one task with 40 trials"),
    ],
)  # fmt: skip
def test_another_likely_meaning_is_a_warning(read, table, warning):
    assert warning in warned(read(table))


@pytest.mark.parametrize(
    "table",
    [
        "id,correct,cached,score / 1,1,0,0.9 / 2,0,1,0.2",
        "id,score,f1,temperature / 1,0.3,0.5,0.7 / 2,0.6,0.1,0.7",
        "id,answer,accuracy / 1,a,0.25 / 2,b,0.75",
        "id,correct / 1,1 / 2, / 3,0",
        "question,is_hard,seed,gpt-4o,claude-3,gpt-4o tokens / a,1,0,1,0,70 / b,0,0,0,1,90",
        "task,gpt-4 (tools),gpt-4o (tools),claude / a,1,0,1 / b,0,1,1",
        "id,seed,stop,ok / 1,1,end,1 / 1,2,cut,0 / 2,1,end,1 / 2,2,end,1 / 3,1,cut,0 / 3,2,end,0",
        "id,target,result / 1,yes,pass / 2,no,fail / 3,maybe,pass",
        "id,graded_by,correct / 1,gpt-4o,1 / 2,gpt-4o,0 / 3,claude,1 / 4,claude,0",
        "task_id,correct,custom_id / q1,1,gpt-4o-1 / q2,0,gpt-4o-2 / q3,1,gpt-4o-3",
        "task_id,correct,score / q1,true, / q2,true,",
        "task_id,trial_label,correct / q1,a,1 / q1,b,0 / q2,a,1 / q2,b,1",
        "id,stop,ok / 1,end,1 / 1,cut,0 / 2,end,1 / 2,end,1 / 3,cut,0 / 3,end,0",
        "id,score,max_score,fluency_score / 1,3,5,2 / 2,4,5,5",
        "task_id,correct,seconds / q1,1,2 / q2,, / q3,0,3",
        "id,correct,format_correct,score,bleu_score / 1,0,1,0.2,0.4 / 2,1,1,0.9,0.5",
        "id,reward / 1,-1 / 2,1",
        "id,judge,score / 1,Reward-Llama-8B,0.2 / 1,gpt-4o,0.3",
        "task_id,correct" + " / q1,1 / q2,0" * 40,
    ],
)
def test_a_plain_table_has_no_warning(read, table):
    assert warned(read(table)) == ""


def test_chance_makes_no_summary_of_a_tasks_rating():
    ratings = random.Random(0)
    for _ in range(30):
        rows = [(model, f"q{n}", ratings.randint(2, 4)) for model in "ab" for n in range(6)]
        assert warned(ev.read(pl.DataFrame(rows, ["model", "id", "score"], orient="row"))) == ""


def test_well_known_names_in_an_unknown_column_are_pointed_out(read):
    table = "id,AI used,correct / 1,gpt-4o,1 / 2,gpt-4o,1 / 3,claude-3,0 / 4,claude-3,0"

    named = read(table, columns={"model": "AI used"})

    assert "--column model=AI used" in warned(read(table))
    assert (passes(named), warned(named)) == ({"gpt-4o": 2, "claude-3": 0}, "")


def test_a_flag_of_one_model_is_no_model(read):
    evals = read("id,gpt-4o,claude,gpt-4o_max_length / a,1,0,1 / b,0,0,0")

    assert passes(evals) == {"gpt-4o": 1, "claude": 0}


def test_a_model_above_the_table_is_no_header(read):
    assert passes(read("Model:,gpt-4o, / ,, / id,question,correct / 1,a,1 / 2,b,0")) == {"mine": 1}


def test_verdicts_under_a_models_name_are_no_amount(read):
    evals = read("question,gpt-4o,claude-3,llama-step-1000 / a,1,0,1 / b,0,0,0")

    assert passes(evals) == {"gpt-4o": 1, "claude-3": 0, "llama-step-1000": 1}


def test_datasets_of_unlike_sizes_that_were_run_twice_keep_their_tasks(read):
    rows = [f"{name},{n},1" for name, size in (("sums", 5), ("words", 3)) for n in range(size)]

    outcomes = read(" / ".join(["dataset,id,correct", *rows, *rows])).outcomes

    assert (outcomes.n_unique(["benchmark", "task_id"]), outcomes["trial"].max()) == (8, 2)


@pytest.mark.parametrize(("key", "model"), [("model_name", "outer"), ("engine", "inner")])
def test_only_a_model_at_the_top_of_a_file_outranks_that_of_its_settings(read, key, model):
    table = {key: "outer", "config": {"model": "inner"}, "rows": [{"id": 1, "ok": True}]}

    assert passes(read(table)) == {model: 1}


def test_a_sheet_that_repeats_another_is_pointed_out(tmp_path):
    table = pd.DataFrame({"model": "heron", "id": [1, 2], "correct": [1, 0]})
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        table.to_excel(book, sheet_name="All", index=False)
        table[1:].to_excel(book, sheet_name="Failures", index=False)

    assert "repeats the models and tasks of another (1 in all)" in warned(ev.read(tmp_path))


def test_a_pivot_of_two_values_keeps_its_models_in_parquet(tmp_path):
    table = pd.DataFrame({"model": ["gpt-4o", "claude"], "id": "a", "correct": [1, 0], "ms": 70})
    table.pivot(index="id", columns="model").to_parquet(tmp_path / "t.parquet")

    assert passes(ev.read(tmp_path)) == {"gpt-4o": 1, "claude": 0}
