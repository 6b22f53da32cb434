"""The chance that each training label is wrong, from a model of how labels are flipped.

A row's true class is t with the chance q_t = softmax(a (z - log s) + log s + b)_t, where z are its
held-out logits and s the classes' shares. It then gets the label l with the chance F[t, l],
whatever its inputs. The sharpness a, the offsets b and the flip matrix F take their likeliest
values under normal priors, and Bayes' rule gives the chance that t is not l.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import fmin_l_bfgs_b

from ..._base.validation import FloatArray
from .calibration import softmax
from .network import Labels
from .table import merge_rows

# The cut of greatest F1 is half of that F1, which is typically 2/3.
LEAST_ISSUE_DOUBT = 1 / 3

# The priors were chosen on the tuning tables of bench/accuracy/wrong_labels.py. They expect about
# a fifth of the labels to be flipped, to each other class in proportion to its share.
_FLIP_ODDS = 0.25
_FLIP_DEVIATION = 1.0  # Of the log-odds that all flips share, and again of each flip's own.
_LOG_SHARPNESS, _SHARPNESS_DEVIATION = 1.0, 0.3
_OFFSET_DEVIATION = 0.5

_MOST_DEVIATIONS = 30.0  # Keeps every flip's chance above zero during the search.
_MOST_FITTED_ROWS = 50_000
_TOLERANCE = 1e9  # In roundings of the loss.


class _NoiseModel(NamedTuple):
    sharpness: float
    offsets: FloatArray  # log s + b.
    flips: FloatArray

    def chances(self, ratios: FloatArray, labels: Labels) -> tuple[FloatArray, FloatArray]:
        """Return the chance of each true class, alone and together with the row's label."""
        truths = softmax(self.sharpness * ratios + self.offsets)
        return truths, truths * self.flips.T[labels]


def _model_at(point: FloatArray, shares: FloatArray) -> _NoiseModel:
    """Read the parameters, which count in the priors' deviations from the priors' means."""
    classes = len(shares)
    sharpness, common, offsets, own = np.split(point, [1, 2, 2 + classes])
    logits = np.log(_FLIP_ODDS * shares * classes / (classes - 1))
    logits = logits + _FLIP_DEVIATION * (common + own.reshape(classes, classes))
    np.fill_diagonal(logits, 0)
    return _NoiseModel(
        math.exp(_LOG_SHARPNESS + _SHARPNESS_DEVIATION * sharpness[0]),
        np.log(shares) + _OFFSET_DEVIATION * offsets,
        softmax(logits),
    )


def _fit(ratios: FloatArray, labels: Labels, counts: FloatArray, shares: FloatArray) -> _NoiseModel:
    classes = len(shares)
    by_label = sparse.csr_array((counts, (labels, np.arange(len(labels)))), (classes, len(labels)))

    def objective(point: FloatArray) -> tuple[float, FloatArray]:
        model = _model_at(point, shares)
        truths, joint = model.chances(ratios, labels)
        likelihoods = np.einsum("nk->n", joint)
        posterior = joint / likelihoods[:, None]
        surplus, pairs = truths - posterior, (by_label @ posterior).T
        flips = _FLIP_DEVIATION * (pairs.sum(1, keepdims=True) * model.flips - pairs)
        np.fill_diagonal(flips, 0)
        slopes = np.r_[
            _SHARPNESS_DEVIATION * model.sharpness * np.einsum("nk,nk,n", surplus, ratios, counts),
            flips.sum(),
            _OFFSET_DEVIATION * np.einsum("nk,n", surplus, counts),
            flips.ravel(),
        ]
        loss = np.sum(point**2) / 2 - np.einsum("n,n", counts, np.log(likelihoods))
        return float(loss), point + slopes

    start = np.zeros(2 + classes + classes**2)
    bounds = [(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)] * len(start)
    return _model_at(fmin_l_bfgs_b(objective, start, bounds=bounds, factr=_TOLERANCE)[0], shares)


def label_doubt(
    logits: FloatArray, labels: Labels, weights: FloatArray, totals: FloatArray, evidence: float
) -> FloatArray:
    """Return the chance that each row's label is wrong.

    The logits are those of a network that gave each class the weight in `totals`. `weights` leave
    the classes' weights out, and the rows hold `evidence` independent observations in all.
    """
    known = totals > 0
    doubt, rows = np.ones(len(labels)), known[labels]
    if known.sum() == 1:
        return doubt - rows
    if logits.shape[1] == 1:
        logits = np.hstack([np.zeros_like(logits), logits])
    # Log likelihood ratios, which do not depend on the classes' weights.
    ratios = logits[np.ix_(rows, known)] - np.log(totals[known])
    ratios -= ratios.max(axis=1, keepdims=True)
    labels = (known.cumsum() - 1)[labels[rows]]

    table, _ = merge_rows(ratios, labels, weights[rows], 1)
    counts = table.counts * (evidence / table.counts.sum())
    shares = (np.bincount(table.labels, counts, known.sum()) + 1) / (evidence + known.sum())
    fitted = slice(None, None, math.ceil(len(counts) / _MOST_FITTED_ROWS))
    model = _fit(table.inputs[fitted], table.labels[fitted], counts[fitted], shares)
    _, joint = model.chances(ratios, labels)
    doubt[rows] = 1 - joint[np.arange(len(labels)), labels] / joint.sum(axis=1)
    return doubt
