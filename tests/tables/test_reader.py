"""The one reader of tables: codes, days, and the description of the columns."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from itlkit._base.columns import UNSEEN
from itlkit._base.table import read_like, read_table

COLUMNS = {"size": [1.5, 2.5, None, 4.0], "town": ["b", "a", "c", None], "flag": [7, 3, 3, 7]}
CODES = [[1.5, 1, 1], [2.5, 0, 0], [np.nan, 2, 0], [4, np.nan, 1]]


def read(X, discrete="auto"):
    return read_table(X, "X", discrete, "omit")


def as_rows(columns):
    return list(zip(*columns.values(), strict=True))


@pytest.mark.parametrize("holder", [pd.DataFrame, pl.DataFrame, pa.table, as_rows])
def test_every_holder_gives_the_same_codes(holder):
    table = read(holder(COLUMNS))
    assert_array_equal(table.values, CODES)
    assert table.columns.discrete.tolist() == [False, True, True]
    assert table.columns.as_array(table.values[:2]).tolist() == [[1.5, "b", 7], [2.5, "a", 3]]


@pytest.mark.parametrize("holder", [pd.Series, pd.Categorical, pd.CategoricalIndex])
def test_a_category_of_numbers_is_discrete_unless_a_mask_says_otherwise(holder):
    series = holder(pd.Categorical([10, 30, 20, 30]))
    assert_array_equal(read_table(series, "x").values[:, 0], [0, 2, 1, 2])
    assert_array_equal(read_table(series, "x", False).values[:, 0], [10, 30, 20, 30])


def test_a_third_value_counts_however_late_it_comes():
    assert not read_table(np.r_[np.arange(500) % 2, 2], "x").columns.discrete[0]


@pytest.mark.parametrize("chosen", ["size", ["size"], [0], [True, False, False]])
def test_columns_are_chosen_by_name_position_or_mask(chosen):
    assert read(pd.DataFrame(COLUMNS), chosen).columns.discrete.tolist() == [True, True, False]


@pytest.mark.parametrize("chosen", ["weight", [3], [True], None, 1, [True, "size", False]])
def test_a_choice_that_fits_no_column_is_refused(chosen):
    with pytest.raises(ValueError, match="discrete must be"):
        read(pd.DataFrame(COLUMNS), chosen)


def test_further_rows_take_the_known_codes():
    columns = read(pd.DataFrame(COLUMNS)).columns
    rows = read_like([[0.5, "c", 5], [0.5, "d", 7]], "X", columns).values
    assert_array_equal(rows, [[0.5, 2, UNSEEN], [0.5, UNSEEN, 1]])
    with pytest.raises(TypeError, match="numbers in column 'size'; got text"):
        read_like([["a", "c", 5]], "X", columns)
    with pytest.raises(TypeError, match="text in column 'town'; got numbers"):
        read_like([[0.5, 1, 5]], "X", columns)


@pytest.mark.parametrize("narrow", [np.float32, np.float16])
def test_levels_match_their_copies_in_lower_precision_either_way(narrow):
    wide = np.array([0.1, 0.7, 0.3])
    for known, later in [(wide, wide.astype(narrow)), (wide.astype(narrow), wide)]:
        columns = read(known[:2]).columns
        assert read_like(later, "X", columns).values[:, 0].tolist() == [0, 1, UNSEEN]


def test_whole_numbers_match_only_themselves():
    columns = read([20240101, 20240103]).columns
    assert read_like([20240100, 20240104], "X", columns).values[:, 0].tolist() == [UNSEEN] * 2
    codes = pd.Categorical([2**60, None, 2**60 + 1])
    assert_array_equal(read(codes).values[:, 0], [0, np.nan, 1])
    assert read_like(codes[2:], "X", read(codes).columns).values.item() == 1


@pytest.mark.parametrize(
    "held",
    [
        pd.Categorical(["top", "low", "mid"], ["low", "mid", "top"], ordered=True)[::-1],
        pl.Series(["mid", "low", "top"], dtype=pl.Enum(["low", "mid", "top"])),
        pa.DictionaryArray.from_arrays([1, 0, 2], ["low", "mid", "top"], ordered=True),
        pd.cut([9, 1, 20], [0, 2, 10, 30]),
    ],
    ids=["pandas", "polars", "pyarrow", "intervals"],
)
def test_an_ordered_category_keeps_its_order(held):
    assert read(held).values[:, 0].tolist() == [1, 0, 2]


def test_levels_become_named_indicators():
    values, columns, *_ = read(pd.DataFrame(COLUMNS))
    assert columns.indicator_names(drop_first=True) == ["size", "town=b", "town=c", "flag=7"]
    expected = [[1.5, 1, 0, 1], [2.5, 0, 0, 0], [np.nan, 0, 1, 0], [4, np.nan, np.nan, 1]]
    assert_array_equal(columns.with_indicators(values, drop_first=True), expected)
    assert columns.with_indicators(np.array([[2.0, UNSEEN, 0]])).tolist() == [[2, 0, 0, 0, 1, 0]]


@pytest.mark.parametrize("kind", ["datetime64", "timedelta64"])
def test_times_count_in_days_whatever_their_unit(kind, rng):
    minutes = rng.integers(-(10**7), 10**7, 200)
    days = read(minutes.astype(f"{kind}[m]")).values[:, 0]
    assert days == pytest.approx(minutes / 1440, rel=1e-15)
    for unit in ("s", "ms", "us", "ns"):
        times = minutes.astype(f"{kind}[m]").astype(f"{kind}[{unit}]")
        assert_array_equal(read(times).values[:, 0], days)
    assert_array_equal(read(minutes.astype(f"{kind}[m]").tolist()).values[:, 0], days)


@pytest.mark.parametrize("unit", ["us", "ns"])
def test_dates_come_back_to_the_microsecond(unit, rng):
    dates = rng.integers(-4e15, 4e15, 1000).astype("datetime64[us]").astype(f"datetime64[{unit}]")
    values, columns, *_ = read(dates)
    assert_array_equal(columns.as_array(values)[:, 0], dates, strict=True)
    assert np.isnat(columns.cells(0, np.array([np.inf, np.nan, 1e300]))).all()


def test_time_zones_give_the_same_instants_and_do_not_mix_with_none():
    paris = pd.DataFrame({"at": pd.date_range("2024-03-30", periods=3, tz="Europe/Paris")})
    values, columns, *_ = read(paris)
    tokyo = paris.assign(at=paris["at"].dt.tz_convert("Asia/Tokyo"))
    for later in (tokyo, tokyo.astype(object), columns.as_array(values)):
        assert_array_equal(read_like(later, "X", columns).values, values)
    with pytest.raises(TypeError, match="dates with a time zone in column 'at'"):
        read_like(pd.DataFrame({"at": [dt.datetime(2024, 3, 30)]}), "X", columns)
    with pytest.raises(TypeError, match="dates in column 'at'; got numbers"):
        read_like([[19812.0]], "X", columns)
