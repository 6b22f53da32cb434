"""The default estimate of a table, or of one column of levels."""

import numpy as np

from .._base.options import Options
from .._base.validation import FloatArray
from .._native import density
from .estimate import Parts, Random


class TableDensity:
    """An `Estimate`. `folds` says which members were fitted without each row."""

    is_adaptive = True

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
        """Fit rows that may have NaN for missing cells. Each column needs some that are not."""
        if (gaps := np.isnan(rows)).any():
            rows = np.where(gaps, np.inf, rows)
        return cls(*density.estimate_table(rows, weights, level_counts, ends, options))

    @classmethod
    def from_parts(cls, parts: Parts) -> "TableDensity":
        return cls(density.Ensemble(parts), parts["folds"])

    def log_density(self, targets: FloatArray, options: Options) -> FloatArray:
        return self._ensemble.log_density(targets, None, options)

    def held_out(
        self, rows: FloatArray, weights: FloatArray | None, options: Options
    ) -> FloatArray:
        return self._ensemble.log_density(rows, self._folds, options)

    def surprises(
        self, rows: FloatArray, options: Options, *, held_out: bool = False
    ) -> FloatArray:
        """Return each cell's surprise given the rest of its row, in nats, or NaN if it is missing.

        It is -log P for a level or an atom, and about z² / 2 for a number that is z deviations
        from where it is expected. `held_out` is for the fitted rows, as given.
        """
        return self._ensemble.surprises(rows, self._folds if held_out else None, options)

    def conditional(
        self, rows: FloatArray, column: int, summary: str, arguments: FloatArray, options: Options
    ) -> FloatArray:
        return self._ensemble.conditional(rows, column, summary, arguments, options)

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
