"""Draws the time of bandwidth selection against the number of rows, and prints its peak memory."""

import argparse
import multiprocessing
import resource
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import itlkit as itl
from bench.speed.selection_peers import kernelsmooth, statsmodels
from itlkit.bench.harness import format_seconds, measure

SIZES = [round(10 ** (half / 2)) for half in range(4, 15)]
LONGEST_SECONDS = 1.0  # A curve ends at its first time above this.
CONTENDERS = {
    "itlkit": lambda X: partial(itl.select_bandwidth, X),
    'itlkit, method="exact"': lambda X: partial(itl.select_bandwidth, X, method="exact"),
    "kernelsmooth mlcv": kernelsmooth,
    "statsmodels cv_ml": statsmodels,
    "np.sort of one column": lambda X: partial(np.sort, X[:, 0].copy()),
}


def curve(name, columns):
    times = []
    for n in SIZES:
        X = np.random.default_rng(n).normal(size=(n, columns))
        times.append(measure({name: CONTENDERS[name](X)})[0][name])
        if times[-1] > LONGEST_SECONDS and name != "itlkit":
            break
    print(f"d={columns} {name}: {', '.join(map(format_seconds, times))}", flush=True)
    return times


def extra_memory(columns):
    """The growth of this process's peak resident size during the call, over the input's size."""
    X = np.random.default_rng(0).normal(size=(SIZES[-1], columns))
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    itl.select_bandwidth(X)
    return (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) * 1024 / X.nbytes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--chart", type=Path, default=Path(__file__).parents[1] / "results/scaling.png"
    )
    chart = parser.parse_args().chart
    for columns in (1, 2):
        with multiprocessing.get_context("spawn").Pool(1) as fresh:
            ratio = fresh.apply(extra_memory, [columns])
        print(f"d={columns}, n={SIZES[-1]}: peak memory beyond the input is {ratio:.1f} times it")
    print(f"n: {SIZES}")
    figure, panels = plt.subplots(1, 2, figsize=(9, 3.8), sharey=True, layout="constrained")
    for columns, axes in enumerate(panels, start=1):
        for name in CONTENDERS:
            try:
                times = curve(name, columns)
            except ModuleNotFoundError:
                print(f"Not installed, and left out: {name}")
                continue
            style = {"color": "grey", "linestyle": ":"} if "sort" in name else {"marker": "."}
            axes.loglog(SIZES[: len(times)], times, label=name, **style)
        axes.set(
            xlabel="rows", title=f"Likelihood bandwidth, {columns} column{'s' * (columns > 1)}"
        )
        axes.grid(alpha=0.3)
    panels[0].set_ylabel("seconds")
    panels[1].legend(loc="lower right", fontsize=8)
    chart.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(chart, dpi=110)
    print(f"Saved {chart}")


if __name__ == "__main__":
    main()
