"""Which of PyTorch's modes is on. Every call of a private function of PyTorch stands here.

PyTorch has no public form of these questions. Its own checkpoints and transforms ask them in the
same way, from 2.4 to 2.13.
"""

import torch
from torch.autograd import forward_ad


def is_recomputing() -> bool:
    """A forward pass within a backward pass is activation checkpointing's second one."""
    return not torch.compiler.is_compiling() and torch._C._current_graph_task_id() != -1


def is_recording() -> bool:
    """Say whether a backward pass can follow. A reentrant checkpoint turns off both modes."""
    if torch.is_grad_enabled() or torch.compiler.is_compiling():
        return torch.is_grad_enabled()
    return not (torch._C._is_fwd_grad_enabled() or torch.is_inference_mode_enabled())


def is_inference() -> bool:
    return not torch.compiler.is_compiling() and torch.is_inference_mode_enabled()


def is_tracing() -> bool:
    return not torch.compiler.is_compiling() and torch.jit.is_tracing()  # type: ignore[attr-defined, no-untyped-call]


def is_transforming() -> bool:
    """Say whether a transform of `torch.func` is running."""
    return not torch.compiler.is_compiling() and torch._C._are_functorch_transforms_active()


def is_watched() -> bool:
    """Say whether anything but autograd's backward mode has to see the operations on tensors."""
    return (
        torch.compiler.is_compiling()
        or is_tracing()
        or is_transforming()
        or forward_ad._current_level >= 0
    )


def has_tangent(values: torch.Tensor) -> bool:
    """Say whether forward-mode differentiation is following this tensor."""
    return forward_ad._current_level >= 0 and forward_ad.unpack_dual(values).tangent is not None  # type: ignore[no-untyped-call]
