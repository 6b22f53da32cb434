"""Deals the training rows to folds, so that a held-out row is as new as a future one will be."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import entr

from ..._base.validation import FloatArray
from .network import Labels
from .table import Table, equal_inputs

_TRAINS_ONLY = -1
_LEAST_CLASS_ROWS = 3
_LEAST_MEAN_COUNT = 2  # Fewer repeats than this are common, and too few to matter.
_LEAST_CHANCE_COUNT = 4  # How often chance must repeat a typical row for counts to be believed.


class Deal(NamedTuple):
    table: Table
    folds: Labels  # The fold that holds each of its rows out.
    evidence: FloatArray  # The independent observations in each.
    stand_ins: Labels  # One of its rows for each row of the table that was dealt.


def deal(table: Table, parts: int, rng: np.random.Generator, threads: int) -> Deal:
    """Keep each row on one side, since its weight or its copies say nothing about other rows.

    A table of counts over a few levels is the exception: its future rows are its present ones.
    """
    rows = len(table.labels)
    if (counts := _believed_counts(table)) is None:
        return Deal(table, _deal_rows(table, parts, rng, threads), np.ones(rows), np.arange(rows))

    pieces = rng.multinomial(counts, np.full(parts, 1 / parts))
    owners, folds = np.nonzero(pieces)
    evidence = pieces[owners, folds].astype(np.float64)
    shares = evidence / counts[owners]
    split = Table(
        table.inputs[owners],
        table.labels[owners],
        table.weights[owners] * shares,
        table.counts[owners] * shares,
    )
    return Deal(split, folds, evidence, np.searchsorted(owners, np.arange(rows)))


def copies_per_row(table: Table) -> float:
    """Return how many of the table's counts go to one independent observation."""
    total, rows = float(table.counts.sum()), len(table.counts)
    if total < _LEAST_MEAN_COUNT * rows:
        return 1.0
    counts = _believed_counts(table)
    return total / (rows if counts is None else float(counts.sum(dtype=np.float64)))


def _believed_counts(table: Table) -> Labels | None:
    """Return the independent observations in each row, or None if each row is just one."""
    # A factor that all of a class's counts share is that class's weight.
    counts, sizes = np.minimum(table.counts, 2**53).astype(np.int64), np.bincount(table.labels)
    factors = np.zeros_like(sizes)
    np.gcd.at(factors, table.labels, counts)
    factors[sizes == 1] = np.gcd.reduce(factors)  # One count is no sign of a weight.
    if len(np.unique(factors[sizes > 0])) > 1:
        counts //= factors[table.labels]
    return counts if _repeats_by_chance(table, counts.astype(np.float64)) else None


def _repeats_by_chance(table: Table, counts: FloatArray) -> bool:
    """Say whether a typical row would recur even if each column were shuffled on its own."""
    if (total := counts.sum()) < _LEAST_MEAN_COUNT * len(counts):
        return False
    cells = sparse.coo_array(table.inputs)
    shares = counts[cells.row] / total
    _, values = np.unique(cells.data, return_inverse=True)
    _, levels = np.unique(values * np.int64(cells.shape[1]) + cells.col, return_inverse=True)
    zeros = np.maximum(1 - np.bincount(cells.col, shares), 0)
    entropy = entr(np.bincount(levels, shares)).sum() + entr(zeros).sum()
    return bool(total * np.exp(-entropy) >= _LEAST_CHANCE_COUNT)


def _deal_rows(table: Table, parts: int, rng: np.random.Generator, threads: int) -> Labels:
    rows, sizes = len(table.labels), np.bincount(table.labels)[table.labels]
    # The rows are sorted by label, so dealing them in rounds is stratified. Each round starts at
    # a random fold, or on a grid of inputs a fold could take all of one level.
    starts = rng.integers(parts, size=rows // parts + 1).repeat(parts)[:rows]
    folds: Labels = (np.arange(rows) + starts) % parts
    folds[sizes < _LEAST_CLASS_ROWS] = _TRAINS_ONLY
    # Rows that differ only in their labels follow the one of the smallest class. Apart, each would
    # teach the network the wrong answer for the other.
    groups, rarest_first = equal_inputs(table, threads), np.argsort(sizes, kind="stable")
    _, leaders = np.unique(groups[rarest_first], return_index=True)
    return folds[rarest_first[leaders]][groups]
