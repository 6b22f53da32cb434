"""Forecasts of a series that has spikes and gaps."""

import numpy as np
from numpy.typing import ArrayLike

from .._base.public import public
from .._base.saving import Fields
from .._base.validation import FloatArray, as_count, as_flag, as_floats
from .._native import streams
from .adaptive_filter import FilterResult
from .stream import LONGEST, Stream, setting

LARGEST = 1e150


def as_series(z: ArrayLike) -> FloatArray:
    """Return samples of shape (n,), which may be NaN, from that shape or from one column."""
    series = as_floats(z, "z")
    if series.ndim == 0 or series.shape[1:] not in ((), (1,)):
        raise ValueError(f"z must have shape (n,); got shape {series.shape}")
    series = series.reshape(-1)
    if (beyond := np.flatnonzero(np.abs(series) > LARGEST)).size:
        row = beyond[0]
        raise ValueError(f"z must be NaN or within ±{LARGEST:g}; got {series[row]} in row {row}")
    return series


@public("itlkit.filters")
class Predictor(Stream[streams.Predictor]):
    """Forecasts a series from its own past, through spikes, gaps and changes of level.

    A `RecursiveMCC` learns the next value from the latest ones. Where a sample is missing or taken
    for a spike, the filter sees an estimate in its place. A jump that lasts is followed from its
    second sample on.

    Parameters
    ----------
    n_taps : int
        The number of past values that a forecast uses. For a seasonal series, a season and one.
    kernel : bool
        Learn with `KernelMCC`, for a long series whose dynamics are not linear.

    Examples
    --------
    >>> import numpy as np, itlkit as itl
    >>> z = 20 + np.sin(np.arange(500) / 3) + 0.01 * np.random.default_rng(0).normal(size=500)
    >>> z[300], z[400:403] = 99, np.nan
    >>> predictor = itl.filters.Predictor(8)
    >>> result = predictor.run(z)
    >>> np.flatnonzero(result.weight < 0.01)
    array([300, 400, 401, 402])
    >>> predictor.predict(2).round(1)
    array([19.8, 19.5])
    """

    n_taps: int = setting("n_taps")
    kernel: bool = setting("kernel")
    _migrations = ()

    def __init__(self, n_taps: int, kernel: bool = False) -> None:
        super().__init__(
            n_taps=as_count(n_taps, "n_taps", high=LONGEST), kernel=as_flag(kernel, "kernel")
        )

    def _new_core(self, state: Fields | None = None) -> streams.Predictor:
        return streams.Predictor(self.n_taps, self.kernel)

    def run(self, z: ArrayLike) -> FilterResult:
        """Take many samples, carrying on from the state so far. NaN marks a missing one.

        ``output[t]`` forecasts ``z[t]`` from the samples before it, and is 0 until there is one.
        ``weight[t]`` is near 0 for an anomaly, and 0 for a missing sample. ``bandwidth[t]`` is
        about three standard deviations of the forecast's error.

        After an error or Ctrl-C, the state is as before.
        """
        series = as_series(z)
        found = self._core.run(series, True)
        return FilterResult(found["output"], series - found["output"], found["bandwidth"])

    def update(self, z: float) -> float:
        """Take one sample, or NaN for a missing one, and return the error of its forecast."""
        if not (isinstance(z, float) and abs(z) <= LARGEST):
            sample = as_floats(z, "z")
            if sample.shape not in ((), (1,)):
                raise ValueError(
                    f"z must be one number; got shape {sample.shape}. Use run for many"
                )
            z = as_series(sample.reshape(1)).item()
        return self._core.update(z)

    def predict(self, n_steps: int = 1) -> FloatArray:
        """Return forecasts of the next samples, of shape (n_steps,), and change nothing."""
        gaps = np.full(as_count(n_steps, "n_steps"), np.nan)
        return self._core.run(gaps, False)["output"]
