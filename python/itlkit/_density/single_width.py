"""A Gaussian kernel density estimate at a settled width, within optional bounds."""

import math
from functools import cached_property

import numpy as np

from .. import _native
from .._base.options import Options
from .._base.validation import FloatArray
from .bisection import least_reaching
from .estimate import Random

_LANDMARKS_PER_WIDTH = 4


class SingleWidthDensity:
    """An `Estimate`. Its rows have shape (n, d), sorted if d = 1; its width has the core's form."""

    is_adaptive = False

    def __init__(
        self,
        rows: FloatArray,
        weights: FloatArray | None,
        width: FloatArray,
        ends: FloatArray | None,
    ) -> None:
        self._rows, self._width, self._ends = rows, width, ends
        self._weights = None if weights is None else weights / weights.max()
        self._total = float(len(rows) if self._weights is None else self._weights.sum())
        self._kernels = _native.engine.KernelSums(rows, self._weights, width, reused=True)
        self._log_volume = _native.engine.log_volume(width, rows.shape[1])
        self._log_unit = math.log(self._total) + self._log_volume

    def log_density(self, targets: FloatArray, options: Options) -> FloatArray:
        if self._ends is None:
            return self._kernels.log_sums(targets, options)[:, 0] - self._log_unit
        inside = ((targets >= self._ends[:, 0]) & (targets <= self._ends[:, 1])).all(axis=1)
        logs: FloatArray = np.full(len(targets), -np.inf)
        logs[inside] = _native.density.bounded_log_sums(
            self._kernels, targets[inside], self._ends, math.log(self._total), options
        )
        return logs - self._log_unit

    def held_out(
        self, rows: FloatArray, weights: FloatArray | None, options: Options
    ) -> FloatArray:
        masses = np.ones(len(rows)) if weights is None else weights / weights.max()
        others = masses.sum() - masses
        others[np.argmax(masses)] = np.delete(masses, np.argmax(masses)).sum()  # It could cancel.
        logs = _native.density.held_out_log_sums(rows, masses, self._width, self._ends, options)
        return np.asarray(logs - np.log(others) - self._log_volume)

    def cdf(self, values: FloatArray, options: Options) -> FloatArray:
        return self._cumulative.evaluate(values, self._ends, options)

    def quantile(self, shares: FloatArray, options: Options) -> FloatArray:
        ends = np.array([-np.inf, np.inf]) if self._ends is None else self._ends[0]
        found = least_reaching(lambda at: self.cdf(at, options) >= shares, shares.shape, *ends)
        return np.where(shares == 1, ends[1], found)

    def sample(self, count: int, random: Random, options: Options) -> FloatArray:
        if self._weights is None:
            picks = random.choice(len(self._rows), count)
        else:
            picks = np.searchsorted(self._running_shares, random.random(count), side="right")
        noise = random.standard_normal((count, self._rows.shape[1]))
        offsets = noise @ self._width.T if self._width.ndim == 2 else noise * self._width
        drawn = self._rows[picks] + offsets
        return drawn if self._ends is None else _native.reflection.fold(drawn, self._ends)

    def landmarks(self) -> FloatArray:
        values, step = self._rows[:, 0], self._width.item() / _LANDMARKS_PER_WIDTH
        with np.errstate(over="ignore"):
            firsts = np.unique((values - values[len(values) // 2]) // step, return_index=True)[1]
            reach = np.arange(-3 * _LANDMARKS_PER_WIDTH, 3 * _LANDMARKS_PER_WIDTH + 1, 2)
            places = values[firsts, None] + step * reach
        return np.unique(
            np.clip(places, *((-1e308, 1e308) if self._ends is None else self._ends[0]))
        )

    def atoms(self, column: int) -> FloatArray:
        return np.empty(0)

    def without_spikes(self) -> "SingleWidthDensity":
        return self

    def parts(self) -> None:
        return None

    @cached_property
    def _cumulative(self) -> "_native.density.Cumulative":
        return _native.density.Cumulative(self._rows, self._weights, self._width.item())

    @cached_property
    def _running_shares(self) -> FloatArray:
        running = np.cumsum(np.asarray(self._weights) / self._total)
        return np.asarray(running / running[-1])
