"""EQ-Bench 3's records and scoring rules, shared by its reader and its runner."""

from typing import Final, Literal, TypeAlias, get_args

from evaldf.files.json_files import Record as Record
from evaldf.files.versions import require_version
from evaldf.formats.numbers import whole_number

BENCHMARK: Final = "eqbench3"
METADATA: Final = "__metadata__"
COMPARISONS: Final = "global_pairwise_comparisons"
REASONING: Final = "chain_of_thought_reasoning"

VERSION_FIELD: Final = "evaldf_format"
VERSION: Final = 1
"""The version of the fields that evaldf adds to a run, and to an Elo file's metadata."""

Kind: TypeAlias = Literal["role-play", "drafting", "direct", "analysis"]
KINDS: Final[tuple[Kind, ...]] = get_args(Kind)


def official_kind(scenario_id: str) -> Kind:
    """The kind of scenario that the official pack means by an id."""
    number = int(scenario_id) if scenario_id.isdecimal() else 0
    if 401 <= number <= 420:
        return "analysis"
    if 201 <= number <= 209:
        return "drafting"
    return "direct" if number in (8, 10, 12, 14) else "role-play"


def kind_of(record: Record, scenario_id: str) -> Kind:
    """The kind that a task or comparison declares, else the one that its id implies."""
    declared = record.get("scenario_kind")
    return next((kind for kind in KINDS if kind == declared), official_kind(scenario_id))


def check_version(record: Record) -> None:
    """Refuse a record whose added fields may mean something else than they do here."""
    version = record.get(VERSION_FIELD, VERSION)
    require_version(whole_number(version) or version, VERSION, "results")
