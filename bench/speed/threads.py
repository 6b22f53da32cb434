"""Prints how much faster each kind of work runs on 2, 4, 8, ... threads than on one."""

import os
from functools import partial

import numpy as np

import itlkit as itl
from itlkit.bench.harness import format_seconds, measure


def workloads():
    normal = np.random.default_rng(0).normal
    table = normal(size=(100_000, 20))
    target = table.sum(axis=1) + normal(size=len(table))
    sums, select = itl.kernel_sum, itl.select_bandwidth
    return {
        "Exact sums, 50,000 x 8": partial(
            sums, normal(size=(50_000, 8)), bandwidth=1, method="exact"
        ),
        "Fast sums, 10^6 x 3": partial(sums, normal(size=(10**6, 3)), bandwidth=0.13),
        "Selection, 10,000 x 5": partial(select, normal(size=(10_000, 5))),
        "Selection, 10^6 x 2": partial(select, normal(size=(10**6, 2))),
        "Selection, 10^6 x 1": partial(select, normal(size=10**6)),
        "Density fit, 100,000 x 10": lambda n_threads: itl.KernelDensity(n_threads=n_threads).fit(
            np.sin(table[:, :10].cumsum(axis=1))
        ),
        "Regressor, 100,000 x 20": lambda n_threads: itl.CorrentropyRegressor(
            n_threads=n_threads
        ).fit(table, target),
    }


def main():
    counts = [2**k for k in range(len(os.sched_getaffinity(0)).bit_length())]
    print(f"| Work | One thread | {' | '.join(map(str, counts[1:]))} |")
    print(f"|{' --- |' * (len(counts) + 1)}")
    for name, work in workloads().items():
        times = measure({count: partial(work, n_threads=count) for count in counts})[0]
        gains = " | ".join(f"{times[1] / times[count]:.1f}" for count in counts[1:])
        print(f"| {name} | {format_seconds(times[1])} | {gains} |", flush=True)


if __name__ == "__main__":
    main()
