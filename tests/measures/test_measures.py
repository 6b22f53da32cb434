"""The entropies, the divergence, the quadratic mutual information and correntropy.

A tolerance is the estimate's bias plus about five of its standard deviations between seeds.
"""

import math
import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.stats import gamma, lognorm, norm, poisson, zipf

import itlkit as itl
from containers import CONTAINERS, MISSING, NOT_REAL_SAMPLES
from itlkit import reference

QUADRATIC, SHANNON = math.log(4 * math.pi) / 2, math.log(2 * math.pi * math.e) / 2
OF_ONE = ["information_potential", "renyi_entropy", "shannon_entropy"]
OF_TWO = ["correntropy", "cs_divergence", "quadratic_mutual_information"]
every_measure = pytest.mark.parametrize("name", OF_ONE + OF_TWO)


def measure(name, x, y, module=itl, **options):
    return getattr(module, name)(*((x,) if name in OF_ONE else (x, y)), **options)


def pair(rng, shape, correlation=0.6):
    x, noise = rng.normal(size=(2, *np.atleast_1d(shape)))
    return x, correlation * x + math.sqrt(1 - correlation**2) * noise


def normal_information(correlation):
    return math.log((1 - correlation**2 / 4) / math.sqrt(1 - correlation**2))


@every_measure
@pytest.mark.parametrize("shape", [2, 257, (130, 2), (65, 3), (40, 17), (9, 200)])
@pytest.mark.parametrize("rank", [0, 1, 2])
def test_against_the_reference(name, shape, rank, rng):
    x, y = pair(rng, shape)
    columns = x.size // len(x)
    matrix = np.eye(columns) + 0.1 * rng.normal(size=(columns, columns)) / math.sqrt(columns)
    if name == "quadratic_mutual_information":
        matrix = np.kron(np.diag([0.7, 1.2]), matrix)
    width = [0.8, np.diag(matrix), matrix][rank]
    expected = measure(name, x, y, reference, bandwidth=width)
    rounding = 1e-13 if shape == 2 else 0  # Of two rows, a measure may be a tiny difference.
    assert measure(name, x, y, bandwidth=width) == pytest.approx(expected, rel=1e-9, abs=rounding)


@pytest.mark.parametrize("name", [*OF_ONE, *OF_TWO[1:]])
@pytest.mark.parametrize("columns", [1, 2])
def test_the_fast_path_agrees_and_threads_do_not_matter(name, columns, rng):
    call = partial(measure, name, *pair(rng, (1500, columns)), bandwidth=0.3)
    assert call(method="fast") == pytest.approx(call(method="exact"), rel=1e-8)
    assert call(n_threads=1) == call(n_threads=3)


def test_unequal_sizes_and_the_euclidean_form(rng):
    x, y = rng.normal(size=(90, 2)), rng.normal(1, 2, (31, 2))
    assert itl.cs_divergence(x, y, 0.5) == pytest.approx(reference.cs_divergence(x, y, 0.5))
    assert itl.cs_divergence(x, y) == pytest.approx(itl.cs_divergence(y, x))
    arguments = x, np.sin(3 * x[:, 0]), [0.3, 0.5, 0.2]
    assert itl.quadratic_mutual_information(*arguments, form="euclidean") == pytest.approx(
        reference.quadratic_mutual_information(*arguments, form="euclidean")
    )


def test_the_quadratic_measures_are_integrals_of_the_density_estimates(rng):
    x, y = pair(rng, 12)
    grid, step = np.linspace(-9, 9, 901, retstep=True)
    of_x, of_y = (norm.pdf(grid, sample[:, None], 0.4) for sample in (x, y))
    p, q = of_x.mean(0), of_y.mean(0)
    assert itl.information_potential(x, 0.4) == pytest.approx(p @ p * step)
    assert itl.cs_divergence(x, y, 0.4) == pytest.approx(-np.log((p @ q) ** 2 / (p @ p * q @ q)))
    excess = of_x.T @ of_y / len(x) - np.outer(p, q)
    euclidean = itl.quadratic_mutual_information(x, y, 0.4, form="euclidean")
    assert euclidean == pytest.approx(np.sum(excess**2) * step**2)


