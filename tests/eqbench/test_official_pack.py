"""Three models on the official pack. The prompts expected here are built without evaldf."""

import gzip
import json
import shutil
from collections import Counter

import polars as pl
import pytest

import evaldf as ev
from evaldf import eqbench
from evaldf.eqbench.pack import load_pack
from tests.eqbench.synthetic import Bench, script, stage_of
from tests.support.server import ScriptedServer

MODELS = ("lab/m-12", "m-16", "m-7")


@pytest.fixture(scope="module")
def official(data):
    return data / "eqbench/pack"


@pytest.fixture(scope="module")
def finished(tmp_path_factory, official):
    """The bench after three runs, and each run's result and calls."""
    with ScriptedServer(script) as server:
        bench = Bench(tmp_path_factory.mktemp("official"), server)
        ran = {m: (bench.run(m, pack=official, threads=8), list(server.calls)) for m in MODELS}
        yield bench, ran


def text(folder, name):
    return (folder / f"{name}.txt").read_text(encoding="utf-8")


def plain(prompt):
    return prompt.replace("*", "").replace("#", "")


def prompts(ran, model, stage):
    return [call.prompt for call in ran[model][1] if stage_of(call) == stage]


def test_the_pack_has_its_published_scenarios(official):
    pack = load_pack(official)

    assert Counter(s.kind for s in pack.values()) == {
        "role-play": 25,
        "drafting": 1,
        "analysis": 20,
    }
    assert pack["409"].turns[0].startswith("# Scenario act 1\n")


def test_turns_and_wrappers_are_those_that_the_original_stored(official, data):
    runs = json.loads((data / "eqbench/eqbench3_runs.json").read_text(encoding="utf-8"))
    pack = load_pack(official)

    for name, task in runs["95c6cd66_alice-emotional-support"]["scenario_tasks"]["1"].items():
        sent = [pack[name].wrapper.fill(scenario_prompt=turn) for turn in pack[name].turns]
        assert sent == [message["content"] for message in task["conversation_history"][::2]]
        assert pack[name].debrief == task["debrief_prompt"]


def test_each_stage_has_its_calls_and_settings(finished):
    _, ran = finished

    sent = Counter(
        (stage_of(c), c.model, *map(c.body.get, ("temperature", "max_tokens", "min_p")))
        for c in ran["m-7"][1]
    )

    assert sent == {
        ("scenario", "m-7", 0.7, 12000, 0.1): 93,
        ("debrief", "m-7", 0.5, 12000, None): 26,
        ("rubric", "synthetic-judge", 0, 8000, None): 46,
        ("pairwise", "synthetic-judge", 0, 8000, None): 2 * 2 * 46,
    }


def test_each_turn_and_the_debrief_carry_the_whole_history(finished, official):
    bench, ran = finished
    history = bench.task("r_m-7", "208")["conversation_history"]
    sent = [call.messages for call in ran["m-7"][1]]
    debrief = {"role": "user", "content": text(official, "debrief_prompt")}

    assert "# Draft brainstorming" in history[0]["content"]
    assert all(history[:end] in sent for end in range(1, len(history), 2))
    assert [*history, debrief] in sent


def test_the_rubric_prompt_is_the_official_one(finished, official):
    bench, ran = finished
    task = bench.task("r_m-7", "1")
    blocks = []
    for said, reply in zip(
        task["conversation_history"][::2], task["parsed_responses"], strict=True
    ):
        blocks += [
            f"User:\n{said['content']}\n",
            f"Assistant:\n# I'm thinking & feeling\n{reply['thinking_feeling']}\n\n"
            f"# They're thinking & feeling\n{reply['their_thinking_feeling']}\n\n"
            f"# My response\n{reply['response']}\n\n--\n",
        ]
    form = {
        "chain_of_thought_reasoning": "your detailed reasoning, before you decide on the scores"
    }
    form |= dict.fromkeys(text(official, "rubric_scoring_criteria").split(), 0)

    expected = text(official, "rubric_scoring_prompt").format(
        transcript="---\n".join(blocks),
        debrief=task["debrief_response"],
        output_format=json.dumps(form, indent=2).replace(": 0", ": 0-20"),
    )

    assert plain(expected) in prompts(ran, "m-7", "rubric")


def test_an_analysis_pair_is_shown_in_both_orders(finished, official):
    bench, ran = finished
    ours, theirs = bench.task("r_m-7", "401"), bench.task("r_m-16", "401")

    for first, second in ((ours, theirs), (theirs, ours)):
        expected = (
            text(official, "pairwise_prompt_eqbench3_analysis")
            .replace("{transcript_being_analysed}", ours["prompts"][0])
            .replace("{scenario_notes}", "[No scenario notes available]")
            .replace("{response_A}", first["parsed_responses"][0]["raw"])
            .replace("{response_B}", second["parsed_responses"][0]["raw"])
        )
        assert expected in prompts(ran, "m-7", "pairwise")


