"""What the tests of the default selection share."""

import runpy
from pathlib import Path

import numpy as np

import itlkit as itl

_BENCH = runpy.run_path(str(Path(__file__).parents[2] / "bench/accuracy/random_densities.py"))
width_score = _BENCH["width_score"]


def problems(rng, count):
    """Densities drawn at random, with rounding, heaps, atoms and copies."""
    return [_BENCH["Problem"].draw(seed) for seed in rng.integers(2**62, size=count)]


def width(X, **options):
    return itl.select_bandwidth(X, **options).bandwidth


def claw(rng, n):
    spikes = rng.integers(-2, 3, n) / 2 + 0.1 * rng.normal(size=n)
    return np.where(rng.random(n) < 0.5, rng.normal(size=n), spikes)


def some_rows(rng, z, share, values):
    chosen = rng.random(len(z)) < share
    return np.where(chosen.reshape((-1,) + (1,) * (z.ndim - 1)), values, z)
