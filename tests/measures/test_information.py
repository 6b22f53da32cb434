"""Shannon's mutual information: of pairs, of groups, as scores, as a matrix and in time.

A tolerance is the estimate's bias plus about five of its standard deviations between seeds.
"""

import itertools
import math

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal
from scipy import signal
from scipy.stats import entropy
from sklearn.feature_selection import SelectKBest

import itlkit as itl
from containers import CONTAINERS, MISSING, as_words
from itlkit import _native, reference
from rates import usually

information = itl.mutual_information


def normal_information(correlation):
    return -math.log1p(-(correlation**2)) / 2


def pair(rng, shape, correlation):
    x, noise = rng.normal(size=(2, *np.atleast_1d(shape)))
    return x, correlation * x + math.sqrt(1 - correlation**2) * noise


def mixed_table(rng, n, shared=1.0):
    t = shared * rng.normal(size=n) + rng.normal(size=(7, n))
    return pd.DataFrame(
        {
            "number": t[0],
            "heavy": t[1] ** 5,
            "count": np.round(t[2]).astype(int),
            "zeros": np.maximum(t[3], 0),
            "flag": t[4] > 1,
            "word": np.array(list("dbeac"))[np.digitize(t[5], [-1, -0.3, 0.3, 1])],
            "code": pd.Categorical(np.round(15 * t[6]).astype(int)),
        }
    )


@pytest.mark.parametrize("columns", [(1, 1, 1), (2, 0, 1), (3, 2, 2)])
@pytest.mark.parametrize("n", [9, 401])
def test_neighbours_against_the_reference(columns, n, rng):
    points = rng.normal(size=(n, sum(columns))).cumsum(axis=1)
    x, z, y = np.split(points, np.cumsum(columns)[:2], axis=1)
    found = _native.measures.neighbour_information(points, columns[0], columns[2], 0, None)
    expected = reference.neighbour_information(x, y, z if z.size else None)
    assert found["information"] == pytest.approx(expected, abs=1e-6)


class TestKnownValues:
    @pytest.mark.parametrize("correlation", [0, 0.3, 0.75, 0.99])
    def test_normal(self, correlation, rng):
        estimate = information(*pair(rng, 100_000, correlation))
        assert estimate == pytest.approx(normal_information(correlation), abs=0.02)

    def test_sharp_edges(self, rng):
        x = rng.random(200_000)
        estimate = information(x, x + rng.uniform(-0.1, 0.1, len(x)))
        assert estimate == pytest.approx(0.1 - math.log(0.2), abs=0.03)

    def test_levels_and_atoms(self, rng):
        labels = rng.integers(5, size=20_000)
        x = labels + 2 * rng.random(len(labels))
        for held in (labels, as_words(labels)):
            assert information(x, held) == pytest.approx(math.log(5 / 2**0.8), abs=0.015)
        x, y = np.exp(pair(rng, 20_000, 0.6)) * (rng.random(20_000) < 0.5)
        truth = math.log(2) + normal_information(0.6) / 2
        assert information(x, y) == pytest.approx(truth, abs=0.02)

    def test_a_table_of_levels(self, rng):
        joint = rng.dirichlet(np.ones(12)).reshape(3, 4)
        x, y = np.divmod(rng.choice(12, 200_000, p=joint.ravel()), 4)
        truth = entropy(joint.sum(0)) + entropy(joint.sum(1)) - entropy(joint.ravel())
        assert information(x, y, discrete=True) == pytest.approx(truth, abs=0.007)

    @pytest.mark.parametrize("columns", [2, 4])
    def test_groups(self, columns, rng):
        pairs = (pair(rng, (2000, columns), 0.6) for _ in range(5))
        estimate = np.mean([information(x, np.exp(y)) for x, y in pairs])
        assert estimate == pytest.approx(columns * normal_information(0.6), abs=0.08)

    @pytest.mark.parametrize("correlation", [0, 0.7])
    @pytest.mark.parametrize("effect", [np.positive, np.square, np.sign])
    def test_a_confounder(self, correlation, effect, rng):
        z = rng.normal(size=20_000)
        x, y = 2 * effect(z) + pair(rng, 20_000, correlation)
        estimate = information(x, y, given=np.sign(z) if effect is np.sign else z)
        assert estimate == pytest.approx(normal_information(correlation), abs=0.04)

    def test_parity_needs_both_flags(self, rng):
        a, b = rng.random((2, 2000)) < 0.5
        assert information(a, a ^ b) < 0.005
        assert information(np.c_[a, b], a ^ b) == pytest.approx(math.log(2), abs=0.005)
        assert information(a, a ^ b, given=b) == pytest.approx(math.log(2), abs=0.005)

    def test_numbers_that_are_codes(self, rng):
        codes = rng.integers(200, size=4000)
        y = rng.permutation(200)[codes] / 200 + rng.uniform(-0.1, 0.1, 4000)
        for held in (codes, as_words(codes)):
            assert information(held, y) == pytest.approx(0.1 - math.log(0.2), abs=0.2)
            copied = information(held, rng.permutation(200)[codes])
            assert copied == pytest.approx(entropy(np.bincount(codes)), abs=0.01)

    def test_a_group_holds_what_its_best_column_does(self, rng):
        X = rng.normal(size=(500, 30))
        assert information(X, X[:, 7] > 0) == pytest.approx(math.log(2), abs=0.02)

    def test_transfer_entropy(self, rng):
        x, noise = rng.normal(size=(2, 20_000))
        y = np.roll(x, 3) + noise
        assert itl.transfer_entropy(x, y, lag=3) == pytest.approx(math.log(2) / 2, abs=0.04)
        assert max(itl.transfer_entropy(x, y), itl.transfer_entropy(y, x, lag=3)) < 0.02


