"""Which columns of a table have changed, by how much, and how surely."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._base.columns import Columns
from ..._base.containers import Series, as_frame, with_index
from ..._base.options import Options, reporting
from ..._base.printing import aligned, spelled_pvalue
from ..._base.public import public
from ..._base.saving import Saved
from ..._base.table import read_cells
from ..._base.validation import FloatArray, as_threads
from .columns import Group
from .information import scores_of
from .samples import Comparison, compared

_LEVEL = 0.05  # At which the report says that something has moved.
_MOST_BLOCKS = 8  # Of the larger sample, each as long as the smaller.
_MOST_PRINTED = 20
_HEADINGS = ("effect", "pvalue", "missing_before", "missing_after", "effective_rows")


@public()
class DriftReport(Saved):
    """What `drift_report` returns. It prints as a table, and keeps a copy of both samples.

    Attributes
    ----------
    pvalue, effective_rows : float
        Those of `two_sample_test` on the whole table.
    moved : list
        The columns whose corrected p-value is below 0.05, from the largest effect: their names,
        or else their positions.
    relations_only : bool
        Whether no column has moved alone, but the way that they go together has.
    columns : frame or structured array
        A row for each column, from the largest effect. For pandas' frames it is indexed by name,
        and otherwise its first field is ``column``. The others are:

        - ``effect``: the Jensen-Shannon divergence between the two samples, over log 2. It runs
          from 0 for no change to 1 for no overlap, and counts a missing cell as a value.
        - ``pvalue``: corrected for the number of columns, by Holm's method.
        - ``missing_before``, ``missing_after``: the shares of missing cells.
        - ``effective_rows``: how many independent rows the two samples are worth.
    """

    _migrations = ()

    def __init__(self, found: Comparison, effects: FloatArray, relations_only: bool) -> None:
        self.pvalue, self.effective_rows = found.result.pvalue, found.result.effective_rows
        self.relations_only = relations_only
        self._description = found.table.columns._asdict()
        self._before, self._after = np.split(found.table.values, [found.split])
        gaps = (np.isnan(sample).mean(axis=0) for sample in (self._before, self._after))
        figures = np.column_stack([effects, _holm(found.pvalues), *gaps, found.effective_rows])
        self._order = np.lexsort((found.pvalues, -effects))
        self._figures = figures[self._order]

    @property
    def _names(self) -> list[Any]:
        names = self._description["names"] or range(len(self._order))
        return [names[place] for place in self._order]

    @property
    def moved(self) -> list[Any]:
        return [own for own, p in zip(self._names, self._figures[:, 1], strict=True) if p < _LEVEL]

    @property
    def columns(self) -> Any:
        library = Columns(**self._description).library
        if library == "pandas":
            return with_index(self._figures, tuple(self._names), _HEADINGS)
        fields = [np.array(self._names), *self._figures.T]
        if library is None:
            return np.rec.fromarrays(fields, names=("column", *_HEADINGS))  # type: ignore[call-overload]
        return as_frame(library, ("column", *_HEADINGS), list(map(Series, fields)))

    def __repr__(self) -> str:
        effects, pvalues, before, after, _ = self._figures[:_MOST_PRINTED].T
        lines = aligned(
            ["", *map(str, self._names[:_MOST_PRINTED])],
            ["effect", *map("{:.4f}".format, effects)],
            ["p-value", *map(spelled_pvalue, pvalues)],
            ["missing before", *map("{:.1%}".format, before)],
            ["after", *map("{:.1%}".format, after)],
        )
        if (unprinted := len(self._order) - _MOST_PRINTED) > 0:
            lines.append(f"... and {unprinted:,} more")
        rows = f"{len(self._before):,} rows before and {len(self._after):,} after"
        worth = f"worth {self.effective_rows:,.0f} independent ones"
        whole = f"Whole table: p-value {spelled_pvalue(self.pvalue)}. {self._verdict()}"
        return "\n".join([whole, f"{rows}, {worth}.", "", *lines])

    def _verdict(self) -> str:
        if self.moved:
            return f"Moved: {len(self.moved):,} of {len(self._order):,} columns."
        if self.relations_only:
            return "No column moved alone, but the relations between columns did."
        if self.pvalue < _LEVEL:
            return "It moved, but too little in any one column to name it."
        return "No drift was found."


@public()
def drift_report(
    before: Any,
    after: Any,
    *,
    serial: bool | str = "auto",
    groups: Any = None,
    discrete: Any = "auto",
    nan_policy: str = "omit",
    n_threads: int | None = None,
    progress: bool = False,
) -> DriftReport:
    """Report whether a table has changed, in which columns, and by how much.

    Parameters
    ----------
    before : array, series or frame of shape (n,) or (n, d)
    after : the same, of shape (m,) or (m, d)
        Two frames' columns are paired by name.
    serial, groups, discrete, n_threads, progress
        As for `two_sample_test`.
    nan_policy : {"omit", "raise"}
        "omit" drops no row, and a change in a column's share of missing cells is drift.

    Returns
    -------
    DriftReport

    Examples
    --------
    >>> before, after = np.random.default_rng(0).normal(size=(2, 2000, 3))
    >>> after[:, 2] += 1
    >>> after[::2, 0] = np.nan
    >>> report = itl.drift_report(before, after)
    >>> report.moved, report.columns["effect"].round(1)
    ([0, 2], array([0.3, 0.2, 0. ]))
    """
    samples = read_cells(before, "before"), read_cells(after, "after")
    with reporting(Options(threads=as_threads(n_threads)), progress, "drift_report") as options:
        settings: dict[str, Any] = {"serial": serial, "groups": groups, "options": options}
        found = compared(*samples, discrete=discrete, nan_policy=nan_policy, **settings)
        relations_only = found.result.pvalue < _LEVEL <= _holm(found.pvalues).min()
        if relations_only:  # Or else many columns have each moved a little.
            matched, levels = _with_equal_margins(found), found.pooled.discrete
            alone = compared(*matched, discrete=levels, nan_policy="omit", **settings)
            relations_only = alone.joint < _LEVEL
        return DriftReport(found, _effects(found, options), bool(relations_only))


def _holm(pvalues: FloatArray) -> FloatArray:
    order, corrected = pvalues.argsort(), np.empty_like(pvalues)
    corrected[order] = np.maximum.accumulate(pvalues[order] * np.arange(len(order), 0, -1))
    return corrected.clip(max=1)


def _with_equal_margins(found: Comparison) -> list[FloatArray]:
    """Return both samples' ranks, with each column of the second moved to the first's quantiles."""
    first, second = np.split(found.pooled.ranks, [found.split], axis=1)
    rows = second.shape[1]
    quantiles = np.sort(first)[:, (2 * np.arange(rows) + 1) * found.split // (2 * rows)]
    shuffle = np.random.default_rng(0).permutation(rows)  # It breaks ties.
    moved = np.empty_like(second)
    np.put_along_axis(moved, shuffle[second[:, shuffle].argsort(kind="stable")], quantiles, 1)
    return [np.where(ranks < 0, np.nan, ranks).T for ranks in (first, moved)]


def _effects(found: Comparison, options: Options) -> FloatArray:
    """The divergence is the information that a cell holds about its sample, if both are as long."""
    short, long = sorted(np.split(np.arange(found.pooled.rows), [found.split]), key=len)
    count = min(-(-len(long) // len(short)), _MOST_BLOCKS)
    blocks = np.resize(np.random.default_rng(0).permutation(long), (count, len(short)))
    total = sum(_divergences(found.pooled, np.r_[short, block], options) for block in blocks)
    return np.clip(total / count / math.log(2), 0, 1)


def _divergences(pooled: Group, rows: NDArray[np.intp], options: Options) -> FloatArray:
    """Between the halves of these rows: that of being missing, plus that of the values present."""
    values = Group(pooled.ranks.take(rows, axis=1), pooled.discrete)
    present = values.ranks >= 0
    gaps = Group(present.astype(np.int32), np.ones(values.width, bool))
    half = Group(np.array([[0, 1]], np.int32).repeat(len(rows) // 2, axis=1), np.ones(1, bool))
    of_gaps, of_values = (scores_of(side, half, options) for side in (gaps, values))
    return np.asarray(of_gaps + present.mean(axis=1) * of_values)
