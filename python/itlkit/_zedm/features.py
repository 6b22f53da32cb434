"""Reads the classifier's X into numbers, with an indicator column for each level."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .._base.columns import UNSEEN, Columns
from .._base.estimators import read_features
from .._base.table import Table, coded_as, with_levels
from .._base.validation import as_floats, check_table_shape, omits, says_auto
from .mlp.network import Inputs, Labels, Sparse
from .mlp.table import has_gaps

_FLOATS = np.dtype(np.float64), np.dtype(np.float32)


def read(X: Any) -> Table:
    """Do `read_features`, but leave float32 as it is, and a sparse matrix as compressed rows."""
    as_it_is = type(X) is np.ndarray and X.dtype in _FLOATS and X.flags.aligned
    if not (as_it_is or sparse.issparse(X)):
        return read_features(X)
    check_table_shape(X.shape)
    return Table(X if as_it_is else _compressed(X), Columns(X.shape[1]), "X")


def _compressed(X: Any) -> Sparse:
    """Return rows with each non-zero cell once, in order."""
    try:
        rows = sparse.csr_array(_sound(X.copy()))
        if X.format != "csr":
            _sound(rows)
    except ValueError as error:
        raise ValueError(f"X is a malformed sparse matrix: {error}") from None
    rows.sum_duplicates()
    rows.data = as_floats(rows.data, "X")
    rows.eliminate_zeros()
    return rows


def _sound(matrix: Any) -> Any:
    """Check indices, which SciPy's conversions follow blindly. A copy of COO checks its own."""
    if hasattr(matrix, "indptr"):
        if (matrix.indptr[1:] < matrix.indptr[:-1]).any():  # SciPy skips this if there is no cell.
            raise ValueError("indptr must not decrease")
        matrix.check_format(full_check=True)
    return matrix


def _in_full(table: Table) -> Table:
    """Levels and times are matched in a dense table of float64."""
    if sparse.issparse(table.values):
        raise TypeError(
            "X must be dense if it has discrete columns or times; got a sparse matrix. "
            "Convert it with .toarray()"
        )
    return table._replace(values=as_floats(table.values, "X"))


def first_columns(table: Table, discrete: object, used: NDArray[np.bool_]) -> Table:
    """Code the discrete columns by the levels of the `used` rows."""
    if says_auto(discrete):
        if not (table.columns.levels or table.columns.categories):
            return table
    elif not (table.columns.levels or table.columns.mask(discrete, "discrete").any()):
        return table
    return with_levels(_in_full(table), discrete, two_valued=False, used=used)


def in_columns(table: Table, columns: Columns) -> Table:
    """Code the table as these columns are."""
    if columns.levels or columns.times:
        table = _in_full(table)
    return coded_as(table, columns)


def with_new_levels(columns: Columns, table: Table, used: NDArray[np.bool_]) -> Columns:
    """Add the levels that the `used` rows of a table, not yet coded, are the first to show."""
    codes, levels = in_columns(table, columns).values, dict(columns.levels)
    for column, known in columns.levels.items():
        new = np.unique(table.values[used & (codes[:, column] == UNSEEN), column])
        if known.dtype == object:
            levels[column] = np.concatenate([known, table.columns.cells(column, new)])
        else:
            levels[column] = np.union1d(known, new)
    return columns._replace(levels=levels)


def _starts(columns: Columns) -> Labels:
    """Return where each column's indicators begin, and then the count of all."""
    counts = np.ones(columns.width, np.int64)
    counts[list(columns.levels)] = list(map(len, columns.levels.values()))
    return np.concatenate([[0], counts.cumsum()])


def width_of(columns: Columns) -> int:
    """Count the columns that `as_inputs` gives."""
    return columns.width + sum(len(known) - 1 for known in columns.levels.values())


def moved_sources(sources: Labels, old: Columns, new: Columns) -> Labels:
    """Renumber an encoding's sources for columns that have gained levels."""
    if (before := width_of(old)) == (after := width_of(new)):
        return sources
    starts, (owners, codes) = _starts(new), old.indicators()
    for column, known in old.levels.items():
        if known.dtype != object:  # New text goes to the end, and new numbers in between.
            codes[owners == column] = np.searchsorted(new.levels[column], known)
    places = starts[owners] + np.maximum(codes, 0)
    return np.asarray(places[sources % before] + after * (sources // before))


def as_inputs(table: Table, nan_policy: object) -> Inputs:
    """Put an indicator for each level in its column's place: all 0 if it is missing or unseen.

    A table with levels comes out sparse, so that a column of many needs little memory.
    """
    values, columns = table.values, table.columns
    omit = omits(nan_policy)
    if columns.levels or not omit:  # An error must name the column as it was given.
        has_gaps(values, columns.names, omit)
    if not columns.levels:
        return values
    if not (width := width_of(columns)):
        raise ValueError("X needs a cell that is not missing in a row that has weight; got none")
    known = columns.discrete & (values >= 0)
    kept = known | (~columns.discrete & (values != 0))
    places = _starts(columns)[:-1] + np.where(known, values, 0).astype(np.int64)
    ends = np.concatenate([[0], kept.sum(axis=1).cumsum()])
    cells = np.where(known, 1.0, values)[kept]
    return sparse.csr_array((cells, places[kept], ends), (len(values), width))
