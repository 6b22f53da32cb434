"""Tests of independence, of conditional independence and of equal distributions."""

from typing import Any, NamedTuple

import numpy as np

from ..._base.public import public
from ..._base.table import read_cells, stacked, with_levels, with_policy, without_gaps
from ..._base.validation import as_threads
from .columns import Group, ranked, read_sides, varying
from .feature_blocks import evidence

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
        Two frames' columns are paired by name.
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
    first, second = (
        without_gaps(with_policy(read_cells(rows, name), nan_policy), nan_policy=nan_policy)[0]
        for name, rows in (("X", X), ("Y", Y))
    )
    pooled = ranked(with_levels(stacked(first, second), discrete))
    sample = np.repeat(np.array([[0, 1]], np.int32), [len(first.values), len(second.values)], 1)
    return _tested([pooled, Group(sample, np.ones(1, bool))], n_threads)


def _tested(groups: list[Group], n_threads: object) -> SignificanceResult:
    threads = as_threads(n_threads)
    x, y, *given = varying(groups, _LEAST_ROWS)
    return SignificanceResult(**evidence(x, y, given[0] if given else x.columns([]), threads))
