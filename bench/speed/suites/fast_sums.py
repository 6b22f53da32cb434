"""The near-linear path, with default arguments."""

from functools import partial

import numpy as np

import itlkit as itl
from bench.speed.selection_peers import kernelsmooth, peers_for
from itlkit.bench import Case


def draw(family, shape):
    rng = np.random.default_rng(0)
    if family == "bimodal":
        return rng.normal(size=shape) * 0.4 + rng.choice([-2.0, 2.0], size=shape)
    return rng.normal(size=shape) if family == "normal" else rng.standard_cauchy(size=shape)


def beside_sort(family, n, d, sorts):
    X = draw(family, (n, d))
    column = X[:, 0].copy()
    return Case(
        f"selection, {family}, n={n:.0e}, d={d}, in {sorts} sorts",
        partial(itl.select_bandwidth, X),
        {"np.sort": lambda: partial(np.sort, column)},
        1 / sorts,
        lambda values: f"{values['itlkit'].n_iter} passes",
    )


def beside_exact_path(d, target, n=10**6, share=20):
    """The exact path is timed on a twentieth of the rows, which is a 400th of the pairs."""
    X = draw("normal", (n, d))
    call = partial(itl.kernel_sum, bandwidth=itl.select_bandwidth(X).bandwidth)
    exact = partial(call, X[: n // share], method="exact")
    name = f"self-sums, n={n:.0e}, d={d}"
    return Case(name, partial(call, X), {"exact path": lambda: exact}, target, peer_share=share**-2)


def beside_scikit_learn(d, n=10**5, share=50):
    """Its time is that of its queries, so it is timed on a fiftieth of them, less its fit.

    Leaves of 400 rows make it a quarter faster than its default does.
    """
    from sklearn.neighbors import KernelDensity

    X, width = draw("normal", (n, d)), 0.1 * d
    theirs = partial(
        KernelDensity(bandwidth=width, rtol=1e-8, leaf_size=400).fit(X).score_samples,
        X[: n // share],
    )
    return Case(
        f"KernelDensity fit and score, n={n:.0e}, d={d}",
        lambda: itl.KernelDensity(width).fit(X).score_samples(X),
        {"scikit-learn": lambda: theirs},
        100,
        peer_share=1 / share,
    )


def beside_fft(n=10**6, width=0.06):
    X = draw("normal", (n, 1))
    grid = np.linspace(X.min() - 0.3, X.max() + 0.3, 1024)

    def fftkde():
        from KDEpy import FFTKDE

        return lambda: FFTKDE(bw=width).fit(X).evaluate(grid)

    def errors(values):
        exact = itl.kernel_sum(X, grid, bandwidth=width, method="exact")
        exact /= n * width * np.sqrt(2 * np.pi)
        return "; ".join(
            f"{name} errs by {np.max(abs(found - exact)) / exact.max():.0e} of the peak, "
            f"{np.max(abs(found / exact - 1)):.0e} relative"
            for name, found in values.items()
        )

    def ours():
        return np.exp(itl.KernelDensity(width).fit(X).score_samples(grid[:, None]))

    return Case(f"n={n:.0e} onto 1024 grid points", ours, {"FFTKDE": fftkde}, 1 / 3, errors)


def auto_cases():
    for d in (1, 2, 3, 6):
        for n in (300, 3000, 30_000):
            for width in (0.003, 0.1, 1.0):
                call = partial(itl.kernel_sum, draw("normal", (n, d)), bandwidth=width)
                forced = {name: partial(partial, call, method=name) for name in ("exact", "fast")}
                yield Case(f"auto, n={n}, d={d}, width {width}", call, forced, 1 / 1.3)


def cases():
    for n in (10**6, 10**7):
        for family, sorts in (("normal", 8), ("bimodal", 8), ("Cauchy", 20)):
            yield beside_sort(family, n, 1, sorts)
    yield beside_sort("normal", 10**6, 2, 300)
    X = draw("normal", (5000, 1))
    ours = partial(itl.select_bandwidth, X)
    yield Case("selection, n=5000, d=1", ours, peers_for(X, kernelsmooth), 200)
    yield beside_exact_path(2, 200)
    yield beside_exact_path(3, 10)
    yield beside_scikit_learn(1)
    yield beside_scikit_learn(2)
    yield beside_fft()
    yield from auto_cases()
