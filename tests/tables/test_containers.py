"""Frames and other containers: no cell becomes a number that it is not, and errors say where."""

import datetime as dt
import subprocess
import sys
from collections import deque
from decimal import Decimal

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import itlkit as itl
from itlkit._base.table import read_table
from itlkit._base.validation import as_floats

GAP, FULL = [1, None, 0], [4, 5, 6]
LEVELS = pa.chunked_array([pa.array(GAP).dictionary_encode()])
MASKED = np.ma.array([[4, 1], [5, 9], [6, 0]], mask=[[0, 0], [0, 1], [0, 0]])
DATES = [dt.date(2020, 1, day) for day in (1, 2, 3)]


def beside_numbers(library, column):
    return library({"full": FULL, "odd": column})


FRAMES_WITH_A_GAP = {
    "pandas categories": beside_numbers(pd.DataFrame, pd.Categorical(GAP)),
    "pandas categories of flags": beside_numbers(pd.DataFrame, pd.Categorical([True, None, False])),
    "pandas flags": beside_numbers(pd.DataFrame, pd.array(GAP, "boolean")),
    "pandas sparse": beside_numbers(
        pd.DataFrame, pd.array([1, np.nan, 0], pd.SparseDtype(int, np.nan))
    ),
    "pandas objects": beside_numbers(pd.DataFrame, [Decimal(1), pd.NA, False]),
    "polars integers": beside_numbers(pl.DataFrame, GAP),
    "polars flags": beside_numbers(pl.DataFrame, [True, None, False]),
    "polars decimals": beside_numbers(pl.DataFrame, [Decimal(1), None, Decimal(0)]),
    "pyarrow integers": beside_numbers(pa.table, GAP),
    "pyarrow dictionary": beside_numbers(pa.table, LEVELS),
}
OTHERS_WITH_A_GAP = {
    "repeated names": FRAMES_WITH_A_GAP["pandas categories"].set_axis(["a", "a"], axis=1),
    "masked rows": list(MASKED),
    "a deque of masked rows": deque(MASKED),
    "rows of pyarrow levels": [
        pa.chunked_array([pa.array(row).dictionary_encode()]) for row in zip(FULL, GAP, strict=True)
    ],
    "masked in dask": da.from_array(MASKED, asarray=False),
    "polars vectors": pl.Series(MASKED.tolist(), dtype=pl.Array(pl.Int64, 2)),
}


@pytest.mark.parametrize("name", FRAMES_WITH_A_GAP | OTHERS_WITH_A_GAP)
def test_a_missing_cell_stays_missing(name):
    held = (FRAMES_WITH_A_GAP | OTHERS_WITH_A_GAP)[name]
    assert_array_equal(as_floats(held, "X"), [[4, 1], [5, np.nan], [6, 0]])
    column = "'odd'" if name in FRAMES_WITH_A_GAP else "'a'" if "names" in name else "1"
    with pytest.raises(ValueError, match=f"missing value .* in row 1, column {column}\\. "):
        itl.kernel_sum(held, bandwidth=1.0)


@pytest.mark.parametrize(
    "call",
    [
        lambda X: itl.zedm_loss(X, 1.0),
        lambda X: itl.zero_error_density(X, 1.0),
        lambda X: itl.filters.LMS(2).run(X, FULL),
    ],
)
def test_functions_of_plain_arrays_name_the_column_too(call):
    with pytest.raises(ValueError, match="row 1, column 'odd'"):
        call(beside_numbers(pd.DataFrame, GAP))
    with pytest.raises(TypeError, match="row 0, column 'odd'"):
        call(beside_numbers(pl.DataFrame, DATES))


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("column", [[dt.time(1)] * 3, [[1], [2], [3]], [{"a": DATES[0]}] * 3])
def test_a_column_of_something_else_is_refused_by_name(library, column):
    with pytest.raises(TypeError, match=r"row 0, column 'odd'.* Convert it"):
        itl.kernel_sum(library({"full": [0.5, 1.5, 2.5], "odd": column}), bandwidth=1.0)


