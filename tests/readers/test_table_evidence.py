"""A table is altered only on proof, and a guess is said. Tables written here are synthetic."""

import json

import openpyxl
import pandas as pd
import polars as pl
import pytest

import evaldf as ev
from evaldf.readers import registry, sources


@pytest.fixture
def faults(shared):
    return shared / "faults"


def rows(evals, *columns):
    return evals.outcomes.select(columns).rows()


def means(evals, column="success"):
    return dict(evals.outcomes.group_by("model").agg(pl.col(column).mean()).rows())


def said(evals, severity="warning"):
    return " ".join(evals.problems.filter(severity=severity)["message"])


def settings(evals):
    return json.loads(evals.runs["settings"][0])


def workbook(path, sheets, merged=()):
    book = openpyxl.Workbook()
    for title, table in sheets.items():
        sheet = book.create_sheet(title)
        for row in table:
            sheet.append(row)
    for cells in merged:
        sheet.merge_cells(cells)
    book.save(path)
    return path


def test_a_result_in_words_beside_a_verdict_is_no_score(faults, read):
    assert ev.read(faults / "38-result-is-text").outcomes["score"].mean() == 0.4
    assert rows(read("task,result,correct / a,42,1 / b,7,0"), "score") == [(1,), (0,)]


def test_token_counts_beside_the_models_are_no_models(faults):
    evals = ev.read(faults / "39-tokens-beside-models")

    assert means(evals) == pytest.approx({"baseline": 2 / 3, "otter": 1})
    line = "a column a model (baseline_ok and otter_ok); tasks from `question`"
    assert settings(evals) == {"columns": {"prompt": "question"}, "layout": line, "guessed": True}
    assert line in said(evals)


@pytest.mark.parametrize(
    "header",
    [
        "ok_ours,ok_otter,used_ours,used_otter",
        "ours richtig,otter richtig,ours Dauer,otter Dauer",
        "ours,otter,ours_used,otter_used",
        "ours (pass),otter (pass),ours (ms),otter (ms)",
    ],
)
def test_other_columns_of_each_model_are_no_models(read, header):
    assert means(read(f"task,{header} / a,1,1,90,40 / b,0,1,12,70")) == {"ours": 0.5, "otter": 1}


def test_leaving_out_a_column_that_is_named_like_a_model_is_a_guess(read):
    evals = read("task,gpt-4,claude,gpt-4o / a,1,0,1 / b,0,1,11")

    assert "a column a model (gpt-4 and claude)" in said(evals)


def test_columns_reach_json_that_is_keyed_by_model(faults):
    path = faults / "40-json-keyed-by-model"

    evals = ev.read(path, columns={"score": "clarity"})

    assert means(evals, "score") == {"terse": 4.5, "verbose": 2.5}
    with pytest.raises(ev.InputError, match=r"--column success=.*'clarity', 'honesty'"):
        ev.read(path)


@pytest.mark.parametrize(
    ("table", "columns"),
    [
        ("case,x_fit,y_fit,x_tone,y_tone / a,1,1,3,4 / b,0,1,2,2", {"score": "fit"}),
        ("bot,a,b / x,1,0 / y,1,1", {"model": "bot"}),
        ("n,case,x,y / 5,a,1,1 / 6,b,0,1", {"models": "x,y", "task_id": "case"}),
        ({"x": {"a": 1, "b": 0}, "y": {"a": 1, "b": 1}}, {"models": "x,y"}),
        (
            {"x": {"a": {"fit": 1}, "b": {"fit": 0}}, "y": {"a": {"fit": 1}, "b": {"fit": 1}}},
            {"success": "fit"},
        ),
    ],
)
def test_columns_reach_every_layout(read, table, columns):
    attempts = rows(read(table, columns=columns), "model", "task_id", "success")

    assert sorted(attempts) == [("x", "a", 1), ("x", "b", 0), ("y", "a", 1), ("y", "b", 1)]


def test_columns_reach_every_sheet_but_the_notes(tmp_path):
    sheets = {model: [["case", "stars"], ["a", n]] for model, n in (("heron", 4), ("otter", 2))}
    path = workbook(tmp_path / "t.xlsx", {"Notes": [["Made by", "us"], ["On", "Monday"]], **sheets})

    evals = ev.read(path, columns={"score": "stars", "task_id": "case"}, strict=True)

    assert means(evals, "score") == {"heron": 4, "otter": 2}
    assert "models from the sheets' names" in said(evals)


def test_a_named_column_that_the_layout_cannot_use_is_pointed_out(read):
    evals = read(
        "p,q,best,usd / x,y,x,1",
        columns={"model_a": "p", "model_b": "q", "winner": "best", "cost": "usd"},
    )

    assert evals.comparisons["score_a"].item() == 1
    assert "no use for `cost`" in said(evals)


