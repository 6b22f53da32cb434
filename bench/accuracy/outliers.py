"""`OutlierDetector` beside an isolation forest, nearest neighbours, and PyOD's ECOD and LOF.

ITLKIT_DATA=FOLDER python -m bench.accuracy.outliers

The score is the area under the ROC curve. FOLDER/outliers holds tables with labelled anomalies.
"""

import os
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from pyod.models.ecod import ECOD
from pyod.models.knn import KNN
from pyod.models.lof import LOF
from sklearn import datasets
from sklearn.ensemble import HistGradientBoostingRegressor, IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import StandardScaler

import itlkit as itl
from bench.accuracy.density import mixed_tables
from bench.accuracy.real_columns import PACKAGES

FOLDER = Path(os.environ["ITLKIT_DATA"])


def ours(seen, new):
    model = itl.OutlierDetector().fit(seen)
    return -(model.training_scores_ if new is None else model.score_samples(new))


def forest(seen, new):
    return -IsolationForest(random_state=0).fit(seen).score_samples(seen if new is None else new)


def from_pyod(make):
    def score(seen, new):
        scale = StandardScaler().fit(seen).transform
        model = make().fit(scale(seen))
        return model.decision_scores_ if new is None else model.decision_function(scale(new))

    return score


METHODS = {"itlkit": ours, "forest": forest, "neighbours": from_pyod(lambda: KNN(method="mean"))}
METHODS |= {"ECOD": from_pyod(ECOD), "LOF": from_pyod(LOF)}


def labelled():
    return [
        (table["X"], table["y"]) for table in map(np.load, sorted(FOLDER.glob("outliers/*.npz")))
    ]


def rare_classes():
    """Each class of a table in turn is thinned to 3% of the rows."""
    tables = [datasets.load_iris(return_X_y=True), datasets.load_digits(return_X_y=True)]
    for name in ("olive", "new_thyroid", "sonar"):
        frame = pd.read_csv(FOLDER / f"classification/{name}.csv")
        tables.append((frame.drop(columns="label").to_numpy(float), frame.label.to_numpy()))
    rng = np.random.default_rng(0)
    for X, labels in tables:
        for label in np.unique(labels):
            usual, rare = (rng.permutation(X[side]) for side in (labels != label, labels == label))
            rows = np.r_[usual, rare[: max(len(usual) // 33, 3)]]
            yield rows, np.arange(len(rows)) >= len(usual)


def areas(method, X, y):
    """With the anomalies among the rows; fitted to half of the normal rows; the first's time."""
    start, seen = time.perf_counter(), ~y & (np.arange(len(y)) % 2 == 0)
    scores, seconds = method(X, None), time.perf_counter() - start
    return roc_auc_score(y, scores), roc_auc_score(y[~seen], method(X[seen], X[~seen])), seconds


def swapped(method, table, rng):
    """The anomalies are new rows, of whose cells a third come from other rows."""
    seen, held = table[::2], table[1::2]
    chosen = rng.random(held.shape).argsort(axis=1) < held.shape[1] / 3
    rows = np.r_[held, np.where(chosen, rng.permuted(held, axis=0), held)]
    return roc_auc_score(np.arange(len(rows)) >= len(held), method(seen, rows))


def named_first(table, rng):
    """Yield, for each column that the others determine, how often its wrong cell is named first."""
    seen, held = table[::2], table[1::2]
    detector = itl.OutlierDetector().fit(seen)
    for column in range(table.shape[1]):
        inputs, queries = (np.delete(rows, column, axis=1) for rows in (seen, held))
        model = HistGradientBoostingRegressor(max_iter=50).fit(inputs, seen[:, column])
        if model.score(queries, held[:, column]) > 0.9:
            rows = held.copy()
            rows[:, column] = rng.permutation(held[:, column])
            wrong = np.abs(rows - held)[:, column] > 1.5 * held[:, column].std()
            yield np.mean(detector.explain(rows[wrong]).argmax(axis=1) == column)


def main():
    warnings.simplefilter("ignore")
    tables = [table for own in PACKAGES.values() for name in own for table in mixed_tables(name)]
    groups = {"first half": labelled()[::2], "second half": labelled()[1::2]}
    print("Unlabelled, novel and seconds:", *groups, "rare classes; then swapped cells", sep=", ")
    for name, method in METHODS.items():
        tasks = [*groups.values(), rare_classes()]
        found = [np.mean([areas(method, *task) for task in own], axis=0).round(3) for own in tasks]
        rng = np.random.default_rng(0)
        print(f"{name:12}", *found, f"{np.mean([swapped(method, own, rng) for own in tables]):.3f}")
    shares = [share for table in tables for share in named_first(table, rng)]
    print(f"{len(tables)} tables, {len(shares)} determined columns; the wrong cell comes first in")
    print(
        f"a mean of {np.mean(shares):.0%}, with quartiles", np.quantile(shares, [0.25, 0.5, 0.75])
    )


if __name__ == "__main__":
    main()
