"""The ways in which users hold the same numbers, and input that must be refused."""

import tempfile

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa


def _read_only(values):
    values = values.copy()
    values.flags.writeable = False
    return values


def _memory_mapped(values):
    with tempfile.TemporaryFile() as file:
        values.tofile(file)
        file.flush()
        return np.memmap(file, values.dtype, "r", shape=values.shape)


def _unaligned(values):
    return np.frombuffer(b"\0" + values.tobytes(), values.dtype, offset=1).reshape(values.shape)


def _pandas(values):
    return pd.Series(values) if values.ndim == 1 else pd.DataFrame(values)


def _pandas_levels(values):
    return _pandas(values).astype("category")


def _arrow_levels(values):
    if values.ndim == 2:
        return [_arrow_levels(row) for row in values]
    return pa.chunked_array([pa.array(values, from_pandas=True).dictionary_encode()])


def _masked(values):
    return np.ma.array(values, mask=_with_row_3(np.zeros_like(values), 1))


# Each takes float64 whole numbers from 0 to 255, of shape (n,) or (n, d), and keeps their values.
CONTAINERS = {
    "int64": lambda values: values.astype(np.int64),
    "uint8": lambda values: values.astype(np.uint8),
    "float32": lambda values: values.astype(np.float32),
    "big-endian": lambda values: values.astype(">f8"),
    "object": lambda values: values.astype(object),
    "list": lambda values: values.tolist(),
    "strided": lambda values: np.repeat(values, 2, axis=0)[::2],
    "reversed strides": lambda values: values[::-1].copy()[::-1],
    "fortran": np.asfortranarray,
    "read-only": _read_only,
    "memory-mapped": _memory_mapped,
    "unaligned": _unaligned,
    "masked, with no cell masked": np.ma.masked_invalid,
    "filtered pandas": lambda values: _pandas(np.repeat(values, 2, axis=0)).iloc[1::2],
    "nullable pandas": lambda values: _pandas(values).astype("Int64"),
    "polars": lambda values: pl.Series(values) if values.ndim == 1 else pl.DataFrame(values),
    "pandas categories": _pandas_levels,
    "pyarrow dictionaries": _arrow_levels,
}


def _with_row_3(values, cell):
    values = values.copy()
    values[3] = cell
    return values


# Each spoils row 3 of a float64 array; the error must say "row 3".
MISSING = {
    "nan": lambda values: _with_row_3(values, np.nan),
    "infinity": lambda values: _with_row_3(values, -np.inf),
    "pd.NA": lambda values: _pandas(_with_row_3(values, np.nan)).astype("Float64"),
    "masked": _masked,
    "list of masked rows": lambda values: list(_masked(values)),
    "pandas categories": lambda values: _pandas_levels(_with_row_3(values, np.nan)),
    "pyarrow dictionaries": lambda values: _arrow_levels(_with_row_3(values, np.nan)),
}

# Each must raise ValueError or TypeError.
NOT_REAL_SAMPLES = {
    "complex": lambda values: values + 1j,
    "strings": lambda values: values.astype(str),
    "strings as objects": lambda values: values.astype(str).astype(object),
    "three dimensions": lambda values: values.reshape(len(values), 1, -1),
}


def as_words(codes):
    """Strings that are not mere numbers."""
    return np.char.add("no. ", np.asarray(codes).astype(str))