@pytest.mark.parametrize(
    "cells", [[1.5, np.timedelta64(3, "ns")], [1, np.timedelta64(3, "D")], ["a", DATES[0]]]
)
def test_a_column_of_two_kinds_is_refused(cells):
    with pytest.raises(TypeError, match="in row 1, column 0"):
        itl.mutual_information(cells, [1, 2])


WORDS = pl.DataFrame({"odd": ["b", None, "a"]})


def to_arrow(frame):
    """Newer releases hand over Polars' own string views."""
    return pa.table(frame) if hasattr(frame, "__arrow_c_stream__") else frame.to_arrow()


ARROW_WORDS = {
    "string views": to_arrow(WORDS),
    "a dictionary of string views": to_arrow(WORDS.cast(pl.Categorical)),
    "a null among a dictionary's values": pa.table(
        {"odd": pa.array(["b", None, "a"]).dictionary_encode(null_encoding="encode")}
    ),
    "chunks with their own dictionaries": pa.table(
        {"odd": pa.chunked_array([pa.array(c).dictionary_encode() for c in (["b", None], ["a"])])}
    ),
    "a bare array": pa.array(["b", None, "a"]),
}


@pytest.mark.parametrize("name", ARROW_WORDS)
def test_arrow_keeps_its_missing_strings(name):
    table = read_table(ARROW_WORDS[name], "X", nan_policy="omit")
    assert_array_equal(table.values[:, 0], [1, np.nan, 0])
    assert table.columns.level_names(0) == ["a", "b"]


@pytest.mark.skipif(not hasattr(pl, "Int128"), reason="this Polars has no Int128")
def test_integers_that_numpy_lacks_are_numbers():
    frame = pl.DataFrame({"a": pl.Series([1, None, 2**70], dtype=pl.Int128), "b": FULL})
    assert_array_equal(as_floats(frame, "X"), [[1, 4], [np.nan, 5], [2.0**70, 6]])


def test_a_constant_pyarrow_column_is_named():
    with pytest.raises(ValueError, match="column 'odd'"):
        itl.select_bandwidth(beside_numbers(pa.table, [2, 2, 2]))


@pytest.mark.parametrize(
    "y",
    [
        LEVELS,
        pa.chunked_array([pa.array(["a", None, "b"]).dictionary_encode()]),
        pl.Series(["a", None, "b"], dtype=pl.Categorical),
        np.ma.array(["a", "a", "b"], mask=[0, 1, 0]),
        da.from_array(MASKED[:, 1], asarray=False),
    ],
    ids=["pyarrow numbers", "pyarrow strings", "polars", "masked strings", "masked in dask"],
)
def test_a_missing_label_is_not_a_class(y):
    with pytest.raises(ValueError, match="in row 1"):
        itl.ZEDMClassifier(max_iter=1).fit(np.eye(3), y)


@pytest.mark.parametrize("labels", [[7, 2**60 + 1, 7], ["b", "a", "b"], [True, False, True]])
@pytest.mark.parametrize(
    "hold",
    [
        pd.Series,
        lambda y: pd.Series(y, dtype="category"),
        pl.Series,
        lambda y: pa.chunked_array([y]),
    ],
)
def test_labels_keep_their_values(hold, labels):
    classes = itl.ZEDMClassifier(max_iter=1).fit(np.eye(3), hold(labels)).classes_.tolist()
    assert repr(classes) == repr(sorted(set(labels)))


@pytest.mark.process
def test_frames_of_plain_numbers_go_round_narwhals():
    script = """
import sys, pandas as pd, polars as pl, itlkit as itl
for library in (pd, pl):
    frame = library.DataFrame({"a": [1, 2], "b": [0.5, 1.5], "c": [True, False]})
    itl.kernel_sum(frame, bandwidth=1.0, weights=frame["a"])
assert "narwhals" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
