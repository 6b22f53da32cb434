"""Test functions of several columns, for the smoother's band."""

import zlib

import numpy as np
from scipy.special import expit

QUERIES = 500


def uniform(rng, n, d):
    return rng.random((n, d))


def normal(rng, n, d):
    return rng.normal(0.5, 0.2, (n, d))


def correlated(rng, n, d):
    return 0.5 + 0.14 * (rng.normal(size=(n, d)) + rng.normal(size=(n, 1)))


def skewed(rng, n, d):
    return rng.beta(1.5, 4, (n, d))


def with_levels(rng, n, d):
    """The last column holds the codes of four levels."""
    return np.c_[rng.random((n, d - 1)), rng.choice(4, n, p=[0.4, 0.3, 0.2, 0.1])]


def franke(a, b):
    a, b = 9 * a, 9 * b
    return (
        0.75 * np.exp(-((a - 2) ** 2 + (b - 2) ** 2) / 4)
        + 0.75 * np.exp(-((a + 1) ** 2) / 49 - (b + 1) / 10)
        + 0.5 * np.exp(-((a - 7) ** 2 + (b - 3) ** 2) / 4)
        - 0.2 * np.exp(-((a - 4) ** 2) - (b - 7) ** 2)
    )


def friedman(a, b, c, d, e, *_):
    return 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e


def ishigami(*columns):
    a, b, c = np.pi * (2 * np.array(columns) - 1)
    return np.sin(a) * (1 + 0.1 * c**4) + 7 * np.sin(b) ** 2


def bump(*columns):
    return np.exp(-10 * sum((x - 0.5) ** 2 for x in columns))


# The function of the columns, their number and their distribution. The standard errors were
# designed on the first group alone.
SURFACES = {
    "tuning": {
        "plane": (lambda a, b, c: a + 2 * b - c, 3, uniform),
        "waves": (lambda a, b: np.sin(6 * a) * np.cos(5 * b), 2, uniform),
        "bump": (bump, 3, uniform),
        "sum": (lambda a, b, c: np.sin(6 * a) + 4 * (b - 0.5) ** 2 + c, 3, normal),
        "product": (lambda a, b, c, d: a * b + np.sin(4 * c * d), 4, uniform),
        "two of six": (lambda a, b, *_: np.sin(5 * a) + 3 * b**2, 6, uniform),
        "kink": (lambda a, b: np.abs(a - b), 2, skewed),
        "squares": (lambda *x: sum((c - 0.4) ** 2 for c in x), 6, correlated),
        "shifted levels": (lambda a, k: np.sin(6 * a) + k / 2, 2, with_levels),
    },
    "held out": {
        "Franke": (franke, 2, uniform),
        "ripple": (lambda a, b: np.cos(12 * np.hypot(a - 0.5, b - 0.5)), 2, normal),
        "cliff": (lambda a, b: expit(25 * (a + b - 1)), 2, uniform),
        "roots": (lambda a, b, c: np.sqrt(a * b) + np.log(0.1 + c) / 4, 3, skewed),
        "Ishigami": (ishigami, 3, uniform),
        "saddle": (lambda a, b, c, d: 4 * (a - 0.5) * (b - 0.5) + np.tanh(3 * c), 4, correlated),
        "Friedman": (friedman, 5, uniform),
        "Friedman, five idle columns": (friedman, 10, uniform),
        "a curve for each level": (lambda a, b, k: np.sin(3 * a + k) + b * k / 3, 3, with_levels),
    },
}


def sample_surface(surface, name, n, seed):
    """Return X, y, fresh rows, the function there, and the columns of levels.

    The noise is 0.2 of the function's deviation for even seeds, and 0.6 for odd ones.
    """
    function, d, design = surface
    rng = np.random.default_rng([zlib.crc32(name.encode()), n, seed])
    X, queries = design(rng, n, d), design(rng, QUERIES, d)
    truth = function(*queries.T)
    y = function(*X.T) + (0.6 if seed % 2 else 0.2) * truth.std() * rng.normal(size=n)
    return X, y, queries, truth, [d - 1] * (design is with_levels)
