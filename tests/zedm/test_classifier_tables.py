"""ZEDMClassifier on frames with strings, categories and times, and on labels of other kinds."""

import copy
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.model_selection import cross_val_score
from sklearn.utils import get_tags

import itlkit as itl
from rates import usually

ROWS = 120


def small(**options):
    return itl.ZEDMClassifier(8, **{"max_iter": 10, "random_state": 0, **options})


def words(codes):
    return np.array([f"town {code:05}" for code in codes], dtype=object)


def mixed(rng, levels=3):
    """A frame with gaps, the same as numbers and indicators, and labels."""
    towns = rng.permutation(ROWS) % levels
    grades, days, hours = rng.permutation(ROWS) % 2, *rng.integers(900, size=(2, ROWS))
    frame = pd.DataFrame(
        {
            "size": rng.normal(size=ROWS),
            "town": words(towns),
            "grade": pd.Categorical(10 * grades),
            "day": np.datetime64("1970-01-01") + days.astype("m8[D]"),
            "wait": (6 * hours).astype("m8[h]"),
            "paid": rng.random(ROWS) < 0.5,
        }
    )
    plain = np.c_[
        frame["size"], np.eye(levels)[towns], np.eye(2)[grades], days, hours / 4, frame["paid"]
    ]
    frame, plain = pd.concat([frame, frame[:1]], ignore_index=True), np.r_[plain, plain[:1]]
    frame.loc[ROWS, ["size", "town", "day"]] = None
    plain[ROWS, [0, -3]], plain[ROWS, 1 : 1 + levels] = np.nan, 0
    return frame, plain, rng.permutation(ROWS + 1) % 3


@pytest.mark.parametrize("levels", [3, 100])
def test_a_frame_gives_the_model_of_its_indicators_and_days(rng, levels):
    frame, plain, y = mixed(rng, levels)
    found, expected = small().fit(frame, y), small().fit(plain, y)
    loaded = pickle.loads(pickle.dumps(found))
    assert_array_equal(loaded.predict_proba(frame), expected.predict_proba(plain))
    assert_array_equal(found.label_doubt_, expected.label_doubt_)
    assert_array_equal(found.coefs_[0], expected.coefs_[0])
    assert (found.n_features_in_, len(found.input_names_)) == (6, len(found.coefs_[0]))


def test_the_inputs_are_named(rng):
    frame, plain, y = mixed(rng, 2)
    assert small().fit(frame, y).input_names_ == [
        *("size", "town=town 00000", "town=town 00001", "grade=0", "grade=10"),
        *("day", "wait", "paid", "size is missing", "day is missing"),
    ]
    assert not hasattr(small().fit(plain, y), "input_names_")


def test_polars_gives_the_model_of_pandas(rng):
    frame, _, y = mixed(rng)
    other = pl.from_pandas(frame.astype({"grade": int}))
    found = small(discrete=["grade"]).fit(other, y)
    assert_array_equal(found.predict_proba(other), small().fit(frame, y).predict_proba(frame))


@usually()
def test_levels_dates_and_durations_all_teach(rng):
    towns, days, hours = rng.integers([[4], [1000], [1000]], size=(3, 1600))
    frame = pd.DataFrame(
        {
            "town": words(towns),
            "day": np.datetime64("2020-01-01") + days.astype("m8[D]"),
            "wait": hours.astype("m8[h]"),
        }
    )
    y = towns % 2 + 2 * (days > hours)
    assert small(max_iter=40).fit(frame[:800], y[:800]).score(frame[800:], y[800:]) > 0.93


def test_numbers_named_in_discrete_are_levels_in_any_precision(rng):
    codes, y = rng.permutation(ROWS) % 3, rng.permutation(ROWS) % 2
    X = np.c_[np.array([0.1, 0.3, 0.7])[codes], rng.integers(99, size=ROWS)]
    model, plain = small(discrete=[0]).fit(X, y), np.c_[np.eye(3)[codes], X[:, 1]]
    for rows in (X, X.astype(np.float32)):
        assert_array_equal(model.predict_proba(rows), small().fit(plain, y).predict_proba(plain))
    for call in (model.predict, lambda X: small(discrete=[0]).fit(X, y)):
        with pytest.raises(TypeError, match="X must be dense"):
            call(sparse.csr_array(X))


def test_a_level_that_is_unseen_or_has_no_weight_counts_as_missing(rng):
    frame, _, y = mixed(rng)
    frame.loc[0, "town"] = "weightless"
    model, rows = small().fit(frame, y, np.arange(len(y)) > 0), frame.iloc[[1, 1, 1]]
    found = model.predict_proba(rows.assign(town=[None, "unseen", "weightless"]))
    assert_allclose(found[1:], found[:2])
    assert "town=weightless" not in model.input_names_


