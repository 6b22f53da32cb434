"""Finds the peaks of any fitted density."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import DisjointSet
from scipy.optimize import minimize
from scipy.signal import find_peaks
from scipy.spatial.distance import cdist
from scipy.stats import rankdata

from .._base.options import Options
from .._base.validation import FloatArray
from .estimate import Estimate
from .training import Training

LogDensity = Callable[[FloatArray], FloatArray]
Indices = NDArray[np.intp]

_PROMINENCE = 0.02  # Nats by which a peak must top the way to any higher one.
_FAINTEST = np.log(1000)  # Nats below the highest peak that is no atom.
_EVIDENCE = 6.0  # Squared standard errors. With less, sparse tails and curved ridges get modes.
_SMALL_SHARE = 0.1  # Of few rows, so many are enough.
_MOST_NODES, _NEIGHBOURS, _BAND = 3000, 9, 256  # A row is one of its own neighbours.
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


def table_modes(estimate: Estimate, training: Training, options: Options) -> FloatArray:
    """Return the peaks that the rows support, the highest first. Levels and atoms are fixed cells.

    The rows are joined to their neighbours, and the density's level is lowered over that graph.
    Where two hills meet, each has n rows above the pass and an excess mass of e rows. They are two
    modes if both have e > b / 2 + √(b n), with b = `_EVIDENCE`. Their tops are then climbed.
    """
    log_density = partial(estimate.log_density, options=options)
    rows, counts = _nodes(estimate, training, options)
    fixed = training.columns.discrete | np.column_stack(
        [np.isin(cells, estimate.atoms(column)) for column, cells in enumerate(rows.T)]
    )
    kinds = np.unique(np.where(fixed, rows, np.inf), axis=0, return_inverse=True)[1].ravel()
    heights = log_density(rows)
    nearest, higher = _neighbours(rankdata(rows, axis=0), kinds, heights)
    low, high = np.quantile(rows, [0.1, 0.9], axis=0)
    units = np.where(high > low, high - low, np.maximum(np.ptp(rows, axis=0), 1e-300))
    box = np.column_stack([rows.min(axis=0), rows.max(axis=0)])

    # In d columns a row lies d / 2 nats below the peaks and passes. Its neighbours' mean is nearer.
    for _ in range(int(math.log2(max(np.count_nonzero(~fixed.all(axis=0)) / 2, 1)))):
        means = np.where(fixed, rows, (rows[nearest] / _NEIGHBOURS).sum(axis=1).clip(*box.T))
        lifted = log_density(means)
        rows = np.where((lifted > heights)[:, None], means, rows)
        heights = np.maximum(lifted, heights)
    tops = _tops_of_hills(heights, counts, *_passes(log_density, rows, heights, nearest, higher))
    peaks = np.array([_climb(log_density, rows[top], ~fixed[top], units, box) for top in tops])
    return _parted(log_density, peaks, kinds[tops], units)


def _nodes(
    estimate: Estimate, training: Training, options: Options
) -> tuple[FloatArray, FloatArray]:
    """Return some rows and their effective counts. Draws stand in for the rows that have gaps."""
    rows, _, separate, masses = training.distinct(options)
    chosen = np.unique(np.linspace(0, len(rows) - 1, _MOST_NODES).astype(int))
    rows, separate, masses = rows[chosen], separate[chosen], masses[chosen]
    if (holed := np.isinf(rows).any(axis=1)).any():
        rows[holed] = estimate.sample(int(holed.sum()), np.random.default_rng(0), options)
    return rows, masses * masses.sum() / (masses**2 / separate).sum()


def _neighbours(ranks: FloatArray, kinds: Indices, heights: FloatArray) -> tuple[Indices, Indices]:
    """Return the nearest rows of each row's kind, and the nearest higher one, or else itself."""
    higher = np.arange(len(ranks))
    nearest, order = np.tile(higher[:, None], _NEIGHBOURS), np.lexsort((-heights, kinds))
    for members in np.split(order, np.cumsum(np.bincount(kinds))[:-1]):
        own, count = ranks[members], min(_NEIGHBOURS, len(members))
        squares = (own**2).sum(axis=1)
        for start in range(0, len(own), _BAND):
            band = np.arange(start, min(start + _BAND, len(own)))
            distances = squares - 2 * own[band] @ own.T  # Exact, and less a constant for each row.
            nearest[members[band], :count] = members[
                np.argpartition(distances, count - 1)[:, :count]
            ]
            distances[band[:, None] <= np.arange(len(own))] = np.inf
            higher[members[band]] = members[distances.argmin(axis=1)]
    return nearest, higher


