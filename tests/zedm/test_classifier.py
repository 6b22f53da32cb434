"""ZEDMClassifier as a scikit-learn estimator."""

import copy
import os
import pickle
import signal
import threading
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_blobs
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

import itlkit as itl
from containers import CONTAINERS, MISSING, NOT_REAL_SAMPLES
from itlkit._base import cgroups, progress
from itlkit._zedm.mlp import folds, memory, network, search
from itlkit._zedm.mlp.table import merge_rows

SAVED = Path(__file__).parents[1] / "saved" / "v1" / "zedm_classifier.pickle"
X, y = make_blobs(90, 4, centers=3, cluster_std=3, random_state=0)
solvers = pytest.mark.parametrize("solver", ["adam", "adaptive_rate"])


def small(hidden=(8,), **options):
    return itl.ZEDMClassifier(hidden, **{"max_iter": 30, "random_state": 0, **options})


def assert_same(first, second, rows=X):
    assert_array_equal(first.predict_proba(rows), second.predict_proba(rows))


@pytest.mark.slow
@estimator_checks.parametrize_with_checks(
    [itl.ZEDMClassifier(), itl.ZEDMClassifier(8, solver="adaptive_rate", loss="cross_entropy")]
)
def test_scikit_learns_checks_pass(estimator, check):
    check(estimator)


def test_column_names_are_checked():
    estimator_checks.check_dataframe_column_names_consistency("ZEDMClassifier", small())


@pytest.mark.process
def test_it_works_in_a_pipeline_in_a_parallel_grid_search():
    grid = {"zedmclassifier__bandwidth": [1e-3, 2.0]}
    search = GridSearchCV(make_pipeline(StandardScaler(), small()), grid, cv=2, n_jobs=2).fit(X, y)
    assert search.best_estimator_[-1].bandwidth_ == 2.0


@pytest.mark.parametrize("hold", [np.array, list, pd.Series, pd.Categorical])
def test_string_labels_come_back(hold):
    names = np.array(["ant", "bee", "cat"])
    model = small().fit(X, hold(names[y]))
    assert list(model.predict(X)) == list(names[small().fit(X, y).predict(X)])


@pytest.mark.parametrize("container", CONTAINERS)
def test_containers_give_the_same_model(container):
    whole, hold = np.round(5 * X + 128), CONTAINERS[container]
    model = small(discrete=False).fit(hold(whole), hold(y.astype(float)), hold(y + 1.0))
    expected = small().fit(whole, y, y + 1).predict_proba(whole)
    assert_array_equal(model.predict_proba(hold(whole)), expected)


@solvers
def test_the_order_of_rows_and_repeats_or_weights_change_no_bit(rng, solver):
    counts = rng.choice([0, 1, 1, 2, 3, 30], len(y))
    rows = rng.permutation(np.repeat(np.arange(len(y)), counts))
    assert_same(small(solver=solver).fit(X, y, counts), small(solver=solver).fit(X[rows], y[rows]))


def test_fractional_weights_are_relative(rng):
    weights = rng.uniform(size=len(y))
    assert_same(small().fit(X, y, weights), small().fit(X, y, weights * 2.0**-900))


@solvers
def test_a_seed_fixes_the_result_whatever_the_threads(solver):
    data = make_blobs(1500, 40, random_state=0)
    models = [
        small(60, solver=solver, max_iter=2, batch_size=700, n_threads=threads).fit(*data)
        for threads in (1, 2, 5)
    ]
    for model in models[1:]:
        assert_same(model, models[0], data[0])
    assert small().fit(X, y).loss_ != small(random_state=1).fit(X, y).loss_


def test_folds_do_not_line_up_with_a_grid(rng):
    grid = np.indices((2, 40, 3)).reshape(3, -1).T
    table, _ = merge_rows(grid * 1.0, grid[:, 0].copy(), np.ones(len(grid)), 0)
    for held in folds.deal(table, 3, rng, 0).folds == np.c_[:3]:
        assert set(table.inputs[held, 2]) == {0, 1, 2}
        assert_array_equal(np.bincount(table.labels[held]), [40, 40])


def test_a_search_short_of_memory_finds_the_same(monkeypatch):
    expected = small().fit(X, y)
    monkeypatch.setattr(search, "_USUAL_TRIAL_BYTES", 1)
    monkeypatch.setattr(search, "_MOST_TRIAL_BYTES", 1)
    assert_same(small().fit(X, y), expected)


def test_the_attributes_describe_the_network():
    options = {"bandwidth": 2.5, "alpha": 0.3, "input_noise": 0.0, "scale_inputs": False}
    model = small((6, 5), activation="tanh", **options).fit(X, y)
    (w0, w1, w2), (b0, b1, b2) = model.coefs_, model.intercepts_
    scores = np.tanh(np.tanh(X @ w0 + b0) @ w1 + b1) @ w2 + b2
    assert_allclose(model.decision_function(X), 2 * scores, atol=1e-11)
    assert (model.bandwidth_, model.alpha_, model.input_noise_) == (2.5, 0.3, 0.0)
    assert small(loss="squared_error").fit(X, y).bandwidth_ is None


