"""The features of a group of columns that a test looks at, from the smoothest to the roughest.

A feature is a product of factors (column, degree): a Legendre polynomial of a column's rank, or for
a discrete column the indicator of one level. Its roughness is the product of (degree + 1) over the
factors, less 1, where an indicator counts as degree 1.
"""

import itertools
import math
from collections.abc import Container, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._native import measures
from .columns import Group, Ranks

Feature = tuple[tuple[int, int], ...]
_HIGHEST_DEGREE = 160
MOST_TESTED_LEVELS = 100


class Column(NamedTuple):
    place: int
    is_discrete: bool
    degrees: int  # How many polynomials or indicators it has.

    @property
    def is_complete(self) -> bool:
        """Whether its features span every function of it."""
        return self.is_discrete or self.degrees < _HIGHEST_DEGREE


class Strata(NamedTuple):
    """Sets of rows, of which each has its own constant in a regression."""

    of_rows: Ranks  # It is empty if there are none.
    slopes: tuple[Feature, ...] = ()  # For these, each also has its own coefficient.


class Design(NamedTuple):
    """A least-squares problem, as the core takes it."""

    ranks: Ranks
    discrete: list[bool]
    features: NDArray[np.intp]  # From `packed`.
    regressors: int  # These first features, from the constant, explain the rest.
    rough: int  # So many of those, the last, gauge what the regression misses.
    strata: Ranks  # Rows of one number share a further constant. It may be empty.
    sloped: list[int]  # The regressors for which they share a further slope.


def design(
    table: Group,
    regressors: Sequence[Feature],
    explained: NDArray[np.intp],
    strata: Strata,
    rough: int = 0,
) -> Design:
    """Describe the regression of packed features on others."""
    regressors = [*regressors, *(slope for slope in strata.slopes if slope not in regressors)]
    sloped = [regressors.index(slope) for slope in strata.slopes]
    features, discrete = np.concatenate([packed(regressors), explained]), table.discrete.tolist()
    return Design(table.ranks, discrete, features, len(regressors), rough, strata.of_rows, sloped)


def prepared(table: Group, place: int, is_given: bool) -> Column:
    """Describe a column, and number any levels from the commonest, in place."""
    ranks = table.ranks[place]
    if not table.discrete[place]:
        return ordered_column(place, ranks)
    sizes = np.bincount(ranks)
    levels = int(np.count_nonzero(sizes))
    ranks[:] = np.argsort(np.argsort(-sizes, kind="stable"))[ranks]
    # The last indicator follows from the others, but among those tested it has its own weight.
    indicators = levels - 1 if is_given or levels == 2 else min(levels, MOST_TESTED_LEVELS)
    return Column(place, True, indicators)


def ordered_column(place: int, ranks: NDArray[np.int32]) -> Column:
    """Describe a column, which has one polynomial for each value but the first."""
    return Column(place, False, min(int(ranks.max()), _HIGHEST_DEGREE))


def roughness(feature: Feature, discrete: Container[int] = ()) -> int:
    """Return a feature's, given the places of the discrete columns."""
    return math.prod(2 if place in discrete else degree + 1 for place, degree in feature) - 1


def _products(columns: tuple[Column, ...], roughness: int, factors: int) -> Iterator[Feature]:
    """Yield the features of exactly this roughness."""
    for k, column in enumerate(columns if factors else ()):
        for degree in range(1, 2 if column.is_discrete else min(roughness, column.degrees) + 1):
            rest, misfit = divmod(roughness + 1, degree + 1)
            if misfit:
                continue
            own = range(1, column.degrees + 1) if column.is_discrete else (degree,)
            for others in _products(columns[k + 1 :], rest - 1, factors - 1) if rest > 1 else [()]:
                yield from (((column.place, factor), *others) for factor in own)


@lru_cache(maxsize=256)
def by_roughness(columns: tuple[Column, ...], roughest: int, most: int) -> list[list[Feature]]:
    """Return the features of roughness 1, then of 2 and so on while the total is within `most`."""
    shells: list[list[Feature]] = []
    for roughness in range(1, roughest + 1):
        features = _products(columns, roughness, measures.most_factors)
        shell = list(itertools.islice(features, None if roughness == 1 else max(most, 0) + 1))
        most -= len(shell)
        if most < 0 and roughness > 1:
            break
        shells.append(shell)
    return shells


def up_to(columns: tuple[Column, ...], roughest: int, most: int) -> list[Feature]:
    """Return the features of `by_roughness` as one list."""
    return list(itertools.chain(*by_roughness(columns, roughest, most)))


def packed(features: Sequence[Feature]) -> NDArray[np.intp]:
    """Return features as the core takes them."""
    padding = ((0, 0),) * measures.most_factors
    return np.array([(feature + padding)[: len(padding)] for feature in features])
