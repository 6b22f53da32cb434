"""Scores each cell given the rest of its row, by the table density."""

import numpy as np

from .._base.options import Options
from .._base.validation import FloatArray
from .._density.table import TableDensity
from .._native import outliers


class CellJudge:
    """The density of a detector's sample, in the detector's codes."""

    def __init__(self, model: outliers.Detector, options: Options) -> None:
        rows, counts, level_counts = model.sample()
        codes, _ = model.locate(rows.reshape(len(counts), -1))
        codes[:, np.isnan(codes).all(axis=0)] = 0  # An empty column has one slot.
        self._model = model
        self._density = TableDensity.fit(codes, counts, level_counts, None, options)
        self._held_out = self._density.surprises(codes, options, held_out=True)

    def surprises(self, rows: FloatArray, options: Options) -> FloatArray:
        """A row of the sample is judged by the fits that did not see it."""
        found, places = self._model.locate(rows)
        is_new = places < 0
        found[is_new] = self._density.surprises(found[is_new], options)
        found[~is_new] = self._held_out[places[~is_new]]
        found[np.isnan(rows)] = np.nan
        return found
