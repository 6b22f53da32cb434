"""Reads users' tables, in one direction: container, cells, numbers, codes.

`read_table` finds out what the columns are. `read_like` reads more rows of known columns.
"""

import math
import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .cells import FloatArray, as_float, as_times, in_common_unit, is_missing, kind_of, to_days
from .columns import UNSEEN, Columns, Levels
from .containers import Series, unpack
from .convergence import warn
from .validation import (
    as_floats,
    as_matrix,
    check_finite,
    check_shape,
    column_label,
    finite_rows,
    omits,
    says_auto,
)

_TIMES = {"date", "duration"}
_FIRST_ROWS = 32
_NUMERAL = re.compile(r"\s*[+-]?(\d[\d,]*\.?\d*|\.\d+)([eE][+-]?\d+)?\s*")
_MOST_NUMERALS = 0.9  # Of a text column's cells, or of its distinct values.
_MOST_DROPPED = 0.1  # Of the rows, without a warning.

_plain_columns = lru_cache(Columns)


class Table(NamedTuple):
    """Numbers as they are, times in days, levels as codes, and NaN for each missing cell."""

    values: FloatArray  # (n, d). It may share memory with the input, so never write to it.
    columns: Columns
    name: str  # The argument's.
    is_vector: bool = False  # Whether the input had shape (n,).
    row_labels: Any = None  # pandas' index.

    @property
    def shaped(self) -> FloatArray:
        """The values, of shape (n,) if the input was."""
        return self.values[:, 0] if self.is_vector else self.values

    def rows(self, chosen: Any) -> "Table":
        return self._replace(values=self.values[chosen], row_labels=None)


def read_table(
    X: Any, name: str, discrete: object = "auto", nan_policy: str = "raise", *, min_rows: int = 1
) -> Table:
    """Read a table that may have levels."""
    return with_levels(with_policy(read_cells(X, name, min_rows), nan_policy), discrete)


def read_numbers(X: Any, name: str, nan_policy: str | None, *, min_rows: int = 1) -> Table:
    """Read a table without text. With no policy, the caller looks for gaps."""
    table = read_cells(X, name, min_rows)
    for column in table.columns.levels:
        raise TypeError(
            f"{name} must hold real numbers, dates or durations; got strings in "
            f"{table.columns.label(column)}. A Gaussian kernel needs distances: convert the column "
            "if it stands for numbers, or leave it out"
        )
    return table if nan_policy is None else with_policy(table, nan_policy)


def read_like(
    X: Any, name: str, columns: Columns, nan_policy: str | None = "raise", *, min_rows: int = 0
) -> Table:
    """Read more rows of these columns, paired by name if both have names."""
    table = read_cells(X, name, min_rows)
    if table.columns is not columns:  # Plain arrays of one width share their description.
        table = coded_as(paired(table, columns), columns)
    return table if nan_policy is None else with_policy(table, nan_policy)


def read_cells(X: Any, name: str, min_rows: int = 1) -> Table:
    """Turn every cell into a number. So far, only text has levels."""
    if type(X) is np.ndarray and X.dtype.kind in "biuf":
        check_shape(X.shape, name, min_rows)
        is_vector = X.ndim == 1
        values = as_floats(X[:, None] if is_vector else X, name)
        # Table(...) would add a tenth to the time of the smallest calls.
        return tuple.__new__(
            Table, (values, _plain_columns(values.shape[1]), name, is_vector, None)
        )
    if type(X) is Table:
        return X
    array, apart, flags, names, index, library = unpack(X, name)
    if names is None and index is None and not apart and array.dtype.kind in "biuf":
        return read_cells(array, name, min_rows)
    check_shape(array.shape, name, min_rows)
    cells = as_matrix(array)
    if array.dtype.kind in "OSUTmM":
        apart = {column: Series(own) for column, own in enumerate(cells.T)}
        values = np.empty(cells.shape, order="F")
    else:
        values = as_floats(cells, name)
    levels, times = {}, {}
    for column, series in apart.items():
        values[:, column], words, time = _read_column(series, name, column_label(names, column))
        if words is not None:
            levels[column] = words
        if time is not None:
            times[column] = time
    categories = [column for column, series in apart.items() if series.is_category]
    columns = Columns(cells.shape[1], names, levels, times, flags, categories, library)
    return Table(values, columns, name, array.ndim == 1, index)


