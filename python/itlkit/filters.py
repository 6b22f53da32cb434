"""Adaptive filters that tune their own kernel width.

Each is an update rule combined with a criterion:

===============  ==========================  ==========================
Criterion        Gradient step, O(n_taps)    Least squares, O(n_taps²)
===============  ==========================  ==========================
Squared error    `LMS`                       `RLS`
Correntropy      `MCC`                       `RecursiveMCC`
Error entropy    `MEE`
===============  ==========================  ==========================

Start with `MCC`: it does as well as LMS on normal noise, and ignores impulses. `RecursiveMCC`
converges faster on coloured input such as speech. With their defaults, all work at any signal
level.
"""

from typing import Any

from ._base.validation import as_count, as_flag, as_number
from ._streams.adaptive_filter import (
    AdaptiveFilter,
    Bandwidth,
    FilterResult,
    as_kernel_width,
    as_taps,
)
from ._streams.stream import LONGEST, setting

__all__ = ["LMS", "MCC", "MEE", "RLS", "AdaptiveFilter", "FilterResult", "RecursiveMCC"]


class _GradientFilter(AdaptiveFilter):
    step: float = setting("step")
    normalize: bool = setting("normalize")

    def __init__(self, n_taps: int, step: float | None, normalize: bool, **criterion: Any) -> None:
        n_taps, normalize = as_taps(n_taps), as_flag(normalize, "normalize")
        if step is None:
            # A short filter would otherwise move faster than any width can follow.
            step = min(0.5, n_taps / 40) / (1 if normalize else n_taps)
        super().__init__(
            n_taps=n_taps, step=as_number(step, "step"), **criterion, normalize=normalize
        )


class _RecursiveFilter(AdaptiveFilter):
    forgetting: float = setting("forgetting")
    regularization: float | None = setting("regularization")

    def __init__(
        self, n_taps: int, forgetting: float | None, regularization: float | None, **criterion: Any
    ) -> None:
        n_taps = as_taps(n_taps)
        if forgetting is None:
            forgetting = 1 - 1 / max(100, 10 * n_taps)
        if regularization is not None:
            regularization = as_number(regularization, "regularization")
        super().__init__(
            n_taps=n_taps,
            forgetting=as_number(forgetting, "forgetting", high=1.0),
            **criterion,
            regularization=regularization,
        )


class LMS(_GradientFilter):
    """Least mean squares: w += step · e · x, divided by the input's energy by default (NLMS).

    Parameters
    ----------
    n_taps : int
        The number of weights.
    step : float, optional
        Larger is quicker and noisier. The default is min(0.5, n_taps / 40); without `normalize` it
        is that over `n_taps`, which suits an input of unit power.
    normalize : bool
        Divide the step by |x|² + ε, so that it has no unit. ε follows the input's mean energy, and
        keeps noise from moving the weights in pauses.

    Examples
    --------
    >>> import numpy as np, itlkit as itl
    >>> x = np.random.default_rng(0).normal(size=1000)
    >>> lms = itl.filters.LMS(3)
    >>> result = lms.run(x, np.convolve(x, [0.5, -0.3, 0.1])[:1000])
    >>> lms.weights.round(6)
    array([ 0.5, -0.3,  0.1])
    """

    def __init__(self, n_taps: int, *, step: float | None = None, normalize: bool = True) -> None:
        super().__init__(n_taps, step, normalize)


class MCC(_GradientFilter):
    """Maximum correntropy: `LMS` with each step weighed by exp(−e² / 2σ²).

    Each sample updates the width σ first and the weights second.

    Parameters
    ----------
    n_taps, step, normalize
        As in `LMS`.
    bandwidth : "auto", float or tracker
        The width σ, in the units of d. "auto" is a multiple of the median size of the last 100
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
    ) -> None:
        super().__init__(n_taps, step, normalize, bandwidth=as_kernel_width(bandwidth))


class MEE(_GradientFilter):
    """Minimum error entropy over a window, with a fiducial term. O(n_taps · window) a sample.

    The step is `fiducial` times that of `MCC`, plus ``1 − fiducial`` times the mean of
    exp(−(e − e_j)² / 4σ²) · (e − e_j) · (x − x_j) / 2 over the window's earlier samples, whose
    errors e_j are taken with the present weights.

    Parameters
    ----------
    n_taps, step, bandwidth, normalize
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
    ) -> None:
        super().__init__(
            n_taps,
            step,
            normalize,
            bandwidth=as_kernel_width(bandwidth),
            window=as_count(window, "window", 2, LONGEST),
            fiducial=as_number(fiducial, "fiducial", high=1.0, allow_low=True),
        )


class RLS(_RecursiveFilter):
    """Recursive least squares: the weights minimise Σ forgetting^age · e².

    It is computed in factored form, and stays finite through silence, tones and constant input.

    Parameters
    ----------
    n_taps : int
        The number of weights.
    forgetting : float, optional
        In (0, 1]. The filter remembers about 1 / (1 − forgetting) samples: by default 10 a tap, and
        at least 100.
    regularization : float, optional
        The input's correlation matrix starts as this times the identity. By default it is a
        thousandth of each tap's peak power.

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
        self, n_taps: int, *, forgetting: float | None = None, regularization: float | None = None
    ) -> None:
        super().__init__(n_taps, forgetting, regularization)


class RecursiveMCC(_RecursiveFilter):
    """Recursive maximum correntropy: `RLS` with each sample weighed by exp(−e² / 2σ²).

    Parameters
    ----------
    n_taps, forgetting, regularization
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
    ) -> None:
        super().__init__(n_taps, forgetting, regularization, bandwidth=as_kernel_width(bandwidth))
