"""KernelRegressor beside other smoothers: on known curves and surfaces, and on real pairs."""

import argparse

import numpy as np

import itlkit as itl
from bench.accuracy.curves import CURVES, PACKAGES, real_pairs, sample
from bench.accuracy.smoothers import PEERS, line, ours, peer_predictions
from bench.accuracy.surfaces import SURFACES, sample_surface

SEEDS = {100: 12, 1000: 4, 10_000: 2}
SURFACE_SEEDS = {100: 20, 400: 10, 2000: 6}
OUTLIER_SHARES = (0.1, 0.25)
KINDS = ("smooth", "spiky", "skewed")
# These two fit the same estimator in quadratic time. Above these sizes ours with robust=False,
# which is that estimator too, stands in for them.
MOST_ROWS = {"statsmodels": 100, "kernelsmooth": 1000}


def geometric_mean(values):
    return float(np.exp(np.mean(np.log(values))))


def print_row(*cells):
    print("| " + " | ".join(f"{c:.2f}" if isinstance(c, float) else str(c) for c in cells) + " |")


def print_header(title, *cells):
    print(f"\n{title}")
    print_row(*cells)
    print_row(*["---"] * len(cells))


def squared_errors(predict, n, outliers=0.0):
    """The mean squared error on each curve."""
    samples = [[sample(name, n, seed, outliers) for seed in range(SEEDS[n])] for name in CURVES]
    return np.array(
        [np.mean([(predict(*drawn[:3]) - drawn[3]) ** 2 for drawn in row]) for row in samples]
    )


def coverage(n, outliers):
    def covered(x, y, queries, truth):
        fitted, errors = itl.KernelRegressor().fit(x[:, None], y).predict(queries[:, None], True)
        return np.abs(fitted - truth) < 1.96 * errors

    shares = [covered(*sample(name, n, s, outliers)) for name in CURVES for s in range(SEEDS[n])]
    return f"{np.mean(shares):.0%}"


def known_curves(sizes, peers):
    print_header(
        "Mean squared error over that of the best peer on each curve, as a geometric mean",
        *("Rows", *KINDS, "all", "`robust=False`"),
        *(f"{share:.0%} outliers over clean" for share in OUTLIER_SHARES),
        "95% band covers",
    )
    kinds, overall = np.array([curve[0] for curve in CURVES.values()]), []
    for n in sizes:
        clean = squared_errors(ours, n)
        plain = squared_errors(lambda *drawn: ours(*drawn, robust=False), n)
        errors = [
            squared_errors(lambda *drawn, name=name: peer_predictions(name, *drawn), n)
            if n <= MOST_ROWS.get(name, n)
            else plain
            for name in peers
        ]
        best = np.nanmin(errors, axis=0)
        row = [geometric_mean((clean / best)[kinds == kind]) for kind in KINDS]
        row += map(geometric_mean, (clean / best, plain / best))
        row += [geometric_mean(squared_errors(ours, n, s) / clean) for s in OUTLIER_SHARES]
        print_row(f"{n:,}", *row, f"{coverage(n, 0)}; {coverage(n, 0.1)} with outliers")
        overall.append(row)
    print_row("all", *map(geometric_mean, np.transpose(overall)), "")


def band_on(surface, name, n):
    """The share of true values in the band, and its half-width over the least even one for 95%."""
    misses, reaches, needed = [], [], []
    for seed in range(SURFACE_SEEDS[n]):
        X, y, queries, truth, discrete = sample_surface(surface, name, n, seed)
        fitted, errors = itl.KernelRegressor(discrete=discrete).fit(X, y).predict(queries, True)
        misses.append(np.abs(fitted - truth))
        reaches.append(1.96 * errors)
        needed.append(np.quantile(misses[-1], 0.95))
    return np.mean(np.less(misses, reaches)), np.mean(reaches) / np.mean(needed)


def known_surfaces(group):
    print_header(
        f"The 95% band on the {group} surfaces: what it covers, and its size over that needed",
        *("Function", "Columns", *(f"{n:,} rows" for n in SURFACE_SEEDS)),
    )
    table = []
    for name, surface in SURFACES[group].items():
        table.append([band_on(surface, name, n) for n in SURFACE_SEEDS])
        print_row(name, surface[1], *(f"{share:.0%}; {size:.2f}" for share, size in table[-1]))
    print_row("Mean", "", *(f"{share:.0%}; {size:.2f}" for share, size in np.mean(table, axis=0)))


def real_columns(group, peers):
    pairs = list(real_pairs(group))
    print_header(
        f"Held-out error over a straight line's, on {len(pairs)} pairs of the {group} packages",
        *("Smoother", "RMS: mean", "geometric mean", "worst", "over 1.2", "Absolute: mean"),
    )
    smoothers = {"itlkit": ours, "`robust=False`": lambda *rows: ours(*rows, robust=False)}
    for name in peers:
        smoothers[name] = lambda *rows, name=name: peer_predictions(name, *rows)
    for name, predict in smoothers.items():
        ratios = []
        for _, x, y, queries, truth in pairs:
            misses = np.array([predict(x, y, queries), line(x, y, queries)]) - truth
            errors = np.c_[np.sqrt(np.mean(misses**2, axis=1)), np.mean(np.abs(misses), axis=1)]
            # A peer that fails is credited with the line.
            ratios.append(np.nan_to_num(errors[0] / errors[1], nan=1))
        rms, absolute = np.transpose(ratios)
        means = (f"{value:.3f}" for value in (rms.mean(), geometric_mean(rms)))
        print_row(name, *means, rms.max(), np.sum(rms > 1.2), f"{absolute.mean():.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="*", type=int, choices=SEEDS, default=list(SEEDS))
    parser.add_argument("--groups", nargs="*", choices=PACKAGES, default=list(PACKAGES))
    parser.add_argument("--surfaces", nargs="*", choices=SURFACES, default=["held out"])
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    arguments = parser.parse_args()
    if arguments.sizes:
        known_curves(arguments.sizes, arguments.peers)
    for group in arguments.surfaces:
        known_surfaces(group)
    for group in arguments.groups:
        real_columns(group, arguments.peers)


if __name__ == "__main__":
    main()
