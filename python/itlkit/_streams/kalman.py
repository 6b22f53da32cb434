"""The Kalman filter that weighs each measurement by correntropy."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._base.public import public
from .._base.saving import Fields, unchanged
from .._base.validation import FloatArray, as_floats, check_finite, fixed_width
from .._native import streams
from .state_space import (
    Function,
    as_covariances,
    as_matrices,
    as_rows,
    as_vector,
    diffuse_covariance,
    linearization,
    size_of,
)
from .stream import Stream, setting

_MATRICES = ("transition", "observation", "process_noise", "observation_noise")


@public("itlkit.filters")
class KalmanResult(NamedTuple):
    """What `CorrentropyKalman.run` and `smooth` return: three arrays with one row per step.

    Attributes
    ----------
    state : array of shape (steps, n_states)
    covariance : array of shape (steps, n_states, n_states)
        The state's.
    weight : array of shape (steps, n_sensors)
        1 for a measurement used in full, 0 if ignored or missing.
    """

    state: FloatArray
    covariance: FloatArray
    weight: FloatArray


@public("itlkit.filters")
class CorrentropyKalman(Stream[streams.Kalman]):
    """A Kalman filter that ignores outliers, and still follows a true jump of the state.

    The model is x ← F x + B u + noise, and z = H x + noise. Each step predicts, then corrects. Any
    of the first four matrices may have a leading axis with one matrix for each step since the
    start, or be replaced for one call by a keyword of the same name.

    Parameters
    ----------
    transition : array of shape (n_states, n_states), or function
        F; or for the extended filter f(x), which is f(x, u) in a call with `control`.
    observation : array of shape (n_sensors, n_states), or function
        H, or h(x).
    process_noise, observation_noise : array
        The two covariances, without the outliers. A number or a vector gives a diagonal matrix.
    state, covariance : array, optional
        The belief before the first step. By default it is zero, and so uncertain that the
        measurements alone decide. The extended filter needs both.
    bandwidth : "auto" or float
        "auto" learns a mixture of kernel widths for each sensor. A number σ divides a sensor's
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
    >>> z = np.arange(1.0, 101)
    >>> z[50] = 1000
    >>> kalman = itl.filters.CorrentropyKalman([[1, 1], [0, 1]], [[1, 0]], 0.01, 1)
    >>> out = kalman.run(z)
    >>> out.state[50].round(2), out.weight[49:52, 0].round(1)
    (array([51.,  1.]), array([1., 0., 1.]))
    """

    bandwidth: str | float = setting("bandwidth")
    _migrations = (unchanged,)

    def __init__(
        self,
        transition: ArrayLike | Function,
        observation: ArrayLike | Function,
        process_noise: ArrayLike,
        observation_noise: ArrayLike,
        *,
        state: ArrayLike | None = None,
        covariance: ArrayLike | None = None,
        bandwidth: str | float = "auto",
        control_matrix: ArrayLike | None = None,
        transition_jacobian: Function | None = None,
        observation_jacobian: Function | None = None,
        residual: Function | None = None,
    ) -> None:
        model: dict[str, Any] = {"transition": transition, "observation": observation}
        jacobians = {"transition": transition_jacobian, "observation": observation_jacobian}
        for name, jacobian in jacobians.items():
            if callable(model[name]) != callable(jacobian):
                raise TypeError(f"{name} and {name}_jacobian must both be functions, or neither")
            if callable(jacobian) and (state is None or covariance is None):
                raise ValueError("the extended filter needs a state and a covariance to start from")
        if not (residual is None or callable(residual)):
            raise TypeError(f"residual must be a function; got {residual!r}")
        n = size_of(transition, "transition", -1) or size_of(np.ravel(state), "state", -1)  # type: ignore[arg-type]
        assert n
        state = as_vector(np.zeros(n) if state is None else state, "state", n)
        m = size_of(observation, "observation", -2)
        if callable(observation) and as_floats(observation_noise, "observation_noise").ndim == 0:
            m = np.size(observation(state.copy()))  # Nothing else tells the number of sensors.
        m = m or size_of(observation_noise, "observation_noise", -1)
        assert m
        self._sizes = n, m
        linear = {name: part for name, part in model.items() if not callable(part)}
        noises = {"process_noise": process_noise, "observation_noise": observation_noise}
        model |= self._checked(linear | noises)

        if covariance is None:
            covariance = diffuse_covariance(*(model[name] for name in _MATRICES))
        covariance = as_covariances(covariance, "covariance", n, definite=False, by_step=False)
        if control_matrix is not None:
            if callable(transition):
                raise TypeError(
                    "control_matrix is for a linear transition; f(x, u) takes the control"
                )
            gain = as_floats(control_matrix, "control_matrix")
            inputs = gain.size // n if gain.ndim < 2 else gain.shape[-1]
            control_matrix = as_matrices(gain, "control_matrix", n, inputs or 1, by_step=False)
        plain = isinstance(bandwidth, float | np.floating) and bandwidth == math.inf
        # With one constant linear model, the core can take a step on its own.
        self._constant = residual is None and all(np.ndim(part) == 2 for part in model.values())
        super().__init__(
            **model,
            state=state,
            covariance=covariance,
            bandwidth=math.inf if plain else fixed_width(bandwidth) or "auto",
            control_matrix=control_matrix,
            transition_jacobian=transition_jacobian,
            observation_jacobian=observation_jacobian,
            residual=residual,
        )

    def _checked(self, matrices: dict[str, Any]) -> dict[str, FloatArray]:
        (n, m), checked = self._sizes, {}
        for name, values in matrices.items():
            if name not in _MATRICES:
                raise TypeError(
                    f"unexpected keyword {name!r}: a call may replace {', '.join(_MATRICES)}"
                )
            rows = m if name.startswith("observation") else n
            if name.endswith("noise"):
                checked[name] = as_covariances(values, name, rows, definite=name != "process_noise")
            else:
                checked[name] = as_matrices(values, name, rows, n)
        return checked

    def _new_core(self, state: Fields | None = None) -> streams.Kalman:
        given = self._settings
        constants = {
            name: np.require(given[name], np.float64, ["C", "A", "E"])
            for name in _MATRICES
            if np.ndim(given[name]) == 2
        }
        width = None if self.bandwidth == "auto" else float(self.bandwidth)
        return streams.Kalman(given["state"], given["covariance"], self._sizes[1], constants, width)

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
        self, z: ArrayLike, control: ArrayLike | None = None, **matrices: ArrayLike
    ) -> FloatArray:
        """Take one step with measurements of shape (n_sensors,), and return the new state.

        The other arguments are one step's worth of those of `run`.
        """
        quick = control is None and not matrices and self._constant
        if quick and type(z) is np.ndarray and (state := self._core.update(z)) is not None:
            return state
        rows = as_rows(z, "z", self._sizes[1], single=True)
        if quick and (state := self._core.update(rows[0].copy())) is not None:
            return state
        controls = None if control is None else as_floats(control, "control").reshape(1, -1)
        return self._run(rows, controls, matrices, smooth=False).state[0]  # type: ignore[no-any-return]

    def run(
        self, z: ArrayLike, control: ArrayLike | None = None, **matrices: ArrayLike
    ) -> KalmanResult:
        """Take many steps, carrying on from the state so far.

        After an error or Ctrl-C, the state is as before.

        Parameters
        ----------
        z : array of shape (steps, n_sensors)
            The measurements. NaN marks a missing one; a row of them only predicts.
        control : array of shape (steps, n_controls), optional
            The input u of each step's prediction.
        **matrices
            `transition`, `observation`, `process_noise` or `observation_noise` for this call: one
            matrix, or one for each of its steps.
        """
        return self._run(
            as_rows(z, "z", self._sizes[1], single=False), control, matrices, smooth=False
        )

    def smooth(
        self, z: ArrayLike, control: ArrayLike | None = None, **matrices: ArrayLike
    ) -> KalmanResult:
        """Return what `run` does, but with each state estimated from all the measurements.

        It starts from the state so far, and leaves the filter as it is.
        """
        return self._run(
            as_rows(z, "z", self._sizes[1], single=False), control, matrices, smooth=True
        )

    def _run(
        self, z: FloatArray, control: Any, matrices: dict[str, Any], *, smooth: bool
    ) -> KalmanResult:
        parts: dict[str, Any] = self._checked(matrices)
        for name, matrix in parts.items():
            if matrix.ndim == 3 and len(matrix) != len(z):
                raise ValueError(
                    f"{name} must hold one matrix per step: {len(z)}; got {len(matrix)}"
                )
        parts |= self._functions(z, control, set(parts))

        def model_at(taken: int) -> dict[str, Any]:
            for name in _MATRICES:
                matrix = self._settings[name]
                if name in parts or getattr(matrix, "ndim", 0) != 3:
                    continue
                if taken + len(z) > len(matrix):
                    raise ValueError(
                        f"{name} covers {len(matrix)} steps, of which {taken} are taken; "
                        f"got {len(z)} more. Pass {name}= to this call, or reset the filter"
                    )
                parts[name] = np.require(
                    matrix[taken : taken + len(z)], np.float64, ["C", "A", "E"]
                )
            return parts

        found = self._core.run(z, model_at, smooth)
        return KalmanResult(found["state"], found["covariance"], found["weight"])

    def _functions(self, z: FloatArray, control: Any, replaced: set[str]) -> dict[str, Any]:
        """Return the parts of a call's model other than its matrices."""
        given, (n, m) = self._settings, self._sizes
        parts: dict[str, Any] = {}
        moves = callable(given["transition"]) and "transition" not in replaced
        if control is not None:
            gain = given["control_matrix"]
            own = (as_floats(control, "control").shape[1:] or (1,))[-1]
            size = own if moves else n if gain is None else gain.shape[1]
            control = as_rows(control, "control", size, single=False)
            check_finite(control, "control")
            if len(control) != len(z):
                raise ValueError(
                    f"control must have one row per step: {len(z)}; got {len(control)}"
                )
            control = control.copy()
            if not moves:
                # Summed row by row, so that the bits do not depend on the length of the call.
                parts["shift"] = control if gain is None else (control[:, None] * gain).sum(axis=2)
        if moves:
            parts["move"] = linearization(
                given["transition"], given["transition_jacobian"], "transition", (n, n), control
            )
        if callable(given["observation"]) and "observation" not in replaced:
            parts["observe"] = linearization(
                given["observation"], given["observation_jacobian"], "observation", (m, n)
            )
        if difference := given["residual"]:
            # A missing component is shown as expected, so the function never meets a NaN.
            parts["residual"] = lambda step, expected: as_vector(
                difference(np.where(np.isnan(z[step]), expected, z[step]), expected),
                f"residual's result at step {step}",
                m,
            )
        return parts

    def __repr__(self) -> str:
        sizes = "{} states, {} sensors".format(*self._sizes)
        return f"<{type(self).__name__}: {sizes}, bandwidth={self.bandwidth!r}>"
