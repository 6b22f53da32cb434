"""The evidence against independence, from every pair of views.

Each pair has a statistic, the sum of its features' squared covariances, whose mean and variance
over all shuffles of the rows are known exactly.
"""

from typing import Any

import numpy as np

from ..._base.validation import FloatArray
from .columns import Group
from .tails import combined, tail_areas
from .views import measure

_NEGLIGIBLE = 1e-6  # A view with less of its variance left is a function of the given columns.
_PRIOR_ROWS = 5
_LEAST_FREEDOM = 3.5


def evidence(x: Group, y: Group, given: Group, threads: int) -> tuple[float, float]:
    """Return the statistic and the p-value of complete columns, of which none is constant."""
    if not x.width or not y.width:
        return 0.0, 1.0
    views, moments = measure(x, y, given, threads)
    n, freedom = x.rows, x.rows - moments["regressors"]
    traces, overlaps = moments["traces"], moments["overlaps"]
    live = traces > _NEGLIGIBLE * n * (views.ranges[:, 1] - views.ranges[:, 0])
    split = len(views.weights)
    xs, ys = np.flatnonzero(live[:split])[:, None], split + np.flatnonzero(live[split:])
    if not xs.size or not ys.size or freedom < _LEAST_FREEDOM:
        return 0.0, 1.0

    def both(values: FloatArray) -> Any:
        return values[xs] * values[ys]

    squares, fourths = overlaps.diagonal(), moments["diagonals"].diagonal()
    mean = both(traces) / freedom
    spread = 2 * both(freedom * squares - traces**2) / (freedom**2 * (freedom + 2) * (freedom - 1))
    excess = n * (n + 1.0) * fourths - (n - 1.0) * (traces**2 + 2 * squares)
    variance = spread + both(excess) / ((n + 1.0) * n * (n - 1.0) * (n - 2.0) * (n - 3.0))
    relative = variance / mean**2
    if given.width:
        # Both sides may be noisiest at the same given values, which shuffling would hide. The rows'
        # own products show that, unless few rows carry them.
        carriers = mean / both(fourths / traces.clip(1e-300))
        trust = carriers / (carriers + _PRIOR_ROWS)
        seen = moments["diagonals"][xs, ys] / moments["shrinkage"]
        mean = np.maximum(seen, mean + trust * (seen - mean))
        relative += trust * (2 * moments["pair_squares"][xs, ys] - relative)
    varies = (relative > _NEGLIGIBLE).ravel()
    if not varies.any():
        return 0.0, 1.0
    deviation = np.sqrt(relative.clip(_NEGLIGIBLE))
    scores = (overlaps[xs, ys] / mean - 1) / deviation
    # A gamma law's skewness, raised by as much as the features' unequal variances imply.
    skews = 2 * deviation * both(moments["cubes"] * traces / squares.clip(1e-150) ** 2)
    lengths = np.sqrt(squares.clip(1e-300))
    alike = overlaps / np.outer(lengths, lengths)
    correlation = np.kron(alike[xs, xs.T], alike[ys[:, None], ys])[np.ix_(varies, varies)]
    areas = tail_areas(scores.ravel()[varies], skews.ravel()[varies])
    weights = views.weights[xs, ys - split].ravel()[varies]
    return float(scores.ravel()[varies].max()), combined(areas, weights, correlation)
