"""The regressors by which a test removes the effect of the given columns."""

import math

import numpy as np

from ..._native import measures
from .columns import Group, beside, ranks_of
from .polynomials import Column, Feature, Strata, design, ordered_column, packed, up_to

_MOST_REGRESSORS, _ROWS_PER_REGRESSOR = 250, 6
# More rows notice a smaller misfit. These are roughnesses, over the square root of the rows.
_REACH, _REACH_OF_SUMMARIES = 3.0, 0.4
_SUMMARIES_PER_SIDE, _ROUGHEST_PRODUCT_OF_SUMMARIES = 3, 8
_HIGHEST_TURNED_DEGREE = 4


def _allowance(rows: int) -> int:
    return min(_MOST_REGRESSORS, rows // _ROWS_PER_REGRESSOR)


def plain_regressors(
    given: tuple[Column, ...], rows: int, roughest: float = math.inf
) -> list[Feature]:
    """Return the constant, and the smoothest features of the given columns."""
    most = _allowance(rows)
    reach = int(min(_REACH * math.sqrt(rows), most, roughest)) or 1
    ordered = tuple(column for column in given if not column.is_discrete)
    # Many levels would use up the allowance, so the numbers are sure of half of it.
    features = [(), *up_to(given, reach, most), *up_to(ordered, reach, most // 2)]
    return list(dict.fromkeys(features))


def regressors_for(
    table: Group,
    x: tuple[Column, ...],
    y: tuple[Column, ...],
    given: tuple[Column, ...],
    strata: Strata,
    threads: int,
) -> tuple[Group, list[Feature]]:
    """Return the table with any further columns, and the regressors, from the constant.

    Polynomials of several columns cannot follow a sharp bend across them all. But such columns
    mostly act through a few summaries: their predictions of the tested columns. So polynomials of
    a linear prediction are added, and then those of the prediction from all of that.
    """
    regressors = plain_regressors(given, table.rows)
    if len(given) < 2:
        return table, regressors
    most, root = _allowance(table.rows), math.sqrt(table.rows)
    ordered = tuple(column for column in given if not column.is_discrete)

    def scores(columns: tuple[Column, ...]) -> list[Feature]:
        return [((c.place, 1 if c.is_discrete else measures.normal_score),) for c in columns]

    targets = scores(x[:_SUMMARIES_PER_SIDE] + y[:_SUMMARIES_PER_SIDE])
    extra = scores(ordered)
    predictors: list[Feature] = [(), *up_to(given, 1, 0), *extra]
    regressors += extra
    for is_linear in (True, False):
        fitted = measures.fitted_features(
            design(table, predictors, packed(targets), strata), threads
        )
        ranks = ranks_of(fitted.astype(np.float32))  # Rounding must not part equal predictions.
        summaries = tuple(ordered_column(table.width + k, own) for k, own in enumerate(ranks))
        table = beside(table, Group(ranks, np.zeros(len(ranks), bool)))
        degrees = min(int(_REACH_OF_SUMMARIES * root), most // len(summaries)) or 1
        products = up_to(summaries, min(degrees, _ROUGHEST_PRODUCT_OF_SUMMARIES), most)
        regressors += [feature for feature in products if len(feature) > 1]
        for summary in summaries:
            regressors += up_to((summary,), degrees, most)
        if is_linear:  # A summary's direction is only estimated. These let the fit turn it.
            bends = [f for s in summaries for f in up_to((s,), _HIGHEST_TURNED_DEGREE, most)]
            turns = [bend + column for bend in bends for column in extra]
            regressors += turns if len(turns) <= most else []
        predictors = regressors
    return table, regressors
