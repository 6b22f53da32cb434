"""Turns users' tables into ranks, which is all that the measures of dependence see of them."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._base.containers import column_names
from ..._base.tables import Table, as_column_mask, read_table
from ..._base.validation import FloatArray, as_choice, check_finite, says_auto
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


def checked_values(table: Table, name: str, source: object, nan_policy: str) -> FloatArray:
    """Return the cells, with NaN for each that is to be omitted."""
    if as_choice(nan_policy, "nan_policy", ("raise", "omit")) == "raise":
        check_finite(table.values[:, 0] if table.is_vector else table.values, name, source)
        return table.values
    return np.where(np.isinf(table.values), np.nan, table.values)


def read_group(values: Any, name: str, discrete: object, nan_policy: str) -> Group:
    """Read one table. Missing cells stay in it."""
    table = read_table(values, name, discrete, min_rows=2)
    return Group(ranks_of(checked_values(table, name, values, nan_policy).T), table.discrete)


def read_groups(named: Mapping[str, Any], discrete: object, nan_policy: str) -> list[Group]:
    """Read tables of paired rows. `discrete` speaks of their columns, laid side by side."""
    auto = says_auto(discrete)
    groups = [read_group(v, name, auto and "auto", nan_policy) for name, v in named.items()]
    check_paired(list(named), groups)
    if auto:
        return groups
    widths = [group.width for group in groups]
    marked = np.split(_mask_over(discrete, list(named.values()), widths), np.cumsum(widths)[:-1])
    return [Group(g.ranks, g.discrete | mask) for g, mask in zip(groups, marked, strict=True)]


def read_sides(x: Any, y: Any, given: Any, discrete: object, nan_policy: str) -> list[Group]:
    """Read `x`, `y` and anything given. A search over sets of columns starts with the empty one."""
    is_empty_list = isinstance(given, list | tuple) and not given
    if given is None or is_empty_list or tuple(getattr(given, "shape", ()))[1:] == (0,):
        return read_groups({"x": x, "y": y}, discrete, nan_policy)
    return read_groups({"x": x, "y": y, "given": given}, discrete, nan_policy)


def check_paired(names: Sequence[str], groups: Sequence[Group]) -> None:
    """Refuse tables whose rows are not pairs."""
    for name, group in zip(names, groups, strict=True):
        if group.rows != groups[0].rows:
            raise ValueError(
                f"{name} must have {groups[0].rows} rows, one for each row of {names[0]}; "
                f"got {group.rows}"
            )


def _mask_over(discrete: Any, tables: list[Any], widths: list[int]) -> NDArray[np.bool_]:
    names: list[Any] = []
    for table, width in zip(tables, widths, strict=True):
        names += column_names(table) or [getattr(table, "name", None)] * width
    entries = [discrete] if isinstance(discrete, str) else discrete
    if np.ndim(entries) == 1 and any(isinstance(entry, str) for entry in entries):
        if unknown := [entry for entry in entries if entry not in names]:
            raise ValueError(f"discrete must name columns of the data; got {unknown[0]!r}")
        entries = [name in list(entries) for name in names]
    return as_column_mask(entries, "discrete", None, len(names))


def complete(groups: Sequence[Group], least_rows: int) -> list[Group]:
    """Drop each row that has a missing cell in any group, and then each constant column."""
    if any(group.ranks.min() < 0 for group in groups):
        kept = beside(*groups).ranks.min(axis=0) >= 0
        groups = [Group(ranks_of(group.ranks[:, kept]), group.discrete) for group in groups]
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
