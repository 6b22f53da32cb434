"""Which given columns act as levels: through an effect of each value, and not through a curve.

A grouping is a set of given columns, and its strata are the sets of rows that agree in them all.
Categories are groupings from the start. Other groupings, such as a column of numeric codes, join
them if rows of one stratum still resemble each other after the regression.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from ..._base.validation import FloatArray
from ..._native import measures
from .columns import Group, Ranks, beside, joint_ranks
from .confounders import plain_regressors
from .polynomials import design, packed, prepared, up_to

Groupings = dict[frozenset[int], Ranks]  # The places of the columns, and each row's stratum.

_ROWS_PER_STRATUM = 2  # With this many on average, the categories' combinations need no evidence.
_MOST_STRATA_PER_ROW = 0.8  # With more, too little is left to compare within them.
_MOST_CANDIDATES, _MOST_ROUNDS, _MOST_TARGETS = 32, 3, 12
# One grouping is removed in linear time. Each level of the others costs a regressor.
MOST_LEVELS, _MOST_FOUND_LEVELS = 2000, 500
_MOST_LEVELS_IN_PRODUCTS = 300
_NEGLIGIBLE = 1e-6  # Of a feature's variance.


class _Purpose(NamedTuple):
    roughest: float  # What is removed without strata.
    least_evidence: float  # A sum of two standard scores.
    least_effect: float  # The product of the shares of the two sides that the strata explain.


_FOR_TESTS = _Purpose(math.inf, 2.0, 0.0)
# Neighbours follow only gentle curves, and needless strata can hide much information from them.
_FOR_INFORMATION = _Purpose(6, 4.0, 0.01)


def stratified(x: Group, y: Group, given: Group, threads: int) -> tuple[Group, Ranks]:
    """Return the columns that a test regresses on, and the strata whose means it takes off."""
    return _arranged(given, _groupings(x, y, given, _FOR_TESTS, threads))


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
        trials = {places: _with(chosen, places, strata) for places, strata in candidates.items()}
        candidates = {p: s for p, s in candidates.items() if _is_affordable(trials[p], given)}
        if not candidates:
            break
        evidence = _evidence(x, y, given, chosen, candidates, purpose, threads)
        best = max(evidence, key=evidence.__getitem__)
        if evidence[best] < purpose.least_evidence + math.log(len(candidates)):
            break
        chosen = trials[best]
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
    """Return the smallest sets of columns whose values repeat, the categories, and all together."""
    most = _MOST_STRATA_PER_ROW * given.rows
    tied = [c for c, ranks in enumerate(given.ranks) if _count(ranks) <= most]
    subsets = (s for size in range(len(tied)) for s in itertools.combinations(tied, size + 1))
    listed = itertools.islice(subsets, max(_MOST_CANDIDATES, len(tied)))
    sets = map(frozenset, [*listed, [c for c in tied if given.discrete[c]], tied])
    found = {p: _strata(given, p) for p in sets if p and not any(p <= old for old in chosen)}
    if found:  # Copies of whole rows resemble each other whatever the given columns do.
        most = _MOST_STRATA_PER_ROW * _count(joint_ranks(beside(x, y, given).ranks))
    return {places: strata for places, strata in found.items() if _count(strata) <= most}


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
    """Score each candidate by what it explains of both sides, times the rows that it leaves."""
    regressed, strata = _arranged(given, chosen)
    table, split = beside(x, y, regressed), x.width + y.width
    columns = tuple(prepared(table, c, c >= split) for c in range(table.width))
    of_x, of_y = (
        up_to(side, 2, 2 * len(side) + _MOST_TARGETS)
        for side in (columns[: x.width], columns[x.width : split])
    )
    regressors = plain_regressors(columns[split:], table.rows, purpose.roughest)
    problem = design(table, regressors, packed(of_x + of_y), strata)
    residuals = measures.residual_features(problem, threads)["residuals"]
    numbers = dict(
        zip(
            split + np.flatnonzero(~regressed.discrete),
            np.flatnonzero(~given.discrete),
            strict=True,
        )
    )
    evidence = {}
    for places, own in candidates.items():
        inside = {place for place, c in numbers.items() if c in places}
        fitted = sum(all(place in inside for place, _ in feature) for feature in regressors)
        fitted += sum(_count(old) - 1 for within, old in chosen.items() if within <= places)
        shares, error = _excess_shares(residuals, own, fitted)
        first, second = (max(side.max(), 0.0) for side in np.split(shares, [len(of_x)]))
        score = (first + second) / error * (1 - _count(own) / given.rows)
        evidence[places] = score if first * second >= purpose.least_effect else 0.0
    return evidence


def _excess_shares(residuals: FloatArray, strata: Ranks, fitted: int) -> tuple[FloatArray, float]:
    """Return the share of each residual that the strata explain, and its standard error by chance.

    The regression has already `fitted` at most so many of the strata's degrees of freedom.
    """
    sizes, n = np.bincount(strata), len(strata)
    fitted = min(fitted, len(sizes) - 1)  # Even a polynomial for each value may leave something.
    between = np.array([(np.bincount(strata, own) ** 2 / sizes).sum() for own in residuals])
    shares = between / (np.square(residuals).sum(axis=1) + _NEGLIGIBLE * n)
    chance = (len(sizes) - fitted) / (n - fitted)
    return (shares - chance) / (1 - chance), math.sqrt(2 * chance / (n - len(sizes)))
