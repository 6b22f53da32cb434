"""What ZEDMClassifier learns with no arguments, and the paper's experiment."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import datasets
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score, train_test_split

import itlkit as itl
from rates import usually

pytestmark = pytest.mark.slow


def seed(rng):
    return int(rng.integers(2**31))


def fitted(X, y, **options):
    return itl.ZEDMClassifier(random_state=0, **options).fit(X, y)


def blobs(rng, sizes, columns):
    """Unit normal classes, whose centres are at least 8 apart."""
    corners = rng.choice(2**columns, len(sizes), replace=False)[:, None] >> np.arange(columns) & 1
    return datasets.make_blobs(sizes, centers=8 * corners, random_state=seed(rng))


def halves(rng, X, y):
    X_train, X_test, y_train, y_test = train_test_split(
        X, y, test_size=0.5, stratify=y, random_state=seed(rng)
    )
    return (X_train, y_train), (X_test, y_test)


@pytest.mark.parametrize(("scale", "shift"), [(1e-150, 0), (1e150, 0), (1e304, 0), (1, 1e9)])
def test_units_and_offsets_do_not_matter(scale, shift):
    X, y = datasets.load_wine(return_X_y=True)
    moved = X * scale + shift
    expected = fitted(X, y, max_iter=10).predict_proba(X)
    assert_allclose(fitted(moved, y, max_iter=10).predict_proba(moved), expected, atol=1e-3)


def test_constant_columns_are_ignored_and_a_wild_row_does_no_harm(rng):
    (X, y), (X_test, y_test) = halves(rng, *datasets.load_wine(return_X_y=True))
    X[0] = 1e12
    model = fitted(np.c_[np.full(len(X), 0.1), X], y)
    assert model.score(np.c_[np.full(len(X_test), 1e9), X_test], y_test) > 0.88


@usually(0.98, 9)
def test_rare_classes_are_learnt(rng):
    train, (X, y) = halves(rng, *blobs(rng, [1000, 1000, 8, 6], 4))
    assert fitted(*train).score(X[y >= 2], y[y >= 2]) > 0.8


@pytest.mark.parametrize("solver", ["adam", "adaptive_rate"])
def test_fifty_classes_are_learnt(rng, solver):
    train, test = halves(rng, *blobs(rng, [20] * 50, 10))
    assert fitted(*train, solver=solver).score(*test) > 0.97


def test_classes_that_enclose_each_other_are_learnt(rng):
    data = datasets.make_gaussian_quantiles(
        n_samples=2000, n_features=6, n_classes=4, random_state=seed(rng)
    )
    train, test = halves(rng, *data)
    assert fitted(*train).score(*test) > 0.83


@pytest.mark.parametrize(("bits", "repeats"), [(2, 1), (2, 200), (5, 30)])
def test_a_small_truth_table_is_learnt(bits, repeats):
    X = np.tile(np.indices([2] * bits).reshape(bits, -1).T, (repeats, 1))
    assert fitted(X, X.sum(1) % 2).score(X, X.sum(1) % 2) == 1


def test_a_class_that_fills_one_cell_of_a_truth_table_is_learnt(rng):
    X = rng.integers(2, size=(2000, 5))
    found = fitted(X, X.all(1)).predict_proba(X)[:, 1]
    assert_allclose(found, X.all(1), atol=0.1)


def test_one_row_a_class_is_learnt(rng):
    X = rng.normal(size=(30, 8))
    assert fitted(X, np.arange(30)).score(X, np.arange(30)) == 1


def test_wrong_labels_narrow_the_bandwidth_and_do_little_harm(rng):
    (X, y), test = halves(rng, *datasets.load_digits(return_X_y=True))
    spoilt = np.where(rng.uniform(size=len(y)) < 0.2, (y + rng.integers(1, 10, len(y))) % 10, y)
    model = fitted(X, spoilt)
    assert model.bandwidth_ < 2
    assert model.score(*test) > 0.935


@usually(0.98, 9)
def test_probabilities_are_calibrated_on_a_large_table(rng):
    X = rng.normal(size=(30_000, 3))
    truth = 1 / (1 + np.exp(-2 * X[:, 0]))
    model = fitted(X, rng.uniform(size=len(X)) < truth, hidden_layer_sizes=8, max_iter=20)
    assert np.abs(model.predict_proba(X)[:, 1] - truth).mean() < 0.05


def test_the_papers_network_reaches_its_error_on_wdbc(rng):
    options = {"solver": "adaptive_rate", "activation": "tanh", "max_iter": 25, "tol": None}
    model = itl.ZEDMClassifier(2, bandwidth=0.8, random_state=seed(rng), **options)
    splits = RepeatedStratifiedKFold(n_splits=2, n_repeats=20, random_state=seed(rng))
    scores = cross_val_score(model, *datasets.load_breast_cancer(return_X_y=True), cv=splits)
    assert 100 * (1 - scores.mean()) == pytest.approx(2.46, abs=0.4)


@pytest.mark.process
def test_the_experiment_runs_without_a_data_folder(tmp_path):
    script = Path(__file__).parents[2] / "bench" / "papers" / "zedm.py"
    command = [sys.executable, script, "--quick", "--jobs", "1", "--output", tmp_path]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    errors = re.findall(r"([\d.]+)\(", re.search(r"^  Z-EDM .*", output, re.MULTILINE)[0])
    assert [float(error) for error in errors] == pytest.approx([2.46] * 6, abs=0.8)
    assert len(list(tmp_path.glob("zedm_fig[345].png"))) == 3


@pytest.mark.parametrize("code", [-99, 9999, 1e37])
@pytest.mark.parametrize("share", [0.05, 0.25])
def test_a_common_code_for_missing_does_not_hide_a_column(code, share, rng):
    X = rng.normal(size=(800, 4))
    y = X[:, 0] + X[:, 1] > 0
    coded = np.where(rng.random((400, 4)) < share, code, X[:400])
    assert itl.ZEDMClassifier(random_state=0).fit(coded, y[:400]).score(X[400:], y[400:]) > 0.9
