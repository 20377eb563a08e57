"""Retries, rescored logs and copies count once, in `read` and in a store alike. All synthetic."""

import itertools
import json
import os
import shutil

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import evaldf as ev
from evaldf.frames import SCHEMAS
from evaldf.readers import Reader, Tables, registry
from tests.readers.test_inspect import header, members, sample, write_zip
from tests.support import agents


def write_log(path, grades, *, minute=0, status="success", metadata=None, **spec):
    accuracy = grades.count("C") / len(grades) if status == "success" else None
    head = header(accuracy, status=status, created=f"2026-01-05T10:{minute:02}:00+00:00", **spec)
    samples = [sample(n, grade, metadata=metadata or {}) for n, grade in enumerate(grades)]
    if path.suffix == ".eval":
        return write_zip(path, members(samples, head))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({**head, "samples": samples}))
    return path


def read_and_store(folder, **options):
    """Read a folder, and check that its store, brought up to date, says the same."""
    store = folder.parent / "store"
    ev.write_store(folder, store, **options)
    evals, stored = ev.read(folder, **options), ev.scan(store)
    for name in SCHEMAS:
        assert_frame_equal(evals[name], stored[name].collect(), check_row_order=False)
    return evals


@pytest.fixture
def logs(tmp_path):
    (tmp_path / "logs").mkdir()
    return tmp_path / "logs"


def test_a_retry_replaces_the_log_that_failed(shared):
    evals = ev.read(shared / "faults/33-inspect-retry")

    assert (evals.outcomes.height, evals.outcomes["success"].sum()) == (6, 4)
    assert evals.runs["run"].to_list() == evals.reported["run"].to_list() == ["T1"]
    assert evals.problems["severity"].to_list() == ["info"]


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1)])
def test_a_store_follows_a_chain_of_retries_there_and_back(logs, order):
    tries = [
        (logs / "z.json", "IC", {"status": "error", "metadata": {"level": "?", "lost": 1}}),
        (logs / "b/y.eval", "ICC", {"status": "cancelled", "minute": 1}),
        (logs / "x.eval", "ICCC", {"minute": 2, "metadata": {"level": 1}}),
    ]
    present = set()
    for number in (*order, 2, 1):
        path, grades, options = tries[number]
        present ^= {number}
        write_log(path, grades, **options) if number in present else path.unlink()

        evals = read_and_store(logs)

        assert evals.runs["path"].to_list() == [str(tries[max(present)][0])]
        assert evals.outcomes.height == evals.tasks.height == 2 + max(present)
        assert evals.problems.filter(severity="warning").height == (2 not in present)


def test_a_retry_that_got_less_far_does_not_replace_the_first_try(logs):
    first = write_log(logs / "a.json", "ICC", status="error")
    write_log(logs / "b.json", "I", status="started", minute=1)

    assert ev.read(logs).runs["path"].to_list() == [str(first)]


def test_a_later_log_with_fewer_attempts_is_a_warning(logs):
    write_log(logs / "a.json", "ICC")
    write_log(logs / "b.json", "I", minute=1)

    evals = ev.read(logs)

    assert evals.outcomes.height == 1
    assert "this one 3" in evals.problems.filter(severity="warning")["message"].item()


@pytest.mark.parametrize(("name", "severity"), [("a-scored", "info"), ("b", "warning")])
def test_a_rescored_copy_is_told_by_its_name_or_else_guessed_by_its_time(logs, name, severity):
    os.utime(write_log(logs / "a.eval", "II"), (0, 4e9 if severity == "info" else 1e9))
    write_log(logs / f"{name}.eval", "CI")

    evals = read_and_store(logs)

    assert evals.outcomes["success"].to_list() == [True, False]
    assert evals.problems["severity"].to_list() == [severity]


def test_logs_without_an_id_of_their_own_are_different_runs(logs):
    write_log(logs / "a/log.json", "II", task_id="")
    write_log(logs / "b/log.json", "CI", task_id="", minute=1)

    assert ev.read(logs).reported["run"].to_list() == ["log~1", "log~2"]


