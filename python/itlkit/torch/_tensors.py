"""Checks on the tensors that users pass."""

import torch
from torch import Tensor

from .._base.validation import FloatArray, check_finite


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


def promoted(first: Tensor, second: Tensor, names: str) -> tuple[Tensor, Tensor]:
    """Return both in their common dtype, which is at least float32, as under autocast."""
    if first.device != second.device:
        raise ValueError(f"{names} must be on one device; got {first.device} and {second.device}")
    dtype = torch.float64 if torch.float64 in (first.dtype, second.dtype) else torch.float32
    if first.dtype == dtype == second.dtype:
        return first, second
    return first.to(dtype), second.to(dtype)


def on_host(values: Tensor) -> FloatArray:
    """Return the values as float64, outside the graph."""
    return values.numpy(force=True).astype(float, copy=False)


def explain_non_finite(**tensors: Tensor) -> None:
    """Raise an error that gives the first row with a missing or infinite value, if any has one."""
    for name, values in tensors.items():
        check_finite(on_host(values.detach().cpu().double()), name)
