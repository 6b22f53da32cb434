"""Reads tables that mix numbers with unordered levels: flags, categories and strings."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .containers import as_array, column_names, level_columns
from .validation import (
    FloatArray,
    as_floats,
    as_matrix,
    as_samples,
    column_label,
    is_missing,
    says_auto,
)

UNSEEN = -1  # The code of a level that is not among the known ones.
Levels = NDArray[Any]  # Ascending: float64, or objects with any numbers before the strings.
_FIRST_ROWS = 32  # Most columns of numbers show a third value among these.


class Table(NamedTuple):
    """A discrete column holds positions in its levels. A missing cell is NaN."""

    values: FloatArray  # (n, d). It may share memory with the input, so never write to it.
    levels: tuple[Levels | None, ...]  # None for a column of numbers.
    is_vector: bool  # Whether the input had shape (n,).

    @property
    def discrete(self) -> NDArray[np.bool_]:
        return np.array([levels is not None for levels in self.levels])


def read_table(X: Any, name: str, discrete: object = "auto", *, min_rows: int = 1) -> Table:
    """Read a table. `discrete` is "auto", or as for `as_column_mask`. Strings are always levels.

    "auto" adds the categories, and the columns with at most two values.
    """
    numbers, words = _split(X, name, min_rows)
    values = as_matrix(numbers)
    if says_auto(discrete):
        marked = _has_two_values(values)
        marked[level_columns(X)] = True
    else:
        marked = as_column_mask(discrete, "discrete", X, values.shape[1])
    marked[list(words)] = True
    levels: list[Levels | None] = [None] * len(marked)
    for column in np.flatnonzero(marked).tolist():
        if column in words:
            present = set(words[column]) - {None}
            levels[column] = np.array(sorted(present, key=_numbers_first), dtype=object)
        else:
            levels[column] = np.unique(values[np.isfinite(values[:, column]), column])
    return Table(_encoded(values, words, levels), tuple(levels), numbers.ndim == 1)


def read_like(X: Any, name: str, levels: Sequence[Levels | None]) -> FloatArray:
    """Read further rows of a table as a matrix. With other columns, it comes back uncoded."""
    numbers, words = _split(X, name, 0)
    values = as_matrix(numbers)
    if values.shape[1] != len(levels):
        return values
    for column in words:
        if levels[column] is None:
            raise TypeError(f"{name} must hold numbers in {column_label(X, column)}; got strings")
    return _encoded(values, words, levels)


def decoded(values: FloatArray, levels: Sequence[Levels | None]) -> NDArray[Any]:
    """Put the levels in place of their codes. The result holds objects if any level is a string."""
    worded = any(known is not None and known.dtype == object for known in levels)
    cells = values.astype(object if worded else np.float64)
    for column, known in enumerate(levels):
        if known is not None:
            cells[:, column] = known[values[:, column].astype(np.intp)]
    return cells


def as_column_mask(chosen: object, name: str, X: object, columns: int) -> NDArray[np.bool_]:
    """Return a flag per column from one flag for all, a mask, or columns' names or positions."""
    if isinstance(chosen, bool):
        return np.full(columns, chosen)
    entries = np.array(chosen, dtype=object)
    is_flag = [isinstance(entry, bool | np.bool_) for entry in entries.flat]
    if entries.ndim > 1 or (
        any(is_flag) and (not all(is_flag) or entries.shape not in ((), (columns,)))
    ):
        raise ValueError(
            f"{name} must be True, False, one per column ({columns}), or a list of columns; "
            f"got {chosen!r}"
        )
    if any(is_flag):
        return np.full(columns, entries, dtype=bool)
    names = column_names(X) or [getattr(X, "name", None)][: columns == 1]
    mask = np.zeros(columns, dtype=bool)
    for entry in entries.flat:
        if entry is not None and entry in names:
            mask[names.index(entry)] = True
        elif isinstance(entry, int | np.integer) and entries.ndim and -columns <= entry < columns:
            mask[entry] = True
        else:
            raise ValueError(f"{name} must be flags, or name columns of the data; got {entry!r}")
    return mask


def _split(X: Any, name: str, min_rows: int) -> tuple[FloatArray, dict[int, list[Any]]]:
    """Return the numbers, and apart from them the cells of each column that holds a string."""
    cells = as_array(X, name)
    if cells.dtype.kind in "SU" and isinstance(X, list | tuple):
        cells = np.array(X, dtype=object)  # NumPy has turned the numbers into strings too.
    words = {}
    if cells.ndim in (1, 2) and cells.size:
        categories = _worded_categories(X, as_matrix(cells))
        if categories or cells.dtype.kind in "OSUT":
            cells = cells.astype(object)
        for column, entries in enumerate(as_matrix(cells).T if cells.dtype == object else ()):
            entries[:] = categories.get(column, entries)
            if any(issubclass(kind, str | bytes) for kind in set(map(type, entries))):
                words[column] = _as_words(entries.tolist(), name)
                entries[:] = 0.0
    numbers = as_floats(cells, name, source=X)
    return as_samples(numbers, name, min_rows=min_rows, finite=False), words


def _worded_categories(X: Any, cells: NDArray[Any]) -> dict[int, list[Any]]:
    """Spell out the levels that float64 cannot hold, such as intervals and very long codes."""

    def is_kept(entry: Any) -> bool:
        is_exact = isinstance(entry, Real | np.bool_) and not abs(float(entry)) >= 2**53
        return is_exact or isinstance(entry, str | bytes) or is_missing(entry)

    found = {}
    for column in level_columns(X):
        if not all(map(is_kept, set(cells[:, column].tolist()))):
            from .frames import level_cells

            entries = level_cells(X, column).tolist()
            found[column] = [entry if is_kept(entry) else str(entry) for entry in entries]
    return found


def _as_words(entries: list[Any], name: str) -> list[Any]:
    """Return strings and floats, with None for a missing cell."""

    def word(entry: Any) -> Any:
        if isinstance(entry, bytes):
            return entry.decode(errors="surrogateescape")
        if is_missing(entry):
            return None
        return str(entry) if isinstance(entry, str) else float(as_floats([entry], name)[0])

    return [entry if type(entry) is str else word(entry) for entry in entries]


def _numbers_first(level: float | str) -> tuple[bool, float | str]:
    return isinstance(level, str), level


def _has_two_values(values: FloatArray) -> NDArray[np.bool_]:
    def test(part: FloatArray) -> NDArray[np.bool_]:
        low = np.fmin.reduce(part, initial=np.inf)
        high = np.fmax.reduce(part, initial=-np.inf)
        return np.asarray(~((part > low) & (part < high)).any(axis=0))

    marked = test(values[:_FIRST_ROWS])
    if marked.any():
        marked[marked] = test(values[:, marked])
    return marked


def _encoded(
    values: FloatArray, words: dict[int, list[Any]], levels: Sequence[Levels | None]
) -> FloatArray:
    if all(known is None for known in levels):
        return values
    coded = np.array(values, order="F")
    for column, known in enumerate(levels):
        if known is None:
            continue
        cells = coded[:, column]
        if column in words or known.dtype == object:
            codes = {level: code for code, level in enumerate(known.tolist())} | {None: math.nan}
            entries = words[column] if column in words else _as_words(cells.tolist(), "X")
            cells[:] = [codes.get(entry, UNSEEN) for entry in entries]
        elif len(known):
            places = np.minimum(np.searchsorted(known, cells), len(known) - 1)
            np.copyto(
                cells, np.where(known[places] == cells, places, UNSEEN), where=np.isfinite(cells)
            )
    return coded
