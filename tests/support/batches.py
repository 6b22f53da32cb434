"""Batches for the PyTorch losses."""

import pytest

torch = pytest.importorskip("torch")


def batches(*shape, dtype=torch.float64, seed=0):
    x, y = torch.randn(
        2, *shape, generator=torch.Generator().manual_seed(seed), dtype=torch.float64
    )
    return tuple(half.to(dtype, copy=True).requires_grad_() for half in (x, 0.5 * x + y))


def with_gradients(loss, x, y):
    value = loss(x, y)
    return value, *torch.autograd.grad(value, (x, y))
