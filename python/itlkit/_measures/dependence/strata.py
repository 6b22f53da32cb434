"""Which given columns act as levels: through an effect of each value, and not through a curve.

A grouping is a set of given columns, and its strata are the sets of rows that agree in them all.
Categories are groupings from the start. Other groupings, such as a column of numeric codes, join
them if rows of one stratum still resemble each other after the regression.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._base.validation import FloatArray
from .columns import Group, Ranks, beside, joint_ranks
from .pilot_regression import NEGLIGIBLE, pilot_regression
from .polynomials import Strata
from .slopes import with_slopes

Groupings = dict[frozenset[int], Ranks]  # The places of the columns, and each row's stratum.

_ROWS_PER_STRATUM = 2  # With this many on average, the categories' combinations need no evidence.
_LEAST_SHARE_UNLIKE = 0.2  # Of the rows that repeat a stratum. The rest may be whole copies.
_LEAST_REPEATS = 10  # With fewer, too little is left to compare within the strata.
# One stratum alone can score an agreement of 1. Strata that use up every row need this much more.
_FURTHER_AGREEMENT = 1.6
_MOST_CANDIDATES, _MOST_ROUNDS = 32, 3
# One grouping is removed in linear time. Each level of the others costs a regressor.
MOST_LEVELS, _MOST_FOUND_LEVELS = 2000, 500
_MOST_LEVELS_IN_PRODUCTS = 300


class _Purpose(NamedTuple):
    roughest: float  # What is removed without strata.
    least_evidence: float  # A sum of two standard scores.
    least_effect: float  # The product of the shares of the two sides that the strata explain.
    further_effect: float  # What strata that use up every row need beyond that.


_FOR_TESTS = _Purpose(math.inf, 2.0, 0.0, 0.0)
# Neighbours follow only gentle curves, and needless strata can hide much information from them.
_FOR_INFORMATION = _Purpose(6, 4.0, 0.01, 0.1)


def stratified(x: Group, y: Group, given: Group, threads: int) -> tuple[Group, Strata]:
    """Return the columns that a test regresses on, and the strata whose own fits it takes off."""
    regressed, strata = _arranged(given, _groupings(x, y, given, _FOR_TESTS, threads))
    if len(strata) and not regressed.discrete.all():
        return regressed, with_slopes(pilot_regression(x, y, regressed), strata, threads)
    return regressed, Strata(strata)


def are_removable(given: Group) -> bool:
    """Whether a regression can hold the categories' levels."""
    return _is_affordable(_declared(given), given)


def with_codes_marked(x: Group, y: Group, given: Group, threads: int) -> Group:
    """Mark as discrete the given numbers that act as levels."""
    if given.discrete.all():
        return given
    discrete = given.discrete.copy()
    for places in _groupings(x, y, given, _FOR_INFORMATION, threads):
        discrete[list(places)] = True
    return Group(given.ranks, discrete)


def _count(strata: Ranks) -> int:
    return int(strata.max()) + 1


def _strata(given: Group, places: frozenset[int]) -> Ranks:
    # A window of a ranked series may skip ranks.
    joint = joint_ranks(given.ranks[sorted(places)])[0]
    return np.asarray((np.bincount(joint) > 0).cumsum(dtype=np.int32)[joint] - 1)


def _groupings(x: Group, y: Group, given: Group, purpose: _Purpose, threads: int) -> Groupings:
    """Start from the categories, and add the grouping with the most evidence while it is enough."""
    chosen = _declared(given)
    candidates = _candidates(x, y, given, chosen)
    for _ in range(_MOST_ROUNDS):
        extended = {places: _with(chosen, places, strata) for places, strata in candidates.items()}
        candidates = {p: s for p, s in candidates.items() if _is_affordable(extended[p], given)}
        if not candidates:
            break
        evidence = _evidence(x, y, given, chosen, candidates, purpose, threads)
        if not evidence:
            break
        best = max(evidence, key=evidence.__getitem__)
        chosen = extended[best]
        candidates = {p: s for p, s in candidates.items() if not p <= best}
    return chosen


def _declared(given: Group) -> Groupings:
    places = np.flatnonzero(given.discrete).tolist()
    if len(places) > 1:
        strata = _strata(given, frozenset(places))
        if _count(strata) * _ROWS_PER_STRATUM <= given.rows:
            return {frozenset(places): strata}
    return {frozenset([c]): _strata(given, frozenset([c])) for c in places}


def _candidates(x: Group, y: Group, given: Group, chosen: Groupings) -> Groupings:
    """Return the columns with ties. Of those with many, add small sets, the categories and all."""
    counts = given.ranks.max(axis=1, initial=0) + 1
    alone = [[c] for c in np.flatnonzero(counts <= given.rows - _LEAST_REPEATS).tolist()]
    tied = np.flatnonzero(counts * _ROWS_PER_STRATUM <= given.rows).tolist()
    subsets = (s for size in range(len(tied)) for s in itertools.combinations(tied, size + 1))
    listed = itertools.islice(subsets, _MOST_CANDIDATES)
    sets = map(frozenset, [*alone, *listed, [c for c in tied if given.discrete[c]], tied])
    found = {p: _strata(given, p) for p in sets if p and not any(p <= old for old in chosen)}
    if not found:
        return found
    # Copies of whole rows resemble each other whatever the given columns do.
    distinct = _count(joint_ranks(beside(x, y, given).ranks))
    return {
        places: strata
        for places, strata in found.items()
        if distinct - (count := _count(strata))
        >= max(_LEAST_REPEATS, _LEAST_SHARE_UNLIKE * min(distinct, given.rows - count))
    }