def test_a_column_of_many_levels_is_never_made_dense(rng):
    frame, y = pd.DataFrame({"name": words(range(5000))}), rng.integers(2, size=5000)
    model = small(bandwidth=2, alpha=1, input_noise=0)
    tracemalloc.start()
    try:
        model.fit(frame, y).predict(frame)
        assert tracemalloc.get_traced_memory()[1] < 5000**2
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("hold", [words, pd.Categorical])
@pytest.mark.parametrize("early", [2, 100])
def test_a_stream_learns_a_level_that_comes_late_and_keeps_the_others(rng, hold, early):
    def batch(codes):
        size = np.where(np.arange(len(codes)) % 9, rng.normal(size=len(codes)), np.nan)
        return pd.DataFrame({"town": hold(codes), "size": size}), codes % 4

    first = 2 * (rng.permutation(2000) % early)
    model = small().set_params(hidden_layer_sizes=32).partial_fit(*batch(first), range(4))
    rows, late = batch(first)[0], batch(np.array([1, 1]))
    still = copy.deepcopy(model).set_params(learning_rate_init=1e-12)
    # Any step moves the running average of the weights.
    before = copy.deepcopy(still).partial_fit(*batch(first[:2])).predict_proba(rows)
    assert_allclose(still.partial_fit(*late).predict_proba(rows), before, atol=1e-6)

    for _ in range(10):
        model.partial_fit(*batch(rng.choice([*range(0, 2 * early, 2), *[1, 3] * early], 2000)))
    assert model.score(*batch(np.arange(4))) == 1
    assert len(model.input_names_) == len(model.coefs_[0]) == early + 4


def test_a_failed_call_adds_no_level(rng):
    frame, _, y = mixed(rng)
    model = small().fit(frame, y)
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match="not among the classes"):
        model.partial_fit(frame.assign(town="new"), y + 1)
    assert pickle.dumps(model) == before


def test_errors_name_the_column(rng):
    frame, _, y = mixed(rng)
    model = small().fit(frame, y)
    for spoilt, message in [
        (frame.assign(wait=np.inf), "durations in column 'wait'|infinity in row 0, column 'wait'"),
        (frame.assign(paid=np.inf), "infinity in row 0, column 'paid'"),
        (frame.assign(size=frame["size"].fillna(0).astype(str)), "column 'size'"),
    ]:
        for call in (model.predict, lambda X: small().fit(X, y)):
            with pytest.raises((TypeError, ValueError), match=message):
                call(spoilt)
    with pytest.raises(ValueError, match="cell that is not missing"):
        small().fit(pd.DataFrame({"town": pd.Categorical([None] * 4)}), [0, 1, 0, 1])


@pytest.mark.parametrize("hold", [np.array, sparse.csr_array, pd.DataFrame])
def test_gaps_are_refused_only_on_request(rng, hold):
    X, y = rng.normal(size=(30, 3)), np.arange(30) % 2
    strict, gappy = small(nan_policy="raise").fit(hold(X), y), X.copy()
    gappy[5, 2] = np.nan
    for call in (strict.predict, lambda X: strict.fit(X, y), lambda X: strict.partial_fit(X, y)):
        with pytest.raises(ValueError, match=r"NaN\) in row 5, column 2.*nan_policy='omit'"):
            call(hold(gappy))
    assert [get_tags(model).input_tags.allow_nan for model in (small(), strict)] == [True, False]


@pytest.mark.parametrize("names", [None, [0.5, 1.5, 2.5], ["low", "mid", "high"]])
def test_the_bins_of_cut_are_classes(rng, names):
    X = rng.permutation(ROWS)[:, None] / 40 + 0.01
    y = pd.Series(pd.cut(X[:, 0], [0, 1, 2, 3], labels=names))
    model = small(max_iter=100).fit(X, y)
    assert set(model.classes_) == set(y.cat.categories)
    right = model.predict(X) == np.asarray(y)
    assert model.score(X, y) == right.mean() > 0.9
    assert model.score(X, y, right) == 1
    assert cross_val_score(model, X, y, cv=2, error_score="raise").min() > 0.7
    assert small().partial_fit(X, y, y.cat.categories).predict(X)[0] in y.cat.categories
    y[3] = None
    with pytest.raises(ValueError, match="row 3"):
        model.fit(X, y)


def test_labels_that_cannot_be_sorted_are_refused():
    with pytest.raises(TypeError, match="y must hold labels that can be sorted"):
        small().fit(np.eye(2), [object(), object()])
