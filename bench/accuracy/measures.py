"""The measures at their automatic widths, beside their true values: the mean of a few samples."""

import math

import numpy as np
from scipy import stats

import itlkit as itl

ROWS, REPEATS = (200, 2000, 20_000), 5
QUADRATIC, SHANNON = math.log(4 * math.pi) / 2, math.log(2 * math.pi * math.e) / 2


def correlated(rng, n, correlation):
    x, noise = rng.normal(size=(2, n))
    return x, correlation * x + math.sqrt(1 - correlation**2) * noise


def above_normal(extra, columns=1):
    return columns * QUADRATIC + extra, columns * SHANNON + extra


# How to draw each family, then its quadratic and Shannon entropies.
FAMILIES = {
    "normal": (lambda rng, n: rng.normal(size=n), *above_normal(0)),
    "normal, 5 columns": (lambda rng, n: rng.normal(size=(n, 5)), *above_normal(0, 5)),
    "correlation 0.99": (
        lambda rng, n: np.transpose(correlated(rng, n, 0.99)),
        *above_normal(math.log(1 - 0.99**2) / 2, 2),
    ),
    "two modes 80 apart": (
        lambda rng, n: rng.normal(size=n) + 80 * rng.integers(2, size=n),
        *above_normal(math.log(2)),
    ),
    "rounded to 0.5": (lambda rng, n: np.round(2 * rng.normal(size=n)) / 2, *above_normal(0)),
    "one row at 300": (lambda rng, n: np.r_[300, rng.normal(size=n - 1)], *above_normal(0)),
    "uniform": (lambda rng, n: rng.random(n), 0.0, 0.0),
    "lognormal": (lambda rng, n: rng.lognormal(size=n), QUADRATIC - 0.25, SHANNON),
    "Cauchy": (lambda rng, n: rng.standard_cauchy(n), math.log(2 * math.pi), math.log(4 * math.pi)),
}
MANY_SCALES = {
    "gamma, shape 0.2": (stats.gamma(0.2), stats.gamma(0.2).entropy()),
    "Zipf counts, exponent 1.5": (stats.zipf(1.5), 3.2181),  # log ζ(a) − a ζ′(a) / ζ(a).
}


def report(name, truth, estimate):
    rng = np.random.default_rng(0)
    means = [np.mean([estimate(rng, n) for _ in range(REPEATS)]) for n in ROWS]
    print(f"{name:<46}" + "".join(f"{value:9.3f}" for value in (truth, *means)), flush=True)


def main():
    print(f"{'':<46}{'true':>9}" + "".join(f"{n:9,}" for n in ROWS))
    for k, measure in enumerate((itl.renyi_entropy, itl.shannon_entropy)):
        for name, (draw, *truths) in FAMILIES.items():
            report(
                f"{measure.__name__}, {name}", truths[k], lambda *at, f=measure, g=draw: f(g(*at))
            )
    for name, (law, truth) in MANY_SCALES.items():
        report(
            f"shannon_entropy, {name}",
            truth,
            lambda rng, n, law=law: itl.shannon_entropy(law.rvs(n, random_state=rng)),
        )
    for gap, columns in [(0, 1), (1, 1), (3, 1), (0, 5), (1, 5)]:

        def divergence(rng, n, gap=gap, columns=columns):
            x, y = rng.normal(size=(2, n, columns))
            return itl.cs_divergence(x, y[: n // 2] + gap / math.sqrt(columns))

        report(f"cs_divergence, {gap} apart in {columns} column(s)", gap**2 / 2, divergence)
    for rho in (0, 0.5, 0.9):
        report(
            f"quadratic_mutual_information, correlation {rho}",
            math.log((1 - rho**2 / 4) / math.sqrt(1 - rho**2)),
            lambda rng, n, rho=rho: itl.quadratic_mutual_information(*correlated(rng, n, rho)),
        )


if __name__ == "__main__":
    main()
