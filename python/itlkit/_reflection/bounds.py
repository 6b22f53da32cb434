"""The limits within which data lie."""

from collections.abc import Mapping

import numpy as np

from .._base.cells import in_days
from .._base.columns import Columns
from .._base.validation import FloatArray, as_floats


def as_bounds(bounds: object, columns: Columns) -> FloatArray | None:
    """Return a row (low, high) for each column, or None if nothing is bounded.

    `bounds` is one pair for all columns, a pair for each, or a mapping from columns to
    pairs. None stands for no bound.
    """
    if bounds is None:
        return None
    count = columns.width
    if isinstance(bounds, Mapping):
        pairs = {
            int(columns.mask([name], "bounds").argmax()): pair for name, pair in bounds.items()
        }
        return as_bounds([pairs.get(column) for column in range(count)], columns)
    cells = np.array(in_days(bounds) if columns.times else bounds, dtype=object)
    if cells.shape == (count,) and all(cell is None or np.ndim(cell) for cell in cells):
        cells = np.array([(None, None) if pair is None else pair for pair in cells], dtype=object)
    if cells.shape not in ((2,), (count, 2)):
        raise ValueError(
            f"bounds must be a pair (low, high), or one pair for each of the {count} column(s); "
            f"got {bounds!r}"
        )
    is_open = np.reshape([cell is None for cell in cells.flat], cells.shape)
    ends = np.where(is_open, [-np.inf, np.inf], as_floats(cells, "bounds"))
    ends = np.ascontiguousarray(np.broadcast_to(ends, (count, 2)))
    if not (ends[:, 0] < ends[:, 1]).all():
        raise ValueError(f"bounds must have low < high; got {bounds!r}")
    if (np.isfinite(ends) & (np.abs(ends) > 1e300)).any():
        raise ValueError(f"bounds must be infinite or in the range ±1e300; got {bounds!r}")
    return ends if np.isfinite(ends).any() else None


def check_within(rows: FloatArray, ends: FloatArray, columns: Columns) -> None:
    """Raise an error that names a column with a value outside its bounds."""
    for extremes, outside in (
        (lowest := np.fmin.reduce(rows), lowest < ends[:, 0]),
        (highest := np.fmax.reduce(rows), highest > ends[:, 1]),
    ):
        if outside.any():
            column = int(np.argmax(outside))
            shown = np.append(extremes[column], ends[column])
            found, low, high = columns._replace(levels={}).cells(column, shown)
            raise ValueError(
                f"X must lie within bounds; {columns.label(column)} has {found}, "
                f"outside [{low}, {high}]"
            )
