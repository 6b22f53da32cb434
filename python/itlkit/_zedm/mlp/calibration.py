"""Turns a network's scores into probabilities that held-out rows bear out."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import fmin_l_bfgs_b

from ..._base.validation import FloatArray
from .network import Labels

_SHARPNESSES = 2.0 ** np.arange(-1, 3.6, 0.5)
_FLOORS = np.array([0.0, 0.01, 0.03, 0.1, 0.2, 0.3, 0.45, 0.7])
# The deviations of normal priors on the sharpness, the lift and the floor's logarithm, about the
# best point of the grid above.
_DEVIATIONS = np.array([2.0, 0.3, 3.0])
_TOLERANCE = 0.2  # In standard errors.


class Calibration(NamedTuple):
    """Probabilities are (1 − floor) softmax(sharpness · scores + offsets) + floor / classes."""

    sharpness: float = 2.0  # (1 + tanh z) / 2 is logistic(2 z).
    floor: float = 0.0
    offsets: FloatArray | None = None


def softmax(scores: FloatArray) -> FloatArray:
    """Return class probabilities along the last axis; one score is the log-odds of two classes."""
    if scores.shape[-1] == 1:
        scores = np.concatenate([np.minimum(-scores, 0), np.minimum(scores, 0)], axis=-1)
    else:
        scores = scores - scores.max(axis=-1, keepdims=True)
    odds: FloatArray = np.exp(scores, out=scores)
    odds /= np.einsum("...k->...", odds)[..., None]
    return odds


def calibrate(scores: FloatArray, labels: Labels, weights: FloatArray) -> tuple[float, Calibration]:
    """Return the calibration of least log loss, after that loss. The weights' unit is one row.

    The floor keeps a few wrong labels from deciding the matter. The offsets are one multiple, the
    lift, of minus the logarithms of the classes' sizes: a bounded loss takes some rows of a rare
    class for wrong labels, and so makes that class rarer still.
    """
    binary = scores.shape[1] == 1
    if binary:
        scores = np.hstack([np.zeros_like(scores), scores])
    classes, own = scores.shape[1], (labels, np.arange(len(labels)))
    scores = np.ascontiguousarray((scores - scores.max(axis=1, keepdims=True)).T)
    rarities = -np.log(np.bincount(labels, weights, classes) + 1)
    rarities -= rarities.min()
    own_scores, own_rarities = scores[own], rarities[labels]
    floors = np.maximum(_FLOORS, 0.5 / len(labels))

    def loss_and_slopes(point: FloatArray) -> tuple[float, FloatArray]:
        """Return the loss with the priors, and the slopes of each row's log likelihood."""
        sharpness, lift, floor = point[0], point[1], np.exp(point[2])
        p = np.exp(sharpness * scores + lift * rarities[:, None])
        p /= p.sum(0)
        right = p[own]
        likelihoods = (1 - floor) * right + floor / classes
        trust = (1 - floor) * right / likelihoods
        slopes = [
            trust * (own_scores - np.einsum("kn,kn->n", p, scores)),
            trust * (own_rarities - np.einsum("kn,k->n", p, rarities)),
            floor * (1 / classes - right) / likelihoods,
        ]
        prior = (((point - start) / _DEVIATIONS) ** 2).sum() / 2
        return float(prior - np.einsum("n,n", weights, np.log(likelihoods))), np.array(slopes)

    totals = [np.exp(sharpness * scores).sum(0) for sharpness in _SHARPNESSES]
    right = np.exp(_SHARPNESSES[:, None] * own_scores) / totals
    mixed = (1 - floors[:, None, None]) * right + floors[:, None, None] / classes
    losses = -np.einsum("fsn,n->fs", np.log(mixed), weights)
    row, column = np.unravel_index(losses.argmin(), losses.shape)
    start = np.array([_SHARPNESSES[column], 0.0, np.log(floors[row])])
    low = np.array([_SHARPNESSES[0], -1.0, np.log(floors[0])])
    high = np.array([_SHARPNESSES[-1], 3.0, np.log(floors[-1])])

    # The search counts in standard errors, from the Fisher information at the start.
    errors = (np.einsum("an,n", loss_and_slopes(start)[1] ** 2, weights) + _DEVIATIONS**-2) ** -0.5

    def objective(steps: FloatArray) -> tuple[float, FloatArray]:
        loss, slopes = loss_and_slopes(start + errors * steps)
        return loss, errors * (errors * steps / _DEVIATIONS**2 - np.einsum("an,n", slopes, weights))

    bounds = np.transpose([low - start, high - start] / errors)
    steps, loss, _ = fmin_l_bfgs_b(objective, np.zeros(3), bounds=bounds, pgtol=_TOLERANCE)
    point = start + errors * steps
    offsets = point[1] * (np.diff(rarities) if binary else rarities)
    return loss, Calibration(float(point[0]), float(np.exp(point[2])), offsets)
