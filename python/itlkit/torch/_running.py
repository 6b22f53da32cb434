"""Keeps a loss's running width through devices, compilers, checkpoints, ranks and saved files."""

import math
from collections import deque
from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn

from .._base.validation import as_flag, as_number, fixed_width, is_auto
from ._modes import is_inference, is_recomputing, is_recording, is_tracing, is_transforming
from ._reading import ClassReading, Number, read_in_core, read_in_torch
from ._scales import scales_in_core, scales_in_torch
from ._tensors import Arrays, as_array, columns_of
from ._width_rule import FLOATS, TENSORS, State, after_classes, after_errors

_BUFFERS = ("running_bandwidth", "earned")
_REMEMBERED_CALLS = 256


def _store(state: State, buffers: State) -> None:
    # Without the view, PyTorch 2.13 compiles away a copy into a float64 tensor of no dimensions.
    buffers.width.view(1).copy_(state.width)
    buffers.earned.view(1).copy_(state.earned)


def _agreed(state: Tensor) -> Tensor:
    """Return the mean of the states of those ranks that have a width."""
    started = state[0] > 0
    sums = torch.stack([state[0].log(), state[1], torch.ones_like(state[1])]).where(started, 0)
    sums = sums.double() if sums.is_cpu else sums  # Another rank's state may come from the core.
    dist.all_reduce(sums)
    mean = torch.stack([(sums[0] / sums[2]).exp(), sums[1] / sums[2]])
    return mean.to(state.dtype).where(sums[2] > 0, state)


def _settle(state: Tensor, sync: bool) -> Tensor:
    if is_recomputing():
        raise RuntimeError(
            "a compiled loss cannot find its automatic width again under activation "
            "checkpointing: call the loss outside the checkpoint, or give it a bandwidth"
        )
    return _agreed(state) if sync else state.clone()


# The part of a step that a compiled graph has to decide each time it runs.
torch.library.define("itlkit::settle_width", "(Tensor state, bool sync) -> Tensor")
torch.library.impl("itlkit::settle_width", "default", _settle)
torch.library.register_fake("itlkit::settle_width", lambda state, sync: torch.empty_like(state))


