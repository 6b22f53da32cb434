from typing import TypedDict

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._base.validation import FloatArray

class Deviations(TypedDict):
    deviations: FloatArray
    slopes: FloatArray  # d log deviation / d points, if wanted.

class MergedRows(TypedDict):
    distinct: FloatArray
    firsts: NDArray[np.int64]  # Where in the table each of them stands.
    places: NDArray[np.int64]  # Which of them each row of the table is, or -1 without weight.
    counts: FloatArray  # The observations in each.
    masses: FloatArray  # Their relative weights.

def trimmed_deviations(points: FloatArray, with_slopes: bool = False) -> Deviations:
    """Each column's standard deviation without outliers."""

def covariance_factor(points: FloatArray, /) -> FloatArray | None:
    """The lower Cholesky factor, or None if the columns are dependent."""

def separate_draws(distinct: FloatArray, counts: FloatArray) -> FloatArray:
    """How many of each distinct row's repeats chance explains, from 1 to its count. No NaN."""

def merge_rows(table: FloatArray, lead: ArrayLike, weights: FloatArray, threads: int) -> MergedRows:
    """Sort the rows that have weight by `lead`, then by their values, and merge equal ones."""