@pytest.mark.parametrize(("shift", "truth"), [(2, 0.0096), (1, 0.0025)])
@pytest.mark.parametrize("kind", ["flag", "amount"])
def test_a_rare_class(shift, truth, kind, rng):
    found = []
    for _ in range(40):
        y = rng.random(5000) < 0.005
        x = rng.normal(size=5000) + shift * y
        found.append(information(x, y if kind == "flag" else y * rng.lognormal(size=5000)))
    assert np.mean(found) == pytest.approx(truth, abs=0.0009 + 0.2 * truth)
    assert np.std(found) < 0.0012 + 0.3 * truth


def low_passed(rng, n=2000):
    return signal.lfilter(*signal.butter(4, 0.05), rng.normal(size=n + 200))[200:]


class TestTransferEntropy:
    @pytest.mark.slow
    @pytest.mark.parametrize("history", ["auto", 1])
    @usually()
    def test_smooth_series_that_are_independent(self, history, rng):
        assert itl.transfer_entropy(low_passed(rng), low_passed(rng), history=history) < 0.04

    @usually()
    def test_a_resonant_target_gets_its_whole_past(self, rng):
        x, noise = rng.normal(size=(2, 1000))
        y = signal.lfilter([1], [1, -1.6, 0.8], np.roll(x, 1) + noise)
        assert itl.transfer_entropy(x, y) == pytest.approx(math.log(2) / 2, abs=0.08)
        assert itl.transfer_entropy(y, x) < 0.06

    def test_a_past_that_no_correlation_shows(self, rng):
        """The source only repeats the target's older values, which a short history leaves out."""
        y = rng.random(3000) < 0.1
        for t in range(3, len(y)):
            y[t] ^= y[t - 2] ^ y[t - 3]
        x = np.roll(y, 1) ^ np.roll(y, 2)
        assert itl.transfer_entropy(x, y, history=1) > 0.25
        assert itl.transfer_entropy(x, y) < 0.01

    @pytest.mark.filterwarnings("ignore:nan_policy='omit' drops")
    def test_gaps_several_columns_and_transforms(self, rng):
        x, noise, other = rng.normal(size=(3, 3000))
        y = signal.lfilter([1], [1, -1.6, 0.8], np.roll(x, 1) + noise)
        assert itl.transfer_entropy(np.exp(x), y**3) == itl.transfer_entropy(x, y)
        y[rng.random(3000) < 0.05] = np.nan
        found = itl.transfer_entropy(x, np.c_[y, other > 0], nan_policy="omit")
        assert found == pytest.approx(math.log(2) / 2, abs=0.1)

    @pytest.mark.parametrize("rows", [3, 20, 200])
    def test_constants_and_short_series(self, rows, rng):
        x, ones = rng.normal(size=rows), np.ones(rows)
        assert itl.transfer_entropy(x, ones) == itl.transfer_entropy(ones, x) == 0
        assert 0 <= itl.transfer_entropy(x, np.arange(rows)) <= math.log(rows)


