"""Distributions whose mutual information is known, after Czyż et al., "Beyond Normal".

Each task is a function that draws (x, y) from a generator and a size, and the true value.
"""

import math

import numpy as np
from scipy import special, stats


def normal(rho):
    def draw(rng, n):
        x, noise = rng.normal(size=(2, n))
        return x, rho * x + math.sqrt(1 - rho**2) * noise

    return draw, -math.log1p(-(rho**2)) / 2


def mapped(task, of_x, of_y=None):
    def draw(rng, n):
        x, y = task[0](rng, n)
        return of_x(x), (of_y or of_x)(y)

    return draw, task[1]


def additive(reach):
    def draw(rng, n):
        x = rng.random(n)
        return x, x + rng.uniform(-reach, reach, n)

    return draw, reach - math.log(2 * reach) if reach <= 0.5 else 1 / (4 * reach)


def student(degrees, columns=1):
    def draw(rng, n):
        z = rng.normal(size=(n, 2 * columns)) / np.sqrt(rng.chisquare(degrees, (n, 1)) / degrees)
        return z[:, :columns].squeeze(), z[:, columns:].squeeze()

    def term(size):
        return special.gammaln(size / 2) - size / 2 * special.digamma(size / 2)

    return draw, term(degrees) + term(degrees + 2 * columns) - 2 * term(degrees + columns)


def _of_mixture(means, deviations, shares):
    """The information that a normal value holds about the component that it came from."""
    grid, step = np.linspace(min(means) - 12, max(means) + 12, 4001, retstep=True)
    density = shares @ stats.norm.pdf(grid, np.c_[means], np.c_[deviations])
    return special.entr(density).sum() * step - shares @ stats.norm.entropy(0, deviations)


def classes(means, deviations, shares):
    means, deviations, shares = map(np.array, (means, deviations, shares))

    def draw(rng, n):
        labels = rng.choice(len(means), n, p=shares)
        return rng.normal(means[labels], deviations[labels]), labels

    return draw, _of_mixture(means, deviations, shares)


def curve(shape, noise):
    def draw(rng, n):
        x = rng.random(n)
        return x, shape(x) + noise * rng.normal(size=n)

    means = shape((np.arange(1000) + 0.5) / 1000)
    return draw, _of_mixture(means, np.full(1000, noise), np.full(1000, 1e-3))


def stepped(levels):
    def draw(rng, n):
        labels = rng.integers(levels, size=n)
        return labels + 2 * rng.random(n), labels

    return draw, math.log(levels) - (levels - 1) / levels * math.log(2)


def _of_table(joint):
    return sum(special.entr(joint.sum(k)).sum() for k in (0, 1)) - special.entr(joint).sum()


def coarsened(rho, of_x, of_y):
    """Normal values, recorded with loss. The truth comes from a fine table."""
    grid = (np.arange(2400) - 1199.5) / 200
    joint = np.exp(
        -(grid[:, None] ** 2 - 2 * rho * np.outer(grid, grid) + grid**2) / (2 - 2 * rho**2)
    )
    for record in (of_x, of_y):
        joint = np.add.reduceat(joint, np.unique(record(grid), return_index=True)[1]).T
    return mapped(normal(rho), of_x, of_y)[0], _of_table(joint / joint.sum())


def zero_together(share, rho):
    def draw(rng, n):
        return tuple(np.exp(normal(rho)[0](rng, n)) * (rng.random(n) > share))

    return draw, stats.bernoulli.entropy(share) + (1 - share) * normal(rho)[1]


def multinormal(columns, dense):
    covariance = np.full((2 * columns,) * 2, 0.5 * dense)
    for k in range(0 if dense else 2):
        covariance[k, columns + k] = covariance[columns + k, k] = 0.8
    np.fill_diagonal(covariance, 1)

    def draw(rng, n):
        return np.split(rng.multivariate_normal(np.zeros(2 * columns), covariance, n), 2, axis=1)

    own, whole = (np.linalg.slogdet(m)[1] for m in (covariance[:columns, :columns], covariance))
    return draw, own - whole / 2


def _spiral(x):
    turned = (x[:, 0] + 1j * x[:, 1]) * np.exp(1j * (x**2).sum(1) / x.shape[1])
    return np.c_[turned.real, turned.imag, x[:, 2:]]


def _half_cube(x):
    return x * np.sqrt(np.abs(x))


def _positive_part(x):
    return np.maximum(x, 0)