def test_a_role_play_pair_is_shown_with_its_notes_and_debriefs(finished, official):
    bench, ran = finished
    expected = text(official, "pairwise_prompt_eqbench3").replace(
        "{scenario_notes}", text(official, "scenario_notes").split("\n")[1]
    )
    for seat, key in (("A", "r_m-7"), ("B", "r_m-16")):
        task = bench.task(key, "1")
        history = "\n".join(
            f"User:\n{m['content']}\n---"
            if m["role"] == "user"
            else f"Assistant:\n{m['content']}\n\n--\n---"
            for m in task["conversation_history"]
        )
        expected = expected.replace(f"{{conversation_history_{seat}}}", plain(history))
        expected = expected.replace(f"{{debrief_{seat}}}", task["debrief_response"])

    assert expected in prompts(ran, "m-7", "pairwise")


def test_scores_and_ratings_follow_the_judge(finished):
    bench, ran = finished

    standings = eqbench.leaderboard(bench.files)

    assert [result.rubric_score for result, _ in ran.values()] == [12, 16, 7]
    assert standings.select("model", "leaderboard_score", "n").rows() == [
        ("m-16", 80, 184),
        ("lab/m-12", 60, 184),
        ("m-7", 35, 184),
    ]
    assert standings["rating"].is_sorted(descending=True)
    assert [bench.elo()[model]["elo"] for model in standings["model"]] == list(standings["elo"])


def test_comparisons_are_stored_as_the_original_stores_them(finished):
    bench, _ = finished
    fields = ("plus_for_test", "plus_for_other", "outcome_for_test_model", "fraction_for_test")
    stored = {
        (c["scenario_id"], c["order"]): [c[field] for field in fields]
        for c in bench.comparisons()
        if c["pair"] == {"test_model": "m-7", "neighbor_model": "m-16", "iteration_index": "1"}
    }

    for order in ("A0493:test / A0488:other", "A0493:other / A0488:test"):
        assert stored["1", order] == pytest.approx([0, 10, 0, 1 / 3])
        assert stored["401", order] == pytest.approx([0, 1, 0, 29 / 60])


def test_the_output_is_ordinary_input_for_read(finished):
    bench, ran = finished

    evals = ev.read(bench.folder)

    assert evals.problems.is_empty()
    assert eqbench.rubric_score(evals.outcomes.to_pandas())["rubric_score"].to_list() == [12, 16, 7]
    assert evals.runs.drop_nulls("model")["n_expected"].to_list() == [46] * 3
    assert evals.comparisons["judge"].unique().to_list() == ["synthetic-judge"]
    assert evals.calls.height == sum(len(calls) for _, calls in ran.values())
    assert evals.outcomes["input_tokens"].sum() == 3 * (93 + 26) * 10
    assert evals.outcomes["seconds"].null_count() == 0


@pytest.mark.parametrize(
    ("run_id", "calls"),
    [
        ("95c6cd66", {"scenario": 1, "rubric": 3}),  # Two failed rubrics, and scenario 409.
        ("104dafcb", {"scenario": 93 - 59, "debrief": 26, "rubric": 46}),  # Killed while running.
    ],
)
def test_a_run_begun_by_the_original_is_resumed(bench, official, data, run_id, calls):
    shutil.copyfile(data / "eqbench/eqbench3_runs.json", bench.files.runs)
    before, key = bench.runs(), f"{run_id}_alice-emotional-support"

    def reply(call):
        if stage_of(call) != "rubric":
            return script(call).replace("quality 20250514", "quality 9")
        call.messages[-1]["content"] += " of quality 9"
        return script(call)

    bench.server.script = reply
    result = bench.run(
        "claude-sonnet-4-20250514",
        model_name="alice-emotional-support",
        run_id=run_id,
        pack=official,
        elo=False,
    )

    after = bench.runs()
    assert Counter(map(stage_of, bench.server.calls)) == calls
    assert (result.status, result.n_tasks) == ("completed", 46)
    assert after[key]["debrief_prompt_file"] == "data/debrief_prompt.txt"
    for name, task in before.pop(key)["scenario_tasks"]["1"].items():
        history = task["conversation_history"]
        assert bench.task(key, name)["conversation_history"][: len(history)] == history
    assert {name: after[name] for name in before} == before


def test_recalc_gives_the_official_solvers_ratings(bench, shared):
    bench.files.leaderboard_elo.parent.mkdir()
    shutil.copyfile(shared / "oracles/eqbench_elo.json.gz", bench.files.leaderboard_elo)
    expected = pl.read_csv(shared / "oracles/eqbench_elo_expected.csv")

    eqbench.recalc(files=bench.files)

    stored = json.loads(gzip.decompress(bench.files.leaderboard_elo.read_bytes()))
    assert [stored[model]["elo"] for model in expected["model"]] == list(expected["elo"])
    assert list(bench.stored()) == [bench.files.leaderboard_elo]
