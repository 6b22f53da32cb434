from typing import TypedDict

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._base.validation import FloatArray

class Deviations(TypedDict):
    deviations: FloatArray
    slopes: FloatArray  # d log deviation / d points, if wanted.

class SortedRows(TypedDict):
    distinct: FloatArray
    order: NDArray[np.intp]
    starts: NDArray[np.intp]  # Where in `order` each run of equal rows begins.

def trimmed_deviations(points: FloatArray, with_slopes: bool = False) -> Deviations:
    """Each column's standard deviation without outliers."""

def covariance_factor(points: FloatArray, /) -> FloatArray | None:
    """The lower Cholesky factor, or None if the columns are dependent."""

def counts_of(weights: FloatArray, /) -> FloatArray:
    """How many observations each positive weight stands for."""

def separate_draws(distinct: FloatArray, counts: FloatArray) -> FloatArray:
    """How many of each distinct row's repeats chance explains, from 1 to its count. No NaN."""

def sort_rows(table: FloatArray, lead: ArrayLike, weights: FloatArray, threads: int) -> SortedRows:
    """Sort the rows that have weight by `lead`, then by their values."""
