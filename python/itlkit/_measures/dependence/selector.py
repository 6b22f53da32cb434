"""Selects columns by what each adds to those already chosen."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin

from ..._base.containers import as_array
from ..._base.convergence import warn
from ..._base.estimators import TableMixin, check_fitted, read_features
from ..._base.options import Options, reporting
from ..._base.public import public
from ..._base.saving import Saved
from ..._base.table import complete_rows, with_levels
from ..._base.validation import as_count, as_threads, is_auto
from .columns import ranked, read_paired
from .information import ranked_target, selected


@public()
class InformationSelector(Saved, TableMixin, SelectorMixin, BaseEstimator):  # type: ignore[misc]
    """Select the columns that add most information about a target, one after another.

    Each column is judged by what it adds to those already chosen, so near copies are left out, and
    two columns that matter only together are found. Columns may hold numbers, dates, categories or
    strings, and a missing cell counts as a value of its own. Only ranks and equality matter.

    Parameters
    ----------
    k : int or "auto", default="auto"
        How many columns to keep, or all if there are fewer. "auto" stops when no column adds more
        than chance would give the best of them, and so may keep none. If `k` asks for more, columns
        that tell much alone are preferred for the rest.
    discrete, discrete_target
        As for `mutual_information_scores`. Where "auto" could take whole numbers in `y` for
        classes, it keeps their order if that shows more information.
    nan_policy : {"omit", "raise"}, default="omit"
        "omit" drops only the rows without a target.
    n_threads, progress
        As for `kernel_sum`.

    Attributes
    ----------
    order_ : ndarray of shape (k,)
        The positions of the chosen columns, from the first that was chosen.
    gains_ : ndarray of shape (k,)
        The information that each of those adds to the others, in nats.
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(1000, 10))
    >>> X[:, 1] = X[:, 0] ** 3  # A copy.
    >>> y = X[:, 0] + X[:, 4] * X[:, 7]
    >>> itl.InformationSelector().fit(X, y).get_support(indices=True)
    array([0, 4, 7])
    """

    _migrations = ()

    def __init__(
        self,
        k: int | str = "auto",
        *,
        discrete: Any = "auto",
        discrete_target: bool | str = "auto",
        nan_policy: str = "omit",
        n_threads: int | None = None,
        progress: bool = False,
    ) -> None:
        self.k = k
        self.discrete = discrete
        self.discrete_target = discrete_target
        self.nan_policy = nan_policy
        self.n_threads = n_threads
        self.progress = progress

    def fit(self, X: Any, y: Any) -> "InformationSelector":
        """Choose among the columns of `X`, of shape (n, d), for the classes or numbers in `y`."""
        if y is None:
            raise ValueError("the selector requires y to be passed, but the target y is None")
        count = 0 if is_auto(self.k, "k") else as_count(self.k, "k")
        table, targets = read_paired({"X": read_features(X), "y": y}, self.nan_policy)
        if (kept := complete_rows(targets, min_rows=2)) is not None:
            table, targets = table.rows(kept), targets.rows(kept)
        table = with_levels(table, self.discrete)
        features, target = ranked(table), ranked_target(targets, self.discrete_target)
        options = Options(threads=as_threads(self.n_threads))
        with reporting(options, self.progress, "InformationSelector") as options:
            is_guess = self.discrete_target == "auto" and not targets.columns.levels
            if is_guess and target.discrete[0] and target.ranks.max() > 1:
                readings = target, target._replace(discrete=~target.discrete)
                target = max(
                    readings, key=lambda y: selected(features, y, 1, 1, options)["gains"][0]
                )
            found = selected(features, target, count, count or features.width, options)
        self.order_, self.gains_ = found["order"], found["gains"]
        self._record(table.columns)
        return self

    def transform(self, X: Any) -> Any:
        """Return the chosen columns in their own order: as a frame if `X` is one, else an array."""
        self._read(X)
        places = self.get_support(indices=True).tolist()
        if not places:
            warn("no column was chosen, since none tells of the target beyond chance. Set k")
        if hasattr(X, "iloc"):  # Its names need not be distinct strings, as Narwhals' must.
            return X.iloc[:, places]
        frame = nw.from_native(X, pass_through=True)
        if isinstance(frame, nw.DataFrame | nw.LazyFrame):
            return frame.select(nw.nth(places)).to_native()
        return as_array(X, "X")[:, places]

    def _get_support_mask(self) -> NDArray[np.bool_]:
        check_fitted(self)
        return np.isin(np.arange(self.n_features_in_), self.order_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