def _read_column(
    series: Series, name: str, label: str
) -> tuple[FloatArray, Levels | None, tuple[str, Any] | None]:
    """Return its values, its levels if it is text, and its dtype and zone if it is times."""
    cells = series.cells
    if cells.dtype.kind in "mM":
        return to_days(cells), None, (in_common_unit(cells[:0]).dtype.name, series.zone)
    if cells.dtype.kind not in "OSUT" and not (series.is_category and _is_long(cells)):
        return as_floats(cells, f"{label} of {name}"), None, None

    entries = cells.tolist()
    if (kinds := _kinds(entries)) & _TIMES:  # NaN and NaT have kinds of their own.
        entries = [None if is_missing(cell) else cell for cell in entries]
        kinds = _kinds(entries)
    if kinds <= {"number"} and not series.is_category:
        return np.array(list(map(as_float, entries))), None, None
    if kinds <= {"number", "text"} or (series.is_category and not kinds & _TIMES):
        return *_as_codes(entries, series.order), None
    rows = [row for row, cell in enumerate(entries) if cell is not None]
    if kinds in ({"date"}, {"duration"}):
        times, zone = as_times([entries[row] for row in rows], kinds.pop())
        values = np.full(len(entries), np.nan)
        values[rows], _, time = _read_column(Series(times, zone=zone), name, label)
        return values, None, time
    odd = {"other"} if "other" in kinds else kinds - _kinds([entries[rows[0]]])
    row = next(row for row in rows if _kinds([entries[row]]) & odd)
    raise TypeError(
        f"{name} cannot be read at {type(entries[row]).__name__} {entries[row]!r} in row {row}, "
        f"{label}: each column of the argument must be all strings, all dates, all durations or "
        "all real numbers. Convert it, or leave it out"
    )


def _kinds(entries: list[Any]) -> set[str]:
    return set(map(kind_of, set(map(type, entries)))) - {"missing"}


def _is_long(codes: NDArray[Any]) -> bool:
    return codes.dtype.kind in "iu" and bool((np.abs(codes) >= 2**53).any())


def _as_codes(entries: list[Any], order: Sequence[Any]) -> tuple[FloatArray, Levels | None]:
    """Return codes and levels, or the numbers themselves if a category has nothing else."""
    level_of = {entry: _as_level(entry) for entry in set(entries)}
    present = set(level_of.values()) - {None}
    levels = None
    if any(isinstance(level, str) for level in present):
        declared = {_as_level(level): place for place, level in enumerate(order)}
        ordered = sorted(present, key=lambda own: (declared.get(own, -1), _numbers_first(own)))
        codes = {level: code for code, level in enumerate(ordered)}
        level_of = {entry: codes.get(level) for entry, level in level_of.items()}
        levels = np.array(ordered, dtype=object)
    return np.array(list(map(level_of.__getitem__, entries)), dtype=np.float64), levels


def _as_level(cell: Any) -> Any:
    """Return None, a float, or text for what float64 cannot hold, such as intervals."""
    if type(cell) is str:
        return cell
    if isinstance(cell, bytes):
        return cell.decode(errors="surrogateescape")
    if (number := as_float(cell)) is None or (isinstance(cell, int) and abs(number) >= 2**53):
        return str(cell)
    return None if math.isnan(number) else number


def with_levels(
    table: Table, discrete: object, *, two_valued: bool = True, used: Any = slice(None)
) -> Table:
    """Give codes to the discrete columns, by the levels that the `used` rows show.

    `discrete` is as for `Columns.mask`. "auto" takes the categories, and with `two_valued` the
    columns of at most two values. Text always counts.
    """
    values, columns = table.values, table.columns
    if says_auto(discrete):
        named = []
        marked = list(columns.categories)
        if two_valued:
            marked += _columns_where(_has_two_values, values[used]).nonzero()[0].tolist()
    else:
        named = marked = np.flatnonzero(columns.mask(discrete, "discrete")).tolist()
    if not (marked or columns.levels):
        return table
    values, levels = np.array(values, order="F"), {}
    for column in sorted({*marked, *columns.levels}):
        cells = values[:, column]
        if column in columns.levels and column not in named and column not in columns.categories:
            _check_not_numerals(table, column)
        known = np.unique(cells[used])
        known = known[np.isfinite(known)]
        cells[:] = _places_in(known, cells)
        is_text = column in columns.levels
        levels[column] = columns.levels[column][known.astype(np.intp)] if is_text else known
    return table._replace(values=values, columns=columns._replace(levels=levels))


def _has_two_values(values: FloatArray) -> NDArray[np.bool_]:
    low = np.fmin.reduce(values, initial=np.inf)
    high = np.fmax.reduce(values, initial=-np.inf)
    return np.asarray(~((values > low) & (values < high)).any(axis=0))


