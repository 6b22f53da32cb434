"""The textbook local constant (Nadaraya-Watson) and local linear estimators."""

import numpy as np

from .._base.validation import FloatArray

__all__ = ["local_regression", "loo_regression_error"]


def local_regression(
    X: FloatArray, y: FloatArray, queries: FloatArray, bandwidth: FloatArray, degree: int = 1
) -> FloatArray:
    """At each query, the intercept of the least squares fit that a Gaussian kernel weighs."""
    fitted = []
    for query in queries:
        z = (X - query) / bandwidth
        root = np.exp(-0.25 * np.sum(z**2, axis=1))
        design = np.column_stack([np.ones(len(X)), *[z] * degree])
        fitted.append(np.linalg.lstsq(root[:, None] * design, root * y, rcond=None)[0][0])
    return np.array(fitted)


def loo_regression_error(
    X: FloatArray, y: FloatArray, bandwidth: FloatArray, degree: int = 1
) -> float:
    """The mean squared error of the local fits that leave their own row out."""
    fitted = [
        local_regression(np.delete(X, i, 0), np.delete(y, i), X[i : i + 1], bandwidth, degree)[0]
        for i in range(len(y))
    ]
    return float(np.mean((y - fitted) ** 2))
