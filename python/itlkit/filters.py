"""Adaptive filters that tune their own step size and bandwidth, and a robust Kalman filter.

Each adaptive filter is an update rule combined with a criterion:

Criterion        Gradient step, O(n_taps)    Least squares, O(n_taps²)
Squared error    `LMS`                       `RLS`
Correntropy      `MCC`                       `RecursiveMCC`
Error entropy    `MEE`

Start with `RecursiveMCC` for up to about 64 weights: it ignores outliers, and the input's
correlation, offset and units do not slow it. `MCC` is for longer filters. With their defaults, all
work at any signal level, and keep their weights through pauses and bursts of noise.

`KernelMCC` learns a system that is not linear, and `Predictor` forecasts a series from its past.
`CorrentropyKalman` tracks the state of a model through outliers, and learns its noise.
`smooth_series` cleans a series of spikes and gaps with no model given.
"""

from typing import Any, ClassVar

from ._base.validation import as_count, as_flag, as_number
from ._streams.adaptive_filter import (
    AdaptiveFilter,
    Bandwidth,
    FilterResult,
    as_kernel_width,
    as_sizes,
)
from ._streams.kalman import CorrentropyKalman
from ._streams.kalman_result import KalmanResult
from ._streams.predictor import Predictor
from ._streams.series import SeriesResult, smooth_series
from ._streams.stream import LONGEST, setting

__all__ = [
    "LMS",
    "MCC",
    "MEE",
    "RLS",
    "AdaptiveFilter",
    "CorrentropyKalman",
    "FilterResult",
    "KalmanResult",
    "KernelMCC",
    "Predictor",
    "RecursiveMCC",
    "SeriesResult",
    "smooth_series",
]


class _GradientFilter(AdaptiveFilter):
    step: float | None = setting("step")
    normalize: bool = setting("normalize")
    _kind: ClassVar = {"recursive": False}

    def __init__(
        self, n_taps: int, n_channels: int, step: float | None, normalize: bool, **criterion: Any
    ) -> None:
        n_taps, n_channels = as_sizes(n_taps, n_channels)
        if not (normalize := as_flag(normalize, "normalize")) and step is None:
            step = min(0.5, n_taps * n_channels / 40) / (n_taps * n_channels)
        super().__init__(
            n_taps=n_taps,
            step=None if step is None else as_number(step, "step"),
            **criterion,
            normalize=normalize,
            n_channels=n_channels,
        )


class _RecursiveFilter(AdaptiveFilter):
    forgetting: float | None = setting("forgetting")
    regularization: float | None = setting("regularization")
    _kind: ClassVar = {"recursive": True}

    def __init__(
        self,
        n_taps: int,
        n_channels: int,
        forgetting: float | None,
        regularization: float | None,
        **criterion: Any,
    ) -> None:
        n_taps, n_channels = as_sizes(n_taps, n_channels)
        if regularization is not None:
            regularization = as_number(regularization, "regularization")
            if forgetting is None:
                forgetting = 1 - 1 / max(100, 10 * n_taps * n_channels)
        super().__init__(
            n_taps=n_taps,
            forgetting=None
            if forgetting is None
            else as_number(forgetting, "forgetting", high=1.0),
            **criterion,
            regularization=regularization,
            n_channels=n_channels,
        )


class LMS(_GradientFilter):
    """Least mean squares: w += step · e · x, divided by the input's energy by default (NLMS).

    Parameters
    ----------
    n_taps : int
        The number of weights for each channel.
    step : float, optional
        A fixed step size: larger is quicker and noisier. By default it tunes itself: the weights
        move by the share of the error that their uncertainty explains, beside the present noise.
    normalize : bool
        Divide a fixed step size by ‖x‖² + ε, so that it has no unit; ε follows the input's mean
        energy. False gives the textbook recursion, whose default step suits input of unit power.
    n_channels : int
        The number of input signals.

    Examples
    --------
    >>> import numpy as np, itlkit as itl
    >>> x = np.random.default_rng(0).normal(size=1000)
    >>> lms = itl.filters.LMS(3)
    >>> result = lms.run(x, np.convolve(x, [0.5, -0.3, 0.1])[:1000])
    >>> lms.weights.round(6)
    array([ 0.5, -0.3,  0.1])
    """

    def __init__(
        self, n_taps: int, *, step: float | None = None, normalize: bool = True, n_channels: int = 1
    ) -> None:
        super().__init__(n_taps, n_channels, step, normalize)


class MCC(_GradientFilter):
    """Maximum correntropy: `LMS` with each step weighed by exp(−e² / 2σ²).

    Each sample updates the width σ first and the weights second.

    Parameters
    ----------
    n_taps, step, normalize, n_channels
        As in `LMS`.
    bandwidth : "auto", float or tracker
        The width σ, in the units of d. "auto" is a multiple of the median size of the latest
        errors. A tracker is copied and fed the errors, and its width is used as it is.

    Examples
    --------
    >>> import numpy as np, itlkit as itl
    >>> x = np.random.default_rng(0).normal(size=2000)
    >>> d = np.convolve(x, [0.5, -0.3, 0.1])[:2000]
    >>> d[::20] += 1000
    >>> mcc = itl.filters.MCC(3)
    >>> result = mcc.run(x, d)
    >>> mcc.weights.round(6)
    array([ 0.5, -0.3,  0.1])
    """

    def __init__(
        self,
        n_taps: int,
        *,
        step: float | None = None,
        bandwidth: Bandwidth = "auto",
        normalize: bool = True,
        n_channels: int = 1,
    ) -> None:
        super().__init__(n_taps, n_channels, step, normalize, bandwidth=as_kernel_width(bandwidth))