def _columns_where(
    test: Callable[[FloatArray], NDArray[np.bool_]], values: FloatArray
) -> NDArray[np.bool_]:
    """Test each column, in full only if its first rows pass."""
    marked = test(values[:_FIRST_ROWS])
    if np.count_nonzero(marked):
        marked[marked] = test(values[:, marked])
    return marked


def _check_not_numerals(table: Table, column: int) -> None:
    """As levels, numbers would lose their order, and one "?" among them would go unnoticed."""
    codes, levels = table.values[:, column], table.columns.levels[column]
    numeral = np.array(
        [not isinstance(own, str) or bool(_NUMERAL.fullmatch(own)) for own in levels]
    )
    cells = numeral[codes[~np.isnan(codes)].astype(np.intp)]
    if len(cells) and max(numeral.mean(), cells.mean()) >= _MOST_NUMERALS:
        odd = "" if numeral.all() else f", beside {levels[~numeral][:3].tolist()}"
        raise ValueError(
            f"{table.name} holds numbers as text in {table.columns.label(column)}{odd}. Convert it "
            "to numbers, with NaN for missing cells. If they are levels, name it in discrete or "
            "make it a category"
        )


def paired(table: Table, columns: Columns) -> Table:
    """Put a table's columns in the order of these. A series pairs with any single column."""
    is_series = table.is_vector or (columns.width == 1 and columns.library is None)
    places = None if is_series else columns.places_in(table.columns.names, table.name)
    if table.columns.width != columns.width:
        raise ValueError(
            f"{table.name} must have {columns.width} column(s); got {table.columns.width}"
        )
    if places is None:
        return table
    return table._replace(values=table.values[:, places], columns=table.columns.take(places))


def check_same_rows(first: Table, *others: Table) -> None:
    """Refuse tables whose rows cannot be paired. That is done by position."""
    for table in others:
        if len(table.values) != len(first.values):
            raise ValueError(
                f"{table.name} must have {len(first.values)} rows, one for each row of "
                f"{first.name}; got {len(table.values)}"
            )


def stacked(first: Table, second: Table) -> Table:
    """Put the rows of two results of `read_cells` in one table, at the lower of two precisions."""
    second = paired(second, first.columns)
    one, other = first.columns, second.columns
    words = {
        column: np.array(
            sorted(
                {*one.levels.get(column, ()), *other.levels.get(column, ())}, key=_numbers_first
            ),
            dtype=object,
        )
        for column in {*one.levels, *other.levels}
    }
    categories = sorted({*one.categories, *other.categories})
    columns = one._replace(names=one.names or other.names, levels=words, categories=categories)
    parts = [coded_as(table, columns).values for table in (first, second)]
    values = np.concatenate(parts)
    coarse = np.logical_xor(*(_columns_where(_is_float32, part) for part in parts))
    if coarse.any():
        values[:, coarse] = _rounded_to(np.float32, values[:, coarse])
    return Table(values, columns, f"{first.name} or {second.name}", first.is_vector)


def _is_float32(values: FloatArray) -> NDArray[np.bool_]:
    return np.asarray((_rounded_to(np.float32, values) == values).all(axis=0))


def _numbers_first(level: float | str) -> tuple[bool, float | str]:
    return isinstance(level, str), level


def coded_as(table: Table, columns: Columns) -> Table:
    """Give the result of `read_cells` the codes of these columns, if it has their kinds."""
    own, values = table.columns, table.values
    if not (own.levels or own.times or columns.levels or columns.times):
        return table
    values = np.array(values, order="F") if columns.levels else values
    for column in sorted({*own.levels, *own.times, *columns.levels, *columns.times}):
        cells, known = values[:, column], columns.levels.get(column)
        if not (present := np.isfinite(cells)).any():
            continue
        _check_same_kind(table, columns, column)
        if known is not None and known.dtype == object:
            distinct, places = np.unique(cells[present], return_inverse=True)
            codes = {level: code for code, level in enumerate(known.tolist())}
            found = [codes.get(level, UNSEEN) for level in own.cells(column, distinct).tolist()]
            cells[present] = np.take(found, places)
        elif known is not None:
            cells[:] = _codes_of_numbers(known, cells)
    return table._replace(values=values, columns=columns)


