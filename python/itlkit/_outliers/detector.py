"""The scikit-learn outlier detector."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, OutlierMixin

from .._base.containers import with_index
from .._base.estimators import TableMixin, read_features
from .._base.options import Options
from .._base.public import public
from .._base.saving import Fields, Saved
from .._base.table import with_levels, with_policy
from .._base.validation import FloatArray, as_number, as_threads, says_auto
from .._density.saved import fields_of_parts, parts_of_fields
from .._native import outliers
from .cells import CellJudge

_DECILE_RANGE = 2.563  # From the first to the last decile of a normal, in standard deviations.
_LEAST_SPREAD = 0.04  # Added to each scale's, which ties can make 0.
# The fine score grows like a squared distance. Beyond this it turns logarithmic, as the coarse is.
_LINEAR_REACH = 2.0
_SHARPNESS = 3.0  # Of the soft maximum.
_AUTO_OFFSET = -3.5


@public()
class OutlierDetector(Saved, TableMixin, OutlierMixin, BaseEstimator):  # type: ignore[misc]
    """Find the odd rows of a table, and say which of their cells are odd.

    A row is judged at two scales. The coarse one finds rows that lie far from most others, even in
    a cluster of their own. The fine one finds rows whose values are each ordinary, but do not go
    together. Columns may be numbers in any units, strings, categories or dates.

    It serves both for the rows that it was fitted to and for new ones: a row that it has seen is
    always judged without itself. The order of the rows does not matter.

    Parameters
    ----------
    contamination : "auto" or float in (0, 0.5]
        The share of the training rows that `predict` calls outliers. "auto" calls those that score
        under -3.5, which are at most about 1% of normal data. It changes no score.
    discrete : "auto", bool, one per column, or a list of names or positions
        The columns of unordered levels. "auto" takes flags, categories and columns of at most two
        values. Strings always count.
    nan_policy : {"raise", "omit"}
        "omit" fits and judges each row by the cells that it has.
    n_threads : int, optional
        As for `kernel_sum`.

    Attributes
    ----------
    training_scores_ : array of shape (n,)
        `score_samples` of the rows given to `fit`.
    offset_ : float
        The score below which a row is an outlier.
    n_features_in_ : int
    feature_names_in_ : array of shape (d,)
        Only if X had string column names.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> side = rng.uniform(1, 5, 1000)
    >>> squares = np.column_stack([side, 4 * side, side**2]) * rng.normal(1, 0.01, (1000, 3))
    >>> squares[7] = [2, 16, 4]
    >>> detector = itl.OutlierDetector().fit(squares)
    >>> int(detector.training_scores_.argmin())
    7
    >>> int(detector.explain(squares)[7].argmax())
    1
    """

    _migrations = ()

    def __init__(
        self,
        contamination: float | str = "auto",
        *,
        discrete: object = "auto",
        nan_policy: str = "raise",
        n_threads: int | None = None,
    ) -> None:
        self.contamination = contamination
        self.discrete = discrete
        self.nan_policy = nan_policy
        self.n_threads = n_threads

    def fit(self, X: Any, y: object = None) -> "OutlierDetector":
        """Learn what is usual, and score these rows. They may hold outliers.

        Parameters
        ----------
        X : array or frame of shape (n, d)
        y : ignored
        """
        share, threads = self._share(), as_threads(self.n_threads)
        table = with_levels(with_policy(read_features(X), self.nan_policy), self.discrete)
        rows, filled = table.values, ~np.isnan(table.values).all(axis=1)
        if (count := np.count_nonzero(filled)) < 2:
            raise ValueError(f"X must have 2 rows that are not empty; got {count} sample(s)")
        used = slice(None) if count == len(rows) else filled
        model = outliers.fit(rows[used], table.columns.discrete.tolist(), threads)
        judged = model.judge(rows, threads)
        low, centres, high = np.nanquantile(judged[used], [0.1, 0.5, 0.9], axis=0)

        self._record(table.columns)
        self._model = model
        self._cell_judge: CellJudge | None = None  # Fitted by `explain`, and not saved.
        self._centres, self._spreads = centres, (high - low) / _DECILE_RANGE + _LEAST_SPREAD
        self.training_scores_ = self._combined(judged)
        self.offset_ = _AUTO_OFFSET
        if share is not None:
            self.offset_ = float(np.quantile(self.training_scores_[used], share))
        return self

    def score_samples(self, X: Any) -> FloatArray:
        """Return how usual each row is: about 0 for a typical one, and far below for an odd one.

        The unit is about a standard deviation of the training rows' scores.
        """
        rows = self._read(X).values
        return self._combined(self._model.judge(rows, as_threads(self.n_threads)))

    def decision_function(self, X: Any) -> FloatArray:
        """Return `score_samples` less `offset_`, which is negative for an outlier."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> NDArray[np.int_]:
        """Return -1 for each outlier, and 1 for each other row."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def fit_predict(self, X: Any, y: object = None) -> NDArray[np.int_]:
        """Do `fit` and `predict`, scoring the rows only once."""
        self.fit(X)
        return np.where(self.training_scores_ < self.offset_, -1, 1)

    def explain(self, X: Any) -> Any:
        """Return how surprising each cell is, given the rest of its row.

        The first call fits a `KernelDensity` to at most about 8,000 of the training rows.

        Returns
        -------
        array of shape (n, d), or a frame with the labels of pandas' X
            In nats, whatever the column's units. A number that is z deviations from what the other
            cells predict gets about z² / 2, and a level of probability p gets -log p. So 0 to 2 is
            usual, and over 6 is rare. A missing cell gets NaN.
        """
        table, options = self._read(X), Options(threads=as_threads(self.n_threads))
        if self._cell_judge is None:
            self._cell_judge = CellJudge(self._model, options)
        found = self._cell_judge.surprises(table.values, options)
        return with_index(found, table.row_labels, table.columns.names)

    def _share(self) -> float | None:
        if says_auto(self.contamination):
            return None
        return as_number(self.contamination, "contamination", high=0.5)

    def _combined(self, judged: FloatArray) -> FloatArray:
        """The soft maximum of both scales. A row that shares no column with others is typical."""
        coarse, fine = np.nan_to_num((judged - self._centres) / self._spreads, copy=False).T
        fine = _LINEAR_REACH * np.arcsinh(fine / _LINEAR_REACH)
        total = np.logaddexp(_SHARPNESS * coarse, _SHARPNESS * fine)
        return np.asarray((np.log(2) - total) / _SHARPNESS)

    def _fields(self) -> Fields:
        fields = dict(vars(self))
        if "_model" in fields:
            del fields["_cell_judge"]
            fields |= fields_of_parts(fields.pop("_model").parts(), "model")
        return fields

    def _restore(self, fields: Fields) -> None:
        parts = parts_of_fields(fields, "model")
        super()._restore(fields)
        if parts is not None:
            self._model, self._cell_judge = outliers.Detector(parts), None