class MEE(_GradientFilter):
    """Minimum error entropy over a window, with a fiducial term. O(n_taps · window) a sample.

    The step is `fiducial` times that of `MCC`, plus ``1 − fiducial`` times the mean of
    exp(−(e − e_j)² / 4σ²) · (e − e_j) · (x − x_j) / 2 over the window's earlier samples, whose
    errors e_j are taken with the present weights.

    Parameters
    ----------
    n_taps, step, bandwidth, normalize, n_channels
        As in `MCC`.
    window : int
        The number of samples whose errors are compared, the newest included.
    fiducial : float
        From 0 to 1. Entropy is blind to an offset of the error; this share of correntropy holds the
        error at zero.

    Examples
    --------
    >>> import numpy as np, itlkit as itl
    >>> t = np.random.default_rng(0).normal(size=3000)
    >>> mee = itl.filters.MEE(2)
    >>> result = mee.run(np.column_stack([t, np.ones(3000)]), 2 * t + 5)
    >>> mee.weights.round(6)
    array([2., 5.])
    """

    window: int = setting("window")
    fiducial: float = setting("fiducial")

    def __init__(
        self,
        n_taps: int,
        *,
        step: float | None = None,
        bandwidth: Bandwidth = "auto",
        normalize: bool = True,
        window: int = 16,
        fiducial: float = 0.5,
        n_channels: int = 1,
    ) -> None:
        super().__init__(
            n_taps,
            n_channels,
            step,
            normalize,
            bandwidth=as_kernel_width(bandwidth),
            window=as_count(window, "window", 2, LONGEST),
            fiducial=as_number(fiducial, "fiducial", high=1.0, allow_low=True),
        )


class RLS(_RecursiveFilter):
    """Recursive least squares: the weights minimise a weighted sum of the squared errors.

    By default a sample weighs less the noisier its neighbours are, and the past is forgotten only
    when the system is found to have changed. It is computed in factored form, and stays finite
    through silence, tones and constant input.

    Parameters
    ----------
    n_taps : int
        The number of weights for each channel.
    forgetting : float, optional
        In (0, 1]. Given this, the filter minimises Σ forgetting^age · e², and so remembers about
        1 / (1 − forgetting) samples.
    regularization : float, optional
        The input's correlation matrix starts as this times the identity, rather than a thousandth
        of each tap's peak power. It gives the textbook recursion, whose default memory is 10
        samples a weight, and at least 100.
    n_channels : int
        The number of input signals.

    Examples
    --------
    >>> import numpy as np, itlkit as itl
    >>> x = np.random.default_rng(0).normal(size=100)
    >>> rls = itl.filters.RLS(3)
    >>> result = rls.run(x, np.convolve(x, [0.5, -0.3, 0.1])[:100])
    >>> rls.weights.round(3)
    array([ 0.5, -0.3,  0.1])
    """

    def __init__(
        self,
        n_taps: int,
        *,
        forgetting: float | None = None,
        regularization: float | None = None,
        n_channels: int = 1,
    ) -> None:
        super().__init__(n_taps, n_channels, forgetting, regularization)


class RecursiveMCC(_RecursiveFilter):
    """Recursive maximum correntropy: `RLS` with each sample weighed by exp(−e² / 2σ²).

    Parameters
    ----------
    n_taps, forgetting, regularization, n_channels
        As in `RLS`.
    bandwidth : "auto", float or tracker
        As in `MCC`.

    Examples
    --------
    >>> import numpy as np, itlkit as itl
    >>> x = np.random.default_rng(0).normal(size=500)
    >>> d = np.convolve(x, [0.5, -0.3, 0.1])[:500]
    >>> d[::20] += 1000
    >>> recursive = itl.filters.RecursiveMCC(3)
    >>> result = recursive.run(x, d)
    >>> recursive.weights.round(3)
    array([ 0.5, -0.3,  0.1])
    """

    def __init__(
        self,
        n_taps: int,
        *,
        forgetting: float | None = None,
        bandwidth: Bandwidth = "auto",
        regularization: float | None = None,
        n_channels: int = 1,
    ) -> None:
        super().__init__(
            n_taps, n_channels, forgetting, regularization, bandwidth=as_kernel_width(bandwidth)
        )


class KernelMCC(AdaptiveFilter):
    """A kernel adaptive filter: `RecursiveMCC` on Gaussian features, for a nonlinear system.

    It chooses the kernels' centres, width and regularisation itself, and finds the directions of
    the input that matter. A linear `RecursiveMCC` runs beside it, and takes over the output where
    it predicts as well. `weights` are that filter's, and assigning them starts the kernels afresh.

    Memory and the mean time per sample are bounded. Now and then one sample takes some tens of
    milliseconds, to refit the kernels.

    Parameters
    ----------
    n_taps, n_channels
        As in `RLS`. It suits up to about 10 inputs in all.
    bandwidth : "auto", float or tracker
        The width of the kernel on the errors, as in `MCC`.

    Examples
    --------
    >>> import numpy as np, itlkit as itl
    >>> x = np.random.default_rng(0).normal(size=1000)
    >>> d = np.sin(3 * x)
    >>> d[::20] += 1000
    >>> kernel = itl.filters.KernelMCC(1)
    >>> result = kernel.run(x, d)
    >>> round(kernel.predict(np.pi / 6), 2)
    1.0
    """

    _kind: ClassVar = {"recursive": True, "nonlinear": True}

    def __init__(self, n_taps: int, *, bandwidth: Bandwidth = "auto", n_channels: int = 1) -> None:
        n_taps, n_channels = as_sizes(n_taps, n_channels)
        super().__init__(n_taps=n_taps, bandwidth=as_kernel_width(bandwidth), n_channels=n_channels)
