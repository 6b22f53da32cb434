"""The default estimate of a table, or of one column of levels."""

import numpy as np

from .._base.options import Options
from .._base.validation import FloatArray
from .._native import density
from .estimate import Parts, Random


class TableDensity:
    """An `Estimate`. `folds` says which members were fitted without each row."""

    def __init__(self, ensemble: density.Ensemble, folds: FloatArray) -> None:
        self._ensemble, self._folds = ensemble, folds.astype(np.uint8)

    @classmethod
    def fit(
        cls,
        rows: FloatArray,
        weights: FloatArray | None,
        level_counts: list[int],
        ends: FloatArray | None,
        options: Options,
    ) -> "TableDensity":
        return cls(*density.estimate_table(rows, weights, level_counts, ends, options))

    def log_density(self, targets: FloatArray, options: Options) -> FloatArray:
        return self._ensemble.log_density(targets, None, options)

    def held_out(
        self, rows: FloatArray, weights: FloatArray | None, options: Options
    ) -> FloatArray:
        return self._ensemble.log_density(rows, self._folds, options)

    def cdf(self, values: FloatArray, options: Options) -> FloatArray:
        passed = np.searchsorted(self.landmarks(), values, side="right")
        return np.asarray(np.append(0, self._running_shares(options))[passed])

    def quantile(self, shares: FloatArray, options: Options) -> FloatArray:
        return self.landmarks()[np.searchsorted(self._running_shares(options), shares)]

    def sample(self, count: int, random: Random, options: Options) -> FloatArray:
        return self._ensemble.draw(random.random((count, self._ensemble.uniforms)), options)

    def landmarks(self) -> FloatArray:
        return np.arange(self.parts()["columns"][0]["levels"], dtype=np.float64)

    def atoms(self, column: int) -> FloatArray:
        return np.asarray(self.parts()["columns"][column].get("atoms", ()))

    def without_spikes(self) -> "TableDensity":
        return self

    def parts(self) -> Parts:
        return {**self._ensemble.parts(), "folds": self._folds}

    def _running_shares(self, options: Options) -> FloatArray:
        running = np.cumsum(np.exp(self.log_density(self.landmarks()[:, None], options)))
        return np.asarray(running / running[-1])
