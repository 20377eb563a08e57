"""The ranks that each model could have."""

import numpy as np

from evaldf.analysis.strength.games import Floats, Ints


def rank_ranges(
    strength: Floats, covariance: Floats, freedom: Floats, level: float
) -> tuple[Ints, Ints]:
    """Each model's best and worst rank, true for all the models at once with chance `level`.

    Every pairwise gap is tested under Holm's correction (Mogstad, Romano, Shaikh and Wilhelm
    2024). A model whose `freedom` is NaN differs from none.
    """
    from scipy.special import stdtrit

    size, own = len(strength), np.diag(covariance)
    gap = strength[:, None] - strength
    error = np.sqrt(np.maximum(own[:, None] + own - 2 * covariance, 0))
    error[error < 1e-6] = np.nan
    pairs = size * (size - 1) // 2
    beats = np.zeros((size, size), dtype=bool)
    while open_pairs := pairs - np.count_nonzero(beats):
        critical = -np.asarray(stdtrit(freedom, (1 - level) / (2 * open_pairs)))
        beats = gap > error * np.maximum(critical[:, None], critical)
        if pairs - np.count_nonzero(beats) == open_pairs:
            break
    return 1 + beats.sum(axis=0), size - beats.sum(axis=1)
