"""The Kalman filter that learns its noise, and sees through faulty readings."""

import copy
import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.public import public
from .._base.saving import Fields, unchanged
from .._base.validation import FloatArray, as_count, as_floats, as_threads, fixed_width
from .._native import streams
from .kalman_model import MATRICES, Call, Model
from .kalman_result import KalmanResult
from .motion import transitions
from .noise_fit import first_noise, likeliest
from .state_space import Function, as_covariances, as_rows
from .stream import CORE, Stream, setting

# Steps with a reading, of which `fit` needs this many beside one for each state.
_FEWEST_STEPS = 8
# Of finding the faults and then fitting the rest.
_ROUNDS = 2


def _keep_belief(fields: Fields) -> Fields:
    """Version 2 had other hypotheses. Its state, covariance, weights and count of steps stay."""
    old = {name: fields.pop(name) for name in list(fields) if name.startswith(CORE)}
    kept = {name: old[f"{CORE}track.{name}"] for name in ("state", "covariance", "weights")}
    kept["steps"] = old[CORE + "steps"]
    settings = fields["_settings"] | {"axes": None}
    if settings["bandwidth"] == "auto":
        kept["main"] = np.zeros(1)
    elif settings["bandwidth"] < math.inf:
        kept["misses"] = kept["spreads"] = np.zeros(len(kept["weights"]))
    core = {CORE + name: values for name, values in kept.items()}
    return fields | core | {"_settings": settings, "_clock": None}


