"""Turns users' tables into ranks, which is all that the measures of dependence see of them."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._base import columns as described
from ..._base.table import (
    Table,
    check_same_rows,
    read_cells,
    with_levels,
    with_policy,
    without_gaps,
)
from ..._base.validation import says_auto
from ..._native import measures

Ranks = NDArray[np.int32]


class Group(NamedTuple):
    """Some columns of the same rows."""

    ranks: Ranks  # (columns, rows): positions among the distinct values, or -1 for a missing cell.
    discrete: NDArray[np.bool_]

    @property
    def width(self) -> int:
        return len(self.ranks)

    @property
    def rows(self) -> int:
        return int(self.ranks.shape[1])

    def columns(self, chosen: Any) -> "Group":
        return Group(self.ranks[chosen], self.discrete[chosen])


def beside(*groups: Group) -> Group:
    """Return the columns of all."""
    ranks, discrete = zip(*groups, strict=True)
    return Group(np.concatenate(ranks), np.concatenate(discrete))


def ranks_of(values: NDArray[Any]) -> Ranks:
    """Rank each row of a matrix, which holds one column of the data."""
    ranks = np.empty(values.shape, np.int32)
    for cells, out in zip(values, ranks, strict=True):
        column = np.ascontiguousarray(cells, dtype=np.float64)
        measures.rank_rows(column, column.argsort(), out)
    return ranks


def ranked(table: Table) -> Group:
    """Rank each column. Missing cells stay in it."""
    return Group(ranks_of(table.values.T), table.columns.discrete)


def read_paired(named: Mapping[str, Any], nan_policy: str) -> list[Table]:
    """Read the cells of tables whose rows are pairs."""
    tables = [with_policy(read_cells(X, name, 2), nan_policy) for name, X in named.items()]
    check_same_rows(*tables)
    return tables


def ranked_beside(tables: Sequence[Table], discrete: object) -> list[Group]:
    """Rank several tables. `discrete` speaks of their columns, laid side by side."""
    if says_auto(discrete):
        return [ranked(with_levels(table, discrete)) for table in tables]
    mask = described.beside(*(table.columns for table in tables)).mask(discrete, "discrete")
    parts = np.split(mask, np.cumsum([table.columns.width for table in tables[:-1]]))
    return [ranked(with_levels(table, part)) for table, part in zip(tables, parts, strict=True)]


def read_sides(x: Any, y: Any, given: Any, discrete: object, nan_policy: str) -> list[Group]:
    """Read the complete rows of `x`, `y` and anything given, which may have no columns."""
    tables = without_gaps(*side_tables(x, y, given, nan_policy), nan_policy=nan_policy, min_rows=2)
    return ranked_beside(tables, discrete)


def side_tables(x: Any, y: Any, given: Any, nan_policy: str) -> list[Table]:
    """Read the cells of `x`, `y` and, if it has any columns, `given`."""
    is_empty_list = isinstance(given, list | tuple) and not given
    named = {"x": x, "y": y, "given": given}
    if given is None or is_empty_list or tuple(getattr(given, "shape", ()))[1:] == (0,):
        del named["given"]
    return read_paired(named, nan_policy)


def varying(groups: Sequence[Group], least_rows: int) -> list[Group]:
    """Drop each constant column of complete rows."""
    if groups[0].rows < least_rows:
        raise ValueError(
            f"at least {least_rows} rows without a missing cell are needed; got {groups[0].rows}"
        )
    return [_varying(group) for group in groups]


def _varying(group: Group) -> Group:
    return group.columns(np.ptp(group.ranks, axis=1) > 0)


def with_lone_levels_pooled(group: Group, most_levels: int = 0) -> Group:
    """Count as one the levels that occur once, in each column that has more than `most_levels`.

    They show nothing of their own. A column of identifiers becomes constant, and is dropped.
    """
    if not group.discrete.any():
        return group
    ranks = group.ranks.copy()
    for c in np.flatnonzero(group.discrete):
        sizes = np.bincount(ranks[c])
        if np.count_nonzero(sizes) > most_levels:
            ranks[c, sizes[ranks[c]] == 1] = (sizes == 1).argmax()
    return _varying(Group(ranks, group.discrete))


def joint_ranks(ranks: Ranks) -> Ranks:
    """Return one column that tells the distinct rows apart."""
    joint = ranks[:1]
    for column in ranks[1:]:
        joint = ranks_of(joint * (column.max() + 1.0) + column)
    return joint


def with_one_discrete_column(group: Group) -> Group:
    """Put the combinations of the discrete columns' levels in their place."""
    if group.discrete.sum() < 2:
        return group
    merged = Group(joint_ranks(group.ranks[group.discrete]), np.ones(1, bool))
    return beside(group.columns(~group.discrete), merged)
