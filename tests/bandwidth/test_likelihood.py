import numpy as np
import pytest
from numpy.testing import assert_allclose

import itlkit as itl

FUNCTIONS = ["loo_log_likelihood", "loo_gradient", "fixed_point_step"]


def widths_for(rng, d):
    return [0.4, rng.uniform(0.3, 1, d), 0.6 * np.eye(d) + 0.3 * rng.normal(size=(d, d)) / d]


def assert_matches_reference(X, width, weights=None):
    for name in FUNCTIONS:
        actual = getattr(itl, name)(X, width, weights=weights, method="exact")
        expected = getattr(itl.reference, name)(X, width, weights=weights)
        assert np.shape(actual) == np.shape(expected)
        assert_allclose(actual, expected, rtol=1e-11, atol=1e-12, err_msg=name)


@pytest.mark.parametrize(
    ("n", "d"), [(2, 1), (3, 1), (9, 2), (33, 3), (257, 1), (530, 2), (300, 6), (90, 24)]
)
def test_against_the_reference(rng, n, d):
    X = rng.normal(size=(n, d))
    for width in widths_for(rng, d):
        assert_matches_reference(X, width)
        assert_matches_reference(X, width, weights=rng.random(n) + 0.01)


@pytest.mark.parametrize("d", [1, 2, 6])
@pytest.mark.parametrize("gap", [1e4, 1e9])
def test_modes_far_apart(rng, d, gap):
    X = rng.normal(size=(200, d)) + gap * rng.integers(1, 3, size=(200, 1))
    for width in [*widths_for(rng, d)[:2], 0.5 * np.eye(d)]:
        assert_matches_reference(X, width)


@pytest.mark.parametrize("distance", [38.7, 1e3, 1e12])
def test_a_row_beyond_the_kernels_underflow(rng, distance):
    assert_matches_reference(np.append(rng.normal(size=50) * 0.01, distance), 1.0)


def test_pairs_much_closer_than_the_width(rng):
    X = np.repeat(rng.normal(size=(40, 5)) * 10, 2, axis=0) + rng.normal(size=(80, 5)) * 1e-7
    for width in (0.5, np.full(5, 0.5)):
        expected = itl.reference.fixed_point_step(X, width)
        assert_allclose(itl.fixed_point_step(X, width, method="exact"), expected, rtol=1e-11)


@pytest.mark.parametrize("method", ["exact", "fast"])
@pytest.mark.parametrize("scale", [2**-7, 2**-3, 1, 2**20])
@pytest.mark.parametrize("kind", ["normal", "cauchy", "close pairs", "far row", "far modes"])
def test_a_full_width_in_many_columns_keeps_its_digits(rng, kind, scale, method):
    X = rng.standard_t(1 if kind == "cauchy" else 100, size=(300, 6))
    if kind == "close pairs":
        X[1::2] = X[::2] + 1e-5 * X[1::2]
    X[0] += 45 * (kind == "far row")
    X[:140] += 1e4 * (kind == "far modes")
    width = scale * np.eye(6)
    for weights in (None, np.exp(5 * rng.normal(size=300))):
        actual = itl.fixed_point_step(X, width, weights=weights, method=method)
        expected = itl.reference.fixed_point_step(X, width, weights=weights)
        assert_allclose(actual, expected, rtol=0, atol=1e-9 * np.abs(expected).max())


def test_the_gradient_is_the_derivative(rng):
    X, weights = rng.normal(size=(60, 3)), rng.random(60)
    for width in widths_for(rng, 3):
        nudge = rng.normal(size=np.shape(width)) * 1e-6
        up, down = (itl.loo_log_likelihood(X, width + s * nudge, weights=weights) for s in (1, -1))
        slope = np.sum(itl.loo_gradient(X, width, weights=weights) * nudge)
        assert (up - down) / 2 == pytest.approx(slope, rel=1e-6, abs=1e-13)


def test_the_fixed_point_step_never_goes_downhill(rng):
    X = rng.standard_t(3, size=(120, 2))
    for width in widths_for(rng, 2):
        for scale in (0.05, 1, 20):
            before = np.multiply(width, scale)
            after = itl.fixed_point_step(X, before)
            assert itl.loo_log_likelihood(X, after) > itl.loo_log_likelihood(X, before)


def test_two_rows_in_closed_form_however_uneven_their_weights():
    expected = -0.5 * 1.5**2 - np.log(2 * np.sqrt(2 * np.pi))
    for weights in (None, [1, 1e-30], [1e300, 1e305]):
        assert itl.loo_log_likelihood([1, 4], 2, weights=weights) == pytest.approx(expected, 1e-12)
    assert itl.fixed_point_step([1, 4], 2) == pytest.approx(3, rel=1e-13)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_bad_input(name):
    function = getattr(itl, name)
    with pytest.raises(ValueError, match="only one row"):
        function([1.0], 1.0)
    with pytest.raises(ValueError, match="row 1"):
        function([1.0, np.nan, 2.0], 1.0)
    with pytest.raises(ValueError, match="negative"):
        function([1.0, 2.0], 1.0, weights=[1, -1])
    with pytest.raises(ValueError, match="too small"):
        function([0.0, 1.0], 1e-200)
