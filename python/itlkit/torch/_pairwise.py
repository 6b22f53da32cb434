"""Chooses who sums the pairs of a batch: the core, or PyTorch."""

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


def like(values: Array, model: Tensor) -> Tensor:
    """Return an array as a tensor of the model's dtype and device."""
    tensor = torch.from_numpy(values) if isinstance(values, np.ndarray) else values
    return tensor.to(model.device, model.dtype)
