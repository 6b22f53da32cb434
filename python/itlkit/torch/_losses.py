"""Losses on the errors of a network, with a width that follows their size."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._base.public import public
from .._base.validation import as_choice, as_count, as_floats
from .._measures.quadratic import PAIR_WIDENING
from ._operators import error_entropy
from ._reading import Number, read_classes
from ._running import ErrorLoss
from ._tensors import as_arrays, check_real, core_can_read, promoted
from ._width_rule import after_classes
from ._zedm import class_errors, core_loss, sample_losses

_REDUCTIONS = ("mean", "sum", "none")
_IGNORE_INDEX = -100  # As in torch.nn.


def _real_pair(input: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    if input.shape != target.shape:
        raise ValueError(
            f"target must have the shape of input, {tuple(input.shape)}; got {tuple(target.shape)}"
        )
    return promoted(input, target, "input and target")


def _as_weight(weight: Tensor | Sequence[float] | None) -> Tensor | None:
    if weight is None:
        return None
    if not isinstance(weight, Tensor):
        weight = torch.tensor(as_floats(weight, "weight").tolist())
    check_real(weight, "weight")
    if weight.ndim != 1:
        raise ValueError(f"weight must be a vector; got shape {tuple(weight.shape)}")
    if not weight.is_meta and not (weight.isfinite().all() and weight.min() >= 0 and weight.any()):
        raise ValueError("weight must be finite, at least 0, and not all 0")
    return weight.detach().to(torch.promote_types(weight.dtype, torch.float32), copy=True)


@public("itlkit.torch")
class ZEDMLoss(ErrorLoss):
    """The correntropy loss h² (1 − exp(−‖e‖² / 2h²)) of Silva, Marques de Sá and Alexandre.

    Small errors cost ‖e‖² / 2, and no error costs more than h², so gross ones hardly pull. At a
    given bandwidth it equals `itlkit.zedm_loss`. It never waits for the device, so a NaN or an
    infinity in a batch gives a NaN, and no error.

    Call it as ``loss(input, target)``. `input` has shape (n,), (n, c) or (n, c, ...), with each
    sample's outputs along dimension 1. A floating-point `target` has the same shape. An integer
    one holds class indices and lacks dimension 1: they become targets of ±1, for linear or tanh
    outputs. With one output, the classes are 0 and 1.

    Parameters
    ----------
    bandwidth : "auto" or float
        The kernel's standard deviation h. "auto" starts wide, where the loss is squared error, and
        narrows towards 2.7 robust deviations of the errors as the network stops catching up with
        its targets, but not below 0.6 deviations of the targets. For class indices it follows the
        median length of the errors.
    reduction : {"mean", "sum", "none"}
        Over the samples. "none" returns the shape of `input` without dimension 1.
    weight : tensor or sequence of shape (c,), optional
        For class indices, one for each class, as in `torch.nn.CrossEntropyLoss`: "mean" divides by
        the samples' total weight. For real targets, one for each output.
    ignore_index : int
        A class index whose samples count neither in the loss, its mean nor the width.
    elementwise : "auto" or bool
        True gives each cell a kernel of its own, and sums a sample's terms, so that one gross cell
        does not silence the others. False puts a sample's whole error vector e in one kernel.
        "auto" is True for real targets at the automatic width.
    momentum : float
        The share of each training batch in the size of the errors that the width follows.
    sync : bool
        Whether the ranks of `torch.distributed` share one automatic width. All must then call the
        loss in every training step.

    Attributes
    ----------
    running_bandwidth : tensor
        The automatic width, or 0 before training. It is saved in `state_dict`, takes no gradient,
        and is frozen in `eval` mode.
    earned : tensor
        From 0 to 1. The width is what the errors call for, divided by this. Set it to 1 to skip
        the wide start.

    Examples
    --------
    >>> import torch
    >>> loss = itl.torch.ZEDMLoss(bandwidth=1.0, reduction="none")
    >>> loss(torch.tensor([0.1, 100.0]), torch.zeros(2))
    tensor([0.0050, 1.0000])
    """

    weight: Tensor | None

    def __init__(
        self,
        bandwidth: float | str = "auto",
        reduction: str = "mean",
        *,
        weight: Tensor | Sequence[float] | None = None,
        ignore_index: int = _IGNORE_INDEX,
        elementwise: bool | str = "auto",
        momentum: float = 0.1,
        sync: bool = True,
    ) -> None:
        super().__init__(bandwidth, elementwise, momentum, sync)
        self.reduction = as_choice(reduction, "reduction", _REDUCTIONS)
        self.ignore_index = as_count(ignore_index, "ignore_index", low=-(2**62))
        self.register_buffer("weight", _as_weight(weight))

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, reduction={self.reduction!r}"

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({"ignore_index": _IGNORE_INDEX} | state)
        self._buffers.setdefault("weight", None)

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        check_real(input, "input")
        check_real(target, "target")
        if not target.is_floating_point():
            return self._of_classes(input, target)
        outputs, targets = _real_pair(input, target)
        shape = outputs.shape
        columns = shape[1] if len(shape) > 1 else 1
        weight = self._weight_for(outputs, columns, "output")
        by_cell, in_core = self._by_cell(), core_can_read(outputs, targets)
        cells = 1 if by_cell else columns
        read = outputs, targets
        if weight is not None:
            weight = weight.reshape((-1, *[1] * (len(shape) - 2)) if len(shape) > 1 else ())
            read = outputs.detach() * (weight > 0), targets.detach() * (weight > 0)
        arrays = as_arrays(*read) if in_core else None
        width: Number = self.bandwidth
        if isinstance(width, str):
            width = self._follow_errors(*read, arrays, True, math.sqrt(cells)).width
        if arrays and weight is None and self.reduction != "none" and (by_cell or len(shape) < 3):
            share = columns / arrays[0].size if self.reduction == "mean" else 1.0
            return core_loss(outputs, targets, (arrays, cells, width, share))
        if isinstance(width, Tensor):
            width = width.to(outputs.dtype)
        losses = sample_losses(outputs - targets, width, by_cell, weight)
        if self.reduction == "none":
            return losses
        return losses.mean() if self.reduction == "mean" else losses.sum()

    def _of_classes(self, input: Tensor, labels: Tensor) -> Tensor:
        outputs = promoted(input, labels.new_empty(0), "input and target")[0]
        errors, classes, masses = class_errors(outputs, labels, self.ignore_index)
        columns = errors.shape[1]
        weight = self._weight_for(outputs, max(columns, 2), "class")
        if weight is not None:
            masses = weight[classes] * masses
        width: Number = self.bandwidth
        if isinstance(width, str):
            old = self._state(outputs)
            total, median = read_classes(errors, masses > 0)
            new = after_classes(old, total, median, columns, self.momentum)
            width = self._advance(old, new, total, old).width.to(outputs.dtype)
        losses = sample_losses(errors, width, self.elementwise is True, None)
        if weight is not None:
            losses = losses * masses[:, 0]
        if self.reduction == "none":
            return losses.reshape(input.shape[:1] + input.shape[2:])
        return losses.sum() / masses.sum() if self.reduction == "mean" else losses.sum()

    def _weight_for(self, outputs: Tensor, count: int, kind: str) -> Tensor | None:
        weight = self.weight
        if weight is None:
            return None
        if len(weight) != count:
            raise ValueError(f"weight must have {count} values, one per {kind}; got {len(weight)}")
        return weight.to(outputs.device, outputs.dtype, non_blocking=weight.is_cpu)


@public("itlkit.torch")
class ErrorEntropyLoss(ErrorLoss):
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
        The width of the errors' density estimate. "auto" narrows as that of `ZEDMLoss` does,
        towards 1.9 robust deviations of the errors. The entropy's gradient falls with the square of
        the width, so in training mode it is divided by ``earned ** 2``.
    elementwise : "auto" or bool
        True sums the entropies of the outputs' errors, and False takes their joint entropy. "auto"
        is True at the automatic width.
    momentum, sync
        As for `ZEDMLoss`.

    Attributes
    ----------
    running_bandwidth, earned : tensor
        As for `ZEDMLoss`.

    Examples
    --------
    >>> import torch
    >>> loss = itl.torch.ErrorEntropyLoss(bandwidth=1.0)
    >>> loss(torch.tensor([5.0, 6.0]), torch.zeros(2))
    tensor(1.3827)
    """

    def __init__(
        self,
        bandwidth: float | str = "auto",
        *,
        elementwise: bool | str = "auto",
        momentum: float = 0.1,
        sync: bool = True,
    ) -> None:
        super().__init__(bandwidth, elementwise, momentum, sync)

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        check_real(input, "input")
        check_real(target, "target")
        outputs, targets = _real_pair(input, target)
        columns, by_cell = outputs.shape[1] if outputs.ndim > 1 else 1, self._by_cell()
        width: Number = self.bandwidth
        gain: Number = 1.0
        if isinstance(width, str):
            # Two errors then meet in the kernel that ZEDMLoss would give to their difference.
            unit = math.sqrt(1 if by_cell else columns) / PAIR_WIDENING
            arrays = as_arrays(outputs, targets) if core_can_read(outputs, targets) else None
            width, earned = self._follow_errors(outputs, targets, arrays, False, unit)
            gain = earned ** (-2 if self.training else 0)
        if isinstance(width, Tensor):
            settings = torch.stack([width, gain])
        else:
            settings = torch.tensor([width, gain], dtype=torch.float64, device="cpu")
        return error_entropy(outputs, targets, settings, by_cell)
