"""Fig. 2 of Paiva and Príncipe's paper, and each tracker's settling time and jitter.

The paper does not give its signals. Here the deviation (a) decays exponentially from 10 to 1, and
(b) jumps from 1 to 10 and drops back. The target is the level that eqs. 11 and 12 hold on steady
normal data, times the deviation. The log error is the mean of |log(width / target)|.
"""

import argparse
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import itlkit as itl

STAGE = 3000  # Samples at each level.
STEPS = 10 ** np.arange(-3, 0.6, 0.25)
DEVIATIONS = {
    "(a) exponential decay": 1 + 9 * np.exp(-np.arange(3 * STAGE) / 1500),
    "(b) abrupt change": np.repeat([1.0, 10.0, 1.0], STAGE),
}
PAPER = partial(itl.OnlineBandwidth, robust=False)


def relative_widths(make, deviation, level, seeds):
    """Return width / target, one row a seed."""
    noises = (np.random.default_rng(seed).normal(size=len(deviation)) for seed in range(seeds))
    return np.array([make().run(deviation * noise) for noise in noises]) / (level * deviation)


def settling_time(relative):
    """Return the samples until the mean over seeds stays within 20% of the target."""
    outside = np.flatnonzero(np.abs(relative.mean(axis=0) - 1) > 0.2)
    return outside.max(initial=-1) + 1


def score(make, level, seeds):
    decay, abrupt = (relative_widths(make, d, level, seeds) for d in DEVIATIONS.values())
    before, jump, drop = np.split(abrupt, 3, axis=1)
    steady = before[:, STAGE // 2 :]
    return {
        "settles after jump": settling_time(jump),
        "settles after drop": settling_time(drop),
        "level": steady.mean() * level,
        "jitter (CV)": steady.std() / steady.mean(),
        "log error (a)": np.abs(np.log(decay[:, 100:])).mean(),
        "log error (b)": np.abs(np.log(abrupt[:, 100:])).mean(),
    }


def print_table(scores):
    columns = list(next(iter(scores.values())))
    print("| Tracker |", " | ".join(columns), "|\n|", "--- | " * (len(columns) + 1))
    for name, row in scores.items():
        cells = ("never" if v == STAGE else f"{v:.{0 if v > 20 else 3}f}" for v in row.values())
        print(f"| {name} |", " | ".join(cells), "|")


def draw(trackers, level, path):
    figure, panels = plt.subplots(2, figsize=(9, 7), sharex=True, layout="constrained")
    for axes, (title, deviation) in zip(panels, DEVIATIONS.items(), strict=True):
        signal = deviation * np.random.default_rng(0).normal(size=len(deviation))
        for name, make in trackers.items():
            axes.semilogy(make().run(signal), linewidth=0.9, label=name)
        axes.plot(level * deviation, "k--", linewidth=1, label="target")
        axes.set(title=title, ylabel="kernel width", ylim=(0.1, 20))
    panels[0].legend()
    panels[1].set(xlabel="sample")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=120)
    plt.close(figure)
    print(f"Saved {path}")


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=200)
    results = Path(__file__).parents[1] / "results"
    parser.add_argument("--figure", type=Path, default=results / "online_width.png")
    arguments = parser.parse_args(argv)

    level = PAPER().run(np.random.default_rng(0).normal(size=500_000)).mean()
    gradients = {f"gradient, step {s:.2g}": partial(itl.GradientBandwidth, s) for s in STEPS}
    trackers = {**gradients, "eqs. 11 and 12": PAPER, "default": itl.OnlineBandwidth}
    scores = {name: score(make, level, arguments.seeds) for name, make in trackers.items()}

    best = min(gradients, key=lambda name: sum(list(scores[name].values())[-2:]))
    shown = [best, "eqs. 11 and 12", "default"]
    print(f"{arguments.seeds} seeds; of {len(STEPS)} steps, the gradient rule has its best.")
    print_table({name: scores[name] for name in shown})
    print("\nEvery step:")
    print_table({name: scores[name] for name in gradients})
    draw({name: trackers[name] for name in shown}, level, arguments.figure)


if __name__ == "__main__":
    main()
