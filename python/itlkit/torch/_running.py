"""Keeps a loss's running state through devices, compilers, checkpoints, ranks and saved files."""

import math
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import torch.distributed as dist
from torch import Tensor, nn

from .._base.validation import as_flag, as_number, fixed_width, is_auto
from . import _rule
from ._modes import is_inference, is_recomputing, is_recording, is_tracing, is_transforming
from ._tensors import moved

_BUFFERS = ("running_bandwidth", "earned")
_REMEMBERED_CALLS = 256


class Step(NamedTuple):
    """One call at the automatic width."""

    state: Tensor  # The running width and `earned`, before the call.
    trains: bool = False
    total: Any = None  # The sum of the errors, by which a checkpoint finds a training call again.


def _agreed(state: Tensor) -> Tensor:
    """Return the mean of the states of those ranks that have a width."""
    width, earned = state
    sums = torch.stack([width.log(), earned, torch.ones_like(earned)]).where(width > 0, 0)
    dist.all_reduce(sums)
    mean = torch.stack([(sums[0] / sums[2]).exp(), sums[1] / sums[2]])
    return mean.where(sums[2] > 0, state)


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
        self._steps: deque[Step] = deque(maxlen=_REMEMBERED_CALLS)  # The latest first.

    def reset_parameters(self) -> None:
        """Forget the running state, as is right before the loss trains another network."""
        self.running_bandwidth.zero_()
        self.earned.zero_()

    def extra_repr(self) -> str:
        return f"bandwidth={self.bandwidth!r}"

    def __getstate__(self) -> dict[str, Any]:
        state: dict[str, Any] = super().__getstate__()  # type: ignore[no-untyped-call]
        del state["_steps"]
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        fresh = {"elementwise": "auto", "sync": True, "_steps": deque(maxlen=_REMEMBERED_CALLS)}
        super().__setstate__(fresh | state)  # type: ignore[no-untyped-call]
        if "earned" not in self._buffers:
            self.register_buffer("earned", self.running_bandwidth.sign())

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *rest: Any) -> None:
        # Version 0.1.0 saved the width alone, and had no wide start to leave behind.
        if isinstance(width := state_dict.get(prefix + "running_bandwidth"), Tensor):
            saved = torch.stack([width, state_dict.setdefault(prefix + "earned", width.sign())])
            if not saved.is_meta and not ((saved >= 0) & saved.isfinite()).all():
                raise ValueError(f"the loss's saved state is damaged: it is {saved.tolist()}")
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

    def _state(self, device: torch.device) -> Tensor:
        """Return a copy of the buffers, on this device and in at least float32."""
        state = torch.stack([self.running_bandwidth, self.earned])
        if state.device == device and state.dtype in (torch.float32, torch.float64):
            return state
        if state.is_meta:
            raise ValueError("the loss is on the meta device: call to_empty(device=...) on it")
        # FSDP and `assign=True` can leave half precision, in which small steps would be lost.
        double = state.dtype == torch.float64 and device.type != "mps"
        state = moved(state, device, torch.float64 if double else torch.float32)
        if self.training and not state.is_meta and not is_inference():
            self.running_bandwidth, self.earned = (value.clone() for value in state)
        return state

    def _begin(self, errors: Tensor) -> Step:
        """Start a call at the automatic width."""
        if is_tracing():
            raise RuntimeError(
                "torch.jit.trace cannot record an automatic width: give the loss a bandwidth, "
                "or use torch.compile"
            )
        state = self._state(errors.device)
        if not (self.training and is_recording()):
            return Step(state)
        if is_transforming():
            raise RuntimeError(
                "the transforms of torch.func cannot move an automatic width: move it by a "
                "plain call, and call eval() before the transform"
            )
        if torch.compiler.is_compiling():  # A recomputation would read buffers that have moved.
            state = torch.ops.itlkit.settle_width(state, False)
        step = Step(state, True, errors.sum(dtype=state.dtype))
        return self._recalled(step) if is_recomputing() else step

    def _recalled(self, step: Step) -> Step:
        """Return the recent training call whose total error is nearest to this one's."""
        steps = [other for other in self._steps if other.state.device == step.state.device]
        if not steps:
            return step
        states, totals = (
            torch.stack([s.state for s in steps]),
            torch.stack([s.total for s in steps]),
        )
        nearest = (totals - step.total).abs().nan_to_num(math.inf).argmin(0, keepdim=True)
        return Step(states.index_select(0, nearest)[0], True, step.total)

    def _width(self, step: Step, wanted: Tensor) -> Tensor:
        """Return the running width for a batch that calls for `wanted`."""
        return _rule.followed(step.state[0], wanted, self.momentum if step.trains else 0)

    def _end(self, step: Step, width: Tensor, earned: Tensor) -> None:
        """Keep the state that a training call leads to, as far as it is finite."""
        if not step.trains or width.is_meta or is_recomputing():
            return
        state = torch.stack([width, earned])
        # A batch that is not finite has no finite total. One without errors has no lean.
        state = state.where(state + step.total.abs() < math.inf, step.state)
        compiling = torch.compiler.is_compiling()
        if self.sync and dist.is_available() and dist.is_initialized():
            state = torch.ops.itlkit.settle_width(state, True) if compiling else _agreed(state)
        if not compiling:
            self._steps.appendleft(step)
        # Without the view, PyTorch 2.13 compiles away a copy into a float64 scalar.
        self.running_bandwidth.view(1).copy_(state[0])
        self.earned.view(1).copy_(state[1])

    def _widths(
        self, step: Step, errors: Tensor, targets: Tensor, unit: float = 1.0
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return the running width, each kernel's, and the openness, for real targets.

        The widths are `unit` times those of the Z-EDM loss.
        """
        rows, columns = errors.shape
        openness = (1 - step.state[1]).abs()
        wanted, spreads = _rule.wanted_widths(errors, targets, openness)
        unit *= 1 if self._by_cell() else math.sqrt(columns)
        wanted = wanted if unit == 1 else unit * wanted
        widths = width = self._width(step, wanted.amax() if columns > 1 else wanted[0])
        if columns > 1 and step.trains and self._by_cell():
            widths = _rule.own_widths(width, wanted, spreads, rows)
        return width, widths.clamp_min(torch.finfo(errors.dtype).tiny), openness
