"""The scales at which a test looks. Each is a block of one side's features."""

import itertools
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._base.options import Options
from ..._base.validation import FloatArray
from ..._native import measures
from .columns import Group, beside, ranks_of, with_lone_levels_pooled
from .confounders import regressors_for, some_rows
from .design_effects import Sampling, Side, design_effects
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
from .results import SignificanceResult, combined
from .shuffles import at_least_one_shuffle
from .strata import MOST_LEVELS, are_removable, stratified

_ROUGHNESSES = (1, 2, 4, 8, 16, 32)
_SPECIAL_ROUGHNESS = 2  # What the blocks of radius and of modulation count as.
# A pair of blocks' share of the false alarms is one over the product of their roughnesses. The
# straight lines get this many times that, which keeps up with distance correlation on a trend.
_FAVOUR_OF_LINES = 2
_MOST_FEATURES = 300  # Of one side, unless its columns' own first two degrees are more.
_FEATURES_AT_ONCE = 700
_ROWS_PER_FEATURE = 2
_PROBED_LEVELS = 4  # The commonest of each column, in which memory is sought.
_SAMPLED_ROWS = 768  # From whose pairs the noise is judged, if anything is given.


class FeatureBlocks(NamedTuple):
    features: NDArray[np.intp]
    modulations: NDArray[np.intp]  # Further features: the residual of one, times a regressor.
    ranges: NDArray[np.intp]  # Of the features in each block of x, and then of y.
    weights: FloatArray  # For each block of x, and each of y.
    sides: tuple[Side, Side]
    probes: tuple[NDArray[np.intp], ...]  # The grid of the sets that stand for those blocks.


class _Side(NamedTuple):
    columns: tuple[Column, ...]
    radius: int | None  # The place of a column that ranks the rows' distances from the centre.


def evidence(
    x: Group, y: Group, given: Group, sampling: Sampling, options: Options
) -> SignificanceResult:
    """Test complete columns, of which none is constant."""
    # Or their names would decide which of the lone levels are among those tested.
    x, y = (with_lone_levels_pooled(side, MOST_TESTED_LEVELS) for side in (x, y))
    if not x.width or not y.width:
        return SignificanceResult(0.0, 1.0, float(x.rows))
    if not are_removable(given):
        raise ValueError(f"only one discrete column of given may have over {MOST_LEVELS} levels")
    pairs = list(itertools.product(_parts(x), _parts(y)))
    return combined(
        [
            _of_parts(x.columns(a), y.columns(b), given, sampling, own)
            for (a, b), own in zip(pairs, in_turn(options, [1] * len(pairs)), strict=True)
        ]
    )


def in_turn(options: Options, costs: Sequence[float]) -> Iterator[Options]:
    """Yield the options for each of several steps, which reports its own stretch of the bar."""
    done, total, report = 0.0, sum(costs), options.progress
    for cost in costs:
        if report is not None:
            report(done / total)
            options = options._replace(
                progress=lambda share, start=done, own=cost: report((start + share * own) / total)  # type: ignore[misc]
            )
        yield options
        done += cost


