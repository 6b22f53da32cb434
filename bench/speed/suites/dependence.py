"""Mutual information beside scikit-learn and ennemi; the tests beside hyppo and causal-learn."""

from functools import partial

import numpy as np

import itlkit as itl
from itlkit.bench import Case


def table(rng, rows, columns):
    """Columns that share one factor, in strengths from none to a correlation of 0.9."""
    factor = rng.normal(size=rows)
    return factor[:, None] * np.linspace(0, 2, columns) + rng.normal(size=(rows, columns)), factor


def scikit_learn_scores(X, y, jobs):
    from sklearn.feature_selection import mutual_info_classif, mutual_info_regression

    score = mutual_info_classif if y.dtype.kind == "i" else mutual_info_regression
    return partial(score, X, y, n_jobs=jobs)


def ennemi_call(name, *arguments, **options):
    import ennemi

    return partial(getattr(ennemi, name), *arguments, **options)


def hyppo_test(module, name, x, y):
    import importlib

    return partial(getattr(importlib.import_module(f"hyppo.{module}"), name)().test, x, y)


def causal_learn_test(method, *columns):
    from causallearn.utils.cit import CIT

    return lambda: CIT(np.column_stack(columns), method)(0, 1, [2])


def information_cases(rng):
    for rows in (1000, 100_000):
        X, y = table(rng, rows, 20)
        for kind, target in (("numbers", y), ("classes", np.digitize(y, [-0.5, 0.5]))):
            peers = {"scikit-learn": partial(scikit_learn_scores, X, target, -1)}
            if rows == 1000:
                peers["scikit-learn, 1 job"] = partial(scikit_learn_scores, X, target, 1)
            labels = kind == "classes"
            peers["ennemi"] = partial(ennemi_call, "estimate_mi", target, X, discrete_y=labels)
            ours = partial(itl.mutual_information_scores, X, target)
            yield Case(f"scores, {rows:,} x 20, {kind}", ours, peers, target=20)
        peers = {"scikit-learn": partial(scikit_learn_scores, X.round(2), y.round(1), -1)}
        ours = partial(itl.mutual_information_scores, X.round(2), y.round(1))
        yield Case(f"scores, {rows:,} x 20, rounded", ours, peers, target=20)
    X = table(rng, 1000, 100)[0]
    peers = {"ennemi": partial(ennemi_call, "pairwise_mi", X)}
    yield Case("matrix, 1,000 x 100", partial(itl.mutual_information_matrix, X), peers, target=20)
    for rows in (2000, 100_000):
        x, y, z = table(rng, rows, 4)[0].T[1:]
        peers = {"ennemi": partial(ennemi_call, "estimate_mi", y, x, cond=z)}
        ours = partial(itl.mutual_information, x, y, given=z)
        yield Case(f"conditional information, {rows:,}", ours, peers)


def significance_cases(rng):
    for rows in (2000, 100_000, 1_000_000):
        x, y, z = rng.normal(size=(3, rows))
        tests = {
            "independence": (
                partial(itl.independence_test, x, y),
                {k: partial(hyppo_test, "independence", k, x, y) for k in ("Dcorr", "Hsic")},
                20,
            ),
            "two samples": (
                partial(itl.two_sample_test, x[: rows // 2], y[: rows // 2]),
                {
                    k: partial(hyppo_test, "ksample", k, x[:1000], y[:1000])
                    for k in ("Energy", "MMD")
                },
                20,
            ),
            "conditional": (
                partial(itl.independence_test, x, y, given=z),
                {"KCI": partial(causal_learn_test, "kci", x, y, z)},
                100,
            ),
        }
        for name, (ours, peers, target) in tests.items():
            yield Case(f"test, {name}, {rows:,}", ours, peers if rows == 2000 else {}, target)
    x, y, z = rng.normal(size=(3, 2000))
    peers = {"RCIT": partial(causal_learn_test, "rcit", x, y, z)}
    yield Case(
        "test, conditional, beside RCIT", partial(itl.independence_test, x, y, given=z), peers
    )
    X, Y = rng.normal(size=(2, 2000, 5))
    peers = {k: partial(hyppo_test, "independence", k, X, Y) for k in ("Dcorr", "Hsic")}
    yield Case("test, independence, 2,000 x 5", partial(itl.independence_test, X, Y), peers, 20)


def table_cases(rng):
    for rows, columns in ((1000, 20), (100_000, 200)):
        X = rng.normal(size=(rows, columns))
        y = X[:, 0] + np.sin(2 * X[:, 1]) + X[:, 2] * X[:, 3] + rng.normal(size=rows)
        peers = {"scikit-learn": partial(scikit_learn_scores, X, y, -1)} if rows == 1000 else {}
        ours = partial(itl.InformationSelector().fit, X, y)
        yield Case(f"selector, {rows:,} x {columns}", ours, peers)
        yield Case(f"drift, {rows:,} x {columns}", partial(itl.drift_report, *np.split(X, 2)), {})


def cases():
    yield from table_cases(np.random.default_rng(0))
    yield from information_cases(np.random.default_rng(0))
    yield from significance_cases(np.random.default_rng(0))
