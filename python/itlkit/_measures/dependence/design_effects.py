"""By how much dependence between the rows, in time or within groups, inflates a test's statistic.

That is Kish's design effect. It is judged from each side's smoothest features, its *probes*. A true
dependence would pass for memory, so one side is also judged after a regression on the other, and
the smallest effect counts.
"""

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._base.table import Table, read_cells, with_levels, with_policy
from ..._base.validation import FloatArray, says_auto
from ..._native import measures
from . import spectra
from .columns import Group, Ranks, beside, joint_ranks, ranks_of
from .polynomials import Column, Feature, Strata, design, ordered_column, packed, up_to

_LEAST_SERIAL_ROWS = 16
_MOST_REMOVED, _ROWS_PER_REMOVED = 32, 8  # Features of the other side.
# Next to a sorted column, a slow process looks like a function of it. It is taken for one if it
# has fewer cycles than this, for each feature removed.
_LEAST_KNEE = 1 / 8
_GLANCE = 24  # Regressors, in the first look for memory.
_LONG_SHARE = 0.4  # Of the rows of both samples.
_FIRST_RUNS = 256  # A repeat among these spares sorting the rest.
_CELLS_AT_ONCE = 1 << 21
_NEGLIGIBLE = 1e-12


class Sampling(NamedTuple):
    """What is known of how the rows depend on each other."""

    serial: bool = False
    groups: Ranks | None = None
    key: Ranks | None = None  # A column by which each of two samples is sorted.

    def rows(self, chosen: Any) -> "Sampling":
        """Return that of some of the rows."""
        return Sampling(self.serial, *(None if a is None else a[chosen] for a in self[1:]))


class Side(NamedTuple):
    columns: tuple[Column, ...]
    probes: list[list[Feature]]  # Sets of features, of which each stands for some feature blocks.


def read_serial(serial: object) -> bool:
    """Check the `serial` argument."""
    if not (says_auto(serial) or isinstance(serial, bool | np.bool_)):
        raise ValueError(f"serial must be 'auto' or False; got {serial!r}")
    return bool(serial)


def read_groups(groups: Any) -> Table:
    """Read labels, of which none is missing."""
    return with_policy(read_cells(groups, "groups"), "raise")


def numbered(groups: Table) -> Ranks:
    """Return each row's group, which is the combination of its labels."""
    return np.asarray(joint_ranks(ranks_of(with_levels(groups, True).values.T))[0])


def is_sorted(ranks: Ranks, is_discrete: bool) -> bool:
    """Whether numbers never fall or never rise, or each level's rows are together."""
    if is_discrete:
        runs = ranks[np.r_[True, ranks[1:] != ranks[:-1]]]
        return all(len(np.unique(own)) == len(own) for own in (runs[:_FIRST_RUNS], runs))
    rising = ranks if ranks[0] <= ranks[-1] else ranks[::-1]
    return not (rising[1:] < rising[:-1]).any()


