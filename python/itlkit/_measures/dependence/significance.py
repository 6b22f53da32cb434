"""Tests of independence, of conditional independence and of equal distributions."""

from typing import Any

from ..._base.options import Options
from ..._base.public import public
from ..._base.validation import as_threads
from .columns import read_sides, varying
from .feature_blocks import evidence
from .results import LEAST_ROWS, SignificanceResult
from .samples import compared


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
    x, y, *held = varying(read_sides(x, y, given, discrete, nan_policy), LEAST_ROWS)
    return evidence(x, y, held[0] if held else x.columns([]), as_threads(n_threads))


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
    options = Options(threads=as_threads(n_threads))
    return compared(
        X, Y, serial=False, groups=None, discrete=discrete, nan_policy=nan_policy, options=options
    ).result
