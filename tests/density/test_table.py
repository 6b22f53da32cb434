"""The default estimate of a table."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import itlkit as itl
from rates import in_most_draws


def fitted(X, weights=None, **options):
    return itl.KernelDensity(**options).fit(X, sample_weight=weights)


def mixed(rng, n=600):
    town = rng.choice(["Aa", "Bb", "Cc"], n, p=[0.6, 0.3, 0.1])
    size = rng.normal(np.where(town == "Bb", 8, 0))
    paid = np.where(rng.random(n) < 0.4, 0, rng.exponential(size=n))
    return pd.DataFrame(
        {"town": town, "size": size, "owns": size > 0.5, "paid": paid, "year": 2020}
    )


@pytest.mark.parametrize("bounds", [None, [(0, 1), (0, None)]])
def test_the_density_integrates_to_one_and_the_samples_follow_it(rng, bounds):
    share = rng.beta(1, 2, 500)
    kde = fitted(np.column_stack([share, rng.exponential(1 + 3 * share)]), bounds=bounds)
    drawn = kde.sample(200_000, 0)
    edges = [
        np.union1d(
            np.quantile(c, np.linspace(0, 1, 150)),
            np.linspace(*np.quantile(c, [1e-4, 1 - 1e-4]), 250),
        )
        for c in drawn.T
    ]
    grid = np.stack(np.meshgrid(*[(e[1:] + e[:-1]) / 2 for e in edges], indexing="ij"), axis=-1)
    masses = np.exp(kde.score_samples(grid.reshape(-1, 2))).reshape(grid.shape[:2])
    masses *= np.outer(*map(np.diff, edges))
    # The rest, a few rows' worth, lies in the tails, from which nothing is drawn.
    assert 1 - (0.004 if bounds else 0.012) < masses.sum() < 1.001
    masses /= masses.sum()
    counted = np.histogram2d(*drawn.T, edges)[0] / len(drawn)
    assert np.abs((masses - counted).cumsum(0).cumsum(1)).max() < 0.006


@in_most_draws(7)
def test_kernels_follow_a_tight_correlation(rng):
    truth = stats.multivariate_normal(cov=[[1, 0.99999, 0], [0.99999, 1, 0], [0, 0, 1]])
    X, Y = truth.rvs((2, 1000), random_state=rng)
    assert fitted(X).score(Y) / 1000 > truth.logpdf(Y).mean() - 0.06


@in_most_draws(7)
def test_kernels_follow_a_curve(rng):
    x = rng.uniform(-3, 3, 4000)
    X = np.column_stack([x, np.sin(2 * x) + rng.normal(0, 0.1, 4000)])
    best = -np.log(6) + stats.norm(0, 0.1).logpdf(X[2000:, 1] - np.sin(2 * x[2000:])).mean()
    assert fitted(X[:2000]).score(X[2000:]) / 2000 > best - 0.08


@in_most_draws(7)
def test_heavy_tails_and_a_wild_cell_do_not_blur_the_bulk(rng):
    X, Y = rng.standard_cauchy((2, 1500, 2))
    X[0, 0] = 1e200
    assert fitted(X).score(Y) / 1500 > stats.cauchy.logpdf(Y).sum(axis=1).mean() - 0.15


@in_most_draws(7)
def test_a_strange_row_costs_a_few_nats_and_more_with_distance(rng):
    x = rng.normal(size=1000)
    kde = fitted(np.column_stack([x, x + rng.normal(0, 0.01, 1000)]))
    logs = kde.score_samples([[t, -t] for t in (0.5, 2, 10, 1e6, 1e300)])
    assert logs[1] > -15
    assert np.all(np.diff(logs) < 0)
    assert np.isfinite(logs[-1])


@in_most_draws(7)
def test_samples_keep_levels_atoms_edges_and_dependence(rng):
    frame = mixed(rng)
    drawn = pd.DataFrame(fitted(frame).sample(20_000, 0), columns=frame.columns).infer_objects()
    assert (set(drawn.town), set(drawn.owns), set(drawn.year)) == (
        {"Aa", "Bb", "Cc"},
        {0, 1},
        {2020},
    )
    assert (drawn.paid == 0).mean() == pytest.approx((frame.paid == 0).mean(), abs=0.02)
    assert (drawn.paid < 0).mean() < 0.005
    assert drawn.paid.clip(upper=9).mean() == pytest.approx(frame.paid.mean(), rel=0.05)
    assert drawn["size"][drawn.town == "Bb"].median() == pytest.approx(8, abs=0.3)
    assert (drawn.owns == (drawn["size"] > 0.5)).mean() > 0.91


@pytest.mark.parametrize("clusters", [1, 4])
@in_most_draws(15)
def test_a_level_seen_once_in_500_rows_is_500_times_rarer(rng, clusters):
    X = rng.normal(size=(500, 2)) + 6 * rng.integers(clusters, size=(500, 1))
    kde = fitted(np.column_stack([X, np.arange(500) == 0]))
    common, rare, unseen = (
        kde.score_samples(np.column_stack([X, np.full(500, level)])) for level in (0, 1, 2)
    )
    assert np.exp(np.median(common - rare)) == pytest.approx(500, rel=0.2)
    assert np.all(np.isfinite(unseen) & (unseen < rare))


@in_most_draws(15)
def test_levels_alone_get_their_frequencies(rng):
    first = rng.integers(3, size=5000)
    X = np.column_stack(
        [first, np.where(rng.random(5000) < 0.8, first, rng.integers(3, size=5000))]
    )
    cells, counts = np.unique(X, axis=0, return_counts=True)
    assert_allclose(np.exp(fitted(X, discrete=True).score_samples(cells)), counts / 5000, rtol=0.2)


def test_one_column_of_levels():
    kde = fitted([3.0] * 300 + [7.0] * 100)
    assert_allclose(np.exp(kde.score_samples([3, 7])), [0.75, 0.25], atol=0.005)
    assert_allclose(kde.cdf([2, 3, 5, 7]), [0, 0.75, 0.75, 1], atol=0.005)
    assert kde.quantile([0, 0.5, 0.9]).tolist() == [3, 3, 7]
    words = fitted(["b", "a", "b"])
    assert words.modes()[:, 0].tolist() == ["b", "a"]
    with pytest.raises(ValueError, match="strings have no order"):
        words.quantile(0.5)


@in_most_draws(3)
def test_holders_order_and_units_change_nothing(rng):
    frame = mixed(rng, 300)
    expected = fitted(frame).score_samples(frame)
    holders = [
        pl.from_dict(frame.to_dict("list")),
        frame.to_numpy(),
        frame.astype({"town": "category"}),
    ]
    for held in holders:
        assert_array_equal(fitted(held).score_samples(held), expected)
    assert_array_equal(fitted(frame.sample(frac=1, random_state=0)).score_samples(frame), expected)
    other = frame.assign(size=frame["size"] * 1e-9, paid=frame.paid * 1e9 + 7e9)
    assert_allclose(fitted(other).score_samples(other), expected, atol=1e-5)


def test_repeating_every_row_changes_nothing(rng):
    X = rng.normal(size=(200, 2))
    assert_allclose(fitted(X.repeat(9, axis=0)).score_samples(X), fitted(X).score_samples(X))


def test_threads_change_no_bit(rng):
    frame = mixed(rng)
    one, two = (fitted(frame, n_threads=threads).score_samples(frame) for threads in (1, 2))
    assert_array_equal(one, two)


def test_rows_without_weight_have_no_say_in_the_levels(rng):
    X = np.column_stack([rng.normal(size=101), [*rng.integers(2, size=100), 5]])
    kde = fitted(X, np.arange(101) < 100)
    assert_array_equal(kde.score_samples(X), fitted(X[:100]).score_samples(X))
    assert kde.loo_score_samples()[100] == kde.score(X[100:])


def test_columns_are_flagged_by_name(rng):
    frame = pd.DataFrame({"zip": rng.integers(5, size=200), "cost": rng.lognormal(size=200)})
    kde = fitted(frame, discrete=["zip"], log_scale=["cost"], bounds={"cost": (0, 500)})
    same = fitted(frame, discrete=[True, False], log_scale=[False, True], bounds=[None, (0, 500)])
    assert_array_equal(kde.score_samples(frame), same.score_samples(frame))
    assert (kde.levels_[0].tolist(), kde.levels_[1]) == ([0, 1, 2, 3, 4], None)


def test_the_reported_width_is_that_of_the_numbers_that_vary(rng):
    frame = mixed(rng, 200)
    expected = itl.select_bandwidth(frame[["size", "owns", "paid"]])
    kde = pickle.loads(pickle.dumps(fitted(frame))).set_params(shape="scalar")
    assert repr(kde.selection_) == repr(expected)
    assert_array_equal(kde.bandwidth_, [0, *expected.bandwidth, 0])
    assert kde.fit(frame[["size"]]).bandwidth_ == itl.select_bandwidth(frame["size"]).bandwidth


def test_a_pickle_continues_identically(rng):
    frame = mixed(rng, 200)
    kde = fitted(frame, rng.random(200))
    loaded = pickle.loads(pickle.dumps(kde))
    assert_array_equal(loaded.score_samples(frame), kde.score_samples(frame))
    assert_array_equal(loaded.loo_score_samples(), kde.loo_score_samples())
    assert_array_equal(loaded.sample(9, 0), kde.sample(9, 0))


@in_most_draws(7)
def test_held_out_scores_find_an_odd_combination_and_match_new_rows(rng):
    frame, new = mixed(rng, 600), mixed(rng, 4000)
    frame.loc[17, ["town", "size", "owns"]] = "Bb", -1.0, True
    kde = fitted(frame)
    assert 17 in np.argsort(kde.loo_score_samples())[:6]
    assert kde.loo_score_samples().mean() == pytest.approx(kde.score(new) / 4000, abs=0.2)


def test_bounds_on_many_columns_cost_nothing(rng):
    X, Y = rng.exponential(size=(2, 1000, 12))
    assert fitted(X, bounds=(0, None)).score(Y) / 1000 > -Y.sum(axis=1).mean() - 0.85


@in_most_draws(7)
def test_far_clusters_stay_sharp(rng):
    X, Y = rng.normal(size=(2, 1000, 2)) + rng.integers(3, size=(2, 1000, 1)) * [1e5, 0]
    assert fitted(X).score(Y) / 1000 > -4.1


@in_most_draws(15)
def test_whole_numbers_put_no_structure_into_another_column(rng):
    assert (
        len(fitted(np.column_stack([rng.normal(size=1000), rng.integers(1, 5, 1000)])).modes()) <= 4
    )


def test_intervals_and_long_codes_are_levels(rng):
    x = rng.normal(size=200)
    frame = pd.DataFrame(
        {"x": x, "band": pd.cut(x, 3), "id": pd.Categorical(np.arange(200) % 5 + 10**17)}
    )
    kde = fitted(frame)
    assert [len(levels) for levels in kde.levels_[1:]] == [3, 5]
    with pytest.raises(ValueError, match="feature names"):
        kde.score(frame.iloc[:, ::-1])


@in_most_draws(7)
def test_more_columns_than_rows(rng):
    X, Y = rng.normal(size=(2, 30, 100))
    assert fitted(X).score(Y) / Y.size > stats.norm.logpdf(Y).mean() - 0.15


CELLS = st.sampled_from(
    [0.0, 1.0, -1.0, 0.5, 3.0, 0.1 + 0.2, 0.3, 1e-300, 1e-20, 1e20, 1e150, 1e299, 1e308, -1e308]
)


@settings(max_examples=300)
@given(
    rows=st.lists(
        st.tuples(CELLS, CELLS, st.sampled_from([1, 1, 9, 300, 0.37, 1e-30, 1e30])),
        min_size=2,
        max_size=14,
    ),
    columns=st.sampled_from([1, 2]),
    discrete=st.sampled_from(["auto", False]),
)
def test_extreme_cells_give_a_distribution_or_a_clear_error(rows, columns, discrete):
    X, weights = np.array(rows)[:, :columns], np.array(rows)[:, 2]
    try:
        kde = fitted(X, weights, discrete=discrete)
    except ValueError as error:
        assert "constant" in str(error) or "out of range" in str(error)  # noqa: PT017
        return
    assert np.isfinite([kde.score_samples(X), kde.score_samples(-X), kde.loo_score_samples()]).all()
    assert not np.isnan(kde.sample(50, 0)).any()
    if columns == 1:
        assert np.all(np.diff(kde.cdf(np.sort(X[:, 0])), prepend=0, append=1) > -1e-12)
