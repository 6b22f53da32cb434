"""Gives drawn rows the types of the frame that was fitted, which are kept by name."""

import re
from typing import Any

import numpy as np

from .._base.columns import Columns
from .._base.validation import FloatArray

_ORDERED = "ordered"
_NUMBER = re.compile(r"u?int(8|16|32|64)\b|float(32|64)\b", re.IGNORECASE)
_ARROW = {"float": "float32", "double": "float64"}
_PANDAS = re.compile(r"bool|double|float|u?int\d|str|object")


def dtypes_of(X: Any, columns: Columns) -> tuple[str, ...]:
    """Name each column's type as its library does, or "" if the description has all of it."""
    if columns.library is None or columns.names is None:
        return ()
    if columns.library == "pyarrow":
        names = [_ARROW.get(str(own), str(own)) for own in X.schema.types]
    else:
        dtypes = X.collect_schema().dtypes() if columns.library == "polars" else X.dtypes
        names = [
            _ORDERED if getattr(own, "ordered", None) or str(own)[:4] == "Enum" else str(own)
            for own in dtypes
        ]
    known = _PANDAS if columns.library == "pandas" else _NUMBER
    return tuple(name if name == _ORDERED or known.match(name.lower()) else "" for name in names)


def with_dtypes(rows: FloatArray, columns: Columns, dtypes: tuple[str, ...]) -> Any:
    """Do `Columns.as_given`, and cast. Whole numbers are first brought into their type's range."""
    for column, name in enumerate(dtypes):
        if column not in columns.levels and (whole := re.match(r"u?int\d+", name.lower())):
            limits = np.iinfo(whole[0])
            rows[:, column] = np.rint(rows[:, column]).clip(limits.min, min(limits.max, 9.2e18))
    frame = columns.as_given(rows)
    for column, name in enumerate(dtypes):
        if name and (column not in columns.times or name == _ORDERED):
            frame = _cast(frame, column, name, columns)
    return frame


def _cast(frame: Any, column: int, name: str, columns: Columns) -> Any:
    if columns.library == "pyarrow":
        return frame.set_column(column, frame.column_names[column], frame[column].cast(name))
    levels = columns.levels[column].tolist() if name == _ORDERED else None
    if columns.library == "polars":
        import polars as pl

        dtype = getattr(pl, name) if levels is None else pl.Enum(levels)
        return frame.with_columns(frame.to_series(column).cast(dtype))
    cells = frame.iloc[:, column]
    if levels is not None:
        order = levels if columns.kind(column) == "text" else cells.cat.categories
        frame.isetitem(column, cells.cat.set_categories(order, ordered=True))
    elif str(cells.dtype) != name:
        frame.isetitem(column, cells.astype(name))
    return frame
