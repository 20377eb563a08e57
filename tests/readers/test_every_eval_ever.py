import hashlib
import json
import shutil
from pathlib import Path

import jsonschema
import polars as pl
import pytest

import evaldf as ev
from evaldf.errors import EvaldfWarning
from evaldf.frames import KEY, SCHEMAS

SAMPLES = Path(__file__).parent / "samples"
FORMAT = "every_eval_ever"


@pytest.fixture(scope="module")
def validators(shared):
    folder = shared / "corpus/every_eval_ever/evaleval+every_eval_ever/schemas"
    schemas = (folder / f"{name}.schema.json" for name in ("eval", "instance_level_eval"))
    return [jsonschema.Draft7Validator(json.loads(path.read_bytes())) for path in schemas]


def test_rows_of_several_metrics_are_one_attempt():
    evals = ev.read(SAMPLES / FORMAT)

    assert evals.outcomes["success"].to_list() == [True, True, False]
    assert evals.scores.filter(criterion="f1")["value"].to_list() == [1, 1, 0.25]
    assert evals.reported["metric", "value", "is_main"].rows() == [
        ("accuracy", pytest.approx(0.66667), True),
        ("f1", 0.75, False),
    ]
    assert evals.problems.is_empty()


def test_samples_of_version_0_2_0_with_epochs_and_an_error(tmp_path):
    shared = {"schema_version": "0.2.0", "evaluation_id": "e", "model_id": "a/heron"}
    shared |= {"evaluation_name": "quiz", "sample_id": 7, "interaction_type": "agentic"}
    shared |= {
        "input": {"raw": "?", "reference": "4"},
        "evaluation": {"score": 0.5, "is_correct": True},
    }
    called = {"role": "assistant", "tool_calls": [{"name": "add", "arguments": {"a": "2"}}]}
    rows = [
        {**shared, "metadata": {"epoch": "2"}, "interactions": [called]},
        {**shared, "metadata": {"epoch": "1"}, "error": "sandbox died"},
    ]
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))

    evals = ev.read(tmp_path)

    assert evals.outcomes["trial", "status", "success", "score"].rows() == [
        (2, "graded", None, 0.5),
        (1, "error", None, None),
    ]
    assert evals.messages["content"][0] == 'add({"a": "2"})'
    assert evals.tasks["target"].item() == "4"
    assert evals.tool_calls["trial", "tool", "arguments"].rows() == [(2, "add", '{"a": "2"}')]


def test_one_reply_may_answer_several_calls(tmp_path):
    row = {"evaluation_id": "e", "model_id": "heron", "evaluation_name": "quiz", "sample_id": 1}
    row |= {"interaction_type": "agentic", "evaluation": {"score": 1}}
    row["messages"] = [
        {"role": "user", "content": "?"},
        {"role": "assistant", "tool_calls": [{"id": name, "name": name} for name in "abc"]},
        {"role": "tool", "tool_call_id": ["c"], "content": "Exit code 2"},
        {"role": "tool", "tool_call_id": ["a", "b"], "content": "done"},
    ]
    (tmp_path / "rows.jsonl").write_text(json.dumps(row))

    assert ev.read(tmp_path).tool_calls["turn", "tool", "result", "failed"].rows() == [
        (2, "a", "done", None),
        (2, "b", "done", None),
        (2, "c", "Exit code 2", True),
    ]


@pytest.fixture
def pair(tmp_path):
    shutil.copytree(SAMPLES / FORMAT, tmp_path / "logs")
    return next(tmp_path.rglob("*.json")), next(tmp_path.rglob("*.jsonl"))


def test_samples_that_were_moved_and_renamed_find_their_record(tmp_path, pair):
    pair[1].rename(tmp_path / "rows.jsonl")

    evals = ev.read(tmp_path)

    assert ev.reconcile(evals)["run", "agrees"].rows() == [("synthetic/heron-7b/1", True)]
    assert evals.problems.is_empty()


@pytest.mark.parametrize(
    ("source", "score", "is_explained"),
    [
        ("documentation", 75, True),
        ("documentation", 33, False),
        ("evaluation_run", 75, False),
    ],
)
def test_only_a_copied_rate_that_three_samples_cannot_have_is_explained(
    pair, source, score, is_explained
):
    record = json.loads(pair[0].read_text())
    record["source_metadata"]["source_type"] = source
    record["evaluation_results"] = [record["evaluation_results"][0]]
    record["evaluation_results"][0]["score_details"] = {"score": score}
    pair[0].write_text(json.dumps(record))

    checked = ev.reconcile(ev.read(pair[0]))

    assert (checked["agrees"].item(), checked["reason"].count()) == (False, is_explained)


@pytest.mark.parametrize("name", ["swe_bench", "lighteval", "mt_bench", FORMAT])
def test_an_export_beside_its_logs_is_a_copy(tmp_path, name):
    evals = ev.read(shutil.copytree(SAMPLES / name, tmp_path / "all/logs"))
    ev.export_frames(evals, tmp_path / "all/export", format=FORMAT)
    ev.write_store(tmp_path / "all", tmp_path / "store")

    for both in map(ev.read, (tmp_path / "all", tmp_path / "store")):
        for frame in SCHEMAS.keys() - {"problems"}:
            assert both[frame].height == evals[frame].height, frame
        assert set(both.runs["path"]) == set(evals.runs["path"])


