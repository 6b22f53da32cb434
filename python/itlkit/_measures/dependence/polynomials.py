"""Which features of a group of columns a test looks at, from the smoothest to the roughest.

A feature is a product of factors (column, degree): a Legendre polynomial of a column's rank, or for
a discrete column the indicator of one level. Its roughness is the product of (degree + 1) over the
factors, less 1, where an indicator counts as degree 1.
"""

import itertools
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

Feature = tuple[tuple[int, int], ...]

ROUGHNESSES = (1, 2, 4, 8, 16, 32)
_MOST_FACTORS = 4
MOST_TESTED = 300  # Features of one side, beyond the columns' own first two degrees.
_ROWS_PER_TESTED = 4
_MOST_REGRESSORS, ROUGHEST_REGRESSOR = 300, 64
_ROWS_PER_REGRESSOR = 8


class Column(NamedTuple):
    place: int
    is_discrete: bool
    degrees: int  # How many polynomials or indicators it has.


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


def _by_roughness(columns: tuple[Column, ...], roughest: int, most: int) -> list[list[Feature]]:
    """Return the features of each roughness from 1, for as long as their total is within `most`."""
    shells: list[list[Feature]] = []
    for roughness in range(1, roughest + 1):
        features = _products(columns, roughness, _MOST_FACTORS)
        shell = list(itertools.islice(features, None if roughness == 1 else max(most, 0) + 1))
        most -= len(shell)
        if most < 0 and roughness > 1:
            break
        shells.append(shell)
    return shells


@lru_cache(maxsize=256)
def tested(columns: tuple[Column, ...], rows: int) -> tuple[list[Feature], dict[int, int]]:
    """Return one side's features, and for each roughness that adds some, how many it has."""
    squares = sum(c.degrees if c.is_discrete else min(c.degrees, 2) for c in columns)
    most = max(min(MOST_TESTED, rows // _ROWS_PER_TESTED), squares)
    shells = _by_roughness(columns, ROUGHNESSES[-1], most)
    counts: dict[int, int] = {}
    for roughness in ROUGHNESSES:
        count = sum(map(len, shells[:roughness]))
        if count not in counts.values():
            counts[roughness] = count
    return list(itertools.chain(*shells)), counts


@lru_cache(maxsize=256)
def regressors(columns: tuple[Column, ...], rows: int) -> list[Feature]:
    """Return the features of the given columns whose effect is removed, from the constant."""
    most = min(_MOST_REGRESSORS, rows // _ROWS_PER_REGRESSOR)
    return [(), *itertools.chain(*_by_roughness(columns, ROUGHEST_REGRESSOR, most))]
