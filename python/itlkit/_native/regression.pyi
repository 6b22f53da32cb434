from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

from .._base.validation import FloatArray

class LinearFit(TypedDict):
    coefficients: FloatArray
    errors: FloatArray
    freedoms: FloatArray
    least_squares: FloatArray
    inlier_mask: NDArray[np.bool_]
    bandwidth: float
    scale: float
    n_iter: int
    converged: bool
    centres: FloatArray
    root: FloatArray
    held_out: FloatArray

def fit_linear(
    inputs: FloatArray,
    targets: FloatArray,
    weights: FloatArray | None,
    covariates: FloatArray,
    *,
    bandwidth: float | None,
    intercept: bool,
    max_iter: int,
    tol: float,
    threads: int,
) -> LinearFit: ...
