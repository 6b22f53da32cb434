"""ZEDMClassifier on sparse tables and on missing cells."""

import copy
import pickle
import tracemalloc
from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn.datasets import load_digits, make_blobs
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import OneHotEncoder

import itlkit as itl
from containers import MISSING
from itlkit._zedm.mlp import memory, predictor
from rates import usually

BLOBS, y = make_blobs(90, 4, centers=3, cluster_std=3, random_state=0)
WIDE = np.c_[BLOBS, np.eye(80)[(20 * y + np.arange(90) % 17)]]
each_table = pytest.mark.parametrize("X", [BLOBS, WIDE], ids=["full", "mostly zero"])


def small(**options):
    return itl.ZEDMClassifier(8, **{"max_iter": 10, "random_state": 0, **options})


def with_gaps(X):
    return np.where(np.random.default_rng(1).random(X.shape) < 0.03, np.nan, X)


def untidy(X):
    """Compressed rows with their cells in reverse order, each in two halves, and a stored zero."""
    rows = [np.r_[np.flatnonzero(row)[::-1].repeat(2), 0] for row in X]
    cells = [np.r_[row[at[:-1]] / 2, 0] for row, at in zip(X, rows, strict=True)]
    starts = np.cumsum([0, *map(len, rows)])
    return sparse.csr_matrix((np.concatenate(cells), np.concatenate(rows), starts), X.shape)


def one_hot(rng, rows, columns, levels):
    codes = rng.integers(levels, size=(rows, columns))
    return OneHotEncoder().fit_transform(codes), codes


@each_table
@pytest.mark.parametrize("hold", [sparse.csc_array, sparse.coo_matrix, sparse.lil_array, untidy])
@pytest.mark.parametrize("solver", ["adam", "adaptive_rate"])
def test_the_way_a_table_is_stored_changes_no_bit(X, hold, solver, monkeypatch):
    monkeypatch.setattr(predictor, "_BLOCK_CELLS", 100)
    X = with_gaps(X)
    held = hold(X)
    before = pickle.dumps(held)
    expected, found = small(solver=solver).fit(X, y), small(solver=solver).fit(held, y)
    assert_array_equal(found.predict_proba(held), expected.predict_proba(X))
    assert_array_equal(found.label_doubt_, expected.label_doubt_)
    assert pickle.dumps(held) == before


@each_table
def test_order_repeats_and_threads_change_no_bit(X, rng):
    X, counts = with_gaps(X), rng.choice([0, 1, 2, 30], len(y))
    rows = rng.permutation(np.repeat(np.arange(len(y)), counts))
    weighted, repeated = (
        small(n_threads=1).fit(X, y, counts),
        small(n_threads=3).fit(X[rows], y[rows]),
    )
    assert_array_equal(weighted.predict_proba(X), repeated.predict_proba(X))


@each_table
def test_the_weights_act_on_the_columns_and_then_on_the_flags(X):
    X = X.copy()
    X[::7, 2] = np.nan
    fixed = {"bandwidth": 2, "alpha": 1, "input_noise": 0}
    model = small(scale_inputs=False, **fixed).fit(sparse.csr_array(X), y)
    (w0, w1), (b0, b1) = model.coefs_, model.intercepts_
    hidden = np.maximum(np.c_[np.nan_to_num(X), np.isnan(X[:, 2])] @ w0 + b0, 0)
    assert_allclose(model.decision_function(X), 2 * (hidden @ w1 + b1), atol=1e-11)


def test_a_sparse_table_is_never_made_dense(rng):
    places = (2**28 * rng.random(50)).astype(int)[
        rng.integers(25, size=2000) + 25 * (np.arange(2000) % 2)
    ]
    X = sparse.csr_array((np.ones(2000), places, np.arange(2001)), (2000, 2**28))
    model, labels = small(max_iter="auto").fit(BLOBS, y), np.arange(2000) % 2
    tracemalloc.start()
    try:
        assert model.fit(X, labels).score(X, labels) > 0.85
        assert tracemalloc.get_traced_memory()[1] < 2**24
    finally:
        tracemalloc.stop()


