"""A scikit-learn classifier on the core's multi-layer perceptron."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state

from .._base.estimators import check_columns, check_fitted, record_columns
from .._base.public import public
from .._base.saving import Saved, unchanged
from .._base.validation import (
    FloatArray,
    as_flag,
    as_floats,
    as_table,
    as_threads,
    as_weights,
    check_finite,
)
from .._native import zedm
from .labels import as_labels, encode_labels
from .mlp import network
from .mlp.plan import Hyperparameters, fixed_settings, plan_job
from .mlp.search import Calibration, Candidate, candidates_for, search, softmax

# Further training refines the columns' scaling until it rests on this many observations.
_SCALING_OBSERVATIONS = 1000


@public()
class ZEDMClassifier(Saved, ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A multi-layer perceptron trained by zero-error density maximisation.

    The loss of Silva, Marques de Sá and Alexandre is bounded, so wrong labels pull on the network
    far less than under cross-entropy. With no arguments the classifier scales its own inputs,
    chooses the bandwidth and the regularisation on held-out training rows, and calibrates its
    probabilities on them.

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
        Mini-batch Adam with averaged weights, or the paper's full-batch gradient descent, whose
        rate grows after a step that lowers the loss and shrinks after one that does not.
    activation : {"relu", "tanh", "logistic", "identity"}, default="relu"
        The hidden units' function. The paper's is "tanh".
    alpha : "auto" or float, default="auto"
        alpha / 2 times the squared weights is added to the sum of the rows' losses. For
        "adaptive_rate", "auto" is 0.
    input_noise : "auto" or float, default="auto"
        The standard deviation of the noise that Adam adds to the scaled inputs in training.
    learning_rate_init : "auto" or float, default="auto"
        Adam's rate (0.02, and less for wide layers), or the first of "adaptive_rate" (0.1).
    batch_size : "auto" or int, default="auto"
        The most rows in one of Adam's batches: from 64 for small data to 256 for large.
    max_iter : "auto" or int, default="auto"
        The most epochs: for Adam 100, or enough for 540 steps; for "adaptive_rate" 500.
    tol : float or None, default=1e-4
        Training stops once the loss has not fallen by this share in 10 epochs and 300 steps (for
        "adaptive_rate", 30 epochs). None runs all `max_iter` epochs.
    scale_inputs : bool, default=True
        Standardise each column, with outliers pulled in. If False, X must be of about unit scale.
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
        Each layer's weights, shaped (inputs, units), and biases. They act on the scaled inputs.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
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
    _sizes: tuple[int, ...]
    _activation: str
    _solver: str
    _chosen: tuple[float, ...]
    _sharpness: float
    _floor: float
    _moments: FloatArray | None
    _observations: float
    _state: FloatArray
    _rate: float
    _steps: int
    _seed: int

    _migrations = (unchanged,)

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
        X : array-like of shape (n, d)
        y : array-like of shape (n,)
            Strings or whole numbers.
        sample_weight : float or array-like of shape (n,), optional
            Whole numbers, or whole multiples of the smallest, act as repeated rows. Other weights
            are relative.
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
        mild ones.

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
        probabilities = softmax(self._logits(X))
        probabilities *= 1 - self._floor
        probabilities += self._floor / len(self.classes_)
        return probabilities

    def predict_log_proba(self, X: ArrayLike) -> FloatArray:
        """Return the logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    @property
    def coefs_(self) -> list[FloatArray]:
        return [weights for weights, _ in network.split_layers(self._parameters(), self._sizes)]

    @property
    def intercepts_(self) -> list[FloatArray]:
        return [biases for _, biases in network.split_layers(self._parameters(), self._sizes)]

    def __sklearn_is_fitted__(self) -> bool:
        return "_state" in vars(self)

    def _parameters(self) -> FloatArray:
        check_fitted(self)
        parameters: FloatArray = self._state[0]
        return parameters

    def _logits(self, X: ArrayLike) -> FloatArray:
        parameters, inputs = self._parameters(), self._inputs_as_before(X)
        threads = as_threads(self.n_threads)
        scores = network.network_scores(
            self._sizes, self._activation, parameters, inputs, self._moments, threads, X
        )
        scores *= self._sharpness
        return scores

    def _inputs_as_before(self, X: ArrayLike) -> NDArray[Any]:
        inputs = as_table(X)
        check_columns(self, X, inputs)
        return inputs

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
        inputs = as_floats(self._inputs_as_before(X) if resumes else as_table(X), "X")
        check_finite(inputs, "X", X)
        rows = len(inputs)
        weights = (
            np.ones(rows)
            if sample_weight is None
            else as_weights(sample_weight, rows, "sample_weight")
        )
        classes, labels = encode_labels(y, weights, classes)
        table = network.merge_rows(inputs, labels, weights, threads)
        observations = float(table.counts.sum())
        seen = observations + (self._observations if resumes else 0.0)

        given = Hyperparameters._make(getattr(self, name) for name in Hyperparameters._fields)
        job, trial_epochs = plan_job(given, table, len(classes))
        if resumes:
            job = self._resume(job)
        else:
            seed = int(check_random_state(self.random_state).randint(2**31 - 1))
            job = job._replace(seed=seed, state=network.initial_state(job.sizes, self.solver, seed))
        moments = self._scale(table, observations, resumes, threads)
        fixed = fixed_settings(given)
        if resumes:
            chosen = Candidate(*self._chosen)._replace(**fixed)
            calibration = Calibration(self._sharpness, self._floor)
        else:
            candidates = candidates_for(self.solver, job.sizes[-1], fixed)
            # Without a search, the second candidate is a mild middle way.
            chosen, calibration = candidates[:2][-1], Calibration()
            if len(candidates) > 1 and not streams:
                trial = job._replace(epochs=trial_epochs)
                chosen, calibration = search(trial, table, candidates, threads, verbose)
        job = chosen.applied_to(job, observations)
        if streams:
            job = chosen.applied_to(job._replace(epochs=1), seen)
        [outcome] = network.run_jobs([job], threads, "Training" if verbose else None)
        curve = outcome["curve"]

        if resumes:
            self.loss_curve_ = self.loss_curve_ + curve  # A copy of the estimator shares the list.
        else:
            record_columns(self, X, inputs)
            self.loss_curve_ = curve
        self.classes_ = classes
        self.loss_, self.n_iter_ = curve[-1], len(self.loss_curve_)
        self.bandwidth_ = chosen.bandwidth if self.loss == "zedm" else None
        self.alpha_, self.input_noise_ = chosen.alpha, chosen.input_noise
        self._chosen = tuple(chosen)
        self._sharpness, self._floor = calibration
        self._sizes, self._activation, self._solver = job.sizes, self.activation, self.solver
        self._moments, self._observations = moments, seen
        self._state, self._seed = job.state, job.seed
        self._rate, self._steps = outcome["rate"], outcome["steps"]
        return self

    def _resume(self, job: network.Job) -> network.Job:
        """Return the job, set to carry on from a copy of the solver's state."""
        now = (job.sizes, self.activation, self.solver, bool(self.scale_inputs))
        if now != (self._sizes, self._activation, self._solver, self._moments is not None):
            raise ValueError(
                "hidden_layer_sizes, activation, solver and scale_inputs cannot change while "
                "training carries on"
            )
        rate = job.rate if self.solver == "adam" else self._rate
        return job._replace(rate=rate, seed=self._seed, steps=self._steps, state=self._state.copy())

    def _scale(
        self, table: network.Table, observations: float, resumes: bool, threads: int
    ) -> FloatArray | None:
        """Scale the table's inputs in place, and return the columns' centres and spreads."""
        if not as_flag(self.scale_inputs, "scale_inputs"):
            return None
        moments = zedm.column_moments(table.inputs, table.weights, threads)
        if resumes and self._moments is not None:
            share = observations / (self._observations + observations)
            pooled = network.pool_moments(self._moments, moments, share)
            # A column that has been constant so far has no scale to keep.
            settled = (self._observations >= _SCALING_OBSERVATIONS) & (self._moments[1] > 0)
            moments = np.where(settled, self._moments, pooled)
        zedm.scale_in_place(table.inputs, moments, threads)
        return moments
