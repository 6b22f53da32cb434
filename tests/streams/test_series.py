import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from itlkit.filters import smooth_series
from rates import usually

LEVELS = {
    "flat": lambda rng: np.zeros(400),
    "walk": lambda rng: 0.3 * rng.normal(size=400).cumsum(),
    "trend": lambda rng: 0.03 * rng.normal(size=400).cumsum().cumsum(),
    "jump": lambda rng: 50.0 * (np.arange(400) >= 200),
}


def spoiled(rng, level):
    z, (spikes, gaps) = level + rng.normal(size=len(level)), rng.random((2, len(level))) < 0.04
    spikes[:3] = spikes[195:205] = gaps[195:205] = False
    z += spikes * rng.choice([-1, 1], len(z)) * rng.uniform(15, 40, len(z))
    return np.where(gaps, np.nan, z), spikes & ~gaps


@pytest.mark.parametrize("kind", LEVELS)
@usually()
def test_the_level_is_found_through_spikes_and_gaps(rng, kind):
    level = LEVELS[kind](rng)
    z, spikes = spoiled(rng, level)
    value, std, weight = smooth_series(z)
    assert np.sqrt(np.mean((value - level) ** 2)) < 0.55
    assert np.mean(np.abs(value - level) < 3 * std) > 0.9
    assert_array_equal(np.isnan(weight), np.isnan(z))
    assert np.sum((weight < 0.5) != spikes) <= 2


@pytest.mark.parametrize("shape", ["stairs", "cycle"])
@usually()
def test_steep_changes_between_calm_spells_are_no_faults(rng, shape):
    if shape == "stairs":
        level = np.cumsum(10 * rng.normal(size=1000) * (rng.random(1000) < 0.1))
    else:
        level = 30 * np.minimum(np.sin(np.arange(1000) * np.pi / 12), 0)
    z = level + 0.3 * rng.normal(size=1000)
    assert np.mean(smooth_series(z).weight < 0.5) < 0.1


@pytest.mark.parametrize(("unit", "origin"), [(1e-9, 0), (1e9, 0), (1, 1e9)])
@usually()
def test_the_unit_and_origin_do_not_matter(rng, unit, origin):
    z = spoiled(rng, LEVELS["walk"](rng))[0]
    found = (smooth_series(origin + unit * z).value - origin) / unit
    assert_allclose(found, smooth_series(z).value, atol=1e-3)


def test_labels_are_kept_and_each_column_is_on_its_own(rng):
    months = pd.date_range("1990", periods=400, freq="MS")
    frame = pd.DataFrame({kind: spoiled(rng, LEVELS[kind](rng))[0] for kind in LEVELS}, months)
    out, one = smooth_series(frame), smooth_series(frame["walk"])
    for part, column in zip(out, one, strict=True):
        assert part.columns.equals(frame.columns)
        pd.testing.assert_series_equal(part["walk"], column)
    assert one.value.index.equals(months)
    assert_array_equal(one.value, smooth_series(frame["walk"].to_numpy()).value)
    polars = smooth_series(pl.DataFrame(frame.to_dict("list"))).value
    assert_array_equal(polars["walk"], one.value)


def test_uneven_dates_in_any_order_are_the_times(rng):
    days = rng.permutation(np.cumsum(rng.choice([1, 1, 30], 200)))
    z = 2.0 * days + rng.normal(size=200)
    out = smooth_series(pd.Series(z, pd.Timestamp("2020") + pd.to_timedelta(days, "D")))
    assert_allclose(out.value, smooth_series(z, days).value)
    assert np.std(out.value - 2.0 * days) < 1.2


@pytest.mark.parametrize("z", [[3.0], [3, 3], [np.nan, 3, np.nan], [3] * 50])
def test_a_constant_series_of_any_length_stays(z):
    assert_allclose(smooth_series(z).value, 3)


@pytest.mark.parametrize(
    ("z", "times", "message"),
    [
        ([np.nan] * 3, None, "all are missing"),
        ([1, np.inf, 2], None, "infinity"),
        ([1, 2, 3], [1, 2], "one time per step"),
        (pd.DataFrame({"at": pd.date_range("2020", periods=3), "z": 1.0}), None, "as times"),
    ],
)
def test_bad_input_is_named(z, times, message):
    with pytest.raises((ValueError, TypeError), match=message):
        smooth_series(z, times)
