"""Two samples compared in each column, in its gaps, and in all columns at once."""

from typing import Any, NamedTuple

import numpy as np

from ..._base.options import Options
from ..._base.table import Table, read_cells, stacked, with_levels, with_policy
from ..._base.validation import FloatArray
from .columns import Group, Ranks, ranked, varying
from .design_effects import Sampling, is_sorted, numbered, read_groups, read_serial
from .feature_blocks import evidence, in_turn
from .results import LEAST_ROWS, SignificanceResult, combined


class Comparison(NamedTuple):
    table: Table  # The first sample's rows, and then the second's.
    pooled: Group
    split: int  # The first sample's number of rows.
    result: SignificanceResult
    pvalues: FloatArray  # Each column's, not corrected for their number.
    effective_rows: FloatArray  # Each column's.
    joint: float  # The p-value of all columns at once.


def compared(
    X: Any, Y: Any, *, serial: Any, groups: Any, discrete: Any, nan_policy: str, options: Options
) -> Comparison:
    """Test whether two tables come from one distribution, with all the cells that they have."""
    first, second = (
        with_policy(read_cells(T, name), nan_policy) for name, T in (("X", X), ("Y", Y))
    )
    for own in (first, second):
        if nan_policy == "omit" and np.isnan(own.values).all():
            raise ValueError(f"{own.name} must have 1 row with a cell that is not missing; got 0")
    table, split = with_levels(stacked(first, second), discrete), len(first.values)
    pooled = ranked(table)
    sample = Group((np.arange(pooled.rows) >= split)[None].astype(np.int32), np.ones(1, bool))

    varying([sample], LEAST_ROWS)
    sampling = Sampling(read_serial(serial), _pooled_groups(groups, split, pooled.rows))
    if sampling.serial:
        sampling = sampling._replace(key=_sort_key(pooled, split))
    # A column alone has as many features as about a dozen columns together.
    steps = in_turn(options, [*[1.0] * pooled.width, pooled.width / 4])
    columns = [
        _of_column(pooled.columns([c]), sample, sampling, next(steps)) for c in range(pooled.width)
    ]
    result = joint = columns[0]
    if pooled.width > 1:
        filled = Group(np.array(list(map(_filled, *pooled))), pooled.discrete)
        joint = _tested(filled, sample, sampling, next(steps))
        result = combined([joint, combined(columns)])
    pvalues, rows = np.array([(own.pvalue, own.effective_rows) for own in columns]).T
    return Comparison(table, pooled, split, result, pvalues, rows, joint.pvalue)


def _pooled_groups(groups: Any, split: int, rows: int) -> Ranks | None:
    if groups is None:
        return None
    if isinstance(groups, tuple | list) and len(groups) == 2:
        first, second = map(read_groups, groups)
        labels, sizes = stacked(first, second), (len(first.values), len(second.values))
    else:
        labels = read_groups(groups)
        sizes = (split, len(labels.values) - split)
    if sizes != (split, rows - split):
        raise ValueError(
            f"groups must be a pair of {split} labels for X and {rows - split} for Y, or those "
            f"{rows} in one array; got {len(labels.values)} in all"
        )
    return numbered(labels)


def _sort_key(pooled: Group, split: int) -> Ranks | None:
    """Return a column by which each sample is sorted on its own, as dates in sequence are not."""
    for ranks, is_discrete in zip(*pooled, strict=True):
        parts = (part[part >= 0] for part in (ranks[:split], ranks[split:], ranks))
        found = (not len(part) or is_sorted(part, is_discrete) for part in parts)
        if next(found) and next(found) and not next(found):
            return _filled(ranks, is_discrete)
    return None


def _tested(side: Group, sample: Group, sampling: Sampling, options: Options) -> SignificanceResult:
    x, y = varying([side, sample], 1)
    return evidence(x, y, x.columns([]), sampling, options)


def _of_column(
    column: Group, sample: Group, sampling: Sampling, options: Options
) -> SignificanceResult:
    """Test where the gaps are, and the values that are there."""
    present = column.ranks[0] >= 0
    if present.all():
        return _tested(column, sample, sampling, options)
    gaps = Group(present[None].astype(np.int32), sample.discrete)
    found = [_tested(gaps, sample, sampling, options._replace(progress=None))]
    if np.count_nonzero(present) >= LEAST_ROWS:
        column, sample = (
            Group(own.ranks.compress(present, 1), own.discrete) for own in (column, sample)
        )
        found.append(_tested(column, sample, sampling.rows(present), options))
    return combined(found)


def _filled(ranks: Ranks, is_discrete: bool) -> Ranks:
    """Make the gaps a level of their own, or a value in the middle of the numbers."""
    if ranks.min() >= 0:
        return ranks
    below = np.bincount(ranks + 1, minlength=2)[1:].cumsum()
    place = 0 if is_discrete else below.searchsorted(below[-1] / 2)
    return np.where(ranks < 0, place, ranks + (ranks >= place)).astype(np.int32)
