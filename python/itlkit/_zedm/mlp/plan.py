"""Checks the classifier's hyperparameters, and settles those "auto" ones that need no search."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from ..._base.validation import as_choice, as_count, as_number, is_auto
from .network import ACTIVATIONS, LOSSES, SOLVERS, Job
from .table import Table

_MOST_UNITS = 2**28
_LIMITS = {"bandwidth": (1e-100, 1e100), "alpha": (0.0, 1e50), "input_noise": (0.0, 1e50)}
_UNUSED_BANDWIDTH = 2.0
# Without it, the outputs of rare classes saturate at -1 early on and never come back.
LEAST_SLOPE = 0.3


class Hyperparameters(NamedTuple):
    """Those of the classifier's arguments that shape a job, not yet checked."""

    hidden_layer_sizes: Any
    loss: Any
    bandwidth: Any
    solver: Any
    activation: Any
    alpha: Any
    input_noise: Any
    learning_rate_init: Any
    batch_size: Any
    max_iter: Any
    tol: Any


class Pace(NamedTuple):
    """Adam's usual rate, and the epochs and the steps that a run takes at least."""

    rate: float
    run: tuple[int, int]
    trial: tuple[int, int]


# By whether the table is sparse, and whether the candidate is stiff. A stiff network soon settles.
# It overfits rare sparse columns only late, which a trial shorter than the run would not show.
_PACES = {
    (False, False): Pace(0.02, (100, 540), (34, 180)),
    (False, True): Pace(0.02, (34, 180), (11, 60)),
    (True, False): Pace(0.0375, (40, 540), (10, 150)),
    (True, True): Pace(0.00625, (10, 150), (10, 150)),
}


def fixed_settings(given: Hyperparameters) -> dict[str, float]:
    """Return the settings that the search must leave alone."""
    fixed = {
        name: as_number(getattr(given, name), name, low, high, allow_low=True)
        for name, (low, high) in _LIMITS.items()
        if not is_auto(getattr(given, name), name)
    }
    if given.solver == "adaptive_rate" and fixed.get("input_noise"):
        raise ValueError("input_noise needs solver='adam': adaptive_rate compares exact losses")
    return fixed if given.loss == "zedm" else {**fixed, "bandwidth": _UNUSED_BANDWIDTH}


def least_slope_for(table: Table, classes: int) -> float:
    """Return the share of the error that bypasses the outputs' slope: more if one class dominates.

    Nearly all outputs are then saturated by right, and would learn too slowly for their penalty.
    """
    return max(LEAST_SLOPE, 1 - table.impurity() / (1 - 1 / classes))


def plan_job(
    given: Hyperparameters, table: Table, classes: int, stiff: bool, least_slope: float
) -> tuple[Job, Job]:
    """Return the solver's job and that of a search's trial, both still without a state."""
    layers = given.hidden_layer_sizes
    hidden = [
        as_count(units, "hidden_layer_sizes", high=_MOST_UNITS)
        for units in (layers if isinstance(layers, Iterable) else [layers])
    ]
    rows, columns = table.inputs.shape
    adam = as_choice(given.solver, "solver", SOLVERS) == "adam"
    batch_size = min(max(64, rows // 32), 256)
    if not is_auto(given.batch_size, "batch_size"):
        batch_size = as_count(given.batch_size, "batch_size")
    if adam:
        is_sparse = not isinstance(table.inputs, np.ndarray)
        pace, batches = _PACES[is_sparse, stiff], math.ceil(rows / batch_size)
        # Each of a unit's weights moves by about the rate, so wide layers need a lower one.
        fan_in = max([table.inputs.nnz / rows if is_sparse else columns, 1, *hidden])
        rate = pace.rate * min(1.0, math.sqrt(64 / fan_in))
        usual_epochs, trial_epochs = (
            max(epochs, math.ceil(steps / batches)) for epochs, steps in (pace.run, pace.trial)
        )
    else:
        batches, rate, usual_epochs, trial_epochs = 1, 0.1, 500, 167
    if not is_auto(given.learning_rate_init, "learning_rate_init"):
        rate = as_number(given.learning_rate_init, "learning_rate_init")
    epochs = usual_epochs
    if not is_auto(given.max_iter, "max_iter"):
        epochs = as_count(given.max_iter, "max_iter")
    tol, patience = 0.0, epochs
    if given.tol is not None:
        tol = as_number(given.tol, "tol", allow_low=True)
        patience = max(10, math.ceil(300 / batches)) if adam else 30
    job = Job(
        inputs=table.inputs,
        labels=table.labels,
        weights=table.weights,
        sizes=(columns, *hidden, 1 if classes == 2 else classes),
        activation=as_choice(given.activation, "activation", ACTIVATIONS),
        loss=as_choice(given.loss, "loss", LOSSES),
        softmax=adam,
        least_slope=least_slope if adam else 0.0,
        solver=given.solver,
        rate=rate,
        batch_size=batch_size,
        epochs=epochs,
        patience=patience,
        tol=tol,
        state=np.empty(0),
    )
    return job, job._replace(epochs=math.ceil(trial_epochs * min(1, epochs / usual_epochs)))