def test_the_orders_of_renyi_entropy(rng):
    x = rng.normal(size=(100, 2))
    entropy = partial(itl.renyi_entropy, x, bandwidth=0.5)
    for alpha in (0, 0.5, 1, 3, 40):
        assert entropy(alpha) == pytest.approx(reference.renyi_entropy(x, alpha, 0.5))
    for alpha, near in [(1, 1 + 1e-13), (1, 1 - 1e-13), (2, 2 + 1e-11), (math.inf, 1e15)]:
        assert entropy(near) == pytest.approx(entropy(alpha), rel=1e-9)
    assert np.all(np.diff([entropy(alpha) for alpha in (0, 0.5, 1, 2, 9, 1e4, math.inf)]) < 0)
    assert itl.information_potential(x) == pytest.approx(math.exp(-itl.renyi_entropy(x)))


@pytest.mark.slow
class TestClosedForms:
    @pytest.mark.parametrize("alpha", [0.7, 1, 2, 5])
    def test_renyi_entropy(self, alpha, rng):
        excess = 0.5 if alpha == 1 else math.log(alpha) / (2 * (alpha - 1))
        expected = math.log(3 * math.sqrt(2 * math.pi)) + excess
        assert itl.renyi_entropy(rng.normal(5, 3, 100_000), alpha) == pytest.approx(
            expected, abs=0.02
        )

    @pytest.mark.parametrize(("columns", "slack"), [(2, 0.09), (4, 0.17)])
    def test_entropies_of_correlated_columns(self, columns, slack, rng):
        mixing = (1 + 0.2 * np.eye(columns)) * np.logspace(-3, 3, columns)
        x, volume = rng.normal(size=(2500, columns)) @ mixing, np.linalg.slogdet(mixing)[1]
        assert itl.renyi_entropy(x) == pytest.approx(columns * QUADRATIC + volume, abs=slack)
        assert itl.shannon_entropy(x) == pytest.approx(columns * SHANNON + volume, abs=slack)

    def test_entropies_of_round_modes_among_correlated_columns(self, rng):
        x = rng.normal(size=(1500, 6)) + 30 * rng.normal(size=(6, 6))[rng.integers(6, size=1500)]
        assert itl.renyi_entropy(x) == pytest.approx(6 * QUADRATIC + math.log(6), abs=0.7)
        assert itl.shannon_entropy(x) == pytest.approx(6 * SHANNON + math.log(6), abs=0.7)

    @pytest.mark.parametrize("columns", [1, 2])
    def test_shannon_entropy_of_heavy_tails(self, columns, rng):
        entropy = itl.shannon_entropy(rng.standard_cauchy((8000, columns))) / columns
        assert entropy == pytest.approx(math.log(4 * math.pi), abs=0.09)

    def test_shannon_entropy_of_long_tailed_counts(self, rng):
        errors = []
        for x in rng.zipf(1.5, (5, 2000, 2)):
            own = -zipf(1.5).logpmf(x).mean(axis=0)  # The truth, less the sample's luck.
            errors.append(
                [itl.shannon_entropy(x[:, 0]) - own[0], itl.shannon_entropy(x) - own.sum()]
            )
        of_one, of_two = np.median(errors, axis=0)
        assert of_one == pytest.approx(0, abs=0.1)
        assert of_two == pytest.approx(0, abs=0.2)

    @pytest.mark.parametrize("law", [gamma(0.2), lognorm(3), poisson(0.8)])
    def test_shannon_entropy_of_a_density_with_many_scales(self, law, rng):
        x = law.rvs(50_000, random_state=rng)
        assert itl.shannon_entropy(x) == pytest.approx(law.entropy(), abs=0.1)

    def test_quadratic_entropy_of_many_columns(self, rng):
        x = rng.normal(size=(500, 30))
        assert itl.renyi_entropy(x) == pytest.approx(30 * QUADRATIC, rel=0.025)

    @pytest.mark.parametrize(
        ("change", "extra"),
        [
            (lambda x: x, 0),
            (lambda x: x + 80 * (np.arange(len(x)) % 8), math.log(8)),
            (lambda x: np.round(2 * x) / 2, 0),
            (lambda x: np.r_[x, x], 0),
            (lambda x: np.r_[x, 1e12], 0),
        ],
        ids=["plain", "eight modes", "rounded", "doubled", "outlier"],
    )
    def test_entropies_of_awkward_samples(self, change, extra, rng):
        x = change(rng.normal(size=5000))
        assert itl.renyi_entropy(x) == pytest.approx(QUADRATIC + extra, abs=0.07)
        assert itl.shannon_entropy(x) == pytest.approx(SHANNON + extra, abs=0.07)

    def test_divergence(self, rng):
        x, y = rng.normal(size=300_000), rng.normal(1.5, 2, 100_000)
        assert itl.cs_divergence(x, y) == pytest.approx(math.log(5 / 4) + 1.5**2 / 5, abs=0.04)
        assert itl.cs_divergence(x[:90_000], x[90_000:]) < 0.005

    @pytest.mark.parametrize("rho", [0, 0.5, 0.8])
    def test_mutual_information(self, rho, rng):
        information = partial(itl.quadratic_mutual_information, *pair(rng, 80_000, rho))
        assert information() == pytest.approx(normal_information(rho), abs=0.02)
        euclidean = (1 / math.sqrt(1 - rho**2) + 1 - 2 / math.sqrt(1 - rho**2 / 4)) / (4 * math.pi)
        assert information(form="euclidean") == pytest.approx(euclidean, abs=0.003)

    def test_correntropy(self, rng):
        x, y = rng.normal(size=(2, 200_000))
        assert itl.correntropy(x, y, 2.0) == pytest.approx(2 / math.sqrt(6), abs=0.005)
        assert itl.correntropy(x, y) == pytest.approx(1 / math.sqrt(3), abs=0.005)
        assert itl.correntropy(x, x + 0.1 * y) == pytest.approx(1 / math.sqrt(1.01), abs=0.001)


