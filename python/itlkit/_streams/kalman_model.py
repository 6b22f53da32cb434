"""Turns a Kalman filter's settings, and a call's arguments, into what the core reads."""

import math
from typing import Any, NamedTuple

import numpy as np

from .._base.validation import FloatArray, as_floats, check_finite
from .._native import streams
from .motion import Intervals, process_noises, read_times, transitions
from .state_space import (
    DIFFUSE,
    as_covariances,
    as_diagonal,
    as_matrices,
    as_rows,
    as_vector,
    diffuse_covariance,
    linearization,
    resolutions,
    size_of,
)

MATRICES = ("transition", "observation", "process_noise", "observation_noise")
# The variance of a rate that may wrap, over that to which one reading tells it.
_SLOW = 100

Parts = dict[str, Any]
# The last time, the steps taken until then, and the first interval.
Clock = tuple[float, int, float]


class Model(NamedTuple):
    """The constructor's checked arguments. With `axes`, it is the model of constant velocity."""

    settings: Parts
    sizes: tuple[int, int]  # States and sensors.

    @classmethod
    def checked(cls, **given: Any) -> "Model":
        for name in MATRICES[:2]:
            if callable(given[name]) != callable(given[f"{name}_jacobian"]):
                raise TypeError(f"{name} and {name}_jacobian must both be functions, or neither")
            if callable(given[name]) and (given["state"] is None or given["covariance"] is None):
                raise ValueError("the extended filter needs a state and a covariance to start from")
        if not (given["residual"] is None or callable(given["residual"])):
            raise TypeError(f"residual must be a function; got {given['residual']!r}")
        transition, observation, state = given["transition"], given["observation"], given["state"]
        n = size_of(transition, "transition", -1) or size_of(np.ravel(state), "state", -1)
        assert n
        state = given["state"] = as_vector(np.zeros(n) if state is None else state, "state", n)
        m = size_of(observation, "observation", -2)
        if m is None:
            noise = given["observation_noise"]
            told = noise is not None and as_floats(noise, "observation_noise").ndim > 0
            m = (
                size_of(noise, "observation_noise", -1)
                if told
                else np.size(observation(state.copy()))
            )
        assert m
        model = cls(given | {"axes": None}, (n, m))
        linear = {name: given[name] for name in MATRICES[:2] if not callable(given[name])}
        noises = {name: given[name] for name in MATRICES[2:] if given[name] is not None}
        checked: Parts = model.matrices_from(linear | noises)
        if (covariance := given["covariance"]) is not None:
            checked["covariance"] = as_covariances(
                covariance, "covariance", n, definite=False, by_step=False
            )
        if given["control_matrix"] is not None:
            if callable(transition):
                raise TypeError(
                    "control_matrix is for a linear transition; f(x, u) takes the control"
                )
            gain = as_floats(given["control_matrix"], "control_matrix")
            inputs = gain.size // n if gain.ndim < 2 else gain.shape[-1]
            checked["control_matrix"] = as_matrices(
                gain, "control_matrix", n, inputs or 1, by_step=False
            )
        return model.changed(**checked)

    def matrices_from(self, matrices: Parts) -> Parts:
        (n, m), checked = self.sizes, {}
        for name, values in matrices.items():
            if name not in MATRICES:
                raise TypeError(
                    f"unexpected keyword {name!r}: a call may replace {', '.join(MATRICES)}"
                )
            rows = m if name.startswith("observation") else n
            if name.endswith("noise"):
                checked[name] = as_covariances(values, name, rows, definite=name != "process_noise")
            else:
                checked[name] = as_matrices(values, name, rows, n)
        return checked

    def changed(self, **settings: Any) -> "Model":
        return Model(self.settings | settings, self.sizes)

    def with_noises(self, *noises: FloatArray) -> "Model":
        symmetric = [(noise + noise.swapaxes(-1, -2)) / 2 for noise in noises]
        for noise in symmetric:
            noise.flags.writeable = False
        return self.changed(**dict(zip(MATRICES[2:], symmetric, strict=True)))

    @property
    def is_constant(self) -> bool:
        """Whether the core can take a step on its own."""
        given = self.settings
        learns = given["bandwidth"] == "auto"
        parts = [given[name] for name in MATRICES if not (given[name] is None and learns)]
        return given["residual"] is None and all(np.ndim(part) == 2 for part in parts)

    @property
    def noises(self) -> tuple[FloatArray, FloatArray]:
        """The two covariances, with one that stands in for each that was not given."""
        process, observation = (self.settings[name] for name in MATRICES[2:])
        observation = np.eye(self.sizes[1]) if observation is None else observation
        if process is None:
            process = as_diagonal(self.resolutions(observation)[: self.settings["axes"]])
        return process, observation

    def resolutions(self, noise: FloatArray) -> FloatArray:
        linear = [self.settings[name] for name in MATRICES[:2]]
        if any(map(callable, linear)):
            return np.diag(self.settings["covariance"])
        return resolutions(linear[0], linear[1], noise)

    def core(self, *, known_ratio: bool = True) -> streams.Kalman:
        given, (process, observation) = self.settings, self.noises
        if (covariance := given["covariance"]) is None:
            drive = np.zeros((1, 1)) if given["axes"] else process
            covariance = diffuse_covariance(self.resolutions(observation), drive)
            if given["residual"] and given["bandwidth"] == "auto":
                # Of readings that wrap, many rates fit. This prior favours the slowest.
                unread = ~given["observation"].reshape(-1, self.sizes[0]).any(axis=0)
                covariance[unread] *= _SLOW / DIFFUSE
        if given["axes"]:
            process = process_noises(np.ones(()), process)
        matrices = given | {"process_noise": process, "observation_noise": observation}
        constants = {
            name: _laid_out(matrices[name]) for name in MATRICES if np.ndim(matrices[name]) == 2
        }
        width = None if given["bandwidth"] == "auto" else float(given["bandwidth"])
        known_scale = given["observation_noise"] is not None
        known_ratio &= known_scale and given["process_noise"] is not None
        return streams.Kalman(
            given["state"], covariance, self.sizes[1], constants, width, known_scale, known_ratio
        )


