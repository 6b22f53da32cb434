"""Draws Figs. 1 and 3 of Paiva and Príncipe: the fixed-point map, and the criterion."""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import itlkit as itl


def figure_1(unit_signal):
    figure, (update, slope) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
    widths = np.linspace(0.01, 4, 400)
    for deviation in (0.5, 1, 2, 4):
        signal = deviation * unit_signal
        stepped = [itl.fixed_point_step(signal, width) for width in widths]
        fixed = itl.select_bandwidth(signal, robust=False).bandwidth
        (line,) = update.plot(widths, stepped, label=f"standard deviation {deviation}")
        update.plot(fixed, fixed, "o", color=line.get_color(), fillstyle="none")
        slopes = np.gradient(stepped, widths)
        slope.plot(widths, slopes)
        at_fixed = np.interp(fixed, widths, slopes)
        print(f"sd {deviation}: fixed point {fixed:.3f}, slope there {at_fixed:.3f}")
    update.axline((0, 0), slope=1, color="grey", linestyle=":")
    slope.axhline(1, color="grey", linestyle=":")
    update.set(xlabel="σ before", ylabel="σ after", title="(a) Eq. 10, and its fixed points")
    slope.set(xlabel="σ before", title="(b) Its derivative")
    update.legend()
    return figure


def figure_3(signal):
    figure, panels = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
    widths = np.linspace(0.05, 3, 300)
    best = itl.select_bandwidth(signal, robust=False).bandwidth
    curves = {"(a) Eq. 6": itl.loo_log_likelihood, "(b) Its derivative, eq. 8": itl.loo_gradient}
    for axes, (title, function) in zip(panels, curves.items(), strict=True):
        axes.plot(widths, [function(signal, width) for width in widths])
        axes.plot(best, function(signal, best), "o", fillstyle="none")
        axes.set(xlabel="σ", title=title)
        axes.grid(alpha=0.3)
    return figure


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100)
    parser.add_argument("--output", type=Path, default=Path(__file__).parents[1] / "results")
    arguments = parser.parse_args()
    arguments.output.mkdir(parents=True, exist_ok=True)
    signal = np.random.default_rng(1).normal(size=arguments.rows)
    for number, draw in ((1, figure_1), (3, figure_3)):
        path = arguments.output / f"width_paper_fig{number}.png"
        draw(signal).savefig(path, dpi=120)
        print(f"Saved {path}")


if __name__ == "__main__":
    main()
