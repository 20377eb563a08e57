import shutil

import pytest

from evaldf.eqbench.pack import STARTER
from tests.eqbench.synthetic import Bench, script
from tests.support.server import ScriptedServer


@pytest.fixture
def bench(tmp_path, monkeypatch):
    """A scratch folder, and a server that every variable for an address points at."""
    with ScriptedServer(script) as server:
        monkeypatch.chdir(tmp_path)
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        yield Bench(tmp_path, server)


@pytest.fixture
def pack(tmp_path):
    """A copy of the starter pack, to change."""
    return shutil.copytree(STARTER, tmp_path / "pack")
