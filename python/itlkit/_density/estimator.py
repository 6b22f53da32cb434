"""The scikit-learn density estimator."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils import check_random_state

from .._bandwidth.result import BandwidthFit
from .._bandwidth.rules import RULES, rule_of_thumb
from .._bandwidth.selection import SHAPES, Request, run_selection
from .._base.cluster import gathered
from .._base.estimators import check_columns, check_fitted, record_columns
from .._base.options import as_options, reporting
from .._base.public import public
from .._base.saving import Fields, Saved, unchanged
from .._base.validation import (
    FloatArray,
    as_choice,
    as_count,
    as_flag,
    as_floats,
    as_matrix,
    as_number,
    as_samples,
    as_table,
    as_weights,
    check_finite,
    column_label,
)
from .._engine.ordering import sorted_if_one_column
from .._engine.width import as_result, as_width
from .._reflection.bounds import as_bounds, check_within
from .single_width import SingleWidthDensity

_MINKOWSKI = ("minkowski", "p")  # scikit-learn's names for it; its p is 2 by default.


@public()
class KernelDensity(Saved, DensityMixin, BaseEstimator):  # type: ignore[misc]
    """A Gaussian kernel density estimate whose width chooses itself.

    It stands in for ``sklearn.neighbors.KernelDensity``, and also takes X of shape (n,).

    Parameters
    ----------
    bandwidth : {"auto", "scott", "silverman"}, float, or array of shape (d,) or (d, d)
        "auto" is `select_bandwidth`. The two rules are scaled to the data, as in SciPy. Otherwise
        the kernel's standard deviation, one per column, or a matrix A for the covariance A Aᵀ.
    kernel : {"gaussian"}
    adjust : float
        Multiplies the width.
    bounds : (low, high), or one such pair per column, optional
        The limits of the data, with None for an open end. The estimate is reflected at them, so
        no mass leaks out.
    log_scale : bool, or one per column
        Estimate these positive columns on their logarithm, in whose units their width then is.
        Densities, samples and bounds stay in the data's units.
    shape : {"diagonal", "scalar", "full"}
        What "auto" and the rules choose: one width per column, one for all, or a matrix.
    method, rtol, n_threads, progress
        As for `kernel_sum`.
    algorithm, metric, atol, breadth_first, leaf_size, metric_params
        Taken so that calls written for scikit-learn run. The metric must be Euclidean, which
        "minkowski" with p = 2 is. The others tune its tree, and have no effect here.

    Attributes
    ----------
    bandwidth_ : float, or array of shape (d,) or (d, d)
        The width in use, after `adjust`. A matrix is the lower Cholesky factor.
    selection_ : BandwidthFit or None
        What "auto" found and did.
    data_ : array of shape (n, d)
        A copy of the rows that have weight; a single column is sorted.
    weights_ : array of shape (n,), or None
    bounds_ : array of shape (d, 2), or None
    log_scale_ : bool array of shape (d,)
    n_features_in_ : int
    feature_names_in_ : array of shape (d,)
        Only if X had string column names.

    Examples
    --------
    >>> x = np.random.default_rng(0).uniform(size=2000)
    >>> kde = itl.KernelDensity(bounds=(0, 1)).fit(x)
    >>> np.exp(kde.score_samples([-0.1, 0.0, 0.5, 1.0])).round(1)
    array([0., 1., 1., 1.])
    >>> kde.cdf([0.0, 0.5, 1.0]).round(1)
    array([0. , 0.5, 1. ])
    """

    _migrations = (unchanged,)

    def __init__(
        self,
        bandwidth: str | ArrayLike = "auto",
        *,
        kernel: str = "gaussian",
        adjust: float = 1.0,
        bounds: object = None,
        log_scale: ArrayLike = False,
        shape: str = "diagonal",
        method: str = "auto",
        rtol: float = 1e-10,
        n_threads: int | None = None,
        progress: bool = False,
        algorithm: str = "auto",
        metric: str = "euclidean",
        atol: float = 0,
        breadth_first: bool = True,
        leaf_size: int = 40,
        metric_params: dict[str, Any] | None = None,
    ) -> None:
        self.bandwidth = bandwidth
        self.kernel = kernel
        self.adjust = adjust
        self.bounds = bounds
        self.log_scale = log_scale
        self.shape = shape
        self.method = method
        self.rtol = rtol
        self.n_threads = n_threads
        self.progress = progress
        self.algorithm = algorithm
        self.metric = metric
        self.atol = atol
        self.breadth_first = breadth_first
        self.leaf_size = leaf_size
        self.metric_params = metric_params

    def fit(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> "KernelDensity":
        """Choose the width and keep the rows.

        Parameters
        ----------
        X : array of shape (n, d), or (n,) if there is no `y`
        y : ignored
        sample_weight : float or array of shape (n,), optional
            Non-negative. Whole numbers are counts of repeated rows.
        """
        adjust = self._check_parameters()
        samples = _as_fitting_samples(X, y)
        rows, weights = as_matrix(samples), None
        if sample_weight is not None:
            weights = as_weights(sample_weight, len(rows), "sample_weight")
            rows, weights = rows[weights > 0], weights[weights > 0]
        columns = rows.shape[1]
        rows, weights = sorted_if_one_column(rows if columns == 1 else rows.copy(), weights)
        ends, logged = as_bounds(self.bounds, columns), _as_log_scale(self.log_scale, rows, X)
        if ends is not None:
            check_within(rows, ends, X)

        scaled, scaled_ends = _on_scale(rows, logged), _ends_on_scale(ends, logged)
        width, selection = self._choose_width(
            scaled.reshape(-1) if samples.ndim == 1 else scaled, weights, scaled_ends, X
        )
        with np.errstate(over="ignore"):
            width = as_width(width * adjust, columns, "bandwidth times adjust")
        estimate = SingleWidthDensity(scaled, weights, width, scaled_ends)
        record_columns(self, X, rows)
        self.bandwidth_, self.selection_ = as_result(width), selection
        self.data_, self.weights_, self.bounds_, self.log_scale_ = rows, weights, ends, logged
        self._estimate = estimate
        return self

    def score_samples(self, X: ArrayLike) -> FloatArray:
        """Return the log density at each row: accurate far into the tails, -inf out of bounds.

        If X is a Dask array, the blocks of pairs go to the current cluster, as in `kernel_sum`.
        """
        options, (X,) = gathered(as_options(self.method, self.rtol, self.n_threads), X)
        targets = self._as_targets(X)
        with reporting(options, self.progress, "score_samples") as options:
            if not np.count_nonzero(self.log_scale_):
                return self._estimate.log_density(targets, options)
            positive = (targets[:, self.log_scale_] > 0).all(axis=1)
            scaled = _on_scale(targets[positive], self.log_scale_)
            logs = np.full(len(targets), -np.inf)
            logs[positive] = self._estimate.log_density(scaled, options)
            logs[positive] -= scaled[:, self.log_scale_].sum(axis=1)
            return logs

    def score(self, X: ArrayLike, y: object = None) -> float:
        """Return the total log density of the rows."""
        return float(self.score_samples(X).sum())

    def cdf(self, X: ArrayLike) -> FloatArray:
        """Return the probability of a value at most each of X, for an estimate of one column."""
        targets = self._as_targets(X)
        if self.n_features_in_ != 1:
            raise ValueError(f"cdf needs an estimate of one column; got {self.n_features_in_}")
        options = as_options(self.method, self.rtol, self.n_threads)
        with reporting(options, self.progress, "cdf") as options:
            return self._estimate.cdf(_on_scale(targets, self.log_scale_)[:, 0], options)

    def sample(self, n_samples: int = 1, random_state: object = None) -> FloatArray:
        """Draw rows of shape (n_samples, d), with a seed, a Generator or a RandomState."""
        check_fitted(self)
        is_generator = isinstance(random_state, np.random.Generator)
        random: Any = random_state if is_generator else check_random_state(random_state)
        drawn = self._estimate.sample(as_count(n_samples, "n_samples", low=0), random)
        with np.errstate(over="ignore"):
            drawn[:, self.log_scale_] = np.exp(drawn[:, self.log_scale_])
        return drawn if self.bounds_ is None else np.clip(drawn, *self.bounds_.T)

    def _fields(self) -> Fields:
        return {name: value for name, value in vars(self).items() if name != "_estimate"}

    def _restore(self, fields: Fields) -> None:
        super()._restore(fields)
        if hasattr(self, "data_"):
            self._estimate = SingleWidthDensity(
                _on_scale(self.data_, self.log_scale_),
                self.weights_,
                np.asarray(self.bandwidth_),
                _ends_on_scale(self.bounds_, self.log_scale_),
            )

    def _check_parameters(self) -> float:
        as_choice(self.kernel, "kernel", ("gaussian",))
        metric = as_choice(self.metric, "metric", ("euclidean", "l2", *_MINKOWSKI))
        if self.metric_params and (metric not in _MINKOWSKI or self.metric_params != {"p": 2}):
            raise ValueError(
                "metric_params must be None, or {'p': 2} with metric='minkowski', since only the "
                f"Euclidean metric is supported; got {self.metric_params!r}"
            )
        as_choice(self.shape, "shape", SHAPES)
        as_options(self.method, self.rtol, self.n_threads)
        as_flag(self.progress, "progress")
        return as_number(self.adjust, "adjust")

    def _choose_width(
        self, rows: FloatArray, weights: FloatArray | None, ends: FloatArray | None, source: object
    ) -> tuple[FloatArray, BandwidthFit | None]:
        if not isinstance(self.bandwidth, str):
            return as_width(self.bandwidth, as_matrix(rows).shape[1]), None
        rule = as_choice(self.bandwidth, "bandwidth", ("auto", *RULES))
        if len(rows) < 2:
            raise ValueError(f"bandwidth={rule!r} needs 2 rows with weight; got 1 sample")
        if rule != "auto":
            shape = "scalar" if rows.ndim == 1 else self.shape
            return rule_of_thumb(rule, as_matrix(rows), weights, shape, source), None
        request = Request(
            weights=weights,
            shape=self.shape,
            bounds=ends,
            method=self.method,
            rtol=self.rtol,
            n_threads=self.n_threads,
            progress=self.progress,
        )
        selection = run_selection(rows, request, named_as=source).fit
        return np.asarray(selection.bandwidth), selection

    def _as_targets(self, X: ArrayLike) -> FloatArray:
        check_fitted(self)
        targets = as_matrix(as_samples(X, "X", min_rows=0))
        # Queries are mostly grids, so an array needs no names even if the rows had them.
        if hasattr(X, "columns") or targets.shape[1] != self.n_features_in_:
            check_columns(self, X, targets)
        return targets


def _as_fitting_samples(X: ArrayLike, y: object) -> FloatArray:
    samples = as_floats(X, "X")
    if samples.ndim == 2:
        as_table(samples)
    # Two vectors are more likely two columns, or values and weights, than one column and a target.
    if samples.ndim == 1 and y is not None:
        raise ValueError(
            "y is ignored, so X must have shape (n, d) if y is given. Reshape your data, stack "
            "the columns, or pass weights as sample_weight"
        )
    check_finite(as_samples(samples, "X", finite=False), "X", X)
    return samples


def _as_log_scale(log_scale: ArrayLike, rows: FloatArray, source: object) -> NDArray[np.bool_]:
    flags = np.asarray(log_scale)
    if flags.dtype != bool or flags.shape not in ((), rows.shape[1:]):
        raise ValueError(f"log_scale must be True, False, or one per column; got {log_scale!r}")
    logged = np.full(rows.shape[1], flags)
    for column in np.flatnonzero(logged):
        if (least := rows[:, column].min()) <= 0:
            label = column_label(source, int(column))
            raise ValueError(f"log_scale needs positive values; {label} has {least}")
    return logged


def _on_scale(rows: FloatArray, logged: NDArray[np.bool_]) -> FloatArray:
    """Take the logarithm of these columns, which is -inf for whatever is not positive."""
    if not np.count_nonzero(logged):
        return rows
    scaled = rows.copy()
    with np.errstate(divide="ignore"):
        scaled[:, logged] = np.log(np.maximum(rows[:, logged], 0))
    return scaled


def _ends_on_scale(ends: FloatArray | None, logged: NDArray[np.bool_]) -> FloatArray | None:
    return None if ends is None else as_bounds(_on_scale(ends.T, logged).T, len(ends))
