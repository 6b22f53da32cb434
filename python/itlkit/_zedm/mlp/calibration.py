"""Turns a network's scores into probabilities that held-out rows bear out."""

from typing import NamedTuple

import numpy as np

from ..._base.validation import FloatArray
from .network import Labels

_SHARPNESSES = 2.0 ** np.arange(-1, 3.6, 0.5)
_FLOORS = np.array([0.0, 0.01, 0.03, 0.1, 0.2, 0.3, 0.45, 0.7])
# The deviations of normal priors on the sharpness, the lift and the floor's logarithm, about the
# best point of the grid above.
_DEVIATIONS = np.array([2.0, 0.3, 3.0])
_MOST_STEPS = 12
_LEAST_GAIN = 0.02  # In nats, over all rows.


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
    floors = np.maximum(_FLOORS, 0.5 / len(labels))

    def chances(sharpness: float, lift: float) -> FloatArray:
        odds: FloatArray = np.exp(sharpness * scores + lift * rarities[:, None])
        odds /= odds.sum(0)
        return odds

    def loss_and_slopes(point: FloatArray) -> tuple[float, FloatArray]:
        """Return the loss with the priors, and the slopes of each row's log likelihood."""
        p, floor = chances(*point[:2]), np.exp(point[2])
        likelihoods = (1 - floor) * p[own] + floor / classes
        trust = (1 - floor) * p[own] / likelihoods
        slopes = [
            trust * (scores[own] - np.einsum("kn,kn->n", p, scores)),
            trust * (rarities[labels] - np.einsum("kn,k->n", p, rarities)),
            floor * (1 / classes - p[own]) / likelihoods,
        ]
        prior = np.sum(((point - start) / _DEVIATIONS) ** 2) / 2
        return float(prior - np.sum(weights * np.log(likelihoods))), np.array(slopes)

    right = np.array([chances(sharpness, 0)[own] for sharpness in _SHARPNESSES])
    mixed = (1 - floors[:, None, None]) * right + floors[:, None, None] / classes
    losses = -np.einsum("fsn,n->fs", np.log(mixed), weights)
    row, column = np.unravel_index(losses.argmin(), losses.shape)
    start = point = np.array([_SHARPNESSES[column], 0.0, np.log(floors[row])])
    low = np.array([_SHARPNESSES[0], -1.0, np.log(floors[0])])
    high = np.array([_SHARPNESSES[-1], 3.0, np.log(floors[-1])])

    # Fisher's scoring, with the curvature taken from the slopes' products.
    (loss, slopes), stride = loss_and_slopes(point), 1.0
    for _ in range(_MOST_STEPS):
        ascent = np.einsum("an,n->a", slopes, weights) - (point - start) / _DEVIATIONS**2
        free = np.where(ascent > 0, point < high, point > low)
        curvature = np.einsum("an,bn->ab", slopes * weights, slopes) * np.outer(free, free)
        step = np.linalg.solve(curvature + np.diag(_DEVIATIONS**-2), ascent * free)
        if stride * (step @ ascent) < 2 * _LEAST_GAIN:
            break
        trial = np.clip(point + stride * step, low, high)
        trial_loss, trial_slopes = loss_and_slopes(trial)
        if trial_loss < loss:
            point, loss, slopes = trial, trial_loss, trial_slopes
        else:
            stride /= 2
    offsets = point[1] * (np.diff(rarities) if binary else rarities)
    return loss, Calibration(float(point[0]), float(np.exp(point[2])), offsets)
