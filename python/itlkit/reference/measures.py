"""The information theoretic measures, from whole pair matrices."""

import numpy as np
from numpy.typing import ArrayLike

from .._base.validation import FloatArray

__all__ = [
    "correntropy",
    "cs_divergence",
    "information_potential",
    "quadratic_mutual_information",
    "renyi_entropy",
    "shannon_entropy",
]


def _rows(values: ArrayLike) -> FloatArray:
    array = np.asarray(values, dtype=np.float64)
    return array.reshape(len(array), -1)


def _matrix(bandwidth: ArrayLike, columns: int) -> FloatArray:
    width = np.asarray(bandwidth, dtype=np.float64)
    return width if width.ndim == 2 else width * np.eye(columns)


def _log_gaussians(X: ArrayLike, Y: ArrayLike, bandwidth: ArrayLike, variances: int) -> FloatArray:
    """Return log G(x_i - y_j), where G's covariance is `variances` times the bandwidth's."""
    x, y = _rows(X), _rows(Y)
    width = np.sqrt(variances) * _matrix(bandwidth, x.shape[1])
    inverse = np.linalg.inv(width)
    squares = sum((u[:, None] - v) ** 2 for u, v in zip(inverse @ x.T, inverse @ y.T, strict=True))
    return np.asarray(-squares / 2 - np.linalg.slogdet(np.sqrt(2 * np.pi) * width)[1])


def _log_mean(logs: FloatArray, axis: int | None = None) -> FloatArray:
    largest = logs.max(axis, keepdims=True)
    return np.asarray(largest.squeeze() + np.log(np.exp(logs - largest).mean(axis)))


def information_potential(X: ArrayLike, bandwidth: ArrayLike) -> float:
    """Return the integral of the squared density estimate."""
    return float(np.exp(_log_gaussians(X, X, bandwidth, 2)).mean())


def renyi_entropy(X: ArrayLike, alpha: float = 2, bandwidth: ArrayLike = 1.0) -> float:
    """Return Rényi's entropy of a finite order."""
    logs = _log_mean(_log_gaussians(X, X, bandwidth, 2), axis=1)
    return float(-logs.mean() if alpha == 1 else _log_mean((alpha - 1) * logs) / (1 - alpha))


def shannon_entropy(X: ArrayLike, bandwidth: ArrayLike) -> float:
    """Return minus the leave-one-out log likelihood."""
    logs = _log_gaussians(X, X, bandwidth, 1)
    np.fill_diagonal(logs, -np.inf)
    return float(-_log_mean(logs, axis=1).mean() - np.log(len(logs) / (len(logs) - 1)))


def correntropy(x: ArrayLike, y: ArrayLike, bandwidth: ArrayLike) -> float:
    """Return the mean kernel value of paired rows."""
    errors = _rows(x) - _rows(y)
    if np.ndim(bandwidth) == 2:
        z = np.linalg.solve(_matrix(bandwidth, errors.shape[1]), errors.T).T
    else:
        z = errors / np.asarray(bandwidth)
    return float(np.exp(-(z**2).sum(axis=1) / 2).mean())


def cs_divergence(X: ArrayLike, Y: ArrayLike, bandwidth: ArrayLike) -> float:
    """Return −log((∫pq)² / (∫p² ∫q²))."""
    pp, qq, pq = (
        _log_mean(_log_gaussians(a, b, bandwidth, 2)) for a, b in [(X, X), (Y, Y), (X, Y)]
    )
    return float(pp + qq - 2 * pq)


def quadratic_mutual_information(
    X: ArrayLike, Y: ArrayLike, bandwidth: ArrayLike, form: str = "cauchy_schwarz"
) -> float:
    """Return the divergence between the joint estimate and the product of its marginals."""
    d, e = _rows(X).shape[1], _rows(Y).shape[1]
    width = _matrix(bandwidth, d + e)
    of_x, of_y = _log_gaussians(X, X, width[:d, :d], 2), _log_gaussians(Y, Y, width[d:, d:], 2)
    joint, product = _log_mean(of_x + of_y), _log_mean(of_x) + _log_mean(of_y)
    cross = _log_mean(_log_mean(of_x, axis=1) + _log_mean(of_y, axis=1))
    if form == "euclidean":
        return float(np.exp(joint) + np.exp(product) - 2 * np.exp(cross))
    return float(joint + product - 2 * cross)
