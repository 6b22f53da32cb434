"""The estimators, beside the NumPy reference where it does the same work."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from .. import reference
from .._base.validation import FloatArray
from .._density.estimator import KernelDensity
from .._regression.linear import CorrentropyRegressor
from .._regression.local import KernelRegressor
from .._zedm.classifier import ZEDMClassifier
from .harness import Case


def _scores(density: Any, X: FloatArray) -> object:
    return density.fit(X).score_samples(X)


def _curve(smoother: KernelRegressor, x: FloatArray, y: FloatArray) -> object:
    return smoother.fit(x, y).predict(x)


def cases() -> Iterator[Case]:
    """Yield the density, the two regressors and the classifier."""
    rng = np.random.default_rng(0)
    for rows, columns in ((100_000, 1), (2000, 3)):
        X = rng.lognormal(size=(rows, columns))
        name = f"KernelDensity, fit and score, {rows:,} x {columns}"
        yield Case(name, partial(_scores, KernelDensity(), X), {})
    yield Case(
        "KernelDensity at a given bandwidth, 2,000 x 3",
        partial(_scores, KernelDensity(0.3), X),
        {"NumPy": lambda: partial(_scores, reference.KernelDensity(0.3), X)},
    )
    x = rng.uniform(0, 6, (300, 1))
    y = np.sin(x[:, 0]) + 0.1 * rng.standard_t(2, len(x))
    yield Case(
        "KernelRegressor, fit and predict, 300 x 1", partial(_curve, KernelRegressor(), x, y), {}
    )
    yield Case(
        "KernelRegressor at a given bandwidth, 300 x 1",
        partial(_curve, KernelRegressor(0.3, robust=False), x, y),
        {"NumPy": lambda: partial(reference.local_regression, x, y, x, np.array([0.3]))},
    )
    table = rng.normal(size=(10_000, 10))
    target = table.sum(axis=1) + rng.standard_cauchy(len(table))
    fit = partial(CorrentropyRegressor().fit, table, target)
    yield Case("CorrentropyRegressor, fit, 10,000 x 10", fit, {})
    fit = partial(ZEDMClassifier(random_state=0).fit, table[:300], target[:300] > 0)
    yield Case("ZEDMClassifier, fit, 300 x 10", fit, {})
