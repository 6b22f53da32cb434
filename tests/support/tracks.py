"""A point that moves in a plane, for the tests of the Kalman filter."""

import numpy as np

from itlkit.filters import CorrentropyKalman

MOTION, DRIFT = np.array([[1.0, 1], [0, 1]]), 0.01 * np.array([[1 / 3, 0.5], [0.5, 1]])
PLANE = [np.kron(np.eye(2), part) for part in (MOTION, [[1, 0]], DRIFT, 1)]


def tracker(**settings):
    return CorrentropyKalman(*PLANE, **{"covariance": 1} | settings)


def path(rng, steps):
    kicks = rng.normal(size=(steps, 2, 2)) @ np.linalg.cholesky(DRIFT).T
    return np.cumsum(kicks[..., 0] + np.cumsum(kicks[..., 1], axis=0) - kicks[..., 1], axis=0)


def error(result, truth):
    return np.sqrt(np.mean((result.state[:, ::2] - truth) ** 2))


def with_outliers(rng, truth, share=0.1):
    hit = rng.random(truth.shape) < share
    return truth + rng.normal(size=truth.shape) * np.where(hit, 30, 1), hit


def with_gaps(rng, z):
    return np.where((rng.random(z.shape) < 0.2) | (rng.random((len(z), 1)) < 0.1), np.nan, z)
