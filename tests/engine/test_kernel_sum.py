import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import itlkit as itl
from containers import CONTAINERS, MISSING, NOT_REAL_SAMPLES

RTOL = 1e-11


def assert_matches_reference(X, Y=None, *, weights=None, **options):
    actual = itl.kernel_sum(X, Y, weights=weights, method="exact", **options)
    expected = itl.reference.kernel_sum(X, Y, weights=weights, **options)
    assert actual.shape == expected.shape
    if options.get("log"):
        assert_allclose(actual, expected, rtol=RTOL, atol=RTOL)
    else:
        sizes = None if weights is None else np.abs(weights)
        magnitudes = itl.reference.kernel_sum(X, Y, weights=sizes, **options)
        assert np.all(np.abs(actual - expected) <= RTOL * magnitudes + 1e-305 + 1e-307 * len(X))


@pytest.mark.parametrize("n", [1, 2, 3, 5, 8, 9, 31, 33, 255, 257, 513, 801])
@pytest.mark.parametrize("d", [1, 2, 3, 7])
def test_awkward_sizes(rng, n, d):
    X, Y, weights = rng.normal(size=(n, d)), rng.normal(size=(37, d)), rng.normal(size=(n, 3))
    assert_matches_reference(X, bandwidth=0.7)
    assert_matches_reference(X, bandwidth=0.7, weights=weights, leave_one_out=True)
    assert_matches_reference(X, Y, bandwidth=rng.uniform(0.3, 2, d), weights=weights[:, 0])
    assert_matches_reference(X, bandwidth=0.01, leave_one_out=True, log=True)


def test_blocks_of_two_tiles(rng):
    X = rng.normal(size=(4133, 3))
    assert_matches_reference(X, bandwidth=0.4, weights=rng.normal(size=4133), leave_one_out=True)


@pytest.mark.parametrize("d", [16, 129, 300])
@pytest.mark.parametrize("width", [0.05, 1.0, 10.0])
def test_many_columns(rng, d, width):
    X = rng.standard_t(3, size=(150, d))
    assert_matches_reference(X, bandwidth=width, leave_one_out=True, log=True)
    assert_matches_reference(X, X[:41] + 0.01, bandwidth=width)


@pytest.mark.parametrize("d", [1, 3, 20])
@pytest.mark.parametrize("gap", [30, 1e4, 1e9])
def test_tight_clusters_far_apart_and_far_from_zero(rng, d, gap):
    X = rng.normal(size=(300, d)) * 0.3 + gap * rng.integers(1, 4, size=(300, 1))
    assert_matches_reference(X, bandwidth=0.5, leave_one_out=True)


def test_any_matrix_gives_the_kernel_of_its_covariance(rng):
    X, matrix = rng.normal(size=(200, 3)) + 1e6, rng.normal(size=(3, 3))
    assert_matches_reference(X, X[:50] + 0.5, bandwidth=matrix)
    assert_matches_reference(X, bandwidth=-np.eye(3), log=True)


def test_log_sums_far_into_the_tails(rng):
    X, Y = rng.normal(size=(300, 2)), 10.0 ** rng.uniform(1, 100, size=(40, 2))
    weights = 10.0 ** rng.uniform(-200, 200, size=(300, 2)) * (rng.random((300, 2)) < 0.5)
    assert_matches_reference(X, Y, bandwidth=0.1, log=True, weights=weights)
    assert itl.kernel_sum([0.0], [100.0], bandwidth=1.0, log=True)[0] == pytest.approx(-5000, 1e-14)


@pytest.mark.parametrize("method", ["exact", "fast"])
def test_extreme_weights(method):
    def at(y, weights, **options):
        return itl.kernel_sum([0, 0], [y], bandwidth=1, weights=weights, method=method, **options)[
            0
        ]

    assert at(40, [1e300, 0]) == pytest.approx(np.exp(np.log(1e300) - 800), rel=1e-11, abs=0)
    assert at(0, [1e308, 1e308], log=True) == pytest.approx(np.log(1e308) + np.log(2), rel=1e-13)
    assert at(1, [5e-324, 0], log=True) == pytest.approx(np.log(5e-324) - 0.5, rel=1e-13)
    assert at(1, [0, 0], log=True) == -np.inf
    with pytest.raises(ValueError, match="overflows"):
        at(0, [1e308, 1e308])


