"""The rows that a density estimate is fitted to."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._base.tables import Levels, as_column_mask, decoded, read_like, read_table
from .._base.validation import (
    FloatArray,
    as_floats,
    as_matrix,
    as_samples,
    as_weights,
    check_finite,
    check_table_shape,
    column_label,
    finite_rows,
    says_auto,
)


class Training(NamedTuple):
    """A copy of all rows in the order given, with codes in the columns that have levels."""

    rows: FloatArray
    weights: FloatArray | None  # 0 for a row that is left out.
    levels: tuple[Levels | None, ...]
    is_vector: bool

    @property
    def discrete(self) -> NDArray[np.bool_]:
        return np.array([known is not None for known in self.levels])

    def used(self) -> tuple[FloatArray, FloatArray | None]:
        """Return the rows that have weight, and their weights."""
        if self.weights is None or self.weights.all():
            return self.rows, self.weights
        return self.rows[self.weights > 0], self.weights[self.weights > 0]

    def as_numbers(self, rows: FloatArray) -> FloatArray:
        """Put the levels that are numbers in place of their codes. Strings become NaN."""
        levels = [_numbers_of(known) for known in self.levels]
        return decoded(rows, levels) if self.discrete.any() else rows


def _numbers_of(known: Levels | None) -> Levels | None:
    return np.full(len(known), np.nan) if known is not None and known.dtype == object else known


def read_training(
    X: Any, has_y: bool, sample_weight: ArrayLike | None, discrete: object, omit: bool
) -> Training:
    """Check and copy the rows. With `discrete` None, all columns must hold numbers."""
    if discrete is None:
        samples = as_samples(_not_empty(as_floats(X, "X")), "X", finite=False)
        rows, is_vector = as_matrix(samples), samples.ndim == 1
        levels: tuple[Levels | None, ...] = (None,) * rows.shape[1]
    else:
        if isinstance(X, np.ndarray):
            _not_empty(X)
        rows, levels, is_vector = read_table(X, "X", discrete)
    # Two vectors are more likely two columns, or values and weights, than one column and a target.
    if is_vector and has_y:
        raise ValueError(
            "y is ignored, so X must have shape (n, d) if y is given. Reshape your data, stack "
            "the columns, or pass weights as sample_weight"
        )
    weights = None
    if sample_weight is not None:
        weights = as_weights(sample_weight, len(rows), "sample_weight").copy()
    if not omit:
        check_finite(rows[:, 0] if is_vector else rows, "X", X)
    elif not (complete := finite_rows(rows)).all():
        weights = np.where(complete, 1.0 if weights is None else weights, 0)
        if not weights.any():
            raise ValueError("X needs a row that is finite and has weight; got none")
    found = Training(rows.copy(), weights, levels, is_vector)
    if discrete is None or weights is None or weights.all():
        return found
    return _with_used_levels(found, X, discrete)


def _not_empty(cells: NDArray[Any]) -> NDArray[Any]:
    if cells.ndim == 2:
        check_table_shape(cells.shape)
    return cells


def _with_used_levels(found: Training, X: Any, discrete: object) -> Training:
    """Rows that are left out have no say in which columns are discrete, or in their levels."""
    cells, marked = decoded(found.used()[0], found.levels), found.discrete
    if says_auto(discrete):
        marked |= read_table(cells, "X").discrete
    levels = read_table(cells, "X", marked).levels
    return found._replace(rows=read_like(X, "X", levels).copy(), levels=levels)


def as_log_scale(log_scale: object, training: Training, source: object) -> NDArray[np.bool_]:
    """Return a flag for each column. Levels have no scale."""
    logged = as_column_mask(log_scale, "log_scale", source, len(training.levels))
    logged &= ~training.discrete
    for column in np.flatnonzero(logged):
        if (least := training.used()[0][:, column].min()) <= 0:
            label = column_label(source, int(column))
            raise ValueError(f"log_scale needs positive values; {label} has {least}")
    return logged