def _passes(
    log_density: LogDensity,
    rows: FloatArray,
    heights: FloatArray,
    nearest: Indices,
    higher: Indices,
) -> tuple[Indices, FloatArray]:
    """Return pairs of rows, and the lowest log density between each. Near ones get one look."""
    own = np.arange(len(rows))
    near = np.column_stack([own.repeat(_NEIGHBOURS), nearest.ravel()])
    near = np.unique(np.sort(near[near[:, 0] != near[:, 1]]), axis=0)
    far = np.column_stack([own, higher])[(nearest != higher[:, None]).all(axis=1)]
    dips = [
        _lowest_between(log_density, rows[pairs[:, 0]], rows[pairs[:, 1]], path)
        for pairs, path in ((near, np.full((1, 1, 1), 0.5)), (far, _PATH))
    ]
    pairs = np.vstack([near, far])
    return pairs, np.minimum(np.concatenate(dips), heights[pairs].min(axis=1))


def _lowest_between(
    log_density: LogDensity, starts: FloatArray, ends: FloatArray, path: FloatArray = _PATH
) -> FloatArray:
    points = (starts + path * (ends - starts)).reshape(-1, starts.shape[1])
    return np.asarray(log_density(points).reshape(len(path), len(starts)).min(axis=0))


@dataclass
class _Hill:
    top: int  # The row that stands for it.
    rows: float
    log_area: float  # Of Σ count / density, which is its area times the number of all rows.

    def is_faint(self, level: float, bar: float) -> bool:
        excess = self.rows - math.exp(self.log_area + level)
        return excess <= bar / 2 + math.sqrt(bar * self.rows)


def _tops_of_hills(
    heights: FloatArray, counts: FloatArray, pairs: Indices, passes: FloatArray
) -> list[int]:
    areas = (np.log(counts) - heights).tolist()
    hills = dict(enumerate(map(_Hill, range(len(counts)), counts.tolist(), areas)))
    bar, tops = min(_EVIDENCE, _SMALL_SHARE * counts.sum()), []
    joined, order = DisjointSet(hills), np.argsort(-passes, kind="stable")
    for (a, b), level in zip(pairs[order].tolist(), passes[order].tolist(), strict=True):
        if joined.connected(a, b):
            continue
        one, other = hills.pop(joined[a]), hills.pop(joined[b])
        (_, _, top), (is_faint, _, lower) = sorted(
            (hill.is_faint(level, bar), -heights[hill.top], hill.top) for hill in (one, other)
        )
        if not is_faint:
            tops.append(lower)
        joined.merge(a, b)
        log_area = np.logaddexp(one.log_area, other.log_area)
        hills[joined[a]] = _Hill(top, one.rows + other.rows, log_area)
    # Each hill that is left is a combination of levels and atoms.
    least = min(bar, _SMALL_SHARE * max(hill.rows for hill in hills.values()))
    return tops + [hill.top for hill in hills.values() if hill.rows > least]


def _parted(
    log_density: LogDensity, peaks: FloatArray, kinds: Indices, units: FloatArray
) -> FloatArray:
    """Return, highest first, the peaks that a dip parts from the nearest higher of their kind."""
    heights = log_density(peaks)
    order = np.argsort(-heights, kind="stable")
    peaks, heights, kinds = peaks[order], heights[order], kinds[order]
    distances = cdist(*[(peaks - peaks[0]) / units] * 2, "cityblock")
    distances[(kinds[:, None] != kinds) | ~np.tri(len(peaks), k=-1, dtype=bool)] = np.inf
    dips = _lowest_between(log_density, peaks, peaks[distances.argmin(axis=1)])
    return np.asarray(peaks[np.isinf(distances.min(axis=1)) | (dips < heights - _PROMINENCE)])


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
