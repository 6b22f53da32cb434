"""Tests of independence, of conditional independence and of equal distributions."""

from typing import Any, NamedTuple

import numpy as np

from ..._base.containers import column_names
from ..._base.public import public
from ..._base.tables import Table, decoded, read_table
from ..._base.validation import FloatArray, as_threads
from .columns import Group, checked_values, complete, ranks_of, read_sides
from .views import evidence

_LEAST_ROWS = 5


@public()
class SignificanceResult(NamedTuple):
    """The outcome of `independence_test` or `two_sample_test`.

    Attributes
    ----------
    statistic : float
        By how many standard deviations the clearest scale exceeds what chance gives on average.
    pvalue : float
        The chance of evidence this strong at any scale, if there is nothing to find.
    """

    statistic: float
    pvalue: float


@public()
def independence_test(
    x: Any,
    y: Any,
    *,
    given: Any = None,
    discrete: Any = "auto",
    nan_policy: str = "raise",
    n_threads: int | None = None,
) -> SignificanceResult:
    """Test whether paired rows are independent, or independent once `given` is known.

    It correlates polynomials of the ranks, from straight lines to degree 32, and allows for having
    looked at every scale. Nothing is shuffled, so the p-value is repeatable and can be very small.
    Time is near linear in the rows, which must be independent of each other.

    Parameters
    ----------
    x, y, given, discrete, nan_policy
        As for `mutual_information`.
    n_threads : int, optional
        By default, OpenMP's setting.

    Returns
    -------
    SignificanceResult

    Examples
    --------
    >>> z, a, b = np.random.default_rng(0).normal(size=(3, 500))
    >>> x, y = z**2 + a, np.abs(z) + b
    >>> itl.independence_test(x, y).pvalue < 1e-6
    True
    >>> itl.independence_test(x, y, given=z).pvalue > 0.05
    True
    """
    return _tested(read_sides(x, y, given, discrete, nan_policy), n_threads)


@public()
def two_sample_test(
    X: Any,
    Y: Any,
    *,
    discrete: Any = "auto",
    nan_policy: str = "raise",
    n_threads: int | None = None,
) -> SignificanceResult:
    """Test whether two samples come from one distribution.

    This is `independence_test` between the pooled rows and the sample that each came from. It sees
    changes of level, spread and shape, of the shares of levels, and of how columns go together.

    Parameters
    ----------
    X : array, series or frame of shape (n,) or (n, d)
    Y : the same, of shape (m,) or (m, d)
        Two frames must have the same columns, in the same order.
    discrete, nan_policy
        As for `mutual_information`. `discrete` speaks of the d columns.
    n_threads : int, optional
        By default, OpenMP's setting.

    Returns
    -------
    SignificanceResult

    Examples
    --------
    >>> x, y = np.random.default_rng(0).normal(size=(2, 500))
    >>> itl.two_sample_test(x, y).pvalue > 0.05, itl.two_sample_test(x, 1.3 * y).pvalue < 0.01
    (True, True)
    """
    first, second = read_table(X, "X", discrete), read_table(Y, "Y", discrete)
    _check_same_columns(first, second, column_names(X), column_names(Y))
    values = checked_values(first, "X", X, nan_policy), checked_values(second, "Y", Y, nan_policy)
    for name, cells in zip("XY", values, strict=True):
        if np.isnan(cells).any(axis=1).all():
            raise ValueError(f"{name} needs a row without a missing cell; got none")
    pooled = np.concatenate(values).T
    for c in np.flatnonzero(first.discrete | second.discrete).tolist():
        present = ~np.isnan(pooled[c])
        pooled[c, present] = _pooled_column(values, (first.levels[c], second.levels[c]), c)
    ranks = ranks_of(pooled)
    # One sample may show only two of a column's numbers.
    levels = first.discrete & second.discrete
    sample = np.repeat(np.array([[0, 1]], np.int32), [len(cells) for cells in values], axis=1)
    return _tested([Group(ranks, levels), Group(sample, np.ones(1, bool))], n_threads)


def _check_same_columns(first: Table, second: Table, names: Any, other_names: Any) -> None:
    if len(first.levels) != len(second.levels):
        raise ValueError(
            f"Y must have {len(first.levels)} column(s), as X has; got {len(second.levels)}"
        )
    if names is not None and other_names is not None and names != other_names:
        raise ValueError(f"Y must have the columns of X, {names}; got {other_names}")


def _pooled_column(values: tuple[FloatArray, ...], levels: tuple[Any, ...], c: int) -> FloatArray:
    """Return both samples' present cells of a column, in codes or numbers that they share."""
    cells = [
        decoded(sample[~np.isnan(sample[:, c]), c : c + 1], [known])
        for sample, known in zip(values, levels, strict=True)
    ]
    if cells[0].dtype != cells[1].dtype:
        raise TypeError(f"X and Y must both hold strings in column {c}, or both numbers")
    return read_table(np.concatenate(cells), "X", False).values[:, 0]


def _tested(groups: list[Group], n_threads: object) -> SignificanceResult:
    threads = as_threads(n_threads)
    x, y, *given = complete(groups, _LEAST_ROWS)
    return SignificanceResult(**evidence(x, y, given[0] if given else x.columns([]), threads))
