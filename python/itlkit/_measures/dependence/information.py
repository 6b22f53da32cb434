"""Shannon's mutual information of mixed tables, in nats.

`mutual_information` serves two columns or groups, `mutual_information_scores` ranks features, and
`mutual_information_matrix` covers a table.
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
from ..._base.table import Table, read_table, with_levels
from ..._base.validation import FloatArray, as_flag, as_threads, is_auto
from ..._native import measures
from .columns import (
    Group,
    beside,
    ranked,
    ranks_of,
    read_paired,
    read_sides,
    varying,
)
from .groups import group_information, of_pairs

_CLUSTER_BLOCKS = 8  # Of columns. Each pair of blocks is a task.


def scores_of(features: Group, target: Group, options: Options) -> FloatArray:
    """Return each column's information about the target."""
    pairs = np.full((features.width, 2), features.width)
    pairs[:, 0] = range(features.width)
    return of_pairs(beside(features, target), pairs, options)


def selected(
    features: Group, target: Group, least: int, most: int, options: Options
) -> "measures.Selection":
    """Choose columns for a complete target: those that add to it, within these counts."""
    ranks, discrete = beside(features, target)
    least, most = min(least, features.width), min(most, features.width)
    return measures.select_columns(
        ranks, discrete.tolist(), least, most, options.threads, options.progress
    )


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
    first, second, *rest = varying(read_sides(x, y, given, discrete, nan_policy), 2)
    options = Options(threads=as_threads(n_threads))
    with reporting(options, progress, "mutual_information") as options:
        return group_information(first, second, rest[0] if rest else first.columns([]), options)


def ranked_target(table: Table, discrete: object) -> Group:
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
    target = ranked_target(targets, discrete_target)
    options = Options(threads=as_threads(n_threads))
    with reporting(options, progress, "mutual_information_scores") as options:
        scores = scores_of(features, target, options)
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
