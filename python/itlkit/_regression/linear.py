"""Linear regression by maximum correntropy, as a scikit-learn estimator."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin

from .._base.columns import UNSEEN, Columns
from .._base.convergence import warn_unconverged
from .._base.estimators import (
    TableMixin,
    check_fitted,
    on_complete_rows,
    read_examples,
    with_description,
)
from .._base.public import public
from .._base.saving import Fields, Saved, unchanged
from .._base.validation import (
    FloatArray,
    as_count,
    as_flag,
    as_number,
    as_threads,
    check_finite,
    fixed_width,
)
from .._native import regression
from .intervals import as_coverage, prediction_intervals
from .summary import LinearSummary, widening


def _add_errors_and_mask(fields: Fields) -> Fields:
    """Both need the training rows, which were not saved."""
    if "coef_" not in fields:
        return fields
    return fields | {
        "coef_stderr_": np.full(len(fields["coef_"]), np.nan),
        "intercept_stderr_": np.nan,
        "inlier_mask_": np.zeros(0, bool),
    }


def _add_tables_and_summary(fields: Fields) -> Fields:
    """Least squares and prediction intervals need the training rows too."""
    fields = with_description({"discrete": "auto", "nan_policy": "raise", **fields})
    if "coef_" not in fields:
        return fields
    count, mask = len(fields["coef_"]), fields["inlier_mask_"]
    return fields | {
        "coef_names_": Columns(**fields["_description"]).indicator_names(),
        "_has_intercept": bool(fields["fit_intercept"]),
        "_freedoms": np.full(count + 1, 1e9),
        "_least_squares": np.full(count + 1, np.nan),
        "_row_counts": (len(mask), int(np.sum(~mask)), 0),
        "_level_shares": np.zeros(0),
        "_intervals": None,
    }


@public()
class CorrentropyRegressor(Saved, TableMixin, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Linear regression that ignores gross outliers, in the target or in the inputs.

    It maximises correntropy, the mean of exp(−r² / 2h²) over the residuals r, from starts that
    outliers cannot capture and at widths h that double until the fit is least squares. The result
    is the average of those maxima, weighted by the likelihood of their residuals. It is
    deterministic, and does not depend on the order of the rows or the units of the columns.

    Parameters
    ----------
    bandwidth : "auto" or float, default="auto"
        The kernel's standard deviation h, in the target's units. With a number, the result is the
        maximum at that width that is nearest to the automatic fit.
    fit_intercept : bool, default=True
    discrete : "auto", bool, mask, or list of names or positions, default="auto"
        The columns that hold levels. "auto" takes text and categories. Each level gets a
        coefficient, except that with an intercept the first is the baseline.
    nan_policy : {"raise", "omit"}, default="raise"
        "omit" drops rows with a missing value, and predicts NaN for them.
    max_iter : int, default=500
        The most Newton steps for one maximum.
    tol : float, default=1e-8
        A climb stops once the fitted values move by less than this share of `scale_`.
    n_threads : int or None, default=None
        By default, OpenMP's setting.

    Attributes
    ----------
    coef_ : ndarray of shape (k,)
        One for each column of numbers, and for each level but the baselines. That of a date or a
        duration is per day. A constant column gets 0, and dependent columns share their effect.
    coef_names_ : list of str
        Such as "age" or "town=Leeds"; "x0" for a column without a name.
    intercept_ : float
    coef_stderr_ : ndarray of shape (k,)
        Standard errors, which allow for unequal noise and for few rows: ``coef_ ± 1.96 *
        coef_stderr_`` is a 95% interval. NaN if there are no more inliers than coefficients.
    intercept_stderr_ : float
    inlier_mask_ : ndarray of bool, of shape (n,)
        Whether each training row lies within 3 times `scale_` of the fit.
    bandwidth_ : float
        The given bandwidth, or the weighted geometric mean of the maxima's.
    scale_ : float
        The standard deviation of the inliers' noise.
    n_iter_ : int
        The most Newton steps that a maximum took.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (d,)
        Only when X has names for its columns.

    Examples
    --------
    >>> X = np.arange(20.0).reshape(-1, 1)
    >>> y = 3 * X[:, 0] + 1
    >>> y[-4:] = -500
    >>> model = itl.CorrentropyRegressor().fit(X, y)
    >>> model.coef_.round(6), round(model.intercept_, 6)
    (array([3.]), 1.0)
    >>> np.flatnonzero(~model.inlier_mask_)
    array([16, 17, 18, 19])
    """

    _migrations = (unchanged, _add_errors_and_mask, _add_tables_and_summary)

    def __init__(
        self,
        bandwidth: float | str = "auto",
        *,
        fit_intercept: bool = True,
        discrete: Any = "auto",
        nan_policy: str = "raise",
        max_iter: int = 500,
        tol: float = 1e-8,
        n_threads: int | None = None,
    ) -> None:
        self.bandwidth = bandwidth
        self.fit_intercept = fit_intercept
        self.discrete = discrete
        self.nan_policy = nan_policy
        self.max_iter = max_iter
        self.tol = tol
        self.n_threads = n_threads

    def fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> "CorrentropyRegressor":
        """Fit the coefficients.

        Parameters
        ----------
        X : array-like or frame of shape (n, d)
        y : array-like of shape (n,)
        sample_weight : float or array-like of shape (n,), optional
            Non-negative and relative. Whole numbers act as repeated rows, and copies of a row
            beyond what chance explains are one observation in the standard errors.
        """
        rows = read_examples(X, y, sample_weight, self.discrete, self.nan_policy, two_valued=False)
        has_intercept = as_flag(self.fit_intercept, "fit_intercept")
        inputs = rows.columns.with_indicators(rows.values, drop_first=has_intercept)
        found = regression.fit_linear(
            inputs,
            rows.targets,
            rows.weights,
            rows.values,
            bandwidth=fixed_width(self.bandwidth),
            intercept=has_intercept,
            max_iter=as_count(self.max_iter, "max_iter"),
            tol=as_number(self.tol, "tol", allow_low=True),
            threads=as_threads(self.n_threads),
        )
        coefficients, mask = found["coefficients"], found["inlier_mask"]
        if not (np.isfinite(coefficients).all() and np.isfinite(found["bandwidth"])):
            raise ValueError("the fit overflows float64: scale y down, or X up")
        if not found["converged"]:
            warn_unconverged(
                f"the fit did not converge in {found['n_iter']} steps; raise max_iter or tol"
            )
        with np.errstate(over="ignore"):
            errors = found["errors"] * widening(found["freedoms"])
        self._record(rows.columns)
        self.coef_, self.intercept_ = coefficients[:-1], float(coefficients[-1])
        self.coef_stderr_, self.intercept_stderr_ = errors[:-1], float(errors[-1])
        self.coef_names_ = rows.columns.indicator_names(drop_first=has_intercept)
        self.inlier_mask_ = rows.for_all_rows(mask, False)
        self.bandwidth_, self.scale_ = found["bandwidth"], found["scale"]
        self.n_iter_ = found["n_iter"]
        self._has_intercept = has_intercept
        self._freedoms, self._least_squares = found["freedoms"], found["least_squares"]
        used = mask if rows.weights is None else mask[rows.weights > 0]
        outliers = len(used) - int(np.count_nonzero(used))
        self._row_counts = (len(used), outliers, len(self.inlier_mask_) - len(mask))
        self._level_shares = np.zeros(0)
        if rows.columns.levels and inputs.size:
            weights = None if rows.weights is None else rows.weights / rows.weights.max()
            with np.errstate(all="ignore"):  # Only the indicators' means are used.
                self._level_shares = np.average(inputs, 0, weights)
        intervals = (found["held_out"], found["centres"], found["root"])
        self._intervals = intervals if len(found["held_out"]) else None
        return self

    def predict(self, X: ArrayLike) -> FloatArray:
        """Return the fitted value of each row. An unseen level has the levels' mean effect."""
        return on_complete_rows(
            lambda values: self._fitted(self._inputs(values)), self._read(X), self.nan_policy
        )

    def predict_interval(self, X: ArrayLike, coverage: float = 0.9) -> FloatArray:
        """Return where a new sound target lies for each row.

        The interval follows the size and the skew of the held-out residuals at similar rows, and
        widens with the fit's own error. It leaves gross errors out.

        Parameters
        ----------
        X : array-like or frame of shape (m, d)
        coverage : float, default=0.9
            The share of sound targets that it should hold.

        Returns
        -------
        ndarray of shape (m, 2)
            The lower and the upper ends.
        """
        table, coverage = self._read(X), as_coverage(coverage)
        if self._intervals is None:
            raise ValueError(
                "this model has no held-out residuals: it has no more rows than coefficients, or "
                "was saved by itlkit 0.2.0 or earlier and must be fitted again"
            )
        held_out, centres, root = self._intervals

        def ends(values: FloatArray) -> FloatArray:
            inputs = self._inputs(values)
            fitted = self._fitted(inputs)
            errors = np.hypot.reduce((inputs - centres) @ root[:-1] + root[-1], axis=1, initial=0)
            levels = self._columns.level_counts
            return prediction_intervals(held_out, values, levels, fitted, errors, coverage)

        return on_complete_rows(ends, table, self.nan_policy)

    def summary(self) -> LinearSummary:
        """Return the named coefficients, with standard errors, 95% intervals and p-values.

        The result prints as a table, with least squares beside the fit and the number of rows left
        out. It holds the arrays `coef`, `stderr`, `low`, `high`, `pvalue` and `least_squares` in
        the order of its `names`, and its `to_pandas()` makes a frame of them.
        """
        check_fitted(self)
        order = np.arange(-self._has_intercept, len(self.coef_))
        names = [*self.coef_names_, "intercept"]
        return LinearSummary(
            [names[place] for place in order],
            np.append(self.coef_, self.intercept_)[order],
            np.append(self.coef_stderr_, self.intercept_stderr_)[order],
            self._freedoms[order],
            self._least_squares[order],
            *self._row_counts,
            self.scale_,
            self.bandwidth_,
        )

    def _inputs(self, values: FloatArray) -> FloatArray:
        """Put indicators in the place of levels."""
        if not self._description["levels"]:
            return values
        columns = self._columns
        inputs = columns.with_indicators(values, drop_first=self._has_intercept)
        if (unseen := (values == UNSEEN) & columns.discrete).any():
            sources = columns.indicators(drop_first=self._has_intercept)[0]
            np.copyto(inputs, self._level_shares, where=unseen[:, sources])
        return inputs

    def _fitted(self, inputs: FloatArray) -> FloatArray:
        with np.errstate(over="ignore", invalid="ignore"):
            fitted: FloatArray = inputs @ self.coef_ + self.intercept_
        check_finite(fitted, "the prediction")
        return fitted
