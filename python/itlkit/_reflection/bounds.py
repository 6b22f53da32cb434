"""The limits within which data lie."""

from collections.abc import Mapping

import numpy as np

from .._base.tables import as_column_mask
from .._base.validation import FloatArray, as_floats, column_label


def as_bounds(bounds: object, columns: int, source: object = None) -> FloatArray | None:
    """Return a row (low, high) for each column, or None if nothing is bounded.

    `bounds` is one pair for all columns, a pair for each, or a mapping from `source`'s columns to
    pairs. None stands for no bound.
    """
    if bounds is None:
        return None
    if isinstance(bounds, Mapping):
        pairs = {
            int(np.argmax(as_column_mask([name], "bounds", source, columns))): pair
            for name, pair in bounds.items()
        }
        return as_bounds([pairs.get(column) for column in range(columns)], columns)
    cells = np.array(bounds, dtype=object)
    if cells.shape == (columns,) and all(cell is None or np.ndim(cell) for cell in cells):
        cells = np.array([(None, None) if pair is None else pair for pair in cells], dtype=object)
    if cells.shape not in ((2,), (columns, 2)):
        raise ValueError(
            f"bounds must be a pair (low, high), or one pair for each of the {columns} column(s); "
            f"got {bounds!r}"
        )
    is_open = np.reshape([cell is None for cell in cells.flat], cells.shape)
    ends = np.where(is_open, [-np.inf, np.inf], as_floats(cells, "bounds"))
    ends = np.ascontiguousarray(np.broadcast_to(ends, (columns, 2)))
    if not (ends[:, 0] < ends[:, 1]).all():
        raise ValueError(f"bounds must have low < high; got {bounds!r}")
    if (np.isfinite(ends) & (np.abs(ends) > 1e300)).any():
        raise ValueError(f"bounds must be infinite or in the range ±1e300; got {bounds!r}")
    return ends if np.isfinite(ends).any() else None


def check_within(rows: FloatArray, ends: FloatArray, source: object) -> None:
    """Raise an error that names a column with a value outside its bounds."""
    for extremes, outside in (
        (lowest := rows.min(axis=0), lowest < ends[:, 0]),
        (highest := rows.max(axis=0), highest > ends[:, 1]),
    ):
        if outside.any():
            column = int(np.argmax(outside))
            low, high = ends[column]
            raise ValueError(
                f"X must lie within bounds; {column_label(source, column)} has {extremes[column]}, "
                f"outside [{low}, {high}]"
            )
