"""Takes the cells out of whatever holds them, and loses no missing one on the way."""

import sys
from collections import deque
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .cells import is_plain, with_nan


def as_array(values: Any, name: str) -> NDArray[Any]:
    """Return a plain array of any dtype, with NaN for each masked or null cell."""
    holder: type = type(values)
    if holder is np.ndarray:
        return np.asarray(values)
    if isinstance(values, (list, tuple, deque)):
        return _from_rows(values, name)
    if _has(holder, "toarray"):
        raise TypeError(f"{name} must be dense; got a sparse matrix. Convert it with .toarray()")
    if is_lazy(values):
        return as_array(values.compute(), name)
    if isinstance(values, np.ma.MaskedArray):
        return with_nan(np.asarray(values), np.ma.getmaskarray(values))
    if _is_tabular(holder):
        return _from_table(values, holder, name)
    return np.asarray(values)


def is_lazy(values: object) -> bool:
    """Say whether Dask has yet to compute it. An xarray has Dask's methods even in memory."""
    holder: type = type(values)
    loaded = _has(holder, "__dask_graph__") and "dask" in sys.modules
    return loaded and sys.modules["dask"].is_dask_collection(values)


def column_names(values: object) -> list[Any] | None:
    """Return the names of a frame's columns, or None for anything else."""
    if not _is_tabular(type(values)):
        return None
    from . import frames

    return frames.column_names(values)


def level_columns(values: Any) -> list[int]:
    """Return the positions of the columns whose type is that of categories or strings."""
    if not _is_tabular(type(values)) or _is_all_plain(values, type(values)):
        return []
    from . import frames

    return frames.level_columns(values)


@lru_cache
def _has(holder: type, *attributes: str) -> bool:
    """Ask the type, once: a frame would search its columns, and Polars is slow to say no."""
    return all(hasattr(holder, attribute) for attribute in attributes)


def _is_tabular(holder: type) -> bool:
    """Say whether it may be a frame or a series, without loading Narwhals."""
    return _has(holder, "columns") or _has(holder, "to_numpy")


def _hides_cells(holder: type) -> bool:
    lazy = _has(holder, "__dask_graph__")
    return lazy or issubclass(holder, np.ma.MaskedArray) or _is_tabular(holder)


def _from_rows(rows: Any, name: str) -> NDArray[Any]:
    if any(map(_hides_cells, set(map(type, rows)))):
        rows = [as_array(row, name) for row in rows]
    try:
        return np.asarray(rows)
    except ValueError as error:
        raise ValueError(f"{name} must be a rectangular array of numbers: {error}") from None


def _is_all_plain(values: Any, holder: type) -> bool:
    if _has(holder, "dtype"):
        return is_plain(values.dtype.__class__)
    lists_dtypes = _has(holder, "columns", "dtypes", "to_numpy")
    return lists_dtypes and all(map(is_plain, set(map(type, values.dtypes))))


def _from_table(values: Any, holder: type, name: str) -> NDArray[Any]:
    if _is_all_plain(values, holder):
        return np.asarray(values if _has(holder, "dtype") else values.to_numpy())
    from . import frames

    return frames.read(values, name)
