"""A linear fit's coefficients, laid out for a report."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtr, stdtrit

from .._base.containers import with_index
from .._base.printing import aligned, spelled_pvalue
from .._base.validation import FloatArray

NORMAL_POINT = 1.96  # Standard errors are widened so that this many make a 95% interval.
_HEADINGS = ("coef", "stderr", "low", "high", "pvalue", "least_squares")


def widening(freedoms: FloatArray) -> FloatArray:
    """Return Student's 97.5% point over the normal one."""
    factors: FloatArray = stdtrit(freedoms, 0.975) / NORMAL_POINT
    return factors


@dataclass(frozen=True, repr=False, eq=False)
class LinearSummary:
    """What `CorrentropyRegressor.summary` returns. It prints as a table.

    Attributes
    ----------
    names : list of str
        The intercept, if there is one, and then the coefficients. The arrays follow this order.
    coef, stderr : ndarray
    low, high : ndarray
        The ends of the 95% interval.
    pvalue : ndarray
        Of Student's two-sided test that the coefficient is 0.
    least_squares : ndarray
        The coefficients of least squares on the same rows.
    n_rows, n_outliers : int
        The rows that were fitted, and those of them that lie over three scales from the fit.
    n_missing : int
        The rows that were dropped for a missing value.
    scale, bandwidth : float
    """

    names: list[str]
    coef: FloatArray
    stderr: FloatArray
    _freedoms: FloatArray
    least_squares: FloatArray
    n_rows: int
    n_outliers: int
    n_missing: int
    scale: float
    bandwidth: float

    @property
    def low(self) -> FloatArray:
        return self.coef - NORMAL_POINT * self.stderr

    @property
    def high(self) -> FloatArray:
        return self.coef + NORMAL_POINT * self.stderr

    @property
    def pvalue(self) -> FloatArray:
        with np.errstate(all="ignore"):
            ratios = np.abs(self.coef) / self.stderr * widening(self._freedoms)
        values: FloatArray = 2 * stdtr(self._freedoms, -ratios)
        return values

    def to_pandas(self) -> Any:
        """Return a frame with a row for each name and a column for each array."""
        values = np.column_stack([getattr(self, heading) for heading in _HEADINGS])
        return with_index(values, self.names, _HEADINGS)

    def __repr__(self) -> str:
        lines = aligned(
            ["", *self.names],
            ["coef", *_digits(self.coef)],
            ["std err", *_digits(self.stderr, 3)],
            ["2.5%", *_digits(self.low)],
            ["97.5%", *_digits(self.high)],
            ["p-value", *map(spelled_pvalue, self.pvalue)],
            ["least squares", *_digits(self.least_squares)],
        )
        rows = f"{self.n_rows:,} rows, of which {self.n_outliers:,} are left out as outliers"
        if self.n_missing:
            rows += f"; {self.n_missing:,} more have missing values"
        noise = f"Noise {self.scale:.3g}, bandwidth {self.bandwidth:.3g}"
        return "\n".join([*lines, "", *([rows] if self.n_rows else []), noise])


def _digits(values: FloatArray, count: int = 4) -> list[str]:
    return [f"{value:.{count}g}" for value in values]
