"""Other libraries' exact Gaussian sums, each at its best setting.

Each takes sources, targets (None for self-sums) and a width, and returns the call to time.
"""

import math
import timeit
from functools import cache, partial

import numpy as np


def keops(X, Y, width):
    from pykeops.numpy import Genred

    d = X.shape[1]
    total = Genred(
        "Exp(-SqDist(y, x))",
        [f"y = Vi({d})", f"x = Vj({d})"],
        "Sum",
        axis=1,
        sum_scheme="direct_sum",
    )
    scale = math.sqrt(0.5) / width
    targets = X if Y is None else Y
    return lambda: total(targets * scale, X * scale, backend="CPU")[:, 0]


@cache
def _numba_loop(d):
    import numba

    @numba.njit(parallel=True, fastmath=True)
    def loop(X, Y):
        sums = np.empty(len(Y))
        for i in numba.prange(len(Y)):
            total = 0.0
            for j in range(len(X)):
                square = 0.0
                for a in range(d):  # A compile-time constant, so the loop is unrolled.
                    square += (Y[i, a] - X[j, a]) ** 2
                total += math.exp(-square)
            sums[i] = total
        return sums

    return loop


def numba(X, Y, width):
    loop, scale = _numba_loop(X.shape[1]), math.sqrt(0.5) / width
    return lambda: loop(X * scale, (X if Y is None else Y) * scale)


def pytorch(X, Y, width):
    """One matrix product and one exp_ a block, in the data's precision, at the best block size."""
    import torch

    def sums(size):
        x, y = (torch.from_numpy(rows / width) for rows in (X, X if Y is None else Y))
        left = torch.cat([y, -0.5 * y.square().sum(1, True)], dim=1)
        right = torch.cat([x.T, torch.ones(1, len(x), dtype=x.dtype)])
        norms, out = -0.5 * x.square().sum(1), x.new_empty(size, len(x))
        return torch.cat(
            [
                torch.addmm(norms, block, right, out=out[: len(block)]).exp_().sum(1)
                for block in left.split(size)
            ]
        ).numpy()

    calls = [partial(sums, size) for size in (16, 32, 64, 128, 256, 512)]
    return min(calls, key=lambda call: min(timeit.repeat(call, number=1, repeat=2)))


def kern_kde(X, Y, width):
    import kern

    n, d = X.shape
    model = (kern.KernelDensity if d == 1 else kern.MultivariateKernelDensity)(width)
    model.fit(X[:, 0] if d == 1 else X)
    volume = (width * math.sqrt(2 * math.pi)) ** d
    if Y is None:  # Its own path for self-sums, which leaves each row out.
        return lambda: model.self_density() * (volume * (n - 1)) + 1
    return lambda: model.evaluate(Y[:, 0] if d == 1 else Y) * (volume * n)


def scipy(X, Y, width):
    from scipy.spatial.distance import cdist

    def sums():
        targets = X if Y is None else Y
        blocks = np.array_split(targets, max(len(targets) // 16, 1))
        squares = (cdist(block, X, "sqeuclidean") for block in blocks)
        return np.concatenate([np.exp(block * (-0.5 / width**2)).sum(1) for block in squares])

    return sums


def all_peers(X, Y, width):
    peers = {
        "KeOps": keops,
        "Numba": numba,
        "PyTorch": pytorch,
        "kern-kde": kern_kde,
        "SciPy": scipy,
    }
    return {name: partial(peer, X, Y, width) for name, peer in peers.items()}
