"""The core's multi-layer perceptron: its training data, its parameters and its jobs."""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._base.progress import progress_bar
from ..._base.validation import FloatArray, check_finite
from ..._native import stats, zedm

Labels = NDArray[np.int64]

ACTIVATIONS = ("relu", "tanh", "logistic", "identity")
LOSSES = ("zedm", "squared_error", "cross_entropy")
SOLVERS = ("adam", "adaptive_rate")


class Table(NamedTuple):
    """Distinct labelled rows, in an order that depends on their values alone."""

    inputs: FloatArray
    labels: Labels
    weights: FloatArray  # Relative: the largest is 1.
    counts: FloatArray  # How many observations each row stands for.


class Job(NamedTuple):
    """One run of a solver, as in cpp/zedm/mlp/training.hpp. It updates `state` in place."""

    inputs: FloatArray
    labels: Labels
    weights: FloatArray
    sizes: tuple[int, ...]
    activation: str
    loss: str
    softmax: bool
    least_slope: float
    solver: str
    rate: float
    batch_size: int
    epochs: int
    patience: int
    tol: float
    state: FloatArray
    seed: int = 0
    steps: int = 0
    bandwidth: float = 1.0
    penalty: float = 0.0
    noise: float = 0.0


def merge_rows(inputs: FloatArray, labels: Labels, weights: FloatArray, threads: int) -> Table:
    """Merge repeated rows and drop those without weight."""
    found = stats.sort_rows(inputs, lead=labels, weights=weights, threads=threads)
    order, starts = found["order"], found["starts"]
    weights = weights[order]
    # A power of two rounds nothing, so weighted and repeated rows merge to the very same numbers.
    merged = np.add.reduceat(np.ldexp(weights, -math.frexp(weights.max())[1]), starts)
    counts = np.add.reduceat(stats.counts_of(weights), starts)
    return Table(found["distinct"], labels[order[starts]], merged / merged.max(), counts)


def pool_moments(old: FloatArray, new: FloatArray, share: float) -> FloatArray:
    """Return the centres and spreads of two samples together; `share` is the new one's part."""
    half_shift = new[0] / 2 - old[0] / 2
    within = np.hypot(math.sqrt(1 - share) * old[1], math.sqrt(share) * new[1])
    between = 2 * math.sqrt(share * (1 - share)) * half_shift
    return np.array([2 * (old[0] / 2 + share * half_shift), np.hypot(within, between)])


def split_layers(
    parameters: FloatArray, sizes: Sequence[int]
) -> list[tuple[FloatArray, FloatArray]]:
    """Return views of each layer's weights, shaped (inputs, units), and of its biases."""
    layers = []
    for inputs, units in pairwise(sizes):
        weights, rest = parameters[: inputs * units], parameters[inputs * units :]
        layers.append((weights.reshape(units, inputs).T, rest[:units]))
        parameters = rest[units:]
    return layers


def initial_state(sizes: Sequence[int], solver: str, seed: int) -> FloatArray:
    """Return a solver's state, whose first row holds random parameters."""
    count = sum((inputs + 1) * units for inputs, units in pairwise(sizes))
    parameters = np.random.default_rng(seed).uniform(-1.0, 1.0, count)
    if solver == "adaptive_rate":
        return 0.1 * parameters[None]
    for weights, biases in split_layers(parameters, sizes):
        glorot_limit = math.sqrt(6 / sum(weights.shape))
        weights *= glorot_limit
        biases *= glorot_limit
    # The last layer starts small, so that no row begins as a confident mistake.
    weights *= 0.3
    biases[:] = 0
    state = np.zeros((4, count))
    state[:2] = parameters
    return state


def network_scores(
    sizes: Sequence[int],
    activation: str,
    parameters: FloatArray,
    inputs: NDArray[Any],
    moments: FloatArray | None,
    threads: int,
    source: object = None,
) -> FloatArray:
    """Return the last layer's sums for float64 or float32 rows, scaled by `moments` if given.

    Errors take the columns' names from `source`.
    """
    scores = zedm.scores(sizes, activation, parameters, inputs, moments, threads)
    if scores is None:
        check_finite(inputs, "X", source)
    if scores is None or not -1e300 < scores.min() <= scores.max() < 1e300:
        raise ValueError("X is too large for this network: its outputs overflow float64")
    return scores


def run_jobs(jobs: Sequence[Job], threads: int, bar_title: str | None) -> list["zedm.Outcome"]:
    """Run the jobs, and return each one's loss curve, last rate and count of steps."""
    with progress_bar(bar_title) if bar_title else nullcontext() as progress:
        return zedm.train(tuple(jobs), threads, progress)