def test_an_export_with_other_marks_is_no_copy(tmp_path):
    evals = ev.read(SAMPLES / "harbor")
    flipped = ev.Evals(outcomes=evals.outcomes.with_columns(~pl.col("success")), runs=evals.runs)
    ev.export_frames(flipped, tmp_path, format=FORMAT)

    assert ev.read([tmp_path, SAMPLES / "harbor"]).runs["run"].n_unique() == 2


@pytest.mark.parametrize(
    "name",
    [
        "promptfoo",
        "lighteval",
        "tau_bench",
        "eqbench",
        "inspect",
        "table",
        "arena_hard",
        "swe_bench",
    ],
)
def test_an_export_is_valid_and_gives_the_graded_attempts_back(tmp_path, validators, name):
    evals = ev.read(SAMPLES / name)

    written = ev.export_frames(evals, tmp_path, format=FORMAT)

    assert sorted(written) == sorted(path for path in tmp_path.rglob("*") if path.is_file())
    for path in (path for path in written if path.suffix == ".json"):
        validators[0].validate(record := json.loads(path.read_bytes()))
        assert len(path.relative_to(tmp_path).parts) == 5
        if link := record.get("detailed_evaluation_results"):
            content = (tmp_path / link["file_path"]).read_bytes()
            assert hashlib.sha256(content).hexdigest() == link["checksum"]
            assert len(content.splitlines()) == link["total_rows"]
            for line in content.splitlines():
                validators[1].validate(json.loads(line))
    back = ev.read(tmp_path)
    columns = [
        *KEY,
        "model_variant",
        "status",
        "source_status",
        "success",
        "score",
        "answer",
        "cost",
    ]
    graded = evals.outcomes.filter(pl.any_horizontal(pl.col("success", "score").is_not_null()))
    assert back.outcomes[columns].sort(KEY).equals(graded[columns].sort(KEY))
    main = evals.reported.filter("is_main").select(*KEY[:3], "metric", "value").drop_nulls()
    assert main.join(back.reported, on=main.columns, how="anti").is_empty()
    assert back.problems.is_empty()


def test_tool_calls_are_exported_with_their_replies(tmp_path, data, validators):
    evals = ev.read(data / "tau_bench/gpt-4o-airline.json").filter(task_id="0")

    with pytest.warns(EvaldfWarning, match=r"`failed`, `seconds` and the arguments' types of \d+"):
        _, samples = ev.export_frames(evals, tmp_path, format=FORMAT)

    validators[1].validate(json.loads(samples.read_bytes().splitlines()[0]))
    back, columns = ev.read(tmp_path), [*KEY, "turn", "tool", "result"]
    assert back.tool_calls[columns].equals(evals.tool_calls[columns])
    assert back.tool_calls["arguments"][0] == '{"user_id": "mia_li_3668"}'
    assert back.messages["content"].equals(evals.messages["content"])


def test_the_export_says_what_it_left_out(tmp_path):
    with pytest.warns(EvaldfWarning, match=r"1 attempt without a grade.*6 rows of `calls`"):
        ev.export_frames(ev.read(SAMPLES / "promptfoo"), tmp_path, format=FORMAT)


def test_exporting_again_replaces_and_names_stay_within_the_folder(tmp_path):
    rows = {"benchmark": "..", "model": ["../../up", "con/a:b."], "task": "1", "correct": True}
    evals = ev.read(pl.DataFrame(rows))

    first, second = (ev.export_frames(evals, tmp_path / "out", format=FORMAT) for _ in range(2))

    assert first == second
    folders = {path.parent.relative_to(tmp_path / "out").as_posix() for path in first}
    assert folders == {"data/_/_/_up", "data/_/_con/a_b_"}


def test_verdicts_without_any_figure_are_refused(tmp_path):
    with pytest.raises(ev.InputError, match="needs a model's score"):
        ev.export_frames(ev.read(SAMPLES / "table/synthetic_battles.csv"), tmp_path, format=FORMAT)


def test_the_command_prints_the_files_and_the_losses(cli):
    done = cli("export", SAMPLES / "promptfoo", "--format", FORMAT, "--out", "shared")

    assert done.returncode == 0
    assert len(done.stdout.splitlines()) == 4
    assert "1 attempt without a grade" in " ".join(done.stderr.split())


ODD_CHAT = [{"role": "user", "content": "?", "tool_calls": ["no object"]}]


@pytest.mark.parametrize("odd", [{"messages": ODD_CHAT}, {"input": {"formatted": ODD_CHAT}}])
def test_a_transcript_of_the_wrong_shape_costs_only_itself(tmp_path, odd):
    row = {"evaluation_id": "e", "model_id": "heron", "evaluation_name": "synthetic"}
    row |= {"interaction_type": "agentic", "evaluation": {"score": 1}, "input": {"raw": "?"}}
    rows = [{**row, "sample_id": 1}, {**row, "sample_id": 2, **odd}, {**row, "sample_id": 3}]
    (path := tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    evals = ev.read(path)

    with pytest.warns(EvaldfWarning, match=r"rows\.jsonl: .*transcript 2 has an unexpected shape"):
        assert evals.messages["task_id"].to_list() == ["1", "3"]
