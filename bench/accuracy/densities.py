"""Known densities in one column, the peers that estimate them, and the error of an estimate."""

import contextlib
import io
import zlib

import numpy as np
from scipy import stats

from bench.accuracy.families import CLAW, Mixture


def _mixture(*parts):
    """From (share, mean, deviation) triples."""
    return Mixture(*zip(*parts, strict=True))


_WIDE_PAIR = [(0.49, -1, 2 / 3), (0.49, 1, 2 / 3)]
MARRON_WAND = {
    "normal": _mixture((1, 0, 1)),
    "skewed": _mixture((0.2, 0, 1), (0.2, 0.5, 2 / 3), (0.6, 13 / 12, 5 / 9)),
    "strongly skewed": _mixture(*[(1 / 8, 3 * ((2 / 3) ** k - 1), (2 / 3) ** k) for k in range(8)]),
    "kurtotic": _mixture((2 / 3, 0, 1), (1 / 3, 0, 0.1)),
    "outlier": _mixture((0.1, 0, 1), (0.9, 0, 0.1)),
    "bimodal": _mixture((0.5, -1, 2 / 3), (0.5, 1, 2 / 3)),
    "separated": _mixture((0.5, -1.5, 0.5), (0.5, 1.5, 0.5)),
    "skewed bimodal": _mixture((0.75, 0, 1), (0.25, 1.5, 1 / 3)),
    "trimodal": _mixture((0.45, -1.2, 0.6), (0.45, 1.2, 0.6), (0.1, 0, 0.25)),
    "claw": CLAW,
    "double claw": _mixture(*_WIDE_PAIR, *[(1 / 350, (k - 3) / 2, 0.01) for k in range(7)]),
    "asymmetric claw": _mixture(
        (0.5, 0, 1), *[(2 ** (1 - k) / 31, k + 0.5, 2.0**-k / 10) for k in range(-2, 3)]
    ),
    "asymmetric double claw": _mixture(
        *[(0.46, centre, 2 / 3) for centre in (-1, 1)],
        *[(1 / 300, -k / 2, 0.01) for k in (1, 2, 3)],
        *[(7 / 300, k / 2, 0.07) for k in (1, 2, 3)],
    ),
    "smooth comb": _mixture(
        *[(2 ** (5 - k) / 63, (65 - 96 / 2**k) / 21, 32 / 63 / 2**k) for k in range(6)]
    ),
    "discrete comb": _mixture(
        *[(2 / 7, (12 * k - 15) / 7, 2 / 7) for k in range(3)],
        *[(1 / 21, 2 * k / 7, 1 / 21) for k in (8, 9, 10)],
    ),
}
EDGES_AND_TAILS = {
    "uniform": stats.uniform(),
    "exponential": stats.expon(),
    "half normal": stats.halfnorm(),
    "Pareto": stats.pareto(2),
    "beta(2, 5)": stats.beta(2, 5),
    "lognormal": stats.lognorm(1),
    "t, 3 degrees": stats.t(3),
    "Cauchy": stats.cauchy(),
}
INNER_EDGES = {
    name: stats.rv_histogram((heights, range(4)))
    for name, heights in {"gap": (1, 0, 1), "step": (3, 1, 1), "plateau": (1, 4, 1)}.items()
}
# These set no constant.
UNSEEN = {
    "Laplace": stats.laplace(),
    "logistic": stats.logistic(),
    "Gumbel": stats.gumbel_r(),
    "gamma(3)": stats.gamma(3),
    "Weibull(1.5)": stats.weibull_min(1.5),
    "triangular": stats.triang(0.3),
    "semicircle": stats.semicircular(),
    "trapezoid": stats.trapezoid(0.2, 0.7),
    "log-logistic": stats.fisk(3),
    "beta(1, 3)": stats.beta(1, 3),
}


def draw(name, density, rows, seed):
    rng = np.random.default_rng([zlib.crc32(name.encode()), rows, seed])
    return density.rvs(size=rows, random_state=rng)


class SquaredError:
    """The integrated squared error, on a grid that is fine wherever the density has mass."""

    def __init__(self, density):
        marks = np.quantile(draw("grid", density, 200_000, 0), np.linspace(0, 1, 3001))
        low, high = marks[[30, -31]]
        edges = np.union1d(marks, np.linspace(2 * low - high, 2 * high - low, 4000))
        self.grid, self.spacing = (edges[1:] + edges[:-1]) / 2, np.diff(edges)
        self.truth = density.pdf(self.grid)

    def __call__(self, estimate):
        return float((np.nan_to_num(estimate(self.grid)) - self.truth) ** 2 @ self.spacing)


def _interpolated(grid, heights):
    return lambda x: np.interp(x, grid, heights / np.trapezoid(heights, grid), 0, 0)


def getdist(x):
    from getdist import MCSamples

    with contextlib.redirect_stdout(io.StringIO()):
        found = MCSamples(samples=x, names=["x"]).get1DDensity("x")
    return _interpolated(found.x, found.P)


def kde1d(x):
    from pyvinecopulib.core import Kde1d

    estimate = Kde1d()
    estimate.fit(x)
    return estimate.pdf


def arviz(x, adaptive=False):
    from arviz import kde

    return _interpolated(*kde(x, adaptive=adaptive))


PEERS = {
    "getdist": getdist,
    "kde1d": kde1d,
    "ArviZ": arviz,
    "ArviZ, adaptive": lambda x: arviz(x, adaptive=True),
}
