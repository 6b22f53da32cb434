"""Checks the classifier's hyperparameters, and settles those "auto" ones that need no search."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from ..._base.validation import as_choice, as_count, as_number, is_auto
from .network import ACTIVATIONS, LOSSES, SOLVERS, Job, Table

_MOST_UNITS = 2**28
_LIMITS = {"bandwidth": (1e-100, 1e100), "alpha": (0.0, 1e50), "input_noise": (0.0, 1e50)}
_UNUSED_BANDWIDTH = 2.0
_TRIAL_CUT = 3  # The search trains for a third of the epochs.
# Without it, the outputs of rare classes saturate at -1 early on and never come back.
_LEAST_SLOPE = 0.3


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


def plan_job(given: Hyperparameters, table: Table, classes: int) -> tuple[Job, int]:
    """Return the solver's job, still without a state, and the epochs of the search's trials."""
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
        batches = math.ceil(rows / batch_size)
        # Each of a unit's weights moves by about the rate, so wide layers need a lower one.
        rate = 0.02 * min(1.0, math.sqrt(64 / max([columns, *hidden])))
        usual_epochs = max(100, math.ceil(540 / batches))
    else:
        batches, rate, usual_epochs = 1, 0.1, 500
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
        least_slope=_LEAST_SLOPE if adam else 0.0,
        solver=given.solver,
        rate=rate,
        batch_size=batch_size,
        epochs=epochs,
        patience=patience,
        tol=tol,
        state=np.empty(0),
    )
    return job, math.ceil(min(epochs, usual_epochs) / _TRIAL_CUT)
