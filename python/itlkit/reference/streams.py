"""The online widths, one sample at a time; and with them the filters."""

import math

import numpy as np

from .._base.validation import FloatArray
from .filters import LMS, MCC, MEE, RLS, RecursiveMCC, _kernel, _push
from .kalman import CorrentropyKalman

__all__ = [
    "LMS",
    "MCC",
    "MEE",
    "RLS",
    "CorrentropyKalman",
    "GradientBandwidth",
    "OnlineBandwidth",
    "RecursiveMCC",
]


class _Tracker:
    def __init__(self, window: int, init: float) -> None:
        self.window, self.bandwidth = window, init
        self._earlier: FloatArray = np.empty(0)

    def _step(self, x: float) -> float:
        raise NotImplementedError

    def update(self, x: float) -> float:
        if len(self._earlier):
            self.bandwidth = self._step(x)
        self._earlier = _push(self._earlier, x, self.window - 1)
        return self.bandwidth

    def run(self, xs: FloatArray) -> FloatArray:
        return np.array([self.update(x) for x in xs])


class OnlineBandwidth(_Tracker):
    """The paper's fixed-point update over a window, which is ``robust=False``."""

    def __init__(self, window: int = 100, *, init: float | None = None, robust: bool = False):
        if robust:
            raise ValueError("the reference has the paper's rule only: leave robust False")
        super().__init__(window, init or 1.0)
        self._terms: FloatArray = np.empty(0)

    def _step(self, x: float) -> float:
        squares = (x - self._earlier) ** 2
        term = nearest = squares.min()
        if self.bandwidth > 0:
            kernel = np.exp((nearest - squares) / (2 * self.bandwidth**2))
            term = kernel @ squares / kernel.sum()
        self._terms = _push(self._terms, term, self.window)
        return math.sqrt(self._terms.sum() / len(self._terms))


class GradientBandwidth(_Tracker):
    """Stochastic gradient ascent on the leave-one-out likelihood."""

    def __init__(self, step: float, window: int = 100, *, init: float = 1.0, eps: float = 0.01):
        super().__init__(window, init)
        self.step, self.eps = step, eps

    def _step(self, x: float) -> float:
        width, differences = self.bandwidth, x - self._earlier
        kernel = _kernel(differences, width)
        slope = kernel @ (differences**2 / width**3 - 1 / width) / (kernel.sum() + self.eps)
        moved = float(width + self.step * slope)
        return moved if moved > 0 else width
