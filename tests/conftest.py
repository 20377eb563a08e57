import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

ROOT = Path(__file__).resolve().parent.parent

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of real files and oracles beside the checkout."""
    folder = ROOT.parent / "shared"
    if not (folder / "data").is_dir():
        reason = "the real evaluation files in ../shared/data are absent"
        if os.environ.get("CI"):
            pytest.fail(reason)
        pytest.skip(reason)
    return folder


@pytest.fixture(scope="session")
def data(shared):
    return shared / "data"


@pytest.fixture(scope="session")
def root():
    """The checkout, for `logs/` and `task_definitions/`."""
    return ROOT


@pytest.fixture
def cli(tmp_path):
    """Run the `evaldf` command in a scratch folder."""

    def run(*arguments, env=None, stdin=""):
        return subprocess.run(
            [sys.executable, "-m", "evaldf", *map(str, arguments)],
            cwd=tmp_path,
            env={**os.environ, **(env or {})},
            input=stdin,
            capture_output=True,
            text=True,
            timeout=600,
        )

    return run
