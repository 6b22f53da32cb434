"""Halving the ordered bit patterns of float64 finds a value exactly in 64 steps, at any scale."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from .._base.validation import FloatArray

_SIGN = np.uint64(1 << 63)


def least_reaching(
    reached: Callable[[FloatArray], NDArray[np.bool_]],
    shape: tuple[int, ...],
    low: float = -math.inf,
    high: float = math.inf,
) -> FloatArray:
    """Return the least values from which on each entry of `reached` is true, or else `high`."""
    lows, highs = (np.full(shape, key) for key in _ordered_bits(np.array([low, high])))
    for _ in range(64):
        middles = lows + (highs - lows) // 2
        passed = reached(_from_ordered_bits(middles))
        lows, highs = np.where(passed, lows, middles), np.where(passed, middles, highs)
    return _from_ordered_bits(highs)


def _ordered_bits(values: FloatArray) -> np.ndarray:
    bits = values.view(np.uint64)
    return np.where(bits & _SIGN, ~bits, bits | _SIGN)


def _from_ordered_bits(keys: np.ndarray) -> FloatArray:
    return np.where(keys & _SIGN, keys ^ _SIGN, ~keys).view(np.float64)
