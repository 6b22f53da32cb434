"""Z-EDM beside scikit-learn, PyTorch and NumPy: the same network, in float64, for the same epochs.

Time does not depend on the values, so the paper's data sets are stood in for by their shapes.
"""

import warnings
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import itlkit as itl
from itlkit.bench import Case
from itlkit.bench import zedm as microbenchmarks
from itlkit.bench.harness import Call

warnings.simplefilter("ignore", ConvergenceWarning)


@cache
def labelled(rows: int, columns: int, classes: int) -> tuple[Any, Any]:
    X, y = make_classification(
        rows,
        columns,
        n_informative=min(columns, 8),
        n_redundant=0,
        n_classes=classes,
        n_clusters_per_class=1,
        random_state=0,
    )
    return np.ascontiguousarray(StandardScaler().fit_transform(X)), y


def ours(hidden: Any, epochs: int, batch: int | None) -> Any:
    """A network with nothing to search for; `batch=None` is the paper's full-batch solver."""
    solver = {"batch_size": batch} if batch else {"solver": "adaptive_rate", "activation": "tanh"}
    fixed = {"bandwidth": 3.0, "alpha": 0.0, "input_noise": 0.0}
    return itl.ZEDMClassifier(hidden, max_iter=epochs, tol=None, random_state=0, **fixed, **solver)


def scikit_learn(hidden: Any, epochs: int, batch: int | None, rows: int) -> Any:
    # Plain gradient descent is its cheapest full-batch solver.
    plain = {"solver": "sgd", "momentum": 0.0, "activation": "tanh", "shuffle": False}
    return MLPClassifier(
        hidden,
        batch_size=min(batch or rows, rows),
        max_iter=epochs,
        n_iter_no_change=epochs,
        random_state=0,
        **({} if batch else plain),
    )


def torch_fit(X: Any, y: Any, hidden: int, epochs: int, batch: int | None, threads: int) -> Call:
    import torch
    from torch import nn

    inputs, labels = torch.from_numpy(X), torch.from_numpy(y)
    outputs = 1 if y.max() == 1 else int(y.max()) + 1
    targets = labels[:, None].double() if outputs == 1 else labels
    loss = nn.BCEWithLogitsLoss() if outputs == 1 else nn.CrossEntropyLoss()

    def fit() -> None:
        usual_threads = torch.get_num_threads()
        torch.set_num_threads(threads or usual_threads)
        activation = nn.ReLU() if batch else nn.Tanh()
        net = nn.Sequential(nn.Linear(X.shape[1], hidden), activation, nn.Linear(hidden, outputs))
        solver = torch.optim.Adam if batch else torch.optim.SGD
        optimizer = solver(net.double().parameters(), lr=0.01, fused=True)
        for _ in range(epochs):
            for rows in torch.randperm(len(X)).split(batch) if batch else [slice(None)]:
                optimizer.zero_grad()
                loss(net(inputs[rows]), targets[rows]).backward()
                optimizer.step()
        torch.set_num_threads(usual_threads)

    return fit


def fit_case(
    name: str,
    shape: tuple[int, int, int],
    hidden: int,
    epochs: int,
    batch: int | None,
    target: float,
) -> Case:
    X, y = labelled(*shape)
    peers = {
        "scikit-learn": lambda: partial(scikit_learn(hidden, epochs, batch, len(X)).fit, X, y),
        "PyTorch": partial(torch_fit, X, y, hidden, epochs, batch, 0),
        "PyTorch, 1 thread": partial(torch_fit, X, y, hidden, epochs, batch, 1),
    }
    return Case(name, partial(ours(hidden, epochs, batch).fit, X, y), peers, target)


def method_case(name: str, method: str, train: tuple[Any, Any], hidden: Any, *args: Any) -> Case:
    """Time a method of each library's fitted network."""

    def bound(model: Any) -> Call:
        return partial(getattr(model.fit(*train), method), *args)

    peer = partial(bound, scikit_learn(hidden, 1, 200, len(train[1])))
    return Case(f"{method}, {name}", bound(ours(hidden, 1, 200)), {"scikit-learn": peer}, 1.0)


