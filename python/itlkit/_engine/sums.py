"""Sums of Gaussian kernels."""

import numpy as np
from numpy.typing import ArrayLike

from .. import _native
from .._base.cluster import gathered
from .._base.options import as_options, reporting
from .._base.public import public
from .._base.validation import FloatArray, as_flag, as_matrix, as_samples, check_not_negative
from .width import as_width


@public()
def kernel_sum(
    X: ArrayLike,
    Y: ArrayLike | None = None,
    *,
    bandwidth: ArrayLike,
    weights: ArrayLike | None = None,
    leave_one_out: bool = False,
    log: bool = False,
    method: str = "auto",
    rtol: float = 1e-10,
    n_threads: int | None = None,
    progress: bool = False,
) -> FloatArray:
    """Sum Gaussian kernels centred on the rows of `X`, at each row of `Y`.

    ``s[m] = sum_n weights[n] * exp(-|Y[m] - X[n]|² / (2 bandwidth²))``, with no normalising
    factor, in O(n + m) memory. The result is the same, bit for bit, for any number of threads.

    Parameters
    ----------
    X : array of shape (n,) or (n, d)
        The kernels' centres. If an argument is a Dask array, its rows are gathered here and the
        blocks of pairs go to the current ``distributed.Client``.
    Y : array of shape (m,) or (m, d), optional
        Where to sum. By default, at `X`.
    bandwidth : float, or array of shape (d,) or (d, d)
        The kernel's standard deviation, one per column, or a matrix A for the covariance A Aᵀ.
    weights : array of shape (n,) or (n, k), optional
        Of either sign. Each column gives a column of sums.
    leave_one_out : bool
        Leave each row's own kernel out of its sum. Needs ``Y=None``.
    log : bool
        Return ``log(s)``, which stays accurate where `s` underflows. Needs non-negative weights.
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

    Examples
    --------
    >>> itl.kernel_sum([0.0, 1.0, 3.0], bandwidth=1.0).round(4)
    array([1.6176, 1.7419, 1.1464])
    >>> itl.kernel_sum([0.0], [100.0], bandwidth=1.0, log=True).round(6)
    array([-5000.])
    """
    options, (X, Y, weights) = gathered(as_options(method, rtol, n_threads), X, Y, weights)
    leave_one_out, log = as_flag(leave_one_out, "leave_one_out"), as_flag(log, "log")
    points = as_matrix(as_samples(X, "X"))
    rows, columns = points.shape
    targets = None if Y is None else as_matrix(as_samples(Y, "Y", min_rows=0))
    if targets is not None and targets.shape[1] != columns:
        raise ValueError(f"Y must have {columns} column(s), as X has; got {targets.shape[1]}")
    if targets is not None and leave_one_out:
        raise ValueError(
            "leave_one_out=True needs Y=None: only rows of X have a kernel to leave out"
        )
    masses = None if weights is None else as_samples(weights, "weights")
    if masses is not None and len(masses) != rows:
        raise ValueError(f"weights must have {rows} rows, as X has; got {len(masses)}")
    if masses is not None and log:
        check_not_negative(masses, "with log=True, weights", weights)

    kernels = _native.engine.KernelSums(points, masses, as_width(bandwidth, columns))
    with reporting(options, progress, "kernel_sum") as options:
        sums = (kernels.log_sums if log else kernels.sums)(targets, options, leave_one_out)
    if masses is not None and not log and np.isinf(sums).any():
        raise ValueError("a sum overflows float64: scale the weights down, or use log=True")
    return sums if masses is not None and masses.ndim == 2 else sums[:, 0]
