"""The quadratic measures and their gradients, for NumPy arrays and PyTorch tensors alike.

Everything here is built from the row sums of a `PairSums` and from operators that both kinds of
array share. `width` is that of the density estimate. Samples have shape (n, d).
"""

import math
from typing import Any, NamedTuple, Protocol

import numpy as np

from .. import _native
from .._base.options import Options
from .._base.validation import FloatArray

FORMS = ("cauchy_schwarz", "euclidean")
PAIR_WIDENING = math.sqrt(2)  # Two kernels convolve into one this much wider.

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

    def beside(self, first: Array, second: Array) -> Array:
        """Return the columns of both."""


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

    def beside(self, first: FloatArray, second: FloatArray) -> FloatArray:
        return np.concatenate([first, second], axis=1)


def log_kernel_volume(width: FloatArray, columns: int) -> float:
    """Return the logarithm of the integral of the kernel in which pairs meet."""
    return _native.engine.log_volume(width, columns) + columns * math.log(PAIR_WIDENING)


def exp_or_error(logarithm: float, name: str) -> float:
    """Return a value that has the units of a density, which can leave the range of float64."""
    try:
        return math.exp(logarithm)
    except OverflowError:
        raise ValueError(f"{name} overflows float64: scale the data up") from None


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
    return log_kernel_volume(width, x.shape[1]) - log_mean, None if slope is None else -slope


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
    sums: PairSums, x: Array, y: Array, width: FloatArray, wanted: tuple[bool, ...] = (False, False)
) -> tuple[float, list[Array | None]]:
    """Return the Cauchy-Schwarz divergence, and the gradients in `x` and `y` that are wanted."""
    value, cross, gradients = 0.0, None, []
    for own, other, gradient in ((x, y, wanted[0]), (y, x, wanted[1])):
        log_mean, slope = _log_mean_kernel(sums, own, width, gradient)
        value += log_mean
        if slope is not None:
            cross, cross_slope = _log_mean_cross_kernel(sums, own, other, width, True)
            slope = slope - 2 * cross_slope  # type: ignore[operator]
        gradients.append(slope)
    if cross is None:
        cross, _ = _log_mean_cross_kernel(sums, *sorted((x, y), key=len), width, False)  # type: ignore[call-arg]
    return max(value - 2 * cross, 0.0), gradients


def _blocks(width: FloatArray, split: int) -> tuple[FloatArray, FloatArray]:
    """Return the widths of the first `split` columns, and of the others."""
    if width.ndim < 2:
        return (width[:split], width[split:]) if width.ndim else (width, width)
    if width[split:, :split].any():
        raise ValueError("a bandwidth matrix must not couple the columns of X with those of Y")
    return width[:split, :split], width[split:, split:]


def mutual_information(
    sums: PairSums,
    x: Array,
    y: Array,
    width: FloatArray,
    form: str,
    wanted: tuple[bool, ...] = (False, False),
) -> tuple[float, list[Array | None]]:
    """Return the quadratic mutual information, and the gradients in `x` and `y` that are wanted."""
    n, split = x.shape
    pair_width = np.asarray(PAIR_WIDENING * width)
    samples, widths = (x, y), _blocks(pair_width, split)
    means = [sums(samples[k], widths[k], False)[:, 0] / n for k in (0, 1)]
    joint_rows = sums(sums.beside(x, y), pair_width, any(wanted))[:, 0]
    # The integrals of the joint density squared, of the marginals' product squared, and of both.
    joint = float(joint_rows[:, 0].sum()) / n**2
    marginals = [float(mean.sum()) / n for mean in means]
    product, cross = marginals[0] * marginals[1], float((means[0] * means[1]).sum()) / n
    if form == "euclidean":
        log_volume = log_kernel_volume(width, split + y.shape[1])
        unit = exp_or_error(-log_volume, "the Euclidean mutual information")
        value, rates = unit * (joint + product - 2 * cross), (unit, unit, -2 * unit)
    else:
        value = math.log(joint * product / cross**2)
        rates = (1 / joint, 1 / product, -2 / cross)

    gradients: list[Array | None] = [None, None]
    for k, columns in enumerate((slice(1, 1 + split), slice(1 + split, None))):
        if wanted[k]:
            # The cross term weighs each pair by the other sample's mean kernel at either end.
            other = means[1 - k]
            rows = sums(samples[k], widths[k], True, None, sums.beside(other**0, other))[:, :, 1:]
            own = 2 * rates[1] * marginals[1 - k] + rates[2] * other
            marginal = rows[:, 0] * own + rows[:, 1] * rates[2]
            gradients[k] = (2 * rates[0] * joint_rows[:, columns] + marginal) / n**2
    return max(value, 0.0), gradients


def check_same_columns(x: Array, y: Array) -> None:
    """Refuse two samples that do not lie in one space."""
    if x.shape[1] != y.shape[1]:
        raise ValueError(f"Y must have {x.shape[1]} column(s), as X has; got {y.shape[1]}")


def check_same_rows(x: Array, y: Array) -> None:
    """Refuse two samples whose rows are not pairs."""
    if len(x) != len(y):
        raise ValueError(f"Y must have {len(x)} rows, one for each row of X; got {len(y)}")