def test_the_only_column_of_truth_values_is_the_verdict_by_a_guess(faults, read):
    evals = ev.read(faults / "41-one-truth-column")

    assert evals.outcomes["success"].mean() == 0.25
    assert settings(evals)["guessed"]
    assert "verdicts from `follow_all_instructions`" in said(evals)
    with pytest.raises(ev.InputError, match="--column success="):
        read("model,task,fluent,polite / a,q,yes,no")


def test_a_recognised_table_is_no_guess(read):
    evals = read("System,Question ID,Correct / a,1,yes")

    assert not settings(evals)["guessed"]
    assert evals.problems.is_empty()


def test_plain_tables_are_read_as_written(faults):
    def read(name):
        return ev.read(faults / "42-tables-altered" / f"{name}.csv")

    assert rows(read("three-decimals"), "output_tokens") == [(150,), (None,), (87,)]
    assert rows(read("task-named-median"), "task_id") == [("sort",), ("reverse",), ("median",)]
    assert rows(read("last-row-ungraded"), "success") == [(True,), (False,), (None,)]
    assert read("sparse-note").outcomes["note"].to_list() == ["flaky", None, None, "retry", None]
    assert means(incomplete := read("failed-and-incomplete")) == {"heron": pytest.approx(1 / 3)}
    assert "'incomplete'" in said(incomplete)


@pytest.mark.parametrize(
    ("table", "tokens", "is_clear"),
    [
        ("task;score;input_tokens / a;0,5;1.200", 1200, True),
        ("task;score;input_tokens / a;0,500;150,000", 150, True),
        ('task,score,input_tokens / a,1,"150,000"', 150_000, True),
        ("task,score,input_tokens / a,1,150.000", 150, False),
        ("task;score;input_tokens / a;1;150.000", 150_000, False),
    ],
)
def test_a_mark_in_a_count_is_read_by_the_tables_other_numbers(read, table, tokens, is_clear):
    evals = read(table)

    assert rows(evals, "input_tokens") == [(tokens,)]
    assert evals.problems.is_empty() == is_clear


@pytest.mark.parametrize(
    ("status", "written", "success"),
    [("skipped", 0, False), ("timeout", 1, True), ("error", 1, True), ("error", 0, None)],
)
def test_a_status_that_contradicts_the_verdict_is_reported(read, status, written, success):
    evals = read(f"task,correct,status / a,{written},{status}")

    assert rows(evals, "success") == [(success,)]
    assert f"'{status}'" in said(evals)


@pytest.mark.parametrize("last", ["sum,1", "Total,0", "Average,0.9"])
def test_a_total_that_is_not_proven_is_kept_and_in_doubt(read, last):
    evals = read(f"task,score / a,1 / b,0 / {last}")

    assert evals.outcomes.height == 3
    assert "named like a total" in said(evals)


def test_a_total_under_any_other_name_is_in_doubt(read):
    assert "'Yhteensä'" in said(read("task,gpt-x,claude-y / a,1,1 / b,0,1 / Yhteensä,1,2"))


def test_a_first_record_without_a_verdict_hides_no_model(read):
    failed, passed = {"id": 1, "error": "boom"}, {"id": 2, "correct": True}

    assert means(read({"x": [passed], "y": [failed, passed], "z": []})) == {"x": 1, "y": 1}


@pytest.mark.parametrize(
    "table",
    [
        "task,score / a,1 / b,0 / c,1 / Total,2/3",
        "task,score / a,1 / b,0 / c,1 / Mean,67%",
        "model,task,score / x,a,1 / x,b,1 / y,a,0 / x,Total,2 / y,Total,0",
    ],
)
def test_totals_that_add_up_are_left_out(read, table):
    assert read(table).outcomes.height == 3


def test_blanks_under_a_name_are_filled_only_where_cells_are_merged(tmp_path):
    table = [["Title"], ["model", "task", "correct"], ["x", "a", 1], [None, "b", 0], ["y", "c", 1]]
    sheets = {"Results": [[None, *row] for row in table]}

    merged = ev.read(workbook(tmp_path / "a.xlsx", sheets, ["B1:D1", "B3:B4"]))
    blank = ev.read(workbook(tmp_path / "b.xlsx", sheets))

    assert means(merged) == {"x": 0.5, "y": 1}
    assert merged.problems.is_empty()
    assert means(blank) == {"x": 1, "(unnamed)": 0, "y": 1}
    assert "'model' is blank" in said(blank)


