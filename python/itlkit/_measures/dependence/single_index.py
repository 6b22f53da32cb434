"""Projection pursuit: the one combination of several columns of which a target is a curve."""

import numpy as np
from numpy.polynomial import chebyshev

from ..._base.validation import FloatArray

_STARTS, _SCANNED_ROWS, _BINS = 96, 512, 16
_DEGREE, _STEPS, _DAMPING = 10, 4, 1e-4
_REACH = 2.5  # Standard deviations of the index, over which the curve is resolved best.


def index_weights(basis: FloatArray, searched: int, target: FloatArray) -> FloatArray:
    """Return w for which some curve h(w · basis) fits the target, by Gauss-Newton steps.

    They start from the first row of `basis`, or from a mixture of the `searched` rows after it.
    """
    basis = basis - basis.mean(axis=1, keepdims=True)
    starts = np.zeros((_STARTS, len(basis)))
    starts[0, 0] = 1
    starts[1:, 1 : searched + 1] = np.random.default_rng(0).normal(size=(_STARTS - 1, searched))
    step = -(-len(target) // _SCANNED_ROWS)
    weights = starts[_explained(starts @ basis[:, ::step], target[::step]).argmax()]
    for _ in range(_STEPS):
        index = weights @ basis
        unit = 1 / (_REACH * index.std() + 1e-12)
        squashed = np.tanh(unit * index)
        powers = chebyshev.chebvander(squashed, _DEGREE).T
        curve = _least_squares(powers, target)
        slope = chebyshev.chebder(curve) @ powers[:-1] * (1 - squashed**2)
        change = _least_squares(np.r_[powers, slope * basis], target)[len(powers) :]
        weights = unit * weights + change
    return np.asarray(weights)


def _explained(indices: FloatArray, target: FloatArray) -> FloatArray:
    """Return how much of the target's squares the means in each index's bins explain."""
    scaled = indices / (_REACH * indices.std(axis=1, keepdims=True) + 1e-12)
    bins = ((np.tanh(scaled) + 1) * _BINS / 2).astype(np.intp).clip(max=_BINS - 1)
    bins = (bins + _BINS * np.arange(len(bins))[:, None]).ravel()
    sums, sizes = (
        np.bincount(bins, own, _BINS * len(indices))
        for own in (np.tile(target, len(indices)), None)
    )
    return np.asarray((sums**2 / sizes.clip(1)).reshape(-1, _BINS).sum(axis=1))


def _least_squares(rows: FloatArray, target: FloatArray) -> FloatArray:
    products = rows @ rows.T
    products += np.diag(_DAMPING * products.diagonal() + 1e-9)
    return np.asarray(np.linalg.solve(products, rows @ target))
