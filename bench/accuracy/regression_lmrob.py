"""CorrentropyRegressor beside the MM-estimate of R's robustbase, in error and in CPU time.

Needs `Rscript` on the path, with robustbase (conda-forge's r-robustbase). Both use one thread.
"""

import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

import itlkit as itl

from .regression import OUTLIERS, print_table, unspoiled

SHAPES = {(20, 1): 100, (50, 2): 100, (200, 5): 40, (1000, 20): 3, (10_000, 10): 2}  # Samples.

# Reads each table's shape, inputs and targets, and writes a line for each.
SCRIPT = """
library(robustbase)
set.seed(0)
input <- file(commandArgs(TRUE)[1], "rb")
while (length(shape <- readBin(input, "double", 2))) {
  X <- matrix(readBin(input, "double", prod(shape)), shape[1], byrow = TRUE)
  y <- readBin(input, "double", shape[1])
  start <- proc.time()
  fit <- try(suppressWarnings(lmrob(y ~ X)), silent = TRUE)
  seconds <- sum((proc.time() - start)[1:2])
  found <- if (is.list(fit)) c(fit$scale, replace(coef(fit), is.na(coef(fit)), 0)) else NaN
  cat(sprintf("%.17g", c(seconds, rep_len(found, shape[2] + 2))), "\\n")
}
"""


class Line(NamedTuple):
    seconds: float
    scale: float
    intercept: float
    slopes: np.ndarray

    def predict(self, X):
        return X @ self.slopes + self.intercept


def lmrob(tables):
    """Fit each (X, y) with the default settings. A fit that fails is NaN."""
    with tempfile.TemporaryDirectory() as folder:
        script, data = Path(folder, "fit.R"), Path(folder, "tables")
        script.write_text(SCRIPT)
        np.concatenate([np.r_[X.shape, X.ravel(), y] for X, y in tables]).tofile(data)
        output = subprocess.check_output(["Rscript", script, data], text=True)
    lines = [np.array(line.split(), float) for line in output.splitlines()]
    return [Line(*line[:3], line[3:]) for line in lines]


def ours(tables):
    lines = []
    for X, y in tables:
        start = time.process_time()
        model = itl.CorrentropyRegressor(n_threads=1).fit(X, y)
        lines.append(Line(time.process_time() - start, model.scale_, model.intercept_, model.coef_))
    return lines


def compare(spoil, shape):
    """The mean length of the slopes' error and the mean seconds: a row for ours, one for R's."""
    rng, tables, bad = np.random.default_rng(6), [], shape[0] // 5
    for _ in range(SHAPES[shape]):
        X = rng.normal(size=shape)
        y = X.sum(1) + rng.normal(size=shape[0])
        X[:bad], y[:bad] = spoil(rng, X[:bad], y[:bad])
        tables.append((X, y))
    fits = ours(tables), lmrob(tables)
    return np.nanmean([[(np.linalg.norm(f.slopes - 1), f.seconds) for f in own] for own in fits], 1)


def main():
    ours([(np.eye(3), np.arange(3.0))])  # The first call imports.
    found = {
        spoil.__name__.replace("_", " "): np.array([compare(spoil, shape) for shape in SHAPES])
        for spoil in (unspoiled, *OUTLIERS)
    }
    print_table("error / lmrob's", SHAPES, {k: v[:, 0, 0] / v[:, 1, 0] for k, v in found.items()})
    own, theirs = 1e3 * np.median(list(found.values()), axis=0)[:, :, 1].T
    print_table("milliseconds", SHAPES, {"itlkit": own, "lmrob": theirs, "ratio": theirs / own})


if __name__ == "__main__":
    main()
