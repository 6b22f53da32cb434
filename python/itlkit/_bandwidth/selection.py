"""Bandwidth selection by leave-one-out likelihood."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._base.cluster import gathered
from .._base.columns import Columns
from .._base.convergence import warn_unconverged
from .._base.options import as_options, reporting
from .._base.public import public
from .._base.validation import (
    FloatArray,
    as_choice,
    as_count,
    as_flag,
    as_number,
)
from .._engine.width import as_result, as_width
from .._native import bandwidth
from .._reflection.bounds import as_bounds, check_within
from .degenerate import degenerate_error
from .result import BandwidthFit
from .samples import weighted_rows

SHAPES = ("scalar", "diagonal", "full")  # In the order of their arrays' ranks.
_MAX_ITER = {"newton": 500, "fixed_point": 100_000}


@dataclass
class Request:
    """The keyword arguments of `select_bandwidth`, not yet checked, with their defaults."""

    weights: ArrayLike | None = None
    shape: str = "diagonal"
    robust: bool = True
    solver: str = "newton"
    init: ArrayLike | None = None
    tol: float = 1e-8
    max_iter: int | None = None
    bounds: object = None
    resolution: object = None
    nan_policy: str = "raise"
    method: str = "auto"
    rtol: float = 1e-10
    n_threads: int | None = None
    progress: bool = False


def _as_start(init: ArrayLike, described: Columns, rank: int) -> FloatArray:
    start, columns = as_width(init, described, "init"), described.width
    if columns == 1:
        return start.reshape((1,) * rank)
    if start.ndim > rank:
        raise ValueError(f"init has shape {start.shape}, too many values for {SHAPES[rank]!r}")
    if start.ndim == rank:
        return start
    return start * (np.ones(columns) if rank == 1 else np.eye(columns))


def _as_resolutions(resolution: object, described: Columns, robust: bool) -> list[float | None]:
    if resolution is None:
        return []
    if not robust:
        raise ValueError("resolution needs robust=True: the plain criterion ignores rounding")
    steps, columns = np.array(described.widths(resolution, "resolution"), object), described.width
    if steps.shape not in ((), (columns,)):
        raise ValueError(
            f"resolution must be a number, or one for each of the {columns} column(s); "
            f"got {resolution!r}"
        )
    return [
        None if step is None else as_number(step, "resolution", high=1e299, allow_low=True)
        for step in np.broadcast_to(steps, columns)
    ]


@public()
def select_bandwidth(
    X: Any,
    *,
    weights: ArrayLike | None = Request.weights,
    shape: str = Request.shape,
    robust: bool = Request.robust,
    solver: str = Request.solver,
    init: ArrayLike | None = Request.init,
    tol: float = Request.tol,
    max_iter: int | None = Request.max_iter,
    bounds: object = Request.bounds,
    resolution: object = Request.resolution,
    nan_policy: str = Request.nan_policy,
    method: str = Request.method,
    rtol: float = Request.rtol,
    n_threads: int | None = Request.n_threads,
    progress: bool = Request.progress,
) -> BandwidthFit:
    """Find the bandwidth at which kernels on the other rows predict each row best.

    It maximises the leave-one-out likelihood, `loo_log_likelihood`. By default that is corrected
    for what misleads it on real data: rounding, repeated rows, heaps on round numbers, values with
    a mass of their own, outliers, heavy tails and local maxima. The result says what was found.
    Below 200 rows the likelihood is flat, and the width is drawn towards a rule of thumb.

    Parameters
    ----------
    X : array or frame of shape (n,) or (n, d)
        Dates and durations count in days.
        A Dask array is gathered here, and its blocks of pairs go to the current cluster.
    weights : array of shape (n,), optional
        Non-negative. With ``robust=True``, whole numbers are counts of repeated rows.
    shape : {"diagonal", "scalar", "full"}
        One width per column, one for all, or a matrix.
    robust : bool
        False maximises the plain likelihood. On 200 clean rows or more, both agree.
    solver : {"newton", "fixed_point"}
        Safeguarded Newton steps (quasi-Newton above three widths), or `fixed_point_step`, which
        needs hundreds of passes.
    init : float or array, optional
        Where the search starts. By default, a rule of thumb. With ``robust=True`` the result is
        still the best maximum found, which may not be the one above `init`.
    tol : float
        The relative change of the width at which to stop.
    max_iter : int, optional
        The most passes over the pairs in one search: by default 500, or 100,000 for "fixed_point".
    bounds : (low, high), or one such pair per column, optional
        The limits of the data, with None for an open end. The width is then chosen for the
        estimate that is reflected at them, as `KernelDensity` makes it.
    resolution : float, or one per column, optional
        The step to which the values were recorded, in place of the one that would be read from
        them. 0 says that a column was not rounded, and None that its step is not known.
    nan_policy : {"raise", "omit"}
        "omit" drops each row that has a missing or infinite cell.
    method, rtol, n_threads, progress
        As for `kernel_sum`.

    Returns
    -------
    BandwidthFit
        The width is its ``bandwidth``.

    Examples
    --------
    >>> round(itl.select_bandwidth([0.0, 1.0], robust=False).bandwidth, 6)
    1.0
    >>> heights = np.random.default_rng(0).normal(170, 8, 500).round()
    >>> fit = itl.select_bandwidth(np.append(heights, -999))
    >>> fit.step, fit.n_set_aside > 0, 1 < fit.bandwidth < 4
    (1.0, True, True)
    """
    request = Request(
        weights=weights,
        shape=shape,
        robust=robust,
        solver=solver,
        init=init,
        tol=tol,
        max_iter=max_iter,
        bounds=bounds,
        resolution=resolution,
        nan_policy=nan_policy,
        method=method,
        rtol=rtol,
        n_threads=n_threads,
        progress=progress,
    )
    return run_selection(X, request).fit


class Selection(NamedTuple):
    fit: BandwidthFit
    curve: list[float]  # The criterion at multiples of the result.


def run_selection(
    X: Any,
    request: Request,
    *,
    multiples: Sequence[float] = (),
    steadied: bool = True,
) -> Selection:
    """Do the work of `select_bandwidth`.

    An entropy needs the likelihood's own maximum, and so is not `steadied` by a rule of thumb.
    """
    options = as_options(request.method, request.rtol, request.n_threads)
    options, (X, weights) = gathered(options, X, request.weights)
    rank = SHAPES.index(as_choice(request.shape, "shape", SHAPES))
    solver = as_choice(request.solver, "solver", _MAX_ITER)
    max_iter = _MAX_ITER[solver] if request.max_iter is None else request.max_iter
    table, rows, masses = weighted_rows(X, weights, request.nan_policy)
    columns = table.columns
    ends = as_bounds(request.bounds, columns)
    if ends is not None:
        check_within(rows, ends, columns)
    core_rank = rank if columns.width > 1 else 0
    try:
        with reporting(options, request.progress, "select_bandwidth") as options:
            found = bandwidth.select(
                rows,
                masses,
                options,
                shape=SHAPES[core_rank],
                robust=as_flag(request.robust, "robust"),
                start=None if request.init is None else _as_start(request.init, columns, core_rank),
                bounds=ends,
                solver=solver,
                tol=as_number(request.tol, "tol", allow_low=True),
                max_passes=as_count(max_iter, "max_iter"),
                resolutions=_as_resolutions(request.resolution, columns, request.robust),
                steadied=steadied,
                multiples=multiples,
            )
    except bandwidth.Degenerate as error:
        raise degenerate_error(error, columns) from None
    if not found["converged"]:
        warn_unconverged(
            f"select_bandwidth did not converge in {found['n_iter']} passes; raise max_iter or tol"
        )
    shape = None if table.is_vector else (columns.width,) * rank
    return Selection(_as_fit(found, shape, columns), found["curve"])


def _as_fit(
    found: "bandwidth.Selection", shape: tuple[int, ...] | None, columns: Columns
) -> BandwidthFit:
    """`shape` is that of the width, or None if X was a vector."""
    history, reports = found["history"], found["columns"]
    by_column = reports[0]
    if shape is not None:
        history = history.reshape(-1, *shape)
        by_column = {
            name: np.array([r[name] for r in reports]) for name in by_column.keys() - {"atoms"}
        }
        by_column["atoms"] = tuple(report["atoms"] for report in reports)
    return BandwidthFit(
        bandwidth=as_result(history[-1].copy()),
        log_likelihood=found["log_likelihood"],
        n_iter=found["n_iter"],
        converged=found["converged"],
        history=history,
        n_passes=found["n_passes"],
        few_rows=found["few_rows"],
        n_merged=int(found["n_merged"]),
        n_set_aside=int(found["n_set_aside"]),
        names=columns.names,
        **by_column,
    )
