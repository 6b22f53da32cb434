"""Bandwidth selection by leave-one-out likelihood."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._bounds import as_bounds, check_within
from ._cluster import gathered
from ._fit import BandwidthFit
from ._options import as_options, reporting
from ._rows import weighted_rows
from ._validation import (
    FloatArray,
    as_choice,
    as_count,
    as_flag,
    as_matrix,
    as_number,
    column_label,
)
from ._width import as_result, as_width

SHAPES = ("scalar", "diagonal", "full")  # In the order of their arrays' ranks.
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


def _as_start(init: ArrayLike, columns: int, rank: int) -> FloatArray:
    start = as_width(init, columns, "init")
    if columns == 1:
        return start.reshape((1,) * rank)
    if start.ndim > rank:
        raise ValueError(f"init has shape {start.shape}, too many values for {SHAPES[rank]!r}")
    if start.ndim == rank:
        return start
    return start * (np.ones(columns) if rank == 1 else np.eye(columns))


def select_bandwidth(
    X: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    shape: str = "diagonal",
    robust: bool = True,
    solver: str = "newton",
    init: ArrayLike | None = None,
    tol: float = 1e-8,
    max_iter: int | None = None,
    bounds: object = None,
    nan_policy: str = "raise",
    method: str = "auto",
    rtol: float = 1e-10,
    n_threads: int | None = None,
    progress: bool = False,
) -> BandwidthFit:
    """Find the kernel width that maximises the leave-one-out likelihood (eq. 6).

    By default it is guarded against what misleads that criterion on real data: rounding, repeated
    rows, heaps, atoms, outliers, heavy tails and local maxima. The result says which guards acted.

    Parameters
    ----------
    X : array of shape (n,) or (n, d)
        A Dask array is gathered here, and its blocks of pairs go to the current cluster.
    weights : array of shape (n,), optional
        Non-negative. With ``robust=True``, whole numbers are counts of repeated rows.
    shape : {"diagonal", "scalar", "full"}
        One width per column, one for all, or a matrix.
    robust : bool
        False climbs eq. 6 as it is printed. Where no guard has anything to do, both agree.
    solver : {"newton", "fixed_point"}
        Safeguarded Newton steps (quasi-Newton above five widths), or eq. 10 as printed, which
        needs hundreds of passes.
    init : float or array, optional
        Where the climb starts. By default, a rule of thumb. With ``robust=True`` the result is
        still the best maximum found, which may not be the one above `init`.
    tol : float
        The relative change of the width at which to stop.
    max_iter : int, optional
        The most passes over the pairs in one climb: by default 500, or 100,000 for the fixed point.
    bounds : (low, high), or one such pair per column, optional
        The limits of the data, with None for an open end. The width is then chosen for the
        estimate that is reflected at them, as `KernelDensity` makes it.
    nan_policy : {"raise", "omit"}
        What to do with rows that hold a missing or infinite value.
    method, rtol, n_threads, progress
        As for `kernel_sum`.

    Examples
    --------
    >>> round(itl.select_bandwidth([0.0, 1.0], robust=False).bandwidth, 6)
    1.0
    >>> heights = np.random.default_rng(0).normal(170, 8, 500).round()
    >>> fit = itl.select_bandwidth(np.append(heights, -999))
    >>> fit.step, fit.n_set_aside > 0, 1 < fit.bandwidth < 4
    (1.0, True, True)
    """
    return _select(dict(locals()), (), X)[0]


def select_with_curve(
    X: ArrayLike, multiples: Sequence[float], *, named_as: object = None, **arguments: Any
) -> tuple[BandwidthFit, list[float]]:
    """Run `select_bandwidth`, and also return its criterion at `multiples` of the result.

    Errors take the columns' names from `named_as`, or from X.
    """
    defaults = select_bandwidth.__kwdefaults__ or {}
    if unknown := arguments.keys() - defaults.keys():
        raise TypeError(f"select_bandwidth has no argument {min(unknown)!r}")
    return _select(
        {**defaults, **arguments, "X": X}, multiples, X if named_as is None else named_as
    )


def _select(
    given: dict[str, Any], multiples: Sequence[float], named_as: object
) -> tuple[BandwidthFit, list[float]]:
    """`given` holds every argument of `select_bandwidth`."""
    options = as_options(given["method"], given["rtol"], given["n_threads"])
    options, (X, weights) = gathered(options, given["X"], given["weights"])
    rank = SHAPES.index(as_choice(given["shape"], "shape", SHAPES))
    robust = as_flag(given["robust"], "robust")
    solver = as_choice(given["solver"], "solver", _MAX_ITER)
    tol = as_number(given["tol"], "tol", allow_low=True)
    init, limit = given["init"], given["max_iter"]
    max_iter = _MAX_ITER[solver] if limit is None else as_count(limit, "max_iter")
    rows, masses = weighted_rows(X, weights, given["nan_policy"])
    columns = as_matrix(rows).shape[1]
    ends = as_bounds(given["bounds"], columns)
    if ends is not None:
        check_within(as_matrix(rows), ends, named_as)
    core_rank = rank if columns > 1 else 0
    start = None if init is None else _as_start(init, columns, core_rank)
    climb = (solver == "fixed_point", tol, max_iter)
    try:
        with reporting(options, given["progress"], "select_bandwidth") as options:
            found = _native.bandwidth.select(
                rows, masses, core_rank, robust, start, ends, *climb, multiples, options
            )
    except _native.bandwidth.Degenerate as error:
        cause, column = error.args
        raise degenerate_error(cause, column, named_as) from None
    history, value, n_iter, converged, passes, merged, set_aside, reports, curve = found
    if not converged:
        message = f"select_bandwidth did not converge in {n_iter} passes; raise max_iter or tol"
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
    guards: Any = reports[0]
    if rows.ndim == 2:
        history = history.reshape((-1,) + (columns,) * rank)
        *numbers, all_atoms = zip(*reports, strict=True)
        guards = (*np.array(numbers), all_atoms)
    outcome = (as_result(history[-1].copy()), value, n_iter, converged, history, passes)
    step, heap_step, lowest, atoms = guards
    return BandwidthFit(
        *outcome, step, heap_step, lowest, atoms, int(merged), int(set_aside)
    ), curve


def degenerate_error(cause: str, column: int, source: object) -> ValueError:
    """Word the reason why no width fits the data."""
    label = column_label(source, column) if column >= 0 else "every column"
    return ValueError(_DEGENERATE[cause].format(column=label))
