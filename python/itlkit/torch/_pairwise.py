"""The bridge between autograd and the quadratic measures, which find their own gradients."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._base.options import Options
from .._base.validation import FloatArray
from .._measures.quadratic import Array, EngineSums, PairSums
from ._blocked import BlockedSums

_FLOAT32_RTOL = 1e-7


def uses_core(values: Tensor) -> bool:
    """Say whether the C++ core sums this tensor's pairs."""
    return values.is_cpu


def sums_for(values: Tensor) -> PairSums:
    """Return the routine that suits a tensor's device and precision."""
    if not uses_core(values):
        return BlockedSums()
    options = Options(threads=torch.get_num_threads())
    single = values.dtype == torch.float32
    return EngineSums(options._replace(rtol=_FLOAT32_RTOL) if single else options)


def operand(values: Tensor, host: FloatArray) -> Array:
    """Return the values in the shape of their copy on the host, as `sums_for` takes them."""
    return host if uses_core(values) else values.detach().reshape(host.shape)


def wants_gradient(values: Tensor) -> bool:
    return values.requires_grad and torch.is_grad_enabled()


def like(values: Array, model: Tensor) -> Tensor:
    """Return an array as a tensor of the model's dtype and device."""
    tensor = torch.from_numpy(values) if isinstance(values, np.ndarray) else values
    return tensor.to(model.device, model.dtype)


class _Evaluated(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, found: tuple[float, list[Array | None]], *inputs: Tensor) -> Tensor:
        value, gradients = found
        pairs = zip(gradients, inputs, strict=True)
        ctx.save_for_backward(*(g if g is None else like(g.reshape(x.shape), x) for g, x in pairs))
        return inputs[0].new_full((), value)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise RuntimeError("the pairwise losses have no second derivative (create_graph=True)")
        return None, *(g if g is None else g * upstream for g in ctx.saved_tensors)


def attach(value: float, gradients: list[Array | None], *inputs: Tensor) -> Tensor:
    """Return a scalar tensor that has these gradients in these inputs."""
    largest = torch.finfo(inputs[0].dtype).max
    sizes = [abs(value), *(abs(g).max() for g in gradients if g is not None)]
    if not all(size <= largest for size in sizes):
        raise ValueError(
            f"the loss or its gradient overflows {inputs[0].dtype}: "
            "scale the data and the bandwidth towards 1"
        )
    result: Tensor = _Evaluated.apply((value, gradients), *inputs)  # type: ignore[no-untyped-call]
    return result
