"""What every kind of estimate answers beside its density."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import itlkit as itl
from rates import in_most_draws

each_kind = pytest.mark.parametrize("adaptive", [True, False])


@each_kind
def test_numbers_give_numbers(adaptive):
    kde = itl.KernelDensity(adaptive=adaptive).fit(stats.norm.ppf(np.linspace(0.005, 0.995, 100)))
    assert {type(kde.cdf(0)), type(kde.quantile(0.5)), type(kde.level(0.5))} == {float}
    assert kde.cdf(kde.quantile(0.3)) == pytest.approx(0.3, abs=1e-12)
    assert_allclose(kde.quantile([[0.1], [0.9]]), [[-1.28], [1.28]], atol=0.2)
    assert kde.quantile([0, 1]).tolist() == [-np.inf, np.inf]
    for share in (-0.1, 1.5, np.nan):
        with pytest.raises(ValueError, match=r"must lie in \[0, 1\]"):
            kde.quantile(share)


@each_kind
@pytest.mark.parametrize("columns", [1, 3])
def test_a_level_encloses_its_mass(rng, adaptive, columns):
    kde = itl.KernelDensity(adaptive=adaptive).fit(rng.gamma(3, size=(100, columns)))
    logs = kde.score_samples(kde.sample(10_000, 1))
    assert_allclose((logs > kde.level([0.5, 0.95])[:, None]).mean(axis=1), [0.5, 0.95], atol=0.025)
    assert kde.level(1) == -np.inf


@each_kind
@pytest.mark.parametrize("columns", [1, 2])
@in_most_draws(15)
def test_modes_come_highest_first(rng, adaptive, columns):
    X = rng.normal(size=(3000, columns)) + 7 * (rng.random((3000, 1)) < 0.7)
    kde = itl.KernelDensity("auto" if adaptive else 0.7).fit(X)
    modes = kde.modes()
    assert_allclose(modes, [[7] * columns, [0] * columns], atol=0.25)
    nearby = modes[0] + rng.normal(0, 0.02, (50, columns))
    assert kde.score_samples(nearby).max() <= kde.score(modes[:1]) + 1e-7


@in_most_draws(15)
def test_the_mode_on_a_log_scale_is_that_of_the_data(rng):
    modes = itl.KernelDensity(log_scale=True).fit(rng.lognormal(0, 0.5, 5000)).modes()
    assert_allclose(modes, [[np.exp(-0.25)]], atol=0.05)


@pytest.mark.parametrize("bounds", [None, (0, 1), (0, np.inf)])
@pytest.mark.parametrize(
    ("columns", "bandwidth"),
    [(1, 0.05), (1, 0.4), (2, [0.3, 0.2]), (2, [[0.2, 0], [0.1, 0.2]]), (3, 0.25)],
)
def test_held_out_scores_of_one_width_are_exact(rng, bounds, columns, bandwidth):
    X, weights = rng.beta(1, 2, (40, columns)), rng.random(40)
    found = itl.KernelDensity(bandwidth, bounds=bounds).fit(X, sample_weight=weights)
    expected = itl.reference.KernelDensity(bandwidth, bounds=bounds, folds=2 if columns < 3 else 1)
    assert_allclose(
        found.loo_score_samples(),
        expected.fit(X, sample_weight=weights).loo_score_samples(),
        atol=1e-6,
    )


def test_one_width_scores_within_bounds_on_many_columns(rng):
    X, Y = rng.exponential(size=(2, 30, 20))
    kernels = stats.norm.pdf(Y[:, None] - X) + stats.norm.pdf(Y[:, None] + X)
    found = itl.KernelDensity(1.0, bounds=(0, None)).fit(X).score_samples(Y)
    assert_allclose(found, np.log(kernels.prod(axis=2).mean(axis=1)), rtol=1e-10)


@pytest.mark.parametrize(("columns", "bounds"), [(2, (0, 1)), (4, (0, 1)), (9, (0, None))])
@pytest.mark.parametrize("shape", ["scalar", "diagonal"])
@in_most_draws(3)
def test_a_width_within_bounds_maximises_the_held_out_scores(rng, columns, bounds, shape):
    X = rng.beta(1, 3, (300, columns))
    fit = itl.select_bandwidth(X, bounds=bounds, shape=shape, robust=False)

    def mean_score(factor):
        return (
            itl.KernelDensity(factor * fit.bandwidth, bounds=bounds)
            .fit(X)
            .loo_score_samples()
            .mean()
        )

    assert fit.log_likelihood == pytest.approx(mean_score(1), abs=1e-8)
    assert mean_score(1.001) < mean_score(1) > mean_score(0.999)
    assert fit.n_iter < (20 if columns < 4 else 40)  # Newton, or quasi-Newton.


@each_kind
@pytest.mark.parametrize("columns", [1, 2])
def test_missing_rows_can_be_omitted(rng, adaptive, columns):
    X = rng.normal(size=(100, columns))
    holed = np.insert(X, [3, 50], [[np.nan] * columns, [np.inf] * columns], axis=0)
    kde, clean = (
        itl.KernelDensity(adaptive=adaptive, nan_policy="omit").fit(rows) for rows in (holed, X)
    )
    assert_allclose(kde.score_samples(holed), np.insert(clean.score_samples(X), [3, 50], np.nan))
    assert_allclose(kde.loo_score_samples(), np.insert(clean.loo_score_samples(), [3, 50], np.nan))
    assert kde.score(holed) == pytest.approx(clean.score(X))
    assert_array_equal(kde.data_, clean.data_)


def test_without_adaptive_it_is_the_selected_width(rng):
    X = rng.normal(size=(200, 2))
    given = itl.KernelDensity(itl.select_bandwidth(X).bandwidth).fit(X)
    assert_array_equal(
        itl.KernelDensity(adaptive=False).fit(X).score_samples(X), given.score_samples(X)
    )
    assert_array_equal(itl.KernelDensity().fit(X).bandwidth_, given.bandwidth_)
