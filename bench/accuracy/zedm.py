"""ZEDMClassifier's defaults beside a scaled default MLPClassifier, with true and with wrong labels.

python -m bench.accuracy.zedm [FOLDER] [--more]
"""

import argparse
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Memory
from scipy.stats import gmean
from sklearn import datasets
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import itlkit as itl
from bench.papers.zedm_data import FOLDER_HELP, Data, load_all

MODELS = {
    "MLPClassifier": lambda seed: make_pipeline(StandardScaler(), MLPClassifier(random_state=seed)),
    "ZEDMClassifier": lambda seed: itl.ZEDMClassifier(random_state=seed),
    "cross-entropy": lambda seed: itl.ZEDMClassifier(loss="cross_entropy", random_state=seed),
    "boosting": lambda seed: HistGradientBoostingClassifier(random_state=seed),
}
COMPARED = ("MLPClassifier", "ZEDMClassifier", "cross-entropy")


def more_data() -> dict[str, Data]:
    """The first three helped to set the defaults; the others did not."""
    diabetes, progress = datasets.load_diabetes(return_X_y=True)
    friedman, response = datasets.make_friedman1(1000, noise=1.0, random_state=5)
    return {
        "iris": datasets.load_iris(return_X_y=True),
        "wine": datasets.load_wine(return_X_y=True),
        "digits": datasets.load_digits(return_X_y=True),
        "diabetes": (diabetes, (progress > np.median(progress)).astype(int)),
        "friedman": (friedman, np.digitize(response, np.quantile(response, [0.25, 0.5, 0.75]))),
        "circles": datasets.make_circles(600, noise=0.1, random_state=5),
        "clusters": datasets.make_classification(
            1000, 40, n_informative=8, n_classes=8, class_sep=2, random_state=5
        ),
    }


def error_and_time(model: str, data: Data, wrong_share: float, repeats: int) -> Any:
    """Return the mean test error and fitting time. Every model meets the same splits and labels."""
    X, y = data
    rng, classes, results = np.random.default_rng(2027), y.max() + 1, []
    splits = RepeatedStratifiedKFold(n_splits=2, n_repeats=repeats, random_state=2027).split(X, y)
    for seed, (train, test) in enumerate(splits):
        labels = y[train]
        wrong = rng.choice(len(train), round(wrong_share * len(train)), replace=False)
        labels[wrong] = (labels[wrong] + rng.integers(1, classes, len(wrong))) % classes
        start = time.process_time()
        fitted = MODELS[model](seed).fit(X[train], labels)
        seconds = time.process_time() - start
        results.append((1 - fitted.score(X[test], y[test]), seconds))
    return np.mean(results, axis=0)


def print_table(data: dict[str, Data], wrong_share: float, repeats: int, memory: Memory) -> None:
    def print_row(title: str, values: Any, form: str) -> None:
        print(f"{title:<26}" + "".join(f"{value:>16{form}}" for value in values), flush=True)

    print()
    print_row(f"Error (%), {wrong_share:.0%} wrong labels", COMPARED, "")
    measures = [memory.cache(error_and_time), error_and_time, error_and_time]
    table = np.empty((len(data), len(COMPARED), 2))
    for row, name in zip(table, data, strict=True):
        row[:] = [
            measure(model, data[name], wrong_share, repeats)
            for measure, model in zip(measures, COMPARED, strict=True)
        ]
        print_row(name, 100 * row[:, 0], ".2f")
    print_row("geometric mean of ratios", gmean(table[..., 0] / table[:, :1, 0]), ".3f")
    print_row("CPU seconds, a fit of each", table[..., 1].sum(0), ".2f")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path, help=FOLDER_HELP)
    parser.add_argument("--more", action="store_true", help="also scikit-learn's own data sets")
    parser.add_argument("--repeats", type=int, default=10, help="two-way splits (default: 10)")
    parser.add_argument("--cache", type=Path, help="a folder that keeps MLPClassifier's results")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    for data in [load_all(arguments.folder, parser), *([more_data()] if arguments.more else [])]:
        for wrong_share in (0.0, 0.2):
            print_table(data, wrong_share, arguments.repeats, Memory(arguments.cache, verbose=0))


if __name__ == "__main__":
    main()
