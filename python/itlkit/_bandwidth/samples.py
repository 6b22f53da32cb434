"""The rows that a leave-one-out likelihood is taken over."""

from typing import Any

from numpy.typing import ArrayLike

from .._base.table import Table, complete_rows, read_numbers
from .._base.validation import FloatArray, as_weights
from .._engine.ordering import sorted_if_one_column


def weighted_rows(
    X: Any, weights: ArrayLike | None, nan_policy: str
) -> tuple[Table, FloatArray, FloatArray | None]:
    """Return the table, and at least two of its rows with their positive weights.

    One column comes back sorted.
    """
    table = read_numbers(X, "X", nan_policy, min_rows=2)
    rows, kept = table.values, complete_rows(table, min_rows=2) if nan_policy == "omit" else None
    masses = None if weights is None else as_weights(weights, len(rows))
    if masses is not None and not masses.all():
        kept = masses > 0 if kept is None else kept & (masses > 0)
    if kept is not None:
        rows, masses = rows[kept], None if masses is None else masses[kept]
        if len(rows) < 2:
            raise ValueError(
                f"X needs at least 2 rows that are finite and have weight; got {len(rows)}"
            )
    return table, *sorted_if_one_column(rows, masses)
