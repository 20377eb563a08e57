"""Whom a new model meets on the ladder, and on which scenarios."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Final, NamedTuple, TypeVar

import polars as pl

from evaldf.analysis import eqbench_elo

_T = TypeVar("_T")

_ANCHORS: Final = 10
_STAGES: Final = (4, 8, 16, 24, None)
"""The pairs with a next-door neighbour in each stage after the first. The last has no limit."""
_SHARES: Final = {1: 1, 2: 2, 3: 4}
"""By how much that number is divided, for a neighbour so many places away."""
_ROUNDS_A_STAGE: Final = 4
_UNRATED: Final = 1200.0
_OPENING_SCENARIO: Final = "404"
"""The original opens with this analysis scenario, whose 1-0 margins move ratings gently."""


class Pairing(NamedTuple):
    """A meeting on one scenario and iteration. It is judged twice, once in each order."""

    opponent: str
    scenario_id: str
    iteration: int


@dataclass(frozen=True)
class Field:
    """What a schedule chooses from."""

    model: str
    possible: Sequence[Pairing]
    """Every meeting for which both sides have a transcript, judged or not."""
    comparisons: pl.DataFrame

    def opponents(self) -> list[str]:
        """The models that can be met."""
        return sorted({pairing.opponent for pairing in self.possible})

    def judged(self) -> set[Pairing]:
        """The model's meetings so far, whoever asked for them and however they ended."""
        met = self.own_comparisons().select("opponent", "task_id", "trial")
        return {Pairing(*row) for row in met.iter_rows()}

    def own_comparisons(self) -> pl.DataFrame:
        """The comparisons that have the model in either seat, each with its `opponent`."""
        opponent = pl.when(model_a=self.model).then("model_b").otherwise("model_a")
        return self.comparisons.filter(self._is_own()).with_columns(opponent=opponent)

    def other_comparisons(self) -> pl.DataFrame:
        """The comparisons among the other models."""
        return self.comparisons.filter(~self._is_own())

    def _is_own(self) -> pl.Expr:
        return (pl.col("model_a") == self.model) | (pl.col("model_b") == self.model)


@dataclass(frozen=True)
class Position:
    """How far the official schedule has come. It is stored with each round's verdicts."""

    stage: int = 0
    rounds: int = 0
    rank: int | None = None
    """The model's place before the last round."""


def official_round(field: Field, position: Position) -> tuple[list[Pairing], Position]:
    """The official schedule's next meetings, none when it is over, and its position after them."""
    ladder = _official_ladder(field)
    rank = ladder.index(field.model)
    judged = field.judged()
    while True:
        settled = position.stage == 0 or position.rank == rank
        if position.rounds and (settled or position.rounds >= _ROUNDS_A_STAGE):
            position = Position(position.stage + 1)
        if position.stage > len(_STAGES):
            return [], position
        position = replace(position, rounds=position.rounds + 1, rank=rank)
        quotas = _quotas(ladder, rank, position.stage)
        if pairings := _fill(quotas, field.possible, judged):
            return pairings, position


def usual_pairings(field: Field) -> int:
    """About how many more meetings the official schedule asks for, if the model's rank holds."""
    shared = Counter(pairing.opponent for pairing in field.possible)
    neighbours = sum(count for _, count in shared.most_common(2 * len(_SHARES)))
    others = min(max(len(shared) - 2 * len(_SHARES), 0), _ANCHORS)
    return max(neighbours + others - len(field.judged() & set(field.possible)), 0)


def evenly(items: Sequence[_T], count: int) -> list[_T]:
    """Up to `count` items, spread from the first to the last."""
    if count >= len(items):
        return list(items)
    return [items[round(i * (len(items) - 1) / max(count - 1, 1))] for i in range(count)]


def _official_ladder(field: Field) -> list[str]:
    """The model and those that it can meet, best first."""
    elo = dict(eqbench_elo(field.comparisons).select("model", "elo").drop_nulls().iter_rows())
    names = [field.model, *field.opponents()]
    return sorted(names, key=lambda name: (-elo.get(name, _UNRATED), name))


def _quotas(ladder: list[str], rank: int, stage: int) -> dict[str, int | None]:
    if stage == 0:
        return dict.fromkeys(evenly(ladder[:rank] + ladder[rank + 1 :], _ANCHORS), 1)
    most = _STAGES[stage - 1]
    return {
        ladder[place]: most and most // share
        for distance, share in _SHARES.items()
        for place in (rank - distance, rank + distance)
        if 0 <= place < len(ladder)
    }


def _fill(
    quotas: Mapping[str, int | None], possible: Sequence[Pairing], judged: set[Pairing]
) -> list[Pairing]:
    met = Counter(pairing.opponent for pairing in judged)
    chosen: list[Pairing] = []
    for opponent, quota in quotas.items():
        free = [each for each in possible if each.opponent == opponent and each not in judged]
        free.sort(key=lambda pairing: (pairing.scenario_id != _OPENING_SCENARIO, pairing))
        chosen += free if quota is None else evenly(free, max(quota - met[opponent], 0))
    return chosen
