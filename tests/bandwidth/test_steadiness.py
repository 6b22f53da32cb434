"""Changes to a sample that should move its width little, or not at all."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import itlkit as itl
from selection import claw, some_rows, width

R = np.random.default_rng


def heaped(rng, n):
    z = rng.normal(size=n)
    return some_rows(rng, z.round(1), 0.3, (2 * z).round() / 2)


SAMPLES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "lognormal": lambda rng, n: rng.lognormal(size=n),
    "Cauchy": lambda rng, n: rng.standard_cauchy(n),
    "claw": claw,
    "rounded": lambda rng, n: rng.normal(size=n).round(1),
    "heaped": heaped,
    "bootstrapped": lambda rng, n: rng.choice(rng.normal(size=n).round(2), n),
    "zeros": lambda rng, n: rng.lognormal(size=n).round(1) * (rng.random(n) < 0.6),
    "two columns": lambda rng, n: rng.standard_t(3, (n, 2)).round(1),
}


@pytest.mark.parametrize("draw", SAMPLES.values(), ids=SAMPLES)
def test_negation_changes_nothing(draw):
    for seed in range(300, 360):
        x = draw(R(seed), (20, 100, 400)[seed % 3])
        assert_allclose(width(-x), width(x), rtol=1e-6, err_msg=f"seed {seed}")


@pytest.mark.parametrize("size", [(5,), (20,), (200,), (2000,), (20_000,), (1000, 3)])
@pytest.mark.parametrize("share", [1, 0.25])
def test_float32_copies_count_as_exact_ones(size, share):
    for seed in range(4):
        x = R(seed).normal(170, 8, size) if seed % 2 == 0 else R(seed).lognormal(size=size)
        copied = x[: max(int(share * len(x)), 3)]
        exact, rough = np.concatenate([x, copied]), np.concatenate([x, copied.astype("f4")])
        # A few rows that were close by chance are taken for copies too.
        assert_allclose(width(rough), width(exact), rtol=0.15)
        assert itl.shannon_entropy(rough) == pytest.approx(itl.shannon_entropy(exact), abs=0.02)


def test_float32_copies_of_heights():
    x = R(0).normal(170, 8, 2000)
    assert width(np.append(x, x.astype("f4"))) == pytest.approx(1.414, abs=1e-3)


def test_copies_printed_to_four_decimals_count_as_exact_ones(rng):
    x = rng.normal(170, 8, 2000)
    assert width(np.append(x, x.round(4))) == pytest.approx(width(x), rel=0.15)


def outcome(X, **options):
    try:
        return width(X, **options)
    except ValueError:
        return -1


@pytest.mark.parametrize("shape", ["scalar", "diagonal", "full"])
def test_counts_equal_repeated_rows_in_small_tables_with_a_sentinel(shape):
    answered = 0
    for seed in range(1000):
        rng = R(seed)
        X = rng.normal(size=(rng.integers(3, 14), rng.integers(1, 4))).round(rng.choice([0, 1, 8]))
        X[rng.random(X.shape) < 0.15] = -999
        counts = rng.integers(1, 9, len(X))
        repeated = outcome(rng.permutation(np.repeat(X, counts, axis=0)), shape=shape)
        counted = outcome(X, weights=counts, shape=shape)
        assert_allclose(counted, repeated, rtol=1e-5, atol=1e-7, err_msg=f"seed {seed}")
        answered += np.any(repeated > 0)
    assert answered > 800


@pytest.mark.parametrize("name", ["normal", "lognormal", "Cauchy", "rounded"])
def test_one_row_in_twenty_seldom_doubles_or_halves_the_width(name):
    samples = [SAMPLES[name](R(seed), 20) for seed in range(1000)]
    doublings = np.abs(np.log2([width(x) / width(x[:-1]) for x in samples]))
    assert np.mean(doublings > 1) < 0.01
    assert doublings[197] < 1


@pytest.mark.parametrize("rows", [3, 6, 20, 50])
def test_few_normal_rows_get_about_the_normal_reference(rng, rows):
    found = np.median([width(x) for x in rng.normal(size=(200, rows))])
    assert 0.7 < found / (1.06 * rows**-0.2) < 2


@pytest.mark.parametrize(("rows", "limit"), [(3, 1.2), (6, 0.9), (20, 0.45)])
def test_the_entropy_of_few_skewed_rows_stays_close(rng, rows, limit):
    errors = [itl.shannon_entropy(x) - 1.4189 for x in rng.lognormal(size=(300, rows))]
    assert np.sqrt(np.mean(np.square(errors))) < limit
