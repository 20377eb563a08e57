import gzip
import json
from collections import Counter
from pathlib import Path

import polars as pl
import pytest

import evaldf as ev
from evaldf import eqbench
from evaldf.eqbench.adaptive import adaptive_round
from evaldf.eqbench.schedules import Field, Pairing, Position, official_round
from evaldf.errors import EvaldfWarning, InputError
from tests.eqbench.synthetic import script, stage_of
from tests.support.server import error

SCENARIOS = [str(number) for number in range(1, 41)]
COLUMNS = ["task_id", "trial", "model_a", "model_b", "score_a", "margin"]


def verdicts(strength, model, pairings):
    """The stronger model wins but for an upset now and then, which is rarer across a wide gap."""
    rows = []
    for opponent, scenario, _ in pairings:
        for a, b in ((model, opponent), (opponent, model)):
            lead = strength[a] - strength[b]
            wins = (lead > 0) != (int(scenario) % round(3 + 2 * abs(lead)) == 0)
            rows.append((scenario, 1, a, b, float(wins), 6.0 if wins else -6.0))
    return pl.DataFrame(rows, COLUMNS, orient="row")


@pytest.fixture(scope="module")
def ladder():
    """Nineteen rated models, and `new`, which belongs between m09 and m10."""
    strength = {f"m{number:02}": number for number in range(19)}
    names = list(strength)
    stored = pl.concat(
        verdicts(strength, a, [Pairing(b, s, 1) for b in names[i + 1 : i + 4] for s in SCENARIOS])
        for i, a in enumerate(names[:-1])
    )
    possible = [Pairing(name, scenario, 1) for name in names for scenario in SCENARIOS]
    return {**strength, "new": 9.5}, possible, stored


def test_the_official_schedule_surveys_the_ladder_and_then_meets_its_neighbours(ladder):
    strength, possible, stored = ladder
    position, rounds = Position(), []
    while (step := official_round(Field("new", possible, stored), position))[0]:
        pairings, position = step
        rounds.append(pairings)
        stored = pl.concat([stored, verdicts(strength, "new", pairings)])

    met = Counter(pairing for pairings in rounds for pairing in pairings)
    against = Counter(pairing.opponent for pairing in met)
    assert len({pairing.opponent for pairing in rounds[0]}) == len(rounds[0]) == 10
    assert set(met.values()) == {1}
    assert [against[f"m{number:02}"] for number in range(7, 13)] == [40] * 6
    assert against["m00"] == against["m18"] == 1


def test_a_stages_quotas_halve_with_distance_and_count_what_is_judged(ladder):
    strength, possible, stored = ladder
    earlier = [Pairing(opponent, s, 1) for opponent in ("m09", "m10") for s in SCENARIOS[:2]]
    stored = pl.concat([stored, verdicts(strength, "new", earlier)])
    order = ev.eqbench_elo(stored)["model"].to_list()
    rank = order.index("new")

    pairings, _ = official_round(Field("new", possible, stored), Position(stage=3))

    met = Counter(pairing.opponent for pairing in [*earlier, *pairings])
    assert [met[name] for name in order[rank - 3 : rank + 4]] == [4, 8, 16, 0, 16, 8, 4]
    assert len(met) == 6


def test_the_adaptive_schedule_closes_in_on_equals_and_spreads_over_scenarios(ladder):
    strength, possible, stored = ladder
    met = []
    while len(met) < 48:
        met += (pairings := adaptive_round(Field("new", possible, stored), 48 - len(met)))
        stored = pl.concat([stored, verdicts(strength, "new", pairings)])

    assert len(set(met)) == 48
    assert len({pairing.scenario_id for pairing in met}) == 40
    assert all(abs(strength[pairing.opponent] - 9.5) < 4 for pairing in met[-16:])


def test_the_adaptive_schedule_stops_at_its_target_width(ladder):
    strength, possible, stored = ladder
    widths = []
    while pairings := adaptive_round(Field("new", possible, stored), 99, target_width=220):
        stored = pl.concat([stored, verdicts(strength, "new", pairings)])
        own = ev.bradley_terry(stored).filter(model="new")
        widths.append((own["ci_high"] - own["ci_low"]).item())

    assert widths[-1] <= 220 < widths[-2]


def test_the_first_model_has_no_rating_and_no_error_outlives_the_second(bench):
    first = bench.run("m-9")
    assert (first.rubric_score, first.elo, first.status) == (9, None, "completed")
    assert eqbench.leaderboard(bench.files).select("rubric_score", "rating").row(0) == (9, None)

    second = bench.run("m-12")

    results = bench.runs()["r_m-9"]["results"]
    assert results["elo_raw"] < second.elo
    assert results["elo_error"] is None


def test_a_declared_analysis_scenario_counts_one_to_nil(bench):
    bench.run("m-9")
    bench.run("m-12")

    comparisons = ev.read(bench.files.elo).comparisons

    sizes = comparisons.select(pl.col("task_type") == "analysis", pl.col("margin").abs())
    assert set(sizes.rows()) == {(True, 1), (False, 6)}


@pytest.mark.parametrize("schedule", ["official", "adaptive"])
def test_max_judge_calls_holds_over_re_asks_and_resumes(bench, schedule):
    bench.run("m-9")
    bench.run("m-15")
    bench.server.script = lambda c: (
        "Hm." if stage_of(c) == "pairwise" and not c.repeat else script(c)
    )

    bench.run("m-12", schedule=schedule, max_judge_calls=15)
    first = len(bench.calls("pairwise"))
    bench.run("m-12", schedule=schedule, max_judge_calls=20)

    assert first in (14, 15)
    assert first + len(bench.calls("pairwise")) in (19, 20)


