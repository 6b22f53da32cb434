"""Estimates chosen columns on their logarithm, and answers in the data's units."""

from functools import cached_property, partial
from typing import cast

import numpy as np
from numpy.typing import NDArray

from .._base.columns import Columns
from .._base.options import Options
from .._base.validation import FloatArray
from .._reflection.bounds import as_bounds
from .estimate import Estimate, Parts, Random, TableEstimate

_FLOATS = np.finfo(np.float64)


def on_scale(rows: FloatArray, logged: NDArray[np.bool_]) -> FloatArray:
    """Take the logarithm of these columns, which is -inf for whatever is not positive."""
    if not np.count_nonzero(logged):
        return rows
    scaled = rows.copy()
    with np.errstate(divide="ignore"):
        scaled[:, logged] = np.log(np.maximum(rows[:, logged], 0))
    return scaled


def ends_on_scale(ends: FloatArray | None, logged: NDArray[np.bool_]) -> FloatArray | None:
    return None if ends is None else as_bounds(on_scale(ends.T, logged).T, Columns(len(ends)))


class LogScaled:
    """An `Estimate` around one of `on_scale(rows, logged)`."""

    def __init__(
        self, inner: Estimate, rows: FloatArray, logged: NDArray[np.bool_], ends: FloatArray | None
    ) -> None:
        self._inner, self._rows, self._logged, self._ends = inner, rows, logged, ends
        self.is_adaptive = inner.is_adaptive

    def log_density(self, targets: FloatArray, options: Options) -> FloatArray:
        positive = ~(targets[:, self._logged] <= 0).any(axis=1)
        scaled = on_scale(targets[positive], self._logged)
        logs = np.full(len(targets), -np.inf)
        logs[positive] = self._inner.log_density(scaled, options) - self._log_product(scaled)
        return logs

    def held_out(
        self, rows: FloatArray, weights: FloatArray | None, options: Options
    ) -> FloatArray:
        scaled = on_scale(rows, self._logged)
        return self._inner.held_out(scaled, weights, options) - self._log_product(scaled)

    def cdf(self, values: FloatArray, options: Options) -> FloatArray:
        return self._inner.cdf(on_scale(values[:, None], self._logged)[:, 0], options)

    def quantile(self, shares: FloatArray, options: Options) -> FloatArray:
        return self._in_units(self._inner.quantile(shares, options)[:, None])[:, 0]

    def conditional(
        self, rows: FloatArray, column: int, summary: str, arguments: FloatArray, options: Options
    ) -> FloatArray:
        inner = partial(
            cast("TableEstimate", self._inner).conditional,
            np.maximum(on_scale(rows, self._logged), -_FLOATS.max),
            column,
        )
        if not self._logged[column]:
            return inner(summary, arguments, options)
        if summary == "quantile":
            return self._column_in_units(inner(summary, arguments, options), column)
        logs = on_scale(arguments, np.ones(arguments.shape[1], bool))
        return inner("mean_of_exp" if summary == "mean" else summary, logs, options)

    def sample(self, count: int, random: Random, options: Options) -> FloatArray:
        return self._in_units(self._inner.sample(count, random, options))

    def landmarks(self) -> FloatArray:
        return np.unique(self._in_units(self._inner.landmarks()[:, None]))

    def atoms(self, column: int) -> FloatArray:
        return self._atoms[column][1] if self._logged[column] else self._inner.atoms(column)

    def without_spikes(self) -> "LogScaled":
        return LogScaled(self._inner.without_spikes(), self._rows, self._logged, self._ends)

    def parts(self) -> Parts | None:
        return self._inner.parts()

    def _log_product(self, scaled: FloatArray) -> FloatArray:
        return np.asarray(np.nansum(scaled[:, self._logged], axis=1))

    @cached_property
    def _atoms(self) -> dict[int, tuple[FloatArray, FloatArray]]:
        """The atoms' logarithms, and the values that they came from, which `exp` may just miss."""
        found = {}
        for column in np.flatnonzero(self._logged).tolist():
            logs = self._inner.atoms(column)
            values = np.sort(self._rows[:, column]) if len(logs) else logs
            found[column] = logs, values[np.searchsorted(np.log(values), logs)]
        return found

    def _in_units(self, scaled: FloatArray) -> FloatArray:
        rows = scaled.copy()
        for column in self._atoms:
            rows[:, column] = self._column_in_units(scaled[:, column], column)
        return rows

    def _column_in_units(self, scaled: FloatArray, column: int) -> FloatArray:
        logs, values = self._atoms[column]
        with np.errstate(over="ignore"):
            cells = np.exp(scaled).clip(_FLOATS.tiny, _FLOATS.max)
        at_atom = np.isin(scaled, logs)
        cells[at_atom] = values[np.searchsorted(logs, scaled[at_atom])]
        return np.asarray(cells if self._ends is None else np.clip(cells, *self._ends[column]))
