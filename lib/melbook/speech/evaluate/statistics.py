"""How much of a mean over sentences, or of a gap between two such means, is the luck of the sentences."""

import numpy as np
from numpy.typing import ArrayLike

_ROUNDS, _AT_ONCE = 100, 100  # so 10,000 draws, of which few are in memory together
_MOST_COUNTED = 13  # differences whose signs are tried in every way


def bootstrap_interval(values: ArrayLike, weights: ArrayLike | None = None) -> tuple[float, float]:
    """The middle 95% of the weighted means of samples that are drawn from `values` with replacement."""
    values = np.asarray(values, float)
    weights, random = np.ones(len(values)) if weights is None else np.asarray(weights), np.random.default_rng(0)
    draws = (random.integers(len(values), size=(_AT_ONCE, len(values))) for _ in range(_ROUNDS))
    low, high = np.percentile([np.average(values[each], axis=1, weights=weights[each]) for each in draws], [2.5, 97.5])
    return float(low), float(high)


def paired_p(differences: ArrayLike) -> float:
    """A two-sided permutation test: how often `differences` sum to as much when their signs are left to chance."""
    differences = np.asarray(differences, float)
    count, reached = len(differences), abs(differences.sum()) - 1e-9 * abs(differences).sum()  # ties, despite rounding
    if count <= _MOST_COUNTED:
        signs = 1 - 2 * (np.arange(2**count)[:, None] >> np.arange(count) & 1)
        return float(np.mean(abs(signs @ differences) >= reached))
    random = np.random.default_rng(0)
    sums = np.array([random.choice([-1.0, 1.0], (_AT_ONCE, count)) @ differences for _ in range(_ROUNDS)])
    return float((np.sum(abs(sums) >= reached) + 1) / (sums.size + 1))  # the signs as they are count as one draw
