"""The quadratic measures and their gradients, for NumPy arrays and PyTorch tensors alike.

Everything here is built from the row sums of a `PairSums` and from operators that both kinds of
array share. `width` is that of the density estimate. Samples have shape (n, d).
"""

import math
import sys
from typing import Any, NamedTuple, Protocol

import numpy as np

from .. import _native
from .._base.options import Options
from .._base.validation import FloatArray

FORMS = ("cauchy_schwarz", "euclidean")
PAIR_WIDENING = math.sqrt(2)  # Two kernels convolve into one this much wider.

_BEND = 0.005  # The share that is left of a measure that equals its chance level.
_MOST_DENSITY_COLUMNS = 3

Array = Any


class PairSums(Protocol):
    """Gaussian sums over the rows of `sources`, at each row of `targets` (None: the sources)."""

    def __call__(
        self,
        sources: Array,
        width: FloatArray,
        gradient: bool,
        targets: Array | None = None,
        weights: Array | None = None,
    ) -> Array:
        """Return shape (targets, weight columns, 1), or (..., 1 + d) with the gradients.

        Sums at other targets can underflow, so they come as logarithms.
        """

    def beside(self, *parts: Array) -> Array:
        """Return the columns of all."""


class EngineSums(NamedTuple):
    """`PairSums` for NumPy arrays, by the core."""

    options: Options

    def __call__(
        self,
        sources: FloatArray,
        width: FloatArray,
        gradient: bool,
        targets: FloatArray | None = None,
        weights: FloatArray | None = None,
    ) -> FloatArray:
        kernels = _native.engine.KernelSums(sources, weights, width)
        own = targets is None
        if gradient:
            return (kernels.gradients if own else kernels.log_gradients)(targets, self.options)
        return (kernels.sums if own else kernels.log_sums)(targets, self.options)[:, :, None]

    def beside(self, *parts: FloatArray) -> FloatArray:
        return np.concatenate(parts, axis=1)


def log_kernel_volume(width: FloatArray, columns: int) -> float:
    """Return the logarithm of the integral of the kernel in which pairs meet."""
    return _native.engine.log_volume(width, columns) + columns * math.log(PAIR_WIDENING)


def exp_or_error(logarithm: float, name: str) -> float:
    """Return a value that has the units of a density, which can leave the range of float64."""
    if abs(logarithm) > math.log(sys.float_info.max):
        fault, cure = ("overflows", "up") if logarithm > 0 else ("underflows", "down")
        raise ValueError(f"{name} {fault} the range of float64: scale the data {cure}")
    return math.exp(logarithm)


def beyond_chance(value: float, chance: float) -> tuple[float, float, float]:
    """Return `value` less `chance`, and its derivatives in both.

    The difference bends smoothly to 0 instead of crossing it, so that a gradient never ends.
    """
    if chance <= 0 or value <= 0:
        return max(value, 0.0), 1.0, 0.0
    gap = value - chance
    root = math.hypot(gap, 2 * _BEND * math.sqrt(value) * math.sqrt(chance))
    # The positive root of r (r - gap) = bend² value chance.
    rest = (root + gap) / 2 if gap > 0 else 2 * _BEND**2 * value * (chance / (root - gap))
    return rest, (rest + _BEND**2 * chance) / root, (_BEND**2 * value - rest) / root


def _log_mean_kernel(
    sums: PairSums, x: Array, width: FloatArray, gradient: bool
) -> tuple[float, Array | None]:
    rows = sums(x, PAIR_WIDENING * width, gradient)
    total = float(rows[:, 0, 0].sum())
    return math.log(total / len(x) ** 2), rows[:, 0, 1:] * (2 / total) if gradient else None


def entropy(
    sums: PairSums, x: Array, width: FloatArray, gradient: bool = False
) -> tuple[float, Array | None]:
    """Return Rényi's quadratic entropy, and its gradient if that is wanted."""
    log_mean, slope = _log_mean_kernel(sums, x, width, gradient)
    if slope is not None:
        slope *= -1
    return log_kernel_volume(width, x.shape[1]) - log_mean, slope


def _log_mean_cross_kernel(
    sums: PairSums, targets: Array, sources: Array, width: FloatArray, gradient: bool
) -> tuple[float, Array | None]:
    rows = sums(sources, PAIR_WIDENING * width, gradient, targets)[:, 0]
    largest = float(rows[:, 0].max())
    if not largest > -1e290:
        raise ValueError("the divergence overflows: the samples are too many bandwidths apart")
    shares = math.e ** (rows[:, :1] - largest)
    total = float(shares.sum())
    log_mean = largest + math.log(total / (len(targets) * len(sources)))
    return log_mean, rows[:, 1:] * (shares / total) if gradient else None


