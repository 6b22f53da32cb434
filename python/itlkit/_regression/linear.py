"""Linear regression by maximum correntropy, as a scikit-learn estimator."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin

from .._base.convergence import warn_unconverged
from .._base.estimators import as_targets, check_columns, check_fitted, record_columns
from .._base.public import public
from .._base.saving import Fields, Saved, unchanged
from .._base.validation import (
    FloatArray,
    as_count,
    as_flag,
    as_floats,
    as_number,
    as_table,
    as_threads,
    as_weights,
    check_finite,
    fixed_width,
)
from .._native import regression


def _add_errors_and_mask(fields: Fields) -> Fields:
    """Both need the training rows, which were not saved."""
    if "coef_" not in fields:
        return fields
    return fields | {
        "coef_stderr_": np.full(len(fields["coef_"]), np.nan),
        "intercept_stderr_": np.nan,
        "inlier_mask_": np.zeros(0, bool),
    }


@public()
class CorrentropyRegressor(Saved, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Linear regression that ignores gross outliers, in the target or in the inputs.

    It maximises the mean of exp(−r² / 2h²) over the residuals r. That criterion has many local
    maxima, so the search starts from a fit that outliers cannot capture, and h stays fixed
    throughout. The result is deterministic, and does not depend on the order of the rows or the
    units of the columns.

    Parameters
    ----------
    bandwidth : "auto" or float, default="auto"
        The kernel's standard deviation h, in the target's units. "auto" is from 0.8 to 3.2 times
        `scale_`: as wide as the outliers' pull allows. It also leaves out a cluster of rows whose
        inputs lie far from the rest, if the rest contradict it.
    fit_intercept : bool, default=True
    max_iter : int, default=500
        The most Newton steps.
    tol : float, default=1e-8
        The search stops once the fitted values move by less than this share of `scale_`.
    n_threads : int or None, default=None
        By default, OpenMP's setting.

    Attributes
    ----------
    coef_ : ndarray of shape (d,)
        A constant column gets 0, and dependent columns share their effect.
    intercept_ : float
    coef_stderr_ : ndarray of shape (d,)
        Standard errors, which allow for unequal noise and for few rows: ``coef_ ± 1.96 *
        coef_stderr_`` is a 95% interval. NaN if there are no more inliers than coefficients.
    intercept_stderr_ : float
    inlier_mask_ : ndarray of bool, of shape (n,)
        Whether each training row lies within 3 times `scale_` of the fit.
    bandwidth_ : float
        The bandwidth in use.
    scale_ : float
        The standard deviation of the inliers' noise. Where flags mark groups of unequal noise, it
        is large enough for the noisiest.
    n_iter_ : int
        The Newton steps taken.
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

    _migrations = (unchanged, _add_errors_and_mask)

    def __init__(
        self,
        bandwidth: float | str = "auto",
        *,
        fit_intercept: bool = True,
        max_iter: int = 500,
        tol: float = 1e-8,
        n_threads: int | None = None,
    ) -> None:
        self.bandwidth = bandwidth
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol
        self.n_threads = n_threads

    def fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> "CorrentropyRegressor":
        """Fit the coefficients.

        Parameters
        ----------
        X : array-like of shape (n, d)
        y : array-like of shape (n,)
        sample_weight : float or array-like of shape (n,), optional
            Non-negative and relative. Whole numbers act as repeated rows, also in the standard
            errors.
        """
        inputs = as_floats(as_table(X), "X")
        check_finite(inputs, "X", X)
        rows = len(inputs)
        found = regression.fit_linear(
            inputs,
            as_targets(y, rows),
            None if sample_weight is None else as_weights(sample_weight, rows, "sample_weight"),
            bandwidth=fixed_width(self.bandwidth),
            intercept=as_flag(self.fit_intercept, "fit_intercept"),
            max_iter=as_count(self.max_iter, "max_iter"),
            tol=as_number(self.tol, "tol", allow_low=True),
            threads=as_threads(self.n_threads),
        )
        if not np.isfinite([*found["coef"], found["intercept"], found["bandwidth"]]).all():
            raise ValueError("the fit overflows float64: scale y down, or X up")
        if not found["converged"]:
            warn_unconverged(
                f"the fit did not converge in {found['n_iter']} steps; raise max_iter or tol"
            )
        record_columns(self, X, inputs)
        self.inlier_mask_ = found["inlier_mask"]
        self.coef_stderr_, self.intercept_stderr_ = found["coef_stderr"], found["intercept_stderr"]
        self.coef_, self.intercept_ = found["coef"], found["intercept"]
        self.bandwidth_, self.scale_, self.n_iter_ = (
            found["bandwidth"],
            found["scale"],
            found["n_iter"],
        )
        return self

    def predict(self, X: ArrayLike) -> FloatArray:
        """Return the fitted value of each row."""
        check_fitted(self)
        inputs = as_floats(as_table(X), "X")
        check_columns(self, X, inputs)
        check_finite(inputs, "X", X)
        with np.errstate(over="ignore", invalid="ignore"):
            fitted: FloatArray = inputs @ self.coef_ + self.intercept_
        check_finite(fitted, "the prediction")
        return fitted