PAIRS = {
    "independent": normal(0),
    "normal 0.3": normal(0.3),
    "normal 0.75": normal(0.75),
    "normal 0.95": normal(0.95),
    "uniform margins": mapped(normal(0.75), special.ndtr),
    "half cube": mapped(normal(0.75), _half_cube),
    "wiggly": mapped(normal(0.75), lambda x: x + 0.4 * np.sin(x) + 0.2 * np.sin(1.7 * x + 1)),
    "bimodal": mapped(normal(0.75), lambda x: x + 2 * np.tanh(4 * x + 2)),
    "additive 0.1": additive(0.1),
    "additive 0.75": additive(0.75),
    "Student 1, asinh": mapped(student(1), np.arcsinh),
    "Student 3": student(3),
    "parabola": curve(lambda x: 4 * (x - 0.5) ** 2, 0.2),
    "sine": curve(lambda x: np.sin(6 * np.pi * x), 0.4),
    "two classes": classes([0, 1], [1, 1], [0.5, 0.5]),
    "four uneven classes": classes([0, 0, 2, 4], [1, 3, 1, 0.5], [0.5, 0.3, 0.15, 0.05]),
    "five steps": stepped(5),
    "rounded": coarsened(0.75, np.round, np.round),
    "half zeros": coarsened(0.75, _positive_part, np.exp),
    "half zeros, both": coarsened(0.5, _positive_part, _positive_part),
    "zero together": zero_together(0.4, 0.6),
    "half zeros, independent": mapped(normal(0), _positive_part),
}


def rare_levels(share, usual, rare):
    """A column of levels, with these weights in a usual class and in a rare one."""
    chances = np.array([usual, rare]) / np.c_[[sum(usual), sum(rare)]]

    def draw(rng, n):
        labels = (rng.random(n) < share).astype(int)
        return (rng.random((n, 1)) > chances.cumsum(axis=1)[labels]).sum(axis=1), labels

    return draw, _of_table(chances * np.c_[[1 - share, share]])


def rare_class(share):
    """Tasks whose second class has this share of the rows."""
    shares, counts = [1 - share, share], np.arange(20)
    tasks = {f"shift {shift}": classes([0, shift], [1, 1], shares) for shift in (0, 0.5, 1, 2, 4)}
    return tasks | {
        "wider": classes([0, 0], [1, 3], shares),
        "narrower": classes([0, 0.3], [1, 0.2], shares),
        "beside two": classes([0, 0, 2], [1, 1, 1], [0.6, 0.4 - share, share]),
        "counts": rare_levels(share, stats.poisson.pmf(counts, 2), stats.poisson.pmf(counts, 5)),
        "flag": rare_levels(share, [9, 1], [4, 6]),
        "no flag": rare_levels(share, [9, 1], [9, 1]),
    }


GROUPS = {
    "dense 2 x 2": multinormal(2, True),
    "dense 3 x 3": multinormal(3, True),
    "dense 5 x 5": multinormal(5, True),
    "two pairs 2 x 2": multinormal(2, False),
    "two pairs 3 x 3": multinormal(3, False),
    "two pairs 5 x 5": multinormal(5, False),
    "half cube 3 x 3": mapped(multinormal(3, False), _half_cube),
    "uniform margins 3 x 3": mapped(multinormal(3, False), special.ndtr),
    "spiral 3 x 3": mapped(multinormal(3, False), _spiral),
    "Student 1, 2 x 2": student(1, 2),
    "Student 2, 3 x 3": student(2, 3),
}


def _given(task, of_x, of_y, noise=1.0, columns=1):
    """The pair of a task, each moved by a function of the given columns."""

    def draw(rng, n):
        z, (x, y) = rng.normal(size=(n, columns)), task[0](rng, n)
        return of_x(z.sum(axis=1)) + noise * x, of_y(z.sum(axis=1)) + noise * y, z

    return draw, task[1]


CONDITIONAL = {
    "lines, independent": _given(normal(0), np.positive, np.positive),
    "close lines, independent": _given(normal(0), np.positive, np.positive, 0.1),
    "close curves, independent": _given(normal(0), np.square, np.square, 0.3),
    "3 given, independent": _given(normal(0), np.positive, np.sin, columns=3),
    "lines, normal 0.6": _given(normal(0.6), np.positive, np.negative),
    "curves, normal 0.6": _given(normal(0.6), np.square, np.sin),
    "3 given, normal 0.8": _given(normal(0.8), np.positive, np.tanh, columns=3),
    "lines, additive 0.1": _given(additive(0.1), np.positive, np.positive, 3),
    "curves, parabola": _given(PAIRS["parabola"], np.tanh, np.cos, 3),
}
