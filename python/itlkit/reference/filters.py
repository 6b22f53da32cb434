"""The textbook adaptive filters, one sample of one real channel at a time.

They tune nothing. The bandwidth is a number, or a tracker that is fed the errors.
"""

import copy
import math
from collections import deque
from typing import Any

import numpy as np

from .._base.validation import FloatArray
from .._streams.adaptive_filter import FilterResult


def _push(window: FloatArray, value: float, size: int) -> FloatArray:
    return np.concatenate(([value], window[: size - 1]))


def _kernel(difference: Any, width: float) -> Any:
    return np.exp(-0.5 * (difference / width) ** 2)


class _Filter:
    def __init__(self, n_taps: int, bandwidth: Any) -> None:
        self.n_taps, self.weights = n_taps, np.zeros(n_taps)
        self._regressor: FloatArray = np.zeros(n_taps)
        self._tracker = copy.deepcopy(bandwidth) if hasattr(bandwidth, "update") else None
        self.bandwidth = 1.0 if self._tracker else float(bandwidth)

    def _correction(self, x: FloatArray, d: float, error: float) -> FloatArray:
        raise NotImplementedError

    def update(self, x: Any, d: float, adapt: bool = True) -> float:
        x = self._regressor = x if np.ndim(x) else _push(self._regressor, x, self.n_taps)
        error = d - float(self.weights @ x)
        if self._tracker:
            self.bandwidth = self._tracker.update(error)
        if adapt:
            self.weights = self.weights + self._correction(x, d, error)
        return error

    def run(self, x: FloatArray, d: FloatArray, *, adapt: Any = True) -> FilterResult:
        errors, widths = np.empty(len(d)), np.empty(len(d))
        for n, flag in enumerate(np.broadcast_to(adapt, len(d))):
            errors[n], widths[n] = self.update(x[n], d[n], flag), self.bandwidth
        return FilterResult(d - errors, errors, widths)


class MCC(_Filter):
    """w += step · exp(−e² / 2σ²) · e · x, over ‖x‖² if normalised."""

    def __init__(
        self, n_taps: int, *, step: float = 0.1, bandwidth: Any = 1.0, normalize: bool = True
    ):
        super().__init__(n_taps, bandwidth)
        self.step, self.normalize = step, normalize

    def _gradient(self, x: FloatArray, d: float, error: float) -> FloatArray:
        return float(_kernel(error, self.bandwidth)) * error * x

    def _correction(self, x: FloatArray, d: float, error: float) -> FloatArray:
        energy = float(x @ x) if self.normalize and x.any() else 1.0
        return self.step * self._gradient(x, d, error) / energy


class LMS(MCC):
    """`MCC` with an infinite width."""

    def __init__(self, n_taps: int, **settings: Any):
        super().__init__(n_taps, bandwidth=math.inf, **settings)


class MEE(MCC):
    """`MCC`'s gradient, mixed with that of the newest error's information potential."""

    def __init__(self, n_taps: int, *, window: int = 16, fiducial: float = 0.5, **settings: Any):
        super().__init__(n_taps, **settings)
        self.fiducial = fiducial
        self._earlier: deque[tuple[FloatArray, float]] = deque(maxlen=window - 1)

    def _gradient(self, x: FloatArray, d: float, error: float) -> FloatArray:
        gradient = self.fiducial * super()._gradient(x, d, error)
        for earlier_x, earlier_d in self._earlier:
            share = (1 - self.fiducial) / 2 / len(self._earlier)
            gap = error - (earlier_d - self.weights @ earlier_x)
            gradient += share * _kernel(gap, math.sqrt(2) * self.bandwidth) * gap * (x - earlier_x)
        self._earlier.append((x, d))
        return gradient


class RecursiveMCC(_Filter):
    """Recursive least squares, in which a sample has the weight exp(−e² / 2σ²)."""

    def __init__(
        self,
        n_taps: int,
        *,
        forgetting: float = 0.999,
        bandwidth: Any = 1.0,
        regularization: float = 1e-3,
    ):
        super().__init__(n_taps, bandwidth)
        self.forgetting, self.regularization = forgetting, regularization
        self._inverse: FloatArray = np.eye(n_taps) / regularization

    def _correction(self, x: FloatArray, d: float, error: float) -> FloatArray:
        weight, projected = _kernel(error, self.bandwidth), self._inverse @ x
        rate = float(weight / (self.forgetting + weight * (x @ projected)))
        self._inverse = (self._inverse - rate * np.outer(projected, projected)) / self.forgetting
        return rate * error * projected


class RLS(RecursiveMCC):
    """`RecursiveMCC` with an infinite width."""

    def __init__(self, n_taps: int, **settings: Any):
        super().__init__(n_taps, bandwidth=math.inf, **settings)
