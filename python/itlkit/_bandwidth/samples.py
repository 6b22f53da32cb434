"""The rows that a leave-one-out likelihood is taken over."""

from numpy.typing import ArrayLike

from .._base.validation import FloatArray, as_choice, as_samples, as_weights, finite_rows
from .._engine.ordering import sorted_if_one_column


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
