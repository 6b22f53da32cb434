"""The default selection as a whole, and its guards against outliers and local maxima."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.datasets import load_digits
from sklearn.preprocessing import scale

import itlkit as itl
from containers import CONTAINERS, MISSING, NOT_REAL_SAMPLES
from itlkit._bandwidth.selection import Request, run_selection
from rates import in_most_draws
from selection import claw, problems, some_rows, width, width_score

SHAPES = ("scalar", "diagonal", "full")


# Each takes normal rows of one or two columns.
SPOILERS = {
    "rounded": lambda rng, z: z.round(1),
    "some rows rounded": lambda rng, z: some_rows(rng, z, 0.4, (2 * z).round() / 2),
    "heaped": lambda rng, z: some_rows(rng, z.round(1), 0.3, (2 * z).round() / 2),
    "bootstrapped": lambda rng, z: z[rng.integers(len(z), size=len(z))],
    "rounded and bootstrapped": lambda rng, z: z.round(2)[rng.integers(len(z), size=len(z))],
    "rows of zeros": lambda rng, z: some_rows(rng, z, 0.3, 0),
    "cells of zeros": lambda rng, z: z * (rng.random(z.shape) > 0.3),
    "sentinels": lambda rng, z: some_rows(rng, z, 0.05, -999),
    "outliers": lambda rng, z: some_rows(rng, z, 0.02, 1e4 * z),
    "heavy tails": lambda rng, z: z / rng.normal(size=z.shape),
}
LAYOUTS = [((600,), "diagonal")] + [((600, 2), shape) for shape in SHAPES]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("size", [(200,), (5000,), (300, 2), (200, 6)])
@in_most_draws(15)
def test_clean_rows_give_the_plain_maximum(rng, size, shape, weighted):
    X = rng.normal(size=size)
    options = {"shape": shape, "weights": rng.uniform(0.5, 2, len(X)) if weighted else None}
    guarded, plain = (itl.select_bandwidth(X, robust=flag, **options) for flag in (True, False))
    assert_allclose(guarded.bandwidth, plain.bandwidth, rtol=1e-6, atol=1e-7)
    assert guarded.log_likelihood == pytest.approx(plain.log_likelihood, abs=1e-10)
    assert repr(guarded).endswith("converged=True)")


@pytest.mark.parametrize("size", [(100_000,), (8000, 2)])
@in_most_draws(7)
def test_long_normal_samples_keep_the_plain_maximum(rng, size):
    x = rng.normal(size=size)
    assert_allclose(width(x), width(x, robust=False), rtol=1e-6)


@pytest.mark.parametrize("size", [(200,), (2000,), (200, 3)])
def test_guards_seldom_act_on_normal_samples(rng, size):
    samples = rng.normal(size=(200, *size))
    changed = sum(not np.allclose(width(x), width(x, robust=False), rtol=1e-6) for x in samples)
    assert changed <= 13  # About 3 are expected.


@pytest.mark.parametrize(("size", "shape"), LAYOUTS)
@pytest.mark.parametrize("spoil", SPOILERS.values(), ids=SPOILERS)
class TestSpoiledRows:
    @in_most_draws(41)
    def test_width_stays_near_the_normal_reference(self, rng, spoil, size, shape):
        found = width(spoil(rng, rng.normal(size=size)), shape=shape)
        found = np.diag(found) if np.ndim(found) == 2 else found
        assert np.all((found > 0.1) & (found < 0.7))

    @in_most_draws(3)
    def test_order_units_and_offset_do_not_matter(self, rng, spoil, size, shape):
        X = spoil(rng, rng.normal(size=size))
        expected = width(X, shape=shape)
        assert np.array_equal(width(X, shape=shape), expected)
        for rows in (X[::-1], rng.permutation(X), X + 1234.567):
            assert_allclose(width(rows, shape=shape), expected, rtol=1e-6, atol=1e-7)
        for unit in (1e-150, 1e-9, 20, 1e150):
            assert_allclose(width(X * unit, shape=shape) / unit, expected, rtol=1e-6, atol=1e-7)

    @in_most_draws(3)
    def test_whole_weights_equal_repeated_rows(self, rng, spoil, size, shape):
        X, counts = spoil(rng, rng.normal(size=size)), rng.integers(0, 5, size[0])
        expected = width(np.repeat(X, counts, axis=0), shape=shape)
        for weights in (counts, 10**9 * counts, counts / counts.sum()):
            assert_allclose(width(X, weights=weights, shape=shape), expected, rtol=1e-6, atol=1e-7)

    def test_result_is_a_maximum_of_its_criterion(self, rng, spoil, size, shape):
        X = spoil(rng, rng.normal(size=size))
        fit, (below, at, above) = run_selection(
            X, Request(shape=shape), multiples=[0.999, 1, 1.001]
        )
        assert at == pytest.approx(fit.log_likelihood, abs=1e-9)
        diagonal = np.diag(fit.bandwidth) if np.ndim(fit.bandwidth) == 2 else fit.bandwidth
        assert np.all(diagonal >= fit.min_bandwidth * (1 - 1e-9))
        assert above < at
        assert below < at or np.isclose(diagonal, fit.min_bandwidth).any()

    @in_most_draws(3)
    def test_methods_and_threads_agree(self, rng, spoil, size, shape):
        X = spoil(rng, rng.normal(size=size))
        exact = width(X, shape=shape, method="exact", n_threads=1)
        assert np.array_equal(width(X, shape=shape, method="exact", n_threads=3), exact)
        assert_allclose(width(X, shape=shape, method="fast"), exact, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("name", ["rounded", "some rows rounded", "bootstrapped", "heavy tails"])
@in_most_draws(41)
def test_start_and_solver_do_not_matter(rng, name):
    x = SPOILERS[name](rng, rng.normal(size=150))
    expected = width(x)
    for init in (1e-60, 1e-3, 30.0):
        assert width(x, init=init) == pytest.approx(expected, rel=1e-6)
    assert width(x, solver="fixed_point") == pytest.approx(expected, rel=1e-4)


def test_a_climb_that_runs_out_of_passes_warns(rng):
    with pytest.warns(itl.ConvergenceWarning):
        fit = itl.select_bandwidth(rng.standard_cauchy(300), max_iter=1)
    assert (fit.converged, fit.n_iter) == (False, 1)


@pytest.mark.parametrize(
    "far", [[300], [1e12], [-999] * 40, [970, 980, 990] * 20, [1.7e308, -1.7e308], [-50, 70, 1e5]]
)
@in_most_draws(15)
def test_outliers_and_sentinels_leave_the_width_of_the_rest(rng, far):
    x = rng.normal(size=1000)
    fit = itl.select_bandwidth(np.append(x, far))
    assert fit.bandwidth == pytest.approx(width(x), rel=0.01)
    assert fit.n_set_aside == len(set(far))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("far", [1e3, 1e12, 1e200])
@in_most_draws(41)
def test_a_far_row_leaves_every_shape_of_width(rng, shape, far):
    X = rng.normal(size=(400, 2)) @ [[1, 0.8], [0, 0.6]]
    assert_allclose(
        width(np.vstack([X, [far, far]]), shape=shape), width(X, shape=shape), rtol=0.01
    )


@pytest.mark.parametrize("far", [-999, 9999])
@pytest.mark.parametrize(
    "x", [[1, 2, 3, 4.5, 5], [0] * 60 + [1] * 71, [0] * 900 + [1] * 99, [1, 2, 3, 3] * 25]
)
def test_an_outlier_among_a_few_values(x, far):
    assert width([*x, far]) < 3


def test_the_narrow_maximum_of_the_claw_wins(rng):
    samples = [claw(rng, 400) for _ in range(100)]
    assert np.mean([width(x) < 0.13 for x in samples]) > 0.75
    assert np.mean([width(x, robust=False, init=0.4) < 0.13 for x in samples]) < 0.75


def test_at_most_half_of_the_rows_are_set_aside(rng):
    assert itl.select_bandwidth(rng.lognormal(size=(300, 50))).n_set_aside <= 150


@in_most_draws(15)
def test_fine_detail_in_one_of_two_columns_is_found(rng):
    comb = (2 * rng.normal(size=1500)).round() / 2 + 0.03 * rng.normal(size=1500)
    narrow, wide = width(np.column_stack([comb, rng.normal(size=1500)]))
    assert narrow < 0.03 < 0.2 < wide


@pytest.mark.parametrize(
    "x", [[0, 1], [0, 1, 5], [0, 0.001, 5], [3, 3, 3, 3, 3, 7], [False, True, True]]
)
def test_tiny_samples_get_a_width_of_their_own_scale(x):
    assert 0.3 <= width(x) / np.ptp(np.array(x, float)) <= 1.25


def test_rare_counts_do_not_collapse(rng):
    assert 0.5 < width(rng.poisson(0.2, 5000)) < 0.7


@in_most_draws(7)
def test_far_offsets_change_nothing(rng):
    x = (800 + rng.beta(4, 4, 1000)).astype(np.float32)
    assert width(x) == pytest.approx(width(x.astype(np.float64) - 800), rel=1e-6)
    for x in (rng.normal(size=1000), rng.normal(size=1000).round(1)):
        assert width(x + 1e9) == pytest.approx(width(x), rel=1e-4)


@in_most_draws(15)
def test_separate_modes_get_the_width_of_one(rng):
    left, right = rng.normal(size=(2, 1000))
    assert width(np.append(left, right + 80)) == pytest.approx(width(left), rel=0.5)


def test_dependent_columns_refuse_only_a_full_width(rng):
    t = rng.standard_t(3, 200)
    for X in (np.column_stack([t, 3 * t, rng.normal(size=200)]), rng.normal(size=(5, 20))):
        for shape in ("scalar", "diagonal"):
            assert np.all(width(X, shape=shape) > 1e-3)
        with pytest.raises(ValueError, match="singular"):
            width(X, shape="full")


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([2.5] * 10, "constant"),
        ([1.0], "one row"),
        ([], "no rows"),
        (pd.DataFrame({"age": [1, 2, 4], "site": [7, 7, 7]}), "column 'site' is constant"),
    ],
)
def test_data_with_no_spread_are_refused(X, message):
    with pytest.raises(ValueError, match=message):
        width(X)


@pytest.mark.parametrize("size", [(200,), (200, 2)])
@pytest.mark.parametrize("container", CONTAINERS.values(), ids=CONTAINERS)
def test_containers_give_the_same_width(rng, container, size):
    X = rng.normal(128, 10, size).round()
    assert np.array_equal(width(container(X)), width(X))


@pytest.mark.parametrize("spoil", MISSING.values(), ids=MISSING)
def test_missing_values_are_refused_or_omitted(rng, spoil):
    x = rng.normal(size=50).round(1)
    with pytest.raises(ValueError, match="row 3"):
        width(spoil(x))
    assert width(spoil(x), nan_policy="omit") == width(np.delete(x, 3))


@pytest.mark.parametrize("spoil", NOT_REAL_SAMPLES.values(), ids=NOT_REAL_SAMPLES)
def test_what_is_not_real_samples_is_refused(rng, spoil):
    with pytest.raises((ValueError, TypeError)):
        width(spoil(rng.normal(size=20)))


@in_most_draws(41)
def test_the_result_says_what_was_done(rng):
    x = np.concatenate([rng.normal(size=2000).round(1), np.zeros(1500), [300]])
    text = repr(itl.select_bandwidth(x))
    for part in ("steps of 0.1.", "width: [0].", "Repeated rows", "(1 of them)", "Every row stays"):
        assert part in text


@in_most_draws(7)
def test_the_printed_likelihood_says_whether_it_is_guarded(rng):
    for x in (rng.normal(size=500), rng.normal(size=30), rng.pareto(1, 500)):
        fit = itl.select_bandwidth(x)
        is_plain = np.isclose(fit.log_likelihood, itl.loo_log_likelihood(x, fit.bandwidth))
        assert ("guarded_log_likelihood" not in repr(fit)) == is_plain == (x.min() < 0)
        assert fit.few_rows == ("rule of thumb" in repr(fit)) == (len(x) == 30)


@in_most_draws(7)
def test_a_rare_flag_does_not_hold_up_a_shared_width(rng):
    X = np.column_stack([rng.normal(size=(1000, 5)), rng.random(1000) < 0.01])
    assert 0.35 < width(scale(X), shape="scalar") < 0.5


def test_a_bayes_classifier_reads_standardised_digits():
    X, y = load_digits(return_X_y=True)
    train, test = scale(X)[::2], scale(X)[1::2]
    models = [
        itl.KernelDensity(adaptive=False, shape="scalar").fit(train[y[::2] == c]) for c in range(10)
    ]
    guesses = np.argmax([model.score_samples(test) for model in models], axis=0)
    assert np.mean(guesses == y[1::2]) > 0.95


def test_rounding_errors_alone_are_no_spread():
    with pytest.raises(ValueError, match=r"column 0 is constant.*Leave it out"):
        width([0.1 + 0.2, 0.3] * 25)


def test_a_huge_value_in_every_row_is_out_of_range(rng):
    X = rng.normal(size=(4, 4))
    np.fill_diagonal(X, 1e300)
    with pytest.raises(ValueError, match=r"out of range.*Rescale"):
        width(X, weights=[848714, 27, 184641, 4])


@pytest.mark.parametrize("odd", [[3.0], [0, 1e-300], [0, 0, 0, 1e-300, 2e-300, 1, 1e300]])
def test_an_error_names_the_column_at_fault(rng, odd):
    frame = pd.DataFrame({"fine": rng.normal(size=70), "odd": np.resize(odd, 70)})
    with pytest.raises(ValueError, match="'odd'"):
        width(frame)


def bounded_likelihood(X, h, bounds):
    return itl.KernelDensity(h, bounds=bounds).fit(X).loo_score_samples().mean()


@pytest.mark.parametrize("robust", [False, True])
@pytest.mark.parametrize(
    ("columns", "shape", "bounds"),
    [
        (1, "diagonal", (0, 1)),
        (1, "diagonal", (0, np.inf)),
        (2, "scalar", [(0, np.inf), (-np.inf, 1)]),
        (2, "diagonal", [(0, 1), (-np.inf, np.inf)]),
        (2, "full", [(0, np.inf), (0, 1)]),
    ],
)
@in_most_draws(7)
def test_bounds_maximise_the_reflected_likelihood(rng, columns, shape, bounds, robust):
    X = rng.beta(1, 2.5, (200 if robust else 40, columns))
    X[0, 0] = 0
    fit = itl.select_bandwidth(X, shape=shape, bounds=bounds, robust=robust)
    below, at, above = (bounded_likelihood(X, k * fit.bandwidth, bounds) for k in (0.99, 1, 1.01))
    assert fit.log_likelihood == pytest.approx(at, abs=1e-7)
    assert below < at > above


@in_most_draws(15)
def test_bounds_remove_the_pull_of_an_edge(rng):
    x = rng.random(3000)
    assert 8 * width(x) < width(x, bounds=(0, 1)) <= 0.4 + 1e-12


@pytest.mark.parametrize("columns", [1, 2, 3])
def test_no_bounds_for_each_column_are_no_bounds(rng, columns):
    X = rng.random((30, columns))
    assert np.array_equal(width(X, bounds=[None] * columns), width(X))


@pytest.mark.parametrize(
    ("bounds", "message"),
    [
        ((0, 1), "column 0 has 2.0"),
        ((1, None), "column 0 has 0.5"),
        ((3, 0), "low < high"),
        ((0, np.nan), "low < high"),
        ((0, 1, 2), "pair"),
        (5, "pair"),
    ],
)
def test_bad_bounds_are_refused(bounds, message):
    with pytest.raises(ValueError, match=message):
        width([0.5, 1, 2], bounds=bounds)


@settings(max_examples=200)
@given(
    seed=st.integers(0, 2**32),
    rows=st.sampled_from([2, 3, 4, 5, 7, 9, 17, 60, 300, 300, 4000, 12_000]),
    columns=st.integers(1, 3),
    shape=st.sampled_from(SHAPES),
    decimals=st.sampled_from([0, 1, 3, 4, 15]),
    spoilers=st.lists(st.sampled_from(sorted(SPOILERS)), max_size=3),
    extreme=st.sampled_from([None, None, 0.0, 5e-324, 1e-300, 1e30, 1e300, -1.7e308]),
    weighting=st.sampled_from([None, "counts", "huge counts", "wide"]),
    bounded=st.booleans(),
)
def test_odd_data_give_a_width_or_a_clear_error(
    seed, rows, columns, shape, decimals, spoilers, extreme, weighting, bounded
):
    rng = np.random.default_rng(seed)
    # The longest columns have a path of their own, and reach the grid in up to two columns.
    X = rng.normal(size=(rows, columns if rows < 1000 else min(columns, 2))).round(decimals)
    for name in spoilers:
        X = SPOILERS[name](rng, X)
    if extreme is not None:
        X[rng.integers(rows, size=2), rng.integers(X.shape[1])] = extreme
    weights = {
        None: None,
        "counts": rng.integers(1, 4, rows),
        "huge counts": rng.integers(1, 10**14, rows),
        "wide": 10.0 ** rng.uniform(-20, 0, rows),
    }[weighting]
    bounds = [(low, None) for low in X.min(axis=0)] if bounded else None
    try:
        fit = itl.select_bandwidth(X, weights=weights, shape=shape, bounds=bounds)
    except ValueError as error:
        clear = any(cause in str(error) for cause in ("constant", "singular", "float64", "range"))
    else:
        diagonal = np.diag(fit.bandwidth) if shape == "full" else fit.bandwidth
        clear = np.all(diagonal > 0) and np.isfinite(np.sum(fit.bandwidth) + fit.log_likelihood)
    assert clear


def test_the_width_is_near_the_best_on_problems_drawn_at_random(rng):
    scores = [
        width_score(width(problem.rows), *problem.single_widths()[:2])
        for problem in problems(rng, 150)
    ]
    # The means are 1.33 and 0.04, with standard errors of 4% and 0.016.
    assert stats.gmean(scores) < 1.6
    assert np.mean(np.greater(scores, 3)) < 0.13


@pytest.mark.parametrize(
    ("name", "column", "low", "high"),
    [
        ("faithful", "eruptions", 0.09, 0.2),
        ("faithful", "waiting", 2.25, 2.26),
        ("galaxies", "velocity", 600, 700),
        ("newcomb", "time", 2, 3.5),
        ("hidalgo_stamps", "thickness", 0.0008, 0.002),
        ("kedd_bimodal", "x", 0.22, 0.24),
        ("sp500_returns", "return_pct", 0.1, 0.25),
        ("diamonds", "price", 20, 200),
        ("diamonds", "carat", 0.006, 0.06),
        ("danish_fire", "loss", 0.04, 0.3),
    ],
)
def test_real_columns(data_dir, name, column, low, high):
    assert low < width(pd.read_csv(data_dir / "density" / f"{name}.csv")[column]) < high


def test_old_faithful_keeps_its_published_widths(data_dir):
    found = width(pd.read_csv(data_dir / "density" / "faithful.csv"))
    assert_allclose(found, [0.147, 2.93], rtol=3e-3)


def test_copies_that_gather_in_one_part_of_a_column_leave_no_comb(data_dir):
    prices = pd.read_csv(data_dir / "density" / "diamonds.csv").price
    assert width(np.log(prices)) > 1 / prices.min()  # The widest step, of one dollar.


@pytest.mark.parametrize("kind", ["heavy tails", "ties"])
@in_most_draws(7)
def test_a_bound_out_of_reach_leaves_a_full_width_alone(rng, kind):
    # Within bounds the scatter is summed entry by entry, and otherwise from first moments.
    X = rng.standard_t(2, (600, 4)) if kind == "heavy tails" else rng.normal(size=(900, 4)).round()
    free = itl.select_bandwidth(X, shape="full")
    assert free.n_set_aside > 0 or kind == "ties"
    bounded = itl.select_bandwidth(X, shape="full", bounds=(-1e5, None))
    assert_allclose(free.bandwidth, bounded.bandwidth, atol=1e-6)
