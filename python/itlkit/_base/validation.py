"""Checks arrays of plain numbers, and the arguments that are single settings."""

import math
import numbers
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .cells import FloatArray as FloatArray
from .cells import as_float
from .containers import as_array, column_names

METHODS = ("auto", "exact", "fast")
# Beyond this, OpenMP runtimes abort the process when they cannot start a thread.
_MOST_THREADS = 1024
_FLOAT64 = np.dtype(np.float64)  # Comparing with the type would make this anew each time.


def as_floats(values: ArrayLike, name: str) -> FloatArray:
    """Return aligned float64 values of any shape, with NaN for each missing cell.

    The result may share memory with `values`, so never write to it.
    """
    if type(values) is np.ndarray and values.dtype == _FLOAT64 and values.flags.aligned:
        return values
    if type(values) is float:
        return np.array(values)
    array = as_array(values, name)
    if array.dtype == object:
        return _objects_as_floats(array, name, values)
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} must hold real numbers")
    if array.dtype.kind not in "biuf":
        found = "strings" if array.dtype.kind in "SUT" else f"dtype {array.dtype}"
        raise TypeError(f"{name} must hold real numbers; got {found}")
    if array.itemsize > 8:
        with np.errstate(over="ignore"):  # What overflows is reported as infinite later.
            return array.astype(np.float64)
    return array.astype(np.float64, copy=not array.flags.aligned)


def _objects_as_floats(array: NDArray[Any], name: str, source: object) -> FloatArray:
    cells = [as_float(cell) for cell in array.flat]
    if None in cells:
        index = np.unravel_index(cells.index(None), array.shape)
        raise TypeError(
            f"{name} must hold real numbers; got {type(array[index]).__name__} {array[index]!r}"
            f"{_place(index, source)} (each argument must be free of strings and of anything else "
            "that is not a number)"
        )
    return np.array(cells, dtype=np.float64).reshape(array.shape)


def _place(index: tuple[Any, ...], source: object) -> str:
    row = f" in row {index[0]}" if index else ""
    return f"{row}, {column_label(source, int(index[1]))}" if len(index) == 2 else row


def finite_rows(array: FloatArray) -> NDArray[np.bool_]:
    """Say for each row whether all of its cells are finite."""
    return np.asarray(np.isfinite(array).all(axis=tuple(range(1, array.ndim))))


def check_finite(array: FloatArray, name: str, source: object = None, remedy: str = "") -> None:
    """Raise an error that gives the first missing or infinite cell, by `source`'s column names."""
    if np.count_nonzero(np.isfinite(array)) == array.size:
        return
    rows = np.atleast_1d(array)
    index = np.unravel_index(np.argmin(np.isfinite(rows)), rows.shape)
    found = "a missing value (NaN)" if np.isnan(rows[index]) else "infinity"
    raise ValueError(f"{name} must be finite; got {found}{_place(index, source)}{remedy}")


def as_samples(
    values: ArrayLike, name: str, *, min_rows: int = 1, finite: bool = True
) -> FloatArray:
    """Return float64 samples of shape (n,) or (n, d), with any strides."""
    array = as_floats(values, name)
    check_shape(array.shape, name, min_rows)
    if finite:
        check_finite(array, name, values)
    return array


def check_shape(shape: tuple[int, ...], name: str, min_rows: int = 1) -> None:
    """Refuse what is neither a column nor a table, in words that scikit-learn's checks know."""
    if len(shape) not in (1, 2):
        raise ValueError(
            f"{name} must have shape (n,) or (n, d); got {len(shape)} dimensions, shape {shape}"
        )
    if (rows := shape[0]) < min_rows:
        found = {0: "no rows (0 samples)", 1: "only one row (1 sample)"}.get(rows, f"{rows} rows")
        raise ValueError(f"{name} needs at least {min_rows} row(s); got {found}")
    if shape[1:] == (0,):
        raise ValueError(
            f"{name} needs at least one column; got 0 feature(s) (shape={shape}) while a minimum "
            "of 1 is required."
        )


def check_table_shape(shape: tuple[int, ...]) -> None:
    """Refuse an X that is no table, or an empty one, in scikit-learn's words."""
    if len(shape) != 2:
        raise ValueError(
            f"X must have shape (n, d); got {shape}. Reshape your data with "
            "X.reshape(-1, 1) if it is one column, or X.reshape(1, -1) if it is one row"
        )
    if 0 in shape:
        found = "0 feature(s)" if shape[0] else "0 sample(s)"
        raise ValueError(f"X has {found} (shape={shape}) while a minimum of 1 is required.")


def as_matrix(samples: FloatArray) -> FloatArray:
    """View samples of shape (n,) as one column."""
    return samples if samples.ndim == 2 else samples[:, None]


def column_label(source: object, column: int) -> str:
    """Name a column for a message, by a frame or a tuple of names, or else by its number."""
    names = source if isinstance(source, tuple) else column_names(source)
    return f"column {column}" if names is None else f"column {names[column]!r}"