@pytest.mark.parametrize("columns", [1, 5])
def test_divergence_keeps_growing_far_apart(columns, rng):
    x, y = rng.normal(size=(2, 300, columns))
    expected = reference.cs_divergence(x, y + 500, 0.3)
    assert itl.cs_divergence(x, y + 500, 0.3) == pytest.approx(expected, rel=1e-9)
    values = [itl.cs_divergence(x, y + gap) for gap in (0, 3, 100, 1e6, 1e12)]
    assert np.all(np.diff(values) > 0)
    assert 1e20 < values[-1] < math.inf


def test_equal_samples_and_constant_columns(rng):
    x, y = pair(rng, 200)
    ones = np.ones(200)
    assert itl.correntropy(x, x) == itl.correntropy(ones, ones) == 1
    assert itl.cs_divergence(x, x) == pytest.approx(0, abs=1e-9)
    assert itl.cs_divergence(ones, ones[:5]) == pytest.approx(0, abs=1e-9)
    assert itl.cs_divergence(ones, 2 * ones) > 10
    assert itl.quadratic_mutual_information(x, ones) == pytest.approx(0, abs=1e-9)
    assert itl.cs_divergence(np.c_[x, ones], np.c_[y + 1, ones]) > 0.1


def test_information_about_class_labels(rng):
    labels = rng.integers(2, size=1000)
    x = rng.normal(size=1000)
    assert itl.quadratic_mutual_information(x + 20 * labels, labels) > 0.4
    assert itl.quadratic_mutual_information(x, labels) < 0.02


@pytest.mark.parametrize("name", OF_ONE)
@pytest.mark.parametrize(
    "values", [[0, 1, 5], [3, 3, 3, 3, 3, 7], [0] * 4100 + [1] * 820 + [2] * 80]
)
def test_few_values_give_an_entropy_of_their_own_order(name, values):
    assert 0.05 < measure(name, values, None) < 4


@pytest.mark.parametrize("name", OF_ONE)
def test_an_entropy_needs_spread_unless_given_a_width(name):
    frame = pd.DataFrame({"height": [1.0, 2, 4], "flat": 7.0})
    for values, cause in [
        ([2.5] * 10, "constant"),
        ([1], "one row"),
        ([], "no rows"),
        (frame, "flat"),
    ]:
        with pytest.raises(ValueError, match=cause):
            measure(name, values, None)
    assert math.isfinite(measure(name, frame, None, bandwidth=1.0))


@every_measure
@pytest.mark.parametrize("shape", [300, (300, 2)])
def test_units_offsets_and_order_do_not_matter(name, shape, rng):
    x, y = pair(rng, shape, 0.8)
    x = x.cumsum(axis=-1) if x.ndim == 2 else x
    expected, order = measure(name, x, y), rng.permutation(300)
    assert measure(name, x + 1e9, y + 1e9) == pytest.approx(expected, rel=1e-4)
    for factor in (1e-150, 20, 1e150):
        value = measure(name, factor * x[order], factor * y[order])
        if name == "information_potential":
            value *= factor**x.ndim
        elif name in OF_ONE:
            value -= x.ndim * math.log(factor)
        assert value == pytest.approx(expected, rel=1e-6)


