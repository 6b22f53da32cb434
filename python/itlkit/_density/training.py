"""The rows that a density estimate is fitted to."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._base.columns import Columns
from .._base.options import Options
from .._base.table import Table, complete_rows, read_cells, read_numbers, with_levels, with_policy
from .._base.validation import FloatArray, as_weights, finite_rows, says_auto
from .._native import stats


class Training(NamedTuple):
    """A copy of all rows in the order given, with codes for levels and NaN for missing cells."""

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
        numbers = rows.copy() if self.columns.levels else rows
        for column, known in self.columns.levels.items():
            codes = np.nan_to_num(rows[:, column], nan=len(known)).astype(np.intp)
            numbers[:, column] = (
                np.nan if known.dtype == object else np.append(known, np.nan)[codes]
            )
        return numbers

    def distinct(self, options: Options) -> "Distinct":
        rows, weights = self.used()
        merged = stats.merge_rows(
            np.where(np.isnan(rows), np.inf, rows),
            np.zeros(len(rows)),
            np.ones(len(rows)) if weights is None else weights,
            options.threads,
        )
        rows, counts = merged["distinct"], merged["counts"]
        masses = np.maximum(merged["masses"], 1e-30)
        return Distinct(rows, counts, stats.separate_draws(rows, counts), masses)


class Distinct(NamedTuple):
    """The distinct rows that have weight, in ascending order, with infinity for missing cells."""

    rows: FloatArray
    counts: FloatArray
    separate: FloatArray  # The counts without copies.
    masses: FloatArray


def complete(rows: FloatArray, weights: FloatArray | None) -> tuple[FloatArray, FloatArray | None]:
    """Leave out the rows that have a gap."""
    if not np.isnan(rows).any():
        return rows, weights
    kept = finite_rows(rows)
    return rows[kept], None if weights is None else weights[kept]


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
    if nan_policy == "omit":
        weights = _without_omitted(table, weights, adaptive and table.columns.width > 1)
    if not adaptive:
        table = read_numbers(table, "X", None)
    else:
        used = slice(None) if weights is None or weights.all() else weights > 0
        if not says_auto(discrete):  # A constant has no density: it is one level.
            constant = np.fmin.reduce(table.values[used]) == np.fmax.reduce(table.values[used])
            discrete = table.columns.mask(discrete, "discrete") | constant
        table = with_levels(table, discrete, used=used)
    return Training(table.values.copy(), weights, table.is_vector, table.columns)


def _without_omitted(
    table: Table, weights: FloatArray | None, takes_gaps: bool
) -> FloatArray | None:
    """Give no weight to the rows that the estimate cannot use."""
    present = ~np.isnan(table.values)
    kept = present.any(axis=1) if takes_gaps else complete_rows(table, min_rows=1)
    if kept is not None and not kept.all():
        weights = np.where(kept, 1.0 if weights is None else weights, 0)
        if not weights.any():
            raise ValueError("X needs a row that is finite and has weight; got none")
    if not (filled := (present if weights is None else present[weights > 0]).any(axis=0)).all():
        label = table.columns.label(int(filled.argmin()))
        raise ValueError(f"X has only missing cells in {label}. Leave it out")
    return weights


def as_log_scale(log_scale: object, training: Training) -> NDArray[np.bool_]:
    """Return a flag for each column. Levels have no scale, and dates no zero."""
    columns = training.columns
    logged = columns.mask(log_scale, "log_scale")
    for column in logged.nonzero()[0].tolist():
        if column in columns.levels or columns.kind(column) == "dates":
            logged[column] = False
        elif (least := np.nanmin(training.used()[0][:, column])) <= 0:
            raise ValueError(
                f"log_scale needs positive values; {columns.label(column)} has {least}"
            )
    return logged
