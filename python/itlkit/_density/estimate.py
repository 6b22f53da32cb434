"""What each kind of fitted density offers to the estimator, on checked and coded rows."""

from typing import Any, Protocol

import numpy as np

from .._base.options import Options
from .._base.validation import FloatArray

Random = np.random.Generator | np.random.RandomState
Parts = dict[str, Any]  # Numbers, arrays, and lists and dictionaries of them.


class Estimate(Protocol):
    is_adaptive: bool

    def log_density(self, targets: FloatArray, options: Options) -> FloatArray:
        """Return the log density at rows of shape (m, d). Only a table's may have gaps."""

    def held_out(
        self, rows: FloatArray, weights: FloatArray | None, options: Options
    ) -> FloatArray:
        """Return the log density at each of the fitted rows, as given, without that row."""

    def cdf(self, values: FloatArray, options: Options) -> FloatArray:
        """Return the distribution function of a single column. The values may be infinite."""

    def quantile(self, shares: FloatArray, options: Options) -> FloatArray:
        """Return the least values of a single column at which `cdf` reaches these shares."""

    def sample(self, count: int, random: Random, options: Options) -> FloatArray:
        """Draw rows."""

    def landmarks(self) -> FloatArray:
        """Return ascending values of a single column, between which the density changes little."""

    def atoms(self, column: int) -> FloatArray:
        """Return the values of a column of numbers that have a mass of their own."""

    def without_spikes(self) -> "Estimate":
        """Return the same, but with a `log_density` that does not spread the atoms."""

    def parts(self) -> Parts | None:
        """Return what must be saved beside the rows and the width."""


class TableEstimate(Estimate, Protocol):
    def conditional(
        self, rows: FloatArray, column: int, summary: str, arguments: FloatArray, options: Options
    ) -> FloatArray:
        """Return the "cdf", "quantile" or "mean" of a column, for (m, k) arguments.

        The column's own cells must be finite, and are ignored.
        """
