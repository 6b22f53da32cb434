"""The default selection on tied values: rounding, heaps, copies and atoms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.signal import find_peaks

import itlkit as itl
from rates import in_most_draws
from selection import claw, some_rows, width


def count_modes(x, h, low, high, weights=None):
    grid = np.arange(low, high, h / 10)
    heights = itl.kernel_sum(x, grid, bandwidth=h, weights=weights)
    return len(find_peaks(heights, prominence=0.02 * heights.max())[0])


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(("step", "offset"), [(0.1, 0), (1 / 3, 0.123), (2.54, -800), (1e-7, 1e-5)])
@in_most_draws(15)
def test_any_step_and_offset_is_found(rng, step, offset, dtype):
    cells = rng.normal(0, 6, 800).round()
    fit = itl.select_bandwidth((offset + step * cells).astype(dtype))
    assert fit.step == pytest.approx(step, rel=1e-4)
    assert fit.bandwidth == pytest.approx(step * width(cells), rel=1e-3)


@in_most_draws(7)
def test_values_that_differ_by_floating_point_error_tie(rng):
    x, start = rng.normal(size=2000).round(1), rng.uniform(0, 100, 2000).round(1)
    mixed = np.where(rng.random(2000) < 0.5, x, x.astype(np.float32))
    for noisy in (mixed, (start + x) - start):
        assert width(noisy) == pytest.approx(width(x), rel=1e-5)


@in_most_draws(15)
def test_only_the_rounded_column_has_a_step(rng):
    X = rng.normal(size=(500, 3))
    X[:, 1] = X[:, 1].round()
    fit = itl.select_bandwidth(X)
    assert_allclose(fit.step, [0, 1, 0])
    assert np.all(fit.bandwidth > [0.25, 0.54, 0.25])


@pytest.mark.parametrize("step", [0.1, 0.25, 0.5, 1, 2])
@pytest.mark.parametrize("rows", [10**4, 10**6, 10**12])
@in_most_draws(15)
def test_rounded_normals_have_one_mode(rng, rows, step):
    cells = np.arange(-4, 4.01, step)
    shares = np.exp(-(cells**2) / 2)
    counts = rng.multinomial(rows, shares / shares.sum())
    h = width(cells, weights=counts)
    assert 0.5 * step < h < max(0.8 * step, 0.3)
    assert count_modes(cells, h, -2.5, 2.5, counts) == 1


@in_most_draws(15)
def test_a_long_rounded_column_has_one_mode(rng):
    x = rng.normal(size=300_000).round(1)
    assert count_modes(x, width(x), -2.5, 2.5) == 1


@pytest.mark.parametrize("base", [1, 1e-9])
@pytest.mark.parametrize("share", [0.05, 0.3, 0.9])
@in_most_draws(15)
def test_heaps_on_round_numbers_leave_one_mode(rng, share, base):
    ages = rng.normal(45, 12, 30_000)
    ages = some_rows(rng, (ages / base).round() * base, share, (ages / 5).round() * 5)
    fit = itl.select_bandwidth(ages)
    assert (fit.heap_step or fit.step) == pytest.approx(5)
    assert fit.bandwidth < 3.2
    assert count_modes(ages, fit.bandwidth, 15, 75) == 1


@pytest.mark.parametrize("period", [10, 100])
@in_most_draws(15)
def test_hundreds_of_heaps_are_no_atoms(rng, period):
    cents = rng.gamma(5, 100 * period, 20_000)
    fit = itl.select_bandwidth(
        some_rows(rng, cents, 0.3, period * (cents / period).round()).round()
    )
    assert (fit.step, fit.atoms) == (1, ())
    assert fit.bandwidth > period


@in_most_draws(15)
def test_far_clusters_with_copies_are_no_heaps(rng):
    x = rng.choice(np.append(rng.normal(size=(2, 1000)), rng.normal(600, 1, 2000)), 4000)
    assert width(x) < 0.6


@in_most_draws(15)
def test_true_modes_are_not_taken_for_heaps(rng):
    x = claw(rng, 100_000).round(1)
    fit = itl.select_bandwidth(x)
    assert fit.heap_step == 0
    assert count_modes(x, fit.bandwidth, -1.3, 1.3) == 5


@pytest.mark.parametrize(
    "recorded",
    [
        lambda x: np.array([float(f"{value:.2g}") for value in x / 20]),
        lambda x: np.log(x.round()),
        lambda x: np.sqrt(x.round()),
    ],
    ids=["two significant digits", "logarithm", "root"],
)
@in_most_draws(15)
def test_cells_of_drifting_width_leave_no_comb(rng, recorded):
    x = recorded(rng.gamma(12, 2, 50_000))
    h = width(x)
    assert h < 0.3 * x.std()
    # Where the cells grow tenfold at once, the first wide one displaces enough mass for a shoulder.
    assert 1 <= count_modes(x, h, *np.quantile(x, [0.05, 0.95])) <= 2


@pytest.mark.parametrize("size", [(300,), (300, 3)])
@in_most_draws(15)
def test_repeated_rows_are_left_out_together(rng, size):
    X, counts = rng.normal(size=size), rng.integers(1, 5, 300)
    doubled = itl.select_bandwidth(np.concatenate([X, X]))
    assert_allclose(doubled.bandwidth, width(X, robust=False), rtol=1e-6)
    assert doubled.n_merged == 300
    expected = width(X, weights=counts, robust=False)
    assert_allclose(width(np.repeat(X, counts, axis=0)), expected, rtol=1e-6)


@pytest.mark.parametrize("rows", [500, 8000])
@in_most_draws(15)
def test_copies_are_told_from_chance_ties_on_a_fine_lattice(rng, rows):
    x, counts = rng.normal(size=rows), rng.integers(1, 4, rows)
    for decimals in (3, 4, 6):
        found = width(np.repeat(x.round(decimals), counts))
        assert found == pytest.approx(width(x, weights=counts), rel=0.3)


@in_most_draws(15)
def test_a_long_column_of_chance_ties_gives_the_plain_maximum(rng):
    x = rng.normal(size=20_000).round(4)
    fit = itl.select_bandwidth(x)
    assert fit.step == pytest.approx(1e-4)
    assert fit.bandwidth == pytest.approx(width(x, robust=False), rel=0.01)


@pytest.mark.parametrize("decimals", [1, 15])
@pytest.mark.parametrize("zeros", [200, 2000, 50_000])
@in_most_draws(15)
def test_an_atom_leaves_the_width_of_the_rest(rng, zeros, decimals):
    x = rng.normal(0.5, 1, 2000).round(decimals)
    fit = itl.select_bandwidth(np.append(x, np.zeros(zeros)))
    assert fit.atoms == (0,)
    assert fit.bandwidth == pytest.approx(width(x), rel=0.15)


@in_most_draws(41)
def test_codes_are_not_taken_for_a_step(rng):
    x = rng.normal(size=1000)
    for rest in (x, x.round(1)):
        assert width(np.append(rest, [-999, 0, 999] * 100)) == pytest.approx(width(rest), rel=0.4)
    assert width([1, 2, 3, 4] * 30 + [3, 9999, 99_999_999]) < 3


@in_most_draws(15)
def test_levels_in_one_column_do_not_collapse_its_width(rng):
    levels = rng.normal(size=40)
    X = np.column_stack([np.repeat(levels, 20), rng.normal(size=800)])
    assert width(X)[0] >= 0.99 * width(levels)


@in_most_draws(15)
def test_ties_in_a_combination_of_columns_do_not_collapse_a_full_width(rng):
    a, b = rng.normal(size=(2, 500))
    assert np.diag(width(np.column_stack([a, a + b.round()]), shape="full")).min() > 0.02


@pytest.mark.parametrize("factor", [1.2, 1.609, 1.8, 2.54, 3.28])
@in_most_draws(15)
def test_values_rounded_before_and_after_a_change_of_unit(rng, factor):
    x = (rng.normal(60, 6, 2000).round() * factor).round()
    fit = itl.select_bandwidth(x)
    assert fit.atoms == ()
    assert 0.5 * factor < fit.bandwidth < 0.4 * x.std()
    assert width(7e-5 * x - 1) == pytest.approx(7e-5 * fit.bandwidth, rel=1e-6)
    assert 0.5 * factor < width(np.column_stack([x, rng.normal(size=2000)]))[0] < 0.4 * x.std()


@pytest.mark.parametrize(("step", "offset"), [(0.4536, 0), (2.54, 0), (1, 0.23)])
@in_most_draws(15)
def test_rows_rounded_to_different_lattices(rng, step, offset):
    x = rng.normal(170, 10, 5000)
    x = some_rows(rng, x.round(), 0.5, offset + step * ((x - offset) / step).round())
    fit = itl.select_bandwidth(x)
    assert 0.9 < fit.bandwidth < 3
    assert fit.n_merged < 250
    assert count_modes(x, fit.bandwidth, 150, 190) == 1


@pytest.mark.parametrize("codes", [[-999], [-999, 9999]])
@pytest.mark.parametrize("missing", [100, 300, 1000])
@pytest.mark.parametrize("shares", [[0.5, 0.5], [0.98, 0.02], [0.1, 0.2, 0.4, 0.2, 0.1]])
@in_most_draws(15)
def test_a_common_code_among_a_few_levels(rng, shares, missing, codes):
    x = np.append(rng.choice(len(shares), 307, p=shares), rng.choice(codes, missing))
    fit = itl.select_bandwidth(x)
    assert fit.atoms == tuple(codes)
    assert 0.5 < fit.bandwidth < 1.1
    assert 0.5 < width(np.column_stack([x, rng.normal(size=len(x))]))[0] < 3


def test_a_known_resolution_holds_where_no_rows_tie():
    x = np.array([3.0, 17, 18, 19, 20, 21, 22, 40])
    fit = itl.select_bandwidth(x + np.random.default_rng(0).normal(0, 0.1, 8), resolution=20)
    assert fit.step == 20
    assert fit.bandwidth >= fit.min_bandwidth >= 11 - 1e-9


@in_most_draws(15)
def test_the_true_resolution_gives_what_is_read_without_it(rng):
    X = rng.normal(size=(600, 2)).round(1)
    for known in (0.1, [0.1, None], np.array([0.1, 0.1])):
        assert_allclose(width(X, resolution=known), width(X), rtol=1e-6)


@in_most_draws(7)
def test_a_resolution_of_zero_makes_ties_copies(rng):
    x = rng.normal(size=600).round(1)
    fit = itl.select_bandwidth(x, resolution=0)
    assert (fit.step, fit.min_bandwidth) == (0, 0)
    assert fit.n_merged == len(x) - len(np.unique(x))


@pytest.mark.parametrize("resolution", [-1, np.nan, np.inf, "cm", [1, 1, 1]])
def test_a_bad_resolution_is_refused(rng, resolution):
    with pytest.raises((ValueError, TypeError), match="resolution"):
        width(rng.normal(size=(20, 2)), resolution=resolution)


def test_a_resolution_needs_the_guards(rng):
    with pytest.raises(ValueError, match="robust=True"):
        width(rng.normal(size=20), resolution=1, robust=False)


@pytest.mark.parametrize("share", [0.02, 0.1, 0.4])
@pytest.mark.parametrize("fine", [0.5, 0.1])
@pytest.mark.parametrize("deviation", [2, 4])
@in_most_draws(7)
def test_whole_numbers_among_some_finer_ones_are_no_copies(rng, deviation, fine, share):
    samples = rng.normal(66, deviation, (15, 660))
    found = [width(some_rows(rng, z.round(), share, fine * (z / fine).round())) for z in samples]
    assert 0.7 < np.median(found) / (1.06 * deviation * 660**-0.2) < 1.4


@in_most_draws(15)
def test_heaps_that_leave_the_other_cells_nearly_empty(rng):
    z = rng.normal(130, 30, 2000)
    steps = rng.choice([1, 5, 10], len(z), p=[0.05, 0.25, 0.7])
    fit = itl.select_bandwidth(steps * (z / steps).round())
    assert (fit.step, fit.heap_step) == pytest.approx((1, 10))
    assert 5 < fit.bandwidth < 11


@pytest.mark.parametrize("rows", [200, 1000, 5000])
@in_most_draws(7)
def test_a_few_heaps_are_not_taken_for_copies(rng, rows):
    samples = rng.normal(7, 1.2, (9, rows))
    found = [width(some_rows(rng, z.round(), 0.3, (2 * z).round() / 2)) for z in samples]
    assert 0.45 < np.median(found) < 0.65


@pytest.mark.parametrize("decimals", [0, 1])
@in_most_draws(15)
def test_converted_inches_among_centimetres(rng, decimals):
    z = rng.normal(170, 10, 20_000)
    x = some_rows(rng, z.round(), 0.5, (2.54 * (z / 2.54).round()).round(decimals))
    fit = itl.select_bandwidth(x)
    assert fit.n_merged == 0
    assert 1.2 < fit.bandwidth < 2.8
    assert width(1 - 0.3 * x) == pytest.approx(0.3 * fit.bandwidth, rel=1e-6)


@in_most_draws(15)
def test_a_rare_coarser_rounding_leaves_no_ripples(rng):
    z = rng.normal(170, 10, 5000)
    x = some_rows(rng, z.round(), 0.15, (2.54 * (z / 2.54).round()).round(2))
    assert width(x) > 0.9
