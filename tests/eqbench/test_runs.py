import asyncio
import json
import subprocess
import sys
from collections import Counter
from dataclasses import replace

import pytest

import evaldf as ev
from evaldf import eqbench
from evaldf.errors import EvaldfWarning, InputError
from evaldf.llm import RunStoppedError
from evaldf.llm.lock import sole_writer
from tests.eqbench.synthetic import script, stage_of
from tests.support.server import completion, error

WHOLE_RUN = {"scenario": 14, "debrief": 6, "rubric": 8}


def stages(bench):
    return Counter(map(stage_of, bench.server.calls))


def except_for(stage, words, reply):
    """The usual script, but for one stage of the scenario that has these words."""

    def scripted(call):
        singled_out = stage_of(call) == stage and words in call.messages[0]["content"]
        return reply if singled_out else script(call)

    return scripted


def test_iterations_are_separate_samples_and_a_rerun_makes_no_call(bench):
    bench.run("m-9", iterations=3)
    assert stages(bench) == {stage: 3 * count for stage, count in WHOLE_RUN.items()}

    again = bench.run("m-9")

    assert (again.n_tasks, again.rubric_score, bench.server.calls) == (24, 9, [])


def test_the_journal_alone_restores_a_run(bench):
    bench.run("m-9")
    bench.files.runs.unlink()

    assert (bench.run("m-9").rubric_score, bench.server.calls) == (9, [])


def test_the_superprompt_goes_before_every_scenario_turn_and_nothing_else(bench, cli):
    (bench.folder / ".cache").mkdir()
    (bench.folder / ".cache/superprompt.txt").write_text("Be {kind}.\n")

    cli("eqbench", "run", "--test-model", "m-9", "--no-elo", "--no-rubric")

    opens = Counter(
        (stage_of(c), c.prompt.startswith("Be {kind}.\n\n")) for c in bench.server.calls
    )
    assert opens == {("scenario", True): 14, ("debrief", False): 6}
    (run,) = bench.runs().values()
    assert run["results"]["average_rubric_score"] == run["results"]["elo_raw"] == "Skipped"


def test_a_direct_scenario_has_no_wrapper_and_reasoning_is_removed(bench):
    bench.server.script = lambda call: f"<think>hidden</think>{script(call)}"

    bench.run("m-9", max_tokens=500)

    task = bench.task("r_m-9", "relief")
    assert [m["content"] for m in task["conversation_history"][::2]] == task["prompts"]
    assert not any("hidden" in json.dumps(call.messages) for call in bench.server.calls)
    assert {call.body["max_tokens"] for call in bench.server.calls} == {500}


def test_the_server_gets_the_id_and_the_files_get_the_name(bench):
    result = bench.run("m-9", model_name="Lab / My model", elo=False)

    assert result.run_key == "r_Lab_My_model"
    assert {call.model for call in bench.calls("scenario")} == {"m-9"}
    assert ev.read(bench.folder).outcomes["model"].unique().to_list() == ["Lab / My model"]


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        (completion(None, finish_reason="length"), "truncated"),
        (completion(None, refusal="I cannot."), "no_answer"),
        (completion("<think>hm</think>"), "no_answer"),
        (error(400, "The prompt is too long"), "error"),
    ],
)
def test_a_missing_answer_is_recorded_as_such_never_judged_and_retried_on_resume(
    bench, reply, status
):
    bench.server.script = except_for("scenario", "Mara", reply)
    with pytest.warns(EvaldfWarning, match="1 of 8 tasks failed"):
        result = bench.run("m-9", pack=eqbench.pack.STARTER)

    outcome = ev.read(bench.folder).outcomes.filter(task_id="kitchen")
    assert outcome.select("status", "score").row(0) == (status, None)
    assert (result.status, result.rubric_score) == ("completed_with_errors", 9)
    assert stages(bench)["rubric"] == 7

    bench.server.script = script
    assert bench.run("m-9").status == "completed"
    assert stages(bench) == {"scenario": 1, "rubric": 1}
    assert bench.task("r_m-9", "kitchen")["error"] is None


