"""Kernel sums, and the leave-one-out likelihood of a bandwidth with its fixed-point update."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from .._base.validation import FloatArray

__all__ = [
    "fixed_point_step",
    "kernel_sum",
    "loo_gradient",
    "loo_log_likelihood",
    "select_bandwidth",
]

_BLOCK_CELLS = 2**17


def _rows(X: ArrayLike) -> FloatArray:
    array = np.asarray(X, dtype=np.float64)
    return array[:, None] if array.ndim == 1 else array


def _as_matrix(bandwidth: ArrayLike, columns: int) -> FloatArray:
    width = np.asarray(bandwidth, dtype=np.float64)
    return width if width.ndim == 2 else np.eye(columns) * width


def _pairs(
    X: FloatArray, Y: FloatArray, bandwidth: ArrayLike, leave_one_out: bool
) -> Iterator[tuple[slice, FloatArray, FloatArray]]:
    """Yield blocks of Y's rows, their scaled differences z[i, j] from X's, and the exponents."""
    width = np.asarray(bandwidth, dtype=np.float64)
    size = max(1, _BLOCK_CELLS // X.size)
    for start in range(0, len(Y), size):
        block = slice(start, start + size)
        differences = Y[block, None, :] - X[None, :, :]
        z = differences @ np.linalg.inv(width).T if width.ndim == 2 else differences / width
        exponents = -0.5 * np.einsum("ijk,ijk->ij", z, z)
        if leave_one_out:
            np.fill_diagonal(exponents[:, start:], -np.inf)
        yield block, z, exponents


def _softmax(exponents: FloatArray, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return each row's log of sum(weights * exp(exponents)), and each term's share of it."""
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = exponents + np.log(weights)
        top = np.nan_to_num(logs.max(axis=1, keepdims=True))
        terms = np.exp(logs - top)
        total = terms.sum(axis=1, keepdims=True)
        return (top + np.log(total))[:, 0], terms / total


def kernel_sum(
    X: ArrayLike,
    Y: ArrayLike | None = None,
    *,
    bandwidth: ArrayLike,
    weights: ArrayLike | None = None,
    leave_one_out: bool = False,
    log: bool = False,
) -> FloatArray:
    """``s[m] = sum_n weights[n] exp(-|Y[m] - X[n]|² / (2 bandwidth²))``, or its logarithm."""
    sources = _rows(X)
    targets = sources if Y is None else _rows(Y)
    w = np.ones(len(sources)) if weights is None else np.asarray(weights, dtype=np.float64)
    columns = _rows(w)
    sums = np.empty((len(targets), columns.shape[1]))
    for block, _, exponents in _pairs(sources, targets, bandwidth, leave_one_out):
        if log:
            sums[block] = np.column_stack([_softmax(exponents, column)[0] for column in columns.T])
        else:
            sums[block] = np.exp(exponents) @ columns
    return sums if w.ndim == 2 else sums[:, 0]


def _weighted(X: ArrayLike, weights: ArrayLike | None) -> tuple[FloatArray, FloatArray]:
    rows = _rows(X)
    w = np.ones(len(rows)) if weights is None else np.asarray(weights, dtype=np.float64)
    return rows[w > 0], w[w > 0] / w.sum()


def loo_log_likelihood(
    X: ArrayLike, bandwidth: ArrayLike, *, weights: ArrayLike | None = None
) -> float:
    """Return the mean log density of each row under the kernels of the others."""
    rows, w = _weighted(X, weights)
    columns = rows.shape[1]
    logs = kernel_sum(rows, bandwidth=bandwidth, weights=w, leave_one_out=True, log=True)
    log_volume = np.linalg.slogdet(_as_matrix(bandwidth, columns))[1]
    return float(w @ (logs - np.log1p(-w)) - log_volume - columns / 2 * np.log(2 * np.pi))


def _scatter(X: ArrayLike, bandwidth: ArrayLike, weights: ArrayLike | None) -> FloatArray:
    """The mean over i of the kernel-weighted mean over j ≠ i of z zᵀ."""
    rows, w = _weighted(X, weights)
    columns = rows.shape[1]
    scatter = np.zeros((columns, columns))
    for block, z, exponents in _pairs(rows, rows, bandwidth, leave_one_out=True):
        shares = w[block, None] * _softmax(exponents, w)[1]
        flat = z.reshape(-1, columns)
        scatter += (flat * shares.reshape(-1, 1)).T @ flat
    return scatter


def loo_gradient(
    X: ArrayLike, bandwidth: ArrayLike, *, weights: ArrayLike | None = None
) -> float | FloatArray:
    """Return the derivative of `loo_log_likelihood` in the bandwidth."""
    width = np.asarray(bandwidth, dtype=np.float64)
    scatter = _scatter(X, width, weights)
    excess = scatter - np.eye(len(scatter))
    if width.ndim == 0:
        return float(np.trace(excess) / width)
    gradient = np.diag(excess) / width if width.ndim == 1 else np.linalg.solve(width.T, excess)
    return np.asarray(gradient, dtype=np.float64)


def fixed_point_step(
    X: ArrayLike, bandwidth: ArrayLike, *, weights: ArrayLike | None = None
) -> float | FloatArray:
    """Return the root of the kernel-weighted mean squared difference between rows."""
    width = np.asarray(bandwidth, dtype=np.float64)
    scatter = _scatter(X, width, weights)
    if width.ndim == 0:
        return float(width * np.sqrt(np.diag(scatter).mean()))
    if width.ndim == 1:
        return np.asarray(width * np.sqrt(np.diag(scatter)))
    return np.asarray(np.linalg.cholesky(width @ scatter @ width.T), dtype=np.float64)


def select_bandwidth(
    X: ArrayLike,
    *,
    init: ArrayLike = 1.0,
    weights: ArrayLike | None = None,
    tol: float = 1e-8,
    max_iter: int = 100_000,
) -> float | FloatArray:
    """Repeat `fixed_point_step` from `init`, keeping its shape, until it moves by under `tol`."""
    width = fixed_point_step(X, init, weights=weights)
    for _ in range(max_iter - 1):
        previous, width = width, fixed_point_step(X, width, weights=weights)
        if np.abs(width - previous).max() < tol * np.abs(width).max():
            break
    return width
