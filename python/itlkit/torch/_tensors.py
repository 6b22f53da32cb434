"""Checks on the tensors that users pass."""

from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from .._base.validation import FloatArray
from ._modes import is_watched

Cells = NDArray[Any]  # Contiguous, in a tensor's own dtype.
Arrays = tuple[Cells, Cells]

_ORDINARY = (Tensor, torch.nn.Parameter)


def check_real(values: object, name: str) -> None:
    """Refuse anything but a dense tensor of real numbers."""
    if not isinstance(values, Tensor):
        raise TypeError(f"{name} must be a torch.Tensor; got {type(values).__name__}")
    if values.is_complex():
        raise ValueError(f"Complex data not supported: {name} must hold real numbers")
    if values.layout != torch.strided:
        raise TypeError(f"{name} must be dense; got layout {values.layout}")
    if values.numel() == 0:
        raise ValueError(f"{name} needs at least one row and column; got {tuple(values.shape)}")


def common_dtype(first: Tensor, second: Tensor, names: str) -> torch.dtype:
    """Return a dtype for both that is at least float32, as under autocast."""
    if first.device != second.device:
        raise ValueError(f"{names} must be on one device; got {first.device} and {second.device}")
    return torch.float64 if torch.float64 in (first.dtype, second.dtype) else torch.float32


def promoted(first: Tensor, second: Tensor, names: str) -> tuple[Tensor, Tensor]:
    """Return both in their common dtype."""
    dtype = common_dtype(first, second, names)
    if first.dtype == dtype == second.dtype:
        return first, second
    return first.to(dtype), second.to(dtype)


def columns_of(outputs: Tensor) -> int:
    """Return the number of outputs that each sample has."""
    return outputs.shape[1] if outputs.ndim > 1 else 1


def on_host(values: Tensor) -> FloatArray:
    """Return the values as float64, outside the graph."""
    return values.numpy(force=True).astype(float, copy=False)


def as_array(values: Tensor) -> Cells:
    """Return the values of a CPU tensor."""
    # Each call on a tensor shows in a small batch's time.
    plain = values.contiguous()
    return plain.numpy(force=True) if plain.requires_grad or plain.is_neg() else plain.numpy()


def as_arrays(first: Tensor, second: Tensor) -> Arrays:
    """Return the values of two CPU tensors."""
    return as_array(first), as_array(second)


def core_can_read(first: Tensor, second: Tensor) -> bool:
    """Say whether both are ordinary CPU tensors, with nothing recording the operations on them."""
    return (
        not is_watched() and first.is_cpu and type(first) in _ORDINARY and type(second) in _ORDINARY
    )
