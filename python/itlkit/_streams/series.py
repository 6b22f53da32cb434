"""Cleans a series of spikes and gaps, with no model given."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._base.containers import with_index
from .._base.public import public
from .._base.table import read_numbers
from .._base.validation import FloatArray, check_finite
from .._native import streams
from .motion import process_noises, read_times, transitions
from .noise_fit import first_noise
from .state_space import DIFFUSE

# The variances that a usual interval adds to the level and to the slope, over the noise's, in a
# local level, a level with a drift, and a smooth trend. The filter learns a factor on both.
_MODELS = ((0.3, 0.0), (0.3, 3e-4), (0.0, 1e-3))
# The first slope's variance, in usual changes. A trend thus pays for its parameter, but not much.
_FIRST_SLOPE = 4.0


@public("itlkit.filters")
class SeriesResult(NamedTuple):
    """What `smooth_series` returns. Each part has the shape and the labels of the series.

    Attributes
    ----------
    value : array, series or frame
        The level at each step, gaps included.
    std : array, series or frame
        The level's standard error.
    weight : array, series or frame
        1 for a reading that was used in full, 0 for a spike, and NaN if it was missing.
    """

    value: Any
    std: Any
    weight: Any


@public("itlkit.filters")
def smooth_series(z: ArrayLike, times: ArrayLike | None = None) -> SeriesResult:
    """Estimate a series' level through noise, spikes, gaps and true jumps.

    It is `CorrentropyKalman.smooth` under a local level or a local trend, whichever is likelier.

    Parameters
    ----------
    z : array of shape (steps,) or (steps, n_series)
        NaN marks a gap. Each column is smoothed by itself.
    times : array of shape (steps,), optional
        Numbers or dates, in any order. By default they are pandas' index, if that holds dates or
        durations that follow no calendar rule. Otherwise the steps are even.

    Returns
    -------
    SeriesResult

    Examples
    --------
    >>> import numpy as np, itlkit as itl
    >>> z = np.arange(100.0) + np.random.default_rng(0).normal(size=100)
    >>> z[50], z[70] = 1000, np.nan
    >>> out = itl.filters.smooth_series(z)
    >>> out.value[[50, 70]].round(), out.weight[[49, 50, 70]].round()
    (array([50., 70.]), array([ 1.,  0., nan]))
    """
    table = read_numbers(z, "z", None)
    values, columns, index = table.values, table.columns, table.row_labels
    for column in columns.times:
        raise TypeError(
            f"z must hold numbers; got {columns.kind(column)} in {columns.label(column)}. "
            "Pass that column as times"
        )
    if np.isinf(values).any():
        check_finite(np.where(np.isnan(values), 0, values), "z", columns.names)
    if times is None and _is_uneven(index):
        times = index
    order: Any = slice(None)
    intervals = np.ones(())
    if times is not None:
        at = read_times(times, values.shape[:1])
        order = np.argsort(at, kind="stable")
        intervals = np.diff(at[order], prepend=at.min())
        intervals /= np.median(intervals[intervals > 0]) if intervals.any() else 1

    found = np.empty((3, *values.shape))
    for column, readings in enumerate(values[order].T):
        if np.isnan(readings).all():
            raise ValueError(f"z has no reading in {columns.label(column)}: all are missing")
        found[:, order, column] = _smooth(readings, intervals)
    if table.is_vector:
        parts = [with_index(part[:, 0], index) for part in found]
        return SeriesResult(*(_named(part, z) for part in parts))
    if index is None and columns.library:
        return SeriesResult(*map(columns._replace(categories=()).as_given, found))
    return SeriesResult(*(with_index(part, index, columns.names) for part in found))


def _is_uneven(index: Any) -> bool:
    """Months and business days count as even steps."""
    if index is None or index.dtype.kind not in "mM":
        return False
    return not (index.is_monotonic_increasing and type(index)(index, freq="infer").freq)


def _named(part: Any, series: Any) -> Any:
    if type(part) is not np.ndarray:
        part.name = series.name
    return part


def _smooth(readings: FloatArray, intervals: FloatArray) -> FloatArray:
    """Return the value, standard error and weight of each step."""
    present = np.flatnonzero(~np.isnan(readings))
    origin = np.partition(readings[present], len(present) // 2)[len(present) // 2]
    unit = np.sqrt(first_noise(readings[:, None])[0])
    z = (readings[:, None] - origin) / unit

    motion, drift = transitions(intervals, 1), process_noises(intervals, np.ones((1, 1)))
    best = -np.inf
    for level, slope in _MODELS:
        n = 2 if slope else 1
        noise = slope * drift + level * intervals[..., None, None] * [[1, 0], [0, 0]]
        model = {
            "transition": motion[..., :n, :n].copy(),
            "process_noise": noise[..., :n, :n].copy(),
        }
        constants = {"observation": np.eye(1, n), "observation_noise": np.ones((1, 1))}
        core = streams.Kalman(
            np.zeros(n), np.diag([DIFFUSE, _FIRST_SLOPE][:n]), 1, constants, None, True, True
        )
        score = float(_call(core, z, model, "score")["log_likelihood"])
        if score > best:
            best, chosen = score, (core, z, model)
    out = _call(*chosen, "smooth")
    deviations = unit * np.sqrt(out["covariance"][:, 0, 0])
    return np.array([origin + unit * out["state"][:, 0], deviations, out["weight"][:, 0]])


def _call(
    core: streams.Kalman, z: FloatArray, model: dict[str, Any], job: str
) -> dict[str, FloatArray]:
    return core.run(z, lambda _: model, job, 1)
