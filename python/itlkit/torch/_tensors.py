"""Checks and conversions of the tensors that users pass."""

from typing import Any

import torch
from torch import Tensor

from .._base.validation import FloatArray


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


def as_rows(values: Tensor) -> Tensor:
    """Return a matrix with a row for each sample, whose outputs lie along dimension 1."""
    if values.ndim == 2:
        return values
    return values.movedim(1, -1).flatten(0, -2) if values.ndim > 2 else values.reshape(-1, 1)


def as_setting(value: Any) -> Tensor:
    """Return a number as a tensor on the host, so that a compiler need not fix its value."""
    one = torch.ones((), dtype=torch.float64, device="cpu")
    return one * (value if isinstance(value, float) else torch.as_tensor(value, device="cpu"))


def moved(values: Tensor, device: torch.device, dtype: torch.dtype) -> Tensor:
    """Return small settings where a batch is, without waiting for a CUDA device."""
    # MPS has no float64 to cast from, and may read a source after it has been freed.
    return values.to(dtype).to(device, non_blocking=device.type == "cuda")


def on_host(values: Tensor) -> FloatArray:
    """Return the values as float64, outside the graph."""
    return values.numpy(force=True).astype(float, copy=False)
