"""One column's distribution in each row, given the row's other cells."""

from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._base.columns import UNSEEN, Columns
from .._base.options import Options
from .._base.public import public
from .._base.table import Table, coded_as, paired, read_cells, with_policy
from .._base.validation import FloatArray, as_count
from .estimate import Estimate, TableEstimate
from .parameters import as_random, as_shares
from .recording import Recording


@public()
class Conditional:
    """One column's distribution in each of m rows, as `KernelDensity.conditional` returns it.

    It covers the range of the fitted rows and a small margin, on the column's steps. Values come
    and go as the column's own: numbers, dates, durations or levels. Each call is a pass over the
    rows, so ask for several quantiles or draws at once.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> size = rng.normal(size=1000)
    >>> kde = itl.KernelDensity().fit(np.c_[size, size + rng.normal(size=1000) > 0])
    >>> flag = kde.conditional([[-1.5], [1.5]], 1)
    >>> flag.probabilities().round(1)
    array([[0.9, 0.1],
           [0.1, 0.9]])
    """

    def __init__(
        self,
        estimate: Estimate,
        columns: Columns,
        rows: FloatArray,
        column: int,
        recording: Recording | None,
        options: Options,
    ) -> None:
        self._estimate, self._rows, self._column = cast("TableEstimate", estimate), rows, column
        self._own, self._recording, self._options = columns.take([column]), recording, options
        self._label = columns.label(column)

    def __repr__(self) -> str:
        return f"<Conditional: {self._label} in {len(self._rows)} rows>"

    def quantile(self, p: ArrayLike) -> NDArray[Any]:
        """Return the least values at which `cdf` reaches p: shape (m,), or (m, k) for k shares."""
        self._check_ordered("quantile")
        shares = as_shares(p, "p")
        every = np.broadcast_to(shares.ravel(), (len(self._rows), shares.size))
        return self._cells(every).reshape(len(self._rows), *shares.shape)

    def cdf(self, x: Any) -> FloatArray:
        """Return the probability of at most x: one value, one for each row, or shape (m, k).

        A missing x gives NaN.
        """
        self._check_ordered("cdf")
        shape, m = np.shape(x), len(self._rows)
        if len(shape) > 2 or shape[:1] not in ((), (1,), (m,)):
            raise ValueError(f"x must be one value, or have shape ({m},) or ({m}, k); got {shape}")
        table = read_cells(x if len(shape) == 1 else np.asanyarray(x).reshape(-1), "x", 0)
        values = ordered_places(table, self._own).reshape((*shape, 1, 1)[:2])
        known = ~np.isnan(values)
        values = np.where(known, values, 0)
        if self._recording is not None:
            values = self._recording.highest_draws(values)
        shares = np.where(known, self._summary("cdf", values), np.nan)
        return shares if len(shape) == 2 else shares[:, 0]

    def mean(self) -> NDArray[Any]:
        """Return each row's mean, before any rounding. For a flag, that is its chance."""
        self._check_ordered("mean")
        if self._own.levels:
            means = self.probabilities() @ self._own.levels[0]
        else:
            means = self._summary("mean", np.zeros((1, 1)))[:, 0]
        return self._own._replace(levels={}).cells(0, means)

    def probabilities(self) -> FloatArray:
        """Return the chance of each level, of shape (m, levels), in the order of ``levels_``."""
        if not self._own.levels:
            raise ValueError(f"probabilities needs levels; {self._label} has numbers. Use cdf")
        codes = np.arange(len(self._own.levels[0]), dtype=np.float64)
        return np.diff(self._summary("cdf", codes[None]), axis=1, prepend=0)

    def sample(self, n_samples: int | None = None, random_state: object = None) -> NDArray[Any]:
        """Draw a value for each row, of shape (m,), or so many, of shape (m, n_samples)."""
        count = 1 if n_samples is None else as_count(n_samples, "n_samples", low=0)
        cells = self._cells(as_random(random_state).random((len(self._rows), count)))
        return cells[:, 0] if n_samples is None else cells

    def _summary(self, name: str, arguments: FloatArray) -> FloatArray:
        every = np.broadcast_to(arguments, (len(self._rows), arguments.shape[1]))
        return self._estimate.conditional(self._rows, self._column, name, every, self._options)

    def _cells(self, shares: FloatArray) -> NDArray[Any]:
        values = self._summary("quantile", shares)
        if self._recording is not None:
            values = self._recording.recorded(values)
        return self._own.cells(0, values.ravel()).reshape(values.shape)

    def _check_ordered(self, method: str) -> None:
        if self._own.kind(0) == "text":
            raise ValueError(
                f"{method} needs numbers, and {self._label} has strings. Use probabilities"
            )


def ordered_places(table: Table, column: Columns) -> FloatArray:
    """Code one column's cells. A number that is no level gets the code of the level below it."""
    places = coded_as(table, column).values[:, 0]
    if not column.levels:
        return places
    between = np.searchsorted(column.levels[0], table.values[:, 0], side="right") - 1.0
    return np.where(places == UNSEEN, between, places)


def read_given(X: Any, column: object, columns: Columns, nan_policy: str) -> tuple[FloatArray, int]:
    """Return coded rows, with 1 in place of the column's own cells, and its position."""
    names, width = columns.names or (), columns.width
    if np.isscalar(column) and not isinstance(column, bool) and names.count(column) == 1:
        place = names.index(column)
    elif isinstance(column, int | np.integer) and -width <= column < width:
        place = int(column) % width
    else:
        raise ValueError(f"column must be the name or position of one column; got {column!r}")
    others = [other for other in range(width) if other != place]
    table = read_cells(X, "X", 0)
    if table.columns.width != width - 1:
        table = paired(table, columns)
        table = table._replace(values=table.values[:, others], columns=table.columns.take(others))
    given = columns.take(others)
    table = with_policy(coded_as(paired(table, given), given), nan_policy)
    return np.insert(table.values, place, 1.0, axis=1), place
