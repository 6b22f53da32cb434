"""The default estimate of one column of numbers."""

import math

import numpy as np

from .._base.options import Options
from .._base.validation import FloatArray
from .._native import density
from .estimate import Parts, Random


class ColumnDensity:
    """An `Estimate`."""

    is_adaptive = True

    def __init__(self, curve: density.Curve) -> None:
        self._curve = curve

    @classmethod
    def fit(
        cls, rows: FloatArray, weights: FloatArray | None, ends: FloatArray | None, options: Options
    ) -> "ColumnDensity":
        low, high = (-math.inf, math.inf) if ends is None else ends[0]
        return cls(density.estimate_column(rows, weights, low, high, options))

    def log_density(self, targets: FloatArray, options: Options) -> FloatArray:
        return self._curve.log_density(targets, options)

    def held_out(
        self, rows: FloatArray, weights: FloatArray | None, options: Options
    ) -> FloatArray:
        return self._curve.held_out_log_density(rows, options)

    def cdf(self, values: FloatArray, options: Options) -> FloatArray:
        return self._curve.cdf(values, options)

    def quantile(self, shares: FloatArray, options: Options) -> FloatArray:
        return self._curve.quantile(shares, options)

    def sample(self, count: int, random: Random, options: Options) -> FloatArray:
        return self._curve.draw(random.random(count), options)[:, None]

    def landmarks(self) -> FloatArray:
        return np.union1d(self.parts()["knots"], self.atoms(0))

    def atoms(self, column: int) -> FloatArray:
        return np.asarray(self.parts()["atoms"])

    def without_spikes(self) -> "ColumnDensity":
        return ColumnDensity(density.Curve({**self.parts(), "atom_width": 0.0}))

    def parts(self) -> Parts:
        return self._curve.parts()