def _check_same_kind(table: Table, columns: Columns, column: int) -> None:
    """Refuse a column of numbers, text, dates or durations where another of those was."""
    own = table.columns
    found, wanted = own.kind(column), columns.kind(column)
    if (found, wanted) == ("numbers", "text") and set(map(type, columns.levels[column])) != {str}:
        return  # Some levels are numbers.
    if found == wanted == "dates" and own.names:  # NumPy's dates have no zone, and count as UTC.
        found, wanted = (
            f"dates {'without' if side.times[column][1] is None else 'with'} a time zone"
            for side in (own, columns)
        )
    if found != wanted:
        label = (own if own.names else columns).label(column)
        raise TypeError(f"{table.name} must hold {wanted} in {label}; got {found}. Convert it")


def _places_in(known: FloatArray, cells: FloatArray) -> FloatArray:
    """Return each finite cell's place among ascending numbers, or UNSEEN."""
    places = np.searchsorted(known, cells)
    found = np.where(np.append(known, np.nan)[places] == cells, places, UNSEEN)
    return np.where(np.isfinite(cells), found, cells)


def _codes_of_numbers(known: FloatArray, cells: FloatArray) -> FloatArray:
    """A level also matches its copy in lower precision, whichever side holds the copy."""
    codes = _places_in(known, cells)
    for dtype in (np.float32, np.float16):
        if not (unseen := codes == UNSEEN).any():
            break
        rest = cells[unseen]
        found = _places_in(_rounded_to(dtype, known), rest)
        codes[unseen] = np.where(
            found == UNSEEN, _places_in(known, _rounded_to(dtype, rest)), found
        )
    return codes


def _rounded_to(dtype: type, values: FloatArray) -> FloatArray:
    """Round to a lower precision, but never onto a whole number, which may be another code."""
    with np.errstate(over="ignore"):
        rounded = values.astype(dtype).astype(np.float64)
    return np.where(rounded == np.rint(rounded), values, rounded)


def with_policy(table: Table, nan_policy: str) -> Table:
    """Refuse a missing or infinite cell, or under "omit" make each of them NaN."""
    values, omit = table.values, nan_policy != "raise" and omits(nan_policy)
    if np.count_nonzero(np.isfinite(values)) == values.size:
        return table
    if not omit:
        names = table.columns.names
        cells = table.values if names else table.shaped
        check_finite(cells, table.name, names, ". Fill it, or set nan_policy='omit'")
    return table._replace(values=np.where(np.isinf(values), np.nan, values))


def complete_rows(*tables: Table, min_rows: int = 0) -> NDArray[np.bool_] | None:
    """Mark the rows that are complete in all tables, or return None if all are. It may warn."""
    kept = np.logical_and.reduce([finite_rows(table.values) for table in tables])
    if kept.all():
        return None
    if (count := np.count_nonzero(kept)) < min_rows:
        names = " and ".join(table.name for table in tables)
        raise ValueError(f"{names} must have {min_rows} row(s) without a missing cell; got {count}")
    warn_of_dropped(kept, tables)
    return np.asarray(kept)


def warn_of_dropped(kept: NDArray[np.bool_], tables: Sequence[Table]) -> None:
    """Warn if over a tenth of the rows are dropped, and name the column with the most gaps."""
    if (dropped := np.count_nonzero(~kept)) <= _MOST_DROPPED * len(kept):
        return
    counts = [np.isnan(table.values).sum(axis=0) for table in tables]
    worst, gaps = max(zip(tables, counts, strict=True), key=lambda pair: pair[1].max())
    warn(
        f"nan_policy='omit' drops {dropped:,} of {len(kept):,} rows for their missing cells. The "
        f"most, {gaps.max():,}, are in {worst.columns.label(int(gaps.argmax()))} of {worst.name}: "
        "fill it or leave it out to keep more rows"
    )


def without_gaps(*tables: Table, nan_policy: str, min_rows: int = 1) -> Sequence[Table]:
    """Under "omit", drop the rows that have a gap in any of these paired tables."""
    if nan_policy != "omit" or (kept := complete_rows(*tables, min_rows=min_rows)) is None:
        return tables
    return [table.rows(kept) for table in tables]


def on_complete_rows(
    function: Callable[[FloatArray], FloatArray], table: Table, nan_policy: str
) -> FloatArray:
    """Return a result for each row along the first axis, with NaN for a row that has a gap."""
    if nan_policy != "omit" or (kept := complete_rows(table)) is None:
        return function(table.values)
    return for_all_rows(function(table.values[kept]), kept, np.nan)


def for_all_rows(results: NDArray[Any], kept: NDArray[np.bool_] | None, fill: Any) -> NDArray[Any]:
    """Lengthen one result per kept row to one per row."""
    if kept is None:
        return results
    spread = np.full((len(kept), *results.shape[1:]), fill, results.dtype)
    spread[kept] = results
    return spread