def test_no_queries_and_no_other_row():
    assert itl.kernel_sum([1.0, 2.0], [], bandwidth=1).shape == (0,)
    assert itl.kernel_sum([1.0], bandwidth=1, leave_one_out=True)[0] == 0
    assert itl.kernel_sum([1.0], bandwidth=1, leave_one_out=True, log=True)[0] == -np.inf


@pytest.mark.parametrize("method", ["exact", "fast"])
@given(
    seed=st.integers(0, 2**32),
    n=st.integers(1, 400),
    d=st.integers(1, 5),
    power=st.integers(-900, 900),
)
def test_scaling_shifting_and_permuting(method, seed, n, d, power):
    rng = np.random.default_rng(seed)
    X = rng.integers(-4096, 4096, size=(n, d)) / 1024  # So that shifting is exact.
    order, scale = rng.permutation(n), 1.7 * 2.0**power

    def sums(X, width):
        return itl.kernel_sum(X, bandwidth=width, method=method, rtol=1e-12)

    expected = sums(X, 0.6)
    assert_allclose(sums(X * scale, 0.6 * scale), expected, rtol=RTOL)
    assert_allclose(sums(X + 2.0**40, 0.6), expected, rtol=RTOL)
    assert_allclose(sums(X[order], 0.6), expected[order], rtol=RTOL)


@pytest.mark.parametrize("shape", [(40,), (40, 3)])
@pytest.mark.parametrize("container", CONTAINERS)
def test_containers_give_the_result_of_a_clean_array(rng, container, shape):
    X, Y, weights = (rng.integers(0, 20, size=size).astype(float) for size in (shape, shape, 40))
    held = [CONTAINERS[container](array) for array in (X, Y, weights)]
    expected = itl.kernel_sum(X, Y, bandwidth=3, weights=weights)
    assert_array_equal(itl.kernel_sum(*held[:2], bandwidth=3, weights=held[2]), expected)
    assert_array_equal(np.asarray(held[0], dtype=float), X)


def test_booleans_are_zeros_and_ones():
    actual = itl.kernel_sum([True, False, True], bandwidth=1)
    assert_array_equal(actual, itl.kernel_sum([1.0, 0.0, 1.0], bandwidth=1))


@pytest.mark.parametrize("argument", ["X", "Y", "weights"])
class TestSpoiledArguments:
    @staticmethod
    def call(argument, spoil):
        arguments = {name: np.arange(8.0) for name in ("X", "Y", "weights")}
        itl.kernel_sum(**{**arguments, argument: spoil(arguments[argument])}, bandwidth=1)

    @pytest.mark.parametrize("kind", MISSING)
    def test_missing_values(self, argument, kind):
        with pytest.raises(ValueError, match=f"{argument} .* row 3"):
            self.call(argument, MISSING[kind])

    @pytest.mark.parametrize("kind", NOT_REAL_SAMPLES)
    def test_other_than_real_samples(self, argument, kind):
        with pytest.raises((ValueError, TypeError), match=argument):
            self.call(argument, NOT_REAL_SAMPLES[kind])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"X": np.empty((0, 2))}, "no rows"),
        ({"X": np.empty((4, 0))}, "at least one column"),
        ({"X": [[1, 2], [3]]}, "rectangular"),
        ({"Y": np.ones((2, 3))}, "Y must have 2 column"),
        ({"Y": np.ones((2, 2)), "leave_one_out": True}, "Y=None"),
        ({"weights": [1, 2]}, "weights must have 4 rows"),
        ({"weights": [1, -2, 1, 1], "log": True}, "negative.* row 1"),
        ({"bandwidth": 0}, "positive"),
        ({"bandwidth": [1, np.nan]}, "positive"),
        ({"bandwidth": [1, 2, 3]}, r"shape \(2,\)"),
        ({"bandwidth": [[1, 2], [2, 4]]}, "singular"),
        ({"bandwidth": "auto"}, "bandwidth must hold real numbers"),
        ({"method": "tree"}, "method must be one of"),
        ({"rtol": -1}, "rtol"),
        ({"n_threads": 0}, "n_threads"),
        ({"log": "no"}, "True or False"),
    ],
)
def test_bad_arguments_name_their_cause(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        itl.kernel_sum(**{"X": np.ones((4, 2)), "bandwidth": 1.0, **options})
