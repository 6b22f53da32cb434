"""The width paper's criterion, its derivative and its fixed-point update."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _native
from .._base.containers import with_index
from .._base.options import Options, as_options
from .._base.public import public
from .._base.table import Table
from .._base.validation import FloatArray, as_floats
from .._engine.width import as_result, as_width
from .samples import weighted_rows

if TYPE_CHECKING:
    from .._native.bandwidth import Evaluation


def _evaluate(
    X: Any,
    bandwidth: Any,
    weights: ArrayLike | None,
    nan_policy: str,
    with_moments: bool,
    options: Options,
) -> tuple["Evaluation", FloatArray, Table]:
    """Return what the core found, the width in its form, and the table."""
    table, rows, masses = weighted_rows(X, weights, nan_policy)
    width = as_width(bandwidth, table.columns)
    found = _native.bandwidth.evaluate(rows, masses, width, options, with_moments)
    if not abs(found["value"]) < 1e290:
        raise ValueError(f"bandwidth {bandwidth!r} is too small: the rows' distances overflow")
    return found, width, table


def _like(bandwidth: object, result: FloatArray, table: Table) -> Any:
    """A result has the order of the table's columns, so pandas' bandwidth gets their names."""
    names = table.columns.names if result.ndim and hasattr(bandwidth, "axes") else None
    return with_index(result, names, names) if names else as_result(result)


@public()
def loo_log_likelihood(
    X: Any,
    bandwidth: Any,
    *,
    weights: ArrayLike | None = None,
    nan_policy: str = "raise",
    method: str = "auto",
    rtol: float = 1e-10,
    n_threads: int | None = None,
) -> float:
    """Return the mean leave-one-out log density of the rows.

    ``sum_i w_i log(sum_{j≠i} w_j G(x_i - x_j) / (W - w_i)) / W``, where G is the Gaussian density
    of the given width and W is the sum of the weights. This is the criterion of Paiva and Príncipe.

    Parameters
    ----------
    X : array or frame of shape (n,) or (n, d)
    bandwidth : float, or array of shape (d,) or (d, d)
        The kernel's standard deviation, one per column, or a matrix A for the covariance A Aᵀ.
    weights : array of shape (n,), optional
        Non-negative. A row is left out whole, whatever its weight.
    nan_policy : {"raise", "omit"}
        "omit" drops each row that has a missing or infinite cell.
    method, rtol, n_threads
        As for `kernel_sum`.

    Examples
    --------
    >>> round(itl.loo_log_likelihood([0.0, 1.0], 1.0), 6)
    -1.418939
    """
    options = as_options(method, rtol, n_threads)
    return _evaluate(X, bandwidth, weights, nan_policy, False, options)[0]["value"]


@public()
def loo_gradient(
    X: Any,
    bandwidth: Any,
    *,
    weights: ArrayLike | None = None,
    nan_policy: str = "raise",
    method: str = "auto",
    rtol: float = 1e-10,
    n_threads: int | None = None,
) -> Any:
    """Return the derivative of `loo_log_likelihood` in each entry of `bandwidth`.

    The arguments are those of `loo_log_likelihood`, and the result has the shape of `bandwidth`.

    Examples
    --------
    >>> round(itl.loo_gradient([0.0, 1.0], 0.5), 6)
    6.0
    """
    options = as_options(method, rtol, n_threads)
    found, width, table = _evaluate(X, bandwidth, weights, nan_policy, True, options)
    scatter = found["scatter"]
    if width.ndim < 2:
        shared_by = table.columns.width if width.ndim == 0 else 1
        with np.errstate(over="ignore"):
            gradient: Any = shared_by * (scatter - 1) / width
    else:
        # The scatter is in the triangular width's frame, and the given matrix is a rotation of it.
        excess = scatter + np.tril(scatter, -1).T - np.eye(len(width))
        rotation = np.linalg.solve(width, as_floats(table.columns.widths(bandwidth), "bandwidth"))
        gradient = np.linalg.solve(width.T, excess @ rotation)
    if not np.isfinite(gradient).all():
        raise ValueError(f"bandwidth {bandwidth!r} is too small: the gradient overflows")
    return _like(bandwidth, np.asarray(gradient, dtype=np.float64), table)


@public()
def fixed_point_step(
    X: Any,
    bandwidth: Any,
    *,
    weights: ArrayLike | None = None,
    nan_policy: str = "raise",
    method: str = "auto",
    rtol: float = 1e-10,
    n_threads: int | None = None,
) -> Any:
    """Return the width after one fixed-point update, which never lowers `loo_log_likelihood`.

    The new kernel covariance is the mean over rows of the kernel-weighted mean of
    ``(x_i - x_j)(x_i - x_j)ᵀ``: its mean diagonal for one width, its diagonal for one width per
    column, or all of it, returned as the lower Cholesky factor. The arguments are those of
    `loo_log_likelihood`.

    Examples
    --------
    >>> round(itl.fixed_point_step([0.0, 1.0], 0.5), 6)
    1.0
    """
    options = as_options(method, rtol, n_threads)
    found, width, table = _evaluate(X, bandwidth, weights, nan_policy, True, options)
    # Either twins, or squares that underflow.
    if width.ndim < 2 and found["scatter"].min() < 1e-280:
        half_spans = np.nanmax(table.values, axis=0) / 2 - np.nanmin(table.values, axis=0) / 2
        if np.any((half_spans > 0) & (half_spans < 1e-130 * width)):
            raise ValueError(f"bandwidth {bandwidth!r} is too large: the rows' distances vanish")
    return _like(bandwidth, found["stepped"], table)
