"""The reader's earlier form, for the modules that do not yet use `table`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .columns import Columns
from .columns import Levels as Levels
from .table import coded_as, read_cells, with_levels
from .validation import FloatArray


class Table(NamedTuple):
    values: FloatArray
    levels: tuple[Levels | None, ...]
    is_vector: bool

    @property
    def discrete(self) -> NDArray[np.bool_]:
        return np.array([levels is not None for levels in self.levels])


def _columns(levels: Sequence[Levels | None]) -> Columns:
    return Columns(len(levels), None, {c: own for c, own in enumerate(levels) if own is not None})


def _cells(X: Any, name: str, min_rows: int) -> Any:
    table = read_cells(X, name, min_rows)
    for column in table.columns.times:
        raise TypeError(
            f"{name} must hold real numbers; got times in {table.columns.label(column)}"
        )
    return table


def read_table(X: Any, name: str, discrete: object = "auto", *, min_rows: int = 1) -> Table:
    values, columns, _, is_vector, _ = with_levels(_cells(X, name, min_rows), discrete)
    return Table(values, tuple(map(columns.levels.get, range(columns.width))), is_vector)


def read_like(X: Any, name: str, levels: Sequence[Levels | None]) -> FloatArray:
    table = _cells(X, name, 0)
    return (coded_as(table, _columns(levels)) if table.columns.width == len(levels) else table)[0]


def decoded(values: FloatArray, levels: Sequence[Levels | None]) -> NDArray[Any]:
    return _columns(levels).as_array(values)


def as_column_mask(chosen: object, name: str, X: Any, columns: int) -> NDArray[np.bool_]:
    names = None if X is None else read_cells(X, "X").columns.names
    return Columns(columns, names).mask(chosen, name)
