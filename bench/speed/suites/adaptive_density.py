"""The default KernelDensity beside getdist, a sort, a kernel sum and one width."""

from functools import partial

import numpy as np

import itlkit as itl
from bench.accuracy import densities
from itlkit.bench import Case


def fit(rows, **options):
    return itl.KernelDensity(**options).fit(rows)


def ready(call, *arguments):
    """A peer that needs no set-up."""
    return lambda: partial(call, *arguments)


def normal_rows(rng, n, d):
    return rng.normal(size=(n, d))


def curved_rows(rng, n, d):
    """Each column is a noisy sine of the one before it, which takes many kernels."""
    rows = rng.normal(size=(n, d))
    rows[:, 1:] = np.sin(2 * rows[:, :-1]) + 0.2 * rows[:, 1:]
    return rows


def fits(rng):
    known = densities.MARRON_WAND | densities.EDGES_AND_TAILS
    for name in ("normal", "claw", "lognormal"):
        few, many = (densities.draw(name, known[name], n, 0) for n in (1000, 10**6))
        yield Case(
            f"fit, 1000 {name}",
            partial(fit, few),
            {"getdist": ready(densities.getdist, few)},
            target=1,
        )
        yield Case(
            f"fit, 1e6 {name}",
            partial(fit, many),
            {"np.sort": ready(np.sort, many)},
            target=1 / 40,
        )
    for draw in (normal_rows, curved_rows):
        rows = draw(rng, 100_000, 10)
        self_sum = partial(itl.kernel_sum, rows, bandwidth=1.0, method="exact")
        yield Case(
            f"fit, 1e5 x 10 {draw.__name__}",
            partial(fit, rows),
            {"one exact sum": ready(self_sum)},
            target=1,
        )


def scores(rng):
    for d, draw in [(1, normal_rows), (2, normal_rows), (2, curved_rows), (3, curved_rows)]:
        rows = draw(rng, 10_000, d)
        default, single = fit(rows), fit(rows, adaptive=False)
        for count in (1, 1000, 100_000):
            queries = draw(rng, count, d)
            yield Case(
                f"score {count} on 1e4 x {d} {draw.__name__}",
                partial(default.score_samples, queries),
                {"one width": ready(single.score_samples, queries)},
                target=0.1,
            )


def bounded(rng):
    for rows, bounds in [
        (rng.random((10_000, 2)), (0, 1)),
        (rng.random((1000, 4)), (0, 1)),
        (rng.exponential(size=(1000, 9)), (0, None)),
    ]:
        for adaptive in (True, False):
            open_fit = partial(fit, rows, adaptive=adaptive)
            name = f"bounded fit, {rows.shape}, {adaptive=}"
            yield Case(
                name, partial(open_fit, bounds=bounds), {"open": ready(open_fit)}, target=0.25
            )


def cases():
    rng = np.random.default_rng(0)
    for group in (fits, scores, bounded):
        yield from group(rng)
