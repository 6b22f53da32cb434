"""Losses on the errors of a network, with a width that follows their size."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from .._base.public import public
from .._base.validation import as_choice, as_count, as_floats
from .._measures.quadratic import PAIR_WIDENING
from ._operators import error_entropy
from ._reading import Number, read_classes, read_classes_in_core
from ._running import ErrorLoss
from ._scales import along_outputs
from ._tensors import (
    Cells,
    as_array,
    as_arrays,
    check_real,
    columns_of,
    common_dtype,
    core_can_read,
    promoted,
)
from ._width_rule import State
from ._zedm import Job, Terms, check_classes, class_errors, core_loss

_REDUCTIONS = ("mean", "sum", "none")
_IGNORE_INDEX = -100  # As in torch.nn.


def _real_pair(input: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    if input.shape != target.shape:
        raise ValueError(
            f"target must have the shape of input, {tuple(input.shape)}; got {tuple(target.shape)}"
        )
    return promoted(input, target, "input and target")


def _as_rows(values: Tensor) -> Tensor:
    """Return one row for each sample, as the core needs where a kernel covers several cells."""
    return values.movedim(1, -1).reshape(-1, values.shape[1])


def _for_cells(values: Tensor, shape: torch.Size) -> Cells:
    """Repeat each output's value over its cells in one entry of the batch."""
    return as_array(values).repeat(math.prod(shape[2:]))


def _stretched(values: Tensor, scales: Tensor) -> Tensor:
    """Divide each output by its scale, and leave small errors the pull that they had."""
    fixed, scales = values.detach(), along_outputs(scales, values)
    return fixed / scales + (values - fixed).nan_to_num(0) * scales


def _suits_core(outputs: Tensor, targets: Tensor, weight: Tensor | None) -> bool:
    return core_can_read(outputs, targets) and (weight is None or not weight.requires_grad)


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
        its targets, but not below 0.6 deviations of the targets. In training, outputs of a smaller
        scale get narrower kernels, if each cell has its own. For three or more classes it follows
        the median length of the errors. For two, also as floats, it narrows while confident
        outputs contradict their labels.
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
        saved in `state_dict`, and takes no gradient. In `eval` mode it is frozen, and serves all
        outputs.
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
        if target.is_floating_point():
            return self._of_reals(*_real_pair(input, target))
        check_classes(input, target)
        return self._of_classes(input.to(common_dtype(input, target, "input and target")), target)

    def _of_reals(self, outputs: Tensor, targets: Tensor) -> Tensor:
        shape, columns, by_cell = outputs.shape, columns_of(outputs), self._by_cell()
        weight = self._weight_for(outputs, columns, "output")
        in_core, cells = _suits_core(outputs, targets, weight), 1 if by_cell else columns
        if in_core and cells > 1 and len(shape) > 2:
            return self._shaped(self._of_reals(_as_rows(outputs), _as_rows(targets)), shape)
        arrays = as_arrays(outputs, targets) if in_core else None
        width: Number = self.bandwidth
        scales = None
        if isinstance(width, str):
            unit = math.sqrt(cells)
            state = self._follow_errors(outputs, targets, arrays, True, unit, weight)
            width, scales = state.width, self._scales(outputs, targets, arrays, True, state)
        terms = Terms(width, by_cell, weight, self.reduction, scales)
        if arrays is None:
            return terms.of_reals(outputs, targets)[1]
        weights = None if weight is None or by_cell else as_array(weight)
        masses = None if weight is None or not by_cell else _for_cells(weight, shape)
        narrowing = None if scales is None else _for_cells(scales, shape)
        share = terms.share(arrays[0].size // columns)
        job = Job(*arrays, cells, weights, masses, narrowing, width, share)
        return core_loss(outputs, targets, job, terms.of_reals)

    def _of_classes(self, outputs: Tensor, labels: Tensor) -> Tensor:
        weight = self._weight_for(outputs, max(columns_of(outputs), 2), "class")
        if _suits_core(outputs, labels, weight):
            loss = self._of_classes_in_core(outputs, labels, weight)
            if loss is not None:
                return loss
        errors, classes, counted = class_errors(outputs, labels, self.ignore_index)
        width: Number = self.bandwidth
        if isinstance(width, str):
            read = counted if weight is None else counted & (weight[classes] > 0)
            batch = read_classes(errors, classes, read, self._dtype_on(outputs.device))
            width = self._follow_classes(outputs, batch).width
        terms = Terms(width, self.elementwise is True, weight, self.reduction)
        return terms.of_class_errors(errors, classes, counted, outputs.shape)

    def _of_classes_in_core(
        self, outputs: Tensor, labels: Tensor, weight: Tensor | None
    ) -> Tensor | None:
        """Return None if an index is out of range, or no sample has any weight."""
        if outputs.ndim > 2:
            loss = self._of_classes_in_core(_as_rows(outputs), labels.reshape(-1), weight)
            return None if loss is None else self._shaped(loss, outputs.shape)
        weights = None if weight is None else as_array(weight)
        errors, masses, mass, batch = read_classes_in_core(
            *as_arrays(outputs, labels.long()), self.ignore_index, weights
        )
        if not mass > 0:
            return None
        width: Number = self.bandwidth
        if isinstance(width, str):
            width = self._follow_classes(outputs, batch).width
        terms, cells = (
            Terms(width, self.elementwise is True, weight, self.reduction),
            columns_of(outputs),
        )
        if terms.by_cell:
            cells, masses = 1, None if masses is None else masses.repeat(cells)
        job = Job(errors, None, cells, None, masses, None, width, terms.share(mass))
        return core_loss(outputs, labels, job, partial(terms.of_classes, self.ignore_index))

    def _shaped(self, loss: Tensor, shape: torch.Size) -> Tensor:
        """Undo `_as_rows` on the result."""
        return loss.reshape(shape[:1] + shape[2:]) if self.reduction == "none" else loss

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
        columns, by_cell = columns_of(outputs), self._by_cell()
        width: Number = self.bandwidth
        gain: Number = 1.0
        if isinstance(width, str):
            # Two errors then meet in the kernel that ZEDMLoss would give to their difference.
            unit = math.sqrt(1 if by_cell else columns) / PAIR_WIDENING
            arrays = as_arrays(outputs, targets) if core_can_read(outputs, targets) else None
            width, earned = self._follow_errors(outputs, targets, arrays, False, unit)
            scales = self._scales(outputs, targets, arrays, False, State(width / unit, earned))
            if scales is not None:
                outputs, targets = _stretched(outputs, scales), _stretched(targets, scales)
            # Nothing is earned until there is a width.
            gain = (earned + (earned == 0)) ** (-2 if self.training else 0)
        if isinstance(width, Tensor):
            settings = torch.stack([width, gain])
        else:
            settings = torch.tensor([width, gain], dtype=torch.float64, device="cpu")
        return error_entropy(outputs, targets, settings, by_cell)
