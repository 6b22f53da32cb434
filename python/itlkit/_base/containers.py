"""Takes the cells out of whatever holds them, and puts results back into frames.

A frame's own conversion to NumPy finds one type for all columns, and so may turn a missing level
or a date into a number. Narwhals therefore reads each column that is not plain numbers by itself.
"""

import importlib
import re
import sys
from collections import deque
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .cells import as_objects, with_gaps

_LIBRARIES = ("pandas", "polars", "pyarrow")


class Series(NamedTuple):
    """One column, in a type that the others have not widened."""

    cells: NDArray[Any]  # A category gives its values, not its codes. Dates are in UTC.
    is_category: bool = False
    order: Sequence[Any] = ()  # An ordered category's levels.
    zone: Any = None


class Contents(NamedTuple):
    """What a container held. A missing cell is NaN, NaT, None or `pd.NA`."""

    array: NDArray[Any]  # Of any shape and dtype, with zeros in the columns that are apart.
    apart: Mapping[int, Series] = {}
    flags: Sequence[int] = ()  # The columns of a frame or series that hold booleans.
    names: tuple[Any, ...] | None = None
    index: Any = None  # The labels of pandas' rows.
    library: str | None = None  # A frame's.


def unpack(values: Any, name: str) -> Contents:
    """Read an array, a list of rows, a frame or a series. What is lazy is computed."""
    holder: type = type(values)
    if holder is np.ndarray:
        return Contents(values)
    if isinstance(values, np.ma.MaskedArray):
        return Contents(with_gaps(np.asarray(values), np.ma.getmaskarray(values)))
    if isinstance(values, (list, tuple, deque)):
        return Contents(_from_rows(values, name))
    if _has(holder, "toarray"):
        raise TypeError(f"{name} must be dense; got a sparse matrix. Convert it with .toarray()")
    if is_lazy(values):  # Dask gives pandas' frames, so Narwhals never sees its own.
        return unpack(values.compute(), name)
    if _has(holder, "collect", "collect_schema"):
        return unpack(values.collect(), name)
    return _from_frame(values) if _is_tabular(holder) else Contents(np.asarray(values))


def as_array(values: Any, name: str) -> NDArray[Any]:
    """Return all cells in one array, of objects if its columns have nothing else in common."""
    if type(values) is list:
        return _from_rows(values, name)
    array, apart, *_ = unpack(values, name)
    if not apart:
        return array
    if array.ndim == 1:
        return apart[0].cells
    dtypes = {series.cells.dtype for series in apart.values()}
    numeric = all(dtype.kind in "biufc" for dtype in dtypes)
    array = array.astype(np.result_type(array, *dtypes) if numeric else object)
    for place, series in apart.items():
        array[:, place] = series.cells if numeric else as_objects(series.cells)
    return array


def is_lazy(values: object) -> bool:
    """Say whether Dask has yet to compute it. An xarray has Dask's methods even in memory."""
    holder: type = type(values)
    loaded = _has(holder, "__dask_graph__") and "dask" in sys.modules
    return loaded and sys.modules["dask"].is_dask_collection(values)


def column_names(values: Any) -> tuple[Any, ...] | None:
    """Return the names of a frame's columns, or None for anything else."""
    holder: type = type(values)
    if _has(holder, "column_names"):
        return tuple(values.column_names)
    return tuple(values.columns) if _has(holder, "columns") else None


def as_frame(library: str, names: Sequence[Any], columns: Sequence[Series]) -> Any:
    """Return a frame of one of the libraries, with categories and time zones as they came."""
    import narwhals.stable.v2 as nw

    backend = importlib.import_module(library)
    # Narwhals needs distinct strings for names. Polars would keep an array of strings as objects.
    made = []
    for place, (cells, is_category, _, zone) in enumerate(columns):
        worded = cells.dtype == object
        dtype = nw.String if worded and not len(cells) else None
        column = nw.new_series(
            str(place), cells.tolist() if worded else cells, dtype, backend=backend
        )
        if zone is not None:
            column = column.dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
        if is_category and (worded or library == "pandas"):
            column = column.cast(nw.Categorical)
        made.append(column)
    frame = nw.concat([column.to_frame() for column in made], how="horizontal")
    if library == "pandas":
        return frame.to_native().set_axis(backend.Index(list(names)), axis=1)
    return frame.rename(dict(zip(frame.columns, names, strict=True))).to_native()


def with_index(values: NDArray[Any], index: Any, names: Any = None) -> Any:
    """Return pandas' series or frame of these values, or the array if there is no index."""
    if index is None:
        return values
    pandas = importlib.import_module("pandas")
    index, names = (pandas.Index(list(o)) if isinstance(o, tuple) else o for o in (index, names))
    if values.ndim == 1:
        return pandas.Series(values, index)
    return pandas.DataFrame(values, index, names)


@lru_cache
def _has(holder: type, *attributes: str) -> bool:
    """Ask the type, once: a frame would search its columns, and Polars is slow to say no."""
    return all(hasattr(holder, attribute) for attribute in attributes)


@lru_cache
def _library_of(holder: type) -> str | None:
    homes = (base.__module__.partition(".")[0] for base in holder.__mro__)
    return next((home for home in homes if home in _LIBRARIES), None)


@lru_cache
def _is_plain(dtype_class: type) -> bool:
    """Say whether it is machine numbers or flags, which every library converts faithfully.

    NumPy, pandas, Polars and Narwhals name these classes alike. Asking Narwhals about each column
    would take ten times as long as a small call, and 15 ms for a thousand columns.
    """
    return bool(re.match(r"(U?Int|Float)(8|16|32|64)|Bool", dtype_class.__name__))


