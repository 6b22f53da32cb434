"""KernelDensity beside SciPy and scikit-learn, and the cost of the selector's guards."""

from functools import partial

import numpy as np

import itlkit as itl
from itlkit.bench import Case


def scipy_scores(rows, queries, weights=None):
    from scipy.stats import gaussian_kde

    rows, queries = np.asarray(rows), np.asarray(queries)
    return partial(gaussian_kde(rows.T, weights=weights).logpdf, queries.T)


def sklearn_scores(rows, queries, width, weights=None):
    from sklearn.neighbors import KernelDensity

    fitted = KernelDensity(bandwidth=width).fit(rows, sample_weight=weights)
    return partial(fitted.score_samples, queries)


def scoring(name, rows, queries, target, weights=None, method="auto"):
    width = len(rows) ** (-1 / (rows.shape[1] + 4))
    ours = itl.KernelDensity(width, method=method).fit(rows, sample_weight=weights)
    peers = {
        "SciPy": partial(scipy_scores, rows, queries, weights),
        "scikit-learn": partial(sklearn_scores, rows, queries, width, weights),
    }
    return Case(f"score_samples, {name}", partial(ours.score_samples, queries), peers, target)


def scoring_cases(rng):
    for columns, target in ((1, 10), (2, 10), (3, 10), (16, 5)):
        rows, queries = rng.normal(size=(2, 10_000, columns))
        yield scoring(
            f"exact, 10,000 by 10,000, d={columns}", rows, queries, target, method="exact"
        )
    for count, columns in ((10, 1), (1000, 1), (1000, 3), (10_000, 16), (1_000_000, 1)):
        rows = rng.normal(size=(count, columns))
        yield scoring(f"one query, n={count:,}, d={columns}", rows, rows[:1] + 0.1, 1)
    rows = rng.standard_cauchy((3000, 2))
    yield scoring("Cauchy, weighted", rows, rows, 1, rng.random(3000))
    rows = rng.normal(size=(2000, 400)).astype(np.float32)[:, ::2]
    yield scoring("float32, strided, d=200", rows, rows[:100], 1)


def scipy_method(rows, use):
    from scipy.stats import gaussian_kde

    return partial(use, gaussian_kde(rows))


def sklearn_fit(rows):
    from sklearn.neighbors import KernelDensity

    return lambda: KernelDensity(bandwidth="scott").fit(rows)


def other_methods(rng):
    for count in (10, 100_000):
        x = rng.standard_t(3, count)
        ours, places = itl.KernelDensity("scott").fit(x), np.linspace(-3, 3, 50)
        integrate = partial(
            scipy_method,
            x,
            lambda kde, places=places: [kde.integrate_box_1d(-np.inf, y) for y in places],
        )
        yield Case(
            f"cdf at 50 places, n={count:,}", partial(ours.cdf, places), {"SciPy": integrate}, 1
        )
        resample = partial(scipy_method, x, lambda kde: kde.resample(1000, seed=0))
        yield Case(
            f"sample 1,000, n={count:,}", partial(ours.sample, 1000, 0), {"SciPy": resample}, 1
        )
        rows = rng.normal(size=(count, 3))
        fit = partial(itl.KernelDensity("scott").fit, rows)
        yield Case(
            f"fit by Scott's rule, n={count:,}, d=3",
            fit,
            {"scikit-learn": partial(sklearn_fit, rows)},
            1,
        )


def guard_cases(rng):
    samples = {}
    for count, columns in (
        (10, 1),
        (200, 1),
        (200, 3),
        (5000, 1),
        (5000, 2),
        (5000, 5),
        (10**6, 1),
        (10**5, 2),
    ):
        size = (count, columns)
        samples[f"normal, n={count:,}, d={columns}"] = rng.normal(size=size)
        samples[f"t, n={count:,}, d={columns}"] = rng.standard_t(3, size)
    samples["normal, n=1,000, d=50"] = rng.normal(size=(1000, 50))
    samples["lognormal, n=1,000, d=50"] = rng.lognormal(size=(1000, 50))
    samples["two modes, n=100,000"] = rng.normal(size=10**5) + 5 * rng.integers(2, size=10**5)
    samples["float32, n=1,000,000"] = rng.normal(size=10**6).astype(np.float32)
    samples["to 0.001, n=5,000, d=3"] = rng.normal(size=(5000, 3)).round(3)
    samples["10% zeros, n=2,000, d=4"] = rng.normal(size=(2000, 4)) * (rng.random((2000, 4)) > 0.1)
    # Here the plain criterion settles on a huge width, at which the fast sums are almost free.
    samples["Cauchy, n=5,000, d=1"] = rng.standard_cauchy(5000)
    samples["Cauchy, n=20,000, d=2"] = rng.standard_cauchy((20_000, 2))
    samples["an outlier, n=20,000, d=2"] = np.vstack([rng.normal(size=(20_000, 2)), [1e4, 1e4]])
    options = {name: {} for name in samples}
    for name, size, own in (
        ("full, n=2,000, d=3", (2000, 3), {"shape": "full"}),
        ("weighted, n=100,000", 10**5, {"weights": rng.random(10**5)}),
        ("counts, n=100,000", 10**5, {"weights": rng.integers(1, 6, 10**5)}),
    ):
        samples[name], options[name] = rng.normal(size=size), own
    for name, rows in samples.items():
        select = partial(itl.select_bandwidth, rows, **options[name])
        plain = partial(partial, select, robust=False)
        yield Case(f"robust selection, {name}", select, {"robust=False": plain}, 1 / 3)


def cases():
    for group in (guard_cases, other_methods, scoring_cases):
        yield from group(np.random.default_rng(0))
