"""The core's multi-layer perceptron: its training data, its parameters and its jobs."""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from itertools import pairwise
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..._base.progress import progress_bar
from ..._base.validation import FloatArray
from ..._native import zedm

Labels = NDArray[np.int64]
Sparse: TypeAlias = Any  # A scipy.sparse.csr_array.
Inputs: TypeAlias = Any  # That, or an array.

ACTIVATIONS = ("relu", "tanh", "logistic", "identity")
LOSSES = ("zedm", "squared_error", "cross_entropy")
SOLVERS = ("adam", "adaptive_rate")


class NotFiniteError(ValueError):
    """The core met a cell that is missing or infinite."""


class Job(NamedTuple):
    """One run of a solver, as in cpp/zedm/mlp/training.hpp. It updates `state` in place."""

    inputs: Inputs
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

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.inputs, np.ndarray)


def parameter_count(sizes: Sequence[int]) -> int:
    """Count the weights and biases of a network with these layers."""
    return sum((inputs + 1) * units for inputs, units in pairwise(sizes))


def split_layers(
    parameters: FloatArray, sizes: Sequence[int], by_input: bool = False
) -> list[tuple[FloatArray, FloatArray]]:
    """Return views of each layer's weights, shaped (inputs, units), and of its biases.

    A network that takes sparse rows keeps its first weights `by_input`.
    """
    layers: list[tuple[FloatArray, FloatArray]] = []
    for inputs, units in pairwise(sizes):
        weights, rest = parameters[: inputs * units], parameters[inputs * units :]
        order: Literal["C", "F"] = "C" if by_input and not layers else "F"
        layers.append((weights.reshape((inputs, units), order=order), rest[:units]))
        parameters = rest[units:]
    return layers


def with_more_inputs(
    state: FloatArray, sizes: Sequence[int], by_input: bool, places: Labels, inputs: int
) -> FloatArray:
    """Return a copy of the state for that many inputs. The old ones go to `places`."""
    if inputs == sizes[0]:
        return state.copy()
    wider = (inputs, *sizes[1:])
    grown = np.zeros((len(state), parameter_count(wider)))
    for old, new in zip(state, grown, strict=True):
        first, _ = split_layers(new, wider, by_input)[0]
        first[places] = split_layers(old, sizes, by_input)[0][0]
        new[inputs * sizes[1] :] = old[sizes[0] * sizes[1] :]
    if by_input:  # Adagrad's sums, one for each input, stand in for the weights' last moment.
        grown[-1, : inputs * sizes[1]] = 0
        grown[-1, places] = state[-1, : sizes[0]]
    return grown


def initial_parameters(sizes: Sequence[int], solver: str, seed: int) -> FloatArray:
    """Return random weights and biases."""
    count = parameter_count(sizes)
    parameters = np.random.default_rng(seed).uniform(-1.0, 1.0, count)
    if solver == "adaptive_rate":
        return 0.1 * parameters
    for weights, biases in split_layers(parameters, sizes):
        glorot_limit = math.sqrt(6 / sum(weights.shape))
        weights *= glorot_limit
        biases *= glorot_limit
    # The last layer starts small, so that no row begins as a confident mistake.
    weights *= 0.3
    biases[:] = 0
    return parameters


def initial_state(parameters: FloatArray, solver: str) -> FloatArray:
    """Return a solver's state, whose first row holds the parameters."""
    # Adam's moments start at zero, and a sparse network's mostly stay so, in untouched memory.
    state = np.zeros((4 if solver == "adam" else 1, len(parameters)))
    state[:2] = parameters
    return state


def network_scores(
    sizes: Sequence[int],
    activation: str,
    parameters: FloatArray,
    inputs: Inputs,
    moments: FloatArray | None,
    threads: int,
) -> FloatArray:
    """Return the last layer's sums for sparse rows, or for dense ones scaled by `moments`.

    Dense rows are float64 or float32, and raise NotFiniteError unless they are finite.
    """
    if isinstance(inputs, np.ndarray):
        scores = zedm.scores(sizes, activation, parameters, inputs, moments, threads)
    else:
        scores = zedm.sparse_scores(sizes, activation, parameters, inputs, threads)
    if scores is None:
        raise NotFiniteError
    if np.count_nonzero(np.abs(scores) < 1e300) < scores.size:
        raise ValueError("X is too large for this network: its outputs overflow float64")
    return scores


def as_single(scores: FloatArray) -> NDArray[np.float32]:
    """Return scores in the type that is kept for every training row."""
    most = np.finfo(np.float32).max
    return np.clip(scores, -most, most).astype(np.float32)


def run_jobs(jobs: Sequence[Job], threads: int, bar_title: str | None) -> list["zedm.Outcome"]:
    """Run the jobs, and return each one's loss curve, last rate and count of steps."""
    with progress_bar(bar_title) if bar_title else nullcontext() as progress:
        return zedm.train(tuple(jobs), threads, progress)
