"""The Z-EDM paper's two functions of a sample of errors."""

import math

import numpy as np
from numpy.typing import ArrayLike

from .._base.public import public
from .._base.validation import (
    FloatArray,
    as_flag,
    as_matrix,
    as_samples,
    as_single_width,
    as_threads,
    check_finite,
)
from .._engine.width import as_width
from .._native import engine, zedm


@public()
def zero_error_density(
    errors: ArrayLike, bandwidth: ArrayLike, *, n_threads: int | None = None
) -> float:
    """Return the Gaussian kernel estimate of the errors' density at zero.

    It is the mean over the rows e of exp(−‖e‖² / 2h²) / ((2π)^(c/2) h^c): the criterion of Silva,
    Marques de Sá and Alexandre, normalised as a true density.

    Parameters
    ----------
    errors : array-like of shape (n,) or (n, c)
        Targets minus outputs, one row per sample.
    bandwidth : float, or array-like of shape (c,) or (c, c)
        The kernel's standard deviation h, one for each column, or a matrix A for the kernel
        covariance A Aᵀ.
    n_threads : int, optional
        By default, OpenMP's setting.

    Returns
    -------
    float

    Examples
    --------
    >>> import itlkit as itl
    >>> round(itl.zero_error_density([0.0, 0.0], bandwidth=1.0), 4)
    0.3989
    """
    values = as_matrix(as_samples(errors, "errors", finite=False))
    columns = values.shape[1]
    width = as_width(bandwidth, columns)
    if width.ndim == 0:
        scaled, scale = values, float(width)
    else:
        check_finite(values, "errors", errors)
        with np.errstate(over="ignore", invalid="ignore"):
            scaled = np.asarray(
                values / width if width.ndim == 1 else np.linalg.solve(width, values.T).T
            )
        # An error that overflowed is too far away to count.
        scaled, scale = np.nan_to_num(scaled, copy=False, nan=1e300), 1.0
    log_mean = zedm.log_mean_kernel(scaled, scale, as_threads(n_threads))
    if math.isnan(log_mean):
        check_finite(values, "errors", errors)
    try:
        return math.exp(log_mean - engine.log_volume(width, columns))
    except OverflowError:
        raise ValueError(
            f"the density overflows float64: bandwidth is too small for {columns} columns"
        ) from None


@public()
def zedm_loss(
    errors: ArrayLike, bandwidth: float, *, elementwise: bool = False, n_threads: int | None = None
) -> tuple[float, FloatArray]:
    """Return the Z-EDM loss and its gradient with respect to the errors.

    The loss is the mean over the rows e of h² (1 − exp(−‖e‖² / 2h²)). Minimising it maximises
    `zero_error_density`. Errors well below h cost ‖e‖² / 2, and no error costs more than h².
    `itlkit.torch.ZEDMLoss` gives the same value for the same arguments.

    Parameters
    ----------
    errors : array-like of shape (n,) or (n, c)
        Targets minus outputs, one row per sample.
    bandwidth : float
        The kernel's standard deviation h.
    elementwise : bool
        Give each cell a kernel of its own, and sum a row's terms. One gross cell then does not
        silence the rest of its row.
    n_threads : int, optional
        By default, OpenMP's setting.

    Returns
    -------
    loss : float
    gradient : ndarray of the errors' shape
        exp(−‖e‖² / 2h²) e / n for each row e, or for each cell.

    Examples
    --------
    >>> import itlkit as itl
    >>> loss, gradient = itl.zedm_loss([0.1, 100.0], bandwidth=1.0)
    >>> round(loss, 4), gradient.round(4)
    (0.5025, array([0.0498, 0.    ]))
    """
    values = as_samples(errors, "errors", finite=False)
    width = as_single_width(bandwidth)
    rows = values.reshape(-1) if as_flag(elementwise, "elementwise") else values
    loss, gradient = zedm.loss_and_gradient(rows, width, as_threads(n_threads))
    if (terms := len(rows) // len(values)) > 1:
        loss *= terms
        gradient *= terms
    if not math.isfinite(loss):
        check_finite(values, "errors", errors)
        raise ValueError("the loss overflows float64: scale the errors and the bandwidth down")
    return loss, gradient.reshape(values.shape)
