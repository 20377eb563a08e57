"""Keys in metadata are masked, and ordinary text is not. Every key here is synthetic."""

import json

import polars as pl
import pytest

import evaldf as ev
from tests.readers.test_repeats import read_and_store, write_log

KEY = "sk-proj-" + "Synthetic0" * 5
SECRETS = {"api_key": "0123456789abcdef" * 2, "note": f"sent {KEY} twice", "tags": ["a", KEY]}
ORDINARY = {
    "key": "3f2b8c1e-0000-4000-8000-000000000000",
    "secret_word": "heron",
    "authorization": "requires_manager_approval",
    "topic": "sk-learn-pipelines-and-their-parameters",
    "hint": "Bearer bonds; sort with key=len; see ftp://guest@host.example",
}


def write_samples(path, metadata):
    row = {"evaluation_id": "e", "model_id": "heron", "evaluation_name": "quiz", "sample_id": 1}
    row |= {"interaction_type": "single_turn", "evaluation": {"score": 1}, "metadata": metadata}
    path.write_text(json.dumps(row))


def write_inspect(path, metadata):
    write_log(path, "C", metadata=metadata)


def write_table(path, metadata):
    path.write_text(json.dumps([{"model": "heron", "task_id": 1, "success": True, **metadata}]))


@pytest.mark.parametrize("write", [write_samples, write_inspect, write_table])
def test_only_keys_are_masked(tmp_path, write):
    (logs := tmp_path / "logs").mkdir()
    write(logs / "log.json", SECRETS | ORDINARY)

    evals = read_and_store(logs)

    row = evals.outcomes.row(0, named=True)
    assert [row[name] for name in SECRETS] == ["***", "sent *** twice", ["a", "***"]]
    assert {name: row[name] for name in ORDINARY} == ORDINARY
    assert evals.problems["message"].str.contains("credentials.*api_key").sum() == 1


def test_an_export_opens_as_it_was_written(tmp_path):
    evals = ev.read(pl.DataFrame({"model": "heron", "task_id": 1, "success": True, "note": KEY}))
    ev.export_frames(evals, tmp_path / "out")

    assert ev.read(tmp_path / "out").outcomes["note"].to_list() == [KEY]
