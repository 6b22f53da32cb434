"""A first, plain regression of both sides on what is given, whose residuals show what it lacks."""

import math
from typing import NamedTuple

from ..._native import measures
from .columns import Group, beside
from .confounders import plain_regressors
from .polynomials import Column, Feature, Strata, design, packed, prepared, up_to

NEGLIGIBLE = 1e-6  # Of a feature's variance.

_MOST_TARGETS = 12  # Of one side, beyond its columns' first two degrees.


class PilotRegression(NamedTuple):
    table: Group
    given: tuple[Column, ...]
    regressors: list[Feature]
    of_x: list[Feature]
    of_y: list[Feature]

    def residuals(self, strata: Strata, threads: int) -> "measures.Residuals":
        """Return those of the features of x, and then of y."""
        problem = design(self.table, self.regressors, packed(self.of_x + self.of_y), strata)
        return measures.residual_features(problem, threads)


def pilot_regression(
    x: Group, y: Group, given: Group, roughest: float = math.inf
) -> PilotRegression:
    """Describe the regression of each side's smoothest features."""
    table, split = beside(x, y, given), x.width + y.width
    columns = tuple(prepared(table, c, c >= split) for c in range(table.width))
    of_x, of_y = (
        up_to(side, 2, 2 * len(side) + _MOST_TARGETS)
        for side in (columns[: x.width], columns[x.width : split])
    )
    regressors = plain_regressors(columns[split:], table.rows, roughest)
    return PilotRegression(table, columns[split:], regressors, of_x, of_y)
