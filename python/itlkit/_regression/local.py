"""Local constant and local linear regression, as a scikit-learn estimator."""

from typing import Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin

from .._base.containers import as_array
from .._base.estimators import as_targets, check_columns, check_fitted, record_columns
from .._base.public import public
from .._base.saving import Fields, Saved
from .._base.tables import Levels, read_like, read_table
from .._base.validation import (
    FloatArray,
    as_bandwidth,
    as_count,
    as_flag,
    as_floats,
    as_threads,
    as_weights,
    check_finite,
    check_table_shape,
    column_label,
    is_auto,
    says_auto,
)
from .._native import smoothing
from .fill_values import fill_rows

_LEAST_RANGE, _GREATEST_RANGE = 1e-280, 1e280  # Widths far from a range must fit in float64 too.


def _add_biases_and_offsets(fields: Fields) -> Fields:
    """Version 1 had neither, and zeros leave its fits and standard errors as they were."""
    if "_sites" not in fields:
        return fields
    rows, sites = fields["_sites"].shape  # A row for each axis, then weights, means and variances.
    return fields | {
        "_sites": np.vstack([fields["_sites"], np.zeros((2, sites))]),
        "_offsets": np.zeros(rows - 3),
    }


@public()
class KernelRegressor(Saved, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """A smoother with no width to set, which ignores outliers in the target.

    At each place it fits a line, or a constant, to the rows, weighted by a Gaussian kernel. Each
    column gets the width that best predicts each row from the others, so an irrelevant one is
    smoothed away. The kernel widens where rows are scarce, and the fit levels off beyond the data.
    The result does not depend on the order of the rows or the units of the columns.

    Parameters
    ----------
    bandwidth : "auto", float or array of shape (d,), default="auto"
        The kernel's standard deviation, or width, in each column's units. Levels lie 1 apart, so a
        width h gives the rows of other levels a weight of exp(−1 / 2h²).
    degree : {1, 0}, default=1
        Local lines or local constants.
    robust : bool, default=True
        Discount the rows whose targets lie far from what the other rows predict, given the noise
        nearby, both in the fit and in the choice of width. False gives the textbook estimator.
    discrete : "auto", bool, mask or list of columns, default="auto"
        The columns that are unordered levels. "auto" takes booleans, categories, strings and
        columns of two values. An unseen level is equally far from all known ones.
    adaptive : "auto" or bool, default="auto"
        For one column of numbers: blend the fits at many widths, corrected for their bias, by
        their leave-one-out error near each place. "auto" does so unless `bandwidth` is given or
        `robust` is False, which ask for the textbook fit at one width.
    n_threads : int or None, default=None
        By default, OpenMP's setting.

    Attributes
    ----------
    bandwidth_ : ndarray of shape (d,)
        Far above a column's range if that was smoothed away. For an adaptive fit, the best single
        width.
    scale_ : float
        The root mean square leave-one-out residual, with the outliers discounted.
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
    """

    _migrations = (_add_biases_and_offsets,)

    def __init__(
        self,
        bandwidth: ArrayLike | str = "auto",
        *,
        degree: int = 1,
        robust: bool = True,
        discrete: Any = "auto",
        adaptive: bool | str = "auto",
        n_threads: int | None = None,
    ) -> None:
        self.bandwidth = bandwidth
        self.degree = degree
        self.robust = robust
        self.discrete = discrete
        self.adaptive = adaptive
        self.n_threads = n_threads

    def fit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> "KernelRegressor":
        """Choose the widths, and find the outliers.

        Parameters
        ----------
        X : array or frame of shape (n, d)
        y : array-like of shape (n,)
        sample_weight : float or array-like of shape (n,), optional
            Non-negative and relative. Whole numbers act as repeated rows.
        """
        degree, robust = as_count(self.degree, "degree", 0, 1), as_flag(self.robust, "robust")
        _check_shape(X)
        inputs, levels, _ = read_table(X, "X", self.discrete)
        check_finite(inputs, "X", X)
        rows, columns = inputs.shape
        targets = as_targets(y, rows)
        weights = None
        if sample_weight is not None:
            weights = as_weights(sample_weight, rows, "sample_weight")
        fills = None
        if robust and all(known is None for known in levels):
            fills = fill_rows(inputs, targets, weights)
        if fills is not None:
            weights = np.where(fills, 0.0, 1.0 if weights is None else weights)
        used = slice(None) if weights is None or weights.all() else weights > 0
        box = _box_of(inputs[used], X)
        if not float(targets[used].max()) - float(targets[used].min()) < _GREATEST_RANGE:
            raise ValueError(f"y must span less than {_GREATEST_RANGE}: scale it down")
        widths = self._given_widths(columns)
        adaptive = self._adapts(robust and not widths, columns == 1 and levels[0] is None)
        found = smoothing.fit(
            inputs,
            targets,
            weights,
            levels=_counts_of(levels),
            degree=degree,
            widths=widths,
            robust=robust,
            adaptive=adaptive,
            threads=as_threads(self.n_threads),
        )
        if fills is not None:
            found["kept"][fills] = 0
        record_columns(self, X, inputs)
        self.bandwidth_ = np.array(widths) if widths else found["widths"]
        self.scale_ = found["unit"] * found["noise"]
        self.robust_weights_, self.inlier_mask_ = found["kept"], found["kept"] > 0.5
        self._levels, self._degree, self._widths = levels, degree, found["widths"]
        self._centre, self._unit, self._spread = found["centre"], found["unit"], found["spread"]
        self._box, self._margins = box, np.minimum(found["margins"].reshape(2, -1), box[1] - box[0])
        self._sites, self._offsets = found["sites"], found["offsets"]
        self._curve = np.array([found["nodes"], found["values"], found["errors"]])
        return self

    @overload
    def predict(self, X: Any, return_std: Literal[False] = False) -> FloatArray: ...
    @overload
    def predict(self, X: Any, return_std: Literal[True]) -> tuple[FloatArray, FloatArray]: ...
    def predict(
        self, X: Any, return_std: bool = False
    ) -> FloatArray | tuple[FloatArray, FloatArray]:
        """Return the fitted value of each row, and with `return_std` its standard error too.

        That is the error of the curve, not of a new target. It allows for noise of unequal size
        and for the bias of smoothing. In gaps and beyond the data it grows to the targets'
        deviation.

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
        check_fitted(self)
        with_errors, threads = as_flag(return_std, "return_std"), as_threads(self.n_threads)
        _check_shape(X)
        inputs = read_like(X, "X", self._levels)
        check_columns(self, X, inputs)
        check_finite(inputs, "X", X)
        numeric = np.array([known is None for known in self._levels])
        margins = np.where(numeric, self._margins, np.inf)
        within = np.clip(inputs, self._box[0] - margins[0], self._box[1] + margins[1])
        if self._curve.size:
            nodes, values, errors = self._curve
            values = smoothing.interpolate(nodes, values, within, threads)
            if with_errors:
                errors = smoothing.interpolate(nodes, errors, within, threads)
        else:
            values, errors = smoothing.predict(
                self._sites,
                within,
                levels=_counts_of(self._levels),
                degree=self._degree,
                widths=self._widths.tolist(),
                offsets=self._offsets.tolist(),
                with_errors=with_errors,
                spread=self._spread,
                threads=threads,
            )
        fitted = self._centre + self._unit * values
        if not with_errors:
            return fitted
        with np.errstate(over="ignore"):
            beyond = np.abs(inputs - within) / np.maximum(np.ptp(self._box, axis=0), _LEAST_RANGE)
        return fitted, self._unit * np.hypot(errors, self._spread * np.tanh(beyond.max(axis=1)))

    def _given_widths(self, columns: int) -> list[float]:
        if is_auto(self.bandwidth):
            return []
        if (shape := as_floats(self.bandwidth, "bandwidth").shape) not in ((), (columns,)):
            raise ValueError(
                f"bandwidth must be a number, or one for each of {columns} columns; "
                f"got shape {shape}"
            )
        return list(np.broadcast_to(as_bandwidth(self.bandwidth, columns), columns))

    def _adapts(self, by_default: bool, is_curve: bool) -> bool:
        if says_auto(self.adaptive):
            return by_default and is_curve
        if not as_flag(self.adaptive, "adaptive"):
            return False
        if not is_curve:
            raise ValueError("adaptive=True needs X to be one column of numbers")
        if not is_auto(self.bandwidth):
            raise ValueError("adaptive=True chooses its own widths: leave bandwidth as 'auto'")
        return True


def _check_shape(X: Any) -> None:
    """Refuse what is no table, in scikit-learn's words."""
    shape = getattr(X, "shape", ())
    if len(shape) != 2 or 0 in shape:
        check_table_shape(as_array(X, "X").shape)


def _counts_of(levels: tuple[Levels | None, ...]) -> list[int]:
    return [0 if known is None else len(known) for known in levels]


def _box_of(inputs: FloatArray, source: object) -> FloatArray:
    """Return each column's least and greatest value."""
    box = np.array([inputs.min(axis=0), inputs.max(axis=0)])
    for column, (least, greatest) in enumerate(box.T.tolist()):
        if least < greatest and not _LEAST_RANGE < greatest - least < _GREATEST_RANGE:
            raise ValueError(
                f"X must span between {_LEAST_RANGE} and {_GREATEST_RANGE} in "
                f"{column_label(source, column)}; got {greatest - least:g}: rescale it"
            )
    return box
