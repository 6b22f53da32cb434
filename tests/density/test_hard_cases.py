"""Kinds of data that lead a density estimate to invent structure."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import itlkit as itl
from rates import in_most_draws


def fitted(X):
    return itl.KernelDensity().fit(X)


@pytest.mark.parametrize("moves", [1500, 4000])
@in_most_draws(7)
def test_a_metropolis_chain_that_accepts_a_tenth_has_one_mode(rng, moves):
    chain = [0.0]
    for step, bar in zip(rng.normal(0, 12.5, moves), rng.exponential(size=moves), strict=True):
        chain.append(chain[-1] + step * (step * (chain[-1] + step / 2) < bar))
    kde, grid = fitted(chain), np.linspace(-3, 3, 100)
    assert len(kde.modes()) == 1
    ours, scipys = np.exp(kde.score_samples(grid)), stats.gaussian_kde(chain)(grid)
    assert np.std(ours - stats.norm.pdf(grid)) < np.std(scipys - stats.norm.pdf(grid))


@pytest.mark.parametrize(("centre", "spread"), [(0, 1), (3, 1.5)])
@pytest.mark.parametrize("sign", [1, -1])
@in_most_draws(15)
def test_two_significant_figures_leave_one_mode(rng, centre, spread, sign):
    x = rng.lognormal(centre, spread, 5000)
    steps = 10 ** (np.floor(np.log10(x)) - 1)
    assert len(fitted(sign * np.rint(x / steps) * steps).modes()) == 1


@in_most_draws(7)
def test_four_values_that_are_close_by_chance_make_no_spike(rng):
    x = np.append(rng.standard_t(3, 96), -2.5 + 0.004 * rng.random(4))
    assert fitted(x).score(x[-1:]) < stats.t(3).logpdf(-2.5) + np.log(10)


@pytest.mark.parametrize("n", [4, 15, 50])
@pytest.mark.parametrize("unit", [1, 2.54])
def test_evenly_spaced_values_get_a_symmetric_density(n, unit):
    logs = fitted(unit * np.arange(n)).score_samples(unit * np.linspace(-2, n + 1, 101))
    assert_allclose(logs, logs[::-1], atol=1e-9)


@pytest.mark.slow
@in_most_draws(7)
def test_a_curved_ridge_keeps_its_few_modes_without_a_row(rng):
    x = rng.lognormal(size=1000)
    X = np.c_[x, np.sin(x) + rng.normal(0, 0.2, 1000)]
    modes, without = fitted(X).modes(), fitted(X[1:]).modes()
    assert len(modes) == len(without) <= 2
    assert_allclose(modes, without, atol=0.2)


@pytest.mark.slow
@in_most_draws(3)
def test_clusters_in_many_columns_are_modes(rng):
    X = rng.normal(size=(600, 16)) + 1.8 * rng.integers(3, size=(600, 1))
    assert_allclose(np.sort(fitted(X).modes().mean(axis=1)), [0, 1.8, 3.6], atol=0.2)


def test_showing_an_estimator_selects_no_width(rng):
    kde = fitted(rng.normal(size=(50, 2)))
    kde._repr_html_()
    assert "bandwidth_" not in vars(kde)
    assert kde.bandwidth_.shape == (2,)
    assert "bandwidth_" in dir(kde)
