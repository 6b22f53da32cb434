"""The estimators of mutual information, and the tests' statistic, row by row and cell by cell."""

import itertools
import math
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._base.validation import FloatArray

__all__ = ["independence_statistic", "mutual_information", "neighbour_information"]


def _harmonic(count: int) -> float:
    return float(np.sum(1 / np.arange(1, count + 1)))


def _spans(x: ArrayLike) -> tuple[FloatArray, FloatArray]:
    """Return the shares of the rows that are below each, and that are not above it."""
    values = np.asarray(x)
    return (values < values[:, None]).mean(1), (values <= values[:, None]).mean(1)


def _normal_scores(x: ArrayLike) -> FloatArray:
    def density(shares: FloatArray) -> FloatArray:
        normal = NormalDist()
        return np.array([normal.pdf(normal.inv_cdf(s)) if 0 < s < 1 else 0.0 for s in shares])

    low, high = _spans(x)
    return (density(low) - density(high)) / (high - low)


def _gain(rows: int, cell: int, part: int, strip: int) -> float:
    """Return the gain of `rows` of a cell's rows lying in one part of its strip."""
    draws = np.arange(1, cell)
    all_miss = np.cumprod((strip - part - draws + 1) / (strip - draws))
    return float(rows * (_harmonic(rows - 1) - _harmonic(cell - 1) + np.sum(all_miss / draws)))


def _cut(rows: NDArray[Any], cells: NDArray[Any], bits: int, octaves: FloatArray) -> list[Any]:
    """Halve a cell along one axis, and add its gain, exposure and noise to its octave."""
    halves = [rows[cells[rows] >> bits & 1 == half] for half in (0, 1)]
    if (n := len(rows)) > 1:
        first = cells[rows[0]] >> bits + 1 << 1
        parts = [int(np.sum(cells >> bits == first + half)) for half in (0, 1)]
        if all(parts) and n < sum(parts):
            gain = sum(_gain(len(h), n, p, sum(parts)) for h, p in zip(halves, parts, strict=True))
            octaves[int(math.log2(n))] += gain, n - 1, 64 * n**2 // (n - 1) ** 2 / 64
    return halves


def _octaves(x: ArrayLike, y: ArrayLike, least: int) -> tuple[FloatArray, float]:
    """Return the octaves of the cells that hold `least` rows, and the rows left in smaller ones."""
    depth, octaves = math.ceil(math.log2(np.size(x))), np.zeros((30, 3))

    def halvings(values: ArrayLike) -> list[NDArray[Any]]:
        middles = np.mean(_spans(values), axis=0)
        return [((side + 1 / 3) * 2**depth).astype(int) for side in (middles, 1 - middles)]

    def uncut(rows: NDArray[Any], across: NDArray[Any], down: NDArray[Any], bits: int) -> int:
        if bits < 0 or len(rows) < least:
            return len(rows) * (bits >= 0)
        for first, second in ((down, across), (across, down)):
            halves = _cut(rows, first, bits, octaves)
            quarters = [part for half in halves for part in _cut(half, second, bits, octaves)]
        return sum(uncut(quarter, across, down, bits - 1) for quarter in quarters)

    grids = itertools.product(halvings(x), halvings(y))
    left = sum(uncut(np.arange(np.size(x)), *grid, depth) for grid in grids)
    return octaves / 8, left / 4


def mutual_information(x: ArrayLike, y: ArrayLike) -> float:
    """Return the estimate for two ordered columns: one without ties, and one with few."""
    n, least = np.size(x), 8
    octaves, uncut = _octaves(x, y, least)
    total = recent_gain = recent_exposure = 0.0
    rates, weight = [0.0, 0.0], 1.0
    for k in range(29, -1, -1):
        if 2 <= 2**k == least / 2 and weight > 0.6:
            least //= 2
            octaves, uncut = _octaves(x, y, least)
        rate = max(recent_gain, 0.0) / recent_exposure if recent_exposure else 0.0
        fade = 0.66 + 0.32 * ((rate / rates[-2] if rate < rates[-2] else rate > 0) - 0.5)
        unseen = uncut * (1 if k else 0.33 / (1 - fade))
        seen, exposure, noise = octaves[k] if 2**k >= least else (0.0, unseen, 0.0)
        gain, variance = fade * rate * exposure, 0.07 * noise
        if noise:
            doubt = max((0.25 * rate * exposure) ** 2, (seen - gain) ** 2 - 30 * variance)
            weight = doubt / (doubt + variance)
            gain += weight * (seen - gain)
        total += gain
        recent_gain, recent_exposure = gain + fade * recent_gain / 2, exposure + recent_exposure / 2
        rates.append(rate)
    bound = -math.log1p(-(np.mean(_normal_scores(x) * _normal_scores(y)) ** 2)) / 2 - 0.5 / (n - 1)
    return float(max(total / n, bound, 0.0))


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
