"""The regressors by which a test removes the effect of the given columns."""

import numpy as np

from ..._native import measures
from .columns import Group, beside, ranks_of
from .polynomials import HIGHEST_DEGREE, Column, Feature, ordered_column, packed, up_to

_MOST_REGRESSORS, _ROWS_PER_REGRESSOR = 250, 6
_SUMMARIES_PER_SIDE, _ROUGHEST_OF_SUMMARIES = 3, 12


def regressors_for(
    table: Group,
    x: tuple[Column, ...],
    y: tuple[Column, ...],
    given: tuple[Column, ...],
    threads: int,
) -> tuple[Group, list[Feature]]:
    """Return the table with any further columns, and the regressors, from the constant.

    Polynomials of several columns cannot follow a sharp bend across them all. But such columns
    mostly act through a few summaries: their predictions of the tested columns. So polynomials of
    a linear prediction are added, and then those of the prediction from all of that.
    """
    most = min(_MOST_REGRESSORS, table.rows // _ROWS_PER_REGRESSOR)
    regressors: list[Feature] = [(), *up_to(given, HIGHEST_DEGREE, most)]
    if len(given) < 2:
        return table, regressors

    def scores(columns: tuple[Column, ...]) -> list[Feature]:
        return [((c.place, 1 if c.is_discrete else measures.normal_score),) for c in columns]

    targets = scores(x[:_SUMMARIES_PER_SIDE] + y[:_SUMMARIES_PER_SIDE])
    extra = scores(tuple(column for column in given if not column.is_discrete))
    predictors: list[Feature] = [(), *up_to(given, 1, 0), *extra]
    regressors += extra
    for _ in range(2):
        features, discrete = packed(predictors + targets), table.discrete.tolist()
        fitted = measures.fitted_features(table.ranks, discrete, features, len(predictors), threads)
        ranks = ranks_of(fitted.astype(np.float32))  # Rounding must not part equal predictions.
        summaries = tuple(ordered_column(table.width + k, own) for k, own in enumerate(ranks))
        table = beside(table, Group(ranks, np.zeros(len(ranks), bool)))
        regressors += up_to(summaries, _ROUGHEST_OF_SUMMARIES, most)
        predictors = regressors
    return table, regressors
