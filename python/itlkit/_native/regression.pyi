from typing import TypedDict

from .._base.validation import FloatArray

class LinearFit(TypedDict):
    coef: FloatArray
    intercept: float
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