def divergence(
    sums: PairSums,
    x: Array,
    y: Array,
    width: FloatArray,
    wanted: tuple[bool, ...] = (False, False),
    blur: float | None = None,
) -> tuple[float, list[Array | None]]:
    """Return the Cauchy-Schwarz divergence, and the gradients in `x` and `y` that are wanted.

    `blur` is an automatic width, in the samples' scales. It asks for the divergence without what
    the pairs i = j add, and without what that width takes from a shift of normal rows.
    """
    value, chance, cross, parts = 0.0, 0.0, None, []
    for own, other, gradient in ((x, y, wanted[0]), (y, x, wanted[1])):
        log_mean, slope = _log_mean_kernel(sums, own, width, gradient)
        value += log_mean
        own_share = math.expm1(-log_mean) / len(own)
        chance -= math.log1p(-own_share)
        if gradient:
            cross, cross_slope = _log_mean_cross_kernel(sums, own, other, width, True)
        chance_rate = -(own_share + 1 / len(own)) / (1 - own_share)
        parts.append((slope, cross_slope, chance_rate) if gradient else None)
    if cross is None:
        cross, _ = _log_mean_cross_kernel(sums, *sorted((x, y), key=len), width, False)  # type: ignore[call-arg]
    value, rate, by_chance = beyond_chance(value - 2 * cross, 0.0 if blur is None else chance)
    gain = 1.0 if blur is None else 1 + blur**2

    def combine(slope: Array, cross_slope: Array, chance_rate: float) -> Array:
        return slope * (gain * (rate + by_chance * chance_rate)) - cross_slope * (2 * gain * rate)

    return gain * value, [part and combine(*part) for part in parts]


def _blocks(width: FloatArray, split: int) -> tuple[FloatArray, FloatArray]:
    """Return the widths of the first `split` columns, and of the others."""
    if width.ndim < 2:
        return (width[:split], width[split:]) if width.ndim else (width, width)
    if width[split:, :split].any():
        raise ValueError("a bandwidth matrix must not couple the columns of X with those of Y")
    return width[:split, :split], width[split:, split:]


def has_density_units(columns: int) -> bool:
    """Say whether the Euclidean form at an automatic width has these columns' units.

    The kernel's volume is a power of their number, and would soon be all that the value shows.
    """
    return columns <= _MOST_DENSITY_COLUMNS


def _information(
    joint: float, cross: float, marginals: list[float], by_chance: float, unit: float | None
) -> tuple[float, float, float, list[float]]:
    """Return the value, and its derivatives in the first three arguments.

    These are the mean kernels of the joint density with itself and with the marginals' product, and
    of each marginal with itself. A `unit` asks for the Euclidean form.
    """
    product, chance = math.prod(marginals), by_chance * (1 - marginals[0]) * (1 - marginals[1])
    if unit is None:
        level = cross**2 / product
        excess, of_joint, of_chance = beyond_chance(joint - level, chance)
        value, unit = math.log1p(excess / level), 1 / (level + excess)
        of_level = -of_joint - excess / level
        of_cross, of_product = 2 * of_level * level / cross, -of_level * level / product
    else:
        excess, of_joint, of_chance = beyond_chance(joint + product - 2 * cross, chance)
        value, of_cross, of_product = unit * excess, -2 * of_joint, of_joint
    of_marginals = [
        unit * (of_product * other - of_chance * by_chance * (1 - other))
        for other in marginals[::-1]
    ]
    return value, unit * of_joint, unit * of_cross, of_marginals


def mutual_information(
    sums: PairSums,
    x: Array,
    y: Array,
    width: FloatArray,
    form: str,
    automatic: bool,
    wanted: tuple[bool, ...] = (False, False),
) -> tuple[float, list[Array | None]]:
    """Return the quadratic mutual information, and the gradients in `x` and `y` that are wanted.

    At an `automatic` width, what shuffled rows would give on average is taken off.
    """
    n, split = x.shape
    pair_width = np.asarray(PAIR_WIDENING * width)
    samples, widths = (x, y), _blocks(pair_width, split)
    means = [sums(samples[k], widths[k], False)[:, 0] / n for k in (0, 1)]
    joint_rows = sums(sums.beside(x, y), pair_width, any(wanted))[:, 0]
    unit = None
    if form == "euclidean":
        log_volume = sum(
            _native.engine.log_volume(own, sample.shape[1])
            for own, sample in zip(widths, samples, strict=True)
            if not automatic or has_density_units(sample.shape[1])
        )
        unit = exp_or_error(-log_volume, "the Euclidean mutual information")
    value, of_joint, of_cross, of_marginals = _information(
        float(joint_rows[:, 0].sum()) / n**2,
        float((means[0] * means[1]).sum()) / n,
        [float(mean.sum()) / n for mean in means],
        1 / (n - 1) if automatic and n > 1 else 0.0,
        unit,
    )

    gradients: list[Array | None] = [None, None]
    for k, columns in enumerate((slice(1, 1 + split), slice(1 + split, None))):
        if wanted[k]:
            # The cross term weighs each pair by the other sample's mean kernel at either end.
            other = means[1 - k]
            rows = sums(samples[k], widths[k], True, None, sums.beside(other**0, other))[:, :, 1:]
            marginal = rows[:, 0] * (2 * of_marginals[k] + of_cross * other) + rows[:, 1] * of_cross
            gradients[k] = (2 * of_joint * joint_rows[:, columns] + marginal) / n**2
    return value, gradients


def check_same_columns(x: Array, y: Array) -> None:
    """Refuse two samples that do not lie in one space."""
    if x.shape[1] != y.shape[1]:
        raise ValueError(f"Y must have {x.shape[1]} column(s), as X has; got {y.shape[1]}")


def check_same_rows(x: Array, y: Array) -> None:
    """Refuse two samples whose rows are not pairs."""
    if len(x) != len(y):
        raise ValueError(f"Y must have {len(x)} rows, one for each row of X; got {len(y)}")
