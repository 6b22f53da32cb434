"""The kernel density estimate, within optional bounds."""

import itertools
import math

import numpy as np
from numpy.typing import ArrayLike

from .._base.validation import FloatArray
from .bandwidth import _as_matrix, _rows, kernel_sum

__all__ = ["KernelDensity"]


class KernelDensity:
    """The mean of Gaussian densities centred on the rows, at a given width.

    With `bounds`, a pair (low, high) for each column, the density at a point is summed over its
    mirror images in them, up to `folds` double spans away.
    """

    def __init__(
        self, bandwidth: ArrayLike, *, bounds: ArrayLike | None = None, folds: int = 3
    ) -> None:
        self.bandwidth, self.bounds, self.folds = bandwidth, bounds, folds

    def fit(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> "KernelDensity":
        """Keep the rows."""
        self.rows = _rows(X)
        weights = np.ones(len(self.rows)) if sample_weight is None else np.asarray(sample_weight)
        self.shares = weights / weights.sum()
        ends = (-np.inf, np.inf) if self.bounds is None else self.bounds
        self.ends = np.broadcast_to(np.asarray(ends, dtype=np.float64), (self.rows.shape[1], 2))
        return self

    def _images(self, values: FloatArray, low: float, high: float) -> list[FloatArray]:
        if math.isfinite(high - low):
            shifts = 2 * (high - low) * np.arange(-self.folds, self.folds + 1)
            return [image + shift for image in (values, 2 * low - values) for shift in shifts]
        return [values] + [2 * end - values for end in (low, high) if math.isfinite(end)]

    def score_samples(self, X: ArrayLike) -> FloatArray:
        """The log density at each row."""
        targets = _rows(X)
        columns = targets.shape[1]
        per_column = [self._images(targets[:, a], *self.ends[a]) for a in range(columns)]
        logs = [
            kernel_sum(
                self.rows,
                np.column_stack(image),
                bandwidth=self.bandwidth,
                weights=self.shares,
                log=True,
            )
            for image in itertools.product(*per_column)
        ]
        log_volume = np.linalg.slogdet(_as_matrix(self.bandwidth, columns))[1]
        total = np.logaddexp.reduce(logs) - log_volume - columns / 2 * np.log(2 * np.pi)
        inside = ((targets >= self.ends[:, 0]) & (targets <= self.ends[:, 1])).all(axis=1)
        return np.where(inside, total, -np.inf)

    def score(self, X: ArrayLike, y: object = None) -> float:
        """The total log density of the rows."""
        return float(self.score_samples(X).sum())

    def loo_score_samples(self) -> FloatArray:
        """Each row's log density under the estimate of the others."""
        others = KernelDensity(self.bandwidth, bounds=self.bounds, folds=self.folds)
        logs = [
            others.fit(np.delete(self.rows, i, 0), None, np.delete(self.shares, i)).score(row[None])
            for i, row in enumerate(self.rows)
        ]
        return np.array(logs)

    def cdf(self, X: ArrayLike) -> FloatArray:
        """The distribution function of one column: that of each kernel and its mirror images."""
        low, high = self.ends[0]
        erfc = np.vectorize(math.erfc, otypes=[np.float64])
        unit = math.sqrt(2) * float(np.asarray(self.bandwidth).item())
        values = np.clip(_rows(X), low, high)
        masses = [
            (erfc((centres - values) / unit) - erfc((centres - low) / unit)) @ self.shares / 2
            for centres in self._images(self.rows[:, 0], low, high)
        ]
        return np.asarray(np.sum(masses, axis=0))
