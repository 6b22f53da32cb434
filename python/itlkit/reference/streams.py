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
    """The fixed-point update over a window; with `robust`, at a pilot width from ranks."""

    def __init__(self, window: int = 100, *, init: float | None = None, robust: bool = True):
        super().__init__(window, init or 1.0)
        self.robust = robust
        self._terms: FloatArray = np.empty(0)
        self._crowdings: FloatArray = np.empty(0)
        self._sizes: FloatArray = np.empty(0)

    def _step(self, x: float) -> float:
        return self._robust_step(x) if self.robust else self._paper_step(x)

    def _paper_step(self, x: float) -> float:
        squares = (x - self._earlier) ** 2
        term = nearest = squares.min()
        if self.bandwidth > 0:
            kernel = np.exp((nearest - squares) / (2 * self.bandwidth**2))
            term = kernel @ squares / kernel.sum()
        self._terms = _push(self._terms, term, self.window)
        return math.sqrt(self._terms.sum() / len(self._terms))

    def _crowding_and_grid_step(self, x: float) -> tuple[float, float]:
        ranked = np.sort(self._earlier)
        count, reach = len(ranked), max(2, round(0.6 * math.sqrt(self.window)))
        tolerance = 1e-9 * (ranked[3 * (count - 1) // 4] - ranked[(count - 1) // 4])
        below, above = ranked[ranked < x - tolerance], ranked[ranked > x + tolerance]
        ties = count - len(below) - len(above)
        if ties == count:
            return 0.0, 0.0
        near = ranked[max(len(below) - reach, 0) : len(below) + ties + reach]
        span = np.ptp(np.append(near, x))
        step = np.abs(np.append(below, above) - x).min() if ties else 0.0
        return max(len(near) / span, ties / step if span < 2.5 * step else 0.0), step

    def _robust_step(self, x: float) -> float:
        crowding, step = self._crowding_and_grid_step(x)
        if crowding == 0:
            return self.bandwidth
        size, least = len(self._earlier) + 1, 0.4 * step
        level = 0.31 * size**-0.185 * (1 + 2.6 / size)
        crowding = min(crowding, level * size / least) if least else crowding
        self._crowdings = _push(self._crowdings, crowding, self.window)
        self._sizes = _push(self._sizes, size, self.window)
        pilot = level * self._sizes.sum() / self._crowdings.sum()

        z = (x - self._earlier) / pilot
        term = (_kernel(z, 1) @ z**2 + 1) / (_kernel(z, 1).sum() + 1)
        self._terms = _push(self._terms, max(term, 0.25, min(least / pilot, 1)), self.window)
        root = math.sqrt(max(1 - self._terms.mean(), 1e-9))
        return float(pilot * min(1.3 * level * math.sqrt(4 * math.pi * (1 - root) / root), 1))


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