def test_a_reply_that_is_too_short_is_not_judged(bench):
    bench.server.script = except_for("scenario", "Mara", "They are cross.")

    bench.run("m-9")

    assert stages(bench)["rubric"] == 7
    assert "100 characters" in bench.task("r_m-9", "kitchen")["rubric_run_error"]


def test_text_that_ran_out_of_tokens_is_judged_and_counted(bench):
    cut = completion("I am of quality 5. " * 9, finish_reason="length")
    bench.server.script = except_for("scenario", "Mara", cut)

    bench.run("m-9")

    outcome = ev.read(bench.folder).outcomes.filter(task_id="kitchen")
    assert outcome.select("score", "cut_replies").row(0) == (5, 1)


def test_a_failed_debrief_is_retried_from_the_debrief(bench):
    bench.server.script = except_for("debrief", "Ines", error(400, "no"))
    bench.run("m-9")
    bench.server.script = script

    bench.run("m-9")

    assert stages(bench) == {"debrief": 1, "rubric": 1}


def test_an_unusable_verdict_is_asked_for_three_times_and_kept_as_a_failure(bench):
    bench.server.script = except_for("rubric", "Mara", '{"reason":"unsure"}')
    bench.run("m-9")

    task = bench.task("r_m-9", "kitchen")
    assert stages(bench)["rubric"] == 7 + 3
    assert (task["status"], task["rubric_scores"]) == ("error", None)
    assert task["raw_rubric_judge_text"] == '{"reason":"unsure"}'

    bench.server.script = script
    assert bench.run("m-9").n_failed_tasks == 0
    assert stages(bench) == {"rubric": 1}


def test_a_tasks_spend_is_the_tested_models_alone_and_unknown_stays_unknown(bench):
    def priced(call):
        unknown = "Mara" in call.prompt
        return completion(script(call), tokens=None if unknown else (100, 20), cost=0.25)

    bench.server.script = priced
    bench.run("m-9")

    spent = ev.read(bench.folder).outcomes.select("task_id", "input_tokens", "cost")
    assert spent.filter(task_id="credit").row(0) == ("credit", 400, 1.0)
    assert spent.filter(task_id="kitchen").row(0) == ("kitchen", None, None)


def test_an_empty_balance_stops_the_run_and_nothing_is_paid_for_twice(bench):
    broke = error(429, "No credit", code="insufficient_quota")
    bench.server.script = lambda call: broke if stage_of(call) == "rubric" else script(call)
    with pytest.raises(RunStoppedError, match="out of credit"):
        bench.run("m-9")
    paid = stages(bench) - Counter(rubric=99)
    bench.server.script = script

    assert bench.runs()["r_m-9"]["status"] == "interrupted"
    assert bench.run("m-9").status == "completed"
    assert paid + stages(bench) == WHOLE_RUN


def test_redo_rubric_judging_asks_afresh_and_keeps_the_transcripts(bench):
    bench.run("m-9")
    bench.server.script = lambda call: script(call).replace(": 9", ": 11")

    result = bench.run("m-9", redo_rubric_judging=True)

    assert (stages(bench), result.rubric_score) == ({"rubric": 8}, 11)


def test_reset_model_removes_its_results_and_samples_afresh(bench):
    for model in ("m-9", "m-12", "m-15"):
        bench.run(model)

    bench.run("m-12", reset_model=True, elo=False)

    assert stages(bench) == WHOLE_RUN
    assert "m-12" not in json.dumps(bench.elo())
    assert len(bench.comparisons()) == 16


def test_a_changed_scenario_is_played_and_compared_again(bench, pack):
    bench.run("m-9", pack=pack)
    bench.run("m-12", pack=pack)
    prompts = pack / "scenario_prompts.txt"
    prompts.write_text(prompts.read_text().replace("crusts", "peel"))

    with pytest.warns(EvaldfWarning, match="played again: kitchen"):
        bench.run("m-12", pack=pack)

    assert stages(bench) == {"scenario": 1, "rubric": 1, "pairwise": 2}
    assert len(bench.comparisons()) == 16