@pytest.mark.parametrize("key", ["prompt", "model", "model_a", "run", "task_id"])
def test_metadata_never_makes_one_frame_look_like_another(logs, key):
    for name in ("a.json", "b.eval"):
        write_log(logs / name, "CI", metadata={key: "x"})

    evals = read_and_store(logs)

    assert (evals.outcomes.height, evals.reported.height, evals.tasks.height) == (2, 1, 2)


@pytest.mark.parametrize("column", ["model", "prompt"])
def test_copies_of_verdicts_count_once_whatever_their_metadata(logs, column):
    path = logs / "a" / "votes.json"
    write_rows(path, comparisons=[{**VERDICT, "metadata": {column: "x"}}], runs=[PAIRWISE])
    shutil.copytree(logs / "a", logs / "b")

    assert read_and_store(logs).comparisons.height == 1
    assert ev.read(path, model="other").comparisons[column].to_list() == ["x"]


PAIRWISE = {"benchmark": "arena", "run": "r"}
VERDICT = {**PAIRWISE, "task_id": "1", "model_a": "heron", "model_b": "otter", "score_a": 1}


@pytest.fixture(autouse=True)
def plain_reader(monkeypatch):
    """A format that holds its frames' rows as they are."""

    def read(files, _):
        tables = Tables()
        for name, rows in files[0].json["frames"].items():
            tables.add(name, rows)
        return tables

    readers = (
        Reader("rows", lambda file: "frames" in file.first_record, read),
        *registry.readers(),
    )
    monkeypatch.setattr("evaldf.readers.sources.readers", lambda: readers)


def write_rows(path, **frames):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"frames": frames}))
    return path


def write_verdicts(path, score):
    figures = [
        {**PAIRWISE, "model": model, "metric": "win_rate", "value": value, "is_main": True}
        for model, value in (("heron", score), ("otter", 1 - score))
    ]
    verdicts = [{**VERDICT, "score_a": score}]
    return write_rows(path, comparisons=verdicts, runs=[PAIRWISE], reported=figures)


def write_group(path, scores, *, top=0.5, attempts=None, with_figures=True):
    key = {"run": "r", "model": "heron"}
    parts = dict(zip("ab", scores, strict=True))
    runs = [{**key, "benchmark": b, "reported_score": v} for b, v in parts.items()]
    figures = [
        {**key, "benchmark": benchmark, "metric": "acc", "value": value, "is_main": True}
        for benchmark, value in {**parts, "top": top}.items()
    ]
    outcomes = [
        {**key, "benchmark": benchmark, "task_id": "1", "status": "graded", "score": score}
        for benchmark, score in zip("ab", attempts or (), strict=False)
    ]
    if not with_figures:
        return write_rows(path, runs=runs, outcomes=outcomes)
    runs = [{**run, "groups": ["top"]} for run in runs]
    return write_rows(path, runs=runs, reported=figures, outcomes=outcomes)


def test_the_figures_of_verdicts_follow_their_run(logs):
    for name, score in (("a", 1), ("b", 1), ("c", 0)):
        write_verdicts(logs / f"{name}.json", score)

    evals = read_and_store(logs)

    assert evals.reported.filter(value=1).select("run", "model").rows() == [
        ("r~1", "heron"),
        ("r~2", "otter"),
    ]
    assert evals.reported.height == 4
    assert set(ev.read(logs, model="mine").reported["model"]) == {"heron", "otter"}


@pytest.mark.parametrize(
    ("first", "second", "runs"),
    [
        ({}, {}, {"r"}),
        ({}, {"attempts": (0, 1)}, {"r"}),
        ({"with_figures": False}, {}, {"r"}),
        ({}, {"scores": (0, 0), "top": 0}, {"r~1", "r~2"}),
        ({"attempts": (0, 1)}, {"attempts": (1, 0)}, {"r~1", "r~2"}),
    ],
    ids=["copy", "without samples", "older export", "other figures", "other attempts"],
)
def test_the_figures_of_a_group_follow_its_parts(logs, first, second, runs):
    for name, options in (("a", first), ("b", second)):
        write_group(logs / f"{name}.json", **{"scores": (0, 1), **options})
        evals = read_and_store(logs)

    assert sorted(evals.reported.select("benchmark", "run").rows()) == sorted(
        itertools.product(["a", "b", "top"], runs)
    )
    assert evals.runs["groups"].to_list() == [["top"]] * 2 * len(runs)
    assert evals.outcomes.height == 2 * ("attempts" in first) + 2 * ("attempts" in second)


