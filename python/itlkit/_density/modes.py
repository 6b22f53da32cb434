"""Finds the peaks of any fitted density."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.signal import find_peaks
from scipy.spatial.distance import cdist

from .._base.options import Options
from .._base.validation import FloatArray
from .estimate import Estimate

LogDensity = Callable[[FloatArray], FloatArray]

_PROMINENCE = 0.02  # Nats by which a peak must top the way to any higher one.
_FAINTEST = np.log(1000)  # Nats below the highest peak that is no atom.
_MOST_STARTS, _MOST_CLIMBS = 1000, 64
_PATH = np.linspace(0, 1, 18)[1:-1, None, None]
_ZOOM = np.linspace(-1, 1, 17)


def column_modes(estimate: Estimate, options: Options) -> FloatArray:
    """Return the peaks of one column of numbers as rows, the highest first."""
    log_density, atoms = partial(estimate.log_density, options=options), estimate.atoms(0)
    landmarks = estimate.landmarks()
    logs = log_density(landmarks[:, None])
    # An atom stands for all of its spike.
    smooth = estimate.without_spikes().log_density(landmarks[:, None], options)
    kept = (logs <= smooth + _PROMINENCE) | np.isin(landmarks, atoms)
    landmarks, logs = landmarks[kept], logs[kept]
    peaks = find_peaks(np.pad(logs, 1, constant_values=-1e300), prominence=_PROMINENCE)[0] - 1
    reach = np.pad(np.diff(landmarks), 1)
    places, radii = landmarks[peaks], np.maximum(reach[peaks], reach[peaks + 1])
    at_atoms = np.isin(places, atoms)
    radii[at_atoms] = 0
    for _ in range(6):
        tried = places[:, None] + radii[:, None] * _ZOOM
        heights = log_density(tried.reshape(-1, 1)).reshape(tried.shape)
        places, radii = tried[np.arange(len(tried)), heights.argmax(axis=1)], radii / 8
    heights = heights.max(axis=1)
    clear = at_atoms | (heights > heights[~at_atoms].max(initial=-np.inf) - _FAINTEST)
    return np.asarray(places[clear][np.argsort(-heights[clear], kind="stable"), None])


def table_modes(
    log_density: LogDensity, rows: FloatArray, is_fixed: Callable[[FloatArray], NDArray[np.bool_]]
) -> FloatArray:
    """Return the peaks that climbs from the rows reach. Levels and atoms are fixed cells."""
    distinct = np.unique(rows, axis=0)
    starts = distinct[np.unique(np.linspace(0, len(distinct) - 1, _MOST_STARTS).astype(int))]
    low, high = np.quantile(distinct, [0.1, 0.9], axis=0)
    units = np.where(high > low, high - low, np.maximum(np.ptp(distinct, axis=0), 1e-300))
    box = np.column_stack([distinct.min(axis=0), distinct.max(axis=0)])
    tops = _summits(log_density, starts, is_fixed, units)[:_MOST_CLIMBS]
    climbed = np.array(
        [_climb(log_density, top, ~is_fixed(top[None])[0], units, box) for top in tops]
    )
    found = _summits(log_density, np.vstack([climbed, starts]), is_fixed, units, len(climbed))
    heights = log_density(found)
    return np.asarray(found[heights > heights[0] - _FAINTEST])


def _summits(
    log_density: LogDensity,
    rows: FloatArray,
    is_fixed: Callable[[FloatArray], NDArray[np.bool_]],
    units: FloatArray,
    eligible: int | None = None,
) -> FloatArray:
    """Return, highest first, those of the first rows that a dip parts from the nearest higher."""
    heights = log_density(rows)
    order = np.argsort(-heights, kind="stable")
    rows, heights, fixed = rows[order], heights[order], is_fixed(rows[order])
    kinds = np.unique(np.where(fixed, rows, np.inf), axis=0, return_inverse=True)[1].ravel()
    distances = cdist(*[(rows - rows[0]) / units] * 2, "cityblock")
    distances[(kinds[:, None] != kinds) | ~np.tri(len(rows), k=-1, dtype=bool)] = np.inf
    paths = rows + _PATH * (rows[distances.argmin(axis=1)] - rows)
    dips = log_density(paths.reshape(-1, rows.shape[1])).reshape(len(_PATH), -1).min(axis=0)
    alone = np.isinf(distances.min(axis=1)) | (dips < heights - _PROMINENCE)
    return np.asarray(rows[alone & (order < (eligible or len(rows)))])


def _climb(
    log_density: LogDensity,
    start: FloatArray,
    free: NDArray[np.bool_],
    units: FloatArray,
    box: FloatArray,
) -> FloatArray:
    if not free.any():
        return start
    moves = np.diag(units)[free]
    step = 1e-6
    probes = step * np.vstack([np.zeros(len(moves)), np.eye(len(moves)), -np.eye(len(moves))])

    def descent(offsets: FloatArray) -> tuple[float, FloatArray]:
        logs = log_density(np.clip(start + (offsets + probes) @ moves, *box.T))
        ahead, behind = logs[1:].reshape(2, -1)
        return -logs[0], (behind - ahead) / (2 * step)

    limits = (box - start[:, None])[free] / units[free, None]
    found = minimize(descent, np.zeros(len(moves)), jac=True, method="L-BFGS-B", bounds=limits)
    return np.asarray(np.clip(start + found.x @ moves, *box.T))
