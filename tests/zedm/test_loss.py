"""zedm_loss and zero_error_density."""

from decimal import Decimal, localcontext

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import multivariate_normal

import itlkit as itl
from containers import CONTAINERS, MISSING, NOT_REAL_SAMPLES

both = pytest.mark.parametrize("function", [itl.zedm_loss, itl.zero_error_density])


def flat(result):
    return np.r_[result[0], result[1].ravel()] if isinstance(result, tuple) else result


@pytest.mark.parametrize("shape", [(1,), (7,), (129, 1), (130, 3), (33, 8), (5, 21), (9001, 5)])
@pytest.mark.parametrize("bandwidth", [0.3, 2.0, 1e9])
@pytest.mark.parametrize("order", "CF")
@both
def test_it_matches_the_reference(rng, function, shape, bandwidth, order):
    errors = np.asarray(rng.normal(size=shape), order=order)
    expected = getattr(itl.reference, function.__name__)(errors, bandwidth)
    assert_allclose(flat(function(errors, bandwidth)), flat(expected), rtol=1e-12)


@pytest.mark.parametrize("shape", [(7,), (7, 1), (130, 3)])
@pytest.mark.parametrize("order", "CF")
def test_cells_can_be_weighed_alone(rng, shape, order):
    errors = np.asarray(rng.normal(size=shape), order=order)
    found = itl.zedm_loss(errors, 0.7, elementwise=True)
    assert found[1].shape == shape
    assert_allclose(flat(found), flat(itl.reference.zedm_loss(errors, 0.7, True)), rtol=1e-12)


def test_a_gross_cell_silences_its_row_only_in_a_shared_kernel():
    assert not itl.zedm_loss([[0.1, 99]], 1.0)[1].any()
    assert_allclose(itl.zedm_loss([[0.1, 99]], 1.0, elementwise=True)[1], [[0.0995, 0]], 1e-4)
    with pytest.raises(ValueError, match="row 1"):
        itl.zedm_loss([[0, 0], [0, np.nan]], 1.0, elementwise=True)


def test_the_gradient_matches_finite_differences(rng):
    errors = rng.normal(size=(6, 3))
    steps = 1e-6 * np.eye(errors.size).reshape(-1, *errors.shape)
    slopes = [itl.zedm_loss(errors + s, 1.3)[0] - itl.zedm_loss(errors - s, 1.3)[0] for s in steps]
    assert_allclose(itl.zedm_loss(errors, 1.3)[1].ravel(), np.divide(slopes, 2e-6), atol=1e-9)


@pytest.mark.parametrize("error", np.geomspace(1e-9, 30, 41))
def test_the_loss_keeps_its_digits_at_every_size_of_error(error):
    assert itl.zedm_loss([error], 1.0)[0] == pytest.approx(-np.expm1(-(error**2) / 2), 3e-13, 0)


def test_no_error_costs_nothing_and_a_huge_one_costs_h_squared():
    assert_array_equal(flat(itl.zedm_loss(np.zeros(3), 2.0)), np.zeros(4))
    assert_array_equal(flat(itl.zedm_loss([1e308], 2.0)), [4, 0])


@pytest.mark.parametrize("scale", [1e-150, 1e-9, 20, 1e140])
def test_results_scale_with_the_data(rng, scale):
    errors = rng.normal(size=(50, 2))
    loss, gradient = itl.zedm_loss(errors, 0.7)
    expected = (loss * scale**2, gradient * scale)
    assert_allclose(flat(itl.zedm_loss(errors * scale, 0.7 * scale)), flat(expected), rtol=1e-12)
    density = itl.zero_error_density(errors * scale, 0.7 * scale)
    assert_allclose(density * scale**2, itl.zero_error_density(errors, 0.7), rtol=1e-12)


@pytest.mark.parametrize("bandwidth", [[0.5, 2.0], [[1.0, 0.0], [0.6, 0.5]]])
def test_the_density_takes_a_width_per_column_or_a_matrix(rng, bandwidth):
    errors = rng.normal(size=(40, 2))
    root = np.diag(bandwidth) if np.ndim(bandwidth) == 1 else np.array(bandwidth)
    expected = multivariate_normal(cov=root @ root.T).pdf(errors).mean()
    assert_allclose(itl.zero_error_density(errors, bandwidth), expected, rtol=1e-12)


def test_the_density_survives_a_kernel_that_underflows():
    expected = np.exp(-800 + 200 * np.log(10) - np.log(2 * np.pi) / 2)
    assert_allclose(itl.zero_error_density([40e-200], 1e-200), expected, rtol=1e-10)


@both
def test_threads_change_no_bit(rng, function):
    errors = rng.normal(size=(100_000, 3))
    assert_array_equal(*(flat(function(errors, 1.0, n_threads=n)) for n in (1, 3)))


@pytest.mark.parametrize("container", CONTAINERS)
@both
def test_containers_give_the_same_result(rng, function, container):
    errors = rng.integers(256, size=(20, 5)).astype(float)
    result = function(CONTAINERS[container](errors), 100)
    assert_allclose(flat(result), flat(function(errors, 100)), rtol=1e-13)


@pytest.mark.parametrize("spoil", MISSING)
@pytest.mark.parametrize("shape", [(9,), (300, 6)])
@both
def test_a_missing_value_is_reported_by_row(function, spoil, shape):
    with pytest.raises(ValueError, match="row 3"):
        function(MISSING[spoil](np.ones(shape)), 1.0)


@both
def test_bad_input_is_refused(function):
    for spoil in NOT_REAL_SAMPLES.values():
        with pytest.raises((TypeError, ValueError), match="errors"):
            function(spoil(np.ones((4, 2))), 1.0)
    for bandwidth in (0, -1, np.nan, np.inf, "auto", [1, 2, 3]):
        with pytest.raises((TypeError, ValueError), match="bandwidth"):
            function(np.ones((4, 2)), bandwidth)
    with pytest.raises(ValueError, match="no rows"):
        function([], 1.0)


@given(
    arrays.arrays(
        np.float64,
        arrays.array_shapes(min_dims=2, max_dims=2, max_side=9),
        elements=st.floats(allow_nan=False, allow_infinity=False),
    ),
    st.floats(1e-300, 1e300),
)
def test_extreme_values_give_the_right_answer_or_an_overflow_error(errors, bandwidth):
    with localcontext() as context:
        context.prec = 60
        h, rows = Decimal(bandwidth), len(errors)
        exponents = [sum((Decimal(e) / h) ** 2 for e in row) / 2 for row in errors.tolist()]
        kernels = [(-min(u, Decimal(10**5))).exp() for u in exponents]
        terms = (u if u < 1e-20 else 1 - k for u, k in zip(exponents, kernels, strict=True))
        loss = float(h * h * sum(terms) / rows)
        density = float(sum(kernels) / rows / (h * Decimal(2 * np.pi).sqrt()) ** errors.shape[1])
    if loss * rows > 1.01e300:
        with pytest.raises(ValueError, match="overflows"):
            itl.zedm_loss(errors, bandwidth)
    elif loss * rows < 0.99e300:
        assert_allclose(itl.zedm_loss(errors, bandwidth)[0], loss, rtol=1e-11, atol=1e-300)
    if density == np.inf:
        with pytest.raises(ValueError, match="overflows"):
            itl.zero_error_density(errors, bandwidth)
    else:
        assert_allclose(itl.zero_error_density(errors, bandwidth), density, rtol=1e-9, atol=1e-300)
