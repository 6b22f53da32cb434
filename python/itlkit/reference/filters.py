"""The adaptive filters, one sample of one real channel at a time."""

import copy
import math
from collections import deque
from typing import Any

import numpy as np

from .._base.validation import FloatArray
from .._streams.adaptive_filter import FilterResult
from .self_tuning import Diagonal, Full, Pull, SelfTuning


def _push(window: FloatArray, value: float, size: int) -> FloatArray:
    return np.concatenate(([value], window[: size - 1]))


def _kernel(difference: Any, width: float) -> Any:
    return np.exp(-0.5 * (difference / width) ** 2)


class _LossWidth:
    """The "auto" width beside a fixed step: a multiple of the median absolute error."""

    def __init__(self, n_taps: int) -> None:
        self.n_taps = n_taps
        self.sizes: FloatArray = np.empty(0)
        self.output_size = self.floor = self.lagging = self.impulse_rate = 0.0
        self.in_impulse = False
        self.pulls: FloatArray = np.zeros(n_taps)
        self.last_explained = 0.0

    def update(self, error: float, output: float) -> float:
        self.sizes = _push(self.sizes, abs(error), 100)
        self.output_size += (abs(output) - self.output_size) / 16
        count = len(self.sizes)
        median = max(np.sort(self.sizes)[(count - 1) // 2], 1e-300)
        latest = np.sort(self.sizes[:16])
        sudden = latest[3] if count >= 16 and latest[8] < 3 * self.output_size else 0
        scale = max(median, 1.5 * sudden)
        grown = self.floor * (1 + 1 / (1000 + 50 * self.n_taps))
        self.floor = min(max(grown, median / 1000), median) if count == 100 else median
        self.lagging += (median - self.lagging) / (4 * self.n_taps)

        outlier = abs(error) > 6.5 * scale
        self.impulse_rate += ((outlier and not self.in_impulse) - self.impulse_rate) / 1000
        self.in_impulse = outlier

        narrow = np.interp(self.output_size / median, [3, 10], [1.25, 2.6])
        steady = np.interp(self.impulse_rate, [0.002, 0.006], [5, narrow])
        multiple = np.interp(max(scale, self.lagging) / self.floor, [1.7, 2.7], [steady, 5])
        return float(min(count / 8, 1) ** 2 * multiple * scale)

    def widen(self, width: float, x: FloatArray, error: float) -> float:
        """Admit a rejected sample if nearly all of one tap's samples have pulled the same way."""
        shares, signs = x**2 / (x @ x), np.sign(error) * np.sign(x) * (abs(error) > 1.5 * width)
        if np.any((self.pulls * signs > 0.75) & (shares > 0.25 / self.n_taps)):
            width = max(width, 2 * min(abs(error), self.last_explained))
            self.last_explained = abs(error)
        self.pulls = self.pulls + (signs - self.pulls) * shares / 10
        return width


class _Filter:
    """It has none of the core's guards against divergence and against a faint lead-in."""

    def __init__(self, n_taps: int, bandwidth: Any, covariance: Diagonal | Full | None) -> None:
        self.n_taps, self.weights = n_taps, np.zeros(n_taps)
        self._regressor: FloatArray = np.zeros(n_taps)
        self._own = _LossWidth(n_taps) if bandwidth == "auto" else None
        self._tracker = copy.deepcopy(bandwidth) if hasattr(bandwidth, "update") else None
        self.bandwidth: float = 1.0 if self._own or self._tracker else bandwidth

        self._tuning = covariance and SelfTuning(n_taps, covariance, robust=bandwidth != math.inf)

    def _pull(self, x: FloatArray, d: float, error: float) -> Pull:
        return error * x, _kernel(error, self.bandwidth), float(x @ x), 0.0

    def _correction(self, x: FloatArray, d: float, error: float) -> FloatArray:
        raise NotImplementedError

    def update(self, x: Any, d: float, adapt: bool = True) -> float:
        x = self._regressor = x if np.ndim(x) else _push(self._regressor, x, self.n_taps)
        output = float(self.weights @ x)
        error = d - output
        noise = self._tuning.follow_noise(error, x, adapt) if self._tuning else 0
        if self._tracker:
            self.bandwidth = self._tracker.update(error)
        elif self._own and self._tuning:
            self.bandwidth = 3 * noise
        elif self._own and x.any():
            width = self._own.update(error, output)
            self.bandwidth = self._own.widen(width, x, error) if adapt else width
        if self._tuning:
            pull = self._pull(x, d, error) if adapt else None
            self.weights = self._tuning.learn(self.weights, x, d, pull)
        elif adapt:
            self.weights = self.weights + self._correction(x, d, error)
        return error

    def run(self, x: FloatArray, d: FloatArray, *, adapt: Any = True) -> FilterResult:
        errors, widths = np.empty(len(d)), np.empty(len(d))
        for n, flag in enumerate(np.broadcast_to(adapt, len(d))):
            errors[n], widths[n] = self.update(x[n], d[n], flag), self.bandwidth
        return FilterResult(d - errors, errors, widths)


class MCC(_Filter):
    """w += step · exp(−e² / 2σ²) · e · x, over ‖x‖² + ε if normalised."""

    def __init__(
        self,
        n_taps: int,
        *,
        step: float | None = None,
        bandwidth: Any = "auto",
        normalize: bool = True,
    ):
        tuned = normalize and step is None
        super().__init__(n_taps, bandwidth, Diagonal(n_taps) if tuned else None)
        self.step = step or min(0.5, n_taps / 40) / n_taps
        self.normalize = normalize
        self._seen = 0
        self._mean_energy = self._output_power = self._error_power = 0.0

    def _correction(self, x: FloatArray, d: float, error: float) -> FloatArray:
        vector, weight, energy, _ = self._pull(x, d, error)
        gradient = weight * vector
        if not (self.normalize and energy):
            return self.step * gradient
        noise = self._error_power / self._output_power if self._output_power else math.inf
        self._seen = min(self._seen + 1, 65536)
        self._mean_energy += (float(x @ x) - self._mean_energy) / self._seen
        self._output_power += ((d - error) ** 2 - self._output_power) / self._seen
        self._error_power += (min(error**2, self._output_power) - self._error_power) / 64
        return self.step * gradient / (energy + min(40 * noise, 0.015) * self._mean_energy)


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

    def _pull(self, x: FloatArray, d: float, error: float) -> Pull:
        vector, weight, energy, _ = super()._pull(x, d, error)
        gradient, energy = self.fiducial * weight * vector, (1 + self.fiducial) / 2 * energy
        misfit = self.fiducial * weight * error**2
        for earlier_x, earlier_d in self._earlier:
            share = (1 - self.fiducial) / 2 / len(self._earlier)
            gap = error - (earlier_d - self.weights @ earlier_x)
            pull = share * _kernel(gap, math.sqrt(2) * self.bandwidth) * gap
            gradient += pull * (x - earlier_x)
            misfit += pull * gap
            energy += share * float(earlier_x @ earlier_x)
        self._earlier.append((x, d))
        return gradient, 1.0, energy, misfit


class RecursiveMCC(_Filter):
    """The textbook recursion of weighted least squares, for input that excites every tap."""

    def __init__(
        self,
        n_taps: int,
        *,
        forgetting: float | None = None,
        bandwidth: Any = "auto",
        regularization: float | None = None,
    ):
        tuned = forgetting is None and regularization is None
        super().__init__(n_taps, bandwidth, Full(n_taps) if tuned else None)
        self.forgetting = forgetting or 1 - 1 / max(100, 10 * n_taps)
        self.regularization = regularization
        self._inverse: FloatArray = np.eye(n_taps) / (regularization or 1e-100)
        self._peaks: FloatArray = np.zeros(n_taps)
        self._newest = 0.0

    def _restart_if_outweighed(self, x: FloatArray) -> None:
        self._peaks = np.maximum(x**2, self.forgetting * self._peaks)
        if 1e-3 * (x @ self._inverse @ x) >= 4 * self.n_taps:
            delay_line = self.n_taps > 1 and x[1] == self._newest
            levels = np.where(delay_line | (self._peaks == 0), self._peaks.max(), self._peaks)
            self._inverse = np.diag(1 / (1e-3 * levels))
        self._newest = x[0]

    def _correction(self, x: FloatArray, d: float, error: float) -> FloatArray:
        if self.regularization is None:
            self._restart_if_outweighed(x)
        weight, projected = _kernel(error, self.bandwidth), self._inverse @ x
        rate = float(weight / (self.forgetting + weight * (x @ projected)))
        self._inverse = (self._inverse - rate * np.outer(projected, projected)) / self.forgetting
        return rate * error * projected


class RLS(RecursiveMCC):
    """`RecursiveMCC` with an infinite width."""

    def __init__(self, n_taps: int, **settings: Any):
        super().__init__(n_taps, bandwidth=math.inf, **settings)
