from functools import partial

import numpy as np
import polars as pl
import pytest
from scipy import integrate, stats

import evaldf as ev
from evaldf.eqbench.adaptive import adaptive_round
from evaldf.eqbench.adaptive.beliefs import infer
from evaldf.eqbench.adaptive.judge import Verdicts, evidence, margin_evidence
from evaldf.eqbench.schedules import Field, Pairing

KINDS = np.repeat([0, 1], 20)
BIAS, NOISE = np.array([1.2, -0.6]), np.array([1.8, 1.0])


class World:
    """Synthetic models `m0`, `m1`…, whose strength varies by 1 between scenarios."""

    def __init__(self, strengths, *, seed=0, gaps=0.0, boasts=0.0):
        self.random = np.random.default_rng(seed)
        self.strengths = np.asarray(strengths, dtype=float)
        self.on_scenario = self.random.normal(self.strengths + (KINDS[:, None] - 0.5) * gaps)
        self.boasts = boasts + np.zeros(len(strengths))

    def verdicts(self, meetings):
        one, other, scenario = np.array(meetings).T
        a, b, scenario = np.r_[one, other], np.r_[other, one], np.tile(scenario, 2)
        lead = self.on_scenario[scenario, a] - self.on_scenario[scenario, b]
        seen = self.random.normal(lead + BIAS[KINDS[scenario]], NOISE[KINDS[scenario]])
        boast = np.sign(seen) * (self.boasts[a] - self.boasts[b])
        size = self.random.normal(20 + 2 * abs(seen) + boast, 4).round().clip(2)
        return Verdicts(a, b, scenario, np.sign(seen) * np.where(KINDS[scenario], 1, size), KINDS)

    def ladder(self, size):
        pairs = [(a, b) for a in range(size) for b in range(a + 1, min(a + 4, size))]
        return self.verdicts([(*pair, scenario) for pair in pairs for scenario in range(40)])

    def place(self, count, schedule=adaptive_round, *, stored=None, fails=lambda pairing: False):
        """Place the last model among the others. Gives its meetings, and all the comparisons."""
        new, met = len(self.strengths) - 1, []
        stored = frame(self.ladder(new)) if stored is None else stored
        possible = [Pairing(f"m{o}", str(s), 1) for o in range(new) for s in range(40)]
        while chosen := schedule(Field(f"m{new}", possible, stored), count - len(met)):
            met += chosen
            meetings = [(new, int(p.opponent[1:]), int(p.scenario_id)) for p in chosen]
            answered = pl.Series([not fails(pairing) for pairing in chosen] * 2)
            verdict = pl.when(answered).then(pl.col("score_a", "margin"))
            stored = pl.concat([stored, frame(self.verdicts(meetings)).with_columns(verdict)])
        return met, stored


def frame(verdicts):
    return pl.DataFrame(
        {
            "task_id": verdicts.scenario.astype(str),
            "trial": np.ones(len(verdicts.margin), dtype=int),
            "model_a": [f"m{number}" for number in verdicts.first],
            "model_b": [f"m{number}" for number in verdicts.second],
            "score_a": (np.sign(verdicts.margin) + 1) / 2,
            "margin": verdicts.margin,
        }
    )


@pytest.mark.parametrize(("margin", "precision", "shift"), [(3, 0, 0), (-9, 0.2, 0.7), (0, 0, 0)])
def test_a_verdicts_evidence_matches_numerical_integration(margin, precision, shift):
    def log_likelihood(mean):
        density = stats.norm(mean, np.sqrt(2.5)).pdf
        if not margin:
            return np.log(density(0))
        side = np.sign(margin)
        area, _ = integrate.quad(
            lambda size: density(side * size) * np.exp(shift * size - precision * size**2 / 2),
            0,
            40,
        )
        return np.log(area)

    one = np.zeros(1, dtype=int)
    verdict = Verdicts(one, one + 1, one, np.array([margin]), one)
    below, at, above = map(log_likelihood, (0.79, 0.8, 0.81))

    slope, bend = evidence(verdict, np.array([[precision], [shift]]), one + 0.8, one + 2.5)

    assert slope == pytest.approx((above - below) / 0.02, abs=1e-4)
    assert bend == pytest.approx((2 * at - above - below) / 0.01**2, abs=1e-4)


