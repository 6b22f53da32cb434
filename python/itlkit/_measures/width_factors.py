"""The automatic widths of the quadratic measures: a scale for each column, times a factor.

Smoothing lowers each of these measures' pair sums, and the pairs i = j raise them. A factor is the
width, in standard deviations, at which the two errors cancel for normal rows. A width's *cells*
are one over its mean kernel between two rows: the number of places that it tells apart.
"""

import math
from collections.abc import Callable
from functools import lru_cache

_REFERENCE_DIVERGENCE = 0.5  # That of two normal distributions one standard deviation apart.
# Times the cube root of the rows. More cells show finer dependence, and more noise.
_INFORMATION_CELLS = 0.9
FEWEST_CELLS = 2.0
_FACTOR_RANGE = (1e-5, 1e2)


def _balance(bias: Callable[[float], float]) -> float:
    """Return the width at whose square a falling `bias` crosses zero, or the nearest limit."""
    from scipy.optimize import brentq  # It takes long to import.

    def at(log_width: float) -> float:
        return bias(math.exp(2 * log_width))

    low, high = map(math.log, _FACTOR_RANGE)
    if at(low) <= 0 or at(high) > 0:
        return _FACTOR_RANGE[at(low) > 0]
    return math.exp(brentq(at, low, high))


def _own_excess(variance: float, columns: int) -> float:
    """Return a row's own kernel over its mean kernel with another row, less 1."""
    return math.expm1(min(columns / 2 * math.log1p(1 / variance), 300.0))


@lru_cache(maxsize=256)
def entropy_factor(rows: int, columns: int) -> float:
    """Return the factor that makes the information potential of normal rows unbiased."""
    # In logarithms, the estimate is the mean of (1 + v)^(-d/2) for i ≠ j and v^(-d/2) for i = j.
    return _balance(
        lambda v: (
            math.log1p((rows - 1) * (v / (1 + v)) ** (columns / 2))
            - math.log(rows)
            - columns / 2 * math.log(v)
        )
    )


@lru_cache(maxsize=256)
def divergence_factor(rows: int, other_rows: int, columns: int) -> float:
    """Return the factor that is right for normal samples one standard deviation apart."""
    return _balance(
        lambda v: (
            sum(math.log1p(_own_excess(v, columns) / n) for n in (rows, other_rows))
            - _REFERENCE_DIVERGENCE * v / (1 + v)
        )
    )


def information_cells(rows: int) -> float:
    """Return how many cells each side of a mutual information may have."""
    return max(_INFORMATION_CELLS * math.pow(rows, 1 / 3), FEWEST_CELLS)


def information_factor(rows: int, columns: int) -> float:
    """Return the factor at which one side's normal rows have that many cells."""
    return 1 / math.sqrt(math.expm1(2 * math.log(information_cells(rows)) / columns))
