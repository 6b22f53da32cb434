"""Shannon's mutual information of mixed tables, in nats.

`mutual_information` serves two columns or groups, `mutual_information_scores` ranks features,
`mutual_information_matrix` covers a table, and `transfer_entropy` follows two series in time.
"""

import itertools
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._base.cluster import gathered
from ..._base.columns import Columns
from ..._base.containers import Series, as_frame, with_index
from ..._base.options import Options, reporting
from ..._base.public import public
from ..._base.table import Table, read_table, warn_of_dropped, with_levels
from ..._base.validation import FloatArray, as_count, as_flag, as_threads, is_auto
from .columns import (
    Group,
    beside,
    ranked,
    ranked_beside,
    ranks_of,
    read_paired,
    read_sides,
    varying,
)
from .groups import group_information, of_pairs

_CLUSTER_BLOCKS = 8  # Of columns. Each pair of blocks is a task.


def _of_groups(groups: list[Group], n_threads: object, progress: object, name: str) -> float:
    x, y, *given = varying(groups, 2)
    with reporting(Options(threads=as_threads(n_threads)), progress, name) as options:
        return group_information(x, y, given[0] if given else x.columns([]), options)


@public()
def mutual_information(
    x: Any,
    y: Any,
    *,
    given: Any = None,
    discrete: Any = "auto",
    nan_policy: str = "raise",
    n_threads: int | None = None,
    progress: bool = False,
) -> float:
    """Return Shannon's mutual information of paired rows, in nats.

    It is symmetric, never negative, 0 for a constant, and at most the entropy of either side's
    distinct values. Only ranks and equality matter, so monotone transforms and the names of levels
    do not. There is nothing to tune, and ties are never broken.

    Parameters
    ----------
    x, y : arrays, series or frames of shape (n,) or (n, d)
        Numbers, flags, categories or strings.
    given : the same, optional
        Count only the information that these columns do not hold already. Numeric codes among
        them are taken for levels if each value has an effect of its own.
    discrete : "auto", bool, mask or names
        Which columns are unordered levels. "auto" takes flags, categories and two-valued columns;
        strings always are. A mask runs over the columns of `x`, then `y`, then `given`.
    nan_policy : {"raise", "omit"}
        "omit" drops each row that has a missing or infinite cell.
    n_threads, progress
        As for `kernel_sum`.

    Examples
    --------
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 10_000))
    >>> round(itl.mutual_information(x, np.exp(x + noise)), 1)  # The true value is log(2) / 2.
    0.3
    >>> round(itl.mutual_information(x > 0, np.where(x > 0, "up", "down")), 3)
    0.693
    """
    groups = read_sides(x, y, given, discrete, nan_policy)
    return _of_groups(groups, n_threads, progress, "mutual_information")


def _ranked_target(table: Table, discrete: object) -> Group:
    """Whole numbers with few values are classes, even as text."""
    if table.columns.width != 1:
        raise ValueError(f"y must be one column; got shape {table.values.shape}")
    if not is_auto(discrete, "discrete_target"):
        return ranked(with_levels(table, as_flag(discrete, "discrete_target")))
    ranks, rows = ranks_of(table.values.T), len(table.values)
    labels = (ranks.max() + 1.0) ** 2 <= rows and not (table.values % 1 > 0).any()
    if labels and not table.columns.times:
        return Group(ranks, np.ones(1, bool))
    return Group(ranks, with_levels(table, "auto").columns.discrete)


@public()
def mutual_information_scores(
    X: Any,
    y: Any,
    *,
    discrete: Any = "auto",
    discrete_target: bool | str = "auto",
    nan_policy: str = "raise",
    n_threads: int | None = None,
    progress: bool = False,
) -> Any:
    """Return the `mutual_information` of each column of `X` with `y`.

    It serves as the `score_func` of scikit-learn's `SelectKBest`, for classes and for numbers.

    Parameters
    ----------
    X : array or frame of shape (n, d)
    y : array or series of shape (n,)
    discrete : "auto", bool, mask or names
        Which columns of `X` are unordered levels, as for `mutual_information`.
    discrete_target : "auto" or bool
        Whether `y` is. "auto" also takes whole numbers with at most √n distinct values for labels.
    nan_policy : {"raise", "omit"}
        With "omit", each score uses the rows in which its column and `y` are present. It is 0 if
        there are fewer than two.
    n_threads, progress
        As for `kernel_sum`.

    Returns
    -------
    array of shape (d,), or for pandas' frame, a series with its columns' names

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(1000, 3))
    >>> itl.mutual_information_scores(X, X[:, 1] ** 2 > 0.45).round(1)
    array([0. , 0.7, 0. ])
    """
    table, targets = read_paired({"X": X, "y": y}, nan_policy)
    features = ranked(with_levels(table, discrete))
    target = _ranked_target(targets, discrete_target)
    pairs = np.full((features.width, 2), features.width)
    pairs[:, 0] = range(features.width)
    options = Options(threads=as_threads(n_threads))
    with reporting(options, progress, "mutual_information_scores") as options:
        scores = of_pairs(beside(features, target), pairs, options)
    return with_index(scores, table.columns.names if table.columns.library == "pandas" else None)


