"""The default estimate of one column."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, stats

import itlkit as itl
from rates import in_most_draws
from selection import claw, problems


def fitted(x, weights=None, **options):
    return itl.KernelDensity(**options).fit(x, sample_weight=weights)


def rain(rng, n):
    return np.where(rng.random(n) < 0.55, 0, rng.gamma(0.9, 6, n).round(1))


SAMPLES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "claw": claw,
    "lognormal": lambda rng, n: rng.lognormal(0, 1.5, n),
    "Cauchy": lambda rng, n: rng.standard_cauchy(n),
    "uniform": lambda rng, n: rng.random(n),
    "rounded": lambda rng, n: rng.normal(0, 9, n).round(),
    "rain": rain,
    "blocks": lambda rng, n: rng.random(n) + 2 * (rng.random(n) < 0.3),
    "capped": lambda rng, n: rng.normal(size=n).clip(max=1),
}
each_sample = pytest.mark.parametrize("draw", SAMPLES.values(), ids=SAMPLES)


@each_sample
@pytest.mark.parametrize("bounded", [False, True])
def test_density_cdf_quantiles_and_samples_describe_one_distribution(rng, draw, bounded):
    x = draw(rng, 600)
    kde = fitted(x, bounds=(x.min(), x.max() + 0.5) if bounded else None)
    marks = kde.quantile(stats.logistic.cdf(np.linspace(-12, 12, 30_001)))
    grid = np.union1d(marks, np.linspace(*kde.quantile([0.002, 0.998]) + np.array([-1, 1]), 30_001))
    grid = grid[grid >= x.min()] if bounded else grid
    mass = integrate.cumulative_trapezoid(np.exp(kde.score_samples(grid)), grid, initial=0)
    assert mass[-1] == pytest.approx(1, abs=1e-3)
    # The density spreads an atom, and the outer half of a step, over its surroundings.
    clear = np.abs(grid[:, None] - [x.min(), x.max()]).min(axis=1) > 0.6
    assert_allclose(kde.cdf(grid)[clear], mass[clear], atol=1e-3)
    drawn = kde.sample(20_000, 0)[:, 0]
    if draw is SAMPLES["rounded"]:  # A draw stands for its step.
        grid = np.unique(x) + 0.5
    assert (
        np.abs(np.searchsorted(np.sort(drawn), grid, "right") / 20_000 - kde.cdf(grid)).max()
        < 0.022
    )
    shares = rng.random(500)
    assert np.all(kde.cdf(kde.quantile(shares)) >= shares - 1e-12)
    assert np.all(kde.cdf(kde.quantile(shares) - 1e-7) <= shares)


@each_sample
@pytest.mark.parametrize("n", [25, 2000])
@in_most_draws(3)
def test_order_units_offset_and_sign_change_nothing(rng, draw, n):
    x = draw(rng, n)
    expected = fitted(x).score_samples(x)
    assert_array_equal(fitted(rng.permutation(x)).score_samples(x), expected)
    for unit, offset in [(2.54, 0), (1e-150, 0), (1e150, 0), (1, 1e4), (-1, 0)]:
        y = unit * x + offset
        assert_allclose(fitted(y).score_samples(y) + np.log(abs(unit)), expected, atol=1e-3)


@each_sample
def test_counts_equal_repeated_rows(rng, draw):
    x, counts = draw(rng, 300), rng.integers(0, 4, 300)
    assert_allclose(fitted(x, counts).score_samples(x), fitted(x.repeat(counts)).score_samples(x))


@pytest.mark.parametrize("n", [4, 15, 24, 50])
def test_units_decide_no_tie_among_evenly_spaced_values(n):
    x = np.arange(float(n))
    expected = fitted(x).score_samples(x)
    for unit in (2.54, 0.1, 1 / 3):
        assert_allclose(
            fitted(unit * x).score_samples(unit * x) + np.log(unit), expected, atol=1e-6
        )


def test_huge_counts_of_a_few_levels_give_their_shares():
    counts = np.array([10155, 12304, 4619])
    kde = fitted([0.0, 1, 2], 1e9 * counts, discrete=False)
    assert_allclose(kde.cdf([0.5, 1.5, 2.5]), counts.cumsum() / counts.sum(), atol=1e-9)


def test_it_beats_the_best_single_width_on_problems_drawn_at_random(rng):
    scores = [
        problem.hellinger(fitted(problem.rows, discrete=False)) / problem.single_widths()[2]
        for problem in problems(rng, 150)
    ]
    # The means are 0.7 and 0.08, with standard errors of 9% and 0.022.
    assert stats.gmean(scores) < 1.05
    assert np.mean(np.greater(scores, 3)) < 0.19


@in_most_draws(15)
def test_copies_are_not_evidence(rng):
    x, grid = rng.normal(size=300), np.linspace(-2, 2, 200)
    assert_allclose(
        fitted(x.repeat(20)).score_samples(grid), fitted(x).score_samples(grid), atol=0.03
    )
    assert len(fitted(rng.choice(x, 300)).modes()) == 1


@pytest.mark.parametrize(
    "density",
    [stats.norm(), stats.expon(), stats.uniform(), stats.lognorm(1), stats.t(3), stats.pareto(2)],
    ids=lambda density: density.dist.name,
)
def test_it_beats_one_width(rng, density):
    grid = density.ppf(np.linspace(0.0005, 0.9995, 2000))

    def error(x, **options):
        squares = (np.exp(fitted(x, **options).score_samples(grid)) - density.pdf(grid)) ** 2
        return integrate.trapezoid(squares, grid)

    samples = density.rvs((30, 3000), random_state=rng)
    assert stats.gmean([error(x) / error(x, adaptive=False) for x in samples]) < 0.8


def test_one_mode_is_drawn_as_one(rng):
    for draw in (rng.normal, rng.exponential, rng.lognormal, rng.logistic):
        assert np.mean([len(fitted(draw(size=500)).modes()) == 1 for _ in range(60)]) > 0.75


@in_most_draws(15)
def test_a_claw_has_five_modes(rng):
    assert_allclose(np.sort(fitted(claw(rng, 5000)).modes()[:, 0]), np.arange(-2, 3) / 2, atol=0.04)


@in_most_draws(5)
def test_many_narrow_modes_are_all_found(rng):
    modes = fitted(rng.integers(60, size=30_000) + rng.normal(0, 0.1, 30_000)).modes()
    assert np.abs(modes - np.arange(60)).min(axis=0).max() < 0.1
    assert len(modes) < 64


@in_most_draws(7)
def test_a_small_far_cluster_keeps_its_own_width(rng):
    kde = fitted(np.append(rng.normal(size=20_000), rng.normal(1e6, 1, 40)))
    assert np.diff(kde.cdf([1e6 - 3, 1e6 + 3]))[0] == pytest.approx(0.002, rel=0.5)


@each_sample
@in_most_draws(7)
def test_an_extreme_row_costs_a_few_nats_and_more_with_distance(rng, draw):
    x = draw(rng, 1000)
    kde, distances = fitted(x), np.ptp(x) * np.array([0.5, 1, 10, 1e6, 1e200])
    for places in (x.max() + distances, x.min() - distances):
        logs = kde.score_samples(places) + np.log(np.ptp(x))
        assert logs[0] > -20
        assert np.all(np.diff(logs) < 0)
        assert np.isfinite(logs[-1])


@pytest.mark.parametrize("step", [0, 1])
@in_most_draws(15)
def test_edges_are_found_and_leave_finite_scores(rng, step):
    x = 100 * rng.beta(1, 1, 1000)
    kde = fitted(x.round() if step else x)
    assert kde.cdf(-1e-9) < 0.004
    assert kde.cdf(100) > 0.996
    assert np.isfinite(kde.score_samples([-1, 101])).all()
    assert_allclose(np.exp(kde.score_samples([1, 99])), 0.01, rtol=0.3)


@pytest.mark.parametrize("steps", [100, 10**12])
@pytest.mark.parametrize(
    "heights", [[1, 0, 1], [3, 1, 1], [1, 4, 1]], ids=["gap", "step", "plateau"]
)
@in_most_draws(15)
def test_an_inner_edge_is_sharp_and_leaves_no_ripples(rng, heights, steps):
    shares = np.divide(heights, sum(heights))
    x = rng.choice(3, 20_000, p=shares) + (rng.integers(steps, size=20_000) + 0.5) / steps
    places = np.arange(3)[:, None] + np.linspace(0.012, 0.988, 200)
    found = np.exp(fitted(x).score_samples(places.ravel())).reshape(places.shape)
    assert np.abs(found - shares[:, None]).max() < 0.1 * shares.max()


@in_most_draws(15)
def test_one_far_row_does_not_blunt_an_edge(rng):
    kde = fitted(np.append(rng.exponential(size=5000), -3))
    assert kde.cdf(0) < 0.001
    assert_allclose(kde.score_samples([0.005, 0.05, 0.2]), [-0.005, -0.05, -0.2], atol=0.08)


def test_declared_bounds_are_hard_also_for_an_atom_on_them(rng):
    kde = fitted(rain(rng, 1000), bounds=(0, None))
    assert kde.score_samples([-1e-12])[0] == -np.inf
    assert (kde.cdf(-1e-12), kde.quantile(0), kde.sample(50_000, 0).min()) == (0, 0, 0)


@pytest.mark.parametrize("atom", [0.0, -99999.0, 0.3])
@in_most_draws(15)
def test_an_atom_keeps_its_mass_and_leaves_the_rest_alone(rng, atom):
    rest, grid = rng.exponential(size=1500), np.linspace(0.5, 4, 50)
    kde = fitted(np.append(rest, [atom] * 500))
    assert kde.cdf(atom) - kde.cdf(np.nextafter(atom, -np.inf)) == pytest.approx(0.25, abs=0.002)
    assert np.mean(kde.sample(20_000, 0) == atom) == pytest.approx(0.25, abs=0.01)
    assert_allclose(
        kde.score_samples(grid), fitted(rest).score_samples(grid) + np.log(0.75), atol=0.02
    )
    assert kde.modes()[0, 0] == atom


@in_most_draws(7)
def test_an_atom_comes_back_exactly_from_the_log_scale(rng):
    cap = next(value for value in np.arange(5.0, 99) if np.exp(np.log(value)) != value)
    x = (cap * rng.lognormal(-1, 1, 1000)).clip(max=cap)
    kde = fitted(x, log_scale=True)
    assert kde.quantile(0.95) == cap
    assert np.mean(kde.sample(5000, 0) == cap) == pytest.approx(np.mean(x == cap), abs=0.02)


@in_most_draws(15)
def test_a_handful_of_counts_are_atoms(rng):
    x = rng.poisson(0.2, 5000)
    kde = fitted(x)
    assert_allclose(kde.cdf([-0.01, 0, 1]), [0, np.mean(x == 0), np.mean(x <= 1)], atol=2e-3)
    assert np.isin(kde.sample(2000, 0), x).mean() > 0.99


@pytest.mark.parametrize("n", [20, 40, 400])
@in_most_draws(15)
def test_a_few_ratings_are_all_atoms(rng, n):
    x = rng.integers(1, 6, n)
    kde = fitted(x)
    assert np.isin(kde.sample(5000, 0), x).mean() > 1 - 2 / n
    assert_allclose(
        np.diff(kde.cdf(np.arange(6) + 0.5)), np.bincount(x, minlength=6)[1:] / n, atol=1 / n
    )


@in_most_draws(15)
def test_clusters_far_from_zero_are_not_taken_for_copies(rng):
    x, y = rng.normal(size=(2, 300)) + 1e6 * rng.integers(3, size=(2, 300))
    assert fitted(x).score(y) / 300 > -2.8


@in_most_draws(7)
def test_weights_by_class_leave_the_density_smooth(rng):
    x = rng.normal(size=2000)
    assert np.isin(fitted(x, np.where(x < 0, 20, 1)).sample(50_000, 0), x).mean() < 0.03


@in_most_draws(15)
def test_an_atom_is_spread_no_wider_than_its_cluster(rng):
    kde = fitted(np.r_[rng.normal(size=900), rng.normal(1000, 1, 900), np.zeros(200)])
    assert kde.score([6.0]) < -9


@in_most_draws(7)
def test_an_edge_at_which_the_density_is_infinite(rng):
    assert np.mean([fitted(rng.gamma(0.1, size=1000)).cdf(0) for _ in range(5)]) < 0.005


@pytest.mark.parametrize("columns", [1, 2])
@pytest.mark.parametrize("log_scale", [False, True])
@in_most_draws(7)
def test_a_large_sample_has_the_moments_of_the_rows(rng, log_scale, columns):
    X = rng.lognormal(0, 0.5, (100, columns))
    drawn = fitted(X, log_scale=log_scale).sample(200_000, 0)
    assert_allclose(drawn.mean(axis=0), X.mean(axis=0), rtol=0.06)
    assert_allclose(drawn.std(axis=0), X.std(axis=0), rtol=0.25)
    assert drawn.max() < 10 * X.max()


@in_most_draws(7)
def test_rounding_and_heaps_leave_no_comb(rng):
    x = rng.normal(70, 12, 20_000)
    assert len(fitted(x.round()).modes()) == 1
    assert (
        len(fitted(np.where(rng.random(20_000) < 0.4, 5 * (x / 5).round(), x.round())).modes()) == 1
    )


@in_most_draws(5)
def test_held_out_scores_are_near_those_of_refits(rng):
    x = np.append(rng.normal(size=150), [9, -4.5])
    found = fitted(x).loo_score_samples()
    refitted = np.array([fitted(np.delete(x, i)).score(x[i : i + 1]) for i in range(len(x))])
    assert np.median(np.abs(found - refitted)) < 0.05
    assert found.mean() == pytest.approx(refitted.mean(), abs=0.05)
    assert np.argsort(found)[:2].tolist() == [150, 151]


def test_the_danish_losses_need_no_setting(data_dir):
    x = pd.read_csv(data_dir / "density" / "danish_fire.csv").loss.to_numpy()
    total = sum(fitted(np.delete(x, np.s_[k::5])).score(x[k::5]) for k in range(5))
    assert total / len(x) > -1.6
    assert fitted(x).cdf(0.999) < 0.005


@pytest.mark.parametrize(
    "counts", [stats.poisson(2.5), stats.poisson(4), stats.randint(0, 20), stats.geom(0.2, -1)]
)
@in_most_draws(7)
def test_the_least_count_keeps_its_whole_step(rng, counts):
    outer, inner = fitted(counts.rvs(3000, random_state=rng)).score_samples([-0.25, 0.25])
    assert outer > inner - 1
