"""The memory of rows in time order, from the periodograms of their features.

The covariance of two independent series varies as if they had n / τ independent rows, where τ is
the mean product of their spectra (Bartlett). The slowest frequencies are too few to speak for
themselves, so there the spectrum is that of white noise plus a slow process,

    S(ω) ∝ 1 + height / (1 + (ω / knee)²)^order,

averaged over a grid of shapes by Whittle's likelihood of the octaves' mean powers.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._base.validation import FloatArray

SLOW = 32  # Frequencies, in cycles over all the rows.
_ORDERS = (1, 2)  # An autoregression, and a smoother process.
_KNEES, _HEIGHTS, _LEAST_HEIGHT = 20, 28, 0.25
# The model is only near the truth. So no octave counts for more frequencies than this, and this
# share of white noise is added, which hides how the power falls where there is almost none.
_MOST_FREQUENCIES, _ADDED_NOISE = 100, 0.1
# Memory is allowed for from none to fully as its evidence rises from the first to the second.
_LOG_ODDS, _SCORES = (0.0, 1.5), (3.0, 4.0)


class _Shapes(NamedTuple):
    starts: NDArray[np.intp]  # Of the octaves, among the frequencies from 1.
    sizes: NDArray[np.intp]
    weights: FloatArray  # Of the octaves, in the likelihood.
    knees: FloatArray  # (shapes,), in cycles.
    powers: FloatArray  # (shapes, octaves).
    inverses: FloatArray  # The weights over the powers.
    logs: FloatArray  # (shapes,): the weighted sums of the powers' logarithms.


def coefficients(series: FloatArray) -> NDArray[np.complex128]:
    """Return each row's Fourier coefficients from one cycle up, padded to a fast length."""
    rows = series.shape[1]
    unit = 1 << max(rows.bit_length() - 4, 0)
    length = unit * next(k for k in (6, 8, 9, 10, 12, 14, 15, 16) if k * unit >= rows)
    return np.fft.rfft(series, length)[:, 1:]


@lru_cache(maxsize=32)
def _shapes(count: int) -> _Shapes:
    starts = np.r_[0, 1 << np.arange(max(count.bit_length() - 1, 0))]
    sizes = np.diff(starts, append=count)
    cycles = starts[:, None] + 0.5 + sizes[:, None] * np.arange(0.125, 1, 0.25)
    cycles = 2 * count / np.pi * np.sin(cycles * np.pi / (2 * count))
    knees, heights, orders = (
        axis.reshape(-1, 1, 1)
        for axis in np.meshgrid(
            np.geomspace(0.3, count, _KNEES),
            np.geomspace(_LEAST_HEIGHT, 100 * count, _HEIGHTS),
            _ORDERS,
        )
    )
    powers = 1 + (heights / (1 + (cycles / knees) ** 2) ** orders).mean(axis=2)
    kept = powers[:, 0] > (1 + _LEAST_HEIGHT) * powers[:, -1]
    powers, weights = powers[kept], 1 / (1 / sizes + 1 / _MOST_FREQUENCIES)
    logs = np.log(powers) @ weights
    return _Shapes(starts, sizes, weights, knees.ravel()[kept], powers, weights / powers, logs)


def _squares(values: FloatArray) -> float:
    """Sum them without BLAS, whose threads would then spin against the core's."""
    return float(np.einsum("i,i", values, values))


def independent_series(power: FloatArray, series: int) -> float:
    """Return how many independent series would make a mean periodogram as even as this."""
    if series == 1:
        return 1.0
    steps = (power[1:] - power[:-1]) / (power[1:] + power[:-1] + 1e-300)
    return min(max((len(steps) / (_squares(steps) + 1e-300) - 1) / 2, 1.0), series)


def _ramp(value: float, ends: tuple[float, float]) -> float:
    return min(max((value - ends[0]) / (ends[1] - ends[0]), 0.0), 1.0)


class Memory(NamedTuple):
    belief: float  # From 0 for white noise to 1.
    spectra: FloatArray  # (shapes, octaves): each shape's fit, in the periodogram's units.
    chances: FloatArray  # (shapes,)


def memory_of(power: FloatArray, series: float, lost: int = 0, least_knee: float = 0) -> Memory:
    """Fit the mean periodogram of so many series, whose `lost` slowest powers may be too low."""
    shapes, count = _shapes(len(power)), len(power)
    octaves = np.add.reduceat(power, shapes.starts)
    level = octaves.sum() / count
    seen = octaves / (shapes.sizes * level) + _ADDED_NOISE
    weights, inverses, logs = shapes.weights, shapes.inverses, shapes.logs
    if low := min(int(shapes.starts.searchsorted(lost)), len(seen) - 1):
        weights, inverses = weights[low:], inverses[:, low:]
        logs = logs - np.log(shapes.powers[:, :low]) @ shapes.weights[:low]
    total = weights.sum()
    scales, white = inverses @ seen[low:] / total, weights @ seen[low:] / total
    spectra = scales[:, None] * shapes.powers
    log_odds = total * np.log(white / scales) - logs
    if low:
        log_odds += _misfit(seen[:low] / white, shapes) - _misfit(
            seen[:low] / spectra[:, :low], shapes
        )
    log_odds = np.where(shapes.knees >= least_knee, series * log_odds, -np.inf)
    chances = np.exp(log_odds - (best := log_odds.max()))
    slow = _ramp(best + math.log(chances.mean()), _LOG_ODDS)
    # Seasons and alternation show as an uneven periodogram (Box and Pierce, over all lags).
    unevenness = series * (_squares(power) / (count * level**2) - 1) - 1
    uneven = _ramp(unevenness * math.sqrt(count / (2 + 2 / series)), _SCORES)
    return Memory(max(slow, uneven), level * (spectra - _ADDED_NOISE), chances / chances.sum())


def _misfit(ratios: FloatArray, shapes: _Shapes) -> FloatArray:
    """Return the loss of likelihood from the slowest octaves, where they exceed the model."""
    ratios = np.maximum(ratios, 1)
    return np.asarray((ratios - 1 - np.log(ratios)) @ shapes.weights[: ratios.shape[-1]])


def inflation(
    fixed: FloatArray, power: FloatArray, memory: Memory, whole: float, is_residual: bool
) -> tuple[float, float]:
    """Return τ, and half the variance of its logarithm.

    `fixed` is one side's periodogram. `power` and its `memory` are of a part of the other side,
    whose `whole` power is otherwise white.
    """
    starts, shares = _shapes(len(power)).starts, fixed / fixed.sum()
    slow = np.add.reduceat(shares[:SLOW], starts[starts < SLOW])
    fast = shares[SLOW:] * power[SLOW:]
    products = memory.spectra[:, : len(slow)] @ slow + fast.sum()
    logs = np.log(np.maximum(1 + (products - power.mean()) / whole, 1))
    centre = memory.chances @ logs
    factor, variance = math.exp(centre), memory.chances @ np.square(logs - centre)
    if is_residual:  # Otherwise the statistic rises and falls with these powers.
        variance += _squares(fast) / (whole * factor) ** 2
    return factor, variance / 2
