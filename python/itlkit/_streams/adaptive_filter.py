"""The methods of every adaptive filter, and the checks of their settings."""

import copy
import math
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._base.public import public
from .._base.saving import Fields, unchanged
from .._base.validation import FloatArray, as_choice, as_count, as_single_width, check_finite
from .._native import streams
from .format1 import name_filter_fields
from .signals import Numbers, as_mask, as_numbers, as_pairs, check_desired, is_complex
from .stream import LONGEST, Stream, setting
from .trackers import Tracker

Bandwidth = str | float | Tracker


@public("itlkit.filters")
class FilterResult(NamedTuple):
    """What `run` returns: arrays with one value per sample.

    It unpacks as ``output, error, bandwidth``. `weight` is computed from the last two.

    Attributes
    ----------
    output : array
        The prediction, from the weights before the sample.
    error : array
        The desired signal less the output; NaN where that signal is missing.
    bandwidth : array
        The kernel width that weighed the error; infinite for LMS and RLS.
    """

    output: Numbers
    error: Numbers
    bandwidth: FloatArray

    @property
    def weight(self) -> FloatArray:
        """The kernel exp(−|error|² / 2 bandwidth²): near 1 for a usual sample, 0 for an outlier.

        It is 0 where the desired signal is missing, and otherwise 1 for LMS and RLS.
        """
        with np.errstate(all="ignore"):
            ratio = np.where(self.error == 0, 0, np.abs(self.error) / self.bandwidth)
            weight: FloatArray = np.nan_to_num(np.exp(-0.5 * ratio**2))
        return weight


