"""The missing-indicator method, by which the smoother uses rows that lack some cells."""

from typing import NamedTuple

import numpy as np

from .._base.columns import UNSEEN
from .._base.validation import FloatArray


class Gaps(NamedTuple):
    """A missing level is one more level. A missing number is the median, beside a flag."""

    fills: list[float]  # For each column.
    flagged: list[int]  # The columns of numbers that had gaps. Their flags follow the table.
    levels: list[int]  # The number of levels in each column and flag, or 0 for numbers.

    @classmethod
    def of(cls, values: FloatArray, levels: list[int]) -> "Gaps":
        """Plan the filling of these training rows, and of later ones."""
        fills, flagged, counts = [], [], list(levels)
        for column, cells in enumerate(values.T):
            present = cells[~np.isnan(cells)]
            has_gaps = len(present) < len(cells)
            if levels[column]:
                fills.append(float(levels[column] if has_gaps else UNSEEN))
                counts[column] += has_gaps
            else:
                fills.append(float(np.median(present)) if len(present) else 0.0)
                flagged += [column] * has_gaps
        return cls(fills, flagged, counts + [2] * len(flagged))

    def filled(self, values: FloatArray) -> FloatArray:
        """Return the rows with no gaps, and with their flags."""
        if not self.fills:
            return values
        missing = np.isnan(values)
        return np.column_stack([np.where(missing, self.fills, values), missing[:, self.flagged]])
