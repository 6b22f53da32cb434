"""A fitted smoother as plain values, and its answers at new rows."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._base.validation import FloatArray
from .._native import smoothing
from .intervals import prediction_intervals

if TYPE_CHECKING:
    from .._native.smoothing import LocalFit

LEAST_RANGE, GREATEST_RANGE = 1e-280, 1e280  # Widths far from a range must fit in float64 too.
_MOST_SUMS = 2**23  # Held at a time by a prediction.


class Surface(NamedTuple):
    """Targets are `centre` plus `unit` times the values that the other fields hold."""

    levels: list[int]
    degree: int
    centre: float
    unit: float
    spread: float  # The targets' deviation, to which the error grows beyond the margins.
    box: FloatArray  # Each column's least value, then its greatest.
    margins: FloatArray  # How far the fit is carried beyond each of those.
    curve: FloatArray  # The nodes, values and errors along one column; or else there is a model.
    model: dict[str, Any]
    held_out: FloatArray | None  # A curve saved by 0.2.0 has none.

    @classmethod
    def of(cls, fit: "LocalFit", levels: list[int], degree: int, box: FloatArray) -> "Surface":
        return cls(
            levels,
            degree,
            fit["centre"],
            fit["unit"],
            fit["spread"],
            box,
            np.minimum(fit["margins"].reshape(2, -1), box[1] - box[0]),
            np.array([fit["nodes"], fit["values"], fit["errors"]]),
            fit["model"],
            fit["held_out"],
        )

    def predict(self, inputs: FloatArray, with_errors: bool, threads: int) -> FloatArray:
        """Return the fitted values, or those and their standard errors as two columns."""
        values, errors = self._evaluate(inputs, with_errors, threads)
        fitted = self.centre + self.unit * values
        return np.column_stack([fitted, self.unit * errors]) if with_errors else fitted

    def intervals(self, inputs: FloatArray, coverage: float, threads: int) -> FloatArray:
        if self.held_out is None:
            raise ValueError("this model was saved without its residuals: fit it again")
        values, errors = self._evaluate(inputs, True, threads)
        # In the targets' own units, where 0 is a bound.
        held_out = np.array(self.held_out)
        held_out[:, [0, 1, 2, -1]] *= self.unit
        held_out[:, [2, -1]] += self.centre
        fitted = self.centre + self.unit * values
        return prediction_intervals(
            held_out, inputs, self.levels, fitted, self.unit * errors, coverage
        )

    def _evaluate(
        self, inputs: FloatArray, with_errors: bool, threads: int
    ) -> tuple[FloatArray, FloatArray]:
        margins = np.where(self.levels, np.inf, self.margins)
        within = np.clip(inputs, self.box[0] - margins[0], self.box[1] + margins[1])
        if self.curve.size:
            nodes, values, errors = self.curve
            values = smoothing.interpolate(nodes, values, within, threads)
            if with_errors:
                errors = smoothing.interpolate(nodes, errors, within, threads)
        else:
            values, variances, errors = self._stack_at(within, threads)
            if with_errors and self.held_out is not None:
                covariates = np.column_stack([within, values])
                noise = smoothing.deviations(self.held_out, [*self.levels, 0], covariates)
                errors = np.sqrt(noise**2 * variances + errors)
        if with_errors:
            with np.errstate(over="ignore"):
                beyond = np.abs(inputs - within) / np.maximum(np.ptp(self.box, axis=0), LEAST_RANGE)
            errors = np.hypot(errors, self.spread * np.tanh(beyond.max(axis=1)))
        return values, errors

    def _stack_at(self, inputs: FloatArray, threads: int) -> FloatArray:
        """Return the values, their variances over the noise's, and their squared biases."""
        batch = max(1024, _MOST_SUMS // (sum(self.levels) + (len(self.levels) + 4) ** 2))
        parts = [
            smoothing.predict(
                self.model, part, levels=self.levels, degree=self.degree, threads=threads
            )
            for part in np.split(inputs, range(batch, len(inputs), batch))
        ]
        return np.concatenate(parts, axis=1)
