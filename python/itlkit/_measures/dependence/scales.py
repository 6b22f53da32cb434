"""The evidence against independence, at every scale of either side.

A view is a set of one side's features. Each pair of views has a statistic, the sum of their squared
covariances, whose mean and variance over all shuffles of the rows are known exactly.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._base.validation import FloatArray
from ..._native import measures
from . import polynomials
from .columns import Group, beside, ranks_of
from .polynomials import Column, Feature
from .tails import combined, tail_areas

_MOST_TESTED_LEVELS, _MOST_GIVEN_LEVELS = 100, 2000
# A view's share of the false alarms falls as this power of its roughness.
_FAVOUR = 1.0
_SPECIAL_ROUGHNESS = 2  # What the views of radius and of modulation count as.
_EXPLAINED = 1e-6  # A view with less of its variance left is a function of the given columns.
_UNSEEN_ROWS = 3
_LEAST_FREEDOM = 4


class _Plan(NamedTuple):
    features: NDArray[np.intp]
    regressors: int
    views: NDArray[np.intp]  # Those of x, then those of y.
    weights: FloatArray  # For each view of x, and each of y.


class _Side(NamedTuple):
    columns: tuple[Column, ...]
    radius: int | None  # The place of a column that ranks the rows' distances from the centre.


def evidence(x: Group, y: Group, given: Group, threads: int) -> tuple[float, float]:
    """Return the statistic and the p-value of complete columns, of which none is constant."""
    if not x.width or not y.width:
        return 0.0, 1.0
    table = beside(x, y, given)
    for c in np.flatnonzero(table.discrete):
        table.ranks[c] = _commonest_first(table.ranks[c])
    columns = _describe(table, x.width + y.width)
    sides = []
    for group, own in ((x, columns[: x.width]), (y, columns[x.width : x.width + y.width])):
        several = np.count_nonzero(~group.discrete) > 1
        sides.append(_Side(own, table.width if several else None))
        if several:
            table = beside(table, _radius(group))
    plan = _plan(sides[0], sides[1], columns[x.width + y.width :], x.rows)
    moments = measures.residual_moments(
        table.ranks, table.discrete.tolist(), plan.features, plan.regressors, plan.views, threads
    )
    return _judged(moments, plan, x.rows)


def _commonest_first(levels: NDArray[np.int32]) -> NDArray[np.intp]:
    return np.argsort(np.argsort(-np.bincount(levels), kind="stable"))[levels]


def _radius(group: Group) -> Group:
    squares = np.square(measures.normal_scores(group.ranks[~group.discrete]))
    return Group(ranks_of(np.sort(squares, axis=0).sum(axis=0)[None]), np.zeros(1, bool))


def _describe(table: Group, first_given: int) -> tuple[Column, ...]:
    columns = []
    for c, (ranks, is_discrete) in enumerate(
        zip(table.ranks, table.discrete.tolist(), strict=True)
    ):
        degrees = min(int(ranks.max()), polynomials.ROUGHEST_REGRESSOR)
        if is_discrete and degrees > 1:
            degrees = _count_indicators(np.bincount(ranks), c >= first_given)
        columns.append(Column(c, is_discrete, degrees))
    return tuple(columns)


def _count_indicators(sizes: NDArray[np.intp], is_given: bool) -> int:
    if is_given and len(sizes) > _MOST_GIVEN_LEVELS:
        raise ValueError(
            f"a discrete column of given may have at most {_MOST_GIVEN_LEVELS} levels; "
            f"got {len(sizes)}"
        )
    return len(sizes) - 1 if is_given else min(len(sizes), _MOST_TESTED_LEVELS)


@lru_cache(maxsize=256)
def _plan(x: _Side, y: _Side, given: tuple[Column, ...], rows: int) -> _Plan:
    regressors = polynomials.regressors(given, rows)
    features: list[Feature] = []
    views, roughnesses = [], []
    for side in (x, y):
        own, counts = polynomials.tested(side.columns, rows)
        views += [(len(features), len(features) + count) for count in counts.values()]
        roughnesses.append(list(counts))
        features += own
        special: list[list[Feature]] = [] if side.radius is None else [[((side.radius, 1),)]]
        if given:  # For a dependence whose sign turns with the given columns.
            turning = polynomials.tested(given, 0)[0]
            products = [a + b for a in own[: counts[1]] for b in turning]
            special += [products] * (len(products) <= polynomials.MOST_TESTED)
        for view in special:
            views.append((len(features), len(features) + len(view)))
            roughnesses[-1].append(_SPECIAL_ROUGHNESS)
            features += view
    padding = ((0, 0),) * measures.most_factors
    factors = [(feature + padding)[: len(padding)] for feature in regressors + features]
    weights = np.outer(*roughnesses) ** -_FAVOUR
    return _Plan(np.array(factors), len(regressors), np.array(views), weights)


def _judged(moments: "measures.ResidualMoments", plan: _Plan, n: int) -> tuple[float, float]:
    freedom = n - moments["regressors"]
    traces, overlaps = moments["traces"], moments["overlaps"]
    live = traces > _EXPLAINED * n * (plan.views[:, 1] - plan.views[:, 0])
    split = len(plan.weights)
    xs, ys = np.flatnonzero(live[:split])[:, None], split + np.flatnonzero(live[split:])
    if not xs.size or not ys.size or freedom < _LEAST_FREEDOM - 0.5:
        return 0.0, 1.0

    def both(values: FloatArray) -> Any:
        return values[xs] * values[ys]

    squares, fourths = overlaps.diagonal(), moments["diagonals"].diagonal()
    mean = both(traces) / freedom
    spread = 2 * both(freedom * squares - traces**2) / (freedom**2 * (freedom + 2) * (freedom - 1))
    excess = n * (n + 1.0) * fourths - (n - 1.0) * (traces**2 + 2 * squares)
    variance = spread + both(excess) / ((n + 1.0) * n * (n - 1.0) * (n - 2.0) * (n - 3.0))
    relative = variance / mean**2
    if plan.regressors > 1:
        # Both sides may be noisiest at the same given values, which shuffling would hide. The rows'
        # own products show that, but miss what a few more extreme rows would have added.
        seen = moments["diagonals"][xs, ys] * n / freedom
        mean = mean.clip(seen, seen + _UNSEEN_ROWS * both(fourths / traces.clip(1e-300)))
        relative = np.maximum(relative, 2 * moments["pair_squares"][xs, ys] * (seen / mean) ** 2)
    varies = (relative > _EXPLAINED).ravel()
    if not varies.any():
        return 0.0, 1.0
    deviation = np.sqrt(relative.clip(_EXPLAINED))
    scores = (overlaps[xs, ys] / mean - 1) / deviation
    # A gamma law's skewness, raised by as much as the features' unequal variances imply.
    skews = 2 * deviation * both(moments["cubes"] * traces / squares.clip(1e-150) ** 2)
    lengths = np.sqrt(squares.clip(1e-300))
    alike = overlaps / np.outer(lengths, lengths)
    correlation = np.kron(alike[xs, xs.T], alike[ys[:, None], ys])[np.ix_(varies, varies)]
    areas = tail_areas(scores.ravel()[varies], skews.ravel()[varies])
    weights = plan.weights[xs, ys - split].ravel()[varies]
    return float(scores.ravel()[varies].max()), combined(areas, weights, correlation)
