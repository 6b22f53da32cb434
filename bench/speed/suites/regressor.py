"""CorrentropyRegressor beside scikit-learn's HuberRegressor, the fastest of its robust fits."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import HuberRegressor

import itlkit as itl
from itlkit.bench import Case


def fit(make, X, y, weights):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return make().fit(X, y, sample_weight=weights).coef_


def fitting(name, X, rng, *, outliers=0.2, weights=None, target=None):
    rows, columns = X.shape
    truth = rng.normal(size=columns)
    y = np.asarray(X) @ truth + rng.normal(size=rows)
    y += 30 * rng.normal(size=rows) * (rng.random(rows) < outliers)

    def errors(values):
        return ", ".join(f"{k} errs {np.linalg.norm(v - truth):.2g}" for k, v in values.items())

    return Case(
        f"regressor, {rows:,} x {columns}{name}",
        partial(fit, itl.CorrentropyRegressor, X, y, weights),
        {"Huber": lambda: partial(fit, HuberRegressor, X, y, weights)},
        target,
        errors,
    )


def cases():
    rng = np.random.default_rng(0)
    large = rng.normal(size=(100_000, 20))
    yield fitting(", 20% outliers", large, rng, target=3)
    yield fitting(", no outliers", large, rng, outliers=0, target=3)
    for shape in [(10, 1), (200, 5), (1000, 20), (1_000_000, 1)]:
        yield fitting("", rng.normal(size=shape), rng)
    wide = rng.normal(size=(2000, 200))
    yield fitting("", wide, rng)
    yield fitting(", with flags", np.c_[wide[:, :180], wide[:, 180:] > 1], rng)
    medium = large[:10_000, :10]
    yield fitting(", strided", medium, rng)
    yield fitting(", float32", medium.astype(np.float32), rng)
    yield fitting(", DataFrame", pd.DataFrame(medium), rng)
    yield fitting(", weighted", medium.copy(), rng, weights=rng.random(len(medium)))
    yield fitting(", heavy tails", rng.standard_t(2, medium.shape), rng)

    for rows in (10, len(large)):
        X = large[:rows]
        ours, huber = (
            make().fit(large[:500], rng.normal(size=500))
            for make in (itl.CorrentropyRegressor, HuberRegressor)
        )
        peers = {"Huber": partial(partial, huber.predict, X)}
        yield Case(f"regressor, predict {rows:,} x 20", partial(ours.predict, X), peers)