def test_a_search_holds_few_large_networks_at_once(rng):
    """The 27 trials of a network of 8 MB would take 860 MB, half of it never touched."""
    cells = np.ones(10_000), rng.permutation(10_000), 50 * np.arange(201)
    X, model = sparse.csr_array(cells), itl.ZEDMClassifier(max_iter=1, random_state=0)
    tracemalloc.start()
    try:
        model.fit(X, np.arange(200) % 2)
        assert tracemalloc.get_traced_memory()[1] < 150 * 2**20
    finally:
        tracemalloc.stop()


def test_the_papers_solver_refuses_a_table_that_it_cannot_make_dense(monkeypatch):
    monkeypatch.setattr(memory, "memory_limit", lambda: 2**16)
    with pytest.raises(MemoryError, match="solver='adam'"):
        small(solver="adaptive_rate").fit(sparse.csr_array(WIDE), y)


def test_a_table_of_zeros_gives_the_classes_shares():
    X = sparse.csr_array((100, 500))
    model = itl.ZEDMClassifier(random_state=0, bandwidth=50).fit(X, np.arange(100) < 25)
    assert_allclose(model.predict_proba(X[:1]), [[0.75, 0.25]], atol=0.03)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (sparse.csr_array((0, 5)), "0 sample"),
        (sparse.csr_array((90, 0)), "0 feature"),
        (sparse.csr_array(WIDE * 1j), "Complex"),
    ],
)
def test_an_empty_or_complex_sparse_table_is_refused(X, message):
    with pytest.raises(ValueError, match=message):
        small().fit(X, y)


@pytest.mark.parametrize("value", [10**8, -(10**8)])
@pytest.mark.parametrize(
    ("layout", "part"),
    [
        *product(["csr", "csc", "bsr"], ["indices", "indptr"]),
        ("coo", "row"),
        ("coo", "col"),
        ("empty", "indptr"),
    ],
)
def test_a_sparse_matrix_with_a_wild_index_is_refused(layout, part, value):
    X = (
        sparse.csr_array(WIDE.shape)
        if layout == "empty"
        else sparse.coo_array(WIDE).asformat(layout)
    )
    getattr(X, part)[3] = value
    with pytest.raises(ValueError, match="malformed sparse matrix"):
        small().fit(X, y)


@each_table
@pytest.mark.parametrize("hold", [np.array, sparse.csr_array, pd.DataFrame])
def test_infinity_is_refused_by_its_place(X, hold):
    spoilt = with_gaps(X)
    spoilt[5, 2] = -np.inf
    for call in (lambda X: small().fit(X, y), small().fit(hold(X), y).predict):
        with pytest.raises(ValueError, match="infinity in row 5, column 2"):
            call(hold(spoilt))


@pytest.mark.parametrize("mark", sorted(set(MISSING) - {"infinity"}))
def test_every_mark_of_a_missing_cell_is_nan(mark):
    marked, plain = MISSING[mark](BLOBS), MISSING["nan"](BLOBS)
    assert_array_equal(
        small(discrete=False).fit(marked, y).predict_proba(marked),
        small().fit(plain, y).predict_proba(plain),
    )


@pytest.mark.parametrize("zeros", [0, 100])
def test_a_gap_that_training_never_saw_is_the_columns_mean(rng, zeros):
    X = np.c_[rng.uniform(size=(90, 3)) + 100 + y[:, None], np.zeros((90, zeros))]
    model, rows = small().fit(X, y), X[[0, 0]]
    rows[:, 1] = np.nan, X[:, 1].mean()
    assert_allclose(*model.predict_proba(rows))


@pytest.mark.parametrize("zeros", [0, 100])
def test_the_cells_and_the_gaps_of_a_column_both_teach(rng, zeros):
    X = np.c_[1e3 * rng.normal(size=(800, 2)) + 1e6, np.full(800, np.nan), np.zeros((800, zeros))]
    labels = np.where(rng.random(800) < 0.4, 2, X[:, 0] > 1e6)
    X[labels == 2, 0] = np.nan
    model = itl.ZEDMClassifier(16, random_state=0).fit(X[:400], labels[:400])
    assert model.score(X[400:], labels[400:]) > 0.96


