"""The rows that a leave-one-out likelihood is taken over."""

import numpy as np
from numpy.typing import ArrayLike

from ._validation import FloatArray, as_choice, as_samples, as_weights, finite_rows


def weighted_rows(
    X: ArrayLike, weights: ArrayLike | None, nan_policy: str = "raise"
) -> tuple[FloatArray, FloatArray | None]:
    """Return at least two finite rows and their positive weights; one column comes back sorted."""
    omit = as_choice(nan_policy, "nan_policy", ("raise", "omit")) == "omit"
    rows = as_samples(X, "X", min_rows=2, finite=not omit)
    masses = None if weights is None else as_weights(weights, len(rows))
    if omit or (masses is not None and not masses.all()):
        kept = finite_rows(rows) if masses is None else finite_rows(rows) & (masses > 0)
        rows, masses = rows[kept], None if masses is None else masses[kept]
        if len(rows) < 2:
            raise ValueError(
                f"X needs at least 2 rows that are finite and have weight; got {len(rows)}"
            )
    return sorted_if_one_column(rows, masses)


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
