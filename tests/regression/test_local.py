"""KernelRegressor against its plain version and statsmodels, and as a scikit-learn estimator."""

import pickle
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

import itlkit as itl
from itlkit import KernelRegressor, reference

MODES = {
    "adaptive": ({}, 1),
    "one width": ({"adaptive": False}, 1),
    "plain": ({"robust": False}, 1),
    "given": ({"bandwidth": 0.1}, 1),
    "table": ({}, 3),
    "plain constants": ({"robust": False, "degree": 0}, 2),
}
each_mode = pytest.mark.parametrize(("options", "d"), MODES.values(), ids=MODES)


def wave(rng, n=200, d=1, outliers=0):
    X = rng.random((n, d))
    y = np.sin(6 * X[:, 0]) + X[:, -1] ** 2 + 0.2 * rng.normal(size=n)
    y[:outliers] += rng.uniform(2, 4, outliers)
    return X, y


def answers(X, y, queries, weights=None, **options):
    model = KernelRegressor(**options).fit(X, y, weights)
    return np.array(model.predict(queries, return_std=True))


@parametrize_with_checks([KernelRegressor(), KernelRegressor(degree=0, robust=False)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("degree", [0, 1])
@pytest.mark.parametrize(("n", "d"), [(9, 1), (130, 1), (301, 2), (70, 4)])
def test_fits_and_errors_match_the_reference_also_where_they_widen(rng, n, d, degree):
    X, y = wave(rng, n, d)
    X = X**3
    queries, widths = rng.uniform(X.min(0), X.max(0), (50, d)), rng.uniform(0.01, 0.03, d) * d
    found = answers(X, y, queries, bandwidth=widths, degree=degree, robust=False)
    assert_allclose(found, reference.local_regression(X, y, queries, widths, degree), atol=1e-6)


@pytest.mark.parametrize("skewed", [False, True])
def test_a_robust_fit_matches_the_reference(rng, skewed):
    X, y = wave(rng, 300, outliers=30)
    y += skewed * rng.exponential(size=300)
    expected = reference.local_regression(X, y, X, np.array([0.05]), robust=True)
    assert_allclose(answers(X, y, X, bandwidth=0.05), expected, atol=1e-6)


@pytest.mark.parametrize("robust", [False, True])
@pytest.mark.parametrize("power", [1, 4])
def test_the_adaptive_curve_matches_the_reference(rng, robust, power):
    X, y = wave(rng, 120, outliers=6 * robust)
    X = X**power
    found = KernelRegressor(robust=robust, adaptive=True).fit(X, y).predict(X)
    assert_allclose(found, reference.adaptive_regression(X[:, 0], y, robust), atol=1e-5)


def test_a_jump_and_a_steep_end_match_the_reference(rng):
    x = np.linspace(0, 1, 150) + 0.001 * rng.random(150)
    y = 1 / (x + 0.015) + 9 * (x > 0.5) + 0.3 * rng.normal(size=150)
    found = KernelRegressor().fit(x[:, None], y).predict(x[:, None])
    assert_allclose(found, reference.adaptive_regression(x, y), atol=1e-4)


def test_the_fast_sums_match_direct_ones(rng):
    X, y = wave(rng, 30_000, 2)
    queries, widths = rng.random((30_000, 2)), np.array([0.05, 0.4])
    model = KernelRegressor(widths, robust=False).fit(X, y)
    expected = [model.predict(query[None])[0] for query in queries[:20]]
    assert_allclose(model.predict(queries)[:20], expected, atol=1e-8)


@pytest.mark.parametrize("degree", [0, 1])
@pytest.mark.parametrize("d", [1, 2])
def test_statsmodels_gives_the_same_values_and_no_better_width(rng, d, degree):
    regression = pytest.importorskip("statsmodels.nonparametric.kernel_regression")
    X = rng.normal(size=(50, d))
    y = np.sin(2 * X[:, 0]) + X[:, -1] ** 2 / 2 + 0.3 * rng.normal(size=50)
    ours = KernelRegressor(degree=degree, robust=False).fit(X, y)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Its search tries widths at which its sums vanish.
        theirs = regression.KernelReg(y, X, "c" * d, ["lc", "ll"][degree], "cv_ls")
    errors = [theirs.cv_loo(h, theirs.est[theirs.reg_type]) for h in (ours.bandwidth_, theirs.bw)]
    assert errors[0] <= errors[1] * (1 + 1e-4)
    theirs.bw = ours.bandwidth_
    assert_allclose(ours.predict(X), theirs.fit(X)[0], atol=1e-6)


@pytest.mark.parametrize("degree", [0, 1])
@pytest.mark.parametrize("tied", [False, True])
def test_the_chosen_widths_minimise_the_leave_one_out_error(rng, degree, tied):
    X = rng.integers(0, 6, (300, 3)) / 6 if tied else rng.random((300, 3))
    y = np.sin(5 * X).sum(axis=1) + 0.5 * rng.normal(size=300)
    widths = KernelRegressor(degree=degree, robust=False).fit(X, y).bandwidth_
    least = reference.loo_regression_error(X, y, widths, degree)
    for step in np.r_[np.eye(3), -np.eye(3)]:
        assert reference.loo_regression_error(X, y, widths * np.exp(0.05 * step), degree) > least


@each_mode
def test_order_layout_and_threads_change_no_bit(rng, options, d):
    X, y = wave(rng, 1500, d, outliers=30)
    order = rng.permutation(len(y))
    expected = answers(X, y, X[:99], n_threads=1, **options)
    found = answers(np.asfortranarray(X[order]), y[order], X[:99], n_threads=3, **options)
    assert_array_equal(found, expected)


@each_mode
@pytest.mark.parametrize(("factor", "shift"), [(1e-150, 0), (1e150, 0), (20, 1e7)])
def test_units_do_not_matter(rng, options, d, factor, shift):
    X, y = wave(rng, d=d, outliers=5)
    scaled = {k: v * factor if k == "bandwidth" else v for k, v in options.items()}
    fitted, errors = answers(X * factor + shift, y * factor + shift, X * factor + shift, **scaled)
    expected = answers(X, y, X, **options)
    assert_allclose([(fitted - shift) / factor, errors / factor], expected, atol=1e-4)


@each_mode
def test_whole_weights_are_repeated_rows(rng, options, d):
    X, y = wave(rng, d=d)
    counts = rng.integers(0, 4, len(y))
    repeated = answers(X.repeat(counts, axis=0), y.repeat(counts), X, **options)
    assert_array_equal(answers(X, y, X, counts, **options), repeated)
    assert_array_equal(answers(X, y, X, 0.1 * counts, **options), repeated)


@each_mode
def test_a_pickle_gives_the_same_errors(rng, options, d):
    X, y = wave(rng, d=d)
    model = KernelRegressor(**options).fit(X, y)
    loaded = pickle.loads(pickle.dumps(model))
    assert_array_equal(loaded.predict(3 * X - 1, True), model.predict(3 * X - 1, True))


def test_a_frame_of_levels_gives_what_its_codes_do(rng):
    X, y = wave(rng, 300)
    codes, flag = rng.integers(0, 3, 300), rng.random(300) < 0.5
    y += np.array([0, 2, -1])[codes] + flag
    frame = pd.DataFrame({"x": X[:, 0], "kind": np.array(list("abc"))[codes], "flag": flag})
    coded = np.c_[X, codes, flag]
    expected = answers(coded, y, coded, discrete=[1, 2])
    assert_array_equal(answers(frame, y, frame), expected)
    assert_array_equal(answers(frame.astype({"kind": "category"}), y, frame), expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bandwidth": "scott"}, "bandwidth must be 'auto'"),
        ({"bandwidth": 0}, "bandwidth must be positive"),
        ({"bandwidth": [1, 2, 3]}, "one for each of 2 columns"),
        ({"bandwidth": np.eye(2)}, "one for each of 2 columns"),
        ({"degree": 2}, "degree must be at most 1"),
        ({"robust": "no"}, "robust must be True or False"),
        ({"adaptive": True}, "one column of numbers"),
        ({"discrete": ["z"]}, "discrete must"),
        ({"n_threads": 0}, "n_threads"),
    ],
)
def test_a_bad_option_is_named_and_leaves_the_old_fit(rng, options, message):
    X, y = wave(rng, d=2)
    model = KernelRegressor().fit(X, y)
    before = model.predict(X)
    with pytest.raises((ValueError, TypeError), match=message):
        model.set_params(**options).fit(X, -y)
    assert_array_equal(model.set_params(n_threads=None).predict(X), before)


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([[0], [1], [2]], [0, np.nan, 1], "y must be finite.*row 1"),
        ([[0], [1], [np.inf]], [0, 1, 2], "X must be finite.*row 2"),
        ([[0], [1], [2]], [0, 1], "each of 3 rows"),
        ([0, 1, 2], [0, 1, 2], "Reshape"),
        ([[-1e308], [0], [1e308]], [0, 1, 2], "X must span.*column 0"),
        ([[0], [1], [2]], [-1e308, 0, 1e308], "y must span"),
    ],
)
def test_bad_input_is_named(X, y, message):
    with pytest.raises(ValueError, match=message):
        KernelRegressor().fit(X, y)


