"""Linear systems and noises for the tests of the adaptive filters."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.signal import lfilter

from itlkit.filters import LMS, MCC, MEE, RLS, RecursiveMCC

ROBUST = [MCC, MEE, RecursiveMCC]
FILTERS = [LMS, RLS, *ROBUST]
TAPS = np.array([0.5, -0.3, 0.1])
NOISES = {
    "normal": lambda rng, n: 0.03 * rng.normal(size=n),
    "impulses": lambda rng, n: rng.normal(size=n) * np.where(rng.random(n) < 0.05, 10, 0.03),
    "loud": lambda rng, n: rng.normal(size=n) * np.where(rng.random(n) < 0.1, 300, 0.2),
    "cauchy": lambda rng, n: 0.1 * rng.standard_cauchy(n),
}


def system(rng, n_taps, count, noise="impulses"):
    """An input, the response of a random system of unit norm, and that response with noise."""
    x, taps = rng.normal(size=count), rng.normal(size=n_taps)
    clean = lfilter(taps / np.linalg.norm(taps), 1, x)
    return x, clean, clean + NOISES[noise](rng, count)


def rows_of(x, n_taps):
    return sliding_window_view(np.r_[np.zeros(n_taps - 1), x], n_taps)[:, ::-1]


def decibels(residual):
    return 10 * np.log10(np.mean(np.abs(residual) ** 2))


def fixed_speed(kind, n_taps):
    """A good all-round step or forgetting, which 0.1.0 had by default."""
    if kind in (RLS, RecursiveMCC):
        return {"forgetting": 1 - 1 / max(100, 10 * n_taps)}
    return {"step": min(0.5, n_taps / 40)}


def flipped_systems(rng, n_taps, noise, half=5000, runs=12):
    """The input, response and noisy response of random systems that change sign half way."""
    signs = np.repeat([1, -1], half)
    systems = (system(rng, n_taps, 2 * half, noise) for _ in range(runs))
    return [(x, signs * clean, d + (signs - 1) * clean) for x, clean, d in systems]


def steady_error_and_recovery(make, runs):
    """The last 2,000 samples' mean error in dB, and the samples above -13 dB since the change."""
    squares = np.mean([(make().run(x, d).output - clean) ** 2 for x, clean, d in runs], axis=0)
    curve = squares[len(squares) // 2 :]
    return 10 * np.log10(curve[-2000:].mean()), np.count_nonzero(curve > 0.05)
