"""Nonlinear systems for bench/accuracy/kernel_filter.py. Each gives rows and their true output."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.signal import lfilter
from scipy.spatial.distance import cdist


def rows_of(x, n_taps):
    return sliding_window_view(x, n_taps)[:, ::-1]


def static(function, n_inputs, draw="normal"):
    def make(rng, count):
        shape = count, n_inputs
        x = rng.uniform(-2, 2, shape) if draw == "uniform" else getattr(rng, draw)(size=shape)
        return x, function(x, rng)

    return make


def ridge(x, rng):
    direction = rng.normal(size=x.shape[1])
    return x @ direction / np.linalg.norm(direction)


def bumps(x, rng):
    """A smooth surface with no preferred direction."""
    centres = rng.normal(size=(100, x.shape[1]))
    return np.exp(-cdist(x, centres, "sqeuclidean") / x.shape[1]) @ rng.normal(size=100)


def friedman(x, _):
    u = x.T / 4 + 0.5
    return 10 * np.sin(np.pi * u[0] * u[1]) + 20 * (u[2] - 0.5) ** 2 + 10 * u[3] + 5 * u[4]


def mackey_glass_series(rng, count):
    """Delay 30, sampled every 6 units of time."""
    z = list(1.2 + 0.1 * rng.normal(size=61))
    for _ in range(12 * (count + 100)):
        z.append(z[-1] + 0.5 * (0.2 * z[-61] / (1 + z[-61] ** 10) - 0.1 * z[-1]))
    return np.array(z[::12][-count:])


def mackey_glass(rng, count):
    z = mackey_glass_series(rng, count + 7)
    return rows_of(z[:-1], 7), z[7:]


def loudspeaker(n_taps, saturates_first, colour=0.0):
    def make(rng, count):
        x = lfilter([(1 - colour**2) ** 0.5], [1, -colour], rng.normal(size=count + n_taps - 1))
        rows, path = rows_of(x, n_taps), rng.normal(size=n_taps) * 0.7 ** np.arange(n_taps)
        path /= np.linalg.norm(path)
        return rows, np.tanh(1.5 * rows) @ path if saturates_first else np.tanh(1.5 * rows @ path)

    return make


SYSTEMS = {
    "sin 3x": static(lambda x, _: np.sin(3 * x[:, 0]), 1),
    "sinc": static(lambda x, _: np.sinc(2 * x[:, 0]), 1, "uniform"),
    "abs": static(lambda x, _: np.abs(x[:, 0]), 1),
    "sin × cos, 2": static(lambda x, _: np.sin(2 * x[:, 0]) * np.cos(2 * x[:, 1]), 2),
    "bumps, 2": static(bumps, 2),
    "product, 3": static(lambda x, _: x[:, 0] * x[:, 1] + np.sin(2 * x[:, 2]), 3),
    "bumps, 4": static(bumps, 4),
    "sum of sines, 4": static(lambda x, _: np.sin(1.5 * x).sum(axis=1), 4, "uniform"),
    "Friedman, 5": static(friedman, 5, "uniform"),
    "sine of a sum, 8": static(lambda x, rng: np.sin(2 * ridge(x, rng)), 8),
    "norm, 8": static(lambda x, _: np.linalg.norm(x, axis=1), 8),
    "sum of tanh, 8": static(lambda x, _: np.tanh(x).sum(axis=1), 8),
    "bumps, 8": static(bumps, 8),
    "Mackey-Glass, 7": mackey_glass,
    "loudspeaker, 4": loudspeaker(4, True),
    "loudspeaker, 8": loudspeaker(8, True, 0.7),
    "microphone, 8": loudspeaker(8, False),
}
