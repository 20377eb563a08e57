import pytest

from evaldf.llm import Journal
from tests.support.server import ScriptedServer


@pytest.fixture
def server():
    with ScriptedServer(lambda call: f"Re: {call.prompt}") as running:
        yield running


@pytest.fixture
def journal(tmp_path):
    with Journal(tmp_path / "calls.sqlite") as opened:
        yield opened
