"""Targets such as -999 that stand for missing ones. A run of them would pass for a peak."""

import numpy as np
from numpy.typing import NDArray

from .._base.validation import FloatArray

# A fill value lies this many times further from the other targets than they span, 0 included. So 0,
# which is often a true reading, is never one.
_LEAST_DISTANCE = 3
_LEAST_VALUES = 10  # Among fewer other values, a far one may be just another of a few states.


def fill_rows(
    inputs: FloatArray, targets: FloatArray, weights: FloatArray | None
) -> NDArray[np.bool_] | None:
    """Mark the rows whose target is a far extreme that recurs exactly. None if there are none."""
    used = np.ones(len(targets), bool) if weights is None else weights > 0
    candidates = {}
    for value in (float(targets[used].min()), float(targets[used].max())):
        rows = used & (targets == value)
        if np.any(inputs[rows] != inputs[rows.argmax()]):
            candidates[value] = rows
    # Both ends are tried together first, since each would hide the other.
    for values in [list(candidates), *([value] for value in candidates)]:
        if not values:
            break
        fills = np.any([candidates[value] for value in values], axis=0)
        others = targets[used & ~fills]
        low, high = float(others.min(initial=0)), float(others.max(initial=0))
        reach = _LEAST_DISTANCE * (high - low)
        if (
            not any(low - reach <= value <= high + reach for value in values)
            and np.average(fills, weights=None if weights is None else weights / weights.max())
            < 0.5
            and len(np.unique(others)) >= _LEAST_VALUES
        ):
            return np.asarray(fills)
    return None
