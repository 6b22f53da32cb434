"""Chooses who sums the pairs of a batch: the core, or PyTorch."""

import numpy as np
import torch
from torch import Tensor

from .._base.options import Options
from .._base.validation import FloatArray
from .._measures.quadratic import Array, EngineSums, PairSums
from ._blocked import BlockedSums

# Float32 rounds a squared distance by more, the more columns it has. This bound on the error lets
# the core work in that precision too. The error itself is tens of times smaller.
_FLOAT32_RTOL_PER_COLUMN, _LOOSEST_RTOL = 5e-6, 1e-3


def uses_core(values: Tensor) -> bool:
    """Say whether the C++ core sums this tensor's pairs."""
    return values.is_cpu


def sums_for(values: Tensor, columns: int) -> PairSums:
    """Return the routine that suits a tensor's device and precision."""
    if not uses_core(values):
        return BlockedSums()
    options = Options(threads=torch.get_num_threads())
    if values.dtype == torch.float32:
        options = options._replace(rtol=min(_FLOAT32_RTOL_PER_COLUMN * columns, _LOOSEST_RTOL))
    return EngineSums(options)


def operand(values: Tensor, host: FloatArray) -> Array:
    """Return the values in the shape of their copy on the host, as `sums_for` takes them."""
    return host if uses_core(values) else values.detach().reshape(host.shape)


def like(values: Array, model: Tensor) -> Tensor:
    """Return an array as a tensor of the model's dtype and device."""
    tensor = torch.from_numpy(values) if isinstance(values, np.ndarray) else values
    return tensor.to(model.device, model.dtype)