def test_the_judges_habits_and_the_strengths_are_recovered():
    world = World(np.linspace(-4, 4, 24))

    beliefs, judge = infer(world.ladder(24), world.strengths * 0.6)

    unit = np.sqrt(beliefs.spread)
    assert judge.bias[[0, -1]] / unit == pytest.approx(BIAS, abs=0.2)
    assert np.sqrt(judge.noise[[0, -1]]) / unit == pytest.approx(NOISE, rel=0.25)
    luck = beliefs.on_scenario - beliefs.selector @ beliefs.strength
    assert np.corrcoef(luck.ravel(), (world.on_scenario - world.strengths).ravel())[0, 1] > 0.75


@pytest.mark.parametrize(("size", "low", "high"), [(0, 0, 0.45), (1, 0.7, 1.4)])
def test_a_gap_between_role_play_and_analysis_is_found_where_there_is_one(size, low, high):
    world = World(np.linspace(-4, 4, 24), gaps=size * np.resize([1, -1], 24))

    beliefs, _ = infer(world.ladder(24), world.strengths * 0.6)

    assert low < np.sqrt(beliefs.gap / beliefs.spread) < high


def test_margins_are_discounted_where_some_models_win_big_whatever_their_strength():
    def weight_of_margins(boasts):
        world = World(np.linspace(-4, 4, 24), boasts=boasts)
        verdicts = world.ladder(24)
        first, second = (
            world.on_scenario[verdicts.scenario, seat] for seat in (verdicts.first, verdicts.second)
        )
        kind = KINDS[verdicts.scenario]
        precision, _ = margin_evidence(verdicts, first - second + BIAS[kind], NOISE[kind] ** 2)
        assert not precision[kind == 1].any()
        return precision.max()

    assert weight_of_margins(0) == pytest.approx((2 / 4) ** 2, rel=0.35)
    assert weight_of_margins(np.resize([1.5, -1.5], 24)) < 0.03


def test_bradley_terry_is_left_with_less_of_the_luck_that_the_beliefs_can_see():
    def with_neighbours(field, most):
        near = [p for p in field.possible if p.opponent in ("m2", "m3", "m4", "m5")]
        return [near[index] for index in random.permutation(len(near))[:most]]

    def miss(seed, schedule):
        world = World([*np.linspace(-3, 3, 8), 0], seed=seed)
        _, stored = world.place(40, schedule)
        ratings = (ev.bradley_terry(stored).sort("model")["rating"].to_numpy() - 1000) / 173.7
        numbers = stored.select(pl.col("model_a", "model_b", "task_id").str.strip_prefix("m"))
        verdicts = Verdicts(
            *numbers.cast(pl.Int64).to_numpy().T, stored["margin"].to_numpy(), KINDS
        )
        strengths = infer(verdicts, ratings)[0].on_scenario.mean(axis=0)
        return ratings[8] - np.polyval(np.polyfit(strengths[2:6], ratings[2:6], 1), strengths[8])

    random = np.random.default_rng(0)
    adaptive, unplanned = (
        np.mean([miss(seed, schedule) ** 2 for seed in range(12)])
        for schedule in (adaptive_round, with_neighbours)
    )

    assert adaptive < unplanned / 3


@pytest.mark.parametrize(("strength", "nearest"), [(12, {"m7", "m6"}), (-12, {"m0", "m1"})])
def test_a_model_beyond_the_ladder_meets_its_end_and_not_foregone_opponents(strength, nearest):
    met, _ = World([*np.linspace(-5, 5, 8), strength]).place(24)

    assert {pairing.opponent for pairing in met[3:]} <= nearest


