"""The methods of every adaptive filter, and the checks of their settings."""

import copy
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._base.public import public
from .._base.validation import (
    FloatArray,
    as_choice,
    as_count,
    as_floats,
    as_single_width,
    check_finite,
)
from .._native import streams
from .format1 import name_filter_fields
from .stream import LONGEST, Stream, as_sample, as_signal, setting
from .trackers import Tracker

Bandwidth = str | float | Tracker


@public("itlkit.filters")
class FilterResult(NamedTuple):
    """What `run` returns: three arrays with one value per sample."""

    output: FloatArray
    """The prediction, from the weights before the sample."""
    error: FloatArray
    """The desired signal less the output."""
    bandwidth: FloatArray
    """The kernel width that weighed the error; infinite for LMS and RLS."""


def as_taps(n_taps: object) -> int:
    """Return a filter's length."""
    return as_count(n_taps, "n_taps", high=LONGEST)


def as_kernel_width(bandwidth: object) -> Bandwidth:
    """Return "auto", a width, or a copy of a tracker."""
    if isinstance(bandwidth, Tracker):
        return copy.copy(bandwidth)
    if isinstance(bandwidth, str):
        return as_choice(bandwidth, "bandwidth, if not a number or a tracker,", ["auto"])
    return as_single_width(bandwidth, "bandwidth")


def _as_mask(adapt: ArrayLike, count: int) -> NDArray[np.bool_]:
    flags = as_floats(adapt, "adapt")
    if flags.shape not in ((), (count,)):
        raise ValueError(f"adapt must have shape ({count},), one per sample; got {flags.shape}")
    flags = np.broadcast_to(flags, count)
    mask: NDArray[np.bool_] = flags == 1
    if (unclear := np.flatnonzero(flags != mask)).size:
        row = unclear[0]
        raise ValueError(f"adapt must hold True or False; got {flags[row]} in row {row}")
    return mask


@public("itlkit.filters")
class AdaptiveFilter(Stream[streams.Filter]):
    """A linear filter that learns to predict a desired signal d from an input x."""

    n_taps: int = setting("n_taps")
    _migrations = (name_filter_fields,)

    def _new_core(self) -> streams.Filter:
        settings: dict[str, Any] = dict(self._settings)
        bandwidth = settings.pop("bandwidth", math.inf)
        if isinstance(bandwidth, Tracker):
            settings["tracker"] = bandwidth._core
        elif bandwidth != "auto":
            settings["width"] = bandwidth
        return streams.Filter(settings.pop("n_taps"), **settings)

    @property
    def weights(self) -> FloatArray:
        """The taps, of shape (n_taps,): ``weights[0]`` multiplies the newest sample.

        This is a read-only copy. Assign a whole array to set them.
        """
        weights = self._core.weights()
        weights.flags.writeable = False
        return weights

    @weights.setter
    def weights(self, values: ArrayLike) -> None:
        weights = as_signal(values, "weights")
        if len(weights) != self.n_taps:
            raise ValueError(f"weights must have shape ({self.n_taps},); got {weights.shape}")
        self._core.set_weights(weights)

    @property
    def bandwidth(self) -> float:
        """The kernel width after the last sample; infinite for LMS and RLS."""
        return self._core.width()

    def update(self, x: ArrayLike, d: float) -> float:
        """Learn from one sample, and return its error under the weights before it.

        `x` is the input signal's next value, or a whole regressor of shape (n_taps,).
        """
        if not (isinstance(d, float) and math.isfinite(d)):
            d = as_sample(d, "d")
        if isinstance(x, float) and math.isfinite(x):
            return self._core.update(x, d)
        values = as_floats(x, "x")
        if values.shape not in ((), (self.n_taps,)):
            raise ValueError(
                f"x must be one number or have shape ({self.n_taps},); got shape {values.shape}"
            )
        check_finite(values, "x")
        return self._core.update_row(values, d)

    def run(self, x: ArrayLike, d: ArrayLike, *, adapt: ArrayLike | None = None) -> FilterResult:
        """Learn from many samples, carrying on from the state so far.

        After an error or Ctrl-C, the state is as before.

        Parameters
        ----------
        x : array of shape (n,) or (n, n_taps)
            The input signal, or one regressor a row.
        d : array of shape (n,)
            The desired signal.
        adapt : bool, or array of shape (n,), optional
            False freezes the weights at that sample. The output and the width go on.

        Raises
        ------
        ValueError
            If a value is not finite, or the filter diverges.
        """
        inputs = as_floats(x, "x")
        if inputs.shape[1:] == (self.n_taps,):
            check_finite(inputs, "x", x)
        elif inputs.ndim > 0 and inputs.shape[1:] in ((), (1,)):
            inputs = as_signal(inputs, "x")
        else:
            raise ValueError(
                f"x must have shape (n,) or (n, {self.n_taps}); got shape {inputs.shape}"
            )
        desired = as_signal(d, "d")
        if len(desired) != len(inputs):
            raise ValueError(
                f"x and d must have the same length; got {len(inputs)} and {len(desired)}"
            )
        mask = None if adapt is None else _as_mask(adapt, len(desired))
        found = self._core.run(inputs, desired, mask)
        return FilterResult(found["output"], found["error"], found["bandwidth"])