def test_a_pair_is_judged_again_only_where_the_server_failed(bench):
    def flawed(call):
        if stage_of(call) == "pairwise" and "Mara" in call.prompt:
            return error(400, "no")
        return "Hm." if stage_of(call) == "pairwise" and "Colin" in call.prompt else script(call)

    bench.run("m-9")
    bench.server.script = flawed
    assert bench.run("m-12").n_failed_comparisons == 4
    bench.server.script = script

    bench.run("m-12")

    failed = [c for c in bench.comparisons() if "error" in c]
    assert (len(bench.server.calls), len(bench.comparisons())) == (2, 16)
    assert [(c["scenario_id"], c["order"], c["raw_judge_response"]) for c in failed] == [
        ("review", "forward", "Hm."),
        ("review", "reversed", "Hm."),
    ]


def test_another_packs_scenario_with_the_same_id_is_not_compared(bench, pack):
    prompts = pack / "scenario_prompts.txt"
    prompts.write_text(prompts.read_text().partition("A yearly review")[0] + "A new story.")
    bench.run("m-9")

    with pytest.warns(EvaldfWarning, match="share only an id"):
        assert bench.run("m-12", pack=pack).n_comparisons == 14


@pytest.fixture
def three(bench):
    for model in ("m-9", "m-12", "m-15"):
        bench.run(model)
    return bench


def public(path):
    return json.loads(gzip.decompress(path.read_bytes()))


def test_merge_moves_models_and_a_run_only_reads_the_leaderboard(three):
    eqbench.merge(["m-9", "m-12"], files=three.files)
    merged = three.stored()

    result = three.run("m-18")

    assert list(public(three.files.leaderboard_runs)) == ["r_m-9", "r_m-12"]
    assert public(three.files.leaderboard_elo).keys() == {"__metadata__", "m-9", "m-12"}
    assert (list(three.runs()), len(three.comparisons())) == (["r_m-15", "r_m-18"], 32 + 48)
    assert result.n_comparisons == 48
    for path in (three.files.leaderboard_runs, three.files.leaderboard_elo):
        assert path.read_bytes() == merged[path]
    with pytest.raises(InputError, match="is on the leaderboard"):
        three.run("m-9", reset_model=True)


def test_a_copy_of_the_local_file_from_before_a_merge_counts_nothing_twice(three):
    before = three.stored()
    eqbench.merge(["m-9", "m-12"], files=three.files)
    for path, content in before.items():
        path.write_bytes(content)

    assert eqbench.leaderboard(three.files)["n"].to_list() == [32] * 3
    assert ev.read(three.folder).comparisons.height == 48
    eqbench.merge(files=three.files)
    assert ev.read(three.files.leaderboard_elo).comparisons.height == 48


def test_unmerge_gives_back_what_merge_took(three):
    before = sorted(map(json.dumps, three.comparisons()))

    eqbench.merge(files=three.files)
    eqbench.unmerge(["m-15", "m-9", "m-12"], files=three.files)

    assert sorted(map(json.dumps, three.comparisons())) == before
    assert len(three.runs()) == 3
    assert list(public(three.files.leaderboard_elo)) == ["__metadata__"]


def test_delete_leaves_no_trace_of_a_model(three):
    eqbench.merge(["m-9", "m-12"], files=three.files)

    eqbench.delete("m-9", files=three.files)

    assert eqbench.leaderboard(three.files).select("model", "n").rows() == [
        ("m-15", 16),
        ("m-12", 16),
    ]


@pytest.mark.parametrize(
    ("options", "lack"),
    [({"rubric": False}, "no rubric score"), ({"elo": False}, "no comparisons")],
)
def test_merge_refuses_a_model_that_does_not_qualify(bench, options, lack):
    bench.run("m-9")
    bench.run("m-12", **options)

    with pytest.raises(InputError, match=f"m-12 has {lack}"):
        eqbench.merge("m-12", files=bench.files)


def test_all_files_are_written_or_none(three, monkeypatch):
    before, replace = three.stored(), Path.replace

    def full_disk(scratch, target):
        if target == three.files.runs.resolve():
            raise OSError("No space left on device")
        return replace(scratch, target)

    monkeypatch.setattr(Path, "replace", full_disk)
    with pytest.raises(OSError, match="No space"):
        eqbench.merge(files=three.files)

    assert three.stored() == before


def test_the_command_asks_before_it_writes(three, cli):
    before = three.stored()

    declined = cli("eqbench", "leaderboard", "merge", stdin="n\n")
    assert (declined.returncode, three.stored()) == (1, before)
    assert "Merge m-12, m-15, m-9 into the leaderboard, with 48 comparisons" in declined.stderr

    accepted = cli("eqbench", "leaderboard", "merge", "--json", stdin="y\n")
    assert [row["source"] for row in json.loads(accepted.stdout)] == ["leaderboard"] * 3


def test_a_starter_pack_score_is_marked_beside_others(bench, cli, root):
    bench.run("m-5", elo=False)
    bench.run("m-9", elo=False, pack=root / "evaldf/eqbench/starter")

    shown = cli("eqbench", "leaderboard", "--runs-file", bench.files.runs).stdout

    assert [row.split()[0] for row in shown.splitlines() if "not comparable" in row] == ["m-5"]