def test_the_plot_shows_the_curve_its_band_and_the_outliers(rng):
    X, y = wave(rng, outliers=7)
    ax = itl.plot.regression(pd.Series(X[:, 0], name="dose"), pd.Series(y, name="effect"))
    nodes, curve = ax.lines[0].get_data()
    fitted, errors = answers(X, y, nodes[:, None])
    rows, outliers, band = ax.collections
    assert_allclose(curve, fitted)
    assert_allclose(band.get_paths()[0].vertices[:, 1].max(), max(fitted + 1.96 * errors), 1e-4)
    assert_array_equal(outliers.get_offsets(), np.c_[X, y][:7])
    assert len(rows.get_offsets()) == 193
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("dose", "effect")


def test_the_plot_gives_each_level_a_point(rng):
    codes = np.arange(90) % 3
    ax = itl.plot.regression(np.array(list("abc"))[codes], codes**2 + rng.normal(0, 0.1, 90))
    assert [label.get_text() for label in ax.get_xticklabels()] == list("abc")
    assert_allclose(ax.lines[0].get_ydata(), [0, 1, 4], atol=0.1)
    with pytest.raises(ValueError, match="one column"):
        itl.plot.regression(np.eye(3), [1, 2, 3])


def test_models_of_version_1_load_whole_and_predict_as_they_did():
    path = Path(__file__).parents[1] / "saved" / "v1" / "kernel_regressor.pickle"
    unfitted, (curve, table) = pickle.loads(path.read_bytes())
    assert vars(unfitted) == vars(KernelRegressor(degree=0))
    for saved, X, fits_and_errors in (curve, table):
        assert_allclose(saved.predict(X, return_std=True), fits_and_errors, rtol=1e-7)
        assert vars(saved).keys() == vars(clone(saved).fit(X, fits_and_errors[0])).keys()
