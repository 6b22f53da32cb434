"""Pair sums in PyTorch operations, for devices that the core cannot reach."""

import torch
from torch import Tensor

from .._base.validation import FloatArray


class BlockedSums:
    """`PairSums` for tensors, a block of targets at a time, in O(n) memory.

    Differences are taken before any scaling, and no matrix product is used, so neither offsets,
    autocast nor TF32 cost any digits.
    """

    def __init__(self, cells: int = 2**24) -> None:
        self.cells = cells  # In one block's differences.

    def __call__(
        self,
        sources: Tensor,
        width: FloatArray,
        gradient: bool,
        targets: Tensor | None = None,
        weights: Tensor | None = None,
    ) -> Tensor:
        in_logs = targets is not None
        points = (sources if targets is None else targets).T[:, :, None]
        columns = sources.T.contiguous()[:, None, :]
        inverse = sources.new_tensor(1 / width).reshape(-1, 1, 1)
        # Held finite, a difference is silenced by its kernel value of 0.
        limit = torch.finfo(sources.dtype).max ** 0.5 / (2 * len(columns))
        masses = [None] if weights is None else list(weights.T)
        sums = sources.new_empty(points.shape[1], len(masses), 1 + gradient * len(columns))
        step = max(1, self.cells // sources.numel())
        for begin in range(0, len(sums), step):
            block = sums[begin : begin + step]
            z = (points[:, begin : begin + step] - columns).mul_(inverse).clamp_(-limit, limit)
            exponents = (z * z).sum(0).mul_(-0.5)
            shift = exponents.amax(1) if in_logs else None
            kernel = (exponents if shift is None else exponents.sub_(shift[:, None])).exp_()
            for k, mass in enumerate(masses):
                terms = kernel if mass is None else kernel * mass
                block[:, k, 0] = terms.sum(1)
                if gradient:
                    block[:, k, 1:] = -((z * terms).sum(2) * inverse[:, 0]).T
                if shift is not None:
                    block[:, k, 1:] /= block[:, k, :1].clone()
                    logs = block[:, k, 0].log() + shift
                    block[:, k, 0] = logs.masked_fill_(shift < -0.49 * limit**2, -torch.inf)
        return sums

    def beside(self, *parts: Tensor) -> Tensor:
        return torch.cat(parts, dim=1)
