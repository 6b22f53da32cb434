"""The scikit-learn density estimator."""

import math
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, DensityMixin

from .._bandwidth.result import BandwidthFit
from .._bandwidth.selection import Request
from .._base.cluster import gathered
from .._base.columns import Columns
from .._base.estimators import TableMixin, check_fitted
from .._base.options import Options, as_options, reporting
from .._base.public import public
from .._base.saving import Fields, Saved, unchanged
from .._base.table import Table, coded_as, on_complete_rows, read_cells, with_policy
from .._base.validation import (
    FloatArray,
    as_count,
    as_matrix,
    finite_rows,
)
from .._engine.ordering import sorted_if_one_column
from .._engine.width import as_result, as_width
from .._reflection.bounds import as_bounds, check_within
from .adaptive import adaptive_of, fit_adaptive
from .conditional import Conditional, ordered_places, read_given
from .dtypes import dtypes_of, with_dtypes
from .estimate import Estimate
from .log_scale import LogScaled, ends_on_scale, on_scale
from .parameters import as_random, as_shares, check_parameters
from .recording import Recording, read_recordings
from .saved import add_adaptive, add_description, fields_of_parts, parts_of_fields
from .single_width import SingleWidthDensity
from .training import Training, as_log_scale, complete, read_training
from .width import choose_width, report_width

_LEVEL_ROWS = 20_000  # They place a level's mass within about 0.005.
_LAZY = ("bandwidth_", "selection_", "_recordings")


