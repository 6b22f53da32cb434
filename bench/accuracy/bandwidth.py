"""Scores the default bandwidth beside other libraries' on samples of known densities.

A score is the integrated squared error over that of the best width for the same sample, so 1 is
perfect. Each cell is the median over the samples.
"""

import argparse
import warnings
import zlib

import numpy as np

import itlkit as itl
from bench.accuracy.families import ELEVEN, FURTHER, TWO_COLUMNS, Judge
from bench.speed import selection_peers

TABLES = {"eleven": ELEVEN, "further": FURTHER, "two-columns": TWO_COLUMNS}
MOST_STATSMODELS_ROWS = 1000  # Its search takes a quarter of a minute for 10,000.


def scipy_scott(X):
    from scipy.stats import gaussian_kde

    return np.sqrt(np.diag(gaussian_kde(X.T).covariance))


def kdepy(rule):
    def select(X):
        from KDEpy import bw_selection

        return [getattr(bw_selection, rule)(column[:, None]) for column in X.T]

    return select


def statsmodels(X):
    if len(X) > MOST_STATSMODELS_ROWS:
        raise NotImplementedError
    return np.abs(selection_peers.statsmodels(X)())


RULES = {
    "itlkit": lambda X: itl.select_bandwidth(X).bandwidth,
    "robust=False": lambda X: itl.select_bandwidth(X, robust=False).bandwidth,
    "KDEpy ISJ": kdepy("improved_sheather_jones"),
    "KDEpy Silverman": kdepy("silvermans_rule"),
    "SciPy Scott": scipy_scott,
    "statsmodels cv_ml": statsmodels,
    "kernelsmooth mlcv": lambda X: selection_peers.kernelsmooth(X)(),
}


def score(rule, judge, X):
    """Infinite where the rule fails; NaN where it is not installed or not run."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            width = np.ravel(rule(X))
    except (ModuleNotFoundError, NotImplementedError):
        return np.nan
    except ValueError:
        return np.inf
    return judge.score(width) if np.isfinite(width).all() else np.inf


def print_row(label, values):
    cells = ["-" if np.isnan(v) else "fails" if np.isinf(v) else f"{v:.2f}" for v in values]
    print(f"| {label} | {' | '.join(cells)} |", flush=True)


def print_table(families, rows, samples, rules):
    print(f"| Family | {' | '.join(rules)} |\n|{' --- |' * (1 + len(rules))}")
    table = []
    for name, family in families.items():
        scores = []
        for sample in range(samples):
            X = family.draw(rows, [zlib.crc32(name.encode()), sample]).reshape(rows, -1)
            judge = Judge(family, X)
            scores.append([score(RULES[rule], judge, X) for rule in rules])
        table.append(np.median(scores, axis=0))
        print_row(name, table[-1])
    print_row("Geometric mean", np.exp(np.log(table).mean(axis=0)))
    print_row("Worst", np.max(table, axis=0))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--rows", nargs="+", type=int, default=[50, 400, 10_000])
    parser.add_argument("--samples", type=int, default=9)
    parser.add_argument("--rules", nargs="+", choices=RULES, default=list(RULES))
    arguments = parser.parse_args()
    for table in arguments.tables:
        for rows in arguments.rows:
            print(
                f"\n{table}, {rows} rows, {arguments.samples} samples (-: not installed or not run)"
            )
            print_table(TABLES[table], rows, arguments.samples, arguments.rules)


if __name__ == "__main__":
    main()