@public()
def mutual_information_matrix(
    X: Any,
    *,
    discrete: Any = "auto",
    nan_policy: str = "raise",
    n_threads: int | None = None,
    progress: bool = False,
) -> Any:
    """Return the `mutual_information` of every pair of columns.

    The diagonal holds the entropy of each column's distinct values, which bounds its row. That is
    log n for a column without ties.

    Parameters
    ----------
    X : array or frame of shape (n, d)
        A Dask collection is gathered here, and blocks of pairs go to the current
        ``distributed.Client``.
    discrete : "auto", bool, mask or names
        As for `mutual_information`.
    nan_policy : {"raise", "omit"}
        With "omit", each pair uses the rows in which both are present. It is 0 if there are fewer
        than two.
    n_threads, progress
        As for `kernel_sum`.

    Returns
    -------
    array of shape (d, d), or for a frame, a frame of its kind with its column names

    Examples
    --------
    >>> rows = [["red", 0, "a"], ["red", 0, "b"], ["blue", 1, "a"], ["blue", 1, "b"]]
    >>> itl.mutual_information_matrix(50 * rows).round(2)
    array([[0.69, 0.69, 0.  ],
           [0.69, 0.69, 0.  ],
           [0.  , 0.  , 0.69]])
    """
    options, (X,) = gathered(Options(threads=as_threads(n_threads)), X)
    read = read_table(X, "X", discrete, nan_policy, min_rows=2)
    table = ranked(read)
    pairs = np.transpose(np.triu_indices(table.width))
    with reporting(options, progress, "mutual_information_matrix") as options:
        values = (_on_cluster if options.remote else of_pairs)(table, pairs, options)
    matrix = np.empty((table.width, table.width))
    matrix[pairs[:, 0], pairs[:, 1]] = matrix[pairs[:, 1], pairs[:, 0]] = values
    return _labelled(matrix, read.columns)


def _on_cluster(table: Group, pairs: NDArray[np.intp], options: Options) -> FloatArray:
    """`of_pairs`, with each pair of blocks of columns as one task."""
    dask, size = sys.modules["dask"], -(-table.width // _CLUSTER_BLOCKS)
    starts = range(0, table.width, size)
    blocks = [dask.delayed(table.columns(slice(k, k + size)), traverse=False) for k in starts]
    places, tasks, block_of = [], [], pairs // size
    for a, b in itertools.combinations_with_replacement(range(len(blocks)), 2):
        places.append(np.flatnonzero((block_of == (a, b)).all(axis=1)))
        columns = blocks[a] if a == b else dask.delayed(beside)(blocks[a], blocks[b])
        local = pairs[places[-1]] % size + (0, size * (a != b))
        tasks.append(dask.delayed(of_pairs)(columns, local, Options(threads=1)))
    values = np.empty(len(pairs))
    values[np.concatenate(places)] = np.concatenate(dask.compute(*tasks))
    return values


def _labelled(matrix: FloatArray, columns: Columns) -> Any:
    if columns.library is None or columns.names is None:
        return matrix
    if columns.library == "pandas":
        return with_index(matrix, columns.names, columns.names)
    return as_frame(columns.library, columns.names, list(map(Series, matrix)))


@public()
def transfer_entropy(
    source: Any,
    target: Any,
    *,
    lag: int = 1,
    history: int = 1,
    discrete: Any = "auto",
    nan_policy: str = "raise",
    n_threads: int | None = None,
    progress: bool = False,
) -> float:
    """Return what `source` tells of `target`'s future beyond what `target`'s own past does.

    This is the `mutual_information` of ``target[t]`` and ``source[t - lag]``, given
    ``target[t - 1]`` to ``target[t - history]`` (Schreiber's transfer entropy), in nats.

    Parameters
    ----------
    source, target : arrays, series or frames of shape (n,) or (n, d)
        Rows at the same, evenly spaced times.
    lag, history : int
        In rows, from 1.
    discrete, nan_policy, n_threads, progress
        As for `mutual_information`. "omit" drops each time whose values are not all present, and
        shifts none.

    Examples
    --------
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 5000))
    >>> y = np.roll(x, 1) + noise
    >>> round(itl.transfer_entropy(x, y), 1), round(itl.transfer_entropy(y, x), 1)
    (0.3, 0.0)
    """
    lag, history = as_count(lag, "lag"), as_count(history, "history")
    tables = read_paired({"source": source, "target": target}, nan_policy)
    cause, effect = ranked_beside(tables, discrete)
    rows, first = effect.rows, max(lag, history)
    if rows < first + 2:
        raise ValueError(
            f"lag={lag} and history={history} need at least {first + 2} rows; got {rows}"
        )

    def before(group: Group, steps: int) -> Group:
        return Group(np.ascontiguousarray(group.ranks[:, first - steps : rows - steps]), group[1])

    past = beside(*(before(effect, steps) for steps in range(1, history + 1)))
    groups = [before(cause, lag), before(effect, 0), past]
    if any(group.ranks.min() < 0 for group in groups):
        kept = beside(*groups).ranks.min(axis=0) >= 0
        warn_of_dropped(kept, tables)
        groups = [Group(ranks_of(group.ranks[:, kept]), group.discrete) for group in groups]
    return _of_groups(groups, n_threads, progress, "transfer_entropy")
