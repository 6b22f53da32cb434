"""The terms of the Z-EDM loss, for a matrix of errors with a sample in each row."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from ._modes import is_watched

_LEAST_EXPONENT = -80.0  # Its exponential is 0 beside 1, and `sinh` of half of it is finite.


def _expm1(x: Tensor) -> Tensor:
    if not torch.compiler.is_compiling():
        return x.expm1()
    # The default compiler would write exp(x) − 1, which is 0 for a small error.
    half = x.clamp_min(_LEAST_EXPONENT) / 2
    return 2 * half.exp() * half.sinh()


class Distances(NamedTuple):
    z: Tensor  # The errors, in widths.
    exponents: Tensor  # Of the kernels.
    far: Tensor  # 1 less each kernel.


class Kernel(NamedTuple):
    """A Gaussian kernel on each cell, or on each row."""

    width: Tensor | float  # One, or one for each column.
    by_cell: bool

    def measure(self, errors: Tensor) -> Distances:
        """An infinite error gives a NaN, and the largest finite one lies far."""
        if errors.requires_grad or is_watched():
            # For a derivative, the largest errors need a unit in which their squares stay finite.
            least = errors.detach().abs() * (2 / torch.finfo(errors.dtype).max ** 0.5)
            z = errors / least.clamp_min(self.width)
            exponents = -0.5 * (z * z)
        else:
            z = errors / self.width
            exponents = (errors - errors).addcmul_(z, z, value=-0.5)
        if not self.by_cell and errors.shape[1] > 1:
            exponents = exponents.sum(1, keepdim=True)
        return Distances(z, exponents, -_expm1(exponents))


class _Terms(torch.autograd.Function):
    """Takes the gradient in a third of the operations that autograd would."""

    @staticmethod
    def forward(
        ctx: Any, errors: Tensor, kernel: Kernel, found: Distances, tail: Tensor | None
    ) -> Tensor:
        ctx.kernel = kernel
        ctx.save_for_backward(errors, found.exponents, tail)
        return found.far * kernel.width**2

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        errors, exponents, tail = ctx.saved_tensors
        if torch.is_grad_enabled():  # For a second derivative.
            exponents = ctx.kernel.measure(errors).exponents
        pulls = errors * exponents.exp()
        if tail is not None:
            pulls = pulls.addcmul(tail, ctx.kernel.width)
        return pulls * upstream, None, None, None


def distances(errors: Tensor, kernel: Kernel) -> Distances:
    """Measure the errors for `terms`, which mostly needs no record of the operations."""
    return kernel.measure(errors if is_watched() else errors.detach())


def terms(errors: Tensor, kernel: Kernel, found: Distances, tail: Tensor | None = None) -> Tensor:
    """Return h² × `far` for each kernel. The `tail`, in widths, adds to the gradient alone."""
    if not is_watched():
        return _Terms.apply(errors, kernel, found, tail)  # type: ignore[no-untyped-call, no-any-return]
    losses = found.far * kernel.width**2
    if tail is None:
        return losses
    extra = pulling(errors, tail * kernel.width)
    return losses + (extra if kernel.by_cell else extra.sum(1, keepdim=True))


def pulling(errors: Tensor, pulls: Tensor) -> Tensor:
    """Return zeros whose gradients in the errors are `pulls`."""
    return pulls * (errors - errors.detach())


def class_errors(
    outputs: Tensor, labels: Tensor, ignore_index: int
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the errors from targets of ±1, each row's class, and whether it counts.

    An ignored row has no error, and class 0.
    """
    rows, columns = outputs.shape
    classes = labels.long().reshape(rows, 1)
    counted = classes != ignore_index
    classes = classes * counted
    try:
        targets = outputs.new_full((rows, max(columns, 2)), -1.0).scatter_(1, classes, 1.0)
    except RuntimeError as error:
        if "out of bounds" not in str(error):
            raise
        raise ValueError(
            f"class indices must be from 0 to {max(columns, 2) - 1}, or ignore_index "
            f"({ignore_index}): {error}. Regression targets must be floats"
        ) from None
    return outputs.where(counted, targets[:, -columns:]) - targets[:, -columns:], classes, counted
