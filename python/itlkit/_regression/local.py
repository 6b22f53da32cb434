"""A stack of local constant or local linear fits, as a scikit-learn estimator."""

from functools import partial
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin

from .._base.columns import Columns
from .._base.estimators import TableMixin, on_complete_rows, read_examples, read_features
from .._base.public import public
from .._base.saving import Saved, unchanged
from .._base.validation import (
    FloatArray,
    as_bandwidth,
    as_count,
    as_flag,
    as_threads,
    is_auto,
    says_auto,
)
from .._native import smoothing
from .gaps import Gaps
from .intervals import as_coverage
from .saved_smoothers import from_version_2
from .surface import GREATEST_RANGE, LEAST_RANGE, Surface


@public()
class KernelRegressor(Saved, TableMixin, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """A smoother with no width to set, which ignores gross errors in the target.

    It averages local linear fits at many widths, on each column's own scale and on that of its
    ranks, with the shares that best predict each row from the others. The curve is the mean of the
    sound rows: a long tail with no gap belongs to it. The result does not depend on the order of
    the rows or the units of the columns.

    Parameters
    ----------
    bandwidth : "auto", float or array of shape (d,), default="auto"
        The kernel's standard deviation, or width, in each column's units. Levels lie 1 apart, so a
        width h gives the rows of other levels a weight of exp(−1 / 2h²).
    degree : {1, 0}, default=1
        Local lines or local constants.
    robust : bool, default=True
        Leave out the rows that are likelier to be gross errors than noise, both in the fit and in
        the choice of widths. False gives the textbook estimator.
    discrete : "auto", bool, mask or list of columns, default="auto"
        The columns that are unordered levels. "auto" takes booleans, categories, strings and
        columns of two values. An unseen level is equally far from all known ones.
    adaptive : "auto" or bool, default="auto"
        Average many fits, in place of one with a single width for each column. "auto" does so
        unless `bandwidth` is given or `robust` is False, which ask for the textbook fit.
    nan_policy : {"raise", "omit"}, default="raise"
        "omit" drops the rows without a target. With several columns and no given `bandwidth`, rows
        with missing cells are fitted and predicted. Otherwise they are dropped, and get NaN.
    n_threads : int or None, default=None
        By default, OpenMP's setting.

    Attributes
    ----------
    bandwidth_ : ndarray of shape (d,)
        The best single width for each column. Far above a column's range if its effect is straight.
    scale_ : float
        The root mean square leave-one-out residual of the rows that were kept.
    robust_weights_ : ndarray of shape (n,)
        The share of its weight that each training row kept, from 0 to 1.
    inlier_mask_ : ndarray of shape (n,)
        Whether a row kept more than half.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (d,)
        Only when X has names for its columns.

    Examples
    --------
    >>> x = np.linspace(0, 6, 300)
    >>> y = np.sin(x) + np.random.default_rng(0).normal(0, 0.05, 300)
    >>> y[::30] += 5
    >>> model = itl.KernelRegressor().fit(x[:, None], y)
    >>> model.predict([[np.pi / 2]]).round(1), int(np.sum(model.robust_weights_ < 0.01))
    (array([1.]), 10)
    >>> model.predict_interval([[np.pi / 2]]).round(1)
    array([[0.9, 1.1]])
    """

    _migrations = (unchanged, from_version_2)

    def __init__(
        self,
        bandwidth: ArrayLike | str = "auto",
        *,
        degree: int = 1,
        robust: bool = True,
        discrete: Any = "auto",
        adaptive: bool | str = "auto",
        nan_policy: str = "raise",
        n_threads: int | None = None,
    ) -> None:
        self.bandwidth = bandwidth
        self.degree = degree
        self.robust = robust
        self.discrete = discrete
        self.adaptive = adaptive
        self.nan_policy = nan_policy
        self.n_threads = n_threads

    def fit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> "KernelRegressor":
        """Choose the widths, and find the gross errors.

        Parameters
        ----------
        X : array or frame of shape (n, d)
        y : array-like of shape (n,)
        sample_weight : float or array-like of shape (n,), optional
            Non-negative and relative. Whole numbers act as repeated rows.
        """
        degree, robust = as_count(self.degree, "degree", 0, 1), as_flag(self.robust, "robust")
        is_chosen = is_auto(self.bandwidth)
        stacked = (
            robust and is_chosen if says_auto(self.adaptive) else as_flag(self.adaptive, "adaptive")
        )
        if stacked and not is_chosen:
            raise ValueError("adaptive=True chooses its own widths: leave bandwidth as 'auto'")
        fills = self.nan_policy == "omit" and is_chosen and read_features(X).columns.width > 1
        rows = read_examples(X, y, sample_weight, self.discrete, self.nan_policy, keep_gaps=fills)
        used = slice(None) if rows.weights is None or rows.weights.all() else rows.weights > 0
        levels = rows.columns.level_counts
        gaps = Gaps.of(rows.values[used], levels) if fills else Gaps([], [], levels)
        inputs = gaps.filled(rows.values)
        box = _box_of(inputs[used], rows.columns)
        if not float(rows.targets[used].max()) - float(rows.targets[used].min()) < GREATEST_RANGE:
            raise ValueError(f"y must span less than {GREATEST_RANGE}: scale it down")
        widths = [] if is_chosen else _given_widths(self.bandwidth, rows.columns)
        found = smoothing.fit(
            inputs,
            rows.targets,
            rows.weights,
            levels=gaps.levels,
            degree=degree,
            widths=widths,
            robust=robust,
            stacked=stacked,
            threads=as_threads(self.n_threads),
        )
        self._record(rows.columns)
        self.bandwidth_ = np.array(widths) if widths else found["widths"][: len(levels)]
        self.scale_ = found["unit"] * found["noise"]
        self.robust_weights_ = rows.for_all_rows(found["kept"], 0.0)
        self.inlier_mask_ = self.robust_weights_ > 0.5
        self._surface = Surface.of(found, gaps.levels, degree, box)._asdict()
        self._gaps = gaps._asdict()
        return self

    @overload
    def predict(self, X: Any, return_std: Literal[False] = False) -> FloatArray: ...
    @overload
    def predict(self, X: Any, return_std: Literal[True]) -> tuple[FloatArray, FloatArray]: ...
    def predict(
        self, X: Any, return_std: bool = False
    ) -> FloatArray | tuple[FloatArray, FloatArray]:
        """Return the fitted value of each row, and with `return_std` its standard error too.

        That is the error of the curve; `predict_interval` gives that of a new target. It allows for
        noise of unequal size and for the bias of smoothing, and grows in gaps and beyond the data.

        Parameters
        ----------
        X : array or frame of shape (m, d)
        return_std : bool, default=False
            Whether to return the standard errors too.

        Returns
        -------
        fitted : ndarray of shape (m,)
        errors : ndarray of shape (m,)
            Only with `return_std`. The 95% band reaches 1.96 of them to each side.
        """
        with_errors = as_flag(return_std, "return_std")
        found = self._ask(partial(Surface.predict, with_errors=with_errors), X)
        return (found[:, 0], found[:, 1]) if with_errors else found

    def predict_interval(self, X: Any, coverage: float = 0.9) -> FloatArray:
        """Return the interval in which a new sound target lies, for each row.

        It follows the local size and skew of the leave-one-out residuals. If no training target is
        negative, an interval that holds 0 starts there.

        Parameters
        ----------
        X : array or frame of shape (m, d)
        coverage : float, default=0.9
            The share of new targets that it is to hold. Half of the rest lie on each side.

        Returns
        -------
        ndarray of shape (m, 2)
            The lower and the upper ends.
        """
        return self._ask(partial(Surface.intervals, coverage=as_coverage(coverage)), X)

    def _ask(self, question: "partial[FloatArray]", X: Any) -> FloatArray:
        table = self._read(X)
        table = table._replace(values=Gaps(**self._gaps).filled(table.values))
        answer = partial(question, Surface(**self._surface), threads=as_threads(self.n_threads))
        return (
            answer(table.values)
            if self._gaps["fills"]
            else on_complete_rows(answer, table, self.nan_policy)
        )


def _given_widths(bandwidth: object, columns: Columns) -> list[float]:
    widths = columns.widths(bandwidth)
    if (shape := np.shape(widths)) not in ((), (columns.width,)):
        raise ValueError(
            f"bandwidth must be a number, or one for each of {columns.width} columns; "
            f"got shape {shape}"
        )
    return list(np.broadcast_to(as_bandwidth(widths, columns.width), columns.width))


def _box_of(inputs: FloatArray, columns: Columns) -> FloatArray:
    """Return each column's least and greatest value."""
    box = np.array([inputs.min(axis=0), inputs.max(axis=0)])
    for column, (least, greatest) in enumerate(box.T.tolist()):
        if least < greatest and not LEAST_RANGE < greatest - least < GREATEST_RANGE:
            raise ValueError(
                f"X must span between {LEAST_RANGE} and {GREATEST_RANGE} in "
                f"{columns.label(column)}; got {greatest - least:g}: rescale it"
            )
    return box