def _with(chosen: Groupings, places: frozenset[int], strata: Ranks) -> Groupings:
    return {old: own for old, own in chosen.items() if not old <= places} | {places: strata}


def _by_size(groupings: Groupings) -> list[frozenset[int]]:
    return sorted(groupings, key=lambda places: -_count(groupings[places]))


def _is_category(places: frozenset[int], given: Group) -> bool:
    return len(places) == 1 and bool(given.discrete[min(places)])


def _is_affordable(groupings: Groupings, given: Group) -> bool:
    sizes = {places: _count(groupings[places]) for places in _by_size(groupings)[1:]}
    found = sum(size for places, size in sizes.items() if not _is_category(places, given))
    return found <= _MOST_FOUND_LEVELS and max(sizes.values(), default=0) <= MOST_LEVELS


def _arranged(given: Group, groupings: Groupings) -> tuple[Group, Ranks]:
    """Take the largest grouping for the strata, and make a discrete column of each other one."""
    if not groupings:
        return given, np.empty(0, np.int32)
    largest, *others = _by_size(groupings)
    strata, within = groupings[largest], np.isin(range(given.width), list(largest))
    if given.discrete.all() and within.all():
        given, within = Group(strata[None], np.ones(1, bool)), np.ones(1, bool)
    # A column within the strata now only serves in products with others.
    many = given.discrete & (given.ranks.max(axis=1) >= _MOST_LEVELS_IN_PRODUCTS)
    added = [
        Group(groupings[p][None], np.ones(1, bool)) for p in others if not _is_category(p, given)
    ]
    return beside(given.columns(~(within & many)), *added), strata


def _evidence(
    x: Group,
    y: Group,
    given: Group,
    chosen: Groupings,
    candidates: Groupings,
    purpose: _Purpose,
    threads: int,
) -> dict[frozenset[int], float]:
    """Score the convincing candidates by what they explain of both sides, times the rows left."""
    regressed, strata = _arranged(given, chosen)
    pilot, split = pilot_regression(x, y, regressed, purpose.roughest), x.width + y.width
    regressors, of_x = pilot.regressors, pilot.of_x
    residuals = pilot.residuals(Strata(strata), threads)["residuals"]
    numbers = dict(
        zip(
            split + np.flatnonzero(~regressed.discrete),
            np.flatnonzero(~given.discrete),
            strict=True,
        )
    )
    evidence, for_choice = {}, math.log(len(candidates))
    for places, own in candidates.items():
        inside = {place for place, c in numbers.items() if c in places}
        fitted = sum(all(place in inside for place, _ in feature) for feature in regressors)
        fitted += sum(_count(old) - 1 for within, old in chosen.items() if within <= places)
        shares, error = _excess_shares(residuals, own, fitted)
        best = [shares[: len(of_x)].argmax(), len(of_x) + shares[len(of_x) :].argmax()]
        first, second = shares[best].clip(0)
        score, used = (first + second) / error, _count(own) / given.rows
        least_effect = purpose.least_effect + used * purpose.further_effect
        if score < purpose.least_evidence + for_choice or first * second < least_effect:
            continue
        kept = _without_copies(x, y, own)
        joint, each = _agreement(residuals[best][:, kept], own[kept], min(fitted / _count(own), 1))
        # An effect on one side cannot pass for dependence, so it must save more noise than rows.
        agreement = max(joint, each.min(), *each[shares[best] > used])
        if agreement > 1 + used * (_FURTHER_AGREEMENT + for_choice):
            evidence[places] = score * (1 - used)
    return evidence


def _without_copies(x: Group, y: Group, strata: Ranks) -> NDArray[np.intp]:
    """Return the rows, but only one of those whose values of x and y all lie in one stratum."""
    pairs = joint_ranks(beside(x, y).ranks)[0]
    one = np.empty(_count(pairs), np.intp)
    one[pairs] = np.arange(len(pairs))
    is_spread = np.bincount(pairs, strata != strata[one[pairs]]) > 0
    return np.flatnonzero(is_spread[pairs] | (one[pairs] == np.arange(len(pairs))))


def _agreement(sides: FloatArray, strata: Ranks, fitted: float) -> tuple[float, FloatArray]:
    """Return standard scores of how widely the strata move two residuals together, and each.

    Each stratum of several rows has one vote, so that an atom cannot speak for all other values.
    """
    sizes = np.bincount(strata).clip(1)
    scaled = sides / np.sqrt(np.square(sides).mean(axis=1, keepdims=True) + NEGLIGIBLE)
    sums = [np.bincount(strata, own) for own in scaled]

    def score(a: int, b: int) -> float:
        between = sums[a] * sums[b] / sizes
        within = np.bincount(strata, scaled[a] * scaled[b]) - between
        votes = (between * (sizes - 1) - within * (1 - fitted)) / sizes
        return float(votes.sum() / math.sqrt(np.square(votes).sum() + NEGLIGIBLE))

    return abs(score(0, 1)), np.array([score(0, 0), score(1, 1)])


def _excess_shares(residuals: FloatArray, strata: Ranks, fitted: int) -> tuple[FloatArray, float]:
    """Return the share of each residual that the strata explain, and its standard error by chance.

    The regression has already `fitted` at most so many of the strata's degrees of freedom.
    """
    sizes, n = np.bincount(strata), len(strata)
    fitted = min(fitted, len(sizes) - 1)  # Even a polynomial for each value may leave something.
    between = np.array([(np.bincount(strata, own) ** 2 / sizes).sum() for own in residuals])
    shares = between / (np.square(residuals).sum(axis=1) + NEGLIGIBLE * n)
    chance = (len(sizes) - fitted) / (n - fitted)
    return (shares - chance) / (1 - chance), math.sqrt(2 * chance / (n - len(sizes)))
