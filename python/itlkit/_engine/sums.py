"""Sums of Gaussian kernels."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _native
from .._base.cluster import gathered
from .._base.containers import column_names, with_index
from .._base.options import as_options, reporting
from .._base.public import public
from .._base.table import complete_rows, for_all_rows, on_complete_rows, read_like, read_numbers
from .._base.validation import as_flag, as_samples, check_not_negative
from .width import as_width


@public()
def kernel_sum(
    X: Any,
    Y: Any = None,
    *,
    bandwidth: Any,
    weights: ArrayLike | None = None,
    leave_one_out: bool = False,
    log: bool = False,
    nan_policy: str = "raise",
    method: str = "auto",
    rtol: float = 1e-10,
    n_threads: int | None = None,
    progress: bool = False,
) -> Any:
    """Sum Gaussian kernels centred on the rows of `X`, at each row of `Y`.

    ``s[m] = sum_n weights[n] * exp(-|Y[m] - X[n]|² / (2 bandwidth²))``, with no normalising
    factor, in O(n + m) memory. The result is the same, bit for bit, for any number of threads.

    Parameters
    ----------
    X : array or frame of shape (n,) or (n, d)
        The kernels' centres. If an argument is a Dask array, its rows are gathered here and the
        blocks of pairs go to the current ``distributed.Client``.
    Y : array or frame of shape (m,) or (m, d), optional
        Where to sum. By default, at `X`.
    bandwidth : float, or array of shape (d,) or (d, d)
        The kernel's standard deviation, one per column, or a matrix A for the covariance A Aᵀ.
    weights : array of shape (n,) or (n, k), optional
        Of either sign. Each column gives a column of sums.
    leave_one_out : bool
        Leave each row's own kernel out of its sum. Needs ``Y=None``.
    log : bool
        Return ``log(s)``, which stays accurate where `s` underflows. Needs non-negative weights.
    nan_policy : {"raise", "omit"}
        With "omit", a row with a missing or infinite cell has no kernel, and its own sum is NaN.
    method : {"auto", "exact", "fast"}
        Visit every pair, or use expansions and pruning. "auto" takes the cheaper.
    rtol : float
        The fast method's error in each sum, relative to that sum (with signed weights, to the sum
        of magnitudes). For ``log=True`` the bound is ``rtol * max(1, |log s|)``. 0 means the
        finest that it can hold, 1e-12.
    n_threads : int, optional
        By default, OpenMP's setting, within a container's CPU quota.
    progress : bool
        Show a progress bar once the call has run for a second.

    Returns
    -------
    array of shape (m,) or (m, k)
        For pandas' rows, a series or frame with their index.

    Examples
    --------
    >>> itl.kernel_sum([0.0, 1.0, 3.0], bandwidth=1.0).round(4)
    array([1.6176, 1.7419, 1.1464])
    >>> itl.kernel_sum([0.0], [100.0], bandwidth=1.0, log=True).round(6)
    array([-5000.])
    """
    options, (X, Y, weights) = gathered(as_options(method, rtol, n_threads), X, Y, weights)
    leave_one_out, log = as_flag(leave_one_out, "leave_one_out"), as_flag(log, "log")
    table = read_numbers(X, "X", nan_policy)
    points, rows = table.values, len(table.values)
    targets = None if Y is None else read_like(Y, "Y", table.columns, nan_policy)
    if targets is not None and leave_one_out:
        raise ValueError(
            "leave_one_out=True needs Y=None: only rows of X have a kernel to leave out"
        )
    masses = None if weights is None else as_samples(weights, "weights")
    if masses is not None and len(masses) != rows:
        raise ValueError(f"weights must have {rows} rows, as X has; got {len(masses)}")
    if masses is not None and log:
        check_not_negative(masses, "with log=True, weights", weights)
    kept = complete_rows(table, min_rows=1) if nan_policy == "omit" else None
    if kept is not None:
        points, masses = points[kept], None if masses is None else masses[kept]

    kernels = _native.engine.KernelSums(points, masses, as_width(bandwidth, table.columns))
    add_up = kernels.log_sums if log else kernels.sums
    with reporting(options, progress, "kernel_sum") as options:
        if targets is None:
            sums = for_all_rows(add_up(None, options, leave_one_out), kept, np.nan)
        else:
            sums = on_complete_rows(lambda at: add_up(at, options, False), targets, nan_policy)
    if masses is not None and not log and np.isinf(sums).any():
        raise ValueError("a sum overflows float64: scale the weights down, or use log=True")
    index = (targets or table).row_labels
    if masses is not None and masses.ndim == 2:
        return with_index(sums, index, column_names(weights))
    return with_index(sums[:, 0], index)