@public()
class KernelDensity(Saved, TableMixin, DensityMixin, BaseEstimator):  # type: ignore[misc]
    """A density estimate that needs no setting.

    By default the kernels' places, widths and weights are fitted. Sharp edges, heavy tails,
    categories and atoms (single values with a mass of their own) are found from the data. With a
    given width it is the classical estimate, and stands in for ``sklearn.neighbors.KernelDensity``.
    It also takes X of shape (n,). Dates and durations count in days, in densities and widths.

    Parameters
    ----------
    bandwidth : {"auto", "scott", "silverman"}, float, or array of shape (d,) or (d, d)
        The two rules are scaled to the data, as in SciPy. Otherwise the kernel's standard
        deviation, one per column, or a matrix A for the covariance A Aᵀ.
    adaptive : "auto" or bool
        False puts a kernel of one width on every row; with ``bandwidth="auto"``, that of
        `select_bandwidth`. "auto" is True unless `bandwidth` or `adjust` sets a width.
    discrete : "auto", bool, one per column, or a list of names or positions
        The columns of unordered levels, which contribute a probability and not a density. "auto"
        takes flags, categories and columns of at most two values. Strings always count.
    nan_policy : {"raise", "omit"}
        "omit" fits and scores each row by the cells that it has; infinity counts as missing. A row
        that has none scores NaN. The estimate of one width leaves out incomplete rows whole.
    kernel : {"gaussian"}
    adjust : float
        Multiplies the single width.
    bounds : (low, high), one such pair per column, or a mapping from names to pairs, optional
        Hard limits of the data, with None for an open end. No mass lies outside them.
    log_scale : bool, one per column, or a list of names or positions
        Estimate these positive columns on their logarithm, in whose units their width then is.
        Densities, samples and bounds stay in the data's units.
    shape : {"diagonal", "scalar", "full"}
        The single width's: one per column, one for all, or a matrix.
    method, rtol, n_threads, progress
        As for `kernel_sum`. The first two concern the single width only.
    algorithm, metric, atol, breadth_first, leaf_size, metric_params
        Taken so that calls written for scikit-learn run. The metric must be Euclidean, which
        "minkowski" with p = 2 is. The others tune its tree, and have no effect here.

    Attributes
    ----------
    bandwidth_ : float, or array of shape (d,) or (d, d)
        The single width, after `adjust`. A matrix is the lower Cholesky factor. The adaptive
        estimate does not use it, and selects it when it is first read; a column of strings or of
        one value then has 0.
    selection_ : BandwidthFit or None
        What `select_bandwidth` found and did, on the other columns.
    data_ : array of shape (n, d)
        A copy of the complete rows that have weight; a single column is sorted.
    weights_ : array of shape (n,), or None
    levels_ : tuple
        Each discrete column's levels in ascending order, and None for the others.
    bounds_ : array of shape (d, 2), or None
    log_scale_ : bool array of shape (d,)
    n_features_in_ : int
    feature_names_in_ : array of shape (d,)
        Only if X had string column names.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> rain = np.where(rng.random(2000) < 0.6, 0, rng.exponential(5, 2000))
    >>> kde = itl.KernelDensity().fit(rain)
    >>> kde.cdf([-0.1, 0.0, 5.0]).round(1)
    array([0. , 0.6, 0.9])
    >>> kde.quantile(0.5)
    0.0
    """

    _migrations = (unchanged, add_adaptive, add_description)
    _dtypes: tuple[str, ...] = ()  # As in an estimator that 0.2.0 saved.

    def __init__(
        self,
        bandwidth: str | ArrayLike = "auto",
        *,
        adaptive: bool | str = "auto",
        discrete: object = "auto",
        nan_policy: str = "raise",
        kernel: str = "gaussian",
        adjust: float = 1.0,
        bounds: object = None,
        log_scale: object = False,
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
        self.adaptive = adaptive
        self.discrete = discrete
        self.nan_policy = nan_policy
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
        self, X: Any, y: object = None, sample_weight: ArrayLike | None = None
    ) -> "KernelDensity":
        """Fit the estimate, and keep the rows.

        Parameters
        ----------
        X : array or frame of shape (n, d), or (n,) if there is no `y`
        y : ignored
        sample_weight : float or array of shape (n,), optional
            Non-negative. Whole numbers are counts of repeated rows.
        """
        adaptive = check_parameters(self)
        training = read_training(
            X, y is not None, sample_weight, self.discrete, self.nan_policy, adaptive
        )
        rows, weights = sorted_if_one_column(*training.used())
        columns = training.columns
        ends = as_bounds(self.bounds, columns)
        logged = as_log_scale(self.log_scale, training)
        if ends is not None:
            check_within(training.as_numbers(rows), ends, columns)
        if isinstance(self.bandwidth, str) and len(rows) < 2:
            raise ValueError(f"bandwidth={self.bandwidth!r} needs 2 rows with weight; got 1 sample")
        scaled, scaled_ends = on_scale(rows, logged), ends_on_scale(ends, logged)
        settings = {name: getattr(self, name) for name in ("shape", "method", "rtol", "n_threads")}

        found: dict[str, Any] = {}
        if adaptive:
            with reporting(self._options(), self.progress, "fit") as options:
                estimate = fit_adaptive(training, logged, scaled, weights, scaled_ends, options)
        else:
            request = Request(weights, bounds=scaled_ends, progress=self.progress, **settings)
            table = Table(scaled, columns, "X", training.is_vector)
            width, found["selection_"] = choose_width(self.bandwidth, table, request)
            with np.errstate(over="ignore"):
                width = as_width(width * self.adjust, rows.shape[1], "bandwidth times adjust")
            found["bandwidth_"] = as_result(width)
            estimate = SingleWidthDensity(scaled, weights, width, scaled_ends)
        self._record(columns)
        if training.is_vector:  # A series' name is no feature name.
            self.__dict__.pop("feature_names_in_", None)
        for name in _LAZY:
            self.__dict__.pop(name, None)
        found["_dtypes"] = dtypes_of(X, columns) if adaptive else ()
        self.__dict__.update(found, bounds_=ends, log_scale_=logged, _selection_settings=settings)
        self._keep(training, rows, weights, estimate)
        return self

    def __dir__(self) -> list[str]:
        # A notebook shows an estimator by reading all that is listed, which would select a width.
        ready = (name for name in object.__dir__(self) if name not in _LAZY or name in vars(self))
        return [name for name in ready if hasattr(self, name)]

    @cached_property
    def bandwidth_(self) -> float | FloatArray:
        check_fitted(self)
        rows, weights = complete(*self._training.used())
        if len(rows) < 2:
            raise ValueError(f"bandwidth_ needs 2 rows without a missing cell; got {len(rows)}")
        rows = on_scale(self._training.as_numbers(rows), self.log_scale_)
        ends = ends_on_scale(self.bounds_, self.log_scale_)
        request = Request(weights, bounds=ends, progress=self.progress, **self._selection_settings)
        table = Table(rows, self._training.columns, "X", self._training.is_vector)
        width, self.selection_ = report_width(table, request)
        return width

    @cached_property
    def selection_(self) -> BandwidthFit | None:
        self.bandwidth_  # noqa: B018 (one selection sets both)
        return self.selection_

    def score_samples(self, X: Any) -> FloatArray:
        """Return the log density at each row: finite far into the tails, -inf out of bounds.

        Under ``nan_policy="omit"`` it is the marginal density of the cells that a row has, so rows
        with different gaps have different units.

        With a single width and a Dask array, the pairs go to the cluster, as in `kernel_sum`.
        """
        options, (X,) = gathered(self._options(), X)
        table = self._query(X)
        targets = with_policy(coded_as(table, self._training.columns), self.nan_policy)
        with reporting(options, self.progress, "score_samples") as options:
            log_density = partial(self._estimate.log_density, options=options)
            if self._takes_gaps and self.nan_policy == "omit":
                is_empty = np.isnan(targets.values).all(axis=1)
                return np.where(is_empty, np.nan, log_density(targets.values))
            return on_complete_rows(log_density, targets, self.nan_policy)

    def score(self, X: Any, y: object = None) -> float:
        """Return the total log density of the rows, other than any that are omitted."""
        return float(np.nansum(self.score_samples(X)))

    def loo_score_samples(self) -> FloatArray:
        """Return each row's log density without itself, in the order given to `fit`.

        The lowest mark the outliers among those rows. It is exact for a single width, and a close
        approximation otherwise. An omitted row gets NaN.
        """
        check_fitted(self)
        if len(self._training.used()[0]) < 2:
            raise ValueError("loo_score_samples needs 2 rows with weight; got 1")
        rows, weights = self._training[:2]
        used = np.ones(len(rows), bool) if weights is None else weights > 0
        scorable = np.isfinite(rows).any(axis=1) if self._takes_gaps else finite_rows(rows)
        logs, unused = np.full(len(rows), np.nan), ~used & scorable
        with reporting(self._options(), self.progress, "loo_score_samples") as options:
            logs[used] = self._estimate.held_out(*self._training.used(), options)
            logs[unused] = self._estimate.log_density(rows[unused], options)
        return logs

    def cdf(self, X: Any) -> Any:
        """Return the probability that one column is at most a value, or at most each of X."""
        self._check_ordered("cdf")
        is_number = np.isscalar(X) or not hasattr(X, "__len__") or getattr(X, "ndim", None) == 0
        table = self._query(np.asanyarray(X).reshape(1) if is_number else X)
        with_policy(table, self.nan_policy)
        places = ordered_places(table, self._training.columns)
        known = ~np.isnan(places)
        with reporting(self._options(), self.progress, "cdf") as options:
            shares = np.where(
                known, self._estimate.cdf(np.where(known, places, 0), options), np.nan
            )
        return shares.item() if is_number else shares

    def quantile(self, p: ArrayLike) -> Any:
        """Return the least value of one column at which `cdf` reaches p, or each p of an array."""
        self._check_ordered("quantile")
        shares = as_shares(p, "p")
        values = self._estimate.quantile(shares.ravel(), self._options())
        cells = self._training.columns.cells(0, values).reshape(shares.shape)
        return as_result(cells) if cells.dtype == np.float64 else cells[()]

    def conditional(self, X: Any, column: object) -> Conditional:
        """Return one column's distribution in each row, given the row's other cells.

        Parameters
        ----------
        X : array or frame of shape (m, d), or (m, d - 1) without the column
            The column's own cells are ignored, and may be missing. Under ``nan_policy="omit"``,
            so may any others.
        column : name or position

        Examples
        --------
        >>> rng = np.random.default_rng(0)
        >>> x = rng.normal(size=2000)
        >>> kde = itl.KernelDensity().fit(np.c_[x, 2 * x + rng.normal(size=2000)])
        >>> kde.conditional([[1.0], [1.5]], 1).quantile([0.16, 0.5, 0.84]).round()
        array([[1., 2., 3.],
               [2., 3., 4.]])
        """
        check_fitted(self)
        if not self._takes_gaps:
            raise ValueError("conditional needs the adaptive estimate of two columns or more")
        rows, place = read_given(X, column, self._training.columns, self.nan_policy)
        recording = self._recordings[place].rounding_alone() if place in self._recordings else None
        return Conditional(
            self._estimate, self._training.columns, rows, place, recording, self._options()
        )

    def level(self, mass: ArrayLike) -> Any:
        """Return the log density above which this share of the mass lies, or each of an array."""
        check_fitted(self)
        shares, options = as_shares(mass, "mass"), self._options()
        if self.n_features_in_ == 1:
            rows = self._estimate.quantile((np.arange(_LEVEL_ROWS) + 0.5) / _LEVEL_ROWS, options)
        else:
            rows = self._estimate.sample(_LEVEL_ROWS, np.random.default_rng(0), options)
        logs = self._estimate.log_density(as_matrix(rows).clip(-1e308, 1e308), options)
        return as_result(
            np.where(shares < 1, np.quantile(logs, 1 - shares, method="lower"), -math.inf)
        )

    def modes(self) -> Any:
        """Return the peaks as rows, the highest first, in the form of `sample`.

        A peak counts if it stands 2% above the valley between it and any higher one. In one
        column, it must also have a thousandth of the highest's density. In a table, it must hold
        more rows above that valley than chance would give it, and each combination of levels and
        atoms has peaks of its own.
        """
        from .modes import column_modes, table_modes  # SciPy's parts take long to import.

        check_fitted(self)
        columns = self._training.columns
        if columns.level_counts == [0]:
            return columns.as_given(column_modes(self._estimate, self._options()))
        return columns.as_given(table_modes(self._estimate, self._training, self._options()))

    def sample(self, n_samples: int = 1, random_state: object = None) -> Any:
        """Draw rows of shape (n_samples, d), with a seed, a Generator or a RandomState.

        The default estimate draws complete rows, from the range of its own and a small margin.
        Values lie on their column's steps, heaps and small counts keep their shares, and a column
        without negative values gets none. After a fit to a frame, the rows are a frame of its kind
        and types. Otherwise they are an array, of objects if there are strings or mixed types.
        """
        check_fitted(self)
        count, columns = as_count(n_samples, "n_samples", low=0), self._training.columns
        rows = self._estimate.sample(count, as_random(random_state), self._options())
        for column, recording in self._recordings.items():
            rows[:, column] = recording.recorded(rows[:, column])
        return with_dtypes(rows, columns, self._dtypes)

    @cached_property
    def _recordings(self) -> dict[int, Recording]:
        return read_recordings(self._estimate, self._training, self.bounds_, self._options())

    @property
    def _takes_gaps(self) -> bool:
        return self._estimate.is_adaptive and self.n_features_in_ > 1

    def _keep(
        self, training: Training, rows: FloatArray, weights: FloatArray | None, estimate: Estimate
    ) -> None:
        self._training = training
        self._rows, self.weights_ = complete(rows, weights)
        columns = training.columns
        self.levels_: tuple[Any, ...] = tuple(
            columns.cells(column, np.arange(float(count))) if count else None
            for column, count in enumerate(columns.level_counts)
        )
        self.data_ = columns.as_array(self._rows)
        if np.count_nonzero(self.log_scale_):
            estimate = LogScaled(estimate, rows, self.log_scale_, self.bounds_)
        self._estimate = estimate

    def _fields(self) -> Fields:
        fields = dict(vars(self))
        if "_estimate" in fields:
            for name in ("_estimate", "_training", "_rows", "data_", "weights_", "levels_"):
                del fields[name]
            fields.pop("_recordings", None)
            fields |= fields_of_parts(self._training._asdict(), "training")
            del fields["training.columns"]  # The description has them.
            fields |= fields_of_parts(self._estimate.parts(), "estimate")
        return fields

    def _restore(self, fields: Fields) -> None:
        saved_training, parts = (parts_of_fields(fields, name) for name in ("training", "estimate"))
        super()._restore(fields)
        if saved_training is None:
            return
        training = Training(**saved_training, columns=self._columns)
        rows, weights = sorted_if_one_column(*training.used())
        estimate: Estimate
        if parts is None:
            ends = ends_on_scale(self.bounds_, self.log_scale_)
            width = np.asarray(self.bandwidth_)
            estimate = SingleWidthDensity(on_scale(rows, self.log_scale_), weights, width, ends)
        else:
            estimate = adaptive_of(parts)
        self._keep(training, rows, weights, estimate)

    def _options(self) -> Options:
        return as_options(self.method, self.rtol, self.n_threads)

    def _check_ordered(self, method: str) -> None:
        check_fitted(self)
        if self.n_features_in_ != 1:
            raise ValueError(f"{method} needs an estimate of one column; got {self.n_features_in_}")
        if self._training.columns.kind(0) == "text":
            raise ValueError(f"{method} needs numbers, since strings have no order")

    def _query(self, X: Any) -> Table:
        """Read the cells. Queries are mostly grids, so an array needs no names."""
        check_fitted(self)
        table = read_cells(X, "X", 0)
        given, known = table.columns, self._training.columns
        if given.names and not table.is_vector:
            self._check_columns(given)
        elif given.width != known.width:
            self._check_columns(Columns(given.width, known.names))
        return table