def _is_tabular(holder: type) -> bool:
    return _has(holder, "columns") or _has(holder, "to_numpy")


@lru_cache
def _hides_cells(holder: type) -> bool:
    """Say whether NumPy would misread it as a row. pandas' timestamps have `to_numpy` too."""
    is_special = _has(holder, "__dask_graph__") or issubclass(holder, np.ma.MaskedArray)
    return is_special or (_is_tabular(holder) and _has(holder, "__len__"))


def _from_rows(rows: Any, name: str) -> NDArray[Any]:
    holders = set(map(type, rows))
    if any(map(_hides_cells, holders)):
        rows, holders = [as_array(row, name) for row in rows], {np.ndarray}
    try:
        array = np.asarray(rows)
    except ValueError as error:
        raise ValueError(f"{name} must be a rectangular array of numbers: {error}") from None
    if array.dtype.kind not in "SUm" or holders == {np.ndarray}:
        return array
    # Beside a string or a duration, NumPy turns numbers into those too.
    objects = np.array(rows, dtype=object)
    return array if len(set(map(type, objects.flat))) == 1 else objects


def _from_frame(values: Any) -> Contents:
    """Read a frame, a series, or anything else with `to_numpy`."""
    holder: type = type(values)
    library, names = _library_of(holder), column_names(values)
    if is_frame := names is not None:
        dtypes = list(map(type, values.dtypes)) if _has(holder, "dtypes", "to_numpy") else None
    else:
        dtypes = [type(values.dtype)] if _has(holder, "dtype") else None
        names = None if (name := getattr(values, "name", None)) in (None, "") else (name,)
    index = getattr(values, "index", None) if library == "pandas" else None
    apart: dict[int, Series] = {}
    if dtypes and all(map(_is_plain, set(dtypes))):
        array = _plain_cells(values, dtypes) if is_frame else np.asarray(values)
    else:
        array, apart, dtypes = _by_column(values, dtypes)
    flags = [place for place, dtype in enumerate(dtypes) if dtype.__name__.startswith("Bool")]
    if not is_frame and array.ndim != 1:
        names, flags = None, []
    return Contents(array, apart, flags, names, index, library if is_frame else None)


def _plain_cells(frame: Any, dtypes: list[type]) -> NDArray[Any]:
    holder: type = type(frame)
    is_one_block = len(set(dtypes)) == 1 and issubclass(dtypes[0], np.dtype)
    if _library_of(holder) == "pandas" and not is_one_block:
        return np.asarray(frame.to_numpy(np.float64, na_value=np.nan))  # Or pd.NA would stay.
    return np.asarray(frame.to_numpy() if _has(holder, "to_numpy") else frame)


def _by_column(
    values: Any, dtypes: list[type] | None
) -> tuple[NDArray[Any], dict[int, Series], list[type]]:
    import narwhals.stable.v2 as nw

    table = nw.from_native(_as_narwhals_takes(values), allow_series=True, pass_through=True)
    if isinstance(table, nw.Series):
        if isinstance(table.dtype, nw.Array) and table.dtype.inner.is_numeric():
            return table.to_numpy(), {}, []
        return np.zeros(len(table)), {0: _series(table)}, [type(table.dtype)]
    if not isinstance(table, nw.DataFrame):
        return np.asarray(values), {}, []
    dtypes = dtypes or list(map(type, table.schema.dtypes()))
    plain = [place for place, dtype in enumerate(dtypes) if _is_plain(dtype)]
    array = np.zeros(table.shape, order="F")
    if plain:
        array[:, plain] = _plain_cells(table[:, plain].to_native(), dtypes)
    others = sorted({*range(len(dtypes))} - {*plain})
    return array, {place: _series(table[:, place]) for place in others}, dtypes


def _as_narwhals_takes(values: Any) -> Any:
    """It reads neither indexes, bare arrays and batches, nor frames with repeated names."""
    holder: type = type(values)
    library, is_frame = _library_of(holder), _has(holder, "columns")
    if library == "pandas":
        series = sys.modules["pandas"].Series
        return values.set_axis(range(values.shape[1]), axis=1) if is_frame else series(values)
    if library == "pyarrow":
        arrow = sys.modules["pyarrow"]
        if is_frame:
            return arrow.table(values.columns, list(map(str, range(values.num_columns))))
        return arrow.chunked_array([values]) if isinstance(values, arrow.Array) else values
    return values


def _series(column: Any) -> Series:
    import narwhals.stable.v2 as nw

    dtype, native = column.dtype, column.to_native()
    is_category = isinstance(dtype, nw.Categorical | nw.Enum)
    order = dtype.categories if isinstance(dtype, nw.Enum) else ()
    if dtype.is_nested():  # Polars would give a struct's dates as numbers.
        return Series(np.fromiter(column.to_list(), object))
    if dtype in (nw.Int128, nw.UInt128):
        column = column.cast(nw.Float64)
    if not is_category:
        return Series(column.to_numpy(), zone=getattr(dtype, "time_zone", None))
    if column.implementation.is_pyarrow():  # Its own conversion gives a null another level's value.
        parts = [np.empty(0, object)]
        for chunk in native.chunks:
            order = chunk.dictionary.to_pylist()
            codes = chunk.indices.cast("int64").fill_null(-1).to_numpy()
            parts.append(np.fromiter([*order, None], object)[codes])
        return Series(np.concatenate(parts), True, order if native.type.ordered else ())
    present = ~column.is_null().to_numpy()
    if present.all():
        return Series(column.to_numpy(), True, order)
    cells = np.full(len(column), None)  # Beside NaN, long codes would lose their last digits.
    cells[present] = as_objects(column.drop_nulls().to_numpy())
    return Series(cells, True, order)
