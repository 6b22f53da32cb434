"""ZEDMClassifier's `label_issues_` beside cleanlab's, on real tables with flipped labels.

python -m bench.accuracy.wrong_labels [FOLDER] [--tuning] [--cache FOLDER]

The tasks are those of real_classes.py, or with FOLDER the paper's tables, with three draws of each.
cleanlab gets five-fold held-out probabilities.
"""

import argparse
import zlib
from pathlib import Path

import numpy as np
from cleanlab.filter import find_label_issues
from joblib import Memory
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, f1_score
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import itlkit as itl
from bench.accuracy.real_classes import tasks
from bench.accuracy.real_columns import PACKAGES
from bench.papers.zedm_data import FOLDER_HELP, Data, load_all

Labels = NDArray[np.int64]
Verdict = tuple[NDArray[np.bool_], NDArray[np.float64]]  # The mask, and a doubt that ranks rows.

PEERS = {
    "logistic": make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)),
    "boosting": HistGradientBoostingClassifier(random_state=0),
}
MOST_CLASS_RATE = 0.4
# A task is clear if logistic regression, on true labels, has under this share of a guess's errors.
CLEAR_ERROR = 0.4


def flipped(y: Labels, kind: str, rng: np.random.Generator) -> Labels:
    """Flip 10 to 30% of the labels: to any other class, or by each class's own rate and target."""
    classes, share = y.max() + 1, rng.uniform(0.1, 0.3)
    if kind == "uniform":
        wrong = rng.random(len(y)) < share
        return np.where(wrong, (y + rng.integers(1, classes, len(y))) % classes, y)
    rates = np.minimum(share * classes * rng.dirichlet(np.ones(classes)), MOST_CLASS_RATE)
    targets = (np.arange(classes) + rng.integers(1, classes, classes)) % classes
    return np.where(rng.random(len(y)) < rates[y], targets[y], y)


def peer_probabilities(peer: str, task: Data) -> NDArray[np.float64]:
    return np.asarray(cross_val_predict(PEERS[peer], *task, cv=5, method="predict_proba"))


def verdicts(task: Data, memory: Memory) -> list[Verdict]:
    X, y = task
    found = []
    for peer in PEERS:
        chances = memory.cache(peer_probabilities)(peer, task)
        found.append((find_label_issues(y, chances, n_jobs=1), 1 - chances[np.arange(len(y)), y]))
    model = itl.ZEDMClassifier(random_state=0).fit(X, y)
    return [*found, (model.label_issues_, model.label_doubt_)]


def figures(name: str, task: Data, memory: Memory) -> dict[str, list[float]]:
    """Return each figure for the peers and then for ZEDMClassifier."""
    X, y = task
    masks, rarest = [mask for mask, _ in verdicts(task, memory)], y == np.bincount(y).argmin()
    found = {
        "true labels: share flagged": [mask.mean() for mask in masks],
        "true labels: share of the rarest class": [mask[rarest].mean() for mask in masks],
    }
    for kind in ("uniform", "dependent"):
        labels = flipped(y, kind, np.random.default_rng(zlib.crc32((name + kind).encode())))
        if (wrong := labels != y).any():
            masks, doubts = zip(*verdicts((X, labels), memory), strict=True)
            found[f"{kind} flips: F1"] = [f1_score(wrong, mask) for mask in masks]
            found[f"{kind} flips: average precision"] = [
                average_precision_score(wrong, doubt) for doubt in doubts
            ]
    return found


def is_clear(task: Data, memory: Memory) -> bool:
    _, y = task
    errors = np.sum(memory.cache(peer_probabilities)("logistic", task).argmax(1) != y)
    return bool(errors < CLEAR_ERROR * (len(y) - np.bincount(y).max()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path, help=FOLDER_HELP)
    parser.add_argument("--tuning", action="store_true", help="the tables that set the priors")
    parser.add_argument("--cache", type=Path, help="a folder that keeps the peers' results")
    arguments = parser.parse_args()
    memory = Memory(arguments.cache, verbose=0)
    tuning, held_out = PACKAGES["tuning"], PACKAGES["held out"]
    if arguments.folder:
        paper = load_all(arguments.folder, parser)
        del paper["wdbc"]  # It helped to set the priors.
        data = {f"{name}/{draw}": task for name, task in paper.items() for draw in range(3)}
    else:
        data = dict(tasks(tuning, ()) if arguments.tuning else tasks(held_out, tuning))
    results = {name: figures(name, task, memory) for name, task in data.items()}
    clear = [name for name, task in data.items() if is_clear(task, memory)]
    for title, names in {"All": list(data), "Clear": clear}.items():
        print(f"\n{title}, {len(names)} tasks:", *PEERS, "ZEDMClassifier", sep="  ")
        for figure in dict.fromkeys(figure for own in results.values() for figure in own):
            rows = np.array([results[name][figure] for name in names if figure in results[name]])
            error = np.std(rows[:, -1] - rows[:, 0], ddof=1) / np.sqrt(len(rows))
            means = (f"{mean:7.3f}" for mean in rows.mean(0))
            print(f"{figure:<40}", *means, f"  gap to logistic ± {error:.3f}")


if __name__ == "__main__":
    main()
