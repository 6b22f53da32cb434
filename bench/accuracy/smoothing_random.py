"""KernelRegressor on curves that are drawn at random, beside a cross-validated LOWESS.

LOWESS is given only the sound rows.
"""

import argparse

import numpy as np
import pandas as pd
from scipy import signal, stats

import itlkit as itl
from bench.accuracy.smoothers import peer_predictions

DESIGNS = {
    "grid": lambda rng, n: np.arange(n) / n,
    "both ends": lambda rng, n: rng.beta(0.4, 0.4, n),
    "long tail": lambda rng, n: rng.pareto(2.5, n),
    "two blocks": lambda rng, n: rng.random(n) + 2 * (rng.random(n) < 0.4),
    "tenths": lambda rng, n: rng.gamma(4, 0.5, n).round(1),
}
SHAPES = {  # Of the input, scaled to [0, 1].
    "kink": lambda rng, u: np.abs(u - rng.uniform(0.1, 0.6)),
    "saturation": lambda rng, u: u / (u + 10 ** rng.uniform(-2, -0.5)),
    "ringing": lambda rng, u: np.exp(-3 * u) * np.cos(rng.uniform(8, 30) * u),
    "stairs": lambda rng, u: np.floor(rng.integers(2, 5) * u * 0.999),
    "cubic": lambda rng, u: np.polyval(rng.normal(size=4), 2 * u - 1),
}
NOISES = {  # Of mean 0, given the curve.
    "normal": lambda rng, curve: rng.normal(size=len(curve)),
    "Laplace": lambda rng, curve: rng.laplace(0, 0.7, len(curve)),
    "lognormal": lambda rng, curve: (rng.lognormal(0, 0.8, len(curve)) - np.exp(0.32)) / 1.3,
    "growing": lambda rng, curve: rng.normal(size=len(curve)) * (0.3 + curve - curve.min()) / 2,
}


def draw(rng):
    """Return the inputs, the targets, the curve, and which rows are sound."""
    design, shape, noise = (rng.choice(list(kinds.values())) for kinds in (DESIGNS, SHAPES, NOISES))
    x = np.sort(design(rng, rng.choice([50, 200, 800])))
    curve = stats.zscore(shape(rng, (x - x[0]) / np.ptp(x)))
    size = 10 ** rng.uniform(-1.3, 0)
    sound = rng.random(len(x)) >= rng.choice([0, 0.1])
    errors = rng.choice([-1, 1], len(x)) * (2 + 10 * size) * rng.lognormal(0.5, 0.5, len(x))
    return x, curve + size * noise(rng, curve) + ~sound * errors, curve, sound


def band_of(x, y):
    return itl.KernelRegressor().fit(x[:, None], y).predict(x[:, None], return_std=True)


def score(x, y, curve, sound):
    misses, errors = (band_of(x, y) - np.array([curve, 0 * curve]))[:, sound]
    theirs = peer_predictions("lowess", x[sound], y[sound], x[sound]) - curve[sound]
    ratio = np.mean(misses**2) / np.mean(theirs**2)
    return "clean" if sound.all() else "gross errors", ratio, np.mean(abs(misses) < 1.96 * errors)


def covered_under_memory(rng, rows, memory):
    x = np.linspace(0, 6, rows)
    noise = signal.lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=rows + 100))
    fitted, errors = band_of(x, np.sin(x) + 0.3 * noise[100:])
    return np.mean(abs(fitted - np.sin(x)) < 1.96 * errors)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=300)
    rng = np.random.default_rng(1)
    scores = [score(*draw(rng)) for _ in range(parser.parse_args().problems)]
    for name, part in pd.DataFrame(scores, columns=["kind", "ratio", "covered"]).groupby("kind"):
        ratios = part.ratio.dropna()
        print(
            f"{name}: {len(ratios)} problems, error over LOWESS's {stats.gmean(ratios):.2f},"
            f" over 3 in {(ratios > 3).mean():.1%}; the band covers {part.covered.mean():.0%}"
        )
    for rows in (150, 500, 2000):
        for memory in (0.5, 0.8):
            share = np.mean([covered_under_memory(rng, rows, memory) for _ in range(100)])
            print(f"{rows} rows at an autocorrelation of {memory}: the band covers {share:.0%}")


if __name__ == "__main__":
    main()