@pytest.mark.parametrize("ids", [["1.0", "2.0"], [1.0, 2.0], [None, None], ["", ""]])
@pytest.mark.parametrize("more", [{}, {"prompt": None}])
def test_task_ids_are_the_same_in_every_shape(ids, more):
    shared = {"question_id": ids, **more}
    pairs = ev.read(pl.DataFrame({**shared, "model_a": "x", "model_b": "y", "winner": "x"}))
    long = ev.read(pl.DataFrame({**shared, "model": "x", "correct": True}))

    assert (
        pairs.comparisons["task_id"].to_list() == long.outcomes["task_id"].to_list() == ["1", "2"]
    )


def test_a_stated_figure_is_reported_and_chooses_the_measure(read):
    records = [{"id": n, "success": True, "correct": n == 0} for n in range(4)]

    evals = read({"model": "heron", "accuracy": 25, "rows": records})

    assert means(evals) == {"heron": 0.25}
    assert evals.reported.select("model", "metric", "value", "is_main", "is_stated").rows() == [
        ("heron", "accuracy", 0.25, True, True)
    ]


@pytest.mark.parametrize(
    ("name", "values", "higher", "success"),
    [
        ("reward", (0.5, 1), True, None),
        ("stars", (0, 1), True, False),
        ("stars", (2, 5), None, None),
        ("toxicity_score", (0, 1), False, None),
        ("word error rate", (0.2, 1), False, None),
        ("non_toxic", (0.2, 1), None, None),
    ],
)
def test_direction_is_set_on_evidence(read, name, values, higher, success):
    first, second = values
    named = read(f"task,{name} / a,{first} / b,{second}", columns={"score": name})
    by_row = read(f"task,metric,value / a,{name},{first} / b,{name},{second}")

    for evals in (named, by_row):
        assert evals.runs["higher_is_better"].item() is higher
        assert evals.outcomes["success"][0] is success


def test_each_variant_of_a_model_is_a_run():
    table = {"model": "m", "task": "a", "correct": [1, 0], "step": 3, "variant": "v"}

    evals = ev.read(pl.DataFrame({**table, "model_variant": [7, 8], "training_step": "late"}))

    assert rows(evals, "run", "trial", "model_variant", "training_step", "step", "variant") == [
        ("table/7", 1, 7, "late", 3, "v"),
        ("table/8", 1, 8, "late", 3, "v"),
    ]
    assert evals.runs["model_variant"].to_list() == ["7", "8"]
    assert evals.problems.is_empty()


@pytest.mark.parametrize(
    "table",
    [
        "passed / yes / no",
        "id,height,width / 1,0.5,0.7 / 2,0.1,0.2",
        "task_id,reviewed / a,true / b,false",
        {"model": "heron", "seed": 1, "stream": True},
    ],
)
def test_a_file_met_in_a_folder_needs_a_tie_to_tasks_or_models(read, tmp_path, table):
    (tmp_path / "real.csv").write_text("model,task,correct\nheron,a,1\n")

    evals = read(table, in_folder=True)

    assert rows(evals, "model") == [("heron",)]
    assert evals.problems["severity"].to_list() == ["info"]


OLDER_READERS = ["mindcraft", "store", "export", "journal", "inspect_ai", "eqbench", "cognibench"]
OLDER_READERS += ["lm_eval", "tau_bench", "alpaca_eval", "mt_bench", "arena_hard", "table"]
# The attempts and passes that a folder's files plainly hold as a table.
AS_TABLES = {"evalplus": (164, 93), "terminal_bench": (160, 21)}
HARNESSES = ["every_eval_ever", "harbor", "helm", "lighteval", "openai_evals", "promptfoo"]


@pytest.mark.parametrize("harness", [*AS_TABLES, *HARNESSES, "swe_bench"])
def test_a_harness_without_a_reader_gives_no_table_of_nonsense(shared, monkeypatch, harness):
    older = tuple(registry._built_in(tuple(OLDER_READERS)))
    monkeypatch.setattr(sources, "readers", lambda: older)

    if harness in AS_TABLES:
        outcomes = ev.read(shared / "corpus" / harness).outcomes
        assert (outcomes.height, outcomes["success"].sum()) == AS_TABLES[harness]
        assert outcomes["model"].n_unique() == 1
    else:
        with pytest.raises(ev.InputError, match="nothing could be read"):
            ev.read(shared / "corpus" / harness)


def test_labels_of_tasks_beside_real_results_are_no_model(shared):
    evals = ev.read(shared / "corpus" / "matrices" / "helm_mmlu*")

    assert set(evals.outcomes["run"]) == {"helm_mmlu"}


def test_a_model_whose_name_extends_anothers_is_a_model(read):
    evals = read("task,gpt-4o,gpt-4o-mini,gpt-4.1,gpt-4.1-mini / a,1,0,1,0 / b,1,1,0,0")

    assert means(evals) == {"gpt-4o": 1, "gpt-4o-mini": 0.5, "gpt-4.1": 0.5, "gpt-4.1-mini": 0}
    assert not said(evals)


