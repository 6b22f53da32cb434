"""Losses on the errors of a network, with a width that follows their size."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._base.public import public
from .._base.validation import as_choice, as_count, as_floats
from .._measures.quadratic import PAIR_WIDENING
from . import _rule
from ._operators import error_entropy
from ._running import ErrorLoss
from ._tensors import as_rows, as_setting, check_real, common_dtype, moved, promoted
from ._zedm import Kernel, class_errors, distances, pulling, terms

_REDUCTIONS = ("mean", "sum", "none")
_IGNORE_INDEX = -100  # As in torch.nn.


def _real_pair(input: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    if input.shape != target.shape:
        raise ValueError(
            f"target must have the shape of input, {tuple(input.shape)}; got {tuple(target.shape)}"
        )
    return promoted(input, target, "input and target")


def _check_classes(input: Tensor, target: Tensor) -> None:
    shape = input.shape
    positions = shape[:1] + shape[2:]
    if target.shape != positions and not (shape[1:2] == (1,) and target.shape == shape):
        raise ValueError(
            f"class indices must have shape {tuple(positions)} for an input of shape "
            f"{tuple(shape)}; got {tuple(target.shape)}. Regression targets must be floats"
        )


def _at_width(errors: Tensor, width: Tensor | float, by_cell: bool) -> Tensor:
    if torch.compiler.is_compiling():  # As a float, each new width would be compiled anew.
        width = errors.new_ones(()) * width
    kernel = Kernel(width, by_cell)
    return terms(errors, kernel, distances(errors, kernel))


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
    outputs. With one output, the classes are 0 and 1, and an output above 0 names class 1. Floats
    are always regression targets: pass labels of 0.0 and 1.0 as ``target.long()``.

    Parameters
    ----------
    bandwidth : "auto" or float
        The kernel's standard deviation h. "auto" starts at some deviations of the targets, and
        narrows towards two of the errors over one or two thousand steps. In training it also adds
        a centred tail to the gradient, so that rows which the network has yet to learn still pull.
        For class indices it narrows while confident outputs contradict their labels.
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
        The automatic width of the output with the largest errors, or 0 before training. It is
        saved in `state_dict`, and takes no gradient. In `eval` mode and under `no_grad` it is
        frozen, and serves all outputs.
    earned : tensor
        0 at first, and near 1 once the network cannot tell the rows far from its fit from the
        others. The kernel is then narrow, and the tail weak. Set it to 1 to skip the wide start.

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
        if target.is_floating_point():
            losses = self._of_reals(*map(as_rows, _real_pair(input, target)))
            masses = None
        else:
            _check_classes(input, target)
            outputs = input.to(common_dtype(input, target, "input and target"))
            losses, masses = self._of_classes(as_rows(outputs), target)
        if self.reduction == "none":
            return losses.sum(1).reshape(input.shape[:1] + input.shape[2:])
        if self.reduction == "sum":
            return losses.sum()
        return losses.sum() / (losses.shape[0] if masses is None else masses.sum())

    def _of_reals(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """Return each kernel's term."""
        errors, by_cell = outputs - targets, self._by_cell()
        weight = self._weight_for(outputs, outputs.shape[1], "output")
        if weight is not None:  # An output of weight 0 must not move the width.
            stretch = weight.sign() if by_cell else weight.sqrt()
            errors, targets = errors * stretch, targets * stretch
        if isinstance(self.bandwidth, str):
            losses = self._at_running_width(errors, outputs.detach(), targets.detach())
        else:
            losses = _at_width(errors, self.bandwidth, by_cell)
        return losses * weight if weight is not None and by_cell else losses

    def _at_running_width(self, errors: Tensor, outputs: Tensor, targets: Tensor) -> Tensor:
        plain = errors.detach()
        step = self._begin(plain)
        width, widths, openness = self._widths(step, plain, targets)
        kernel, tail = Kernel(widths, self._by_cell()), None
        found = distances(errors, kernel)
        if step.trains:
            tail, lean = _rule.centred_tail(found.z.detach(), found.far.detach(), outputs, openness)
            self._end(step, width, _rule.next_earned(step.state[1], lean, errors.shape[0]))
        return terms(errors, kernel, found, tail)

    def _of_classes(self, outputs: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """Return each kernel's term, and each sample's weight."""
        errors, classes, masses = class_errors(outputs, labels, self.ignore_index)
        weight = self._weight_for(outputs, max(outputs.shape[1], 2), "class")
        if weight is not None:
            masses = weight[classes] * masses
        width: Tensor | float
        if isinstance(self.bandwidth, str):
            step = self._begin(errors.detach())
            width = self._width(step, _rule.wanted_class_width(errors.detach(), masses.detach()))
            self._end(step, width, step.state[1])
            width = width.nan_to_num(1)  # If no row counts, any width will do.
        else:
            width = self.bandwidth
        losses = _at_width(errors, width, self.elementwise is True)
        return losses if weight is None else losses * masses, masses

    def _weight_for(self, outputs: Tensor, count: int, kind: str) -> Tensor | None:
        weight = self.weight
        if weight is None:
            return None
        if len(weight) != count:
            raise ValueError(f"weight must have {count} values, one per {kind}; got {len(weight)}")
        return moved(weight, outputs.device, outputs.dtype)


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
        The width of the errors' density estimate. "auto" follows the rule of `ZEDMLoss` for the
        errors less their median, divided by √2, and has the same tail. In training the entropy's
        gradient is then multiplied by the squared width, so that small errors pull as they do
        under `ZEDMLoss`. At first the errors are drawn to their median, and to each other as the
        kernel narrows.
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
        by_cell = self._by_cell()
        if not isinstance(self.bandwidth, str):
            return error_entropy(outputs, targets, as_setting(self.bandwidth), by_cell, False)
        errors = as_rows(outputs - targets)
        plain = errors.detach()
        step, centred = self._begin(plain), plain - _rule.medians(plain)
        # Two errors then meet in the kernel that ZEDMLoss would give to their difference.
        unit = 1 / PAIR_WIDENING
        width, widths, openness = self._widths(step, centred, as_rows(targets.detach()), unit)
        entropy = error_entropy(outputs, targets, widths, by_cell, step.trains)
        if not step.trains:
            return entropy
        rows, reach = errors.shape[0], widths / unit
        z, _, far = Kernel(reach, by_cell).measure(centred)
        tail, lean = _rule.centred_tail(z, far, as_rows(outputs.detach()), openness)
        self._end(step, width, _rule.next_earned(step.state[1], lean, rows))
        # Far rows draw each other too, so a group that is yet to be learned would join any gross
        # errors near it. The openness is the share of the pull that is towards the median instead.
        inward, share = centred * (1 - far) / reach, openness.to(entropy.dtype)
        pulls = tail.addcmul(inward - inward.mean(0), share) * (reach / rows)
        return entropy.lerp(entropy.detach(), share) + pulling(errors, pulls).sum()