class _Summary(NamedTuple):
    """Of a set of probes, as means over them."""

    variance: float
    power: FloatArray  # The periodogram.
    series: float  # As how many independent series they vary.
    slow: FloatArray  # (probes, k): the slowest Fourier coefficients, over the root of the rows.
    sums: FloatArray  # (probes, groups), over the same.

    def slow_concentration(self) -> float:
        return _concentration(
            self.slow, self.power[len(self.power) // 2 :].mean() * self.slow.shape[1] / 2
        )


class _Problem(NamedTuple):
    table: Group
    regressors: list[Feature]
    strata: Strata
    sampling: Sampling
    threads: int

    def shows_memory(self, side: Side) -> bool:
        found = self.summaries(side.probes)
        return any(spectra.memory_of(own.power, own.series).belief for own in found)

    def summaries(
        self, probes: list[list[Feature]], also: Sequence[Feature] = ()
    ) -> list[_Summary]:
        """Summarise the residuals of each set of probes, on the regressors and `also` on these."""
        features, rows = list(dict.fromkeys(itertools.chain(*probes))), self.table.rows
        members = np.array([[feature in own for feature in features] for own in map(set, probes)])
        groups, step = self.sampling.groups, max(_CELLS_AT_ONCE // rows, 2)
        shares = members / members.sum(axis=1, keepdims=True) / rows
        variances, slow, sums = np.zeros(len(probes)), [], []
        powers: Any = 0
        for first in range(0, len(features), step):
            explained, share = packed(features[first : first + step]), shares[:, first:][:, :step]
            problem = design(self.table, [*self.regressors, *also], explained, self.strata)
            left = measures.residual_features(problem, self.threads)["residuals"]
            variances += np.einsum("sf,fi,fi->s", share, left, left)
            found = spectra.coefficients(left)
            powers += np.einsum("sf,fk->sk", share, found.real**2 + found.imag**2)
            slow.append(found[:, : spectra.SLOW].copy().view(float))
            sums += [np.empty(0) if groups is None else np.bincount(groups, own) for own in left]
        return [
            _Summary(
                variance + _NEGLIGIBLE,
                power + _NEGLIGIBLE,
                spectra.independent_series(power, own.sum()),
                np.concatenate(slow)[own] / math.sqrt(rows),
                np.array(sums)[own] / math.sqrt(rows),
            )
            for own, variance, power in zip(members, variances, powers, strict=True)
        ]


class _Effect(NamedTuple):
    factor: float = 1.0
    concentration: float = 0.0  # One over the number of directions that share its excess.
    doubt: float = 0.0  # One over its degrees of freedom.


def design_effects(
    table: Group,
    sides: tuple[Side, Side],
    regressors: list[Feature],
    strata: Strata,
    sampling: Sampling,
    threads: int,
) -> FloatArray:
    """Return the fields of an `_Effect` for each set of probes of x, and each of y."""
    effects = np.tile(_Effect(), (len(sides[0].probes), len(sides[1].probes), 1))
    problem = _Problem(table, regressors, strata, sampling, threads)
    if sampling.serial and table.rows >= _LEAST_SERIAL_ROWS:
        effects = _in_time(problem, sides, effects)
    if sampling.groups is not None:
        in_groups = _least(problem, sides, _of_groups, ((), ()))
        effects = np.where(in_groups[..., :1] > effects[..., :1], in_groups, effects)
    effects[..., 0] = effects[..., 0].clip(1, table.rows)
    return effects


def _in_time(problem: _Problem, sides: tuple[Side, Side], white: FloatArray) -> FloatArray:
    table, key = problem.table, problem.sampling.key
    keys = _sort_keys(table, sides)
    if all(keys):  # Then their order is the sorting's, and no memory.
        sides = _without(sides[0], keys[0]), _without(sides[1], keys[1])
    unsorted = [side for side, own in zip(sides, keys, strict=True) if own != side.columns]
    if not unsorted:
        return white
    glances = _glances(problem, [*keys[0], *keys[1]])
    if not all(own.shows_memory(side) for own in glances for side in unsorted):
        return white
    if key is not None:
        keys[1] += (ordered_column(table.width, key),)
        problem = problem._replace(table=beside(table, Group(key[None], np.zeros(1, bool))))
    return _least(problem, sides, _of_series, keys)


def _sort_keys(table: Group, sides: tuple[Side, Side]) -> list[tuple[Column, ...]]:
    """Return each side's columns that are sorted, throughout or within the ties of one that is."""
    columns = sides[0].columns + sides[1].columns
    keys = [c for c in columns if is_sorted(table.ranks[c.place], c.is_discrete)]
    for key in keys[:1]:
        ties = np.r_[0, (np.diff(table.ranks[key.place]) != 0).cumsum()]
        if 2 * ties[-1] < table.rows:
            start = ties * table.rows
            keys += [c for c in columns if is_sorted(start + table.ranks[c.place], c.is_discrete)]
    return [tuple(c for c in side.columns if c in keys) for side in sides]


def _glances(problem: _Problem, keys: list[Column]) -> list[_Problem]:
    """Return where memory must show, to be allowed for: in all rows, or in each long sample.

    Two samples of one process share its memory. If only one shows any, something began within it.
    """
    table, labels = problem.table, [key for key in keys if key.degrees == 1]
    if not labels or len(problem.regressors) > 1 or len(problem.strata.of_rows):
        return [problem._replace(regressors=problem.regressors[:_GLANCE])]
    label = table.ranks[labels[0].place]
    samples = np.split(table.ranks, [np.count_nonzero(label == label[0])], axis=1)
    return [
        problem._replace(table=Group(own.copy(), table.discrete), sampling=Sampling())
        for own in samples
        if own.shape[1] >= _LONG_SHARE * table.rows
    ]


def _without(side: Side, keys: tuple[Column, ...]) -> Side:
    places = {column.place for column in keys}
    return side._replace(
        probes=[[f for f in own if f[0][0] not in places] or own for own in side.probes]
    )


def _least(problem: _Problem, sides: tuple[Side, Side], effects_of: Any, keys: Any) -> FloatArray:
    """Hold each side fixed in turn, and judge the other as it is and after a regression on it."""
    plain = [problem.summaries(side.probes) for side in sides]
    most = min(_MOST_REMOVED, problem.table.rows // _ROWS_PER_REMOVED)
    found = []
    for fixed, other in ((0, 1), (1, 0)):
        if set(sides[other].columns) <= set(keys[other]):
            continue
        removed = up_to(sides[fixed].columns, most, most)
        removed += [f for key in keys[fixed] for f in up_to((key,), most, most) if f not in removed]
        tries = [(problem.summaries(sides[other].probes, removed), len(removed))]
        tries += [] if keys[fixed] else [(plain[other], 0)]
        for parts, count in tries:
            effects = [
                effects_of(problem, plain[fixed], part, whole.variance, count, bool(keys[fixed]))
                for part, whole in zip(parts, plain[other], strict=True)
            ]
            found.append(np.array(effects).swapaxes(0, other))
    stack = np.array(found)
    # About how each moves the critical value at the usual levels.
    best = (stack[..., 0] * (1 + 4 * stack[..., 2])).argmin(axis=0)
    return np.asarray(np.take_along_axis(stack, best[None, ..., None], axis=0)[0])


def _concentration(values: FloatArray, white: float) -> float:
    """Return tr A² / (tr A)², for what the rows' products A hold beyond white noise."""
    excess = np.einsum("ak,bk->ab", values, values) - white * np.eye(len(values))
    return min(float(np.square(excess).sum() / (excess.trace() ** 2 + 1e-300)), 1.0)


def _of_series(
    problem: _Problem,
    fixed: list[_Summary],
    part: _Summary,
    whole: float,
    removed: int,
    is_sorted: bool,
) -> list[_Effect]:
    least_knee = _LEAST_KNEE * removed * is_sorted
    memory = spectra.memory_of(part.power, part.series, (removed + 1) // 2, least_knee)
    effects = []
    for own in fixed:
        belief = memory.belief * spectra.memory_of(own.power, own.series).belief
        factor, doubt = spectra.inflation(own.power, part.power, memory, whole, removed > 0)
        if not is_sorted:  # The regression has used up some of the effective rows.
            factor = 1 + (factor - 1) / max(1 - removed * factor / problem.table.rows, _NEGLIGIBLE)
        concentration = own.slow_concentration() * part.slow_concentration()
        effects.append(_Effect(factor**belief, concentration, belief * doubt * part.series))
    return effects


def _of_groups(
    problem: _Problem,
    fixed: list[_Summary],
    part: _Summary,
    whole: float,
    removed: int,
    is_sorted: bool,
) -> list[_Effect]:
    """Moulton's factor: 1 + (size - 1) times the product of the sides' correlations in a group."""
    rows, groups = problem.table.rows, problem.sampling.groups
    assert groups is not None
    size = np.square(np.bincount(groups)).sum() / rows
    count = rows / size

    def between(summary: _Summary) -> float:
        return float(np.square(summary.sums).sum() / len(summary.sums))

    if size == 1 or (freedom := count - 1 - removed) <= 0:
        return [_Effect(1 if size == 1 else rows, 1)] * len(fixed)
    estimated = between(part) * count / freedom / whole
    effects = []
    for own in fixed:
        correlation = (between(own) / own.variance - 1) / (size - 1)
        factor = max(1 + correlation * (estimated - part.variance / whole), 1)
        doubt = (correlation * estimated / factor) ** 2 / freedom if removed else 0
        effects.append(
            _Effect(
                factor,
                _concentration(own.sums, own.variance) * _concentration(part.sums, part.variance),
                doubt,
            )
        )
    return effects
