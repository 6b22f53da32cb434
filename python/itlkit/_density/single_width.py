"""A Gaussian kernel density estimate at a settled width, within optional bounds."""

import math

import numpy as np

from .. import _native
from .._base.options import Options
from .._base.validation import FloatArray


class SingleWidthDensity:
    """Takes checked rows of shape (n, d), sorted if d = 1, and a width in the core's form."""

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
        self._log_unit = math.log(self._total) + _native.engine.log_volume(width, rows.shape[1])

    def log_density(self, targets: FloatArray, options: Options) -> FloatArray:
        """Return the log density at finite rows."""
        if self._ends is None:
            return self._kernels.log_sums(targets, options)[:, 0] - self._log_unit
        inside = ((targets >= self._ends[:, 0]) & (targets <= self._ends[:, 1])).all(axis=1)
        logs: FloatArray = np.full(len(targets), -np.inf)
        logs[inside] = _native.density.bounded_log_sums(
            self._kernels, targets[inside], self._ends, math.log(self._total), options
        )
        return logs - self._log_unit

    def cdf(self, values: FloatArray, options: Options) -> FloatArray:
        """Return the distribution function of a single column. The values may be infinite."""
        width = self._width.item()
        return _native.density.cumulative(
            self._rows, self._weights, width, self._ends, values, options
        )

    def sample(self, count: int, random: np.random.Generator | np.random.RandomState) -> FloatArray:
        """Draw rows."""
        shares = None if self._weights is None else self._weights / self._total
        centres = self._rows[random.choice(len(self._rows), count, p=shares)]
        noise = random.standard_normal(centres.shape)
        drawn = centres + (noise @ self._width.T if self._width.ndim == 2 else noise * self._width)
        return drawn if self._ends is None else _native.reflection.fold(drawn, self._ends)
