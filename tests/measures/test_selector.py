"""`InformationSelector`: which columns it finds, when it stops, and how it treats tables."""

import math

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import itlkit as itl
from containers import as_words
from rates import usually

ROWS = 1500


def chosen(X, y, k="auto", **options):
    return itl.InformationSelector(k, **options).fit(X, y).get_support(indices=True).tolist()


def mixed_table(rng):
    town, is_asked = rng.integers(30, size=ROWS), rng.random(ROWS) < 0.7
    size, noise, answer, other = rng.normal(size=(4, ROWS))
    table = pd.DataFrame(
        {
            "id": as_words(np.arange(ROWS)),
            "size": np.where(rng.random(ROWS) < 0.1, np.nan, size),
            "other": other,
            "town": pd.Categorical(as_words(town)),
            "answer": np.where(is_asked, answer, np.nan),
            "customer": as_words(rng.integers(ROWS // 3, size=ROWS)),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(99, size=ROWS), "D"),
            "empty": np.nan,
        }
    )
    return table, size + rng.normal(size=30)[town] + is_asked + noise / 2


@pytest.mark.filterwarnings("ignore:no column was chosen")
@parametrize_with_checks([itl.InformationSelector(2), itl.InformationSelector(nan_policy="raise")])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


TARGETS = {
    "a sum": lambda a, b, noise: a + b / 2 + noise,
    "no noise": lambda a, b, noise: a + b > 0,
    "a product": lambda a, b, noise: a * b + noise / 2,
    "parity": lambda a, b, noise: (a > 0) ^ (b > 0) ^ (noise > 1),
    "a spread": lambda a, b, noise: a + np.exp(b / 2) * noise,
    "gross errors": lambda a, b, noise: a + b + np.where(noise > 1.6, 99, noise / 5),
    "a rare class": lambda a, b, noise: a + b + noise / 2 > 3,
    "mostly zeros": lambda a, b, noise: np.maximum(a + b + noise - 2.5, 0),
    "four classes": lambda a, b, noise: 2 * (a > noise) + (b**2 > 1),
    "counts": lambda a, b, noise: np.exp(a / 2 + b / 3 + noise / 2).round(),
}


@pytest.mark.parametrize("target", TARGETS)
@usually(0.9, 25)
def test_it_finds_two_columns_and_stops(target, rng):
    X = rng.normal(size=(ROWS, 12))
    assert chosen(X, TARGETS[target](X[:, 3], X[:, 8], rng.normal(size=ROWS))) == [3, 8]


@pytest.mark.parametrize("classes", [None, 2, 5])
@usually()
def test_noise_gives_no_column(classes, rng):
    X = np.c_[rng.normal(size=(ROWS, 10)), rng.integers(ROWS // 4, size=ROWS)]
    y = rng.integers(classes, size=ROWS) if classes else rng.standard_cauchy(ROWS)
    assert chosen(X, y, discrete=[10]) == []


@usually()
def test_near_copies_are_left_out(rng):
    sources = rng.normal(size=(ROWS, 3))
    X = np.tile(sources, 3) + np.repeat([0, 0.02, 0.1], 3) * rng.normal(size=(ROWS, 9))
    y = sources @ [3, 1, 0.5] + rng.normal(size=ROWS)
    for k in (3, "auto"):
        assert sorted(np.remainder(chosen(X, y, k), 3)) == [0, 1, 2]


@usually()
def test_a_proxy_goes_once_its_parts_are_in(rng):
    a, b, blur, noise = rng.normal(size=(4, ROWS))
    X, y = np.c_[a, b, a + b + blur], a + b + noise
    assert chosen(X, y, 1) == [2]
    assert chosen(X, y) == [0, 1]


@pytest.mark.slow
def test_a_pair_among_many_columns(rng):
    X = rng.normal(size=(1000, 300))
    assert chosen(X, X[:, 17] * X[:, 250] > 0, 2) == [17, 250]


def test_gains_are_conditional_information(rng):
    X = rng.normal(size=(20_000, 3))
    selector = itl.InformationSelector(2).fit(X, X @ [0, 1, 2] + rng.normal(size=len(X)))
    assert selector.order_.tolist() == [2, 1]
    assert selector.gains_ == pytest.approx([math.log(5) / 2, math.log(2) / 2], abs=0.06)


def test_k_is_met_with_useful_columns_first(rng):
    x, other, blur, noise = rng.normal(size=(4, ROWS))
    X, y = np.c_[np.ones(ROWS), other, x + blur, x], x + noise
    assert chosen(X, y, 2) == [2, 3]
    assert itl.InformationSelector(9).fit(X, y).order_.tolist() == [3, 2, 1, 0]


@usually()
def test_levels_and_gaps_tell_and_identifiers_do_not(rng):
    selector = itl.InformationSelector().fit(*mixed_table(rng))
    assert selector.get_feature_names_out().tolist() == ["size", "town", "answer"]


def test_a_frame_keeps_its_types(rng):
    table, y = mixed_table(rng)
    kept = ["size", "town", "answer"]
    model = make_pipeline(itl.InformationSelector(3), HistGradientBoostingRegressor(max_iter=30))
    assert model.fit(table, y).score(table, y) > 0.6
    pd.testing.assert_frame_equal(model[0].transform(table), table[kept])
    assert model[0].transform(pl.from_pandas(table)).columns == kept
    assert model[0].transform(pa.table(table)).column_names == kept
    with pytest.raises(ValueError, match="same order"):
        model[0].transform(table.iloc[:, ::-1])


def test_rows_without_a_target_threads_and_transforms_do_not_matter(rng):
    X = rng.normal(size=(5000, 8))
    y = X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(size=5000)
    one = itl.InformationSelector(4, n_threads=1).fit(X[9:], y[9:])
    y[:9] = np.nan
    other = itl.InformationSelector(4, n_threads=3).fit(np.exp(X), y**3)
    assert_array_equal(one.order_, other.order_)
    assert_array_equal(one.gains_, other.gains_)


@pytest.mark.filterwarnings("ignore:nan_policy='omit' drops")
def test_text_that_only_rows_without_a_target_have_is_no_column(rng):
    x = rng.normal(size=200)
    table = pd.DataFrame({"note": np.where(x > 0, None, "late"), "x": x})
    assert chosen(table, np.where(x > 0, x, np.nan)) == [1]


def test_choosing_nothing_warns(rng):
    X = rng.normal(size=(50, 3))
    with pytest.warns(UserWarning, match="no column was chosen"):
        assert itl.InformationSelector().fit_transform(X, np.ones(50)).shape == (50, 0)


@settings(max_examples=100)
@given(st.data(), st.sampled_from([2, 5, 60]), st.booleans())
def test_any_rows_give_distinct_columns(data, rows, discrete):
    cells = st.sampled_from([0.0, 1.0, 2.0]) | st.floats(allow_nan=False, allow_infinity=False)
    X = data.draw(arrays(float, (rows, 4), elements=cells | st.just(np.nan)))
    y = data.draw(arrays(float, rows, elements=cells))
    selector = itl.InformationSelector(3, discrete=discrete, discrete_target=discrete).fit(X, y)
    assert len(set(selector.order_)) == 3
    assert ((selector.gains_ >= 0) & (selector.gains_ <= math.log(rows))).all()


@pytest.mark.parametrize(
    ("k", "y", "cause"),
    [
        (0, [1, 2], "k must be at least 1"),
        ("best", [1, 2], "k must be 'auto'"),
        (1, [1, 2, 3], "y must have 2 rows"),
        (1, [[1, 2], [3, 4]], "one column"),
        (1, [1, np.nan], "without a missing cell"),
    ],
)
def test_errors_name_their_cause(k, y, cause):
    selector = itl.InformationSelector(k)
    with pytest.raises(ValueError, match=cause):
        selector.fit([[1], [2]], y)
    assert not hasattr(selector, "order_")
