"""The reader in docs/adding-a-reader.md, installed through an entry point."""

import os
import re


def install(folder, source):
    (folder / "tally_reader.py").write_text(source)
    (info := folder / "tally_reader-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: tally-reader\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[evaldf.readers]\ntally = tally_reader:READER\n")
    return {"PYTHONPATH": os.pathsep.join(filter(None, [str(folder), os.getenv("PYTHONPATH")]))}


def test_an_installed_reader_is_found_without_naming_it(root, tmp_path, cli):
    page = (root / "docs" / "adding-a-reader.md").read_text()
    env = install(tmp_path, re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])
    (tmp_path / "run.jsonl").write_text(
        '{"tally": 1, "bot": "heron", "case": "007", "won": true}\n'
    )

    done = cli("export", "run.jsonl", "--out", "out", "--format", "csv", env=env)

    assert done.returncode == 0, done.stderr
    assert 'tally,run,heron,"007",1,graded,,true' in (tmp_path / "out" / "outcomes.csv").read_text()


def test_a_broken_plugin_is_named_and_stops_no_other_format(tmp_path, cli):
    env = install(tmp_path, "raise RuntimeError('no good')")
    (tmp_path / "run.csv").write_text("model,task,correct\nheron,1,1\n")

    done = cli("export", "run.csv", "--out", "out", "--format", "csv", env=env)

    assert done.returncode == 0, done.stderr
    assert "'tally' could not be loaded: no good" in " ".join(done.stderr.split())
