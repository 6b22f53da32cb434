"""The core's form of a bandwidth."""

from typing import Any

import numpy as np

from .._base.columns import Columns
from .._base.validation import FloatArray, as_bandwidth


def lower_factor(matrix: FloatArray) -> FloatArray:
    """Return the lower Cholesky factor of ``matrix @ matrix.T``, without forming that product."""
    lower = np.linalg.qr(matrix.T)[1].T if np.triu(matrix, 1).any() else matrix
    return np.asarray(lower * np.where(np.diag(lower) < 0, -1.0, 1.0), dtype=np.float64)


def as_width(value: Any, columns: Columns | int, name: str = "bandwidth") -> FloatArray:
    """Check a bandwidth, and turn a matrix into the lower triangular one with the same kernel."""
    if isinstance(columns, Columns):
        if columns.names or columns.times or type(value) is dict:
            value = columns.widths(value, name)
        columns = columns.width
    width = as_bandwidth(value, columns, name)
    return lower_factor(width) if width.ndim == 2 else width


def as_result(width: FloatArray) -> float | FloatArray:
    """Hand a single width back as a float."""
    return float(width) if width.ndim == 0 else width
