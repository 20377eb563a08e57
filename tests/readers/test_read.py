import os
import shutil
import subprocess
import sys
import warnings

import polars as pl
import pytest

import evaldf as ev
from evaldf.frames import SCHEMAS
from evaldf.readers import progress
from tests.support.mindcraft import write_experiment


@pytest.fixture
def exp(tmp_path):
    return write_experiment(tmp_path / "logs/exp", {"a": [1, 0], "b": [1, 1]}, model="heron")


def test_a_missing_path_raises(exp):
    with pytest.raises(ev.InputError, match="nowhere: no such file"):
        ev.read([exp, "nowhere"])


def test_a_folder_with_nothing_readable_lists_the_formats_tried(tmp_path):
    (tmp_path / "plot.png").write_bytes(b"\x89PNG")

    with pytest.raises(ev.InputError, match=r"Formats tried: .*mindcraft"):
        ev.read(tmp_path)


@pytest.mark.parametrize("command", [["report"], ["export", "--out", "store"]])
@pytest.mark.parametrize("path", ["nowhere", "empty"])
def test_a_bad_path_exits_2_with_one_line(cli, tmp_path, command, path):
    (tmp_path / "empty").mkdir()

    result = cli(*command, path)

    assert result.returncode == 2
    assert len(result.stderr.splitlines()) == 1
    assert path in result.stderr


@pytest.mark.parametrize("content", [b"", b'{"a": [1', b"\x00\x01\xfe", b'{"a": 1}', b"[[]]", b"3"])
def test_a_bad_file_costs_only_itself(exp, content):
    (bad := exp.parent / "bad.json").write_bytes(content)

    with pytest.warns(ev.EvaldfWarning) as caught:
        evals = ev.read(exp.parent)

    assert len(caught) == 1
    assert evals.outcomes.height == 4
    assert str(bad) in evals.problems["path"].to_list()
    with pytest.raises(ev.InputError, match=r"bad\.json"):
        ev.read(exp.parent, strict=True)


def test_inputs_and_plots_beside_results_are_not_problems(root, tmp_path):
    shutil.copytree(root / "task_definitions", tmp_path / "tasks")
    shutil.copytree(root / "logs/eqbench", tmp_path / "eqbench")
    (tmp_path / "plot.png").write_bytes(b"\x89PNG")

    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert ev.read(tmp_path).outcomes.height == 60


def test_symlink_loops_and_pipes_end(exp):
    (exp / "a/up").symlink_to(exp.parent)
    (exp.parent / "self").symlink_to("self")
    os.mkfifo(exp.parent / "pipe.json")

    evals = ev.read(exp.parent)

    assert evals.outcomes.height == 4
    lost = evals.problems.filter(severity="error")["path"]
    assert sorted(map(os.path.basename, lost)) == ["pipe.json", "self"]


def test_overlapping_paths_and_globs_count_a_file_once(exp):
    evals = ev.read([exp, exp / "a", f"{exp}/*/Andy_*.json"])

    assert evals.scores.height == 8


def test_a_copy_of_a_run_counts_once(exp):
    shutil.copytree(exp, exp.parent / "backup/exp")

    evals = ev.read(exp.parent)

    assert (evals.outcomes.height, evals.runs.height, evals.tasks.height) == (4, 1, 2)
    assert evals.messages.height == ev.read(exp).messages.height
    assert "counts once" in evals.problems.filter(severity="info")["message"].item()


def test_differing_runs_of_one_name_are_both_kept(exp):
    write_experiment(exp.parent / "later/exp", {"a": [0]}, model="heron")

    evals = ev.read(exp.parent)

    for name in ("outcomes", "scores", "messages", "tasks", "runs"):
        assert set(evals[name]["run"]) == {"exp~1", "exp~2"}
    assert evals.problems["message"].str.contains("differs").sum() == 2


def test_merged_benchmarks_keep_their_tasks_apart():
    table = pl.DataFrame({"benchmark": ["x", "y"], "model": "m", "task_id": "1", "success": True})

    outcomes = ev.read(table, benchmark="all").outcomes

    assert outcomes.select("benchmark", "task_id").rows() == [("all", "x/1"), ("all", "y/1")]


def test_one_name_is_not_forced_on_several_models(root):
    evals = ev.read(root / "logs/cognibench", model="mine")

    assert evals.outcomes["model"].n_unique() == 3
    assert evals.problems["message"].str.contains("keep their own names").any()


def test_an_unknown_format_lists_the_known_ones(exp):
    with pytest.raises(ev.InputError, match=r"no format 'nope'.*inspect"):
        ev.read(exp, format="nope")


def test_the_summary_names_benchmarks_and_keeps_markup_as_text(exp):
    evals = ev.read(exp, benchmark="<b>crafts")

    assert "<b>crafts" in repr(evals)
    assert "outcomes 4" in repr(evals)
    assert "&lt;b&gt;crafts" in evals._repr_html_()


def test_an_empty_bundle_has_every_declared_column():
    assert {name: ev.Evals()[name].schema for name in SCHEMAS} == SCHEMAS


@pytest.mark.parametrize("terminal", [True, False])
def test_a_long_read_shows_a_bar_only_on_a_terminal(exp, monkeypatch, capsys, terminal):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", -1)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setenv("TERM", "xterm")

    assert ev.read(exp).outcomes.height == 4
    assert ("Reading" in capsys.readouterr().err) == terminal


def test_reading_loads_no_heavy_package(root):
    heavy = {"pandas", "matplotlib", "sympy", "streamlit", "fastapi", "dask", "httpx"}
    code = "import sys, evaldf as ev; ev.read('logs').messages; print(*sys.modules)"

    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=root, text=True).split()

    assert "polars" in loaded
    assert heavy.isdisjoint(loaded)


def test_columns_without_a_table_are_not_ignored_in_silence(root):
    with pytest.warns(ev.EvaldfWarning, match="`columns` is unused"):
        ev.read(root / "logs/eqbench", columns={"model": "bot"})