def test_independent_columns_score_near_zero(rng):
    table = mixed_table(rng, 8000, shared=0)
    table = table.assign(row=range(8000), name=as_words(range(8000)))
    table = table.assign(town=as_words(rng.integers(40, size=8000)))
    assert np.triu(itl.mutual_information_matrix(table), 1).max() < 0.03
    for x, y, z in [
        ("town", "code", "flag"),
        ("town", "code", "number"),
        ("zeros", "count", "word"),
    ]:
        assert information(table[x], table[y], given=table[z]) < 0.04


def test_large_sparse_tables(rng):
    x, y = rng.integers(400, size=(2, 60_000))
    assert information(x, y, discrete=True) == 0
    y = np.where(rng.random(len(x)) < 0.1, x, y)
    truth = math.log(400) - entropy(0.9 / 400 + 0.1 * np.eye(400)[0])
    assert information(x, y, discrete=True) == pytest.approx(truth, abs=0.08)


def test_symmetry_transforms_renaming_and_row_order_change_no_digit(rng):
    table = mixed_table(rng, 601)
    matrix = itl.mutual_information_matrix(table)
    changed = table.assign(
        number=np.exp(-table.number),
        count=-(table["count"] ** 3),
        zeros=-np.sqrt(table.zeros),
        flag=np.where(table.flag, "no", "yes"),
        word=table.word.map(dict(zip("abcde", "xwzvy", strict=True))),
        code=as_words(table.code),
    )
    changed = changed.iloc[rng.permutation(601), ::-1]
    assert_array_equal(itl.mutual_information_matrix(changed).iloc[::-1, ::-1], matrix)
    for a, b in itertools.permutations(table, 2):
        assert information(table[a], table[b]) == matrix.loc[a, b]
    for x, y, z in [
        (["number", "word"], ["zeros"], []),
        (["count"], ["heavy"], ["number", "flag"]),
    ]:
        value = information(table[x], table[y], given=table[z] if z else None)
        swapped = information(changed[y], changed[x], given=changed[z] if z else None)
        assert swapped == pytest.approx(value, abs=1e-3)


def test_constants_and_entropies_bound_it(rng):
    x = rng.normal(size=300)
    labels = np.digitize(x, [-1, 1.5])
    most = entropy(np.bincount(labels))
    for other in (x, labels, as_words(labels), np.c_[x, x**2]):
        assert information(other, np.ones(300)) == information(["a"] * 300, other) == 0
        assert 0.85 * most < information(other, labels) <= most + 1e-12
    for nothing in (np.ones(300), np.ones((300, 0))):
        assert information(x, labels, given=nothing) == information(x, labels)
    assert information(x, labels, given=as_words(labels)) == 0
    assert np.diag(itl.mutual_information_matrix(np.c_[x, labels])) == pytest.approx(
        [math.log(300), most]
    )


@settings(max_examples=150)
@given(st.data(), st.sampled_from([2, 3, 7, 40]), st.sampled_from([(1, 2), (2, 3), (1, 3)]))
def test_any_rows_give_a_value_in_range(data, rows, ends):
    cells = st.sampled_from([0.0, 1.0, 2.0]) | st.floats(allow_nan=False, allow_infinity=False)
    x, y, z = np.split(data.draw(arrays(float, (rows, 4), elements=cells)), ends, axis=1)
    for held in (None, z):
        assert 0 <= information(x, y, given=held) <= math.log(rows) + 1e-12


