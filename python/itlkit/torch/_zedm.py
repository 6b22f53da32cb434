"""The terms of the Z-EDM loss: by the core in one pass, or as PyTorch operations."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .._native import torch_losses
from ._reading import Number
from ._tensors import Arrays


def sample_losses(errors: Tensor, width: Number, by_cell: bool, weight: Tensor | None) -> Tensor:
    """Return each sample's loss. `weight` has one value for each output."""
    z = errors / width
    # An infinite error would have a finite loss, but no finite gradient: it becomes a NaN here.
    constant = z.detach()
    cells = torch.addcmul(constant - constant, z, z, value=-0.5)
    if by_cell:
        cells = cells.expm1()
    if weight is not None:
        cells = cells * weight
    terms = cells.sum(1) if errors.ndim > 1 else cells
    losses: Tensor = (terms if by_cell else terms.expm1()) * -(width * width)
    return losses


class _CoreLoss(torch.autograd.Function):
    """`share` times the sum of `sample_losses`, for CPU tensors."""

    @staticmethod
    def forward(
        ctx: Any, outputs: Tensor, targets: Tensor, job: tuple[Arrays, int, float, float]
    ) -> Tensor:
        arrays, cells, width, share = job  # One kernel covers this many cells.
        ctx.settings = cells, width, share
        threads = torch.get_num_threads()
        loss, gradient = torch_losses.batch_loss(*arrays, cells, width, share, threads)
        ctx.save_for_backward(outputs, targets, torch.from_numpy(gradient))
        return torch.from_numpy(loss)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        outputs, targets, gradient = ctx.saved_tensors
        if torch.is_grad_enabled():  # A second derivative is wanted.
            cells, width, share = ctx.settings
            errors = (outputs - targets).reshape(-1, cells)
            kernels = torch.exp(-0.5 * (errors / width).square().sum(1, keepdim=True))
            gradient = (share * kernels * errors).reshape(outputs.shape)
        gradient = gradient * upstream
        return gradient, -gradient if ctx.needs_input_grad[1] else None, None


# Without the wrapper for torch.func, which never comes this way, and costs a tenth of a small step.
core_loss: Callable[..., Tensor] = super(torch.autograd.Function, _CoreLoss).apply


def class_errors(
    outputs: Tensor, labels: Tensor, ignore_index: int
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the errors from targets of ±1, each sample's class, and whether it counts.

    All three have a dimension 1. An ignored sample has no error, and class 0.
    """
    columns = outputs.shape[1] if outputs.ndim > 1 else 1
    positions = outputs.shape[:1] + outputs.shape[2:]
    if labels.shape != positions and not (columns == 1 and labels.shape == outputs.shape):
        raise ValueError(
            f"class indices must have shape {tuple(positions)} for an input of shape "
            f"{tuple(outputs.shape)}; got {tuple(labels.shape)}. Regression targets must be floats"
        )
    if outputs.ndim < 2:
        outputs = outputs.reshape(-1, 1)
    rows, rest = outputs.shape[0], outputs.shape[2:]
    classes = labels.long().reshape(rows, 1, *rest)
    ignored = classes == ignore_index
    classes = classes.masked_fill(ignored, 0)
    try:
        targets = outputs.new_full((rows, max(columns, 2), *rest), -1.0).scatter_(1, classes, 1.0)
    except RuntimeError as error:
        if "out of bounds" not in str(error):
            raise
        raise ValueError(
            f"class indices must be from 0 to {max(columns, 2) - 1}, or ignore_index "
            f"({ignore_index}): {error}. Regression targets must be floats"
        ) from None
    return (outputs - targets[:, -columns:]).masked_fill(ignored, 0), classes, ~ignored
