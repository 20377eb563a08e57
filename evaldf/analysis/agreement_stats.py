"""Cohen's kappa and Krippendorff's alpha, from weighted pairs of marks."""

import numpy as np
import polars as pl

from evaldf.analysis.strength.games import Floats


def chance_corrected(pairs: pl.DataFrame, *, interval: bool, one_side: bool) -> pl.DataFrame:
    """One row, with `kappa` and `alpha`. Each is null if chance alone would always agree.

    Args:
        pairs: `label_a`, `label_b`, their numbers `_value_a` and `_value_b`, and `_share`, which
            sums to 1 over an item.
        interval: Whether a disagreement is the squared distance, and not 0 or 1.
        one_side: Whether these are all the ordered pairs of one side's own marks.
    """
    pairs = pairs.sort("_share", "label_a", "label_b")  # For the same last bits on every run.
    weight = pairs["_share"].to_numpy()
    if one_side:
        # An item with m marks has m (m - 1) ordered pairs, and counts for m.
        weight = weight * (1 + np.sqrt(1 + 4 / weight)) / 2
    marks = weight.sum() * (1 if one_side else 2)
    weight = weight / weight.sum()
    observed, apart, pooled = (_distances if interval else _mismatches)(pairs, weight)
    kappa = 1 - observed / apart if apart > 1e-12 and not one_side else None
    alpha = 1 - observed / pooled * (marks - 1) / marks if pooled > 1e-12 else None
    if marks < 2.5:  # A single item says nothing of chance.
        kappa = alpha = None
    return pl.DataFrame({"kappa": [kappa], "alpha": [alpha]}).cast(pl.Float64)


def _mismatches(pairs: pl.DataFrame, weight: Floats) -> tuple[float, float, float]:
    """The disagreement seen, and expected from each side's own shares or from their pooled ones."""
    labels = pl.concat([pairs["label_a"], pairs["label_b"]]).rank("dense").to_numpy()
    a, b = np.split(labels.astype(np.intp), 2)
    share_a, share_b = (np.bincount(side, weight, labels.max() + 1) for side in (a, b))
    apart, pooled = float(share_a @ share_b), ((share_a + share_b) ** 2).sum() / 4
    return weight @ (a != b), 1 - apart, 1 - pooled


def _distances(pairs: pl.DataFrame, weight: Floats) -> tuple[float, float, float]:
    """As `_mismatches`, for squared distances."""
    a, b = pairs["_value_a"].to_numpy(), pairs["_value_b"].to_numpy()
    spread = sum(weight @ (side - weight @ side) ** 2 for side in (a, b))
    offset = (weight @ (a - b)) ** 2
    return weight @ (a - b) ** 2, spread + offset, spread + offset / 2
