"""Chooses the default estimate's kind: that of one column of numbers, or that of a table."""

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .._bandwidth.degenerate import degenerate_error
from .._base.options import Options
from .._base.validation import FloatArray
from .column import ColumnDensity
from .estimate import Estimate, Parts
from .log_scale import on_scale
from .table import TableDensity
from .training import Training


def fit_adaptive(
    training: Training,
    logged: NDArray[np.bool_],
    ordered: FloatArray,
    weights: FloatArray | None,
    ends: FloatArray | None,
    options: Options,
) -> Estimate:
    """Fit the rows that have weight. One column takes them `ordered` and on its scale."""
    counts = training.columns.level_counts
    if set(counts) == {1}:
        raise ValueError("X has no spread: every column is constant")
    try:
        if counts == [0]:
            return ColumnDensity.fit(ordered, weights, ends, options)
        rows, weights = training.used()
        return TableDensity.fit(on_scale(rows, logged), weights, counts, ends, options)
    except _native.bandwidth.Degenerate as error:
        raise degenerate_error(error, training.columns) from None


def adaptive_of(parts: Parts) -> Estimate:
    if "folds" in parts:
        return TableDensity.from_parts(parts)
    return ColumnDensity(_native.density.Curve(parts))
