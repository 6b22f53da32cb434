"""At their automatic widths, the kernel measures show neither chance nor a marginal's shape.

A tolerance is the estimate's bias plus about five of its standard deviations between seeds.
"""

import math

import numpy as np
import pytest

import itlkit as itl

ROWS = 2000
MARGINALS = {
    "uniform": lambda rng: rng.random(ROWS),
    "exponential": lambda rng: rng.exponential(size=ROWS),
    "two edges": lambda rng: rng.beta(0.3, 0.3, ROWS),
    "Cauchy": lambda rng: rng.standard_cauchy(ROWS),
    "whole numbers": lambda rng: rng.integers(100, size=ROWS),
    "half zeros": lambda rng: rng.lognormal(size=ROWS) * (rng.random(ROWS) < 0.5),
    "clipped": lambda rng: rng.normal(size=ROWS).clip(-0.5, 1),
    "five heavy columns": lambda rng: rng.standard_cauchy((ROWS, 5)),
}


@pytest.mark.parametrize("name", MARGINALS)
def test_independent_samples_score_near_zero(name, rng):
    pairs = [(MARGINALS[name](rng), MARGINALS[name](rng)) for _ in range(3)]
    assert np.mean([itl.quadratic_mutual_information(x, y) for x, y in pairs]) < 0.03
    assert np.mean([itl.cs_divergence(x, y) for x, y in pairs]) < 0.04


def test_a_row_number_does_not_outrank_a_weak_predictor(rng):
    flag = rng.random(ROWS) < 0.5
    y = rng.exponential(size=ROWS) + 0.3 * flag
    row = itl.quadratic_mutual_information(np.arange(ROWS), y)
    assert itl.quadratic_mutual_information(flag, y) > 3 * row


@pytest.mark.parametrize("columns", [64, 600])
def test_many_columns_tell_classes_from_noise(columns, rng):
    noise, labels = rng.normal(size=(300, columns)), rng.integers(2, size=300)
    apart = noise + 8 * labels[:, None] / math.sqrt(columns)
    for form in ("cauchy_schwarz", "euclidean"):
        high, low = (itl.quadratic_mutual_information(X, labels, form=form) for X in (apart, noise))
        assert high > max(10 * low, 1e-3)
    high, low = (itl.cs_divergence(X[labels == 0], X[labels == 1]) for X in (apart, noise))
    assert high == pytest.approx(8**2 / 2, rel=0.28)
    assert low < 1.5


def test_a_potential_too_small_for_a_float_is_an_error(rng):
    with pytest.raises(ValueError, match="underflows"):
        itl.information_potential(rng.normal(size=(20, 900)))


@pytest.mark.parametrize("name", list(MARGINALS)[:-1])
def test_the_entropies_of_independent_columns_add(name, rng):
    x, y = MARGINALS[name](rng), MARGINALS["half zeros"](rng)
    apart = itl.shannon_entropy(x) + itl.shannon_entropy(y)
    assert itl.shannon_entropy(np.c_[x, y]) == pytest.approx(apart, abs=0.03)


@pytest.mark.parametrize("raised", [15, ROWS // 2])
def test_a_flag_has_the_entropy_of_its_shares(raised, rng):
    flag, x, p = np.arange(ROWS) < raised, rng.normal(size=ROWS), raised / ROWS
    expected = -p * math.log(p) - (1 - p) * math.log1p(-p)
    assert itl.shannon_entropy(flag) == pytest.approx(expected)
    gain = itl.shannon_entropy(np.c_[flag, x]) - itl.shannon_entropy(x)
    assert gain == pytest.approx(expected, abs=0.02)


def test_an_atom_counts_by_its_probability(rng):
    normal = math.log(2 * math.pi * math.e) / 2
    x, y = rng.normal(size=(2, 20_000)) * (rng.random(20_000) < 0.5)
    assert itl.shannon_entropy(x) == pytest.approx(math.log(2) + normal / 2, abs=0.04)
    assert itl.shannon_entropy(np.c_[x, y]) == pytest.approx(math.log(2) + normal, abs=0.07)
    sparse = rng.normal(size=(1000, 20)) * (rng.random((1000, 20)) < 0.5)
    assert itl.shannon_entropy(sparse) / 20 == pytest.approx(math.log(2) + normal / 2, abs=0.04)
