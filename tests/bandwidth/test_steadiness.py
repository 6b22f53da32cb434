"""Changes to a sample that should move its width little, or not at all."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import itlkit as itl
from rates import in_most_draws
from selection import claw, some_rows, width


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
def test_negation_changes_nothing(rng, draw):
    samples = [draw(rng, rows) for rows in (20, 100, 400) * 20]
    assert sum(not np.allclose(width(-x), width(x), rtol=1e-6) for x in samples) <= 2


@pytest.mark.parametrize("size", [(5,), (20,), (200,), (5000,), (300, 3)])
@pytest.mark.parametrize("share", [1, 0.25])
@pytest.mark.parametrize("kind", ["normal", "lognormal"])
@in_most_draws(15)
def test_float32_copies_count_as_exact_ones(rng, kind, size, share):
    x = rng.normal(170, 8, size) if kind == "normal" else rng.lognormal(size=size)
    copied = x[: max(int(share * len(x)), 3)]
    exact, rough = np.concatenate([x, copied]), np.concatenate([x, copied.astype("f4")])
    # A few rows that were close by chance are taken for copies too.
    assert_allclose(width(rough), width(exact), rtol=0.15)
    assert itl.shannon_entropy(rough) == pytest.approx(itl.shannon_entropy(exact), abs=0.02)


@in_most_draws(15)
def test_copies_printed_to_four_decimals_count_as_exact_ones(rng):
    x = rng.normal(170, 8, 2000)
    assert width(np.append(x, x.round(4))) == pytest.approx(width(x), rel=0.15)


def outcome(X, **options):
    try:
        return width(X, **options)
    except ValueError:
        return -1


@pytest.mark.parametrize("shape", ["scalar", "diagonal", "full"])
@pytest.mark.filterwarnings("ignore::itlkit.ConvergenceWarning")
def test_counts_equal_repeated_rows_in_small_tables_with_a_sentinel(rng, shape):
    answered = differed = 0
    for _ in range(500):
        X = rng.normal(size=(rng.integers(3, 14), rng.integers(1, 4))).round(rng.choice([0, 1, 8]))
        X[rng.random(X.shape) < 0.15] = -999
        counts = rng.integers(1, 9, len(X))
        repeated = outcome(rng.permutation(np.repeat(X, counts, axis=0)), shape=shape)
        differed += not np.allclose(outcome(X, weights=counts, shape=shape), repeated, 1e-5, 1e-7)
        answered += np.any(repeated > 0)
    assert differed == 0
    assert answered > 380


@pytest.mark.parametrize("name", ["normal", "lognormal", "Cauchy", "rounded"])
def test_one_row_in_twenty_seldom_doubles_or_halves_the_width(rng, name):
    samples = [SAMPLES[name](rng, 20) for _ in range(1000)]
    doublings = np.abs(np.log2([width(x) / width(x[:-1]) for x in samples]))
    assert np.mean(doublings > 1) < 0.02


@pytest.mark.parametrize("rows", [3, 6, 20, 50])
def test_few_normal_rows_are_within_a_factor_of_two_of_the_normal_reference(rng, rows):
    found = np.median([width(x) for x in rng.normal(size=(200, rows))])
    assert 0.5 < found / (1.06 * rows**-0.2) < 2


@pytest.mark.parametrize(("rows", "limit"), [(3, 1.2), (6, 0.9), (20, 0.45)])
@in_most_draws(3)
def test_the_entropy_of_few_skewed_rows_stays_close(rng, rows, limit):
    errors = [itl.shannon_entropy(x) - 1.4189 for x in rng.lognormal(size=(300, rows))]
    assert np.sqrt(np.mean(np.square(errors))) < limit
