"""Tests of independence, of conditional independence and of equal distributions."""

from typing import Any

from ..._base.options import Options, reporting
from ..._base.public import public
from ..._base.table import check_same_rows, complete_rows
from ..._base.validation import as_threads
from .columns import ranked_beside, side_tables, varying
from .design_effects import Sampling, numbered, read_groups, read_serial
from .feature_blocks import evidence
from .results import LEAST_ROWS, SignificanceResult
from .samples import compared


@public()
def independence_test(
    x: Any,
    y: Any,
    *,
    given: Any = None,
    serial: bool | str = "auto",
    groups: Any = None,
    discrete: Any = "auto",
    nan_policy: str = "raise",
    n_threads: int | None = None,
    progress: bool = False,
) -> SignificanceResult:
    """Test whether paired rows are independent, or independent once `given` is known.

    It correlates polynomials of the ranks, from straight lines to degree 32, and allows for having
    looked at every scale. Nothing is shuffled, so the p-value is repeatable and can be very small.
    Time is near linear in the rows.

    Parameters
    ----------
    x, y, given, discrete, nan_policy
        As for `mutual_information`.
    serial : "auto" or False
        "auto" allows for any resemblance between neighbouring rows, as in a series. False takes
        the rows for independent.
    groups : array of shape (n,), optional
        Labels of clusters, such as days or patients, within which rows may resemble each other.
    n_threads, progress
        As for `kernel_sum`.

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
    tables = side_tables(x, y, given, nan_policy)
    sampling = Sampling(read_serial(serial))
    if groups is not None:
        labels = read_groups(groups)
        check_same_rows(tables[0], labels)
        sampling = sampling._replace(groups=numbered(labels))
    if nan_policy == "omit" and (kept := complete_rows(*tables, min_rows=2)) is not None:
        tables, sampling = [table.rows(kept) for table in tables], sampling.rows(kept)
    x, y, *held = varying(ranked_beside(tables, discrete), LEAST_ROWS)
    with reporting(
        Options(threads=as_threads(n_threads)), progress, "independence_test"
    ) as options:
        return evidence(x, y, held[0] if held else x.columns([]), sampling, options)


@public()
def two_sample_test(
    X: Any,
    Y: Any,
    *,
    serial: bool | str = "auto",
    groups: Any = None,
    discrete: Any = "auto",
    nan_policy: str = "raise",
    n_threads: int | None = None,
    progress: bool = False,
) -> SignificanceResult:
    """Test whether two samples come from one distribution.

    This is `independence_test` between the pooled rows and the sample that each came from, in each
    column and in all at once. It sees changes of level, spread and shape, of the shares of levels,
    and of how columns go together. `drift_report` also says which columns moved.

    Parameters
    ----------
    X : array, series or frame of shape (n,) or (n, d)
    Y : the same, of shape (m,) or (m, d)
        Two frames' columns are paired by name.
    serial, discrete, n_threads, progress
        As for `independence_test`. `discrete` speaks of the d columns.
    groups : pair of arrays of shapes (n,) and (m,), optional
        Labels of clusters. A label that both samples have is one cluster.
    nan_policy : {"raise", "omit"}
        "omit" drops no row, and a change in a column's share of missing cells is a difference.

    Returns
    -------
    SignificanceResult

    Examples
    --------
    >>> x, y = np.random.default_rng(0).normal(size=(2, 500))
    >>> itl.two_sample_test(x, y).pvalue > 0.05, itl.two_sample_test(x, 1.3 * y).pvalue < 0.01
    (True, True)
    """
    with reporting(Options(threads=as_threads(n_threads)), progress, "two_sample_test") as options:
        return compared(
            X,
            Y,
            serial=serial,
            groups=groups,
            discrete=discrete,
            nan_policy=nan_policy,
            options=options,
        ).result