def test_a_model_just_below_a_wide_gap_does_not_spend_its_calls_across_it():
    met, stored = World([*np.linspace(-3, 3, 7), 10, 3.2]).place(30)

    assert sum(pairing.opponent == "m7" for pairing in met) < 10
    assert ev.bradley_terry(stored).filter(model="m8")["flag"].item() is None


def test_a_round_is_the_same_in_any_row_order_and_beside_failed_verdicts():
    _, stored = World([*np.linspace(-3, 3, 8), 0.5]).place(12)
    possible = [Pairing(f"m{o}", str(s), 1) for o in range(8) for s in range(40)]
    failed = stored.head(5).with_columns(score_a=None, margin=None)
    shuffled = pl.concat([stored, failed]).sample(fraction=1, shuffle=True, seed=1)

    plain, other = (adaptive_round(Field("m8", possible, rows), 8) for rows in (stored, shuffled))

    assert plain == other
    assert len(set(plain)) == 6


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("margin", [0.0, 1.0, -7.0, None])
def test_every_meeting_is_offered_once_however_little_the_verdicts_say(margin):
    possible = [Pairing(o, s, trial) for o in "abcde" for s in ("1", "401") for trial in (1, 2)]
    stored, met = frame(World([0, 0]).ladder(2)), []
    score = None if margin is None else (np.sign(margin) + 1) / 2
    while chosen := adaptive_round(Field("new", possible, stored), 8):
        met += chosen
        rows = [(s, trial, "new", opponent, score, margin) for opponent, s, trial in chosen]
        stored = pl.concat([stored, pl.DataFrame(rows, stored.schema, orient="row")])

    assert sorted(met) == possible


def test_on_a_long_ladder_the_only_opponents_with_transcripts_are_met_however_far():
    world = World([*np.linspace(-10, 10, 50), 9.5])
    stored = pl.concat(
        map(frame, [world.ladder(50), world.verdicts([(50, 48, s) for s in range(9)])])
    )
    possible = [Pairing("m2", str(scenario), 1) for scenario in range(40)]

    chosen = adaptive_round(Field("m50", possible, stored), 8)

    assert len(set(chosen) & set(possible)) == 4


def test_a_narrow_interval_away_from_the_ladder_does_not_end_the_placement():
    world = World([*np.linspace(-3, 3, 6), 0, 0])
    apart = world.verdicts([(7, 6, scenario) for scenario in range(39)])
    stored = pl.concat(map(frame, [world.ladder(6), apart]))

    met, _ = world.place(80, partial(adaptive_round, target_width=200), stored=stored)

    assert len(met) > 6
    assert "m6" not in {pairing.opponent for pairing in met}


def test_opponents_who_are_not_on_the_ladder_get_no_calls():
    world = World([*np.linspace(-4, 4, 4), 0, 0, 0, 0])

    met, _ = world.place(30, stored=frame(world.ladder(4)))

    assert {pairing.opponent for pairing in met} <= {"m0", "m1", "m2", "m3"}


def test_without_a_ladder_every_opponent_is_met():
    world = World([*np.linspace(-3, 3, 8), 0])

    met, _ = world.place(12, stored=frame(world.ladder(2)).clear())

    assert len({pairing.opponent for pairing in met}) == 8
    assert len({pairing.scenario_id for pairing in met[:8]}) == 8


@pytest.mark.parametrize(
    ("strength", "fails", "most"),
    [(4, lambda p: p.opponent == "m7", 4), (0, lambda p: int(p.scenario_id) >= 36, 9)],
    ids=["one opponent", "four scenarios"],
)
def test_calls_do_not_pile_up_where_the_judge_always_fails(strength, fails, most):
    world = World([*np.linspace(-3, 3, 8), strength])

    met, _ = world.place(80, fails=fails)

    assert len(met) == 80
    assert 1 <= sum(map(fails, met)) <= most


def test_a_stored_comparison_of_the_model_with_itself_is_passed_over():
    world = World([-1, 0, 1, 0])
    stored = pl.concat(map(frame, [world.ladder(3), world.verdicts([(3, 3, 0)])]))

    assert len(world.place(9, stored=stored)[0]) == 9
