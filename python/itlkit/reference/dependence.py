"""Kraskov's estimate of mutual information, and the tests' statistic, from whole pair matrices."""

import itertools
import math

import numpy as np
from numpy.typing import ArrayLike

from .._base.validation import FloatArray

__all__ = ["independence_statistic", "neighbour_information"]


def _harmonic(count: int) -> float:
    return float(np.sum(1 / np.arange(1, count + 1)))


def _spans(x: ArrayLike) -> tuple[FloatArray, FloatArray]:
    """Return the shares of the rows that are below each, and that are not above it."""
    values = np.asarray(x)
    return (values < values[:, None]).mean(1), (values <= values[:, None]).mean(1)


def neighbour_information(x: ArrayLike, y: ArrayLike, given: ArrayLike | None = None) -> float:
    """Return Kraskov's estimate for rows without ties, as a mean over 2, 3, 5 and 8 neighbours."""

    def distances(values: ArrayLike) -> FloatArray:
        rows = np.asarray(values).reshape(np.shape(values)[0], -1)
        return np.asarray(np.abs(rows[:, None] - rows).max(axis=2))

    shared = 0 * distances(x) if given is None else distances(given)
    with_x, with_y = np.maximum(distances(x), shared), np.maximum(distances(y), shared)
    joint, terms = np.maximum(with_x, with_y), []
    for radii in np.sort(joint, axis=1)[:, [2, 3, 5, 8]].T:
        for space, sign in ((joint, 1), (shared, 1), (with_x, -1), (with_y, -1)):
            terms += [sign * _harmonic(count - 1) for count in (space < radii[:, None]).sum(axis=1)]
    return sum(terms) / (4 * len(joint))


def independence_statistic(x: ArrayLike, y: ArrayLike) -> float:
    """Return the tests' largest standard score, for two ordered columns of 64 rows or more."""

    def kernels(values: ArrayLike) -> list[FloatArray]:
        low, high = (2 * shares - 1 for shares in _spans(values))
        degrees = range(1, min(len(np.unique(low)), 33))
        integrals = [np.polynomial.Legendre.basis(degree).integ() for degree in degrees]
        features = np.array([(f(high) - f(low)) / (high - low) for f in integrals])
        features /= features.std(axis=1, keepdims=True)
        return [features[:size].T @ features[:size] for size in (1, 2, 4, 8, 16, 32)]

    n, scores = np.size(x), []
    for a, b in itertools.product(kernels(x), kernels(y)):
        traces, squares = np.array([a.trace(), b.trace()]), np.sum([a**2, b**2], (1, 2))
        fourths = np.sum([np.diag(a) ** 2, np.diag(b) ** 2], axis=1)
        spread = 2 * np.prod((n - 1) * squares - traces**2) / ((n - 1) ** 2 * (n + 1) * (n - 2))
        excess = np.prod(n * (n + 1) * fourths - (n - 1) * (traces**2 + 2 * squares))
        variance = spread + excess / math.perm(n + 1, 5)
        scores.append((np.sum(a * b) - traces.prod() / (n - 1)) / math.sqrt(variance))
    return float(max(scores))