def test_merged_benchmarks_keep_their_figures_apart_and_only_the_groups_leads(logs):
    write_group(logs / "a.json", (0, 1), attempts=(0, 1))

    evals = read_and_store(logs, benchmark="all", model="mine")

    assert evals.reported.select("benchmark", "model", "metric", "is_main").rows() == [
        ("all", "mine", "acc,a", False),
        ("all", "mine", "acc,b", False),
        ("all", "mine", "acc,top", True),
    ]
    assert evals.outcomes["task_id"].to_list() == ["a/1", "b/1"]


def test_an_older_export_yields_to_its_logs_even_where_it_misread_them(logs):
    path = write_log(logs / "z.json", "CI")
    evals = ev.read(path)
    (logs / "export").mkdir()
    evals.outcomes.with_columns(success=True).write_csv(logs / "export/outcomes.csv")
    evals.runs.drop("groups").write_csv(logs / "export/runs.csv")
    manifest = {"format": "evaldf-export", "format_version": 1, "frames": {}}
    (logs / "export/evaldf-export-csv.json").write_text(json.dumps(manifest))

    both = read_and_store(logs)

    assert both.outcomes["success"].to_list() == [True, False]
    assert both.reported.height == 1
    assert both.problems.filter(pl.col("message").str.contains("counts once")).height == 1


def test_an_export_of_suffixed_runs_counts_once_beside_their_files(logs):
    for name, score in (("a", 1), ("b", 0)):
        write_verdicts(logs / "files" / f"{name}.json", score)
    ev.write_store(logs / "files", logs / "earlier")

    evals = ev.read(logs)

    assert evals.comparisons["run"].to_list() == ["r~1", "r~2"]
    assert evals.reported.height == 4


@pytest.mark.parametrize("column", ["benchmark", "run", "model"])
@pytest.mark.parametrize(("values", "n_runs"), [((1,), 1), ((1, 1), 1), ((1, 0), 2)])
def test_an_export_that_lacks_a_name_makes_a_store_that_opens(logs, column, values, n_runs):
    for number, value in enumerate(values):
        evals = ev.read(write_group(logs.parent / "group.json", (value, value)))
        folder = logs / str(number)
        ev.export_frames(evals, folder, format="json")
        for path in (folder / "runs.json", folder / "reported.json"):
            rows = json.loads(path.read_text())
            rows = [row if row["benchmark"] == "top" else {**row, column: None} for row in rows]
            path.write_text(json.dumps(rows))
        evals = read_and_store(logs)

    assert evals.runs.height == 2 * n_runs
    assert ev.write_store(logs, logs.parent / "store").read == 0


MARKS = "task_id,success\n1,true\n2,false\n3,true\n"
OF_HERON = "model,task_id,success\nheron,1,true\nheron,2,false\nheron,3,true\n"
VOTES = "model_a,model_b,winner\nheron,otter,model_a\nheron,otter,model_b\nheron,otter,tie\n"


def write_tables(folder, text, *names):
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)


def noted(evals, severity):
    return evals.problems.filter(severity=severity).select("path", "message").rows()


@pytest.mark.parametrize("text", [MARKS, OF_HERON, VOTES], ids=["stem", "column", "verdicts"])
def test_a_table_under_a_copys_name_counts_once(logs, text):
    marks = (" (1)", "(2)", " - Copy", " - Copy (2)", " copy 2", " (another copy)", " - Kopie")
    copies = [f"a/results{mark}.csv" for mark in (*marks, "_backup", ".bak", "-Copy1")]
    copies += ["a/Copy of results.csv", "a - Copy/results.csv"]
    write_tables(logs, text, "a/results.csv", *copies)

    evals = read_and_store(logs)

    assert evals.outcomes.height + evals.comparisons.height == 3
    assert evals.runs.select("benchmark", "run").rows() == [("a", "results")]
    message = f"is a copy of {logs / 'a/results.csv'}, and counts once"
    assert {(str(logs / name), message) for name in copies} <= set(noted(evals, "info"))
    assert not noted(evals, "warning")


