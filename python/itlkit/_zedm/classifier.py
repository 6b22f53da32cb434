"""A scikit-learn classifier on the core's multi-layer perceptron."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_consistent_length, check_random_state

from .._base.columns import Columns
from .._base.estimators import TableMixin, check_fitted, with_description
from .._base.public import public
from .._base.saving import Fields, Saved, unchanged
from .._base.validation import FloatArray, as_flag, as_threads, as_weights
from . import features
from .labels import are_fractions, as_labels, encode_labels, weights_of_classes
from .mlp import network
from .mlp.calibration import Calibration
from .mlp.candidates import Candidate, flexible_candidates, stiff_candidates
from .mlp.encoding import Encoding, learn_encoding
from .mlp.folds import copies_per_row
from .mlp.held_out import HeldOut, scores_by_row
from .mlp.label_noise import LEAST_ISSUE_DOUBT
from .mlp.memory import require_memory, training_bytes
from .mlp.network import Inputs, Labels
from .mlp.plan import LEAST_SLOPE, Hyperparameters, fixed_settings, least_slope_for, plan_job
from .mlp.predictor import Predictor
from .mlp.search import Findings, search, search_bytes
from .mlp.table import Table, has_gaps, is_mostly_zero, merge_rows, stored_as


def _from_first_release(fields: Fields) -> Fields:
    """0.1.0 knew neither class weights nor sparse or missing cells."""
    fields = {**fields, "class_weight": None}
    if "_state" in fields:
        sources = np.arange(fields["_sizes"][0], dtype=np.int64)
        fields.update(_sources=sources, _compressed=False, _weightless=(), _offsets=None)
        fields["_least_slope"] = LEAST_SLOPE
    return fields


def _add_columns(fields: Fields) -> Fields:
    """0.2.0 took numbers only, with or without gaps."""
    return with_description({"discrete": "auto", "nan_policy": "omit", **fields})


def _weights(given: ArrayLike | None, rows: int) -> FloatArray:
    return np.ones(rows) if given is None else as_weights(given, rows, "sample_weight")


@public()
class ZEDMClassifier(Saved, TableMixin, ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A multi-layer perceptron trained by zero-error density maximisation.

    The loss of Silva, Marques de Sá and Alexandre is bounded, so wrong labels pull on the network
    far less than under cross-entropy. With no arguments the classifier scales its own inputs,
    chooses the bandwidth and the regularisation on held-out training rows, and calibrates its
    probabilities on them. X may be sparse, or a frame with strings, dates and missing cells.

    Parameters
    ----------
    hidden_layer_sizes : int or sequence of int, default=(100,)
        The number of units in each hidden layer.
    loss : {"zedm", "squared_error", "cross_entropy"}, default="zedm"
        The first two compare outputs between −1 and 1 with targets of ±1.
    bandwidth : "auto" or float, default="auto"
        The standard deviation h of the Z-EDM kernel. A confidently wrong output has an error of
        2, so widths near 1 ignore such rows, and widths above 4 act as the squared error.
    solver : {"adam", "adaptive_rate"}, default="adam"
        Mini-batch Adam with averaged weights, or the authors' full-batch gradient descent, whose
        rate grows after a step that lowers the loss and shrinks after one that does not.
    activation : {"relu", "tanh", "logistic", "identity"}, default="relu"
        The hidden units' function. The paper's is "tanh".
    alpha : "auto" or float, default="auto"
        alpha / 2 times the squared weights is added to the sum of the rows' losses. For
        "adaptive_rate", "auto" is 0. For Adam it grows with whole-number weights.
    input_noise : "auto" or float, default="auto"
        The standard deviation of the noise that Adam adds to the scaled inputs in training. In a
        sparse table it is relative to each cell, so zeros stay zero.
    learning_rate_init : "auto" or float, default="auto"
        Adam's rate (0.02 for narrow, dense layers), or the first of "adaptive_rate" (0.1).
    batch_size : "auto" or int, default="auto"
        The most rows in one of Adam's batches: from 64 for small data to 256 for large.
    max_iter : "auto" or int, default="auto"
        The most epochs: for Adam 100, or enough for 540 steps, but fewer for sparse tables and
        under the search's strongest penalties; for "adaptive_rate" 500.
    tol : float or None, default=1e-4
        Training stops once the loss has not fallen by this share in 10 epochs and 300 steps (for
        "adaptive_rate", 30 epochs). None runs all `max_iter` epochs.
    scale_inputs : bool, default=True
        Standardise each column, with outliers pulled in. If False, X must be of about unit scale.
    discrete : "auto", bool, mask or list of columns, default="auto"
        The columns that are levels, and get an input for each. "auto" takes strings and categories.
    nan_policy : {"omit", "raise"}, default="omit"
        "omit" uses the other cells of a row that lacks some, and drops no row. Infinite cells and
        missing labels are always refused.
    class_weight : dict, "balanced" or None, default=None
        Multiplies the weight of each class's rows; "balanced" gives all classes the same total.
        The probabilities are those of the weighted data.
    warm_start : bool, default=False
        Let `fit` carry on from the last fit, with the settings chosen then.
    random_state : int, RandomState or None, default=None
        An integer fixes the result, whatever the number of threads and the order of the rows.
    n_threads : int or None, default=None
        By default, OpenMP's setting.
    verbose : bool, default=False
        Show progress bars once a stage has run for a second.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        A class whose rows all had zero weight is listed too, and has probability 0.
    held_out_proba_ : ndarray of shape (n, n_classes)
        For each row given to `fit`, the probabilities under a network that was trained without
        it. The search provides them, so this and the next two are absent where no setting is left
        to choose, and after `partial_fit` or a warm start.
    label_doubt_ : ndarray of shape (n,)
        The chance that the row's label is wrong, under a model of flipped labels that is fitted to
        those probabilities when it is first needed.
    label_issues_ : ndarray of bool, of shape (n,)
        The labels to check: those whose doubt is over 1/3.
    bandwidth_ : float or None
        The bandwidth in use; None for the other losses.
    alpha_, input_noise_ : float
        The regularisation in use.
    loss_curve_ : list of float
        The mean loss, with its penalty, in each epoch.
    loss_ : float
        The last of them.
    n_iter_ : int
        The number of epochs run.
    coefs_, intercepts_ : list of ndarray
        Each layer's weights, shaped (inputs, units), and biases. They act on the scaled inputs:
        the columns or their levels, and then a flag for each column of numbers that had gaps.
    input_names_ : list of str
        Names the rows of ``coefs_[0]``, as "age", "town=Leeds" or "age is missing". Only when X
        has names or levels.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (d,)
        Only when X has names for its columns.

    Examples
    --------
    >>> import itlkit as itl
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> model = itl.ZEDMClassifier(random_state=0).fit(X[::2], y[::2])
    >>> model.score(X[1::2], y[1::2]) > 0.95
    True
    """

    classes_: NDArray[Any]
    loss_curve_: list[float]
    _held_out: tuple[Any, ...]
    _sizes: tuple[int, ...]
    _activation: str
    _solver: str
    _chosen: tuple[Any, ...]
    _least_slope: float
    _sharpness: float
    _floor: float
    _offsets: FloatArray | None
    _moments: FloatArray | None
    _sources: Labels
    _compressed: bool
    _weightless: tuple[int, ...]
    _observations: float
    _state: FloatArray
    _rate: float
    _steps: int
    _seed: int

    _migrations = (unchanged, _from_first_release, _add_columns)

    def __init__(
        self,
        hidden_layer_sizes: int | Sequence[int] = (100,),
        *,
        loss: str = "zedm",
        bandwidth: float | str = "auto",
        solver: str = "adam",
        activation: str = "relu",
        alpha: float | str = "auto",
        input_noise: float | str = "auto",
        learning_rate_init: float | str = "auto",
        batch_size: int | str = "auto",
        max_iter: int | str = "auto",
        tol: float | None = 1e-4,
        scale_inputs: bool = True,
        discrete: Any = "auto",
        nan_policy: str = "omit",
        class_weight: Mapping[Any, float] | str | None = None,
        warm_start: bool = False,
        random_state: int | np.random.RandomState | None = None,
        n_threads: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.loss = loss
        self.bandwidth = bandwidth
        self.solver = solver
        self.activation = activation
        self.alpha = alpha
        self.input_noise = input_noise
        self.learning_rate_init = learning_rate_init
        self.batch_size = batch_size
        self.max_iter = max_iter
        self.tol = tol
        self.scale_inputs = scale_inputs
        self.discrete = discrete
        self.nan_policy = nan_policy
        self.class_weight = class_weight
        self.warm_start = warm_start
        self.random_state = random_state
        self.n_threads = n_threads
        self.verbose = verbose

    def fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> "ZEDMClassifier":
        """Choose the settings that are "auto", and train the network.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n, d)
        y : array-like of shape (n,)
            Strings, whole numbers or a category, such as the intervals of ``pandas.cut``.
        sample_weight : float or array-like of shape (n,), optional
            Whole numbers, or whole multiples of the smallest, act as repeated rows. Other weights
            are relative. Neither kind weakens the automatic regularisation, except in a table of
            counts over a few levels.
        """
        resumes = as_flag(self.warm_start, "warm_start") and self.__sklearn_is_fitted__()
        return self._train(X, y, sample_weight, self.classes_ if resumes else None, resumes, False)

    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> "ZEDMClassifier":
        """Train for one epoch on these rows.

        Nothing is held out: "auto" settings keep the values of an earlier `fit`, or else take
        mild ones. A new level gains an input.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`.
        classes : array-like, optional
            Every label that will ever occur. The first call needs it.
        """
        resumes = self.__sklearn_is_fitted__()
        if classes is None and not resumes:
            raise ValueError("classes must be passed on the first call to partial_fit")
        if isinstance(self.class_weight, str) and self.class_weight == "balanced":
            raise ValueError(
                "class_weight='balanced' needs all of the labels, which partial_fit never sees: "
                "give a dictionary of weights"
            )
        known = self.classes_ if classes is None else np.unique(as_labels(classes, "classes"))
        if resumes and not np.array_equal(known, self.classes_):
            raise ValueError(f"classes must stay {self.classes_} as before; got {known}")
        return self._train(X, y, sample_weight, known, resumes, True)

    def decision_function(self, X: ArrayLike) -> FloatArray:
        """Return the logits: (n, n_classes), or (n,) in favour of the second of two classes."""
        scores = self._logits(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Return the likeliest label of each row."""
        scores = self._logits(X)
        best = (scores[:, 0] > 0).astype(np.intp) if scores.shape[1] == 1 else scores.argmax(1)
        return self.classes_.take(best)

    def predict_proba(self, X: ArrayLike) -> FloatArray:
        """Return each row's probability of each class, in the order of `classes_`."""
        logits = self._logits(X)
        return self._predictor().probabilities(logits)

    def predict_log_proba(self, X: ArrayLike) -> FloatArray:
        """Return the logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the share of the rows whose label is predicted."""
        check_fitted(self)
        is_other = self.classes_.dtype == object and not isinstance(self.classes_[0], str)
        if not (is_other or are_fractions(self.classes_)):
            return float(super().score(X, y, sample_weight))
        # scikit-learn's metrics take neither intervals nor fractions for classes.
        predicted, labels = self.predict(X), as_labels(y, "y")
        check_consistent_length(predicted, labels)
        return float(np.average(predicted == labels, weights=_weights(sample_weight, len(labels))))

    @property
    def held_out_proba_(self) -> FloatArray:
        held_out, predictor = self._training_rows("held_out_proba_"), self._predictor()
        return predictor.probabilities(held_out.logits(predictor))

    @cached_property  # A model saved by 0.2.0 brings its own.
    def label_doubt_(self) -> FloatArray:
        return self._training_rows("label_doubt_").doubt(self._predictor())

    @property
    def label_issues_(self) -> NDArray[np.bool_]:
        self._training_rows("label_issues_")
        return self.label_doubt_ > LEAST_ISSUE_DOUBT

    @property
    def input_names_(self) -> list[str]:
        columns = self._columns
        if not (columns.names or columns.levels):
            raise AttributeError("input_names_ needs an X with names or levels")
        names = columns.indicator_names()
        flags = self._sources[self._sources >= len(names)] - len(names)
        return names + [f"{names[source]} is missing" for source in flags]

    @property
    def coefs_(self) -> list[FloatArray]:
        first, *others = (weights for weights, _ in self._layers())
        if self._compressed:  # Columns that were always zero have no weights.
            width = features.width_of(self._columns)
            flags, values = self._sources >= width, np.zeros((width, first.shape[1]))
            values[self._sources[~flags]] = first[~flags]
            first = np.concatenate([values, first[flags]])
        return [first, *others]

    @property
    def intercepts_(self) -> list[FloatArray]:
        return [biases for _, biases in self._layers()]

    def __sklearn_is_fitted__(self) -> bool:
        return "_state" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _training_rows(self, attribute: str) -> HeldOut:
        check_fitted(self)
        if "_held_out" not in vars(self):
            raise AttributeError(
                f"{attribute} needs held-out rows, and this model has none: call fit, without a "
                "warm start and with a setting such as alpha left at 'auto'"
            )
        return HeldOut(*self._held_out)

    def _layers(self) -> list[tuple[FloatArray, FloatArray]]:
        check_fitted(self)
        return network.split_layers(self._state[0], self._sizes, self._compressed)

    def _encoding(self) -> Encoding:
        return Encoding(self._sources, self._moments, self._compressed)

    def _calibration(self) -> Calibration:
        return Calibration(self._sharpness, self._floor, self._offsets)

    def _predictor(self) -> Predictor:
        return Predictor(
            self._sizes,
            self._activation,
            self._state[0],
            self._encoding(),
            self._calibration(),
            self._weightless,
        )

    def _logits(self, X: ArrayLike) -> FloatArray:
        columns, table = self._columns, features.read(X)
        self._check_columns(table.columns)
        inputs = features.as_inputs(features.in_columns(table, columns), self.nan_policy)
        return self._predictor().logits(inputs, as_threads(self.n_threads), table.columns.names)

    def _read_rows(
        self, X: ArrayLike, sample_weight: ArrayLike | None, resumes: bool
    ) -> tuple[Inputs, FloatArray, Columns, Encoding | None]:
        """Return the rows, their weights, their columns, and any earlier encoding in these."""
        table, earlier = features.read(X), None
        weights = _weights(sample_weight, table.values.shape[0])
        if resumes:
            self._check_columns(table.columns)
            columns = features.with_new_levels(self._columns, table, weights > 0)
            table = features.in_columns(table, columns)
            sources = features.moved_sources(self._sources, self._columns, columns)
            earlier = self._encoding()._replace(sources=sources)
        else:
            table = features.first_columns(table, self.discrete, weights > 0)
            columns = table.columns
        return features.as_inputs(table, self.nan_policy), weights, columns, earlier

    def _train(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None,
        classes: NDArray[Any] | None,
        resumes: bool,
        streams: bool,
    ) -> "ZEDMClassifier":
        """Do the work of `fit` and `partial_fit`. The estimator changes only if it all succeeds."""
        threads, verbose = as_threads(self.n_threads), bool(self.verbose)
        inputs, weights, columns, earlier = self._read_rows(X, sample_weight, resumes)
        gaps = has_gaps(inputs, columns.names)
        classes, labels = encode_labels(y, weights, classes)
        class_weights = weights_of_classes(self.class_weight, classes, labels, weights)
        if resumes:
            inputs = stored_as(inputs, self._compressed)
        else:
            inputs = stored_as(inputs, self.solver == "adam" and is_mostly_zero(inputs, weights))
        table, places = merge_rows(inputs, labels, weights, threads, class_weights, gaps)
        before, observations = self._observations if resumes else 0.0, float(table.counts.sum())
        scales = as_flag(self.scale_inputs, "scale_inputs")
        encoding = learn_encoding(
            table.inputs, table.weights, gaps, scales, threads, earlier, (before, observations)
        )
        table = table._replace(inputs=encoding.scaled(table.inputs, gaps, threads))

        job, found = self._prepare(table, encoding, len(classes), earlier, streams)
        chosen = found.chosen
        if streams:
            job = chosen.applied_to(job._replace(epochs=1), before + observations)
        else:
            job = chosen.applied_to(job, observations)
        [outcome] = network.run_jobs([job], threads, "Training" if verbose else None)
        curve = outcome["curve"]

        # A stream's classes may be yet to come; those that a whole fit lacks are not.
        unseen = self._weightless if resumes else () if streams else range(len(classes))
        sizes = np.bincount(table.labels, minlength=len(classes))
        weightless = tuple(label for label in unseen if not sizes[label])
        if found.scores is not None:
            predictor = Predictor(
                job.sizes, job.activation, job.state[0], encoding, found.calibration, weightless
            )
            scores = scores_by_row(found.scores, places, inputs, predictor, threads)
            totals = np.bincount(table.labels, table.weights, len(classes)).astype(np.float64)
            held_out = HeldOut(scores, labels, weights.copy(), totals, float(found.evidence))

        self._record(columns)
        if resumes:
            self.loss_curve_ = self.loss_curve_ + curve  # A copy of the estimator shares the list.
        else:
            self.loss_curve_ = curve
        for stale in ("_held_out", "label_doubt_"):
            self.__dict__.pop(stale, None)
        if found.scores is not None:
            self._held_out = tuple(held_out)
        self.classes_, self._weightless = classes, weightless
        self.loss_, self.n_iter_ = curve[-1], len(self.loss_curve_)
        self.bandwidth_ = chosen.bandwidth if self.loss == "zedm" else None
        self.alpha_, self.input_noise_ = chosen.alpha, chosen.input_noise
        self._chosen, self._least_slope = tuple(chosen), job.least_slope
        self._sharpness, self._floor, self._offsets = found.calibration
        self._sizes, self._activation, self._solver = job.sizes, self.activation, self.solver
        self._sources, self._moments, self._compressed = encoding
        self._observations = before + observations
        self._state, self._seed = job.state, job.seed
        self._rate, self._steps = outcome["rate"], outcome["steps"]
        return self

    def _prepare(
        self,
        table: Table,
        encoding: Encoding,
        classes: int,
        earlier: Encoding | None,
        streams: bool,
    ) -> tuple[network.Job, Findings]:
        """Return the job with its state, and its settings with what any search for them found."""
        resumes = earlier is not None
        given = Hyperparameters._make(getattr(self, name) for name in Hyperparameters._fields)
        if resumes:
            stiff, slope = Candidate(*self._chosen).stiff, self._least_slope
        else:  # A stream's first rows say little about the classes' sizes.
            stiff, slope = False, LEAST_SLOPE if streams else least_slope_for(table, classes)
        job, trial = plan_job(given, table, classes, stiff, slope)
        fixed = fixed_settings(given)
        copies = 1.0 if resumes else copies_per_row(table)
        candidates = flexible_candidates(job, fixed, copies)
        if searches := len(candidates) > 1 and not (resumes or streams):
            candidates += stiff_candidates(job, table, fixed, copies)
        require_memory(
            search_bytes(job) if searches else training_bytes(job),
            f"a network of {network.parameter_count(job.sizes):,} parameters",
            "make hidden_layer_sizes smaller",
        )
        if earlier is not None:
            chosen = Candidate(*self._chosen).with_values(fixed)
            job = self._resume(job, np.searchsorted(encoding.sources, earlier.sources))
            return job, Findings(chosen, self._calibration())

        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        start = network.initial_parameters(job.sizes, self.solver, seed)
        if searches:
            stiff_job, stiff_trial = plan_job(given, table, classes, True, slope)
            trials = [each._replace(seed=seed) for each in (trial, stiff_trial)]
            threads, verbose = as_threads(self.n_threads), bool(self.verbose)
            found = search(trials, start, table, candidates, threads, verbose)
            job = stiff_job if found.chosen.stiff else job
        else:  # The second candidate is a mild middle way.
            found = Findings(candidates[:2][-1])
        return job._replace(seed=seed, state=network.initial_state(start, self.solver)), found

    def _resume(self, job: network.Job, places: Labels) -> network.Job:
        """Return the job, to carry on from a copy of the state, with the old inputs at `places`."""
        now = (job.sizes[1:], self.activation, self.solver, bool(self.scale_inputs))
        if now != (self._sizes[1:], self._activation, self._solver, self._moments is not None):
            raise ValueError(
                "hidden_layer_sizes, activation, solver and scale_inputs cannot change while "
                "training carries on"
            )
        state = network.with_more_inputs(
            self._state, self._sizes, self._compressed, places, job.sizes[0]
        )
        rate = job.rate if self.solver == "adam" else self._rate
        return job._replace(rate=rate, seed=self._seed, steps=self._steps, state=state)