def target_cases() -> Iterator[Case]:
    yield fit_case("500 epochs, half of WDBC, 2 units", (284, 30, 2), 2, 500, None, 20)
    yield fit_case("500 epochs, half of olive, 20 units", (286, 8, 9), 20, 500, None, 10)
    yield fit_case("500 epochs, half of CTG, 20 units", (1063, 21, 10), 20, 500, None, 5)
    for epochs in (1, 3):
        name = f"{epochs}-epoch Adam fit, 100,000 x 50, 100 units"
        yield fit_case(name, (100_000, 50, 2), 100, epochs, 200, 2)
    X, y = labelled(100_000, 50, 2)
    for rows in (1, 100_000):
        yield method_case(f"{rows:,} x 50, 100 units", "predict", (X[:500], y[:500]), 100, X[:rows])
    yield from microbenchmarks.cases()


FORMS: dict[str, Callable[[Any], Any]] = {
    "float32": lambda X: X.astype(np.float32),
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "DataFrame": pd.DataFrame,
    "heavy tails": lambda X: X / np.random.default_rng(0).normal(size=X.shape),
    "0/1": lambda X: (X > 0).astype(float),
}


def varied_cases() -> Iterator[Case]:
    """Sizes and forms of input that nothing was tuned to."""
    for rows, columns, classes, form, hidden in (
        (10, 1, 2, "DataFrame", (100,)),
        (3_000, 200, 5, "float32", (256, 256)),
        (3_000, 7, 50, "heavy tails", (30, 30)),
        (50_000, 1, 2, "strided", (8,)),
        (50_000, 200, 3, "DataFrame", (16,)),
        (50_000, 200, 3, "float32", (100,)),
        (50_000, 40, 2, "0/1", (100,)),
    ):
        X, y = labelled(rows, columns, classes)
        X, name = FORMS[form](X), f"{rows:,} x {columns} {form}, {hidden}"
        weights = np.random.default_rng(0).uniform(size=rows)
        ours_, peer = ours(hidden, 5, 200), scikit_learn(hidden, 5, 200, rows)
        peers = {"scikit-learn": partial(partial, peer.fit, X, y, weights)}
        yield Case(f"weighted fit, {name}", partial(ours_.fit, X, y, weights), peers, 1.0)
        yield method_case(name, "predict_proba", (X[:1000], y[:1000]), hidden, X)
        yield method_case(name, "partial_fit", (X[:1000], y[:1000]), hidden, X[:200], y[:200])
        for function in (itl.zedm_loss, itl.zero_error_density):
            yield microbenchmarks.beside_reference(function, X, f"{rows:,} x {columns} {form}")
    for shape in ((10, 3, 2), (500, 200, 2), (5_000, 20, 4)):
        X, y = labelled(*shape)
        default = make_pipeline(StandardScaler(), MLPClassifier(random_state=0))
        yield Case(
            f"default fit with its search, {shape[0]:,} x {shape[1]}",
            partial(itl.ZEDMClassifier(random_state=0).fit, X, y),
            {"scikit-learn": partial(partial, default.fit, X, y)},
            1.0,
        )


def sparse_cases() -> Iterator[Case]:
    """Default fits. Both libraries stop when they have converged, so here the values matter."""
    rng = np.random.default_rng(0)
    for rows, columns, levels in ((2_000, 12, 8), (3_000, 10, 100)):
        X = OneHotEncoder().fit_transform(rng.integers(levels, size=(rows, columns)))
        y = X @ rng.normal(0, 0.5, X.shape[1]) > rng.logistic(size=rows)
        yield Case(
            f"default fit with its search, {rows:,} x {X.shape[1]:,} one-hot",
            partial(itl.ZEDMClassifier(random_state=0).fit, X, y),
            {"scikit-learn": partial(partial, MLPClassifier(random_state=0).fit, X, y)},
            1.0,
        )


def cases() -> Iterator[Case]:
    yield from target_cases()
    yield from varied_cases()
    yield from sparse_cases()