@solvers
def test_tol_stops_training_unless_it_is_none(solver):
    assert small(solver=solver, max_iter=900, tol=0.1).fit(X, y).n_iter_ < 900
    model = small(solver=solver, max_iter=900, tol=None).fit(X, y)
    assert model.n_iter_ == len(model.loss_curve_) == 900
    assert model.loss_ == model.loss_curve_[-1] < model.loss_curve_[0]


@solvers
def test_a_warm_start_carries_on_exactly(solver):
    noise = 0.2 if solver == "adam" else 0.0
    options = {"solver": solver, "bandwidth": 2.0, "alpha": 1.0, "input_noise": noise}
    twice = small(max_iter=15, warm_start=True, **options).fit(X, y).fit(X, y)
    assert_allclose(twice.loss_curve_, small(**options).fit(X, y).loss_curve_, rtol=1e-9)


@pytest.mark.parametrize("batch", [1, 30])
def test_partial_fit_learns_from_a_raw_stream(batch):
    rows, labels = make_blobs(900, 3, random_state=2)
    model = small(16)
    for first in range(0, 600, batch):
        part = slice(first, first + batch)
        model.partial_fit(1e4 * rows[part] + 1e6, labels[part], classes=[0, 1, 2])
    assert model.score(1e4 * rows[600:] + 1e6, labels[600:]) > 0.97


def test_partial_fit_learns_a_late_class_from_a_column_that_was_constant(rng):
    labels = np.r_[rng.integers(2, size=2000), rng.integers(3, size=3000)]
    rows = np.c_[(labels == 1) + 0.1 * rng.normal(size=5000), 1e-6 * (labels == 2)]
    model = small(16)
    for part in np.split(np.arange(5000), 100):
        model.partial_fit(rows[part], labels[part], classes=[0, 1, 2])
    assert model.score(rows, labels) > 0.99


def test_a_failed_call_changes_nothing():
    with pytest.raises(ValueError, match="classes must be passed"):
        small().partial_fit(X, y)
    model = small().fit(X, y)
    before = copy.deepcopy(model)
    for message, call in {
        "not among the classes": lambda: model.partial_fit(X, y + 1),
        "classes must stay": lambda: model.partial_fit(X, y, classes=[0, 1]),
        "at least two classes": lambda: model.fit(X[:, :2], 0 * y),
        "diverged": lambda: model.set_params(learning_rate_init=1e300).fit(X[:, :2], y),
        "cannot change": lambda: model.set_params(activation="tanh").partial_fit(X, y),
    }.items():
        with pytest.raises(ValueError, match=message):
            call()
        assert_same(model, before)
    assert_same(model.set_params(**before.get_params()).partial_fit(X, y), before.partial_fit(X, y))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("hidden_layer_sizes", value) for value in (0, (4, -1), 2.5, "64", None)),
        *(("bandwidth", value) for value in (0, np.nan, "wide", None, [1, 2])),
        *((name, "other") for name in ("loss", "solver", "activation", "scale_inputs")),
        *((name, -1) for name in ("alpha", "input_noise", "tol", "learning_rate_init")),
        *((name, 0) for name in ("max_iter", "batch_size", "n_threads")),
    ],
)
def test_a_bad_parameter_is_named(name, value):
    model = small().set_params(**{name: value})
    with pytest.raises((TypeError, ValueError), match=name):
        model.fit(X, y)
    with pytest.raises(NotFittedError):
        model.predict(X)


@pytest.mark.parametrize("spoil", MISSING.values(), ids=MISSING)
def test_a_missing_label_or_weight_is_reported_by_row(spoil):
    for call in (
        lambda: small().fit(X, spoil(y * 1.0)),
        lambda: small().fit(X, y, spoil(y + 1.0)),
    ):
        with pytest.raises(ValueError, match="row 3"):
            call()


@pytest.mark.parametrize("missing", [None, np.nan, pd.NA])
def test_a_missing_string_label_is_reported_by_row(missing):
    with pytest.raises(ValueError, match="row 3"):
        small().fit(X[:5], ["a", "b", "a", missing, "b"])


@pytest.mark.parametrize("spoil", NOT_REAL_SAMPLES.values(), ids=NOT_REAL_SAMPLES)
def test_what_is_not_real_is_refused(spoil):
    with pytest.raises((TypeError, ValueError), match="X"):
        small().fit(spoil(X), y)


@solvers
@pytest.mark.parametrize("hidden", [(2**28, 2**28), (6000, 6000), 2**21])
def test_a_network_too_large_for_memory_is_refused_before_it_is_made(monkeypatch, solver, hidden):
    monkeypatch.setattr(memory, "memory_limit", lambda: 2**30)
    monkeypatch.setattr(network, "initial_parameters", None)
    model = small(hidden, solver=solver)
    for call in (model.fit, partial(model.partial_fit, classes=[0, 1, 2])):
        with pytest.raises(MemoryError, match=r"are 1\.0 GiB: make hidden_layer_sizes smaller"):
            call(X, y)


