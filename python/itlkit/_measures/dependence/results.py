"""What a test returns, and how several tests make one."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from ..._base.public import public

LEAST_ROWS = 5


class _Outcome(NamedTuple):
    statistic: float
    pvalue: float


@public()
class SignificanceResult(_Outcome):
    """The outcome of `independence_test` or `two_sample_test`.

    It unpacks as ``statistic, pvalue``.

    Attributes
    ----------
    statistic : float
        By how many standard deviations the clearest scale exceeds what chance gives on average.
    pvalue : float
        The chance of evidence this strong at any scale, if there is nothing to find.
    effective_rows : float
        How many independent rows would hold as much evidence. For two samples, it counts both, and
        is that of the column or the joint test with the least p-value.
    """

    effective_rows: float = math.nan

    def __new__(
        cls, statistic: float, pvalue: float, effective_rows: float = math.nan
    ) -> "SignificanceResult":
        result = super().__new__(cls, statistic, pvalue)
        result.effective_rows = effective_rows
        return result

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}, effective_rows={self.effective_rows!r})"


def combined(results: Sequence[SignificanceResult]) -> SignificanceResult:
    """Test whether any has something to find, by Simes' rule: the least of p_(k) m / k."""
    ordered = sorted(results, key=lambda result: result.pvalue)
    pvalue = min(result.pvalue * len(ordered) / k for k, result in enumerate(ordered, 1))
    statistic = max(result.statistic for result in results)
    return SignificanceResult(statistic, pvalue, ordered[0].effective_rows)
