"""Kernel widths that follow a stream, at O(window) a sample."""

import numpy as np
from numpy.typing import ArrayLike

from .._base.public import public
from .._base.saving import Fields
from .._base.validation import FloatArray, as_count, as_flag, as_number, as_single_width
from .._native import streams
from .format1 import name_tracker_fields
from .stream import LONGEST, Stream, as_sample, as_signal, setting

_LARGEST = 1e300  # Every tracker takes samples up to this size.


class Tracker(Stream[streams.Tracker]):
    """The methods of every tracker."""

    window: int = setting("window")
    _migrations = (name_tracker_fields,)

    @property
    def bandwidth(self) -> float:
        """The width after the last sample."""
        return self._core.width()

    def update(self, x: float) -> float:
        """Take one sample, and return the width after it."""
        if not (isinstance(x, float) and -_LARGEST <= x <= _LARGEST):
            x = as_sample(x, "x")
            if abs(x) > _LARGEST:
                return float(self.run([x])[0])
        return self._core.update(x)

    def run(self, xs: ArrayLike) -> FloatArray:
        """Take samples of shape (n,), and return the width after each.

        It carries on from the state so far. After an error or Ctrl-C, the state is as before.
        """
        samples = as_signal(xs, "xs")
        largest = self._core.largest_sample()
        if len(samples) and max(samples.max(), -samples.min()) > largest:
            row = np.argmax(np.abs(samples) > largest)
            raise ValueError(f"xs must be within ±{largest:g}; got {samples[row]} in row {row}")
        return self._core.run(samples)


@public()
class OnlineBandwidth(Tracker):
    """The kernel width of a stream's density, by Paiva and Príncipe's fixed-point update.

    With ``robust=False`` it is their online rule. Each sample x gives the term
    Σ k_i (x − x_i)² / Σ k_i, with k_i = exp(−(x − x_i)² / 2σ²) over the ``window − 1`` samples
    before it, and σ² is the mean of the last `window` terms.

    Parameters
    ----------
    window : int
        How many samples describe the present.
    init : float, optional
        The width until the samples give one; 1 by default. It affects no later width.
    robust : bool
        Compute the terms at a width taken from the spacing of the window's sorted values, in place
        of the last σ. The result on normal data is the same, but it follows a change within two
        windows, ignores outliers, and stays positive on rounded signals and in silence.

    Examples
    --------
    >>> import numpy as np, itlkit as itl
    >>> signal = np.random.default_rng(0).normal(scale=20, size=5000)
    >>> widths = itl.OnlineBandwidth().run(signal)
    >>> round(widths.mean())
    9
    """

    init: float | None = setting("init")
    robust: bool = setting("robust")

    def __init__(
        self, window: int = 100, *, init: float | None = None, robust: bool = True
    ) -> None:
        super().__init__(
            window=as_count(window, "window", 2, LONGEST),
            init=None if init is None else as_single_width(init, "init"),
            robust=as_flag(robust, "robust"),
        )

    def _new_core(self, state: Fields | None = None) -> streams.Tracker:
        make = streams.robust_tracker if self.robust else streams.fixed_point_tracker
        return make(window=self.window, init=self.init or 1.0)


@public()
class GradientBandwidth(Tracker):
    """Singh and Príncipe's stochastic gradient update, the baseline of `OnlineBandwidth`.

    Each sample x adds step · Σ k_i ((x − x_i)² / σ³ − 1 / σ) / (Σ k_i + eps) to σ, with
    k_i = exp(−(x − x_i)² / 2σ²) over the ``window − 1`` samples before it. A step that would not
    leave σ positive is not taken.

    Parameters
    ----------
    step : float
        The step size, in the signal's units squared: it suits one size of signal only.
    window : int
        How many samples describe the present.
    init : float
        The width to start from.
    eps : float
        Damps the step at an isolated sample.

    Examples
    --------
    >>> import itlkit as itl
    >>> itl.GradientBandwidth(0.1).run([0.0, 2.0]).round(3)
    array([1.   , 1.279])
    """

    step: float = setting("step")
    init: float = setting("init")
    eps: float = setting("eps")

    def __init__(
        self, step: float, window: int = 100, *, init: float = 1.0, eps: float = 0.01
    ) -> None:
        super().__init__(
            step=as_number(step, "step"),
            window=as_count(window, "window", 2, LONGEST),
            init=as_single_width(init, "init"),
            eps=as_number(eps, "eps", allow_low=True),
        )

    def _new_core(self, state: Fields | None = None) -> streams.Tracker:
        return streams.gradient_tracker(**self._settings)
