"""A table's conditional distributions, and its rows with gaps."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, stats

import itlkit as itl
from rates import in_most_draws

COVARIANCE = np.array([[1, 0.8, 0.5], [0.8, 1, 0.2], [0.5, 0.2, 1]])


def fitted(X, **options):
    return itl.KernelDensity(nan_policy="omit", **options).fit(X)


def gaussian(rng, n):
    return rng.multivariate_normal(np.zeros(3), COVARIANCE, n)


def holed(rng, X, share):
    return np.where(rng.random(X.shape) < share, np.nan, X)


def orders(rng, n=400):
    carrier = rng.choice(["post", "van"], n)
    placed = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(90, size=n), "D")
    hours = np.where(carrier == "van", 20, 60) * rng.lognormal(0, 0.15, n)
    tip = np.where(rng.random(n) < np.where(carrier == "van", 0.2, 0.8), 0, rng.gamma(3, size=n))
    return pd.DataFrame({"placed": placed, "carrier": carrier, "hours": hours, "tip": tip})


def surprises(kde, X, **options):
    return kde._estimate.surprises(X, kde._options(), **options)


class TestConditional:
    @pytest.mark.parametrize(("column", "given"), [(0, [1, 2]), (2, [0, 1]), (1, [2]), (0, [])])
    @pytest.mark.slow
    @in_most_draws(5)
    def test_a_gaussian_gets_the_textbooks(self, rng, column, given):
        rows = np.full((20, 3), np.nan)
        rows[:, given] = 0.6 * gaussian(rng, 20)[:, given]
        slopes = np.linalg.solve(COVARIANCE[np.ix_(given, given)], COVARIANCE[given, column])
        truth = stats.norm(rows[:, given] @ slopes, np.sqrt(1 - slopes @ COVARIANCE[given, column]))
        found = fitted(gaussian(rng, 2000)).conditional(rows, column)
        assert_allclose(found.mean(), truth.mean(), atol=0.12)
        assert_allclose(found.quantile([0.1, 0.9]), truth.ppf([[0.1], [0.9]]).T, atol=0.15)

    @pytest.mark.parametrize("column", [0, 1])
    @pytest.mark.parametrize("log_scale", [False, True])
    @in_most_draws(5)
    def test_it_is_a_slice_of_the_joint_density(self, rng, column, log_scale):
        x = rng.exponential(size=400)
        X = np.c_[x, (2 + np.sin(2 * x)) * rng.lognormal(0, 0.2, 400)]
        kde, rows = fitted(X, log_scale=log_scale), np.tile(np.median(X, axis=0), (4000, 1))
        found = kde.conditional(rows[:1], column)
        grid = rows[:, column] = np.linspace(X[:, column].min(), X[:, column].max(), 4000)
        heights = np.exp(kde.score_samples(rows))
        mass = integrate.cumulative_trapezoid(heights, grid, initial=0)
        assert_allclose(found.cdf(grid[None])[0], mass / mass[-1], atol=0.03)
        assert found.mean()[0] == pytest.approx(np.average(grid, weights=heights), rel=0.05)

    def test_its_methods_describe_one_distribution(self, rng):
        frame = orders(rng)
        found, shares = fitted(frame).conditional(frame[:9], "tip"), np.linspace(0.01, 0.99, 30)
        quantiles, drawn = found.quantile(shares), found.sample(4000, rng)
        assert np.all(found.cdf(quantiles) >= shares - 1e-6)
        assert np.all(found.cdf(quantiles - 1e-4) <= shares + 1e-6)
        assert_allclose((drawn == 0).mean(axis=1), found.cdf(0), atol=0.045)
        assert_allclose(drawn.mean(axis=1), found.mean(), atol=0.2)
        assert_array_equal(found.cdf([[-np.inf, np.inf, np.nan]]), [[0, 1, np.nan]] * 9)

    @in_most_draws(3)
    def test_levels_atoms_and_dates_come_as_they_went(self, rng):
        frame = orders(rng)
        kde = fitted(frame)
        carrier = kde.conditional(frame, "carrier")
        assert_allclose(carrier.probabilities().sum(axis=1), 1)
        assert np.mean(carrier.sample(random_state=rng) == frame.carrier) > 0.95
        no_tip = kde.conditional(frame, "tip").cdf(0)
        assert no_tip[frame.carrier == "van"].mean() == pytest.approx(0.2, abs=0.1)
        placed = kde.conditional(frame, "placed")
        days = placed.quantile(0.5)
        assert_array_equal(days, days.astype("datetime64[D]"))
        assert placed.cdf(frame.placed).mean() == pytest.approx(0.5, abs=0.05)
        assert np.all(placed.cdf(pd.Timestamp("2025-01-01")) == 1)

    def test_a_rounded_column_that_the_others_fix_is_predicted_exactly(self, rng):
        entry, stay = rng.integers(700, 1000, 400), rng.geometric(0.01, 400)
        kde = itl.KernelDensity().fit(np.c_[entry, stay, entry + stay])
        median = kde.conditional(np.c_[entry, stay], 2).quantile(0.5)
        assert np.mean(median == entry + stay) > 0.9

    def test_the_columns_own_cells_and_the_threads_change_nothing(self, rng):
        frame = orders(rng, 150)
        kde = itl.KernelDensity(n_threads=1).fit(frame)
        expected = kde.conditional(frame, "hours").quantile(0.3)
        kde = pickle.loads(pickle.dumps(kde)).set_params(n_threads=2)
        for rows in (frame.assign(hours=np.nan), frame.drop(columns="hours").iloc[:, ::-1]):
            assert_array_equal(kde.conditional(rows, -2).quantile(0.3), expected)
        assert kde.conditional(frame[:0], "hours").sample(3).shape == (0, 3)

    def test_misuse_is_named(self, rng):
        frame = orders(rng, 60)
        kde = itl.KernelDensity().fit(frame)
        for message, call in {
            "name or position of one column": lambda: kde.conditional(frame, "price"),
            "must have the columns": lambda: kde.conditional(frame.drop(columns="tip"), "hours"),
            "missing value": lambda: kde.conditional(frame.assign(tip=np.nan), "hours"),
            "has strings": lambda: kde.conditional(frame, "carrier").mean(),
            "needs levels": lambda: kde.conditional(frame, "tip").probabilities(),
            r"have shape \(60,\)": lambda: kde.conditional(frame, "tip").cdf([1, 2]),
            "two columns or more": lambda: fitted(frame.tip).conditional(frame.tip, 0),
        }.items():
            with pytest.raises(ValueError, match=message):
                call()


class TestSurprises:
    @in_most_draws(5)
    def test_a_gaussians_are_half_the_squared_scores(self, rng):
        kde, rows = fitted(gaussian(rng, 2000)), holed(rng, 0.7 * gaussian(rng, 40), 0.3)
        expected = np.full(rows.shape, np.nan)
        for row, out, there in zip(rows, expected, np.isfinite(rows), strict=True):
            precision = np.linalg.inv(COVARIANCE[np.ix_(there, there)])
            out[there] = (precision @ row[there]) ** 2 / np.diag(precision) / 2
        assert_allclose(surprises(kde, rows), expected, 0.2, 0.1)

    @pytest.mark.parametrize("factor", [1.5, 1e3, 1e300])
    @in_most_draws(3)
    def test_a_wrong_cell_stands_out_in_its_own_row(self, rng, factor):
        X = rng.uniform(2, 3, (300, 1)) * [1, 10, 100] * rng.normal(1, 0.01, (300, 3))
        X[7, 1] *= factor
        found = surprises(fitted(X), X, held_out=True)
        assert np.isfinite(found).all()
        assert found.argmax() == 7 * 3 + 1


class TestGaps:
    @in_most_draws(5)
    def test_a_row_scores_the_marginal_of_its_cells(self, rng):
        kde, rows = fitted(gaussian(rng, 2000)), holed(rng, 0.6 * gaussian(rng, 50), 0.4)
        expected = [
            stats.multivariate_normal(cov=COVARIANCE[np.ix_(there, there)]).logpdf(row[there])
            if there.any()
            else np.nan
            for row, there in zip(rows, np.isfinite(rows), strict=True)
        ]
        assert_allclose(kde.score_samples(rows), expected, atol=0.2)

    @pytest.mark.parametrize("column", [0, 1, 2])
    def test_a_marginal_integrates_to_one_at_sharp_edges(self, rng, column):
        X = rng.random((500, 3)).cumprod(axis=1)
        rows = np.full((5001, 3), np.nan)
        grid = rows[:, column] = np.linspace(0, 1, 5001) ** 3
        heights = np.exp(fitted(X, bounds=(0, 1)).score_samples(rows))
        assert integrate.trapezoid(heights, grid) == pytest.approx(1, abs=2e-3)

    @pytest.mark.slow
    @in_most_draws(5)
    def test_no_row_needs_to_be_complete(self, rng):
        X, new = gaussian(rng, 900), gaussian(rng, 2000)
        X[np.arange(900), np.arange(900) % 3] = np.nan
        kde = fitted(X)
        best = stats.multivariate_normal(cov=COVARIANCE).logpdf(new).mean()
        assert kde.score(new) / 2000 > best - 0.1
        assert np.isfinite(kde.loo_score_samples()).all()
        assert len(kde.modes()) == 1
        with pytest.raises(ValueError, match="2 rows without a missing cell"):
            kde.bandwidth_  # noqa: B018

    @in_most_draws(5)
    def test_gaps_that_depend_on_another_column_leave_no_bias(self, rng):
        X = gaussian(rng, 800)
        X[(X[:, 0] > 0) & (rng.random(800) < 0.8), 1] = np.nan
        assert np.nanmean(X[:, 1]) < -0.3
        assert abs(fitted(X).sample(5000, rng)[:, 1].mean()) < 0.15

    def test_mixed_rows_in_any_order_on_any_threads(self, rng):
        frame = orders(rng, 200)
        frame = frame.mask(rng.random(frame.shape) < 0.2).dropna(how="all")
        options = {"log_scale": ["hours"], "bounds": {"tip": (0, None)}}
        kde = pickle.loads(pickle.dumps(fitted(frame, n_threads=1, **options)))
        found = kde.score_samples(frame)
        assert np.isfinite(found).all()
        assert_array_equal(fitted(frame[::-1], n_threads=2, **options).score_samples(frame), found)
        assert_allclose([kde.score(frame[i : i + 1]) for i in range(9)], found[:9], atol=1e-6)
        assert not kde.sample(100, rng).isna().any(axis=None)
        assert len(kde.data_) == len(frame.dropna())

    def test_an_empty_column_is_named(self, rng):
        with pytest.raises(ValueError, match="only missing cells in column 'tip'"):
            fitted(orders(rng, 30).assign(tip=np.nan))
