"""ZEDMClassifier with 1% and 2% positives, beside cross-entropy and balanced logistic regression.

python -m bench.accuracy.rare_classes
"""

from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, recall_score, roc_auc_score

import itlkit as itl
from bench.papers.zedm_data import Data

SEEDS, TEST_ROWS = range(100, 103), 100_000


def draw(truth: str, rows: int, share: float, seed: int) -> tuple[Data, Data]:
    rng, count = np.random.default_rng(seed), rows + TEST_ROWS
    if truth == "clusters":
        options = {"n_informative": 6, "weights": [1 - share], "flip_y": 0, "random_state": seed}
        X, y = make_classification(count, 20, **options)
    else:
        X = rng.normal(size=(count, 10))
        logits = X[:, :5] @ [1.5, -1, 1, 0.7, 0.5]
        if truth == "curved":
            logits = 1.2 * X[:, 0] * X[:, 1] + 1.5 * X[:, 2] + np.abs(X[:, 3])
        intercept = brentq(lambda shift: expit(logits + shift).mean() - share, -30, 0)
        y = rng.random(count) < expit(logits + intercept)
    return (X[:rows], y[:rows]), (X[rows:], y[rows:])


def areas(truth: str, seed: int) -> list[float]:
    train, (X, y) = draw(truth, 60_000, 0.01, seed)
    models = [
        itl.ZEDMClassifier(loss=loss, random_state=seed) for loss in ("zedm", "cross_entropy")
    ]
    return [roc_auc_score(y, model.fit(*train).decision_function(X)) for model in models]


def weighted(rows: int, seed: int) -> list[float]:
    (X, y), (X_test, y_test) = draw("logistic", rows, 0.02, seed)

    def score(measure: Any, model: Any, weights: Any = None) -> float:
        return measure(y_test, model.fit(X, y, weights).predict(X_test))

    model = itl.ZEDMClassifier(random_state=seed)
    recalls = [score(recall_score, model, np.where(y, weight, 1)) for weight in (50, 50.5)]
    balanced = (
        model.set_params(class_weight="balanced"),
        LogisticRegression(class_weight="balanced"),
    )
    return recalls + [score(balanced_accuracy_score, each) for each in balanced]


def main() -> None:
    print("2% positives: recall at weights of 50 and 50.5; balanced accuracy, ours and logistic")
    for rows in (2000, 5000, 20_000):
        print(f"{rows:<10}", np.mean([weighted(rows, seed) for seed in SEEDS], axis=0).round(3))
    print("1% positives in 60,000 rows: AUC of the default and of cross-entropy")
    for truth in ("logistic", "curved", "clusters"):
        print(f"{truth:<10}", np.mean([areas(truth, seed) for seed in SEEDS], axis=0).round(4))


if __name__ == "__main__":
    main()