def test_scores_select_features(rng):
    X = rng.normal(size=(900, 5))
    X[:, 0] = range(900)
    labels = np.digitize(X[:, 2] ** 2 + X[:, 4], [0, 1, 2])
    for y in (labels, X[:, 2] ** 2 + X[:, 4]):
        chosen = SelectKBest(itl.mutual_information_scores, k=2).fit(X, y).get_support(True)
        assert chosen.tolist() == [2, 4]
    scores = itl.mutual_information_scores(X, labels)
    for renamed in (np.array([7, 1, 9, 4])[labels], np.array(list("cadb"))[labels]):
        assert_array_equal(itl.mutual_information_scores(X, renamed), scores)
    ordered = itl.mutual_information_scores(X, labels, discrete_target=False)
    assert ordered.tolist() == [information(column, labels) for column in X.T]


@pytest.mark.filterwarnings("ignore:nan_policy='omit' drops")
def test_missing_cells_are_omitted_pair_by_pair(rng):
    table = mixed_table(rng, 300).astype({"flag": "boolean"})
    table = table.mask(rng.random(table.shape) < 0.2)
    matrix = itl.mutual_information_matrix(table.assign(empty=np.nan), nan_policy="omit")
    for a, b in itertools.combinations(table, 2):
        kept = table[[a, b]].dropna()
        assert matrix.loc[a, b] == information(kept[a], kept[b])
        assert matrix.loc[a, b] == information(table[a], table[b], nan_policy="omit")
    assert not matrix["empty"].any()
    scores = itl.mutual_information_scores(table.iloc[:, 1:], table.number, nan_policy="omit")
    assert_array_equal(scores, matrix.number.iloc[1:-1])
    x, y = table.number.to_numpy(), table.heavy.to_numpy()
    assert itl.transfer_entropy(x, y, lag=2, history=2, nan_policy="omit") == information(
        x[:-2], y[2:], given=np.c_[y[1:-1], y[:-2]], nan_policy="omit"
    )


def test_containers(rng):
    x = rng.integers(0, 100, (60, 2)).astype(float)
    y = x[:, 0] + rng.integers(0, 30, 60)
    expected = information(x, y), itl.mutual_information_scores(x, y).tolist()
    for label, hold in CONTAINERS.items():
        scores = itl.mutual_information_scores(
            hold(x), hold(y), discrete=False, discrete_target=False
        )
        assert (information(hold(x), hold(y), discrete=False), scores.tolist()) == expected, label


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_frame_gives_a_frame(library):
    frame = library({"size": [1.0, 2, 3, 4] * 9, "kind": ["a", "a", "b", "b"] * 9})
    matrix = itl.mutual_information_matrix(frame)
    assert type(matrix) is type(frame)
    assert np.asarray(matrix["kind"]) == pytest.approx(math.log(2))


def test_discrete_takes_masks_and_names(rng):
    table = mixed_table(rng, 200)
    x, y, z = table[["number", "count"]], table.heavy, table.zeros
    expected = information(x.astype({"count": "category"}), y, given=z)
    for discrete in ("count", ["count"], [1], [False, True, False, False]):
        assert information(x, y, given=z, discrete=discrete) == expected


