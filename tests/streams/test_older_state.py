"""Self-tuning filters of version 3 and Kalman filters of version 1 load, and carry on."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

from itlkit.filters import LMS, CorrentropyKalman

SAVED = Path(__file__).parents[1] / "saved" / "v3"
AT = 20_000  # The samples that each filter had seen.


def load(name):
    return pickle.loads((SAVED / f"{name}.pickle").read_bytes())


def problem(name):
    """Return the input, the clean output and the noise, by formulas that NumPy cannot change."""
    n = np.arange(AT + 500.0)
    a, b, c, noise = (np.sin(rate * n**2) for rate in (0.37, 0.53, 0.71, 0.11))
    x, clean = {
        "lms_on_offset": (a + 3, np.convolve(a + 3, [0.5, -0.3])[:-1]),
        "mcc_complex_channels": (np.c_[a + 1j * b, c], a + 1j * b - 0.5j * c),
        "mee_table": (np.c_[a, 10 * b, c], a + b - c),
    }[name]
    return x, clean, 0.05 * noise


def readings():
    """Two sensors, with a gap from step 20 and a jump at step 50."""
    n = np.arange(80.0)
    z = (0.1 * n + 80 * (n >= 50))[:, None] + np.sin(np.outer(n**2, [0.37, 0.53]))
    z[20:35] = np.nan
    return z


def tracker():
    return CorrentropyKalman([[1, 1], [0, 1]], [[1, 0], [1, 0]], [0.01, 0.001], 1)


@pytest.mark.parametrize("name", ["lms_on_offset", "mcc_complex_channels", "mee_table"])
def test_a_settled_filter_keeps_its_weights_and_stays_settled(name):
    (saved, weights), (x, clean, noise) = load(name), problem(name)
    assert_array_equal(saved.weights, weights)
    output = saved.run(x[AT:], (clean + noise)[AT:]).output
    assert np.sqrt(np.mean(np.abs(output - clean[AT:]) ** 2)) < 0.002


def test_an_unused_filter_loads_as_a_new_one():
    assert_equal(load("lms_unused")._core.save(), LMS(2)._core.save())


@pytest.mark.parametrize(("name", "at"), [("kalman_in_gap", 30), ("kalman_in_jump", 53)])
def test_a_kalman_filter_carries_on(name, at):
    z = readings()
    assert_allclose(load(name).run(z[at:]).state, tracker().run(z).state[at:], 1e-6, 1e-6)
