"""select_bandwidth beside one sum and the other likelihood selectors."""

from functools import partial

import numpy as np

import itlkit as itl
from bench.speed.selection_peers import kernelsmooth, peers_for, statsmodels
from itlkit.bench import Case


def likelihood_lead(X, values):
    widths = {**values, "itlkit": values["itlkit"].bandwidth}
    scores = {name: itl.loo_log_likelihood(X, np.abs(width)) for name, width in widths.items()}
    ours = scores.pop("itlkit")
    return f"likelihood {ours - max(scores.values(), default=ours):+.0e} above"


def case(n, d, peer, target):
    X = np.random.default_rng([n, d]).normal(size=(n, d))
    ours = partial(itl.select_bandwidth, X, method="exact")
    name = f"exact selection, n={n}, d={d}, {peer.__name__}"
    return Case(name, ours, peers_for(X, peer), target, partial(likelihood_lead, X))


def in_sums(n, d, **options):
    X = np.random.default_rng([n, d]).normal(size=(n, d))
    ours = partial(itl.select_bandwidth, X, **options)
    one_sum = partial(itl.kernel_sum, X, bandwidth=ours().bandwidth)
    name = f"selection, n={n}, d={d}" + "".join(f", {k}={v}" for k, v in options.items())
    return Case(name, ours, {"one self-sum": lambda: one_sum}, 0.1)


def cases():
    for d in (3, 5, 10, 30):
        yield in_sums(20_000, d)
        yield in_sums(20_000, d, tol=0.01)
    yield in_sums(200_000, 3)
    yield in_sums(2000, 30, shape="full")
    for n in (200, 2000, 20_000):
        for d in (1, 2, 3, 5) if n < 20_000 else (1, 3):
            yield case(n, d, kernelsmooth, 5)
    for n, d in ((200, 1), (200, 5), (1000, 3), (5000, 1)):
        yield case(n, d, statsmodels, 100)