def test_missing_cells_are_refused_by_default(rng):
    x, y = rng.normal(size=(2, 20, 2))
    for spoil in MISSING.values():
        with pytest.raises(ValueError, match="given must be finite.*row 3"):  # noqa: RUF043
            information(x, y, given=spoil(x))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: information([1, 2, 3], [1, 2]), "y must have 3 rows"),
        (lambda: information([1], [1]), "one row"),
        (lambda: information([1j, 2], [1, 2]), "real numbers"),
        (lambda: information(["a", None], [1, 2]), "row 1"),
        (lambda: information([1, 2], [1, np.nan], nan_policy="omit"), "without a missing cell"),
        (lambda: information([1, 2], [1, 2], nan_policy="skip"), "nan_policy"),
        (lambda: information([1, 2], [1, 2], discrete=["age"]), "'age'"),
        (lambda: information([1, 2], [1, 2], discrete=[True] * 3), "one per column"),
        (lambda: itl.mutual_information_scores([[1], [2]], [[1, 2], [3, 4]]), "one column"),
        (lambda: itl.transfer_entropy([1, 2, 3], [1, 2, 3], lag=2), "at least 4 rows"),
        (lambda: itl.transfer_entropy([1, 2, 3], [1, 2, 3], history=0), "history"),
    ],
)
def test_errors_name_their_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


def test_threads_do_not_matter_and_progress_shows(rng, capsys, monkeypatch):
    monkeypatch.setattr("itlkit._base.progress._DELAY_SECONDS", 0)
    table = mixed_table(rng, 1500)
    one = itl.mutual_information_matrix(table, n_threads=1)
    assert_array_equal(itl.mutual_information_matrix(table, n_threads=3, progress=True), one)
    assert capsys.readouterr().err.split("\r")[-1].startswith("mutual_information_matrix: 100%")
    x, y = table.iloc[:, :2], table.iloc[:, 2:4]
    assert information(x, y, n_threads=1) == information(x, y, n_threads=3)


@pytest.mark.process
def test_a_cluster_gives_the_same_matrix(rng):
    da, distributed = pytest.importorskip("dask.array"), pytest.importorskip("distributed")
    X = rng.normal(size=(200, 19)).cumsum(axis=1)
    local = dict.fromkeys(["dashboard_address", "worker_dashboard_address"], "127.0.0.1:0")
    with distributed.Client(n_workers=1, threads_per_worker=2, host="127.0.0.1", **local) as client:
        with distributed.get_task_stream(client) as stream:
            matrix = itl.mutual_information_matrix(da.from_array(X))
        assert sum("of_pairs" in str(task["key"]) for task in stream.data) > 1
    assert_array_equal(matrix, itl.mutual_information_matrix(X))


def test_the_plot_groups_related_columns(rng):
    a, b = rng.normal(size=(2, 400))
    table = pd.DataFrame({"a": a, "b": b, "$a^$": a**2, "b sign": b > 0})
    ax = itl.plot.dependence(table)
    ax.figure.canvas.draw()
    names = [label.get_text() for label in ax.get_yticklabels()]
    assert abs(names.index("a") - names.index("$a^$")) == 1
    expected = itl.mutual_information_matrix(table).loc[names, names].to_numpy()
    assert_array_equal(ax.images[0].get_array().compressed(), expected[~np.eye(4, dtype=bool)])
    assert itl.plot.dependence(table.to_numpy(float), cluster=False, ax=ax) is ax
    plt.close("all")


def test_an_identifier_does_not_hide_the_columns_beside_it(rng):
    x, z, noise = rng.normal(size=(3, 1000))
    table, y = pd.DataFrame({"x": x, "id": as_words(np.arange(1000))}), x + noise
    assert information(table, y, given=z) == information(x, y, given=z) > 0.2


def test_many_flags_hold_what_the_best_one_does(rng):
    flags = rng.random((1000, 12)) < 0.5
    y = 3 * flags[:, 0] + rng.normal(size=1000)
    assert information(flags, y) >= information(flags[:, 0], y) > 0.42


def test_small_given_levels_do_not_shrink_the_information(rng):
    level, (x, noise) = rng.integers(150, size=1000), rng.normal(size=(2, 1000))
    effect, held = rng.normal(size=150)[level], as_words(level)
    found = information(x + effect, x + noise + effect, given=held)
    assert found == pytest.approx(math.log(2) / 2, abs=0.11)
    assert information(x + effect, noise + effect, given=held) < 0.03
