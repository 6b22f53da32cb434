"""A trained network's logits and probabilities for raw rows."""

from typing import NamedTuple

import numpy as np

from ..._base.validation import FloatArray
from .calibration import Calibration, softmax
from .encoding import Encoding
from .network import Inputs, NotFiniteError, network_scores
from .table import has_gaps, stored_as

_NEVER = 1000.0  # A logit this far below the others has a probability of exactly 0.
_BLOCK_CELLS = 2**20  # Of the rows that are made dense at a time.


class Predictor(NamedTuple):
    sizes: tuple[int, ...]
    activation: str
    parameters: FloatArray
    encoding: Encoding
    calibration: Calibration
    weightless: tuple[int, ...]  # The classes that are never predicted.

    def logits(self, inputs: Inputs, threads: int, source: object = None) -> FloatArray:
        """Take raw rows, dense or sparse. Errors take the columns' names from `source`."""
        return self.sharpen(self.scores(inputs, threads, source))

    def probabilities(self, logits: FloatArray) -> FloatArray:
        probabilities, floor = softmax(logits), self.calibration.floor
        probabilities *= 1 - floor
        probabilities += floor / (probabilities.shape[1] - len(self.weightless))
        if self.weightless:
            probabilities[:, self.weightless] = 0
        return probabilities

    def sharpen(self, scores: FloatArray) -> FloatArray:
        """Turn the network's scores into logits, in place."""
        scores *= self.calibration.sharpness
        if self.calibration.offsets is not None:
            scores += self.calibration.offsets
        if self.weightless and scores.shape[1] == 1:
            scores[:] = _NEVER if self.weightless == (0,) else -_NEVER
        elif self.weightless:
            lowest = scores.min(axis=1, keepdims=True)
            scores[:, self.weightless] = lowest - np.maximum(_NEVER, np.abs(lowest))
        return scores

    def scores(self, inputs: Inputs, threads: int, source: object = None) -> FloatArray:
        """Return the last layer's sums for raw rows."""
        encoding, network = self.encoding, (self.sizes, self.activation, self.parameters)
        if encoding.compressed:
            rows = stored_as(inputs, True)
            rows = encoding.scaled(rows, has_gaps(rows, source), threads)
            return network_scores(*network, rows, None, threads)
        if not isinstance(inputs, np.ndarray):
            has_gaps(inputs, source)  # An error must count rows from the first block's start.
            step = max(1, _BLOCK_CELLS // inputs.shape[1])
            blocks = (inputs[first : first + step] for first in range(0, inputs.shape[0], step))
            return np.concatenate([self.scores(b.toarray(), threads, source) for b in blocks])
        try:  # The core finds gaps at no cost.
            if len(encoding.sources) == inputs.shape[1]:
                return network_scores(*network, inputs, encoding.moments, threads)
        except NotFiniteError:
            pass
        filled = encoding.unscaled(inputs, has_gaps(inputs, source))
        return network_scores(*network, filled, encoding.moments, threads)