def _parts(side: Group) -> list[slice]:
    """Cut a side into runs of columns with few enough features. A test's memory is their square."""
    if side.width * MOST_TESTED_LEVELS <= _FEATURES_AT_ONCE:
        return [slice(None)]
    levels = (side.ranks.max(axis=1) + 1).clip(max=MOST_TESTED_LEVELS)
    ends = np.where(side.discrete, levels, 2).cumsum()
    count = -(-ends[-1] // _FEATURES_AT_ONCE)
    cuts = ends.searchsorted(np.arange(count + 1) * ends[-1] // count, "right")
    return [slice(*ends) for ends in itertools.pairwise(cuts)]


def _of_parts(
    x: Group, y: Group, given: Group, sampling: Sampling, options: Options
) -> SignificanceResult:
    threads = options.threads
    sample = some_rows(beside(x, y, given), _SAMPLED_ROWS) if given.width else np.arange(0)
    given, strata = stratified(x, y, given, threads)
    table, split = beside(x, y, given), x.width + y.width
    columns = tuple(prepared(table, c, c >= split) for c in range(table.width))
    sides = []
    for group, own in ((x, columns[: x.width]), (y, columns[x.width : split])):
        several = np.count_nonzero(~group.discrete) > 1
        sides.append(_Side(own, table.width if several else None))
        if several:
            table = beside(table, _radius(group))
    table, regressors, rough = regressors_for(
        table, sides[0][0], sides[1][0], columns[split:], strata, threads
    )
    smooth = set(up_to(columns[split:], 2, _MOST_FEATURES))
    places = tuple(k for k, feature in enumerate(regressors) if feature in smooth)
    blocks = _blocks(sides[0], sides[1], places, table.rows)
    effects = design_effects(table, blocks.sides, regressors, strata, sampling, threads)
    found = measures.evidence(
        design(table, regressors, blocks.features, strata, rough),
        sample,
        blocks.modulations,
        blocks.ranges,
        blocks.weights,
        effects[blocks.probes],
        threads,
        options.progress,
    )
    pvalue = at_least_one_shuffle(found["pvalue"], x, y, strata.of_rows)
    return SignificanceResult(found["statistic"], pvalue, float(x.rows / effects[..., 0].max()))


def _radius(group: Group) -> Group:
    squares = np.square(measures.normal_scores(group.ranks[~group.discrete]))
    return Group(ranks_of(np.sort(squares, axis=0).sum(axis=0)[None]), np.zeros(1, bool))


class _Block(NamedTuple):
    begin: int
    end: int
    roughness: int
    probes: int  # The set that stands for it.


def _scales(side: _Side, rows: int, first: int) -> tuple[list[Feature], list[_Block], Side]:
    """Return a side's features, its blocks of them from number `first` on, and its probes."""
    squares = sum(c.degrees if c.is_discrete else min(c.degrees, 2) for c in side.columns)
    most = max(min(_MOST_FEATURES, rows // _ROWS_PER_FEATURE), squares)
    shells = by_roughness(side.columns, _ROUGHNESSES[-1], most)
    counts = {sum(map(len, shells[:roughness])): roughness for roughness in _ROUGHNESSES[::-1]}
    features = [feature for shell in shells for feature in shell]
    lines = [feature for feature in shells[0] if feature[0][1] <= _PROBED_LEVELS]
    probes = [lines, lines + shells[1]] if shells[1] else [lines]
    blocks = [
        _Block(first, first + count, counts[count], min(k, len(probes) - 1))
        for k, count in enumerate(sorted(counts))
    ]
    if side.radius is not None:
        end = first + len(features)
        blocks.append(_Block(end, end + 1, _SPECIAL_ROUGHNESS, len(probes)))
        features.append(((side.radius, 1),))
        probes.append(features[-1:])
    return features, blocks, Side(side.columns, probes)


@lru_cache(maxsize=256)
def _blocks(x: _Side, y: _Side, smooth_regressors: tuple[int, ...], rows: int) -> FeatureBlocks:
    of_x, x_blocks, x_side = _scales(x, rows, 0)
    of_y, y_blocks, y_side = _scales(y, rows, len(of_x))
    features = of_x + of_y
    modulations: list[tuple[int, int]] = []
    # These see a dependence whose sign turns with the given columns.
    for blocks in (x_blocks, y_blocks):
        lines = range(blocks[0].begin, blocks[0].end)
        if 0 < (count := len(lines) * len(smooth_regressors)) <= _MOST_FEATURES:
            first = len(features) + len(modulations)
            blocks.append(_Block(first, first + count, _SPECIAL_ROUGHNESS, 0))
            modulations += itertools.product(lines, smooth_regressors)
    down, across = np.array(x_blocks), np.array(y_blocks)
    weights = 1 / np.outer(down[:, 2], across[:, 2])
    weights[0, 0] *= _FAVOUR_OF_LINES
    return FeatureBlocks(
        packed(features),
        np.array(modulations, np.intp),
        np.r_[down[:, :2], across[:, :2]],
        weights,
        (x_side, y_side),
        np.ix_(down[:, 3], across[:, 3]),
    )