@every_measure
def test_containers(name, rng):
    x, y = rng.integers(0, 200, (2, 25, 2)).astype(float)
    expected, options = measure(name, x, y), {"discrete": False} if "shannon" in name else {}
    for label, hold in CONTAINERS.items():
        assert measure(name, hold(x), hold(y), **options) == pytest.approx(expected, rel=1e-12), (
            label
        )


@every_measure
def test_bad_values_are_refused(name, rng):
    x, y = pair(rng, (20, 2))
    for spoil in MISSING.values():
        for arguments in [(spoil(x), y), (x, spoil(y))][: 1 + (name in OF_TWO)]:
            for bandwidth in ("auto", 1.0):
                with pytest.raises(ValueError, match="row 3"):
                    measure(name, *arguments, bandwidth=bandwidth)
    for spoil in NOT_REAL_SAMPLES.values():
        with pytest.raises((ValueError, TypeError), match=r"real numbers|as text|dimensions"):
            measure(name, spoil(x), y)
    for bandwidth in ("scott", 0, -1.0, np.nan, [1, 1, 1]):
        with pytest.raises(ValueError, match="bandwidth"):
            measure(name, x, y, bandwidth=bandwidth)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: itl.renyi_entropy([0, 1], alpha=-1), "alpha"),
        (lambda: itl.correntropy([0, 1], [0]), "y must have 2 rows"),
        (lambda: itl.cs_divergence([[0, 1]], [0, 1]), "column"),
        (lambda: itl.cs_divergence([0], [1e200], 1.0), "overflows"),
        (lambda: itl.information_potential([[0, 0]], 1e-200), "overflows"),
        (lambda: itl.quadratic_mutual_information([0, 1], [0]), "rows"),
        (lambda: itl.quadratic_mutual_information([0], [0], form="shannon"), "form"),
        (lambda: itl.quadratic_mutual_information([0], [0], [[1, 0], [1, 1]]), "couple"),
    ],
)
def test_errors_name_their_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


@every_measure
def test_no_pair_matrix_is_stored(name, rng):
    x, y = pair(rng, 4000)
    measure(name, x[:50], y[:50])
    tracemalloc.start()
    measure(name, x, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50 * x.nbytes


@every_measure
@settings(max_examples=60)
@given(st.data(), st.sampled_from([1, 2, 3, 9, 45]), st.integers(1, 3))
def test_any_finite_rows_give_a_value_in_range_or_a_clear_error(name, data, rows, columns):
    cells = st.floats(-9, 9) | st.floats(allow_nan=False, allow_infinity=False)
    x, y = data.draw(arrays(float, (2, rows, columns), elements=cells))
    bandwidth = data.draw(st.just("auto") | st.floats(1e-300, 1e300))
    try:
        value = measure(name, x, y, bandwidth=bandwidth)
    except ValueError as problem:
        refusal = str(problem)
    else:
        assert math.isfinite(value)
        assert name.endswith("entropy") or value >= 0
        return
    assert any(cause in refusal for cause in ("overflow", "spread", "one row", "range", "apart")), (
        refusal
    )


@pytest.mark.parametrize("name", ["quadratic_mutual_information", "cs_divergence"])
def test_widening_stops_at_the_largest_width(name):
    assert 0 <= measure(name, np.array([1.7e308, 0]), np.zeros(2)) < 1


@pytest.mark.parametrize("blur", [0.05, 1e-3, 0])
def test_correlated_columns_do_not_pass_for_divergence_or_dependence(blur, rng):
    t, noise, other = rng.normal(size=(3, 16_000))
    X = np.c_[t, 3 * t + blur * noise]
    assert itl.cs_divergence(X[::2], X[1::2]) < 0.08
    assert itl.cs_divergence(X[::2], X[1::2] + np.array([1, 3])) == pytest.approx(0.5, abs=0.15)
    assert itl.quadratic_mutual_information(X, other) < 0.08
    truth = math.log((1 - 0.5 / 4) / math.sqrt(1 - 0.5))
    assert itl.quadratic_mutual_information(X, t + other) == pytest.approx(truth, abs=0.05)


def test_many_small_modes_keep_their_detail_in_a_divergence(rng):
    x, y = rng.normal(size=(2, 2000, 2)) + 100 * rng.integers(6, size=(2, 2000, 2))
    assert itl.cs_divergence(x, y + np.array([3, 0])) > 3  # 4.5 if unblurred, 0 if the modes merge.
