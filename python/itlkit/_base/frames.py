"""Reads the frames and series of pandas, Polars and PyArrow by each column's kind, with Narwhals.

Their own conversions to NumPy find one type for all columns, and so may turn a missing level or a
date into a number.
"""

from typing import Any, Literal

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import get_pandas, is_pandas_like_dataframe
from narwhals.dtypes import DType
from numpy.typing import NDArray

from .cells import is_plain, with_nan

Kind = Literal["number", "flag", "level", "refused"]


def kind_of(dtype: DType) -> Kind:
    """Say what a column holds. One of Python objects counts as numbers, until a cell is not one."""
    if dtype.is_temporal() or dtype.is_nested() or dtype == nw.Binary:
        return "refused"
    if dtype in (nw.Categorical, nw.Enum, nw.String):
        return "level"
    return "flag" if dtype == nw.Boolean else "number"


def column_names(values: Any) -> list[Any] | None:
    """Return the names of a frame's columns, or None for anything else."""
    frame = _wrapped(values)
    return list(frame.columns) if isinstance(frame, nw.DataFrame | nw.LazyFrame) else None


def level_columns(values: Any) -> list[int]:
    """Return the positions of the columns of levels in a frame, or in a series as one column."""
    table = _wrapped(values)
    if not isinstance(table, nw.Series | nw.DataFrame):
        return []
    dtypes = [table.dtype] if isinstance(table, nw.Series) else table.schema.dtypes()
    return [place for place, dtype in enumerate(dtypes) if kind_of(dtype) == "level"]


def level_cells(values: Any, place: int) -> NDArray[Any]:
    """Return one of those columns in its own type, which the others cannot widen."""
    table = _wrapped(values)
    return _read_levels(table if isinstance(table, nw.Series) else table[:, place])


def read(values: Any, name: str) -> NDArray[Any]:
    """Return the cells, with NaN for each missing one. A level gives its value, not its code."""
    table = _wrapped(values)
    if isinstance(table, nw.Series):
        vectors = isinstance(table.dtype, nw.Array) and is_plain(table.dtype.inner.__class__)
        return table.to_numpy() if vectors else _read_column(table, name, "")
    if not isinstance(table, nw.DataFrame) or not table.shape[1]:
        return np.asarray(values)
    dtypes = values.dtypes if hasattr(values, "dtypes") else table.schema.dtypes()
    plain = np.array([is_plain(dtype.__class__) for dtype in dtypes])
    if plain.all():
        return table.to_numpy()

    parts: list[tuple[Any, NDArray[Any]]] = []
    if plain.any():
        parts.append((plain, table[:, np.flatnonzero(plain).tolist()].to_numpy()))
    for place in np.flatnonzero(~plain).tolist():
        column = table[:, place]
        parts.append((place, _read_column(column, name, f" in column {column.name!r}")))
    common = np.result_type(*(part.dtype for _, part in parts))
    # Beside NumPy's strings, numbers would become strings too.
    cells = np.empty(table.shape, object if common.kind == "U" else common, order="F")
    for places, part in parts:
        cells[:, places] = part
    return cells


def _read_column(column: "nw.Series[Any]", name: str, place: str) -> NDArray[Any]:
    dtype: Any = column.dtype
    if (kind := kind_of(dtype)) != "refused":
        cells = _read_levels(column) if kind == "level" else column.to_numpy()
        if cells.dtype.kind in "biufOU":
            return cells
        dtype = cells.dtype
    raise TypeError(f"{name} must hold real numbers; got dtype {dtype}{place}")


def _read_levels(column: "nw.Series[Any]") -> NDArray[Any]:
    missing = column.is_null().to_numpy()
    if not missing.any():
        return column.to_numpy()
    present = column.drop_nulls().to_numpy()  # PyArrow gives a null the value of another level.
    cells = np.zeros(len(missing), present.dtype)
    cells[~missing] = present
    return with_nan(cells, missing)


def _wrapped(values: Any) -> Any:
    if type(values).__name__ in ("Categorical", "CategoricalIndex"):  # Narwhals reads neither.
        values = get_pandas().Series(values)
    if is_pandas_like_dataframe(values) and not values.columns.is_unique:
        values = values.set_axis(range(values.shape[1]), axis=1)  # Narwhals needs distinct names.
    return nw.from_native(values, allow_series=True, pass_through=True)
