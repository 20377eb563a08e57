import json
import os

import pytest

from evaldf import cognibench
from tests.support import grader
from tests.support.server import ScriptedServer


@pytest.fixture
def server(monkeypatch, tmp_path):
    """A scripted structurer and judge, at which every address in the environment points."""
    with ScriptedServer(grader.grader) as running:
        for name in [name for name in os.environ if name.startswith(("OPENAI_", "JUDGE_"))]:
            monkeypatch.delenv(name)
        for name, value in running.env.items():
            monkeypatch.setenv(name, value)
        monkeypatch.chdir(tmp_path)
        yield running


@pytest.fixture
def demo(tmp_path):
    """A file of two tasks with three answers each."""
    path = tmp_path / "demo_tasks.json"
    path.write_text(json.dumps(grader.tasks()))
    return path


@pytest.fixture
def graded(server, demo):
    return cognibench.run(demo, quiet=True)
