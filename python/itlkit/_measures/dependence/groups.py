"""Mutual information between groups of columns, given others."""

import math

import numpy as np
from numpy.typing import ArrayLike

from ..._base.options import Options
from ..._base.validation import FloatArray
from ..._native import measures
from .columns import (
    Group,
    Ranks,
    beside,
    joint_ranks,
    with_lone_levels_pooled,
    with_one_discrete_column,
)
from .confounders import regressors_for
from .polynomials import design, packed, prepared
from .strata import are_removable, stratified, with_codes_marked

_LEAST_NORMAL_ROWS = 5  # For each column, if correlations are to be trusted.
_ROWS_PER_AMPLE_LEVEL = 30  # In smaller given levels, rows run short of neighbours.


def of_pairs(table: Group, pairs: ArrayLike, options: Options) -> FloatArray:
    """Return the information of each pair of column numbers; for a column twice, its entropy."""
    discrete = table.discrete.tolist()
    return measures.pair_information(
        table.ranks, discrete, pairs, options.threads, options.progress
    )


def group_information(x: Group, y: Group, given: Group, options: Options) -> float:
    """Return the information of complete columns, of which none is constant."""
    if not x.width or not y.width:
        return 0.0
    if x.width == y.width == 1 and not given.width:
        return _of_best_pair(x, y, options)
    # An identifier would leave no row a neighbour, and so hide the columns beside it.
    u, v = (with_one_discrete_column(with_lone_levels_pooled(side)) for side in (x, y))
    best = 0.0
    if not given.width:  # A group holds what its best column does, which neighbours may miss.
        x, y = beside(x, u.columns(u.discrete)), beside(y, v.columns(v.discrete))
        best = _of_best_pair(x, y, options)
    if not u.width or not v.width or u.width + v.width + given.width == 2:
        return best
    given = with_codes_marked(u, v, given, options.threads)
    merged = with_one_discrete_column(given)
    estimate = _from_neighbours(u, v, merged, options)
    for levels in merged.ranks[merged.discrete]:
        if np.median(np.bincount(levels)[levels]) < _ROWS_PER_AMPLE_LEVEL and are_removable(given):
            estimate = max(estimate, _from_residuals(x, y, given, options.threads))
    return max(best, min(estimate, _entropy(u), _entropy(v)))


def _of_best_pair(x: Group, y: Group, options: Options) -> float:
    pairs = np.argwhere(np.ones((x.width, y.width))) + np.array([0, x.width])
    return float(of_pairs(beside(x, y), pairs, options._replace(progress=None)).max())


def _entropy(group: Group) -> float:
    return float(of_pairs(Group(joint_ranks(group.ranks), np.ones(1, bool)), [0, 0], Options())[0])


def _from_residuals(x: Group, y: Group, given: Group, threads: int) -> float:
    """Return what normal rows would share if they correlated as the tests' residuals do."""
    x, y = (side.columns(~side.discrete | (side.ranks.max(axis=1) == 1)) for side in (x, y))
    if not x.width or not y.width:
        return 0.0
    regressed, strata = stratified(x, y, given, threads)
    table, split = beside(x, y, regressed), x.width + y.width
    columns = tuple(prepared(table, c, c >= split) for c in range(table.width))
    sides = columns[: x.width], columns[x.width : split], columns[split:]
    table, regressors, _ = regressors_for(table, *sides, strata, threads)
    scores = packed([((c, measures.normal_score),) for c in range(split)])
    found = measures.residual_features(design(table, regressors, scores, strata), threads)
    left, freedom = found["residuals"], found["freedom"]
    if freedom < _LEAST_NORMAL_ROWS * split:
        return 0.0
    # Ties hide some of a normal variable's variance. It is put back as noise.
    hidden = 1 / measures.normal_scores(table.ranks[:split]).var(axis=1) - 1
    covariance = np.einsum("ai,bi->ab", left, left) / freedom + np.diag(hidden + 1 / table.rows)
    parts = slice(x.width), slice(x.width, split), slice(split)
    of_x, of_y, of_both = (np.linalg.slogdet(covariance[part, part])[1] for part in parts)
    pairs = x.width * y.width
    by_chance = (pairs + 2 * math.sqrt(2 * pairs)) / freedom  # Two deviations above its mean.
    return float(of_x + of_y - of_both - by_chance) / 2


