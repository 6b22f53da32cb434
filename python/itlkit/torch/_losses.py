"""Losses on the errors of a network, with a width that follows their size."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from .._base.public import public
from .._base.validation import as_choice, as_number, fixed_width
from .._measures import quadratic
from .._native import stats
from ._pairwise import attach, operand, sums_for, wants_gradient
from ._tensors import check_real, explain_non_finite, on_host, promoted

_REDUCTIONS = ("mean", "sum", "none")
_SAMPLED_ERRORS = 1000  # Their median is within 4% of the whole batch's.
# In standard deviations of the errors. On normal noise it is 96% as efficient as squared error.
_ENTROPY_WIDTH = 1.5


def _errors(input: Tensor, target: Tensor) -> Tensor:
    if input.shape != target.shape:
        raise ValueError(
            f"target must have the shape of input, {tuple(input.shape)}; got {tuple(target.shape)}"
        )
    outputs, targets = promoted(input, target, "input and target")
    return outputs - targets


def _overflow(input: Tensor, target: Tensor) -> ValueError:
    explain_non_finite(input=input, target=target)
    return ValueError("the loss overflows: scale the errors and the bandwidth towards 1")


class _ErrorLoss(nn.Module):
    """Holds a fixed width, or a running one."""

    running_bandwidth: Tensor

    def __init__(self, bandwidth: float | str, momentum: float) -> None:
        super().__init__()
        self.bandwidth = fixed_width(bandwidth) or "auto"
        self.momentum = as_number(momentum, "momentum", high=1.0)
        # 0 until a batch has been seen in training.
        self.register_buffer("running_bandwidth", torch.zeros((), dtype=torch.float64))

    def extra_repr(self) -> str:
        return f"bandwidth={self.bandwidth!r}"

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> "_ErrorLoss":
        # Under a model's `half()` the width would overflow, or stop following small changes.
        width = self.running_bandwidth
        super()._apply(fn, recurse)  # type: ignore[no-untyped-call]
        if self.running_bandwidth.element_size() < 4:
            self.running_bandwidth = width.to(self.running_bandwidth.device, torch.float32)
        return self

    def _width(self, of_batch: Callable[[], float]) -> tuple[float, bool]:
        """Return the width for this batch, and whether to keep it once the loss has succeeded."""
        if not isinstance(self.bandwidth, str):
            return self.bandwidth, False
        running = self.running_bandwidth.item()
        if not 0 <= running < math.inf:
            raise ValueError(f"running_bandwidth is damaged: it is {running}")
        if running and not self.training:
            return running, False
        width = of_batch()
        if not 1e-300 < width < 1e300:  # Errors without spread say nothing about the width.
            return running or 1.0, False
        # An average of logarithms, so that one wild batch is soon forgotten.
        if running:
            width = running ** (1 - self.momentum) * width**self.momentum
        return width, self.training


def _class_targets(input: Tensor, labels: Tensor) -> Tensor:
    """Return targets of ±1 in the shape of `input`."""
    outputs = input.shape[1] if input.ndim > 1 else 1
    positions = input.shape[:1] + input.shape[2:]
    if labels.shape != positions and not (outputs == 1 and labels.shape == input.shape):
        raise ValueError(
            f"class indices must have shape {tuple(positions)} for an input of shape "
            f"{tuple(input.shape)}; got {tuple(labels.shape)}. Regression targets must be floats"
        )
    indices = labels.long()
    low, high = map(int, torch.aminmax(indices))
    if low < 0 or high >= max(outputs, 2):
        raise ValueError(
            f"class indices must be from 0 to {max(outputs, 2) - 1}; "
            f"got {low if low < 0 else high}. Regression targets must be floats"
        )
    if outputs == 1:
        return 2.0 * indices.reshape(input.shape).float() - 1
    targets = torch.full(input.shape, -1.0, dtype=torch.float32, device=labels.device)
    return targets.scatter_(1, indices.unsqueeze(1), 1.0)


def _median_size(errors: Tensor) -> float:
    """Return the median length of the error vectors, leaving out zeros if those are the most."""
    if errors.ndim > 2:
        errors = errors.movedim(1, -1).flatten(0, -2)
    sample = errors[:: len(errors) // _SAMPLED_ERRORS | 1] if errors.ndim else errors
    # The largest entry sets the unit, since squares can leave the range of float32.
    sizes = sample.abs()
    if sizes.ndim == 2 and sizes.shape[1] > 1:
        unit = sizes.amax(1, keepdim=True).clamp_(min=torch.finfo(sizes.dtype).tiny)
        sizes = torch.linalg.vector_norm(sizes / unit, dim=1, keepdim=True) * unit
    return sizes.median().item() or sizes[sizes > 0].median().item()


@public("itlkit.torch")
class ZEDMLoss(_ErrorLoss):
    """The correntropy loss h² (1 − exp(−‖e‖² / 2h²)) of Silva, Marques de Sá and Alexandre.

    Small errors cost ‖e‖² / 2, and no error costs more than h², so gross ones hardly pull. As in
    `itlkit.zedm_loss`, a sample's outputs form one error vector e.

    Call it as ``loss(input, target)``. `input` has shape (n,), (n, c) or (n, c, ...), with each
    sample's outputs along dimension 1. A floating-point `target` has the same shape. An integer
    one holds class indices and lacks dimension 1: they become targets of ±1, for linear or tanh
    outputs. With one output, the classes are 0 and 1.

    Parameters
    ----------
    bandwidth : "auto" or float
        The kernel's standard deviation h. "auto" follows the median size of the errors: 3 times
        that for one output, which is 2 standard deviations of normal noise, falling towards 1.5
        times for many. For class indices it stays above half the error of a wrong class.
    reduction : {"mean", "sum", "none"}
        Over the samples. "none" returns the shape of `input` without dimension 1.
    momentum : float
        The share of each training batch in the running width.

    Attributes
    ----------
    running_bandwidth : tensor
        The automatic width, or 0 before training. It is saved in `state_dict`, takes no gradient,
        and is frozen in `eval` mode.

    Examples
    --------
    >>> import torch
    >>> loss = itl.torch.ZEDMLoss(bandwidth=1.0, reduction="none")
    >>> loss(torch.tensor([0.1, 100.0]), torch.zeros(2))
    tensor([0.0050, 1.0000])
    """

    def __init__(
        self, bandwidth: float | str = "auto", reduction: str = "mean", *, momentum: float = 0.1
    ) -> None:
        super().__init__(bandwidth, momentum)
        self.reduction = as_choice(reduction, "reduction", _REDUCTIONS)

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, reduction={self.reduction!r}"

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        check_real(input, "input")
        check_real(target, "target")
        classes = not target.is_floating_point()
        errors = _errors(input, _class_targets(input, target) if classes else target)
        outputs = errors.shape[1] if errors.ndim > 1 else 1
        least = math.sqrt(min(outputs, 2)) if classes else 0.0
        width, keep = self._width(
            lambda: max(least, (1.5 + 1.5 / outputs) * _median_size(errors.detach()))
        )
        z = errors / width
        squares = (z * z).sum(1) if errors.ndim > 1 else z * z
        terms = torch.expm1(-0.5 * squares)
        if self.reduction != "none":
            terms = terms.mean() if self.reduction == "mean" else terms.sum()
        loss = terms * -(width * width)
        # An infinite error has a finite loss, but no finite gradient.
        low, high = torch.aminmax(z.detach())
        if not math.isfinite(low.item() - high.item() + loss.detach().max().item()):
            raise _overflow(input, target)
        if keep:
            self.running_bandwidth.fill_(width)
        return loss


@public("itlkit.torch")
class ErrorEntropyLoss(_ErrorLoss):
    """Rényi's quadratic entropy of a batch's errors, as `itlkit.renyi_entropy` gives it.

    It draws the errors together wherever they lie, so it suits noise that is skewed, multimodal
    or heavy-tailed. For the same reason it cannot see a constant offset: after training, add the
    median or the mode of ``target - input`` to the last layer's bias.

    Call it as ``loss(input, target)``, both of shape (n,), (n, c) or (n, c, ...), with each
    sample's outputs along dimension 1. The result belongs to the whole batch, so there is no
    `reduction`. It can be negative. Memory is O(n).

    Parameters
    ----------
    bandwidth : "auto" or float
        The width of the errors' density estimate. "auto" follows 1.5 times their standard
        deviation without outliers (for several outputs, the root of the summed variances).
    momentum : float
        The share of each training batch in the running width.

    Attributes
    ----------
    running_bandwidth : tensor
        As for `ZEDMLoss`.

    Examples
    --------
    >>> import torch
    >>> loss = itl.torch.ErrorEntropyLoss(bandwidth=1.0)
    >>> loss(torch.tensor([5.0, 6.0]), torch.zeros(2))
    tensor(1.3827)
    """

    def __init__(self, bandwidth: float | str = "auto", *, momentum: float = 0.1) -> None:
        super().__init__(bandwidth, momentum)

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        check_real(input, "input")
        check_real(target, "target")
        errors = _errors(input, target)
        if errors.ndim > 2:
            errors = errors.movedim(1, -1)
        host = on_host(errors).reshape(-1, errors.shape[-1] if errors.ndim > 1 else 1)
        if not np.isfinite(host).all():
            raise _overflow(input, target)
        width, keep = self._width(
            lambda: _ENTROPY_WIDTH * math.hypot(*stats.trimmed_deviations(host)["deviations"])
        )
        rows = operand(errors, host)
        value, gradient = quadratic.entropy(
            sums_for(errors), rows, np.asarray(width), wants_gradient(errors)
        )
        loss = attach(value, [gradient], errors)
        if keep:
            self.running_bandwidth.fill_(width)
        return loss
