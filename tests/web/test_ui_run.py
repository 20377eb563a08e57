"""The Run page, in Chromium, against a scripted judge."""

import itertools
import signal
import threading

import pytest

import evaldf as ev
from tests.support.app import PATIENCE_SECONDS, Visitor, serving
from tests.support.browser import browser, page  # noqa: F401 - fixtures
from tests.support.grader import grader, is_judging, tasks
from tests.support.server import ScriptedServer

# ruff: noqa: F811

KEY = "synthetic-typed-key"


@pytest.fixture
def gate():
    """Until it is set, the judge holds back all but its first three verdicts."""
    event = threading.Event()
    yield event
    event.set()


@pytest.fixture
def judge(gate):
    verdicts = itertools.count(1)

    def script(call):
        if is_judging(call) and next(verdicts) > 3:
            gate.wait()
        return grader(call)

    with ScriptedServer(script, api_key=KEY) as server:
        yield server
        gate.set()


def test_a_run_is_started_reloaded_stopped_resumed_and_shown(page, judge, gate, tmp_path):
    with serving(tmp_path, env=judge.env) as served:
        user = Visitor(page, served, "run")
        user.upload("sums.json", tasks(6))
        user.sees("18 answers to 6 tasks.")
        user.type("Judging model", "owl-judge")
        user.sees("24 to structure and 18 to judge")
        assert judge.calls == []
        user.click("Start")
        user.sees("3 of 18 answers")

        user.reload()
        user.sees("Running")
        user.sees("3 of 18 graded", within="[role=log]")
        assert page.get_by_role("button", name="Start").is_disabled()

        page.get_by_role("button", name="Stop", exact=True).click()
        user.sees("Stopping, once")
        gate.set()
        user.sees("Every reply so far is kept, and is not paid for again")
        assert sum(map(is_judging, judge.calls)) < 18

        user.click("Resume")
        user.sees("Every answer is graded")
        user.click("See results")
        user.sees_total("Attempts", 18)
        user.sees_row("heron-7b", "100.0%")

    assert len(judge.calls) == 24 + 18
    assert {call.model for call in judge.calls if is_judging(call)} == {"owl-judge"}
    rates = ev.success_rate(ev.read(tmp_path / "data").outcomes).sort("model")
    assert rates.select("success_rate", "n").rows() == [(1, 6), (0, 6), (0, 6)]


def test_a_missing_key_is_named_and_can_be_typed_and_is_never_stored(page, judge, tmp_path):
    with serving(tmp_path, env={"JUDGE_API_URL": judge.url}) as served:
        user = Visitor(page, served, "run")
        user.sees(f"{judge.url}, with no key")
        user.upload("sums.json", tasks(1))
        user.click("Start")
        assert "JUDGE_API_KEY" in user.sees("key", within="[role=alert]")

        user.type("API key", KEY)
        user.click("Resume")
        user.sees("Every answer is graded")
        user.click("Logs", role="link")
        user.sees("The run failed")
        assert KEY not in page.inner_text("body")

    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert any(path.name == "run.yaml" for path in files)
    assert [path for path in files if KEY.encode() in path.read_bytes()] == []


def test_a_run_that_the_app_was_closed_on_is_resumed_later(page, judge, gate, tmp_path):
    with serving(tmp_path, env=judge.env) as served:
        user = Visitor(page, served, "run")
        user.upload("sums.json", tasks(6))
        user.click("Start")
        user.sees("3 of 18 answers")
        served.process.send_signal(signal.SIGINT)
        assert served.process.wait(PATIENCE_SECONDS) == 0
    gate.set()

    with serving(tmp_path, env=judge.env) as served:
        user = Visitor(page, served, "run")
        user.click("Resume this run")
        user.sees("Every answer is graded")

    assert ev.read(tmp_path / "data").outcomes["success"].count() == 18
