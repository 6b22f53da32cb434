"""The scales at which a test looks. Each is a block of one side's features."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._base.validation import FloatArray
from ..._native import measures
from .columns import Group, beside, ranks_of, with_lone_levels_pooled
from .confounders import regressors_for
from .polynomials import (
    MOST_TESTED_LEVELS,
    Column,
    Feature,
    by_roughness,
    design,
    packed,
    prepared,
    up_to,
)
from .results import SignificanceResult
from .shuffles import at_least_one_shuffle
from .strata import MOST_LEVELS, are_removable, stratified

_ROUGHNESSES = (1, 2, 4, 8, 16, 32)
_SPECIAL_ROUGHNESS = 2  # What the blocks of radius and of modulation count as.
# A pair of blocks' share of the false alarms is one over the product of their roughnesses. The
# straight lines get this many times that, which keeps up with distance correlation on a trend.
_FAVOUR_OF_LINES = 2
_MOST_FEATURES = 300  # Of one side, unless its columns' own first two degrees are more.
_ROWS_PER_FEATURE = 2
_SAMPLED_ROWS = 768  # From whose pairs the noise is judged, if anything is given.


class FeatureBlocks(NamedTuple):
    features: NDArray[np.intp]
    modulations: NDArray[np.intp]  # Further features: the residual of one, times a regressor.
    ranges: NDArray[np.intp]  # Of the features in each block of x, and then of y.
    weights: FloatArray  # For each block of x, and each of y.


class _Side(NamedTuple):
    columns: tuple[Column, ...]
    radius: int | None  # The place of a column that ranks the rows' distances from the centre.


def evidence(x: Group, y: Group, given: Group, threads: int) -> SignificanceResult:
    """Test complete columns, of which none is constant."""
    # Or their names would decide which of the lone levels are among those tested.
    x, y = (with_lone_levels_pooled(side, MOST_TESTED_LEVELS) for side in (x, y))
    if not x.width or not y.width:
        return SignificanceResult(0.0, 1.0, float(x.rows))
    if not are_removable(given):
        raise ValueError(f"only one discrete column of given may have over {MOST_LEVELS} levels")
    sample = _some_rows(beside(x, y, given)) if given.width else np.arange(0)
    given, strata = stratified(x, y, given, threads)
    table, split = beside(x, y, given), x.width + y.width
    columns = tuple(prepared(table, c, c >= split) for c in range(table.width))
    sides = []
    for group, own in ((x, columns[: x.width]), (y, columns[x.width : split])):
        several = np.count_nonzero(~group.discrete) > 1
        sides.append(_Side(own, table.width if several else None))
        if several:
            table = beside(table, _radius(group))
    table, regressors = regressors_for(
        table, sides[0][0], sides[1][0], columns[split:], strata, threads
    )
    smooth = min(len(up_to(columns[split:], 2, _MOST_FEATURES)), len(regressors) - 1)
    blocks = _blocks(sides[0], sides[1], smooth, table.rows)
    problem = design(table, regressors, blocks.features, strata)
    found = measures.evidence(
        problem, sample, blocks.modulations, blocks.ranges, blocks.weights, threads
    )
    pvalue = at_least_one_shuffle(found["pvalue"], x, y, strata.of_rows)
    return SignificanceResult(found["statistic"], pvalue, float(x.rows))


def _some_rows(table: Group) -> NDArray[np.intp]:
    """Pick rows by their contents, so that neither their order nor the columns' matters."""
    n = table.rows
    if n <= _SAMPLED_ROWS:
        return np.arange(n)
    keys = np.zeros(n)
    for place, (ranks, discrete) in enumerate(zip(*table, strict=True)):
        sizes = np.bincount(ranks)
        # What reversing a column, or renaming its levels, leaves alone. Ranks only break ties.
        marks = sizes if discrete else np.abs(2 * sizes.cumsum() - sizes - n)
        keys += (np.sqrt(marks) + 1e-9 * np.sqrt(np.arange(len(sizes)) * (place + np.pi)))[ranks]
    return keys.argsort()[(2 * np.arange(_SAMPLED_ROWS) + 1) * n // (2 * _SAMPLED_ROWS)]


def _radius(group: Group) -> Group:
    squares = np.square(measures.normal_scores(group.ranks[~group.discrete]))
    return Group(ranks_of(np.sort(squares, axis=0).sum(axis=0)[None]), np.zeros(1, bool))


def _scales(side: _Side, rows: int) -> tuple[list[Feature], list[tuple[int, int, int]]]:
    """Return a side's features, and each block's first, last and roughness."""
    squares = sum(c.degrees if c.is_discrete else min(c.degrees, 2) for c in side.columns)
    most = max(min(_MOST_FEATURES, rows // _ROWS_PER_FEATURE), squares)
    shells = by_roughness(side.columns, _ROUGHNESSES[-1], most)
    counts = {sum(map(len, shells[:roughness])): roughness for roughness in _ROUGHNESSES[::-1]}
    features = [feature for shell in shells for feature in shell]
    blocks = [(0, count, counts[count]) for count in sorted(counts)]
    if side.radius is not None:
        blocks.append((len(features), len(features) + 1, _SPECIAL_ROUGHNESS))
        features.append(((side.radius, 1),))
    return features, blocks


@lru_cache(maxsize=256)
def _blocks(x: _Side, y: _Side, smooth_regressors: int, rows: int) -> FeatureBlocks:
    (of_x, x_blocks), (of_y, y_blocks) = _scales(x, rows), _scales(y, rows)
    y_blocks = [(begin + len(of_x), end + len(of_x), rough) for begin, end, rough in y_blocks]
    features = of_x + of_y
    modulations: list[tuple[int, int]] = []
    # These see a dependence whose sign turns with the given columns.
    for blocks in (x_blocks, y_blocks):
        begin, end, _ = blocks[0]
        if 0 < (count := (end - begin) * smooth_regressors) <= _MOST_FEATURES:
            first = len(features) + len(modulations)
            blocks.append((first, first + count, _SPECIAL_ROUGHNESS))
            modulations += [(f, r + 1) for f in range(begin, end) for r in range(smooth_regressors)]
    weights = 1 / np.outer([block[2] for block in x_blocks], [block[2] for block in y_blocks])
    weights[0, 0] *= _FAVOUR_OF_LINES
    ranges = np.array(x_blocks + y_blocks)[:, :2]
    return FeatureBlocks(packed(features), np.array(modulations, np.intp), ranges, weights)
