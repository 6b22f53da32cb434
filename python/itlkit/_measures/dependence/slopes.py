"""Which given numbers act differently in each stratum."""

import math

import numpy as np

from ..._base.validation import FloatArray
from ..._native import measures
from .columns import Ranks
from .pilot_regression import NEGLIGIBLE, PilotRegression
from .polynomials import Feature, Strata, design, packed

_MOST_SLOPES = 4
_LEAST_EVIDENCE = 3.0  # A sum of two standard scores.


def with_slopes(pilot: PilotRegression, of_rows: Ranks, threads: int) -> Strata:
    """Give the strata their own slopes for the feature with most evidence, while it is enough."""
    # In a square, any effect of the strata times one of a number would look like a slope.
    of_x, of_y = ([f for f in side if _is_line(f, pilot)] for side in (pilot.of_x, pilot.of_y))
    pilot = pilot._replace(of_x=of_x, of_y=of_y)
    strata, sizes = Strata(of_rows), np.bincount(of_rows)
    candidates = _candidates(pilot, len(sizes))
    unfitted = 1 - 1 / sizes[of_rows]  # The share of each row's noise that its residual keeps.
    while candidates and len(strata.slopes) < _MOST_SLOPES:
        within = design(pilot.table, [()], packed(candidates), strata)
        varying = measures.residual_features(within, threads)["residuals"]
        directions = [_unit(values, of_rows) for values in varying]
        if not np.any(directions):
            break
        sides = np.split(pilot.residuals(strata, threads)["residuals"], [len(pilot.of_x)])
        evidence = [
            sum(max(_score(own * values, of_rows, unfitted) for own in side) for side in sides)
            * (1 - np.square(values).sum() / unfitted.sum())
            for values in directions
        ]
        best = int(np.argmax(evidence))
        if evidence[best] < _LEAST_EVIDENCE + math.log(len(candidates)):
            break
        strata = Strata(of_rows, (*strata.slopes, candidates.pop(best)))
        unfitted -= np.square(directions[best])
    return strata


def _is_line(feature: Feature, pilot: PilotRegression) -> bool:
    return all(degree == 1 or pilot.table.discrete[place] for place, degree in feature)


def _candidates(pilot: PilotRegression, strata: int) -> list[Feature]:
    """Return each number's line and bend, unless the regressors have a product for each stratum."""
    return [
        ((column.place, degree),)
        for column in pilot.given
        if not column.is_discrete and sum((column.place, 1) in f for f in pilot.regressors) < strata
        for degree in (measures.normal_score, 1, 2)
    ]


def _unit(values: FloatArray, strata: Ranks) -> FloatArray:
    """Scale each stratum's values to length 1, or to 0 if they hardly vary."""
    squares = np.bincount(strata, np.square(values))
    return np.asarray(values / np.sqrt(np.where(squares > NEGLIGIBLE, squares, np.inf))[strata])


def _score(products: FloatArray, strata: Ranks, unfitted: FloatArray) -> float:
    """Return the standard score of how well the rows of each stratum agree on a slope.

    Each row is its own measure of noise, so noise that grows with the number is no evidence.
    """
    alone = np.square(products) / unfitted.clip(NEGLIGIBLE)
    excess = np.square(np.bincount(strata, products)).sum() - alone.sum()
    variance = 2 * (np.square(np.bincount(strata, alone)).sum() - np.square(alone).sum())
    return float(max(excess, 0.0) / math.sqrt(max(variance, 0.0) + NEGLIGIBLE))