@pytest.mark.parametrize(
    ("text", "first", "second"),
    [
        (MARKS, "heron.csv", "otter.csv"),
        (MARKS, "heron.csv", "heron-copycat.csv"),
        (OF_HERON, "seed1.csv", "seed2.csv"),
        (OF_HERON, "run (1).csv", "run (2).csv"),
        (OF_HERON, "run.csv", "run (2026).csv"),
        (OF_HERON, "a/results.csv", "b/results.csv"),
    ],
)
def test_the_same_bytes_are_no_proof_of_a_copy(logs, text, first, second):
    write_tables(logs, text, first, second)

    evals = read_and_store(logs)

    assert evals.outcomes.height == 6
    ((path, message),) = noted(evals, "warning")
    (other,) = {str(logs / first), str(logs / second)} - {path}
    assert f"same bytes as {other}" in message


def test_a_store_follows_a_copy_that_changes_or_loses_its_original(logs):
    write_tables(logs, OF_HERON, "results (1).csv")
    assert read_and_store(logs).outcomes.height == 3
    write_tables(logs, OF_HERON, "results.csv")
    assert read_and_store(logs).runs["run"].to_list() == ["results"]
    write_tables(logs, OF_HERON.replace("3", "4"), "results.csv")
    os.utime(logs / "results.csv", (0, 0))
    assert (read_and_store(logs).outcomes.height, ev.read(logs).problems.height) == (6, 0)
    write_tables(logs, OF_HERON, "results.csv")
    assert read_and_store(logs).outcomes.height == 3
    (logs / "results.csv").unlink()
    assert read_and_store(logs).runs["run"].to_list() == ["results (1)"]


def test_a_copy_is_found_among_the_files_that_a_group_hands_back(logs, root):
    experiment = shutil.copytree(next(root.glob("logs/mindcraft/*otter*")), logs / "experiment")
    before = ev.read(logs).outcomes.height
    rows = json.dumps([{"model": "heron", "task_id": 1, "success": True}])
    write_tables(experiment / "build_well", rows, "mine_0.json", "mine_0 (1).json")

    assert read_and_store(logs).outcomes.height == before + 1


def test_a_harbor_job_counts_once_under_any_name_and_from_any_stage(logs):
    trials = [agents.trial(task, n % 2, n=n, steps=[agents.step()]) for n, task in enumerate("abc")]
    agents.job(logs / "job", trials, [{"mean": 1 / 3}])
    shutil.copytree(logs / "job", logs / "kept")
    agents.job(logs / "half done", trials[:2], planned=3)
    (logs / "totals").mkdir()
    shutil.copy(logs / "job/result.json", logs / "totals/mine.json")

    evals = read_and_store(logs)

    assert evals.outcomes["run"].to_list() == ["job"] * 3
    assert set(evals.messages["run"]) == set(evals.reported["run"]) == {"job"}
    assert not noted(evals, "warning")


@pytest.mark.parametrize(("n", "n_warnings"), [(0, 1), (7, 0)])
def test_harbor_jobs_with_trials_of_their_own_both_count(logs, n, n_warnings):
    agents.job(logs / "first", [agents.trial("a", 1, n=0), agents.trial("b", 0, n=1)])
    agents.job(logs / "second", [agents.trial("a", 1, n=n), agents.trial("b", 0, n=2)])

    evals = read_and_store(logs)

    assert (evals.outcomes.height, len(noted(evals, "warning"))) == (4, n_warnings)


def test_a_copy_of_a_swe_bench_report_leaves_its_original_the_trajectories(logs):
    task = "django__django-1"
    agents.write(logs / f"{task}.traj.json", agents.mini_trajectory(task))
    for name in ("lab__heron.one.json", "lab__heron.one (1).json"):
        agents.write(logs / name, agents.run_report(1, resolved=[task]))

    evals = read_and_store(logs)

    assert evals.outcomes["run", "success", "answer"].rows() == [("one", True, "diff")]


def test_a_copy_of_a_leaderboard_entrys_results_is_no_other_model(logs):
    task = "django__django-1"
    agents.write(logs / f"entry/logs/{task}/report.json", agents.instance_report(task, True))
    for name in ("results.json", "results copy.json"):
        agents.write(logs / "entry/results" / name, {"resolved": [task], "generated": [task]})

    assert read_and_store(logs).runs["model"].to_list() == ["entry"]