def _laid_out(matrix: FloatArray) -> FloatArray:
    return np.require(matrix, np.float64, ["C", "A", "E"])


class Call:
    """A call's checked arguments, for readings of shape (steps, m) or (tracks, steps, m)."""

    def __init__(
        self,
        model: Model,
        z: FloatArray,
        control: Any,
        times: Any,
        matrices: Parts,
        clock: Clock | None,
    ) -> None:
        self.z, self.clock, self._model, steps = z, clock, model, z.shape[-2]
        self._own = model.matrices_from(matrices)
        for name, matrix in self._own.items():
            if matrix.ndim == 3 and len(matrix) != steps:
                raise ValueError(
                    f"{name} must hold one matrix per step: {steps}; got {len(matrix)}"
                )
        for name in MATRICES[2:]:
            if (
                model.settings[name] is None
                and model.settings["bandwidth"] != "auto"
                and name not in matrices
            ):
                raise ValueError(f"a fixed bandwidth needs {name}: give it, or call fit")
        if times is not None and not model.settings["axes"]:
            raise TypeError(
                "times is for a filter from constant_velocity. For another model, pass a "
                "transition and a process_noise for each step"
            )
        self._times = None if times is None or not steps else read_times(times, z.shape[:-1])
        self._intervals: Intervals | None = None
        self._own |= self._functions(control)

    def parts(self, model: Model, taken: int, noises: tuple[FloatArray, ...] = ()) -> Parts:
        """Return all that the core does not hold, for a call after so many steps.

        `noises` replace the model's two covariances.
        """
        steps, axes = self.z.shape[-2], model.settings["axes"]
        parts = dict(zip(MATRICES[2:], noises, strict=False))
        for name in MATRICES:
            matrix: Any = parts.get(name, model.settings[name])
            if name in self._own or getattr(matrix, "ndim", 0) != 3:
                continue
            if taken + steps > len(matrix):
                raise ValueError(
                    f"{name} covers {len(matrix)} steps, of which {taken} are taken; "
                    f"got {steps} more. Pass {name}= to this call, or reset the filter"
                )
            parts[name] = _laid_out(matrix[taken : taken + steps])
        if self._times is None:
            if axes and noises:
                parts["process_noise"] = process_noises(np.ones(()), noises[0])
            return parts | self._own
        intervals = self._time(taken)
        noise = process_noises(intervals.lengths, (noises or model.noises)[0])
        if model.settings["process_noise"] is None:
            noise /= np.nan_to_num(intervals.unit, nan=1)[..., None, None] ** 3
        return parts | {"process_noise": noise} | self._own

    def _time(self, taken: int) -> Intervals:
        if self._intervals is not None:
            return self._intervals
        assert self._times is not None
        given, steps = self._model.settings, self.z.shape[-2]
        last, then, unit = self.clock or (None, 0, 1.0 if taken else math.nan)
        last = None if last is None else last + (taken - then)
        self._intervals = intervals = Intervals.since(last, unit, self._times)
        motion = transitions(intervals.lengths, given["axes"])
        # A diffuse start must be so in any unit of time. Its velocities are therefore per first
        # interval until that is known.
        if self._is_diffuse:
            first = intervals.waiting & (intervals.lengths > 0)
            motion *= intervals.per_unit(first, given["axes"])[..., None, :]
        self._own.setdefault("transition", motion)
        self.clock = float(self._times.flat[-1]), taken + steps, float(intervals.unit.flat[-1])
        return intervals

    @property
    def _is_diffuse(self) -> bool:
        given = self._model.settings
        return given["covariance"] is None and not given["state"][given["axes"] :].any()

    def convert_first_velocities(self, smoothed: Parts) -> None:
        """Give the steps before the first interval the unit of time that the others have."""
        if (intervals := self._intervals) is not None and self._is_diffuse:
            early = intervals.waiting & (intervals.lengths == 0)
            factors = intervals.per_unit(early, self._model.settings["axes"])
            smoothed["state"] *= factors
            smoothed["covariance"] *= factors[..., None] * factors[..., None, :]

    def first_noises(self, guess: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the covariances that a fit starts from, with this guess at the sensors'."""
        model = self._model
        if model.settings["observation_noise"] is None:
            model = model.changed(observation_noise=guess)
        process, observation = model.noises
        if self._times is not None and model.settings["process_noise"] is None:
            lengths = self._time(0).lengths
            process = process / (np.median(lengths[lengths > 0]) if lengths.any() else 1) ** 3
        return process, observation

    def _functions(self, control: Any) -> Parts:
        """Return the parts of a call's model other than its matrices."""
        given, (n, m) = self._model
        parts: Parts = {}
        moves = callable(given["transition"]) and "transition" not in self._own
        if control is not None:
            gain = given["control_matrix"]
            own = (as_floats(control, "control").shape[1:] or (1,))[-1]
            size = own if moves else n if gain is None else gain.shape[1]
            control = as_rows(control, "control", size, single=False).copy()
            check_finite(control, "control")
            shape = self.z.shape[:-1]
            if control.shape[:-1] not in (shape[-1:], shape[-1:] if moves else shape):
                raise ValueError(
                    f"control must have one row per step: {shape[-1]}; got shape {control.shape}"
                )
            if not moves:
                # Summed row by row, so that the bits do not depend on the length of the call.
                parts["shift"] = (
                    control if gain is None else (control[..., None, :] * gain).sum(axis=-1)
                )
        if moves:
            parts["move"] = linearization(
                given["transition"], given["transition_jacobian"], "transition", (n, n), control
            )
        if callable(given["observation"]) and "observation" not in self._own:
            parts["observe"] = linearization(
                given["observation"], given["observation_jacobian"], "observation", (m, n)
            )
        if difference := given["residual"]:
            # A missing component is shown as expected, so the function never meets a NaN.
            parts["residual"] = lambda step, z, expected: as_vector(
                difference(np.where(np.isnan(z), expected, z), expected),
                f"residual's result at step {step}",
                m,
            )
        return parts
