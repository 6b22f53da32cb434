"""Two samples compared in each column, in its gaps, and in all columns at once."""

from typing import Any, NamedTuple

import numpy as np

from ..._base.options import Options
from ..._base.table import Table, read_cells, stacked, with_levels, with_policy
from ..._base.validation import FloatArray
from .columns import Group, Ranks, ranked, varying
from .feature_blocks import evidence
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

    def test(side: Group, rows: Any = slice(None)) -> SignificanceResult:
        x, y = varying([side, Group(sample.ranks[:, rows], sample.discrete)], 1)
        return evidence(x, y, x.columns([]), options.threads)

    def of_column(column: Group) -> SignificanceResult:
        present = column.ranks[0] >= 0
        if present.all():
            return test(column)
        found = [test(Group(present[None].astype(np.int32), sample.discrete))]
        if np.count_nonzero(present) >= LEAST_ROWS:
            found.append(test(Group(column.ranks[:, present], column.discrete), present))
        return combined(found)

    varying([sample], LEAST_ROWS)
    columns = [of_column(pooled.columns([c])) for c in range(pooled.width)]
    result = joint = columns[0]
    if pooled.width > 1:
        joint = test(Group(np.array(list(map(_filled, *pooled))), pooled.discrete))
        result = combined([joint, combined(columns)])
    pvalues, rows = np.array([(own.pvalue, own.effective_rows) for own in columns]).T
    return Comparison(table, pooled, split, result, pvalues, rows, joint.pvalue)


def _filled(ranks: Ranks, is_discrete: bool) -> Ranks:
    """Make the gaps a level of their own, or a value in the middle of the numbers."""
    if ranks.min() >= 0:
        return ranks
    below = np.bincount(ranks + 1, minlength=2)[1:].cumsum()
    place = 0 if is_discrete else below.searchsorted(below[-1] / 2)
    return np.where(ranks < 0, place, ranks + (ranks >= place)).astype(np.int32)
