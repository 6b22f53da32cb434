"""Differentiable measures of two batches."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from torch import Tensor

from .._base.public import public
from .._base.validation import FloatArray, as_choice, as_matrix, as_samples, is_auto
from .._engine.width import as_width
from .._measures import quadratic
from .._measures.quadratic import Array
from .._measures.width_factors import divergence_factor, information_factor
from .._measures.widths import shared_scales
from .._native import stats
from ._pairwise import attach, like, operand, sums_for, wants_gradient
from ._tensors import check_real, on_host, promoted


class _Batch:
    """One sample, as a tensor, on the host, and as the pair sums take it."""

    def __init__(self, tensor: Tensor, name: str) -> None:
        self.tensor = tensor
        self.host = as_matrix(as_samples(on_host(tensor), name))
        self.rows = operand(tensor, self.host)
        self.wanted = wants_gradient(tensor)

    def measure(self, with_slopes: bool) -> FloatArray:
        """Return each column's standard deviation, and keep its logarithm's gradient."""
        found = stats.trimmed_deviations(self.host, with_slopes)
        self._slopes = found["slopes"]
        return found["deviations"]

    def moments(self, gradient: Array, origin: Array) -> FloatArray:
        """Return the value's derivative in the logarithm of a stretch of each column."""
        moments = (gradient * (self.rows - origin)).sum(0)
        return on_host(moments) if isinstance(moments, Tensor) else np.asarray(moments)

    def through_widths(self, gradient: Array, rates: FloatArray) -> Array:
        """Add the gradient that flows through the deviations, from the rates in their logs."""
        extra = self._slopes * rates
        return gradient + (like(extra, gradient) if isinstance(gradient, Tensor) else extra)


def _batches(X: Tensor, Y: Tensor) -> tuple[_Batch, _Batch]:
    check_real(X, "X")
    check_real(Y, "Y")
    first, second = promoted(X, Y, "X and Y")
    return _Batch(first, "X"), _Batch(second, "Y")


def _as_width(bandwidth: ArrayLike | Tensor, columns: int) -> FloatArray:
    if isinstance(bandwidth, Tensor):
        if wants_gradient(bandwidth):
            raise ValueError("bandwidth takes no gradient: to learn it, divide the samples by it")
        bandwidth = bandwidth.tolist()
    width = as_width(bandwidth, columns)
    if width.ndim == 2:
        raise ValueError("bandwidth must be a number or one per column; got a matrix")
    return width


@public("itlkit.torch")
@np.errstate(over="ignore", invalid="ignore")  # `attach` reports an overflow.
def cs_divergence(
    X: Tensor, Y: Tensor, bandwidth: float | str | Sequence[float] | Tensor = "auto"
) -> Tensor:
    """Return the Cauchy-Schwarz divergence of `itlkit.cs_divergence`, differentiable in both.

    Batches that lie far apart still pull on each other.

    Parameters
    ----------
    X : tensor of shape (n,) or (n, d)
    Y : tensor of shape (m,) or (m, d)
    bandwidth : "auto", float, or one per column
        The width of both density estimates. "auto" is the root mean square of the batches'
        standard deviations in each column, without outliers, times the factor of
        `itlkit.cs_divergence`, and with its corrections. The gradient accounts for both.

    Examples
    --------
    >>> import torch
    >>> x = torch.zeros(1, requires_grad=True)
    >>> itl.torch.cs_divergence(x, torch.tensor([100.0]), bandwidth=1.0).backward()
    >>> x.grad
    tensor([-100.])
    """
    x, y = _batches(X, Y)
    quadratic.check_same_columns(x.host, y.host)
    (n, columns), auto, wanted = x.host.shape, is_auto(bandwidth), (x.wanted, y.wanted)
    if auto:
        deviations = x.measure(x.wanted), y.measure(y.wanted)
        scales = shared_scales(*deviations, np.zeros(columns))
        factor = divergence_factor(n, len(y.host), columns)
        width = factor * scales
        wanted = (any(wanted),) * 2  # The width's part of either gradient needs both.
    else:
        factor, width = None, _as_width(bandwidth, columns)
    sums = sums_for(x.tensor)
    value, gradients = quadratic.divergence(sums, x.rows, y.rows, width, wanted, factor)
    if auto and any(wanted):
        # Widening the kernel is the same as shrinking both batches.
        rates = -(x.moments(gradients[0], x.rows[0]) + y.moments(gradients[1], x.rows[0]))
        for k, batch in enumerate((x, y)):
            share = (deviations[k] / scales) ** 2 / 2
            gradients[k] = (
                batch.through_widths(gradients[k], rates * share) if batch.wanted else None
            )
    return attach(value, gradients, x.tensor, y.tensor)


@public("itlkit.torch")
@np.errstate(over="ignore", invalid="ignore")
def quadratic_mutual_information(
    X: Tensor,
    Y: Tensor,
    bandwidth: float | str | Sequence[float] | Tensor = "auto",
    *,
    form: str = "cauchy_schwarz",
) -> Tensor:
    """Return `itlkit.quadratic_mutual_information`, differentiable in both batches.

    Parameters
    ----------
    X : tensor of shape (n,) or (n, d)
    Y : tensor of shape (n,) or (n, e)
        For class labels, pass their one-hot rows.
    bandwidth : "auto", float, or one for each column of X and then of Y
        "auto" is each column's standard deviation, without outliers, times the factor of
        `itlkit.quadratic_mutual_information`, and chance is taken off as it is there. The gradient
        accounts for both, so a network gains nothing in the Cauchy-Schwarz form by rescaling its
        outputs.
    form : {"cauchy_schwarz", "euclidean"}

    Examples
    --------
    >>> import torch
    >>> x = torch.linspace(-1, 1, 200)
    >>> bool(itl.torch.quadratic_mutual_information(x, x**2) > 0.5)
    True
    """
    form = as_choice(form, "form", quadratic.FORMS)
    x, y = _batches(X, Y)
    quadratic.check_same_rows(x.host, y.host)
    (n, d), e, auto = x.host.shape, y.host.shape[1], is_auto(bandwidth)
    if auto:
        deviations = np.concatenate([x.measure(x.wanted), y.measure(y.wanted)])
        factors = np.repeat([information_factor(n, d), information_factor(n, e)], [d, e])
        width = factors * np.where(deviations > 0, deviations, 1.0)
    else:
        width = _as_width(bandwidth, d + e)
    sums, wanted = sums_for(x.tensor), (x.wanted, y.wanted)
    value, gradients = quadratic.mutual_information(sums, x.rows, y.rows, width, form, auto, wanted)
    for k, batch in enumerate((x, y)):
        if auto and batch.wanted:
            # The Euclidean form is also inversely proportional to each width.
            has_units = form == "euclidean" and quadratic.has_density_units((d, e)[k])
            rates = -batch.moments(gradients[k], batch.rows[0]) - has_units * value
            gradients[k] = batch.through_widths(gradients[k], rates)
    return attach(value, gradients, x.tensor, y.tensor)