V1, V2 = "4:memory:/pod/box\n2:cpu,cpuacct:/\n0::/\n", "0::/pod/box\n"


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        (V2, {"memory.max": 4096}, 4096),
        (V2, {"memory.max": "max", "pod/box/memory.max": 4096}, 4096),
        (V2, {"pod/memory.max": 4096, "pod/box/memory.max": 8192}, 4096),
        (V2, {"pod/box/memory.max": "max", "other/memory.max": 4096}, None),
        (V1, {"memory/pod/box/memory.limit_in_bytes": 4096}, 4096),
        (V1, {"memory/memory.limit_in_bytes": 2**63 - 4096}, None),
        ("", {}, None),
    ],
)
def test_the_memory_limit_is_that_of_the_processs_own_group(monkeypatch, groups, files, expected):
    texts = {Path("/sys/fs/cgroup", name): str(text) for name, text in files.items()}
    texts[Path("/proc/self/cgroup")] = groups
    monkeypatch.setattr(cgroups, "_read", lambda path: texts.get(path, ""))
    limit = memory.memory_limit.__wrapped__()
    assert limit == expected if expected else 2**27 < limit < 2**50


@given(st.data(), st.integers(2, 40), st.integers(1, 10), st.sampled_from(["f8", "f4", "i8", "?"]))
def test_any_finite_table_gives_probabilities(data, rows, columns, dtype):
    finite = {"allow_nan": False, "allow_infinity": False}
    tables = arrays.arrays(dtype, (rows, columns), elements=finite)
    labels = np.arange(rows) % data.draw(st.integers(2, 5))
    weights = data.draw(st.none() | arrays.arrays("f8", rows, elements=st.floats(1e-320, 1e308)))
    model = small(
        data.draw(st.lists(st.integers(1, 9), max_size=2)),
        max_iter=3,
        loss=data.draw(st.sampled_from(["zedm", "squared_error", "cross_entropy"])),
        solver=data.draw(st.sampled_from(["adam", "adaptive_rate"])),
    )
    model.fit(data.draw(tables), labels, weights).partial_fit(data.draw(tables), labels)
    probabilities = model.predict_proba(data.draw(tables))
    assert probabilities.min() >= 0
    assert_allclose(probabilities.sum(1), 1)


def test_the_saved_model_of_the_first_release_loads_and_carries_on():
    model, rows, labels, before, after = pickle.loads(SAVED.read_bytes())
    assert_allclose(model.predict_proba(rows), before, atol=1e-11)
    assert model.get_params()["class_weight"] is None
    assert_allclose(model.partial_fit(rows, labels).predict_proba(rows), after, atol=1e-9)


@solvers
def test_a_pickled_model_carries_on_bit_for_bit(solver):
    model = small(solver=solver).fit(X, y)
    assert_same(pickle.loads(pickle.dumps(model)).partial_fit(X, y), model.partial_fit(X, y))


def test_fields_that_do_not_fit_each_other_are_refused():
    fitted = small().fit(X, y)
    for damage in ({"_state": fitted._state[:, 1:]}, {"_sizes": (4, -8, 3)}, {"_moments": X[0]}):
        model = copy.copy(fitted)
        vars(model).update(damage)
        with pytest.raises(ValueError, match=r"match|range|each column"):
            model.predict(X)


def test_shares_of_counts_act_as_the_counts(rng):
    counts = rng.integers(1, 5, len(X))
    expected = small().fit(X, y, counts).predict_proba(X)
    assert_allclose(small().fit(X, y, counts / counts.sum()).predict_proba(X), expected, atol=1e-9)


def test_progress_is_shown_only_on_request(capsys, monkeypatch):
    monkeypatch.setattr(progress, "_DELAY_SECONDS", 0)
    small().fit(X, y)
    assert not capsys.readouterr().err
    small(verbose=True).fit(X, y)
    shown = capsys.readouterr().err
    assert "Choosing settings: 100%" in shown
    assert "Training: 100%" in shown


@pytest.mark.process
@pytest.mark.parametrize(
    "options",
    [
        {"solver": "adaptive_rate", "bandwidth": 2.0},
        {"bandwidth": 2.0, "alpha": 1.0, "input_noise": 0.1, "verbose": True},
        {"hidden": (500, 500), "batch_size": 1},  # Still searching.
    ],
)
def test_ctrl_c_stops_a_fit(options):
    model = small(max_iter=10**12, tol=None, **options)
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert not hasattr(model, "classes_")


@pytest.mark.parametrize("container", [list, tuple])
def test_nan_among_string_labels_is_not_a_class(container):
    with pytest.raises(ValueError, match="nan in row 2"):
        itl.ZEDMClassifier().fit(np.eye(3), container(["a", "b", np.nan]))
