"""CorrentropyKalman on tracks that are drawn at random, with covariances right, wrong or not given.

python bench/accuracy/kalman_random.py [seed]

The yardstick is the plain filter or smoother without the bad readings, at the ratio of the two
covariances that does best with hindsight. Each figure is a ratio of root mean square errors.
"""

import math
import sys

import numpy as np
import pandas as pd
from scipy.stats import gmean

from itlkit.filters import CorrentropyKalman

PROBLEMS, STEPS, WARM_UP = 600, 500, 30


def draw_pushes(rng, axes):
    """Return what drives the highest derivative: steady, in manoeuvres, or ever stronger."""
    pushes = rng.normal(size=(STEPS, axes))
    match rng.integers(3):
        case 1:
            spell = np.cumsum(rng.random(STEPS) < 0.1)
            pushes = (
                0.05 * pushes + pushes[spell % STEPS] * (rng.random(STEPS + 1) < 0.3)[spell, None]
            )
        case 2:
            pushes *= 10 ** np.linspace(0, 1, STEPS)[:, None]
    return pushes / pushes.std()


def draw_offsets(rng, fault, axes):
    offsets = np.zeros((STEPS, axes))
    rate, longest = {"none": (0, 1), "scattered": (rng.uniform(0.02, 0.2), 1)}.get(
        fault, (0.015, 11)
    )
    for start in 10 + np.flatnonzero(rng.random(STEPS - 10) < rate):
        direction = rng.normal(size=axes)
        size = rng.uniform(15, 100) / np.linalg.norm(direction)
        offsets[start : start + rng.integers(1, longest + 1)] = size * direction
    return offsets


def score(rng):
    order, axes, push = rng.integers(1, 3), rng.integers(1, 4), 10 ** rng.uniform(-1.7, 0)
    fault = rng.choice(["none", "scattered", "bursts"])
    stated = rng.choice(["right", "up to 100 times off", "not given"])
    truth = push * draw_pushes(rng, axes)
    for _ in range(order):
        truth = truth.cumsum(axis=0)
    offsets = draw_offsets(rng, fault, axes)
    z = truth + rng.normal(size=truth.shape) + offsets
    ones = np.ones((order, order))
    F, H, Q = (np.kron(part, np.eye(axes)) for part in (np.triu(ones), np.eye(1, order), ones))

    def errors(kalman, z):
        found = kalman.smooth(z), kalman.run(z)
        return np.sqrt([np.mean((out.state[:, :axes] - truth)[WARM_UP:] ** 2) for out in found])

    def plain(process, sensor, z):
        return errors(CorrentropyKalman(F, H, process, sensor, bandwidth=math.inf), z)

    factors = (1, 1) if stated == "right" else 10 ** rng.uniform(-2, 2, 2)
    noises = () if stated == "not given" else (factors[0] * push**2 * Q, factors[1])
    ours, sound = errors(CorrentropyKalman(F, H, *noises), z), np.where(offsets == 0, z, np.nan)
    best = np.min([plain(f * push**2 * Q, 1, sound) for f in np.geomspace(0.03, 300, 9)], axis=0)
    harm = max(ours / plain(*noises, z)) if noises and fault == "none" else math.nan
    return fault, stated, *(ours / best), harm


def main(seed):
    rows = [score(np.random.default_rng([seed, number])) for number in range(PROBLEMS)]
    table = pd.DataFrame(rows, columns=["fault", "covariances", "smooth", "run", "harm"])
    ratios, harm = ["run", "smooth"], table.harm.dropna()
    print(table.pivot_table(ratios, "covariances", "fault", gmean).round(2))
    for name in ratios:
        print(f"{name}: {gmean(table[name]):.2f}; over 3: {(table[name] > 3).mean():.1%}")
    print(f"No bad readings, over the plain filter as stated: worst {harm.max():.2f}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 0)
