"""OutlierDetector beside scikit-learn's isolation forest: a fit, and a score for every row."""

from functools import partial

import numpy as np

import itlkit as itl
from itlkit.bench import Case


def forest(X):
    from sklearn.ensemble import IsolationForest

    return lambda: IsolationForest(n_jobs=-1).fit(X).score_samples(X)


def cases():
    rng = np.random.default_rng(0)
    for rows, columns in ((200, 5), (3000, 10), (3000, 100), (100_000, 10), (1_000_000, 10)):
        X = rng.standard_t(5, size=(rows, columns)) @ rng.normal(size=(columns, columns))
        ours = partial(itl.OutlierDetector().fit, X)
        yield Case(f"fit, {rows:,} x {columns}", ours, {"IsolationForest": partial(forest, X)}, 2)
