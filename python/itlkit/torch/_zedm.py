"""The terms of the Z-EDM loss: by the core in one pass, or as PyTorch operations."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._native import torch_losses
from ._reading import Number
from ._scales import along_outputs
from ._tensors import Cells, columns_of


def sample_losses(
    errors: Tensor,
    width: Number,
    by_cell: bool,
    weight: Tensor | None,
    scales: Tensor | None = None,
) -> Tensor:
    """Return each sample's loss. `weight` and the width's `scales` have one value per output."""
    own = width = width.to(errors.dtype) if isinstance(width, Tensor) else width
    if scales is not None:
        own = width * along_outputs(scales, errors)
        weight = scales.square() if weight is None else weight * scales.square()
    # The largest errors get a unit in which their squares stay finite. An infinite one gives a NaN.
    z = errors / (errors.detach().abs() * (2 / torch.finfo(errors.dtype).max ** 0.5)).clamp_min(own)
    cells = -0.5 * z.square()
    if by_cell:
        cells = cells.expm1()
    if weight is not None:
        cells = cells * along_outputs(weight, errors)
    terms = cells.sum(1) if errors.ndim > 1 else cells
    losses: Tensor = (terms if by_cell else terms.expm1()) * -(width * width)
    return losses


class Terms(NamedTuple):
    """The loss at one width, in PyTorch's operations."""

    width: Number
    by_cell: bool
    weight: Tensor | None  # Of the outputs, or of the classes.
    reduction: str
    scales: Tensor | None = None  # Of the width, for each output with kernels of its own.

    def share(self, mass: float) -> float | None:
        """Return each term's share in the result, or None if the samples stay apart."""
        return None if self.reduction == "none" else 1 / mass if self.reduction == "mean" else 1.0

    def of_reals(self, outputs: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        """Return the errors and the loss."""
        errors = outputs - targets
        losses = sample_losses(errors, self.width, self.by_cell, self.weight, self.scales)
        return errors, self._reduced(losses)

    def of_classes(self, ignored: int, outputs: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """Return the errors and the loss."""
        found = class_errors(outputs, labels, ignored)
        return found[0], self.of_class_errors(*found, outputs.shape)

    def of_class_errors(
        self, errors: Tensor, classes: Tensor, counted: Tensor, shape: torch.Size
    ) -> Tensor:
        """Return the loss, from what `class_errors` finds for outputs of this shape."""
        losses, masses = sample_losses(errors, self.width, self.by_cell, None), counted[:, 0]
        if self.weight is not None:
            masses = self.weight[classes[:, 0]] * masses
            losses = losses * masses
        return self._reduced(losses.reshape(shape[:1] + shape[2:]), masses)

    def _reduced(self, losses: Tensor, masses: Tensor | None = None) -> Tensor:
        if self.reduction == "mean":
            return losses.mean() if masses is None else losses.sum() / masses.sum()
        return losses if self.reduction == "none" else losses.sum()


class Job(NamedTuple):
    """The arguments of the core's `batch_loss`."""

    outputs: Cells
    targets: Cells | None  # Without them, `outputs` are the errors, and are overwritten.
    cells: int  # That one kernel covers.
    weights: Cells | None  # Of those cells.
    masses: Cells | None  # Of the kernels, over which they repeat.
    scales: Cells | None  # Of the kernels' widths, likewise.
    width: float
    share: float | None  # Of each term in the result. None keeps the samples apart.


# From the outputs and the targets: the errors, and the loss as a function of them.
Operations = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]


class _CoreLoss(torch.autograd.Function):
    """The loss of CPU tensors. The same in PyTorch's operations serves for a second derivative."""

    @staticmethod
    def forward(ctx: Any, outputs: Tensor, targets: Tensor, job: Job, plain: Operations) -> Tensor:
        loss, gradient = torch_losses.batch_loss(*job, torch.get_num_threads())
        ctx.plain = plain
        kept = targets.clone() if targets.is_inference() else targets  # Such as a teacher's.
        ctx.save_for_backward(outputs, kept, torch.from_numpy(gradient))
        if job.share is not None:
            return torch.from_numpy(loss)
        shape = gradient.shape
        if job.cells < columns_of(outputs):
            return torch.from_numpy(loss.reshape(shape)).sum(1)
        return torch.from_numpy(loss.reshape(shape[:1] + shape[2:]))

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        outputs, targets, gradient = ctx.saved_tensors
        if torch.is_grad_enabled():
            errors, loss = ctx.plain(outputs, targets)
            found = torch.autograd.grad(loss, errors, upstream, create_graph=True)
            gradient = found[0].reshape(outputs.shape)
        else:
            gradient = gradient * (
                upstream.unsqueeze(1) if 0 < upstream.ndim < gradient.ndim else upstream
            )
        return gradient, -gradient if ctx.needs_input_grad[1] else None, None, None


# Without the wrapper for torch.func, which never comes this way, and costs a tenth of a small step.
core_loss: Callable[..., Tensor] = super(torch.autograd.Function, _CoreLoss).apply


def check_classes(outputs: Tensor, labels: Tensor) -> None:
    """Refuse class indices that are not one for each sample."""
    shape = outputs.shape
    positions = shape[:1] + shape[2:]
    if labels.shape != positions and not (columns_of(outputs) == 1 and labels.shape == shape):
        raise ValueError(
            f"class indices must have shape {tuple(positions)} for an input of shape "
            f"{tuple(shape)}; got {tuple(labels.shape)}. Regression targets must be floats"
        )


def class_errors(
    outputs: Tensor, labels: Tensor, ignore_index: int
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the errors from targets of ±1, each sample's class, and whether it counts.

    All three have a dimension 1. An ignored sample has no error, and class 0.
    """
    columns = columns_of(outputs)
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
