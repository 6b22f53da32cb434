"""`KernelMCC` beside batch kernel ridge, KRLS and KLMS, each tuned with hindsight.

python bench/accuracy/kernel_filter.py [SEED ...]

Each learns from 3,000 samples, and is scored on 1,000 new ones against the true output, in dB. The
output's deviation is 1, and the noise's 0.03 or 0.1. In 5% of the samples an impulse of deviation
10 is added. Kernel ridge sees no impulses; KRLS and KLMS are run both without and with them.
"""

import sys
import time

import numpy as np
from nonlinear_systems import SYSTEMS
from scipy.linalg import cho_factor, cho_solve, solve_triangular
from scipy.spatial.distance import cdist

from itlkit.filters import KernelMCC, RecursiveMCC

LEARNT, TESTED = 3000, 1000


def draw(name, seed):
    """Return the rows, the true output, and that with noise and with impulses as well."""
    rng, count = np.random.default_rng([seed, list(SYSTEMS).index(name)]), LEARNT + TESTED
    x, y = SYSTEMS[name](rng, count)
    y = y / y.std()
    clean = y + rng.choice([0.03, 0.1]) * rng.normal(size=count)
    return x, y, clean, clean + 10 * rng.normal(size=count) * (rng.random(count) < 0.05)


def descend(score, start, steps):
    """Walk a grid to a local minimum, and return the score there and the place."""
    best, seen = (score(*start), start), {start}
    while True:
        for step in steps:
            place = tuple(np.add(best[1], step))
            if place not in seen and (seen.add(place) or (found := score(*place)) < best[0] - 0.05):
                best = found, place
                break
        else:
            return best


def kernel_peers(x, y, clean, spoiled):
    """KRLS with every sample as a centre ends at kernel ridge's weights. KLMS's solve
    (I / step + the kernel matrix below its diagonal) a = d.
    """
    x = x / x.std(axis=0)
    squares = cdist(x, x[:LEARNT], "sqeuclidean") / x.shape[1]

    def scorer(solve, d):
        def score(width, setting):
            kernels, level = np.exp(np.maximum(-squares / 2 / 2.0**width, -60)), d[:LEARNT].mean()
            weights = solve(kernels[:LEARNT], setting, d[:LEARNT] - level)
            return decibels(level + kernels[LEARNT:] @ weights - y[LEARNT:])

        return score

    def ridge(matrix, power, d):
        matrix.flat[:: LEARNT + 1] += 10.0 ** max(power, -8)
        return cho_solve(cho_factor(matrix.T, overwrite_a=True, check_finite=False), d)

    def klms(matrix, power, d):
        matrix.flat[:: LEARNT + 1] = 2.0 ** max(power, 0)
        return solve_triangular(matrix, d, lower=True, check_finite=False)

    steps = (1, -1), (-1, 1), (1, 0), (-1, 0), (0, 1), (0, -1)
    searches = (ridge, clean, -2), (ridge, spoiled, 1), (klms, clean, 1), (klms, spoiled, 3)
    return [descend(scorer(solve, d), (-1, start), steps)[0] for solve, d, start in searches]


def decibels(errors):
    return 10 * np.log10(np.mean(errors**2))


def online(kind, x, y, d):
    """Return the score, and the microseconds of CPU time a sample."""
    adaptive, start = kind(x.shape[1]), time.process_time()
    adaptive.run(x[:LEARNT], d[:LEARNT])
    spent = (time.process_time() - start) / LEARNT * 1e6
    return decibels(adaptive.predict(x[LEARNT:]) - y[LEARNT:]), spent


def main(*seeds):
    titles = "ridge", "KRLS", "KLMS clean", "KLMS", "Recursive", "KernelMCC", "µs"
    print(" " * 18 + "".join(f"{title:>11}" for title in titles), "  over ridge, by seed")
    gaps = []
    for name in SYSTEMS:
        rows = []
        for x, y, clean, d in (draw(name, int(seed)) for seed in seeds or (2, 3)):
            linear, _ = online(RecursiveMCC, x, y, d)
            rows.append([*kernel_peers(x, y, clean, d), linear, *online(KernelMCC, x, y, d)])
        gaps.append([row[5] - row[0] for row in rows])
        means = "".join(f"{value:11.1f}" for value in np.mean(rows, axis=0))
        print(f"{name:18}{means}  ", np.round(gaps[-1], 1), flush=True)
    behind = np.mean(np.array(gaps) > 3)
    print(f"Over ridge: median {np.median(gaps):.1f} dB; over 3 dB in {behind:.0%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
