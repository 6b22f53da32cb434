"""The description of a table's columns, by which later rows are read and results are labelled."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .cells import FloatArray, as_objects, from_days, in_days
from .containers import Series, as_frame
from .validation import column_label

UNSEEN = -1  # The code of a level that is not among the known ones.
# Ascending: float64, or objects with any numbers before the strings. Ordered text keeps its order.
Levels = NDArray[Any]


class Columns(NamedTuple):
    """Plain values only, so that `_asdict()` can be pickled. The mappings go by position."""

    width: int
    names: tuple[Any, ...] | None = None
    levels: Mapping[int, Levels] = {}  # The discrete columns, whose values are codes.
    times: Mapping[int, tuple[str, Any]] = {}  # NumPy's dtype and the time zone. Values are days.
    flags: Sequence[int] = ()  # The columns that came as booleans,
    categories: Sequence[int] = ()  # and as categories.
    library: str | None = None  # Whose frame it was.

    @property
    def discrete(self) -> NDArray[np.bool_]:
        marked = np.zeros(self.width, bool)
        for column in self.levels:
            marked[column] = True
        return marked

    @property
    def level_counts(self) -> list[int]:
        """0 for a column of numbers."""
        return [len(self.levels.get(column, ())) for column in range(self.width)]

    def label(self, column: int) -> str:
        """Name a column for a message."""
        return column_label(self.names, column)

    def kind(self, column: int) -> str:
        """Return "numbers", "text", "dates" or "durations", whether discrete or not."""
        if column in self.times:
            return "dates" if self.times[column][0].startswith("date") else "durations"
        is_text = column in self.levels and self.levels[column].dtype == object
        return "text" if is_text else "numbers"

    def take(self, places: Sequence[int]) -> "Columns":
        """Describe these columns, in this order."""
        return Columns(
            len(places),
            self.names and tuple(self.names[old] for old in places),
            {new: self.levels[old] for new, old in enumerate(places) if old in self.levels},
            {new: self.times[old] for new, old in enumerate(places) if old in self.times},
            [new for new, old in enumerate(places) if old in self.flags],
            [new for new, old in enumerate(places) if old in self.categories],
            self.library,
        )

    def mask(self, chosen: object, name: str) -> NDArray[np.bool_]:
        """Return a flag per column from one flag for all, a mask, or names or positions."""
        if isinstance(chosen, bool):
            return np.full(self.width, chosen)
        entries = np.array(chosen, dtype=object)
        is_flag = [isinstance(entry, bool | np.bool_) for entry in entries.flat]
        if entries.ndim > 1 or (
            any(is_flag) and (not all(is_flag) or entries.shape not in ((), (self.width,)))
        ):
            raise ValueError(
                f"{name} must be True, False, one per column ({self.width}), or a list of "
                f"columns; got {chosen!r}"
            )
        if any(is_flag):
            return np.full(self.width, self._by_name(chosen, name), dtype=bool)
        mask, names = np.zeros(self.width, dtype=bool), self.names or ()
        for entry in entries.flat:
            is_place = isinstance(entry, int | np.integer) and -self.width <= entry < self.width
            if entry is not None and entry in names:
                mask |= [own == entry for own in names]
            elif is_place and entries.ndim:
                mask[entry] = True
            else:
                raise ValueError(
                    f"{name} must be flags, or name columns of the data; got {entry!r}"
                )
        return mask

    def places_in(self, names: Sequence[Any] | None, name: str) -> list[int] | None:
        """Return where each of these columns stands among `names`, or None to pair by position.

        That is for a side without names. Numbers count as names only if both sides have the same.
        """
        ours = self.names
        if ours is None or names is None or ours == tuple(names):
            return None
        places = {own: place for place, own in enumerate(names)}
        if len(places) == len(names) == len(ours) and places.keys() == set(ours):
            return [places[own] for own in ours]
        if not all(any(isinstance(own, str) for own in side) for side in (ours, names)):
            return None
        raise ValueError(
            f"{name} must have the columns {list(ours)}, in any order; got {list(names)}. "
            "Rename them, or pass an array to pair them by position"
        )

    def widths(self, value: Any, name: str = "bandwidth") -> Any:
        """Put a setting's lengths in the columns' order, by any names, and durations in days."""
        if isinstance(value, dict):
            names = self.names or range(self.width)
            if value.keys() != {*names}:
                raise ValueError(f"{name} must name the columns {list(names)}; got {list(value)}")
            value = [value[own] for own in names]
        value = self._by_name(value, name) if self.names else value
        return in_days(value) if self.times else value

    def _by_name(self, value: Any, name: str) -> Any:
        """Order the entries of pandas' series, or the rows and columns of its square frame."""
        for axis, labels in enumerate(getattr(value, "axes", ()) if self.names else ()):
            if places := self.places_in(list(labels), name):
                value = value.take(places, axis=axis)
        return value

    def cells(self, column: int, values: FloatArray) -> NDArray[Any]:
        """Turn one column's codes and days back into levels, dates and durations."""
        if column in self.levels:
            values = self.levels[column][values.astype(np.intp)]
        return from_days(values, self.times[column][0]) if column in self.times else values

    def as_array(self, values: FloatArray) -> NDArray[Any]:
        """Turn rows back into cells: objects, if there is text or the columns differ in type."""
        if not (self.levels or self.times):
            return values
        parts = [self.cells(column, cells) for column, cells in enumerate(values.T)]
        is_mixed = len({part.dtype for part in parts}) > 1
        return np.column_stack(list(map(as_objects, parts)) if is_mixed else parts)

    def as_given(self, values: FloatArray) -> Any:
        """Turn rows back into a frame like the one described, or else as `as_array` does."""
        if self.library is None or self.names is None:
            return self.as_array(values)
        columns = []
        for column, codes in enumerate(values.T):
            cells = self.cells(column, codes)
            if column in self.levels and self.kind(column) == "numbers":
                cells = cells.astype(self._level_dtype(column))
            zone = self.times.get(column, (None, None))[1]
            columns.append(Series(cells, column in self.categories, zone=zone))
        return as_frame(self.library, self.names, columns)

    def _level_dtype(self, column: int) -> type:
        levels = self.levels[column]
        is_whole = (levels == np.rint(levels)).all() and np.abs(levels).max(initial=0) < 2**53
        return bool if column in self.flags else np.int64 if is_whole else np.float64

    def level_names(self, column: int) -> list[str]:
        """Spell out a discrete column's levels."""
        return self.spelled(column, np.arange(len(self.levels[column]), dtype=np.float64))

    def spelled(self, column: int, values: FloatArray) -> list[str]:
        """Spell out a column's values. Dates are in UTC."""
        cells, kind = self.cells(column, values), self.kind(column)
        if kind == "dates":
            return list(np.datetime_as_string(cells, "auto").tolist())
        if kind == "durations":
            return list(map(str, cells.astype("timedelta64[us]").tolist()))
        if column in self.flags:
            cells = cells.astype(bool)
        return [f"{cell:.15g}" if type(cell) is float else str(cell) for cell in cells.tolist()]

    def with_indicators(self, values: FloatArray, *, drop_first: bool = False) -> FloatArray:
        """Put a column of 0 and 1 for each level in the place of each discrete column.

        An unseen level has 0 in all of them, and a missing one NaN.
        """
        if not self.levels:
            return values
        sources, codes = self.indicators(drop_first=drop_first)
        expanded = values[:, sources]
        for place in np.flatnonzero(codes != UNSEEN).tolist():
            cells = expanded[:, place]
            np.copyto(cells, cells == codes[place], where=~np.isnan(cells))
        return expanded

    def indicators(self, *, drop_first: bool = False) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Return the source of each column of `with_indicators`, and its level's code or UNSEEN."""
        pairs = [
            (column, code)
            for column, count in enumerate(self.level_counts)
            for code in (range(drop_first, count) if column in self.levels else [UNSEEN])
        ]
        sources, codes = np.array(pairs, np.intp).reshape(-1, 2).T
        return sources, codes

    def indicator_names(self, *, drop_first: bool = False) -> list[str]:
        """Name the columns of `with_indicators`, as "age" or "town=Leeds"; "x0" if unnamed."""
        names = self.names or [f"x{column}" for column in range(self.width)]
        words = {column: self.level_names(column) for column in self.levels}
        return [
            str(names[column]) if code == UNSEEN else f"{names[column]}={words[column][code]}"
            for column, code in zip(*self.indicators(drop_first=drop_first), strict=True)
        ]


def beside(*parts: Columns) -> Columns:
    """Describe several tables' columns side by side, for a setting that speaks of them all."""
    width, names, times = 0, {}, {}
    for part in parts:
        if part.names or part.times:
            names.update(dict(enumerate(part.names or (), width)))
            times.update({width + column: time for column, time in part.times.items()})
        width += part.width
    return Columns(width, tuple(map(names.get, range(width))) if names else None, {}, times)
