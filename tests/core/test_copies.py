"""The one test of whether a table's equal rows are copies or separate draws."""

import numpy as np
from numpy.testing import assert_array_equal

from itlkit._native import stats


def draws_and_counts(table):
    distinct, counts = np.unique(table, axis=0, return_counts=True)
    return stats.separate_draws(distinct.astype(float), counts.astype(float)), counts


def test_resampled_measurements_are_copies(rng):
    table = np.column_stack([rng.normal(size=300), rng.integers(2, size=300)])
    draws, _ = draws_and_counts(table[rng.integers(300, size=3000)])
    assert_array_equal(draws, 1)


def test_rows_of_a_few_levels_are_separate_draws(rng):
    levels = rng.integers(20, size=5000)
    for table in (np.eye(20)[levels], np.column_stack([levels, rng.binomial(4, 0.5, 5000)])):
        assert_array_equal(*draws_and_counts(table))


def test_most_ties_of_dependent_rounded_columns_are_separate_draws(rng):
    x = rng.normal(0, 10, 20_000)
    draws, counts = draws_and_counts(np.column_stack([x, x + rng.normal(0, 4, len(x))]).round())
    assert draws.sum() > 0.95 * counts.sum()
