"""Prediction intervals, for both regressors."""

import numpy as np

from .._base.validation import FloatArray, as_number
from .._native import smoothing


def as_coverage(value: object, name: str = "coverage") -> float:
    """Return a probability strictly between 0 and 1."""
    if (coverage := as_number(value, name, high=1)) == 1:
        raise ValueError(f"{name} must be below 1; got 1")
    return coverage


def prediction_intervals(
    held_out: FloatArray,
    inputs: FloatArray,
    levels: list[int],
    fitted: FloatArray,
    errors: FloatArray,
    coverage: float,
) -> FloatArray:
    """Return the lower and upper ends around `fitted`, whose standard errors are `errors`.

    `held_out` is the core's `held_out_sample`. `inputs` are its covariates before the fitted value,
    and `levels` their numbers of levels, with 0 for numbers.
    """
    covariates = np.column_stack([inputs, fitted])
    return smoothing.interval(held_out, [*levels, 0], covariates, errors, coverage)