def as_weights(values: ArrayLike, rows: int, name: str = "weights") -> FloatArray:
    """Return one non-negative weight per row, not all of them zero. A number serves every row."""
    weights = as_floats(values, name)
    if weights.ndim == 0:
        weights = np.full(rows, weights)
    if weights.shape != (rows,):
        raise ValueError(f"{name} must have shape ({rows},), one per row; got {weights.shape}")
    check_finite(weights, name)
    check_not_negative(weights, name)
    if not weights.any():
        raise ValueError(f"{name} must not be all zero: every row has zero weight")
    return weights


def check_not_negative(array: FloatArray, name: str, source: object = None) -> None:
    """Raise an error that gives the first negative cell."""
    if array.size and array.min() < 0:
        cell = tuple(np.argwhere(array < 0)[0])
        raise ValueError(f"{name} must not be negative; got {array[cell]}{_place(cell, source)}")


def as_bandwidth(value: ArrayLike, columns: int, name: str = "bandwidth") -> FloatArray:
    """Return a width of shape (), (d,) or (d, d): positive values, or a matrix of full rank."""
    if type(value) is float and 1e-300 <= value <= 1e300:
        return np.array(value)
    width = as_floats(value, name)
    if width.shape not in ((), (columns,), (columns, columns)):
        raise ValueError(
            f"{name} must be a number, or have shape ({columns},) or ({columns}, {columns}) "
            f"to match the data's columns; got shape {width.shape}"
        )
    if width.ndim == 2:
        check_finite(width, name)
        row_scales = np.abs(width).max(axis=1, keepdims=True)
        if row_scales.min() < 1e-300 or np.linalg.matrix_rank(width / row_scales) < columns:
            raise ValueError(f"{name} must be a matrix of full rank; got a singular one")
    elif not all(1e-300 <= entry <= 1e300 for entry in width.ravel().tolist()):
        raise ValueError(f"{name} must be positive and finite (1e-300 to 1e300); got {value!r}")
    return width


def as_number(
    value: object, name: str, low: float = 0.0, high: float = math.inf, *, allow_low: bool = False
) -> float:
    """Return a finite float in (low, high], or in [low, high] with `allow_low`."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    real = isinstance(value, float | numbers.Real) and not isinstance(value, bool)
    if not real or (number := as_float(value)) is None:
        raise TypeError(f"{name} must be a real number; got {value!r}")
    if not (math.isfinite(number) and (low < number <= high or (allow_low and number == low))):
        interval = f"{'[' if allow_low else '('}{low:g}, {high:g}{']' if high < math.inf else ')'}"
        raise ValueError(f"{name} must be a finite number in {interval}; got {value!r}")
    return number


def as_single_width(value: object, name: str = "bandwidth") -> float:
    """Return one kernel width, within the range that `as_bandwidth` allows."""
    return as_number(value, name, 1e-300, 1e300, allow_low=True)


def as_count(value: object, name: str, low: int = 1, high: int = 2**62) -> int:
    """Return an integer in [low, high]."""
    if not isinstance(value, int | np.integer) or isinstance(value, bool):
        raise TypeError(f"{name} must be an integer; got {value!r}")
    if not low <= value <= high:
        limit = f"at least {low}" if value < low else f"at most {high}"
        raise ValueError(f"{name} must be {limit}; got {value}")
    return int(value)


def as_flag(value: object, name: str) -> bool:
    """Return a bool, refusing values such as "False" that are merely truthy."""
    if type(value) is not bool and not isinstance(value, np.bool_):
        raise TypeError(f"{name} must be True or False; got {value!r}")
    return bool(value)


def as_choice(value: object, name: str, choices: Collection[str]) -> str:
    """Return one of the named variants."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}")
    return value


def omits(nan_policy: object) -> bool:
    """Say whether `nan_policy` is "omit"."""
    return as_choice(nan_policy, "nan_policy", ("raise", "omit")) == "omit"


def says_auto(value: object) -> bool:
    """Say whether a setting is "auto". It may be an array, which `==` compares by cell."""
    return isinstance(value, str) and value == "auto"


def is_auto(value: object, name: str = "bandwidth") -> bool:
    """Say whether a setting is "auto", and refuse any other string."""
    if isinstance(value, str) and value != "auto":
        raise ValueError(f"{name} must be 'auto' or a number; got {value!r}")
    return isinstance(value, str)


def fixed_width(bandwidth: object) -> float | None:
    """Return a single width, or None for "auto"."""
    if is_auto(bandwidth):
        return None
    return as_single_width(bandwidth)


def as_threads(n_threads: object) -> int:
    """Return the core's thread count, in which 0 follows OpenMP's setting."""
    return 0 if n_threads is None else as_count(n_threads, "n_threads", high=_MOST_THREADS)