@pytest.mark.parametrize("zeros", [0, 100])
def test_a_stream_learns_from_columns_and_gaps_that_come_late(rng, zeros):
    labels = np.r_[rng.integers(2, size=1000), rng.integers(4, size=4000)]
    noise = np.where(labels == 2, np.nan, rng.normal(size=5000))
    X = np.c_[labels == 3, noise, labels == 1, np.zeros((5000, zeros))]
    model = itl.ZEDMClassifier(16, random_state=0)
    for part in np.split(np.arange(5000), 50):
        model.partial_fit(X[part], labels[part], classes=range(4))
    assert model.score(X, labels) > 0.99


@pytest.mark.parametrize("start", [2000, np.nan])
@pytest.mark.parametrize("size", [1, 5, 20])
def test_a_stream_centres_a_full_column_among_sparse_ones_and_no_other(rng, size, start):
    years = rng.normal(2000, 10, 120 * size + 300)
    X, labels = np.c_[years, np.eye(80)[np.arange(len(years)) % 80]], years > 2000
    X[:size, 0] = start
    model = itl.ZEDMClassifier(16, random_state=0)
    for part in np.split(np.arange(120 * size), 120):
        model.partial_fit(X[part], labels[part], classes=[False, True])
    assert model.score(X[-300:], labels[-300:]) > 0.8
    assert_allclose(model._moments[:, 1:81], [[0] * 80, [1] * 80])


@each_table
def test_new_inputs_leave_what_was_learnt(X):
    model = small().fit(np.tile(X, (12, 1)), np.tile(y, 12))
    model.set_params(learning_rate_init=1e-12)
    # Any step moves the running average of the weights.
    before, row = copy.deepcopy(model).partial_fit(X[:1], y[:1]).predict_proba(X), X[:1].copy()
    row[0, 1] = np.nan
    row[0, -3:] = 1
    model.partial_fit(row, y[:1])
    assert_allclose(pickle.loads(pickle.dumps(model)).predict_proba(X), before, atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(("columns", "levels"), [(10, 100), (12, 8), (12, 3)])
def test_one_hot_columns_do_as_well_as_in_logistic_regression(rng, columns, levels):
    X, _ = one_hot(rng, 12_000, columns, levels)
    logits = X @ rng.normal(0, 0.5, X.shape[1])
    labels = rng.random(len(logits)) < expit(logits - logits.mean())
    ours, theirs = (
        roc_auc_score(labels[2000:], model.fit(X[:2000], labels[:2000]).decision_function(X[2000:]))
        for model in (itl.ZEDMClassifier(random_state=0), LogisticRegression())
    )
    assert ours > theirs - 0.015


@pytest.mark.slow
def test_an_interaction_of_one_hot_columns_is_learnt(rng):
    X, codes = one_hot(rng, 4000, 6, 20)
    labels = codes[:, :2].sum(1) % 2
    model = itl.ZEDMClassifier(random_state=0).fit(X[:2000], labels[:2000])
    assert model.score(X[2000:], labels[2000:]) > 0.98


@pytest.mark.slow
@usually(0.98, 9)
def test_a_sparse_table_with_many_wrong_labels_is_learnt(rng):
    X, digits = load_digits(return_X_y=True)
    X = sparse.hstack([sparse.csr_array(X), sparse.csr_array((len(X), 200))], format="csr")
    labels = np.where(rng.random(len(digits)) < 0.4, rng.permutation(digits), digits)
    model = itl.ZEDMClassifier(random_state=0).fit(X[::2], labels[::2])
    assert model.score(X[1::2], digits[1::2]) > 0.91


@pytest.mark.parametrize("rows", [1, 32, 75])
@pytest.mark.parametrize("order", "CF")
def test_wide_float32_rows_train_the_same_model_and_predict_to_their_precision(rng, rows, order):
    X = rng.normal(size=(90, 70)).astype(np.float32)
    model, wide = small().fit(X, y), small().fit(X.astype(float), y)
    assert_array_equal(model.coefs_[0], wide.coefs_[0])
    queries = np.asarray(X[:rows], order=order)
    assert_allclose(
        model.predict_proba(queries), wide.predict_proba(queries.astype(float)), atol=2e-6
    )
