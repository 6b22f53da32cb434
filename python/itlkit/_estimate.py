"""A Gaussian kernel density estimate at a settled width, within optional bounds."""

import math

import numpy as np

from . import _native
from ._bounds import fold
from ._options import Options
from ._validation import FloatArray

_CDF_REACH = 9  # Widths beyond which a kernel has no mass in float64.
_MOST_FOLDS = 100_000


class Estimate:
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
        columns = rows.shape[1]
        self._diagonal = np.diag(width) if width.ndim == 2 else width * np.ones(columns)
        log_volume = np.log(self._diagonal).sum() + columns * math.log(2 * math.pi) / 2
        self._log_unit = math.log(self._total) + float(log_volume)

    def log_density(self, targets: FloatArray, options: Options) -> FloatArray:
        """Return the log density at finite rows."""
        if self._ends is None:
            return self._kernels.sums(targets, False, True, options)[:, 0] - self._log_unit
        inside = ((targets >= self._ends[:, 0]) & (targets <= self._ends[:, 1])).all(axis=1)
        logs: FloatArray = np.full(len(targets), -np.inf)
        logs[inside] = _native.bandwidth.folded_log_sums(
            self._kernels, targets[inside], self._ends, self._width, math.log(self._total), options
        )
        return logs - self._log_unit

    def cdf(self, values: FloatArray, options: Options) -> FloatArray:
        """Return the distribution function of a single column. The values may be infinite."""
        low, high = (-math.inf, math.inf) if self._ends is None else map(float, self._ends[0])
        inside = np.clip(values, low, high)
        width = float(self._diagonal[0])
        # The mass below y is that of every interval which folding lays onto [low, y].
        if math.isfinite(high - low):
            folds = _CDF_REACH * width / (2 * (high - low)) + 1
            if folds > _MOST_FOLDS:
                raise ValueError("bandwidth is too many times the span of bounds")
            shifts = 2 * (high - low) * np.arange(-int(folds), int(folds) + 1)[:, None]
            tops, bottoms = inside + shifts, low - (inside - low) + shifts
        elif math.isfinite(low):
            tops, bottoms = inside[None], low - (inside[None] - low)
        elif math.isfinite(high):
            tops = np.stack([inside, np.full_like(inside, np.inf)])
            bottoms = high + (high - inside[None])
        else:
            tops, bottoms = inside[None], np.empty((0, len(inside)))
        places = np.concatenate([tops, bottoms])
        below = _native.bandwidth.cumulative(self._rows, self._weights, width, places, options)
        below = below.reshape(places.shape) / self._total
        below[len(tops) - len(bottoms) : len(tops)] -= below[len(tops) :]
        mass = np.clip(below[: len(tops)].sum(axis=0), 0, 1)
        return np.where(values >= high, 1.0, np.where(values <= low, 0.0, mass))

    def sample(self, count: int, random: np.random.Generator | np.random.RandomState) -> FloatArray:
        """Draw rows."""
        shares = None if self._weights is None else self._weights / self._total
        centres = self._rows[random.choice(len(self._rows), count, p=shares)]
        noise = random.standard_normal(centres.shape)
        drawn = centres + (noise @ self._width.T if self._width.ndim == 2 else noise * self._width)
        return drawn if self._ends is None else fold(drawn, self._ends)
