"""Bandwidth selection by leave-one-out likelihood."""

import warnings
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._options import as_options, reporting
from ._rows import weighted_rows
from ._validation import FloatArray, as_choice, as_count, as_matrix, as_number, column_label
from ._width import as_result, as_width

_SHAPES = ("scalar", "diagonal", "full")  # In the order of their arrays' ranks.
_MAX_ITER = {"newton": 500, "fixed_point": 100_000}

_CURE = "so the likelihood grows without bound as the width goes to 0; use robust=True"
_DEGENERATE = {
    "constant": "X has no spread: {column} is constant",
    "singular": (
        "the data are singular, so no full width fits them: {column} is a linear function of "
        "the columns before it; use shape='diagonal' or 'scalar'"
    ),
    "twin rows": "every row of X has a twin (the width of {column} collapses), " + _CURE,
    "twin values": "every value of {column} has a twin, " + _CURE,
    "layers": (
        "every row has a twin in a linear combination of {column} and the columns before it, "
        + _CURE
    ),
}


class ConvergenceWarning(UserWarning):
    """A solver stopped at its limit of iterations."""


@dataclass(frozen=True, eq=False)
class BandwidthFit:
    """The result of `select_bandwidth`.

    Attributes
    ----------
    bandwidth : float, or array of shape (d,) or (d, d)
        The kernel's standard deviation, one per column, or the lower Cholesky factor of its
        covariance.
    log_likelihood : float
        The criterion at that width.
    n_iter : int
        Passes over the pairs.
    converged : bool
    history : array
        The starting width, then each one that the solver moved to, along the first axis.
    """

    bandwidth: float | FloatArray
    log_likelihood: float
    n_iter: int
    converged: bool
    history: FloatArray = field(repr=False)


def _as_start(init: ArrayLike, columns: int, rank: int) -> FloatArray:
    start = as_width(init, columns, "init")
    if columns == 1:
        return start.reshape((1,) * rank)
    if start.ndim > rank:
        raise ValueError(f"init has shape {start.shape}, too many values for {_SHAPES[rank]!r}")
    if start.ndim == rank:
        return start
    return start * (np.ones(columns) if rank == 1 else np.eye(columns))


def select_bandwidth(
    X: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    shape: str = "diagonal",
    robust: bool = False,
    solver: str = "newton",
    init: ArrayLike | None = None,
    tol: float = 1e-8,
    max_iter: int | None = None,
    nan_policy: str = "raise",
    method: str = "auto",
    rtol: float = 1e-10,
    n_threads: int | None = None,
    progress: bool = False,
) -> BandwidthFit:
    """Find the kernel width that maximises the leave-one-out likelihood (eq. 6).

    Parameters
    ----------
    X : array of shape (n,) or (n, d)
    weights : array of shape (n,), optional
        Non-negative.
    shape : {"diagonal", "scalar", "full"}
        One width per column, one for all, or a matrix.
    solver : {"newton", "fixed_point"}
        Safeguarded Newton steps (quasi-Newton above five widths), or eq. 10 as printed, which
        needs hundreds of passes.
    init : float or array, optional
        Where the climb starts. By default, a rule of thumb.
    tol : float
        The relative change of the width at which to stop.
    max_iter : int, optional
        The most passes over the pairs: by default 500, or 100,000 for the fixed point.
    nan_policy : {"raise", "omit"}
        What to do with rows that hold a missing or infinite value.
    method, rtol, n_threads, progress
        As for `kernel_sum`.

    Examples
    --------
    >>> round(itl.select_bandwidth([0.0, 1.0], robust=False).bandwidth, 6)
    1.0
    """
    options = as_options(method, rtol, n_threads)
    rank = _SHAPES.index(as_choice(shape, "shape", _SHAPES))
    solver = as_choice(solver, "solver", _MAX_ITER)
    tol = as_number(tol, "tol", allow_low=True)
    max_iter = _MAX_ITER[solver] if max_iter is None else as_count(max_iter, "max_iter")
    rows, masses = weighted_rows(X, weights, nan_policy)
    columns = as_matrix(rows).shape[1]
    core_rank = rank if columns > 1 else 0
    start = None if init is None else _as_start(init, columns, core_rank)
    try:
        with reporting(options, progress, "select_bandwidth") as options:
            history, value, passes, converged = _native.bandwidth.select(
                rows, masses, core_rank, start, solver == "fixed_point", tol, max_iter, options
            )
    except _native.bandwidth.Degenerate as error:
        cause, column = error.args
        label = column_label(X, column) if column >= 0 else "every column"
        raise ValueError(_DEGENERATE[cause].format(column=label)) from None
    if not converged:
        message = f"select_bandwidth did not converge in {passes} passes; raise max_iter or tol"
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    if rows.ndim == 2:
        history = history.reshape((-1,) + (columns,) * rank)
    return BandwidthFit(as_result(history[-1].copy()), value, passes, converged, history)
