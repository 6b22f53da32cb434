"""The tests on rows in time order, sorted rows, and rows that come in groups."""

import numpy as np
import pandas as pd
import pytest
from scipy import signal

import itlkit as itl
from rates import usually

independence, two_samples = itl.independence_test, itl.two_sample_test
each_test = pytest.mark.parametrize("test", [independence, two_samples])


def series(rng, memory, rows=2000):
    noise = rng.normal(size=(2, rows + 200))
    return signal.lfilter([np.sqrt(1 - memory**2)], [1, -memory], noise)[:, 200:]


@each_test
@pytest.mark.parametrize("memory", [-0.7, 0.5, 0.8, 0.95])
@pytest.mark.parametrize("record", [np.exp, np.round, np.signbit])
@usually(0.92, 60)
def test_series_with_memory_raise_few_false_alarms(test, memory, record, rng):
    assert test(*record(series(rng, memory))).pvalue > 0.05


@usually(0.9, 40)
def test_memory_is_allowed_for_beside_given_columns(rng):
    (x, y), z = series(rng, 0.9), series(rng, 0.9)[0]
    assert independence(x + z, y + z**2, given=z).pvalue > 0.05


@pytest.mark.parametrize("memory", [0.5, 0.95])
@usually()
def test_an_effect_is_found_through_memory(memory, rng):
    x, y = series(rng, memory)
    link = 6 * np.sqrt((1 + memory**2) / (1 - memory**2) / 2000)
    shift = 6 * np.sqrt(2 * (1 + memory) / (1 - memory) / 2000)
    assert independence(x, y + link * x).pvalue < 0.05
    assert two_samples(x, y + shift).pvalue < 0.05


@usually()
def test_effective_rows_are_bartletts(rng):
    x, y = series(rng, 0.8, 20_000)
    assert independence(x, y).effective_rows == pytest.approx(20_000 * 0.36 / 1.64, rel=0.2)
    assert two_samples(x, y).effective_rows == pytest.approx(40_000 * 0.2 / 1.8, rel=0.35)
    assert independence(x, y, serial=False).effective_rows == 20_000


@each_test
@usually(0.9, 25)
def test_independent_rows_lose_nothing(test, rng):
    x, y = rng.normal(size=(2, 300))
    y += 0.15 * x + 0.2
    assert test(x, y).pvalue <= 1.2 * test(x, y, serial=False).pvalue


@pytest.mark.parametrize("effect", [lambda x: 0.3 * x, lambda x: np.sin(4 * x), np.square])
@usually()
def test_rows_sorted_by_a_tested_column_keep_their_power(effect, rng):
    x = np.sort(rng.normal(size=500))
    assert independence(x, effect(x) + rng.normal(size=500)).pvalue < 1e-3


@usually()
def test_sorted_samples_and_classes_keep_their_power(rng):
    x, y = rng.normal(size=(2, 500))
    assert two_samples(np.sort(x), np.sort(y) + 0.4).pvalue < 1e-3
    classes = np.repeat(["b", "c", "a", "d"], 125)
    assert independence(classes, x + 0.7 * (classes == "c")).pvalue < 1e-3


@pytest.mark.parametrize("discrete", [False, True])
def test_a_table_of_counts_may_be_written_out_cell_by_cell(discrete):
    counts = np.array([[50, 30, 10], [20, 30, 40], [30, 30, 30]])
    x, y = np.indices(counts.shape).reshape(2, -1).repeat(counts.ravel(), axis=1)
    expected = independence(x, y, discrete=discrete, serial=False).pvalue
    assert independence(x, y, discrete=discrete).pvalue == expected < 1e-4
    assert independence(y, x, discrete=discrete).pvalue < 1e-4


@pytest.mark.parametrize("size", [1, 5])
@usually(0.85, 30)
def test_a_change_that_begins_within_a_sample_is_no_memory(size, rng):
    x, y = rng.normal(size=(2, 1000))
    assert two_samples(x, y + size * (np.arange(1000) > 700)).pvalue < 1e-3


def clustered(rng, groups):
    return rng.normal(size=(2, groups.max() + 1))[:, groups] + rng.normal(size=(2, len(groups)))


@pytest.mark.parametrize("count", [15, 200])
@usually(0.9, 50)
def test_groups_raise_few_false_alarms(count, rng):
    groups = rng.integers(count, size=2000)
    x, y = clustered(rng, groups)
    assert independence(x, y, groups=groups).pvalue > 0.05


@pytest.mark.parametrize("count", [15, 200])
@usually(0.9, 50)
def test_two_samples_of_other_groups_raise_few_false_alarms(count, rng):
    groups = rng.integers(count, size=1000)
    assert two_samples(*clustered(rng, groups), groups=(groups, groups + count)).pvalue > 0.05


@usually()
def test_an_effect_is_found_within_groups(rng):
    groups = rng.integers(100, size=2000)
    x, y = clustered(rng, groups)
    found = independence(x, y + x / 2, groups=pd.Series(groups).astype(str))
    assert found.pvalue < 1e-3
    assert found.effective_rows < 1000


@pytest.mark.filterwarnings("ignore:nan_policy='omit' drops")
def test_groups_follow_the_rows_that_are_kept(rng):
    groups = rng.integers(30, size=500)
    x, y = clustered(rng, groups)
    x[:100] = np.nan
    expected = independence(x[100:], y[100:], groups=groups[100:])
    assert independence(x, y, groups=groups, nan_policy="omit") == expected


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: independence(range(9), range(9), serial="yes"), "serial must be"),
        (lambda: independence(range(9), range(9), groups=range(8)), "groups must have 9 rows"),
        (lambda: independence(range(9), range(9), groups=[np.nan] * 9), "groups must be finite"),
        (lambda: two_samples(range(9), range(8), groups=range(9)), "9 labels for X and 8 for Y"),
    ],
)
def test_errors_name_their_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
