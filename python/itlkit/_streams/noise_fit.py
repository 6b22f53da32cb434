"""Maximises a state-space model's likelihood over its two noise covariances."""

from collections.abc import Callable

import numpy as np

from .._base.validation import FloatArray

# Up to this size a covariance's correlations are learnt too, and not only its variances.
_MOST_CORRELATED = 6
# The precisions of normal priors about the start, which decide where the readings cannot.
_ON_CORRELATIONS, _ON_LOG_DEVIATIONS = 0.1, 0.01
# For finite differences. The diffuse start leaves the likelihood about six decimals.
_STEP = 1e-4


def first_noise(z: FloatArray) -> FloatArray:
    """Guess each sensor's variance from the usual size of its steps, for (..., steps, m)."""
    variances = []
    for readings in np.moveaxis(z, -1, 0):
        steps = np.abs(np.diff(readings[~np.isnan(readings)]))
        steps = steps[steps > 0]
        variances.append(
            np.partition(steps, len(steps) // 2)[len(steps) // 2] ** 2 if len(steps) else 1
        )
    return np.array(variances, dtype=np.float64)


class _Family:
    """The covariances A C Aᵀ about a start C, with A lower triangular. Zero variances stay zero."""

    def __init__(self, start: FloatArray) -> None:
        self.start, size = start, start.shape[-1]
        self.units = np.sqrt(np.diagonal(start, axis1=-2, axis2=-1).reshape(-1, size).mean(axis=0))
        self.live = np.flatnonzero(self.units)
        pairs = np.tril_indices(len(self.live) if size <= _MOST_CORRELATED else 0, -1)
        self.rows, self.columns = (self.live[side] for side in pairs)
        counts = [len(self.live), len(self.rows)]
        self.precisions = np.repeat([_ON_LOG_DEVIATIONS, _ON_CORRELATIONS], counts)

    def at(self, values: FloatArray) -> FloatArray:
        factor = np.eye(len(self.units))
        ratios = self.units[self.rows] / self.units[self.columns]
        factor[self.rows, self.columns] = ratios * values[len(self.live) :]
        factor[self.live] *= np.exp(values[: len(self.live), None])
        return factor @ self.start @ factor.T


def likeliest(
    log_likelihood: Callable[[FloatArray, FloatArray], float],
    process_noise: FloatArray,
    observation_noise: FloatArray,
    n_readings: int,
) -> tuple[FloatArray, FloatArray]:
    """Climb from these two covariances. Either may be a stack, whose matrices change alike."""
    from scipy.optimize import minimize

    first, second = _Family(process_noise), _Family(observation_noise)
    precisions, split = np.r_[first.precisions, second.precisions], len(first.precisions)

    def noises(values: FloatArray) -> tuple[FloatArray, FloatArray]:
        return first.at(values[:split]), second.at(values[split:])

    def loss(values: FloatArray) -> float:
        return (
            float(precisions @ values**2 / 2 - log_likelihood(*noises(values)) + at_start)
            / n_readings
        )

    at_start = log_likelihood(process_noise, observation_noise)
    found = minimize(
        loss,
        np.zeros(len(precisions)),
        method="L-BFGS-B",
        bounds=[(-15, 15)] * len(precisions),
        options={"eps": _STEP, "ftol": 0.002 / n_readings},
    )
    return noises(found.x)
