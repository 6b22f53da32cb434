"""The online bandwidth, an adaptive filter and the Kalman filter, beside the NumPy reference."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from .. import filters, reference
from .._base.validation import FloatArray
from .._streams.trackers import OnlineBandwidth
from .harness import Call, Case


def identification(n_taps: int, count: int) -> tuple[FloatArray, FloatArray]:
    """Return a white input, and a random system's noisy response with 5% impulses."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=count)
    noise = rng.normal(size=count) * np.where(rng.random(count) < 0.05, 10, 0.03)
    return x, np.convolve(x, rng.normal(size=n_taps) / np.sqrt(n_taps))[:count] + noise


def fresh_run(make: Callable[[], Any], *signals: Any) -> Call:
    """Return a call that makes a tracker or filter and runs it."""
    return lambda: make().run(*signals)


def _one_by_one(tracker: Any, samples: list[float]) -> Call:
    def call() -> None:
        update = tracker.update
        for sample in samples:
            update(sample)

    return call


def cases() -> Iterator[Case]:
    """Yield the cases."""
    x, d = identification(32, 5000)
    ours, theirs = (
        partial(make, robust=False) for make in (OnlineBandwidth, reference.OnlineBandwidth)
    )
    yield Case(
        "OnlineBandwidth, robust=False, 5,000 samples",
        fresh_run(ours, x),
        {"NumPy": partial(fresh_run, theirs, x)},
        target=50,
    )
    yield Case(
        "OnlineBandwidth, robust=False, 5,000 updates",
        _one_by_one(ours(), x.tolist()),
        {"NumPy": partial(_one_by_one, theirs(), x.tolist())},
        target=15,
    )
    fixed, textbook = (
        partial(make, 32, step=0.01, bandwidth=1.0, normalize=False)
        for make in (filters.MCC, reference.MCC)
    )
    yield Case(
        "MCC, 32 taps, fixed step, 5,000 samples",
        fresh_run(fixed, x, d),
        {"NumPy": partial(fresh_run, textbook, x, d)},
    )
    yield Case("MCC, 32 taps, 5,000 samples", fresh_run(partial(filters.MCC, 32), x, d), {})
    # A position and its velocity, of which the position is measured.
    model = np.array([[1.0, 1], [0, 1]]), np.array([[1.0, 0]]), 0.01 * np.eye(2), np.eye(1)
    kalman, plain = (
        partial(make, *model, state=np.zeros(2), covariance=np.eye(2), bandwidth=3.0)
        for make in (filters.CorrentropyKalman, reference.CorrentropyKalman)
    )
    yield Case(
        "CorrentropyKalman, fixed width, 1,000 steps",
        fresh_run(kalman, d[:1000, None]),
        {"NumPy": partial(fresh_run, plain, d[:1000, None])},
    )
