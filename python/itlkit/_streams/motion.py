"""The model of constant velocity, over time steps of any lengths."""

from typing import Any, NamedTuple

import numpy as np

from .._base.table import read_numbers
from .._base.validation import FloatArray, check_finite


def read_times(times: Any, shape: tuple[int, ...]) -> FloatArray:
    """Return numbers or days of this shape, (steps,) or (tracks, steps), or one track's."""
    table = read_numbers(times, "times", None, min_rows=0)
    if table.shaped.shape not in (shape, shape[-1:]):
        raise ValueError(
            f"times must hold one time per step, shape {shape[-1:]}; got {table.shaped.shape}"
        )
    check_finite(table.shaped, "times")
    return table.shaped


def transitions(intervals: FloatArray, axes: int) -> FloatArray:
    """Return [[1, t], [0, 1]] ⊗ I for each interval t."""
    return np.eye(2 * axes) + intervals[..., None, None] * np.eye(2 * axes, k=axes)


def process_noises(intervals: FloatArray, density: FloatArray) -> FloatArray:
    """Return [[t³/3, t²/2], [t²/2, t]] ⊗ density, which white noise in the acceleration adds."""
    t = intervals[..., None, None]
    cross = t * t / 2 * density
    return np.block([[t * t * t / 3 * density, cross], [cross, t * density]])


class Intervals(NamedTuple):
    """The time before each step of a call."""

    lengths: FloatArray  # (steps,) or (tracks, steps)
    unit: FloatArray  # The first positive length since the start, of shape (..., 1); else NaN.
    waiting: Any  # Marks the steps up to that one.

    @classmethod
    def since(cls, last: float | None, unit: float, times: FloatArray) -> "Intervals":
        """With no last time, the belief so far is for the first of these."""
        lengths = np.diff(times, prepend=times[..., :1] if last is None else last)
        if (lengths < 0).any():
            step = np.nonzero(lengths < 0)[-1][0]
            raise ValueError(f"times must not go backwards, as they do at step {step}. Sort them")
        passed = lengths > 0
        waiting = (passed.cumsum(axis=-1) - passed == 0) & np.isnan(unit)
        first = (lengths * waiting).sum(axis=-1, keepdims=True)
        return cls(lengths, np.where(first > 0, first, unit), waiting)

    def per_unit(self, marked: Any, axes: int) -> FloatArray:
        """Return each state's factor: 1, or 1 / unit for the velocities of the marked steps."""
        factors = np.where(marked, 1 / np.nan_to_num(self.unit, nan=1), 1)
        return np.repeat(np.stack([np.ones_like(factors), factors], axis=-1), axes, axis=-1)
