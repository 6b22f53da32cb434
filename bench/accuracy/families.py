"""Densities with a known formula, ways to spoil a sample of them, and the score of a width."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import stats
from scipy.optimize import minimize


class Mixture:
    """A mixture of normal densities in one column."""

    def __init__(self, shares, means, deviations):
        self.shares, self.means, self.deviations = map(np.array, (shares, means, deviations))

    def rvs(self, size, random_state):
        parts = random_state.choice(len(self.shares), size, p=self.shares)
        return random_state.normal(self.means[parts], self.deviations[parts])

    def pdf(self, x):
        return stats.norm.pdf(x[:, None], self.means, self.deviations) @ self.shares


NORMAL = stats.norm()
TWO_MODES = Mixture([0.5, 0.5], [-2, 2], [0.4, 0.4])
CLAW = Mixture([0.5] + [0.1] * 5, [0, -1, -0.5, 0, 0.5, 1], [1] + [0.1] * 5)


def as_drawn(x, rng):
    return x


def rounded(step, share=1.0):
    def spoil(x, rng):
        chosen = (rng.random(len(x)) < share).reshape((-1,) + (1,) * (x.ndim - 1))
        return np.where(chosen, np.round(x / step) * step, x)

    return spoil


def with_outlier(x, rng):
    return np.concatenate([x[1:], np.full_like(x[:1], 300)])


def doubled(x, rng):
    return np.repeat(x[: len(x) // 2], 2, axis=0)


def bootstrapped(x, rng):
    return x[rng.integers(len(x), size=len(x))]


def in_turn(*spoilers):
    def spoil(x, rng):
        for spoiler in spoilers:
            x = spoiler(x, rng)
        return x

    return spoil


def first_column(spoiler):
    return lambda x, rng: np.column_stack([spoiler(x[:, 0], rng), x[:, 1]])


@dataclass(frozen=True)
class Family:
    """Independent columns with these densities, recorded through `spoil`."""

    columns: tuple
    spoil: Callable = as_drawn

    def draw(self, rows, seed):
        rng = np.random.default_rng(seed)
        x = np.column_stack([column.rvs(size=rows, random_state=rng) for column in self.columns])
        return self.spoil(x[:, 0] if len(self.columns) == 1 else x, rng)


ELEVEN = {
    "normal": Family((NORMAL,)),
    "two modes": Family((TWO_MODES,)),
    "claw": Family((CLAW,)),
    "lognormal": Family((stats.lognorm(1),)),
    "t, 3 degrees": Family((stats.t(3),)),
    "Cauchy": Family((stats.cauchy(),)),
    "one point at 300": Family((NORMAL,), with_outlier),
    "rounded to 0.1": Family((NORMAL,), rounded(0.1)),
    "rounded to 0.5": Family((NORMAL,), rounded(0.5)),
    "every row doubled": Family((NORMAL,), doubled),
    "bootstrapped": Family((NORMAL,), bootstrapped),
}
FURTHER = {
    "Laplace": Family((stats.laplace(),)),
    "gamma, shape 3": Family((stats.gamma(3),)),
    "sharp peak": Family((Mixture([2 / 3, 1 / 3], [0, 0], [1, 0.1]),)),
    "5% at 50 times the spread": Family((Mixture([0.95, 0.05], [0, 0], [1, 50]),)),
    "30% rounded to 0.5": Family((NORMAL,), rounded(0.5, 0.3)),
    "70% rounded to 0.1": Family((NORMAL,), rounded(0.1, 0.7)),
    "to 0.1, heaped on 0.5": Family((NORMAL,), in_turn(rounded(0.5, 0.3), rounded(0.1))),
    "to 0.01, bootstrapped": Family((NORMAL,), in_turn(rounded(0.01), bootstrapped)),
    "to 0.1, bootstrapped": Family((NORMAL,), in_turn(rounded(0.1), bootstrapped)),
    "t, rounded to 0.25": Family((stats.t(3),), rounded(0.25)),
    "two modes, rounded to 0.1": Family((TWO_MODES,), rounded(0.1)),
}
TWO_COLUMNS = {
    "normal": Family((NORMAL, NORMAL)),
    "two modes by normal": Family((TWO_MODES, NORMAL)),
    "claw by normal": Family((CLAW, NORMAL)),
    "t by lognormal": Family((stats.t(3), stats.lognorm(1))),
    "one point at 300": Family((NORMAL, NORMAL), with_outlier),
    "both rounded to 0.5": Family((NORMAL, NORMAL), rounded(0.5)),
    "one rounded to 0.5": Family((NORMAL, NORMAL), first_column(rounded(0.5))),
    "one 30% rounded to 0.5": Family((NORMAL, NORMAL), first_column(rounded(0.5, 0.3))),
    "every row doubled": Family((NORMAL, NORMAL), doubled),
    "bootstrapped": Family((NORMAL, NORMAL), bootstrapped),
}


class Judge:
    """Scores widths on one sample: the integrated squared error over that of the best width.

    The error is taken in the frequency domain on a fine grid from -`reach` to `reach`, outside
    which no family has a squared error that matters.
    """

    def __init__(self, family, sample):
        rows = sample.reshape(len(sample), -1)
        self.columns = columns = rows.shape[1]
        cells, reach = (2**14, 40.96) if columns == 1 else (2**9, 10.24)
        self.spacing = 2 * reach / cells
        grid = (np.arange(cells) - cells // 2) * self.spacing
        edges = np.append(grid, reach) - self.spacing / 2
        truth = family.columns[0].pdf(grid) * self.spacing
        if columns == 2:
            truth = np.outer(truth, family.columns[1].pdf(grid) * self.spacing)
        found = np.fft.rfftn(np.histogramdd(rows, [edges] * columns)[0] / len(rows))
        truth = np.fft.rfftn(truth)
        half = np.where(np.arange(found.shape[-1]) == 0, 1, 2)
        self.own, self.shared = half * abs(found) ** 2, half * (found * truth.conj()).real
        self.constant = (half * abs(truth) ** 2).sum()
        self.frequencies = [np.fft.fftfreq(cells, self.spacing)] * (columns - 1)
        self.frequencies.append(np.fft.rfftfreq(cells, self.spacing))
        self.least = self._least_error()

    def error(self, width):
        own, shared = self.own, self.shared
        widths = np.broadcast_to(width, self.columns)
        for frequencies, entry in zip(self.frequencies, widths, strict=True):
            damping = np.exp(-2 * (np.pi * frequencies * entry) ** 2)
            own, shared = damping**2 @ own, damping @ shared
        return float(own - 2 * shared + self.constant)

    def _least_error(self):
        ladder = np.geomspace(2 * self.spacing, 2, 24 if self.columns == 1 else 8)
        starts = np.stack(np.meshgrid(*[ladder] * self.columns), -1).reshape(-1, self.columns)
        start = np.log(min(starts, key=self.error))
        found = minimize(
            lambda t: np.log(self.error(np.exp(t))),
            start,
            method="Nelder-Mead",
            options={"xatol": 0.01, "fatol": 1e-4},
        )
        self.best_width = np.exp(found.x)
        return np.exp(found.fun)

    def score(self, width):
        return self.error(width) / self.least
