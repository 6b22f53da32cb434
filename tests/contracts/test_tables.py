"""The one reader of tables that mix numbers and levels."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from itlkit._base.columns import UNSEEN
from itlkit._base.tables import decoded, read_like, read_table

COLUMNS = {"size": [1.5, 2.5, None, 4.0], "town": ["b", "a", "c", None], "flag": [7, 3, 3, 7]}
CODES = [[1.5, 1, 1], [2.5, 0, 0], [np.nan, 2, 0], [4, np.nan, 1]]


def as_rows(columns):
    return list(zip(*columns.values(), strict=True))


@pytest.mark.parametrize("holder", [pd.DataFrame, pl.DataFrame, pa.table, as_rows])
def test_every_holder_gives_the_same_codes(holder):
    table = read_table(holder(COLUMNS), "X")
    assert_array_equal(table.values, CODES)
    assert table.discrete.tolist() == [False, True, True]
    assert decoded(table.values[:2], table.levels).tolist() == [[1.5, "b", 7], [2.5, "a", 3]]


@pytest.mark.parametrize("holder", [pd.Series, pd.Categorical, pd.CategoricalIndex])
def test_a_category_of_numbers_is_discrete_unless_a_mask_says_otherwise(holder):
    series = holder(pd.Categorical([10, 30, 20, 30]))
    assert_array_equal(read_table(series, "x").values[:, 0], [0, 2, 1, 2])
    assert_array_equal(read_table(series, "x", False).values[:, 0], [10, 30, 20, 30])


def test_a_third_value_counts_however_late_it_comes():
    assert not read_table(np.r_[np.arange(500) % 2, 2], "x").discrete[0]


@pytest.mark.parametrize("chosen", ["size", ["size"], [0], [True, False, False]])
def test_columns_are_chosen_by_name_position_or_mask(chosen):
    assert read_table(pd.DataFrame(COLUMNS), "X", chosen).discrete.tolist() == [True, True, False]


@pytest.mark.parametrize("chosen", ["weight", [3], [True], None, 1, [True, "size", False]])
def test_a_choice_that_fits_no_column_is_refused(chosen):
    with pytest.raises(ValueError, match="discrete must be"):
        read_table(pd.DataFrame(COLUMNS), "X", chosen)


def test_further_rows_take_the_known_codes():
    levels = read_table(pd.DataFrame(COLUMNS), "X").levels
    rows = read_like([[0.5, "c", 5], [0.5, "d", 7]], "X", levels)
    assert_array_equal(rows, [[0.5, 2, UNSEEN], [0.5, UNSEEN, 1]])
    with pytest.raises(TypeError, match="numbers in column 0"):
        read_like([["a", "c", 5]], "X", levels)
