"""The rows that a density estimate is fitted to."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._base.columns import Columns
from .._base.table import complete_rows, read_cells, read_numbers, with_levels, with_policy
from .._base.validation import FloatArray, as_weights, says_auto


class Training(NamedTuple):
    """A copy of all rows in the order given, with codes in the columns that have levels."""

    rows: FloatArray
    weights: FloatArray | None  # 0 for a row that is left out.
    is_vector: bool
    columns: Columns

    def used(self) -> tuple[FloatArray, FloatArray | None]:
        """Return the rows that have weight, and their weights."""
        if self.weights is None or self.weights.all():
            return self.rows, self.weights
        return self.rows[self.weights > 0], self.weights[self.weights > 0]

    def as_numbers(self, rows: FloatArray) -> FloatArray:
        """Put the levels that are numbers in place of their codes. Strings become NaN."""
        levels = {
            column: np.full(len(known), np.nan) if known.dtype == object else known
            for column, known in self.columns.levels.items()
        }
        return Columns(self.columns.width, levels=levels).as_array(rows)


def read_training(
    X: Any,
    has_y: bool,
    sample_weight: ArrayLike | None,
    discrete: object,
    nan_policy: str,
    adaptive: bool,
) -> Training:
    """Check and copy the rows. Only the adaptive estimate has levels."""
    table = read_cells(X, "X")
    # Two vectors are more likely two columns, or values and weights, than one column and a target.
    if table.is_vector and has_y:
        raise ValueError(
            "y is ignored, so X must have shape (n, d) if y is given. Reshape your data, stack "
            "the columns, or pass weights as sample_weight"
        )
    weights = None
    if sample_weight is not None:
        weights = as_weights(sample_weight, len(table.values), "sample_weight").copy()
    table = with_policy(table, nan_policy)
    if nan_policy == "omit" and (complete := complete_rows(table, min_rows=1)) is not None:
        weights = np.where(complete, 1.0 if weights is None else weights, 0)
        if not weights.any():
            raise ValueError("X needs a row that is finite and has weight; got none")
    if not adaptive:
        table = read_numbers(table, "X", None)
    else:
        used = slice(None) if weights is None or weights.all() else weights > 0
        if not says_auto(discrete):  # A constant has no density: it is one level.
            constant = (table.values[used] == table.values[used][0]).all(axis=0)
            discrete = table.columns.mask(discrete, "discrete") | constant
        table = with_levels(table, discrete, used=used)
    return Training(table.values.copy(), weights, table.is_vector, table.columns)


def as_log_scale(log_scale: object, training: Training) -> NDArray[np.bool_]:
    """Return a flag for each column. Levels have no scale, and dates no zero."""
    columns = training.columns
    logged = columns.mask(log_scale, "log_scale")
    for column in logged.nonzero()[0].tolist():
        if column in columns.levels or columns.kind(column) == "dates":
            logged[column] = False
        elif (least := training.used()[0][:, column].min()) <= 0:
            raise ValueError(
                f"log_scale needs positive values; {columns.label(column)} has {least}"
            )
    return logged
