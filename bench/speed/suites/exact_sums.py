"""Sums over every pair, beside the peers, the NumPy reference and one thread."""

from functools import partial

import numpy as np

import itlkit as itl
from bench.speed.sum_peers import all_peers, pytorch
from itlkit.bench import Case
from itlkit.bench.pair_sums import beside_reference


def agreement(values):
    worst = max(np.max(np.abs(sums / values["itlkit"] - 1)) for sums in values.values())
    return f"agree to {worst:.0e}"


def peer_cases(rng):
    for d, target in ((1, 8), (2, 8), (3, 8), (16, 4), (128, 2)):
        X, Y = rng.normal(size=(2, 10_000, d))
        width = 0.3 * d**0.5
        for kind, targets, ratio in (("self", None, target), ("cross", Y, target / 2)):
            ours = partial(itl.kernel_sum, X, targets, bandwidth=width, method="exact")
            name = f"exact {kind} sums, n=10000, d={d}"
            yield Case(name, ours, all_peers(X, targets, width), ratio, agreement)


def precision_cases(rng):
    """Beside PyTorch alone, which is the fastest peer from 3 columns on."""
    for d, double, single in ((4, 2.5, 2), (16, 2.5, 2), (64, 1, 1.4), (128, 1, 1.4), (768, 1, 1)):
        both = rng.normal(size=(2, 9000 if d < 768 else 4000, d))
        for dtype, rtol, target in (("float64", 1e-10, double), ("float32", 1e-4, single)):
            (X, Y), width = both.astype(dtype), 0.3 * d**0.5
            for kind, targets, ratio in (("cross", Y, target), ("self", None, 2 * target)):
                ours = partial(itl.kernel_sum, X, targets, bandwidth=width, rtol=rtol)
                peers = {"PyTorch": partial(pytorch, X, targets, width)}
                name = f"{dtype} {kind} sums at rtol={rtol}, n={len(X)}, d={d}"
                yield Case(name, ours, peers, ratio, agreement)


def bare_product(X, Y):
    import torch

    x, y, out = (
        torch.from_numpy(X),
        torch.from_numpy(Y),
        torch.empty(500, len(X), dtype=torch.float64),
    )
    return lambda: [torch.mm(block, x.T, out=out) for block in y.split(len(out))]


def hardware_cases(rng):
    """Beside the matrix product alone, which no sum over every pair can do without."""
    for n, d in ((9000, 64), (9000, 128), (4000, 768)):
        X, Y = rng.normal(size=(2, n, d))
        ours = partial(itl.kernel_sum, X, Y, bandwidth=0.3 * d**0.5)
        peers = {"torch.mm": partial(bare_product, X, Y)}
        yield Case(f"cross sums beside their product, n={n}, d={d}", ours, peers, 0.8)


def thread_cases(rng):
    for n, d in ((10, 1), (100, 1), (400, 1), (1000, 3), (5000, 1), (5000, 16), (20_000, 3)):
        call = partial(itl.kernel_sum, rng.normal(size=(n, d)), bandwidth=1.0, method="exact")
        one = partial(call, n_threads=1)
        name, target = f"two threads, n={n}, d={d}", 1.8 if n >= 5000 else None
        yield Case(name, partial(call, n_threads=2), {"one thread": lambda one=one: one}, target)


def untuned_cases(rng):
    for n, d in ((10, 1), (10, 200), (700, 7), (1500, 200)):
        X = rng.standard_t(2, size=(2 * n, d)).astype(np.float32)[::2]
        weights, size = rng.random(n), f"float32, strided, n={n}, d={d}"
        yield beside_reference(f"kernel_sum, {size}", itl.kernel_sum, X, bandwidth=2)
        yield beside_reference(
            f"log sums, {size}", itl.kernel_sum, X, X + 1, bandwidth=0.1, log=True, weights=weights
        )
        for function in (itl.loo_log_likelihood, itl.loo_gradient):
            yield beside_reference(f"{function.__name__}, {size}", function, X, np.full(d, 2.0))
    for n, d in ((10, 2), (2000, 4), (400, 60)):
        X, name = rng.standard_t(5, size=(n, d)), f"fixed_point_step for a matrix, n={n}, d={d}"
        yield beside_reference(name, itl.fixed_point_step, X, np.eye(d) + 0.1)
    X, weights = rng.normal(size=(3000, 2)), rng.normal(size=(3000, 64))
    name = "kernel_sum, 64 weight columns, n=3000, d=2"
    yield beside_reference(name, itl.kernel_sum, X, bandwidth=0.3, weights=weights)


def cases():
    rng = np.random.default_rng(0)
    yield from peer_cases(rng)
    yield from precision_cases(rng)
    yield from hardware_cases(rng)
    for n, target in ((200, 10), (2000, 20), (20_000, 20)):
        X, name = rng.normal(size=n), f"one exact fixed_point_step, n={n}"
        yield beside_reference(name, itl.fixed_point_step, X, 0.3, method="exact", target=target)
    yield from thread_cases(rng)
    yield from untuned_cases(rng)