def as_sizes(n_taps: object, n_channels: object) -> tuple[int, int]:
    """Return a filter's length and its number of inputs."""
    taps = as_count(n_taps, "n_taps", high=LONGEST)
    return taps, as_count(n_channels, "n_channels", high=LONGEST // taps)


def as_kernel_width(bandwidth: object) -> Bandwidth:
    """Return "auto", a width, or a copy of a tracker."""
    if isinstance(bandwidth, Tracker):
        return copy.copy(bandwidth)
    if isinstance(bandwidth, str):
        return as_choice(bandwidth, "bandwidth, if not a number or a tracker,", ["auto"])
    return as_single_width(bandwidth, "bandwidth")


@public("itlkit.filters")
class AdaptiveFilter(Stream[streams.Filter]):
    """A filter that learns to predict a desired signal d from an input x.

    A linear filter's output is ``sum(weights * taps)``, with no conjugate. A filter turns complex
    when it is first given complex numbers to learn from, and stays so until `reset`.
    """

    n_taps: int = setting("n_taps")
    n_channels: int = setting("n_channels")
    _kind: ClassVar[dict[str, bool]]  # What the core is told of the class.
    _migrations = (name_filter_fields, unchanged, unchanged)

    def _new_core(self, state: Fields | None = None) -> streams.Filter:
        settings: dict[str, Any] = self._settings | self._kind
        bandwidth = settings.pop("bandwidth", math.inf)
        if isinstance(bandwidth, Tracker):
            settings["tracker"] = bandwidth._core
        elif bandwidth != "auto":
            settings["width"] = bandwidth
        taps, channels = settings.pop("n_taps"), settings.pop("n_channels")
        paired = state is not None and np.size(state.get("history", 0)) == 2 * taps * channels
        return streams.Filter(taps, channels, paired, **settings)

    @property
    def _shapes(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """Those of one input sample, and of a regressor or the weights."""
        taps, channels = self._settings["n_taps"], self._settings["n_channels"]
        return ((), (taps,)) if channels == 1 else ((channels,), (taps, channels))

    @property
    def weights(self) -> Numbers:
        """The taps, of shape (n_taps,) or (n_taps, n_channels): the first is the newest sample's.

        This is a read-only copy. Assign a whole array to set them.
        """
        weights: Numbers = self._core.weights()
        if len(weights) > self.n_taps * self.n_channels:
            weights = weights.view(np.complex128)
        weights = weights.reshape(self._shapes[1])
        weights.flags.writeable = False
        return weights

    @weights.setter
    def weights(self, values: ArrayLike) -> None:
        weights, shape = as_numbers(values, "weights"), self._shapes[1]
        if weights.shape not in (shape, (*shape, 1)):
            raise ValueError(f"weights must have shape {shape}; got {weights.shape}")
        check_finite(weights, "weights")
        if is_complex(weights) or not self._core.set_weights(weights, False):
            self._core.set_weights(as_pairs(weights), True)

    @property
    def bandwidth(self) -> float:
        """The kernel width after the last sample; infinite for LMS and RLS."""
        return self._core.width()

    def update(self, x: ArrayLike, d: complex, adapt: bool = True) -> Any:
        """Learn from one sample, and return its error under the weights before it.

        `x` is the input's next value (one per channel), or a whole regressor of the weights' shape.
        With ``adapt=False`` the weights stay as they are, and `d` may be NaN for a missing sample.
        """
        plain = isinstance(d, float) and math.isfinite(d) and (adapt is True or adapt is False)
        if plain and isinstance(x, float) and math.isfinite(x):
            error = self._core.update(x, d, adapt)
            if error is not None:
                return error
        inputs, (sample, regressor) = as_numbers(x, "x"), self._shapes
        if inputs.shape != sample and inputs.shape != regressor:
            one = f"have shape {sample} or" if sample else "be one number or have shape"
            raise ValueError(f"x must {one} {regressor}; got shape {inputs.shape}")
        check_finite(inputs, "x")
        paired, row = is_complex(inputs), inputs.shape == regressor
        if not plain:
            desired, mask = as_numbers(d, "d"), as_mask(adapt, 1)
            if desired.shape not in ((), (1,)):
                raise ValueError(
                    f"d must be one number; got shape {desired.shape}. Use run for many"
                )
            check_desired(desired.reshape(1), mask)
            d, adapt, paired = desired.item(), bool(mask[0]), paired or is_complex(desired)
        error = None if paired else self._core.update_array(inputs, row, d.real, 0, adapt, False)
        if error is None:
            return self._core.update_array(as_pairs(inputs), row, d.real, d.imag, adapt, True)
        return error

    def run(self, x: ArrayLike, d: ArrayLike, *, adapt: ArrayLike | None = None) -> FilterResult:
        """Learn from many samples, carrying on from the state so far.

        After an error or Ctrl-C, the state is as before.

        Parameters
        ----------
        x : array of shape (n,) or (n, n_taps)
            The input signal, or one regressor a row. With several channels these shapes are
            (n, n_channels) and (n, n_taps, n_channels).
        d : array of shape (n,)
            The desired signal. NaN marks a missing sample, where `adapt` is false.
        adapt : bool, or array of shape (n,), optional
            False freezes the weights at that sample. The output and the width go on.

        Raises
        ------
        ValueError
            If a value is not finite, or the filter diverges.
        """
        inputs, rows = self._as_block(as_numbers(x, "x"), x)
        desired = as_numbers(d, "d")
        if desired.ndim == 0 or desired.shape[1:] not in ((), (1,)):
            raise ValueError(f"d must have shape (n,); got shape {desired.shape}")
        if len(desired) != len(inputs):
            raise ValueError(
                f"x and d must have the same length; got {len(inputs)} and {len(desired)}"
            )
        mask = None if adapt is None else as_mask(adapt, len(desired))
        check_desired(desired.reshape(-1), mask)
        paired = is_complex(inputs) or is_complex(desired)
        if found := None if paired else self._core.run(inputs, rows, desired, mask, False):
            return FilterResult(found["output"], found["error"], found["bandwidth"])
        found = self._core.run(as_pairs(inputs), rows, as_pairs(desired), mask, True)
        assert found is not None
        output, error = (found[name].view(np.complex128) for name in ("output", "error"))
        return FilterResult(output, error, found["bandwidth"])

    def predict(self, x: ArrayLike) -> Any:
        """Return the output that the present weights give for the next input, and change nothing.

        What `update` takes as `x` gives one number, and anything else that `run` takes gives an
        array of shape (n,). So give a signal of exactly `n_taps` samples as a column.
        """
        inputs = as_numbers(x, "x")
        single = inputs.shape in self._shapes
        inputs, rows = self._as_block(inputs[None] if single else inputs, x)
        output: Numbers | None = None
        if not is_complex(inputs):
            output = self._core.predict(inputs, rows, len(inputs), False)
        if output is None:
            output = self._core.predict(as_pairs(inputs), rows, len(inputs), True)
            assert output is not None
            output = output.view(np.complex128)
        return output.item() if single else output

    def _as_block(self, inputs: Numbers, source: object) -> tuple[Numbers, bool]:
        """Return checked samples, and whether they are whole regressors."""
        sample, regressor = self._shapes
        rows = inputs.shape[1:] == regressor
        if not (rows or (inputs.ndim > 0 and inputs.shape[1:] in (sample, (self.n_channels,)))):
            signal, table = (str(("n", *shape)).replace("'", "") for shape in self._shapes)
            raise ValueError(f"x must have shape {signal} or {table}; got shape {inputs.shape}")
        check_finite(inputs, "x", source)
        return inputs, rows
