"""Other libraries' exact Gaussian sums, in float64, each at its best setting.

Each takes sources, targets (None for self-sums) and a width, and returns the call to time.
"""

import math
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
    """Cache-sized blocks of one matrix product and an in-place exp, which beats blocked cdist."""
    import torch

    def sums():
        x, y = (torch.from_numpy(rows / width) for rows in (X, X if Y is None else Y))
        left = torch.cat([y, -0.5 * y.square().sum(1, True), torch.ones(len(y), 1)], dim=1)
        right = torch.cat([x, torch.ones(len(x), 1), -0.5 * x.square().sum(1, True)], dim=1).T
        return torch.cat([(block @ right).exp_().sum(1) for block in left.split(128)]).numpy()

    return sums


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
