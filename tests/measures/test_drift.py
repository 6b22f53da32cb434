"""`drift_report`: its effects, its corrected p-values, its verdict and its tables."""

import math
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import signal, stats
from scipy.spatial.distance import jensenshannon

import itlkit as itl
from rates import usually


def batch(rng, rows):
    table = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["same", "shifted", "lost"])
    return table.assign(plan=rng.choice(["a", "b"], rows))


def divergence(first, second):
    return jensenshannon(first, second, 2) ** 2


@pytest.mark.parametrize(("n", "m"), [(20_000, 20_000), (40_000, 8000), (8000, 12_000)])
def test_effects_are_divergences_whatever_the_lengths(n, m, rng):
    before, after = batch(rng, n), batch(rng, m)
    after = after.assign(shifted=after.shifted + 1, plan=rng.choice(["a", "a", "b", "c"], m))
    after.loc[rng.permutation(m) % 2 == 0, "lost"] = np.nan
    report = itl.drift_report(before, after.iloc[:, ::-1])
    grid = np.linspace(-7, 8, 300)
    expected = {
        "lost": divergence([1, 0], [1, 1]),
        "shifted": divergence(stats.norm.pdf(grid), stats.norm.pdf(grid, 1)),
        "plan": divergence([1, 1, 0], [2, 1, 1]),
        "same": 0,
    }
    table = report.columns
    assert table.effect.to_dict() == pytest.approx(expected, abs=0.025)
    assert table.effect.is_monotonic_decreasing
    assert table.loc["lost", ["missing_before", "missing_after"]].tolist() == [0, 0.5]
    assert report.moved[:3] == table.index[:3].tolist()
    assert max(report.pvalue, *table.pvalue.iloc[:3]) < 1e-20
    assert not report.relations_only


def test_no_overlap_is_an_effect_of_one(rng):
    before = rng.random((500, 3))
    after = np.c_[before[:, 0] + 2, np.full(500, np.nan), before[:, 2]]
    assert_allclose(itl.drift_report(before, after).columns["effect"], [1, 1, 0], atol=0.03)


def test_the_p_values_are_the_tests_with_holms_correction(rng):
    before, after = rng.normal(size=(2, 400, 2))
    after += [0.8, 0.4]
    report = itl.drift_report(before, after)
    assert report.pvalue == itl.two_sample_test(before, after).pvalue
    own = [itl.two_sample_test(before[:, c], after[:, c]).pvalue for c in (0, 1)]
    found = dict(zip(report.columns["column"], report.columns["pvalue"], strict=True))
    assert [found[0], found[1]] == pytest.approx([2 * own[0], own[1]], rel=1e-9, abs=0)


@pytest.mark.parametrize("memory", [0, 0.9])
@usually(0.9, 25)
def test_nothing_moves_by_chance(memory, rng):
    before, after = signal.lfilter([1], [1, -memory], rng.normal(size=(2, 1000, 5)), axis=1)
    report = itl.drift_report(before, after)
    assert not report.moved
    assert not report.relations_only


@usually(0.9, 25)
def test_a_faulty_join_moves_only_the_relations(rng):
    before, after = rng.normal(size=(2, 600, 4)) + rng.normal(size=(2, 600, 1))
    after[:, 2] = rng.permutation(after[:, 2])
    report = itl.drift_report(before.round(1), after.round(1))
    assert report.relations_only
    assert "the relations between columns did" in str(report)


@usually()
def test_many_small_shifts_are_not_taken_for_relations(rng):
    before, after = rng.normal(size=(2, 300, 40))
    assert not itl.drift_report(before, after + 0.08).relations_only


def test_it_prints_pickles_and_keeps_its_own_copy(rng):
    before, after = rng.normal(size=(2, 200, 25))
    after[:, 7] += 3
    report = itl.drift_report(before, after)
    text = str(report)
    assert text.splitlines()[4].split()[0] == "7"
    assert text.endswith("... and 5 more")
    after[:] = math.nan
    assert str(pickle.loads(pickle.dumps(report))) == text


@pytest.mark.parametrize("library", [pl.DataFrame, pa.table])
def test_other_frames_get_a_column_of_names(library):
    before, after = (library({"a": [1, 2] * 50, "b": [word] * 100}) for word in "xy")
    table = itl.drift_report(before, after).columns
    assert type(table) is type(before)
    assert np.asarray(table["column"]).tolist() == ["b", "a"]


def test_errors_name_the_sample():
    with pytest.raises(ValueError, match="after must have 2 column"):
        itl.drift_report(np.ones((9, 2)), np.ones((9, 3)))
    with pytest.raises(ValueError, match="before must be finite"):
        itl.drift_report([1, np.nan] * 5, [1, 2] * 5, nan_policy="raise")