def _from_neighbours(x: Group, y: Group, given: Group, options: Options) -> float:
    """Return the neighbours' estimate, plus what it misses in normal rows that correlate alike."""
    levels = given.ranks[given.discrete]
    of_x, of_y, of_given = (_scores(group, levels) for group in (x, y, given))
    rows, columns = x.rows, len(of_x) + len(of_y) + len(of_given)
    modelled = rows >= _LEAST_NORMAL_ROWS * columns
    points = _coordinates(of_x, of_y, of_given) if modelled else [of_x, of_given, of_y]
    points = [
        np.concatenate([scores, measures.apart * group.ranks[group.discrete]])
        for scores, group in zip(points, (x, given, y), strict=True)
    ]
    found = _neighbours(points, options)
    estimate = found["information"]
    if not (modelled and estimate > 0 and len(of_x) and len(of_y)):
        return estimate
    # In both orders, which keeps the result symmetric.
    orders = (of_x, of_y), (of_y, of_x)
    # Beside given numbers, making up for small levels would magnify a curved confounder's remains.
    strata = levels[:0] if len(of_given) else levels
    simulations = [_normal_simulation(a, b, of_given, strata, options) for a, b in orders]
    truths, misses = zip(*simulations, strict=True)
    miss = max(sum(misses) / 2, 0.0)
    seen = (sum(truths) - sum(misses)) / 2
    # Correlations can promise information that is not there, as behind a curved confounder.
    return estimate + miss * found["untied"] * (min(estimate / seen, 1.0) if seen > 0 else 0.0)


def _neighbours(coordinates: list[FloatArray], options: Options) -> "measures.NeighbourEstimate":
    x, given, y = coordinates
    points = np.concatenate([x, given, y]).T
    return measures.neighbour_information(points, len(x), len(y), options.threads, options.progress)


def _scores(group: Group, strata: Ranks) -> FloatArray:
    """Return the ordered columns' normal scores, less their mean at each given level."""
    if group.discrete.all():
        return np.empty((0, group.rows))
    scores = measures.normal_scores(group.ranks[~group.discrete])
    for levels in strata:
        sizes = np.bincount(levels).clip(1)
        scores -= np.array([(np.bincount(levels, column) / sizes)[levels] for column in scores])
    return scores


def covariance_of(scores: FloatArray) -> FloatArray:
    """Return that of the scores, with a floor for what ranks cannot resolve."""
    rows = scores.shape[1]
    return np.asarray((np.einsum("ai,bi->ab", scores, scores) + np.eye(len(scores))) / rows)


def _coordinates(x: FloatArray, y: FloatArray, given: FloatArray) -> list[FloatArray]:
    """Take the given columns' linear effect out of x and y, which leaves the information as it is.

    Neighbourhoods are cubes, and would otherwise straddle the ridge that a confounder makes.
    """
    if not len(given):
        return [x, given, y]
    covariance = covariance_of(given)

    def residuals(scores: FloatArray) -> FloatArray:
        slopes = np.linalg.solve(covariance, np.einsum("ai,bi->ab", given, scores) / given.shape[1])
        left = scores.copy()
        for slope, column in zip(slopes, given, strict=True):  # So that equal rows stay equal.
            left -= slope[:, None] * column
        return np.asarray(left / np.sqrt(np.diag(covariance_of(left)))[:, None])

    return [residuals(x), given, residuals(y)]


def _normal_simulation(
    x: FloatArray, y: FloatArray, given: FloatArray, strata: Ranks, options: Options
) -> tuple[float, float]:
    """Return the information of normal rows that covary alike, and how much of it is missed."""
    scores = np.concatenate([given, x, y])
    covariance, (columns, rows) = covariance_of(scores), scores.shape
    for k in range(1, columns):  # Reversing a column must not change the simulation.
        if covariance[k, np.abs(covariance[k, :k]).argmax()] < 0:
            covariance[k] *= -1
            covariance[:, k] *= -1
    noise = np.random.default_rng(0).standard_normal((columns, rows))
    noise -= noise.mean(axis=1, keepdims=True)
    factor = np.linalg.cholesky(covariance)
    mixing = factor @ np.linalg.inv(np.linalg.cholesky(covariance_of(noise)))
    normal = np.einsum("ab,bi->ai", mixing, noise)
    of_given, of_x, of_y = np.split(normal, [len(given), len(given) + len(x)])
    without_x = np.r_[: len(given), columns - len(y) : columns]
    alone = np.linalg.cholesky(covariance[np.ix_(without_x, without_x)])
    truth = float(np.log(np.diag(alone)[-len(y) :] / np.diag(factor)[-len(y) :]).sum())
    truth -= len(x) * len(y) / (2 * rows)  # What sample correlations show by chance.
    points = _coordinates(of_x, of_y, of_given)
    for levels in strata:  # Small ones are short of neighbours. Only their sizes may matter.
        sizes = np.sort(np.unique(levels, return_counts=True)[1])
        points[1] = np.vstack([points[1], measures.apart * np.arange(len(sizes)).repeat(sizes)])
    return truth, truth - _neighbours(points, options)["information"]
