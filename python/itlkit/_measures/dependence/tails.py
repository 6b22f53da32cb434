"""From the moments of several related statistics to one p-value."""

from functools import cache

import numpy as np

from ..._base.validation import FloatArray

_DRAWS = 512
_LEAST_SKEW = 1e-3
# Sums of squares are more alike in their tails than normal variables of the same correlation are.
# This power of the correlations gives 5% of false alarms on continuous columns.
_TAIL_POWER = 0.8
_TINY = 1e-300


def tail_areas(scores: FloatArray, skews: FloatArray) -> FloatArray:
    """Return the chance of each standard score or more, in the gamma law of that skewness."""
    from scipy.special import gammaincc

    shapes = 4 / np.maximum(skews, _LEAST_SKEW) ** 2
    return np.asarray(gammaincc(shapes, np.maximum(shapes + scores * np.sqrt(shapes), 0.0)))


@cache
def _draws(columns: int) -> tuple[FloatArray, FloatArray, FloatArray]:
    steps = np.arange(0.5, _DRAWS)
    normal = np.random.default_rng(0).standard_normal((_DRAWS, columns))
    return steps / _DRAWS, steps * (5**0.5 - 1) / 2 % 1, normal


def combined(areas: FloatArray, weights: FloatArray, correlation: FloatArray) -> float:
    """Return the chance that some area falls as far below its weight as the least one here does.

    The statistics are taken to be joined as correlated normal variables are. Each of a fixed set of
    draws is forced beyond one limit, and counts as one over the number of limits that it passes
    (Owen, Maximov and Chertkov), so the relative error is the same however small the result.
    """
    from scipy.special import ndtri

    # In an order of the data's own, so that swapping the sides meets the same draws.
    order = np.lexsort((weights, areas.astype(np.float32)))
    limits = np.minimum((areas / weights).min() * weights[order], 1.0)
    total = float(limits.sum())
    if len(limits) == 1 or limits.min() < _TINY or limits.max() == 1:
        return min(total, 1.0)
    variances, axes = np.linalg.eigh(correlation[np.ix_(order, order)] ** _TAIL_POWER)
    root = (axes * np.sqrt(variances.clip(0))) @ axes.T
    root /= np.linalg.norm(root, axis=0)
    correlation = root.T @ root
    picks, depths, normal = _draws(len(limits))
    forced = np.searchsorted(limits.cumsum(), picks * total)
    draws = normal @ root
    shifts = ndtri(depths * limits[forced]) - draws[np.arange(_DRAWS), forced]
    passed = np.count_nonzero(
        draws + shifts[:, None] * correlation[forced] <= ndtri(limits), axis=1
    )
    return min(total * float(np.mean(1 / np.maximum(passed, 1))), 1.0)