@public("itlkit.filters")
class CorrentropyKalman(Stream[streams.Kalman]):
    """A Kalman filter that learns its noise, ignores outliers, and follows a true jump.

    The model is x ← F x + B u + noise, and z = H x + noise. Each step predicts, then corrects. Any
    of the first four matrices may have a leading axis with one matrix for each step since the
    start, or be replaced for one call by a keyword of the same name.

    Parameters
    ----------
    transition : array of shape (n_states, n_states), or function
        F; or for the extended filter f(x), which is f(x, u) in a call with `control`.
    observation : array of shape (n_sensors, n_states), or function
        H, or h(x).
    process_noise, observation_noise : array, optional
        The two covariances, without the outliers. A number or a vector gives a diagonal matrix.
        They are a starting point: the filter learns a factor on each, and `fit` every entry.
    state, covariance : array, optional
        The belief before the first step. By default it is zero, and so uncertain that the
        measurements alone decide. The extended filter needs both.
    bandwidth : "auto" or float
        "auto" weighs hypotheses about the noise and the faults. A number σ divides a sensor's
        noise variance by exp(−ν² / 2σ²), where ν is its measurement less the prediction, in
        standard deviations. ``math.inf`` is the plain Kalman filter.
    control_matrix : array of shape (n_states, n_controls), optional
        B. Without it, a linear model adds `control` to the state as it is: so if B varies,
        give each step's B u as the control.
    transition_jacobian, observation_jacobian : function, optional
        The matrices of derivatives of f and h, which take the same arguments.
    residual : function, optional
        ``residual(z, expected)`` replaces ``z - expected``, as angles need.

    Examples
    --------
    >>> import numpy as np, itlkit as itl
    >>> z = np.arange(1.0, 101) + 0.1 * np.random.default_rng(0).normal(size=100)
    >>> z[50] = 1000
    >>> out = itl.filters.CorrentropyKalman([[1, 1], [0, 1]], [[1, 0]]).fit(z).run(z)
    >>> out.state[50].round(), out.weight[49:52, 0].round()
    (array([51.,  1.]), array([1., 0., 1.]))
    """

    bandwidth: str | float = setting("bandwidth")
    process_noise: FloatArray | None = setting("process_noise")
    observation_noise: FloatArray | None = setting("observation_noise")
    _migrations = (unchanged, _keep_belief)

    def __init__(
        self,
        transition: ArrayLike | Function,
        observation: ArrayLike | Function,
        process_noise: ArrayLike | None = None,
        observation_noise: ArrayLike | None = None,
        *,
        state: ArrayLike | None = None,
        covariance: ArrayLike | None = None,
        bandwidth: str | float = "auto",
        control_matrix: ArrayLike | None = None,
        transition_jacobian: Function | None = None,
        observation_jacobian: Function | None = None,
        residual: Function | None = None,
    ) -> None:
        plain = isinstance(bandwidth, float | np.floating) and bandwidth == math.inf
        model = Model.checked(
            transition=transition,
            observation=observation,
            process_noise=process_noise,
            observation_noise=observation_noise,
            state=state,
            covariance=covariance,
            bandwidth=math.inf if plain else fixed_width(bandwidth) or "auto",
            control_matrix=control_matrix,
            transition_jacobian=transition_jacobian,
            observation_jacobian=observation_jacobian,
            residual=residual,
        )
        self._begin(model)

    @classmethod
    def constant_velocity(
        cls,
        n_axes: int,
        process_noise: ArrayLike | None = None,
        observation_noise: ArrayLike | None = None,
        *,
        state: ArrayLike | None = None,
        covariance: ArrayLike | None = None,
        bandwidth: str | float = "auto",
    ) -> "CorrentropyKalman":
        """Make a filter for positions that move at a drifting velocity. Its calls take `times`.

        The state holds the `n_axes` positions, which are read, and then their velocities.
        `process_noise`, of shape (n_axes, n_axes), is the covariance of the velocities' change in
        one unit of time. `state` and `covariance` are for the first time.

        Examples
        --------
        >>> import numpy as np, itlkit as itl
        >>> rng = np.random.default_rng(0)
        >>> times = rng.exponential(size=200).cumsum()
        >>> fixes = np.outer(times, [3, -1]) + rng.standard_t(2, size=(200, 2))
        >>> kalman = itl.filters.CorrentropyKalman.constant_velocity(2)
        >>> kalman.smooth(fixes, times=times).state[100, 2:].round(1)
        array([ 3., -1.])
        """
        axes = as_count(n_axes, "n_axes")
        motion = transitions(np.ones(()), axes), np.eye(axes, 2 * axes), None, observation_noise
        kalman = cls(*motion, state=state, covariance=covariance, bandwidth=bandwidth)
        if process_noise is not None:
            process_noise = as_covariances(
                process_noise, "process_noise", axes, definite=False, by_step=False
            )
        kalman._begin(kalman._model.changed(process_noise=process_noise, axes=axes))
        return kalman

    def _begin(self, model: Model) -> None:
        self._sizes, self._constant = model.sizes, model.is_constant
        self._settings = model.settings
        self._core = self._fresh_core()
        self._clock: tuple[float, int, float] | None = None

    @property
    def _model(self) -> Model:
        return Model(self._settings, self._sizes)

    def _new_core(self, state: Fields | None = None) -> streams.Kalman:
        return self._model.core()

    def reset(self) -> None:
        """Forget every reading. The covariances that `fit` found stay."""
        super().reset()
        self._clock = None

    @property
    def state(self) -> FloatArray:
        """The estimate after the last step, of shape (n_states,); a read-only copy."""
        return self._read("state")

    @property
    def covariance(self) -> FloatArray:
        """The estimate's covariance; a read-only copy."""
        return self._read("covariance")

    @property
    def weight(self) -> FloatArray:
        """The weights of the last step's measurements; a read-only copy."""
        return self._read("weight")

    def _read(self, name: str) -> FloatArray:
        values = self._core.read()[name]
        values.flags.writeable = False
        return values

    def update(
        self,
        z: ArrayLike,
        control: ArrayLike | None = None,
        *,
        times: Any = None,
        **matrices: ArrayLike,
    ) -> FloatArray:
        """Take one step with readings of shape (n_sensors,), and return the new state.

        The other arguments are one step's worth of those of `run`.
        """
        quick = control is None and times is None and not matrices and self._constant
        if quick and type(z) is np.ndarray and (state := self._core.update(z)) is not None:
            return state
        rows = as_rows(z, "z", self._sizes[1], single=True)
        if quick and (state := self._core.update(rows[0].copy())) is not None:
            return state
        controls = None if control is None else as_floats(control, "control").reshape(1, -1)
        times = times if times is None or np.ndim(times) else [times]
        return self._follow(rows, controls, times, matrices, "run", 1).state[0]  # type: ignore[no-any-return]

    def run(
        self,
        z: ArrayLike,
        control: ArrayLike | None = None,
        *,
        times: ArrayLike | None = None,
        n_threads: int | None = None,
        **matrices: ArrayLike,
    ) -> KalmanResult:
        """Take many steps, carrying on from the state so far.

        After an error or Ctrl-C, the state is as before.

        Parameters
        ----------
        z : array of shape (steps, n_sensors), or (tracks, steps, n_sensors)
            The readings. NaN marks a missing one; a row of them only predicts. Many tracks each
            start from the state so far, and leave the filter as it is.
        control : array of shape (steps, n_controls), or one for each track, optional
            The input u of each step's prediction.
        times : array of shape (steps,) or (tracks, steps), optional
            For `constant_velocity`: numbers, or dates, which count in days. By default each step
            takes one unit of time.
        n_threads : int, optional
            The most threads to share the tracks among.
        **matrices
            `transition`, `observation`, `process_noise` or `observation_noise` for this call: one
            matrix, or one for each of its steps.
        """
        rows = as_rows(z, "z", self._sizes[1], single=False)
        return self._follow(rows, control, times, matrices, "run", as_threads(n_threads))

    def smooth(
        self,
        z: ArrayLike,
        control: ArrayLike | None = None,
        *,
        times: ArrayLike | None = None,
        n_threads: int | None = None,
        **matrices: ArrayLike,
    ) -> KalmanResult:
        """Return what `run` does, but with each state estimated from all the readings.

        It starts from the state so far, and leaves the filter as it is. A new filter that lacks a
        covariance is first fitted to these readings, in a copy.
        """
        rows, kalman = as_rows(z, "z", self._sizes[1], single=False), self
        lacking = any(self._settings[name] is None for name in MATRICES[2:])
        fits = lacking and not matrices.keys() & MATRICES[2:] and self._core.steps_taken == 0
        if fits and self._has_enough(rows):
            kalman = copy.copy(self).fit(
                rows, control, times=times, n_threads=n_threads, **matrices
            )
        return kalman._follow(rows, control, times, matrices, "smooth", as_threads(n_threads))

    def fit(
        self,
        z: ArrayLike,
        control: ArrayLike | None = None,
        *,
        times: ArrayLike | None = None,
        n_threads: int | None = None,
        **matrices: ArrayLike,
    ) -> "CorrentropyKalman":
        """Set `process_noise` and `observation_noise` to the likeliest, and reset the filter.

        It takes what `run` does, for readings from the start on. Outliers and jumps are left out.
        Covariances that were given are where the search starts, and their zero variances stay.
        """
        rows, threads = as_rows(z, "z", self._sizes[1], single=False), as_threads(n_threads)
        for name in matrices.keys() & MATRICES[2:]:
            raise TypeError(f"fit learns {name}: give a start for it to the constructor")
        if not self._has_enough(rows):
            raise ValueError(
                f"fit needs {self._sizes[0] + _FEWEST_STEPS} steps with a reading; "
                f"got {np.count_nonzero(~np.isnan(rows).all(axis=-1))}"
            )
        model = self._model.changed(bandwidth="auto")
        call = Call(model, rows, control, times, matrices, None)
        noises = call.first_noises(np.diag(first_noise(rows)))
        known = all(self._settings[name] is not None for name in MATRICES[2:])
        for _ in range(_ROUNDS):
            noises = _refit(model.with_noises(*noises), call, known, threads)
            known = True
        self._begin(self._model.with_noises(*noises))
        return self

    def _has_enough(self, z: FloatArray) -> bool:
        steps = np.count_nonzero(~np.isnan(z).all(axis=-1))
        return bool(steps >= self._sizes[0] + _FEWEST_STEPS)

    def _follow(
        self, z: FloatArray, control: Any, times: Any, matrices: Fields, job: str, threads: int
    ) -> KalmanResult:
        model = self._model
        call = Call(model, z, control, times, matrices, self._clock)
        found = self._core.run(z, lambda taken: call.parts(model, taken), job, threads)
        if job == "smooth":
            call.convert_first_velocities(found)
        elif z.ndim == 2:
            self._clock = call.clock
        result = KalmanResult(found["state"], found["covariance"], found["weight"])
        result.log_likelihood = found["log_likelihood"][()]
        return result

    def __repr__(self) -> str:
        sizes = "{} states, {} sensors".format(*self._sizes)
        return f"<{type(self).__name__}: {sizes}, bandwidth={self.bandwidth!r}>"


def _refit(model: Model, call: Call, known: bool, threads: int) -> tuple[FloatArray, FloatArray]:
    """Find the faults and jumps under a model. Given those, the plain filter has the likelihood."""
    core = model.core(known_ratio=known)
    found = core.run(call.z, lambda _: call.parts(model, 0), "smooth", threads)
    sound = np.where(found["weight"] > 0.5, call.z, np.nan)
    factors = np.exp(np.log(found["factors"].reshape(-1, 2)).mean(axis=0))
    start = (f * model.settings[name] for f, name in zip(factors, MATRICES[2:], strict=True))
    model = model.with_noises(*start).changed(bandwidth=math.inf)
    plain = model.core()

    def log_likelihood(*noises: FloatArray) -> float:
        parts = call.parts(model, 0, noises) | {"widening": found["widening"]}
        return float(plain.run(sound, lambda _: parts, "score", threads)["log_likelihood"].sum())

    return likeliest(log_likelihood, *model.noises, int(np.count_nonzero(~np.isnan(sound))) or 1)
