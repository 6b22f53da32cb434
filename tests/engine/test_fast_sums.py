"""The fast path's contract: every sum within rtol relative, whatever the data."""

from functools import partial

import numpy as np
import pytest

import itlkit as itl
from itlkit import _native
from itlkit._base.options import Options

RTOLS = [1e-3, 1e-6, 1e-8, 1e-10, 1e-12]


def clusters(rng, n, d):
    centres = rng.normal(size=(6, d)) * 20
    which = rng.integers(6, size=n)
    return centres[which] + rng.normal(size=(n, d)) * (10.0 ** (1 - which))[:, None]


def with_outlier(rng, n, d):
    X = rng.normal(size=(n, d))
    X[n // 2] = 1e12
    return X


FAMILIES = {
    "normal": lambda rng, n, d: rng.normal(size=(n, d)),
    "clusters": clusters,
    "lattice": lambda rng, n, d: rng.integers(-4, 5, size=(n, d)) * 0.5,
    "cauchy": lambda rng, n, d: rng.standard_cauchy(size=(n, d)),
    "outlier": with_outlier,
    "offset": lambda rng, n, d: rng.normal(size=(n, d)) + 1e9,
}


def weights_of(kind, rng, n):
    if kind == "equal":
        return None
    weights = 10.0 ** rng.uniform(-10, 10, n) * (rng.random(n) > 0.1)
    return weights * rng.choice([-1, 1], n) if kind == "signed" else weights


def queries_for(X, width, rng):
    """Rows among the data, crowds 5, 12 and 30 widths beyond them, and a spray far away."""
    n, d = X.shape
    edge = np.quantile(X, 0.999, axis=0)
    parts = [X[: n // 4] + rng.normal(size=(n // 4, d)) * width]
    parts += [
        edge + width * (gap + rng.normal(size=(400, d)) * 0.3) / d**0.5 for gap in (5, 12, 30)
    ]
    parts.append(edge + width * 10 ** rng.uniform(0, 7, size=(300, d)))
    return np.concatenate(parts)


def assert_contract(X, Y, width, weights, leave_one_out, rtols=RTOLS):
    def sums(weights, **options):
        return itl.kernel_sum(
            X, Y, bandwidth=width, weights=weights, leave_one_out=leave_one_out, **options
        )

    sizes = None if weights is None else np.abs(weights)
    exact, magnitude = sums(weights, method="exact"), sums(sizes, method="exact")
    exact_log = sums(sizes, method="exact", log=True)
    for rtol in rtols:
        error = np.abs(sums(weights, method="fast", rtol=rtol) - exact)
        underflow = 1e-305 + 1e-307 * len(X)  # Each term may be rounded to 0.
        assert np.max(error / (rtol * magnitude + underflow)) <= 1, rtol
        error = np.abs(sums(sizes, method="fast", rtol=rtol, log=True) - exact_log)
        assert np.max(error / np.maximum(1, np.abs(exact_log))) <= rtol, rtol


@pytest.mark.parametrize("d", [1, 2])
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("weighting", ["equal", "spread", "signed"])
def test_contract_over_widths(rng, d, family, weighting):
    X = FAMILIES[family](rng, 2500, d)
    weights = weights_of(weighting, rng, len(X))
    for k, width in enumerate([1e-6, 0.02, 0.3, 3.0, 1e4]):
        rtols = RTOLS if width == 0.3 else [RTOLS[k], 1e-12]
        assert_contract(X, None, width, weights, leave_one_out=True, rtols=rtols)
        assert_contract(X, queries_for(X, width, rng), width, weights, False, rtols=rtols)


@pytest.mark.parametrize("family", ["normal", "clusters", "cauchy", "outlier"])
@pytest.mark.parametrize(("d", "width"), [(3, 0.05), (3, 1.0), (4, 0.1), (12, 0.3)])
def test_contract_in_more_columns(rng, family, d, width):
    X = FAMILIES[family](rng, 3000, d)
    assert_contract(X, None, width, None, leave_one_out=True, rtols=[1e-3, 1e-12])
    weights = weights_of("signed", rng, len(X))
    assert_contract(X, queries_for(X, width, rng), width, weights, False, rtols=[1e-8])


@pytest.mark.parametrize("d", [1, 2, 3])
def test_crowded_cells_against_a_sample_of_exact_sums(rng, d):
    X = rng.normal(size=(60_000, d)) * [1.0, 5.0, 0.1][:d]
    width = np.array([0.9, 4.0, 0.2][:d])
    expected = itl.reference.kernel_sum(X, X[:50], bandwidth=width)
    actual = itl.kernel_sum(X, bandwidth=width, method="fast", rtol=1e-12)
    np.testing.assert_allclose(actual[:50], expected, rtol=1e-12)


def test_a_row_that_outweighs_its_twins_is_left_out_without_cancellation():
    X, weights = np.zeros(5000), np.ones(5000)
    weights[7] = 1e20
    sums = itl.kernel_sum(X, bandwidth=1.0, weights=weights, leave_one_out=True, method="fast")
    assert sums[7] == pytest.approx(4999, rel=1e-10)
    assert sums[8] == pytest.approx(1e20, rel=1e-10)


def test_each_column_of_weights_has_its_own_accuracy(rng):
    X = np.sort(rng.normal(size=4000))
    weights = np.column_stack([X < -1, X > 1, np.sin(40 * X), np.zeros(4000)])
    assert_contract(X, None, 0.2, weights[:, :3], leave_one_out=False, rtols=[1e-10])
    assert not itl.kernel_sum(X, bandwidth=0.2, weights=weights, method="fast")[:, 3].any()


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(
    "width", [0.3, [0.3, 0.5], [[0.4, 0.0], [0.2, 0.3]], [0.1], [0.8, 1.0, 1.2], 2e-3], ids=str
)
def test_the_solvers_moments(rng, family, width):
    X = FAMILIES[family](rng, 3000, len(width) if np.ndim(width) else 2)
    for function in (itl.loo_log_likelihood, itl.fixed_point_step):
        exact = function(X, width, method="exact")
        fast = function(X, width, method="fast")
        np.testing.assert_allclose(fast, exact, rtol=1e-9, atol=1e-9 * np.max(width))


@pytest.mark.parametrize("width", [30.0, 1e6, [0.3, 1e6]], ids=str)
def test_equation_10_keeps_its_digits_at_a_width_far_above_the_range(rng, width):
    X = rng.normal(size=(3000, np.size(width)))
    exact = itl.fixed_point_step(X, width, method="exact")
    np.testing.assert_allclose(itl.fixed_point_step(X, width, method="fast"), exact, rtol=1e-10)


@pytest.mark.parametrize("d", [1, 2, 3])
@pytest.mark.parametrize("shape", ["scalar", "diagonal", "full"])
def test_selection_agrees_with_the_exact_path(rng, d, shape):
    X = rng.normal(size=(2500, d)) + rng.choice([-2, 2], size=(2500, 1))
    exact, fast = (
        itl.select_bandwidth(X, shape=shape, robust=False, method=method)
        for method in ("exact", "fast")
    )
    np.testing.assert_allclose(fast.bandwidth, exact.bandwidth, rtol=1e-6, atol=1e-8)
    assert fast.n_iter <= 2 * exact.n_iter + 3


@pytest.mark.parametrize("d", [1, 2])
@pytest.mark.parametrize("method", ["exact", "fast"])
def test_gradients_of_log_sums_near_and_far(rng, d, method):
    X, width = rng.normal(size=(3000, d)) * 0.3, np.array([0.5, 0.8][:d])
    Y = queries_for(X, 0.5, rng)[:-300]
    z = (Y[:, None] - X) / width
    exponents = -0.5 * (z**2).sum(axis=2)
    shares = np.exp(exponents - exponents.max(axis=1, keepdims=True))
    expected = -np.einsum("ij,ijk->ik", shares, z / width) / shares.sum(axis=1, keepdims=True)
    actual = _native.engine.KernelSums(X, None, width).log_gradients(Y, Options(method))
    np.testing.assert_allclose(actual[:, 0, 1:], expected, rtol=1e-9, atol=1e-8)


def test_an_rtol_beyond_the_fast_path_is_exact_or_refused(rng):
    X = rng.normal(size=3000)
    exact = itl.kernel_sum(X, bandwidth=0.3, method="exact")
    np.testing.assert_array_equal(itl.kernel_sum(X, bandwidth=0.3, rtol=1e-15), exact)
    with pytest.raises(ValueError, match="at least 1e-12"):
        itl.kernel_sum(X, bandwidth=0.3, method="fast", rtol=1e-15)


@pytest.mark.parametrize("method", ["auto", "fast"])
def test_an_rtol_of_zero_is_the_finest_of_the_fast_path(rng, method):
    X = rng.normal(size=20_000)
    finest = itl.kernel_sum(X, bandwidth=0.3, method="fast", rtol=1e-12)
    np.testing.assert_array_equal(itl.kernel_sum(X, bandwidth=0.3, method=method, rtol=0), finest)


@pytest.mark.parametrize("width", [0.02, 0.035, 0.05, 0.1])
def test_inner_products_keep_within_the_finest_rtol(rng, width):
    X = rng.normal(size=(400, 3))
    expected = np.exp(-0.5 * (((X[:, None] - X) / width) ** 2).sum(axis=2)).sum(axis=1)
    np.testing.assert_allclose(itl.kernel_sum(X, X, bandwidth=width, rtol=0), expected, rtol=1e-12)


# Equal increments round the same way again and again, which is the worst case of a long sum.
ALIKE = {
    "flags": lambda rng, n, d: (rng.random((n, d)) < rng.random((n, 1))) * 1.7,
    "diagonal": lambda rng, n, d: np.repeat(rng.normal(size=(n, 1)), d, axis=1),
}


@pytest.mark.parametrize("family", FAMILIES | ALIKE)
@pytest.mark.parametrize("d", [4, 16, 33, 300])
def test_single_precision_keeps_within_rtol(rng, family, d):
    X = (FAMILIES | ALIKE)[family](rng, 331, d)
    weights = np.c_[np.ones(331), weights_of("positive", rng, 331), np.eye(331)[:, ::40]]
    for width in d**0.5 * np.array([0.1, 0.17, 0.3, 1, 30]):
        Y = np.r_[X[:100], X[:100] + width * rng.normal(size=(100, d)) * 6 / d**0.5]
        for queries in ({"Y": Y}, {"leave_one_out": True}):
            sums = partial(itl.kernel_sum, X, bandwidth=width, weights=weights, **queries)
            exact = sums(method="exact")
            for rtol in (0.1, 1e-4, 1e-5):
                np.testing.assert_allclose(sums(rtol=rtol), exact, rtol=rtol, atol=1e-280)


@pytest.mark.parametrize("rtol", [1e-3, 1e-10])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("n", "d"), [(33, 3), (1300, 6), (250, 300)])
def test_gradients_by_products_with_a_far_cluster(rng, n, d, weighted, rtol):
    X, width = rng.normal(size=(n, d)), np.asarray(0.35 * d**0.5)
    X[: n // 10] += 1e7
    weights = rng.uniform(0.1, 1, size=(n, 2)) if weighted else np.ones((n, 1))
    kernels = _native.engine.KernelSums(X, weights if weighted else None, width)
    for Y in (None, X[::-1] + 0.1):
        z = ((X if Y is None else Y)[:, None] - X) / width
        values = np.exp(-0.5 * (z**2).sum(axis=2))
        sums = values @ weights
        slopes = -np.einsum("ij,ijk,jc->ick", values, z / width, weights, optimize=True)
        actual = kernels.gradients(Y, Options(rtol=rtol))
        np.testing.assert_allclose(actual[:, :, 0], sums, rtol=rtol)
        assert np.abs((actual[:, :, 1:] - slopes) * width / sums[:, :, None]).max() < rtol


def test_single_precision_serves_narrow_kernels_and_redoes_lonely_rows(rng):
    X = rng.normal(size=(2000, 12))
    X[:40] *= np.linspace(2, 9, 40)[:, None]
    sums = partial(itl.kernel_sum, X, bandwidth=0.5, leave_one_out=True, log=True)
    errors = np.abs(sums(rtol=3e-4) - sums(method="exact"))
    assert np.median(errors) > 1e-7
    assert errors.max() < 3e-4
    assert errors[20:40].max() < 1e-9


def test_single_precision_serves_loose_tolerances_only_and_any_number_of_threads(rng):
    sums = partial(itl.kernel_sum, rng.normal(size=(1500, 16)), bandwidth=1.2)
    exact, loose = sums(method="exact"), sums(rtol=1e-4, n_threads=1)
    assert np.abs(loose / exact - 1).max() > 1e-8
    np.testing.assert_array_equal(sums(rtol=1e-4, n_threads=3), loose)
    np.testing.assert_array_equal(sums(rtol=1e-4, method="exact"), exact)
    np.testing.assert_array_equal(sums(rtol=1e-6), exact)


@pytest.mark.parametrize("shape", ["scalar", "diagonal", "full"])
def test_selection_converges_on_single_precision_sums(rng, shape):
    X = rng.normal(size=(600, 5))
    loose, fine = (itl.select_bandwidth(X, shape=shape, rtol=rtol) for rtol in (1e-3, 1e-10))
    assert loose.converged
    np.testing.assert_allclose(loose.bandwidth, fine.bandwidth, atol=2e-3)
