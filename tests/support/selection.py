"""What the tests of the default selection share."""

import numpy as np

import itlkit as itl


def width(X, **options):
    return itl.select_bandwidth(X, **options).bandwidth


def claw(rng, n):
    spikes = rng.integers(-2, 3, n) / 2 + 0.1 * rng.normal(size=n)
    return np.where(rng.random(n) < 0.5, rng.normal(size=n), spikes)


def some_rows(rng, z, share, values):
    chosen = rng.random(len(z)) < share
    return np.where(chosen.reshape((-1,) + (1,) * (z.ndim - 1)), values, z)
