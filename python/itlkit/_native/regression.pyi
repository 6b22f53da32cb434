from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

from .._base.validation import FloatArray

class LinearFit(TypedDict):
    coef: FloatArray
    intercept: float
    coef_stderr: FloatArray
    intercept_stderr: float
    inlier_mask: NDArray[np.bool_]
    bandwidth: float
    scale: float
    n_iter: int
    converged: bool

def fit_linear(
    inputs: FloatArray,
    targets: FloatArray,
    weights: FloatArray | None,
    *,
    bandwidth: float | None,
    intercept: bool,
    max_iter: int,
    tol: float,
    threads: int,
) -> LinearFit: ...