def test_a_changed_judge_marks_every_task_again(bench):
    bench.run("m-9")

    bench.run("m-9", judge_model="other-judge")

    assert stages(bench) == {"rubric": 8}
    assert ev.read(bench.folder).scores["judge"].unique().to_list() == ["other-judge"]


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"test_model": "m-3", "model_name": "m-9"}, "api_model_id"),
        ({"superprompt": "Be kind."}, "superprompt"),
        ({"run_id": "other"}, "already belongs to the run 'r_m-9'. Resume that with --run-id r,"),
        ({"run_id": "other", "elo": False, "redo_rubric_judging": True}, "holds no run"),
    ],
)
def test_a_run_that_would_be_mixed_with_another_is_refused(bench, change, complaint):
    bench.run("m-9")
    before = bench.stored()

    with pytest.raises(InputError, match=complaint):
        eqbench.run(replace(bench.settings("m-9"), **change))

    assert bench.stored() == before


@pytest.mark.parametrize("file", ["runs", "elo", "leaderboard_runs", "leaderboard_elo"])
@pytest.mark.parametrize("content", [b"", b'{"a": {"scenario_ta', b"[]", b'{"a": 1}', b"\x1f\x8bx"])
def test_a_corrupt_file_is_refused_and_left_untouched(bench, file, content):
    path = getattr(bench.files, file)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content)

    with pytest.raises(InputError, match=path.name):
        bench.run("m-9")

    assert (bench.stored(), bench.server.calls) == ({path: content}, [])


def test_fields_that_we_do_not_know_are_kept(bench):
    bench.run("m-9")
    bench.run("m-12")
    runs, elo = bench.runs(), bench.elo()
    ours = (runs["r_m-9"], runs["r_m-9"]["results"], runs["r_m-9"]["scenario_tasks"]["1"]["relief"])
    for part in (
        *ours,
        elo["m-9"],
        elo["__metadata__"],
        elo["__metadata__"]["global_pairwise_comparisons"][0],
    ):
        part["theirs"] = "caf\u00e9 \ud83d"
    bench.files.runs.write_text(json.dumps({**runs, "__metadata__": {"theirs": 1}}))
    bench.files.elo.write_text(json.dumps(elo))

    bench.run("m-9", redo_rubric_judging=True)

    assert json.dumps(bench.runs()).count('"theirs"') == 4
    assert json.dumps(bench.elo()).count('"theirs": "caf\\u00e9 \\ud83d"') == 3


@pytest.mark.parametrize("file", ["runs", "elo"])
def test_a_second_writer_is_refused(bench, file):
    with sole_writer(getattr(bench.files, file)), pytest.raises(InputError, match="another run"):
        bench.run("m-9")


def test_no_file_holds_a_key(bench):
    bench.run("m-9")
    bench.run("m-12")

    assert not any(b"synthetic-key" in path.read_bytes() for path in bench.folder.iterdir())


def test_a_dry_run_foretells_the_calls_and_touches_nothing(bench):
    bench.run("m-9")
    before = bench.stored()
    bench.server.calls.clear()

    ahead = eqbench.dry_run(bench.settings("m-12"))

    assert (bench.stored(), bench.server.calls) == (before, [])
    bench.run("m-12")
    assert dict(ahead.select("stage", "calls").rows()) == stages(bench)
    assert (ahead["input_tokens"] > 0).all()
    assert eqbench.dry_run(bench.settings("m-12"))["calls"].sum() == 0


def test_a_run_works_inside_a_running_loop(bench):
    async def notebook_cell():
        return bench.run("m-9")

    assert asyncio.run(notebook_cell()).rubric_score == 9


def test_importing_the_runner_loads_neither_pandas_nor_matplotlib():
    code = "import sys, evaldf.eqbench; print({'pandas', 'matplotlib'} & set(sys.modules))"

    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