class ErrorLoss(nn.Module):
    """Holds a fixed width, or a running one."""

    running_bandwidth: Tensor
    earned: Tensor

    def __init__(
        self, bandwidth: float | str, elementwise: bool | str, momentum: float, sync: bool
    ) -> None:
        super().__init__()
        self.bandwidth = fixed_width(bandwidth) or "auto"
        if isinstance(elementwise, str) and elementwise != "auto":
            raise ValueError(f"elementwise must be 'auto', True or False; got {elementwise!r}")
        self.elementwise = "auto" if is_auto(elementwise) else as_flag(elementwise, "elementwise")
        self.momentum = as_number(momentum, "momentum", high=1.0)
        self.sync = as_flag(sync, "sync")
        for name in _BUFFERS:
            self.register_buffer(name, torch.zeros((), dtype=torch.float64))
        # The total error and the state of recent training calls, the latest first.
        self._calls: deque[tuple[Number, State]] = deque(maxlen=_REMEMBERED_CALLS)

    def reset_parameters(self) -> None:
        """Forget the running width, as is right before the loss trains another network."""
        self.running_bandwidth.zero_()
        self.earned.zero_()

    def extra_repr(self) -> str:
        return f"bandwidth={self.bandwidth!r}"

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_calls"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        fresh = {"elementwise": "auto", "sync": True, "_calls": deque(maxlen=_REMEMBERED_CALLS)}
        super().__setstate__(fresh | state)  # type: ignore[no-untyped-call]
        if "earned" not in self._buffers:
            self.register_buffer("earned", self.running_bandwidth.sign())

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *rest: Any) -> None:
        # A width that was saved without a share had no wide start to leave behind.
        if isinstance(width := state_dict.get(prefix + "running_bandwidth"), Tensor):
            state_dict.setdefault(prefix + "earned", width.sign())
        super()._load_from_state_dict(state_dict, prefix, *rest)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> "ErrorLoss":
        before = [getattr(self, name) for name in _BUFFERS]
        super()._apply(fn, recurse)  # type: ignore[no-untyped-call]
        for name, old in zip(_BUFFERS, before, strict=True):
            if (new := getattr(self, name)) is not old:
                # `half` would make the width overflow, and `to_empty` would leave garbage.
                kept = torch.zeros_like(new, dtype=torch.promote_types(new.dtype, torch.float32))
                setattr(self, name, kept if old.is_meta else kept.copy_(old))
        return self

    def _by_cell(self) -> bool:
        """Say whether each cell of real targets is weighed alone."""
        automatic = isinstance(self.elementwise, str)
        return isinstance(self.bandwidth, str) if automatic else bool(self.elementwise)

    def _dtype_on(self, device: torch.device) -> torch.dtype:
        return torch.float32 if device.type == "mps" else self.running_bandwidth.dtype

    def _state(self, batch: Tensor) -> State:
        """Return the buffers, on the batch's device."""
        width, earned = self.running_bandwidth, self.earned
        if is_tracing():
            raise RuntimeError(
                "torch.jit.trace cannot record an automatic width: give the loss a bandwidth, "
                "or use torch.compile"
            )
        if width.device != batch.device:
            if width.is_meta:
                raise ValueError("the loss is on the meta device: call to_empty(device=...) on it")
            dtype = self._dtype_on(batch.device)
            width, earned = (
                t.to(batch.device, dtype, non_blocking=t.is_cpu) for t in (width, earned)
            )
            # The state moves in with the batches, so that it never has to be copied back.
            if self.training and not batch.is_meta and not is_inference():
                self.running_bandwidth, self.earned = width, earned
        return State(width, earned)

    def _follow_errors(
        self,
        outputs: Tensor,
        targets: Tensor,
        arrays: Arrays | None,
        sees_offset: bool,
        unit: float,
        weight: Tensor | None = None,
    ) -> State:
        """Return the state for a batch of real targets: in floats, if its `arrays` are given."""
        if arrays is None:
            old = home = self._state(outputs)
            reach = torch.where(
                old.width > 0, old.width if unit == 1 else old.width / unit, math.inf
            )
            how, batch = TENSORS, read_in_torch(outputs, targets, reach, sees_offset, weight)
        else:
            old, home = self._floats(outputs)
            if old.width and not self.training:
                return old
            weights = None if weight is None else as_array(weight)
            how = FLOATS
            batch = read_in_core(arrays, old.width / unit or math.inf, sees_offset, weights)
        columns = columns_of(outputs)
        shape = outputs.numel() // columns, columns
        new = after_errors(old, batch, shape, sees_offset, unit, self.momentum, how)
        return self._advance(old, new, batch.total, home)

    def _scales(
        self,
        outputs: Tensor,
        targets: Tensor,
        arrays: Arrays | None,
        sees_offset: bool,
        state: State,
    ) -> Tensor | None:
        """Return each output's share of the running width, or None if all have the whole.

        In `eval` mode no width depends on the batch.
        """
        if columns_of(outputs) == 1 or not (self.training and self._by_cell()):
            return None
        if arrays is None:
            return scales_in_torch(outputs, targets, *state, sees_offset)
        scales = scales_in_core(arrays, *state, sees_offset)
        return None if scales is None else torch.from_numpy(scales)

    def _follow_classes(self, outputs: Tensor, batch: ClassReading) -> State:
        """Return the state for a batch of class indices, in the type of its reading."""
        if isinstance(batch.total, float):
            how, (old, home) = FLOATS, self._floats(outputs)
        else:
            old = home = self._state(outputs)
            how = TENSORS
        new = after_classes(old, batch, columns_of(outputs), self.momentum, how)
        return self._advance(old, new, batch.total, home)

    def _floats(self, batch: Tensor) -> tuple[State, State]:
        """Return the buffers' values, and NumPy's views of them, for a batch on the CPU."""
        # Looking them up as attributes would show in a small batch's time.
        width, earned = self._buffers["running_bandwidth"], self._buffers["earned"]
        if width is None or earned is None or not width.is_cpu:
            width, earned = self._state(batch)
        views = State(width.numpy(), earned.numpy())
        values = State(views.width.item(), views.earned.item())
        if not (0 <= values.width < math.inf and 0 <= values.earned <= 1):
            raise ValueError(f"the running width is damaged: it is {values}")
        return values, views

    def _advance(self, old: State, new: State, total: Number, home: State) -> State:
        """Return the state to use for the batch that has this total error and leads to `new`.

        A training batch leaves it in `home`.
        """
        in_floats = isinstance(total, float)
        where = (FLOATS if in_floats else TENSORS).where
        sync = self.sync and dist.is_available() and dist.is_initialized()
        # Ranks need not validate in step, and a rank that waited for the others would hang.
        if not self.training or (sync and not is_recording()):
            started = old.width > 0
            new = State(
                where(started, old.width, new.width), where(started, old.earned, new.earned)
            )
        elif not in_floats and torch.compiler.is_compiling():
            new = State(*torch.ops.itlkit.settle_width(torch.stack(list(new)), sync).unbind())
            _store(new, home)
        elif is_recomputing():
            new = self._recall(total, new)
        elif in_floats:
            if sync:
                new = State(*_agreed(torch.tensor(new, dtype=torch.float64, device="cpu")).tolist())
            home.width[()], home.earned[()] = new
            self._calls.appendleft((total, new))
        elif is_transforming():
            raise RuntimeError(
                "the transforms of torch.func cannot move an automatic width: move it by a "
                "plain call, and call eval() before the transform"
            )
        elif not total.is_meta:
            if sync:
                new = State(*_agreed(torch.stack(new)).unbind())
            _store(new, home)
            self._calls.appendleft((total, new))
        if in_floats and new.width:
            return new
        # Until errors with some spread have been seen, any width will do.
        return State(where(new.width > 0, new.width, 1.0), new.earned)

    def _recall(self, total: Number, otherwise: State) -> State:
        """Return the state of the recent call whose total error is nearest to this one."""
        device = getattr(total, "device", None)
        calls = [call for call in self._calls if getattr(call[0], "device", None) == device]
        if not calls:
            return otherwise
        if device is None:
            return min(calls, key=lambda call: (math.isnan(call[0]), abs(call[0] - total)))[1]
        totals = torch.stack([call[0] for call in calls])
        nearest = (totals - total).abs().nan_to_num(math.inf).argmin(0, keepdim=True)
        fields = zip(*(call[1] for call in calls), strict=True)
        return State(*(torch.stack(field).index_select(0, nearest)[0] for field in fields))
