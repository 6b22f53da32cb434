import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import roc_auc_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from itlkit import OutlierDetector
from rates import in_most_draws, usually


def scores_of(X, **settings):
    return OutlierDetector(**settings).fit(X).training_scores_


def orders(rng, rows=1000):
    """Four columns follow the size, each closely enough to show which one is wrong."""
    size = rng.uniform(1, 5, rows)
    noisy = np.c_[size, 4 * size, size**2, np.sqrt(size)] * rng.normal(1, 0.02, (rows, 4))
    table = pd.DataFrame(noisy, columns=["size", "price", "weight", "height"])
    dates = pd.Timestamp("2020") + pd.to_timedelta(rng.integers(300, size=rows), "D")
    return table.assign(box=np.where(size > 3, "large", "small"), placed=dates)


@parametrize_with_checks([OutlierDetector(0.1)])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("columns", [1, 4, 40])
@usually()
def test_a_tight_cluster_of_outliers_is_found(columns, rng):
    X = rng.normal(size=(1000, columns))
    X[:40] = 0.01 * X[:40] + max(6 / np.sqrt(columns), 2)
    assert roc_auc_score(np.arange(1000) >= 40, scores_of(X)) > 0.95


@pytest.mark.parametrize("gaps", [0, 0.1])
@usually()
def test_ordinary_values_that_do_not_go_together_are_found(gaps, rng):
    table = orders(rng)
    table = table.mask((rng.random(table.shape) < gaps) & (table.index.to_numpy() > 0)[:, None])
    table.loc[0, ["size", "price", "weight", "height", "box"]] = 2, 16, 4, 1.41, "small"
    detector = OutlierDetector(nan_policy="omit").fit(table)
    assert detector.training_scores_.argmin() == 0
    assert detector.predict(table.iloc[:1]) == [-1]


@pytest.mark.parametrize("columns", [1, 3, 30])
@usually()
def test_few_normal_rows_are_called_outliers(columns, rng):
    seen, new = rng.normal(size=(2, 2000, columns))
    detector = OutlierDetector()
    assert np.mean(detector.fit_predict(seen) < 0) < 0.025
    assert np.mean(detector.predict(new) < 0) < 0.025


@pytest.mark.parametrize("column", ["price", "box"])
@in_most_draws(5)
def test_a_wrong_cell_is_named_first(column, rng):
    table = orders(rng)
    wrong = table[(table["size"] < 2) | (table["size"] > 4)].sort_values("size")
    wrong[column] = wrong[column].to_numpy()[::-1]
    wrong = wrong[(wrong["size"] < 1.8) | (wrong["size"] > 4.2)]
    found = OutlierDetector().fit(table).explain(wrong)
    assert found.index.equals(wrong.index)
    assert np.mean(found.idxmax(axis=1) == column) > 0.9


def test_a_cells_surprise_is_half_its_squared_deviations_and_a_gap_has_none(rng):
    detector = OutlierDetector(nan_policy="omit").fit(rng.normal(size=(4000, 2)) * [1e-6, 1e6])
    found = detector.explain([[2e-6, 0], [np.nan, 1e6]])
    assert_allclose(found, [[2, 0], [np.nan, 0.5]], atol=0.5)


def test_a_row_is_judged_without_itself_by_either_call(rng):
    X = rng.normal(size=(300, 3))
    X[0, 0] = 50
    detector = OutlierDetector().fit(X)
    assert_array_equal(detector.score_samples(X), detector.training_scores_)
    assert detector.training_scores_[0] < detector.offset_
    assert detector.explain(X[:1])[0, 0] > 6


def test_order_units_and_threads_do_not_matter(rng):
    X, order = rng.standard_t(3, size=(10_000, 3)), rng.permutation(10_000)
    expected = scores_of(X, n_threads=1)
    assert_array_equal(scores_of(X, n_threads=3), expected)
    assert_allclose(scores_of(X[order]), expected[order], atol=1e-9)
    assert_allclose(scores_of(X * [1e-9, 1, 1e9] + [0, 100, 0]), expected, atol=1e-4)


def test_contamination_sets_the_share_and_no_score(rng):
    X = rng.normal(size=(1000, 2))
    detector = OutlierDetector(0.1)
    assert np.sum(detector.fit_predict(X) < 0) == 100
    assert_array_equal(detector.training_scores_, scores_of(X))


@pytest.mark.parametrize("cell", [1e300, -1e300, 30.0])
def test_a_far_cell_is_an_outlier_and_hides_no_other(cell, rng):
    X = rng.normal(size=(500, 3))
    X[0, 0], X[1, 0] = cell, 12
    assert set(scores_of(X).argsort()[:2]) == {0, 1}


def test_a_new_level_or_a_change_of_a_constant_is_odd(rng):
    table = pd.DataFrame({"x": rng.normal(size=500), "unit": 1.0, "kind": ["a", "b"] * 250})
    new = pd.DataFrame({"x": 0.0, "unit": [1, 2, 1], "kind": ["a", "a", "c"]})
    assert OutlierDetector().fit(table).predict(new).tolist() == [1, -1, -1]


@pytest.mark.parametrize("X", [np.ones((50, 3)), np.eye(2), np.eye(40), [[0.0], [1e-320], [0]]])
def test_degenerate_tables_get_finite_scores(X):
    detector = OutlierDetector().fit(X)
    assert np.isfinite(detector.training_scores_).all()
    assert np.isfinite(detector.explain(X)).all()


def test_a_pickle_answers_alike(rng):
    table = orders(rng, 300)
    detector = OutlierDetector().fit(table.iloc[:200])
    expected = detector.score_samples(table), detector.explain(table)
    twin = pickle.loads(pickle.dumps(detector))
    assert_array_equal(twin.score_samples(table), expected[0])
    assert_array_equal(twin.explain(table), expected[1])


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: OutlierDetector(0.9).fit(np.eye(3)), "contamination"),
        (lambda: OutlierDetector().fit([[1.0]]), "2 rows"),
        (lambda: OutlierDetector().fit([[1.0], [np.nan], [2]]), "nan_policy"),
        (lambda: OutlierDetector().fit(np.eye(3)).explain(np.eye(2)), "3 features"),
    ],
)
def test_errors_name_their_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
