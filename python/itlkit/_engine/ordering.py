"""The order in which the engine likes its rows."""

import numpy as np

from .._base.validation import FloatArray


def sorted_if_one_column(
    rows: FloatArray, weights: FloatArray | None
) -> tuple[FloatArray, FloatArray | None]:
    """Sort a single column, which the core's fast path then uses in place."""
    if rows.size != len(rows):
        return rows, weights
    if weights is None:
        return np.sort(rows.ravel()).reshape(rows.shape), None
    order = np.argsort(rows.ravel())
    return rows[order], weights[order]
