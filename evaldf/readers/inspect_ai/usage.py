"""Tokens and cost."""

from typing import NamedTuple

from evaldf.formats.json_values import mapping
from evaldf.readers.decoding import parse_number
from evaldf.readers.harness import Record, count


class Usage(NamedTuple):
    """What one or more calls used."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None


def usage_of(record: object) -> Usage:
    """Read Inspect's `ModelUsage`, counting cached input as input."""
    usage = mapping(record)
    given, made = count(usage.get("input_tokens")), count(usage.get("output_tokens"))
    cached = (count(usage.get("input_tokens_cache_read")) or 0) + (
        count(usage.get("input_tokens_cache_write")) or 0
    )
    # Older logs of some providers have the cached tokens in `input_tokens` already.
    if cached and (given or 0) + (made or 0) + cached <= (count(usage.get("total_tokens")) or 0):
        given = (given or 0) + cached
    return Usage(given, made, parse_number(usage.get("total_cost")))


def tested_usage(sample: Record, model: str, other_roles: list[str]) -> Usage:
    """What the tested model used on a sample, less what it used in `other_roles`."""
    usage = usage_of(mapping(sample.get("model_usage")).get(model))
    for role in other_roles:
        other = usage_of(mapping(sample.get("role_usage")).get(role))
        left = [a if a is None else a - (b or 0) for a, b in zip(usage, other, strict=True)]
        usage = Usage(*left)  # type: ignore[arg-type]
    return usage
