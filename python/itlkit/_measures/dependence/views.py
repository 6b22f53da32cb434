"""The scales at which a test looks. A view is a set of one side's features."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._base.validation import FloatArray
from ..._native import measures
from .columns import Group, beside, ranks_of, with_lone_levels_pooled, with_one_discrete_column
from .confounders import regressors_for
from .polynomials import Column, Feature, by_roughness, ordered_column, packed, up_to

_ROUGHNESSES = (1, 2, 4, 8, 16, 32)
_SPECIAL_ROUGHNESS = 2  # What the views of radius and of modulation count as.
# A pair of views' share of the false alarms is one over the product of their roughnesses. The
# straight lines get this many times that, which keeps up with distance correlation on a trend.
_FAVOUR_OF_LINES = 2
_MOST_FEATURES = 300  # Of one side, unless its columns' own first two degrees are more.
_ROWS_PER_FEATURE = 2
_MOST_TESTED_LEVELS, _MOST_GIVEN_LEVELS = 100, 2000
_MOST_STRATA, _ROWS_PER_STRATUM = 500, 2


class Views(NamedTuple):
    features: NDArray[np.intp]
    modulations: NDArray[np.intp]  # Further features: the residual of one, times a regressor.
    ranges: NDArray[np.intp]  # Of the features in each view of x, and then of y.
    weights: FloatArray  # For each view of x, and each of y.


class _Side(NamedTuple):
    columns: tuple[Column, ...]
    radius: int | None  # The place of a column that ranks the rows' distances from the centre.


def evidence(x: Group, y: Group, given: Group, threads: int) -> "measures.Evidence":
    """Test complete columns, of which none is constant."""
    # Or their names would decide which of the lone levels are among those tested.
    x, y = (with_lone_levels_pooled(side, _MOST_TESTED_LEVELS) for side in (x, y))
    if not x.width or not y.width:
        return {"statistic": 0.0, "pvalue": 1.0}
    table, split = beside(x, y, _stratified(given)), x.width + y.width
    columns = tuple(_prepare(table, c, c >= split) for c in range(table.width))
    sides = []
    for group, own in ((x, columns[: x.width]), (y, columns[x.width : split])):
        several = np.count_nonzero(~group.discrete) > 1
        sides.append(_Side(own, table.width if several else None))
        if several:
            table = beside(table, _radius(group))
    table, regressors = regressors_for(table, sides[0][0], sides[1][0], columns[split:], threads)
    smooth = min(len(up_to(columns[split:], 2, _MOST_FEATURES)), len(regressors) - 1)
    views = _views(sides[0], sides[1], smooth, table.rows)
    features = np.concatenate([packed(regressors), views.features])
    return measures.evidence(
        table.ranks,
        table.discrete.tolist(),
        features,
        len(regressors),
        views.modulations,
        views.ranges,
        views.weights,
        threads,
    )


def _stratified(given: Group) -> Group:
    """Replace discrete columns by their combinations, whose effect can be removed exactly."""
    if given.width < 2 or not given.discrete.all():
        return given
    strata = with_one_discrete_column(given)
    fits = strata.ranks.max() < min(_MOST_STRATA, given.rows // _ROWS_PER_STRATUM)
    return strata if fits else given


def _prepare(table: Group, place: int, is_given: bool) -> Column:
    """Describe a column, and number any levels from the commonest, in place."""
    ranks = table.ranks[place]
    if not table.discrete[place]:
        return ordered_column(place, ranks)
    sizes = np.bincount(ranks)
    levels = int(np.count_nonzero(sizes))
    if is_given and levels > _MOST_GIVEN_LEVELS:
        raise ValueError(
            f"a discrete column of given may have at most {_MOST_GIVEN_LEVELS} levels; got {levels}"
        )
    ranks[:] = np.argsort(np.argsort(-sizes, kind="stable"))[ranks]
    # The last indicator follows from the others, but among those tested it has its own weight.
    indicators = levels - 1 if is_given or levels == 2 else min(levels, _MOST_TESTED_LEVELS)
    return Column(place, True, indicators)


def _radius(group: Group) -> Group:
    squares = np.square(measures.normal_scores(group.ranks[~group.discrete]))
    return Group(ranks_of(np.sort(squares, axis=0).sum(axis=0)[None]), np.zeros(1, bool))


def _scales(side: _Side, rows: int) -> tuple[list[Feature], list[tuple[int, int, int]]]:
    """Return a side's features, and each view's first, last and roughness."""
    squares = sum(c.degrees if c.is_discrete else min(c.degrees, 2) for c in side.columns)
    most = max(min(_MOST_FEATURES, rows // _ROWS_PER_FEATURE), squares)
    shells = by_roughness(side.columns, _ROUGHNESSES[-1], most)
    counts = {sum(map(len, shells[:roughness])): roughness for roughness in _ROUGHNESSES[::-1]}
    features = [feature for shell in shells for feature in shell]
    views = [(0, count, counts[count]) for count in sorted(counts)]
    if side.radius is not None:
        views.append((len(features), len(features) + 1, _SPECIAL_ROUGHNESS))
        features.append(((side.radius, 1),))
    return features, views


@lru_cache(maxsize=256)
def _views(x: _Side, y: _Side, smooth_regressors: int, rows: int) -> Views:
    (of_x, x_views), (of_y, y_views) = _scales(x, rows), _scales(y, rows)
    y_views = [(begin + len(of_x), end + len(of_x), rough) for begin, end, rough in y_views]
    features = of_x + of_y
    modulations: list[tuple[int, int]] = []
    # These see a dependence whose sign turns with the given columns.
    for views in (x_views, y_views):
        begin, end, _ = views[0]
        if 0 < (count := (end - begin) * smooth_regressors) <= _MOST_FEATURES:
            first = len(features) + len(modulations)
            views.append((first, first + count, _SPECIAL_ROUGHNESS))
            modulations += [(f, r + 1) for f in range(begin, end) for r in range(smooth_regressors)]
    weights = 1 / np.outer([view[2] for view in x_views], [view[2] for view in y_views])
    weights[0, 0] *= _FAVOUR_OF_LINES
    ranges = np.array(x_views + y_views)[:, :2]
    return Views(packed(features), np.array(modulations, np.intp), ranges, weights)