def test_a_share_beside_each_models_verdicts_is_no_model(read):
    evals = read("task,gpt-4_conf,claude_conf,gpt-4,claude / a,0.4,0.5,1,0 / b,0.2,0.9,1,1")

    assert means(evals) == {"gpt-4": 1, "claude": 0.5}


def test_a_column_of_numbers_beside_the_only_verdicts_is_no_second_model(read):
    assert means(read("key,prompt,all_ok / 1,a b,true / 2,c d,false")) == {"mine": 0.5}


def test_ids_that_restart_in_each_dataset_of_a_wide_table_are_not_trials(read):
    evals = read("dataset,id,gpt-4,claude / x,1,1,0 / y,1,0,0 / x,2,1,1 / y,2,0,1")

    assert set(rows(evals, "benchmark", "trial")) == {("x", 1), ("y", 1)}


@pytest.mark.parametrize(
    ("table", "doubt"),
    [
        ("task,gpt-4 bleu,gpt-4 rouge,claude bleu,claude rouge / a,.1,.2,.3,.4", "a guess"),
        ("task,gpt-4_nchar,claude_nchar / a,400,500 / b,120,100", "a guess"),
        ("task,status / a,success / b,error / c,success", "a guess"),
        ("task,score / a,0.2 / b,0.3 / c,0.9 / Min,0.2 / Max,0.9", "named like a total"),
        ("task,status,correct / a,ok,1 / b,rate_limited,0", "left out as not graded"),
        ("task,status,correct / a,failed,1 / b,ok,0", "status says that they failed"),
        ("model,heat,seed,task,correct / a,0,1,t,0 / a,0,2,t,0 / a,1,1,t,1 / a,1,2,t,1", "'heat'"),
    ],
)
def test_a_reading_that_may_mislead_is_a_warning(read, table, doubt):
    assert doubt in said(read(table))


@pytest.mark.parametrize("cells", ["grade / a,A / b,F / c,F", "status / a,completed / b,failed"])
def test_a_column_in_which_only_failures_are_understood_gives_no_rate_of_zero(read, cells):
    with pytest.raises(ev.InputError, match=r"plainly a verdict|no verdicts"):
        read(f"task,{cells}")


@pytest.mark.parametrize(
    "under", [lambda n: {"7": {"tone": n}}, lambda n: {"results": [{"id": 7, "tone": n}]}]
)
def test_models_that_are_keys_keep_their_tasks(read, under):
    evals = read({"gpt-4": under(4), "claude": under(2)}, columns={"score": "tone"})

    assert rows(evals, "model", "task_id", "score") == [("gpt-4", "7", 4), ("claude", "7", 2)]


def test_rows_that_disagree_on_a_tasks_target_are_pointed_out(tmp_path):
    rows = ["ant,1,Why?,,1", "bee,1,Why?,yes,0", "cat,1,Why?,no,0"]
    (path := tmp_path / "r.csv").write_text(
        "\n".join(["model,task_id,prompt,target,correct", *rows])
    )

    with pytest.warns(ev.EvaldfWarning, match=r"another prompt or target .* \(line 4\)"):
        assert ev.read(path).tasks["target"].to_list() == ["yes"]


@pytest.mark.parametrize("layout", ["csv", "columns", "split", "index"])
def test_the_index_of_a_sorted_frame_is_not_lost_in_silence(read, layout):
    def saved(index):
        frame = pd.DataFrame({"correct": [1, 0, 0]}, index=index)
        return frame.to_csv() if layout == "csv" else json.loads(frame.to_json(orient=layout))

    assert said(read(saved([0, 1, 2]))) == ""
    with pytest.warns(ev.EvaldfWarning, match="--column task_id=unnamed") as warned:
        read(saved([9, 2, 5]))
    advised = str(warned[0].message).rpartition("=")[2]
    named = read(saved([9, 2, 5]), columns={"task_id": advised})
    assert rows(named, "task_id", "success") == [("9", True), ("2", False), ("5", False)]
    assert rows(read(saved(["q9", "q2", "q5"])), "task_id") == [("q9",), ("q2",), ("q5",)]


def test_pandas_split_layout_takes_the_model_and_figure_beside_it(read):
    table = {"columns": ["id", "correct"], "data": [[1, 1], [2, 0]], "model": "heron", "acc": 0.9}

    evals = read(table)

    assert means(evals) == {"heron": 0.5}
    assert "states acc 0.9, but its rows give 0.5" in said(evals)


def test_a_reciprocal_rank_is_not_taken_for_a_rank(read):
    evals = read("id,model,reciprocal_rank / 1,heron,0.5", columns={"score": "reciprocal_rank"})
    assert evals.runs["higher_is_better"].to_list() == [None]
