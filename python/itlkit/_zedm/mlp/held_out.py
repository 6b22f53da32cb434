"""What a fit keeps of its training rows, so that their labels can be judged on demand."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._base.validation import FloatArray
from .label_noise import label_doubt
from .network import Inputs, Labels, as_single
from .predictor import Predictor


class HeldOut(NamedTuple):
    scores: NDArray[np.float32]  # From a network that did not train on the row.
    labels: Labels
    weights: FloatArray  # Without the classes' weights.
    totals: FloatArray  # The weight of each class in training.
    evidence: float  # The independent observations among the rows.

    def logits(self, predictor: Predictor) -> FloatArray:
        return predictor.sharpen(self.scores.astype(np.float64))

    def doubt(self, predictor: Predictor) -> FloatArray:
        logits = self.logits(predictor)
        return label_doubt(logits, self.labels, self.weights, self.totals, self.evidence)


def scores_by_row(
    merged: NDArray[np.float32], places: Labels, inputs: Inputs, final: Predictor, threads: int
) -> NDArray[np.float32]:
    """Give each raw row the scores of its place among the merged rows.

    The final network scores the others: those without weight, which it has not seen either, and
    those that were too few to hold out.
    """
    scores = merged[places]
    if (others := np.flatnonzero((places < 0) | np.isnan(scores[:, 0]))).size:
        scores[others] = as_single(final.scores(inputs[others], threads))
    return scores
