"""Puts the training rows in a form that depends on their values alone."""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..._base.validation import FloatArray, as_floats, column_label
from ..._native import stats
from .memory import require_memory
from .network import Inputs, Labels, Sparse

# A table is sparse if it has this many columns, and at most this share of its cells is not zero.
_LEAST_SPARSE_COLUMNS = 64
_MOST_SPARSE_SHARE = 0.2
_BLOCK_CELLS = 2**17


class Table(NamedTuple):
    """Distinct labelled rows, sorted by label and then by their values."""

    inputs: Inputs
    labels: Labels
    weights: FloatArray  # Relative: the largest is 1.
    counts: FloatArray  # How many observations each row stands for.

    def impurity(self) -> float:
        """Return the chance that two rows, drawn by weight, differ in label."""
        totals = np.bincount(self.labels, self.weights)
        return 1 - float(np.sum((totals / totals.sum()) ** 2))


def has_gaps(inputs: Inputs, names: object, allowed: bool = True) -> bool:
    """Say whether any cell is missing. Refuse an infinite one, and a gap unless `allowed`."""
    cells = inputs.data if sparse.issparse(inputs) else inputs
    if np.count_nonzero(np.isfinite(cells)) == cells.size:
        return False
    if (refused := np.argwhere(np.isinf(cells) if allowed else ~np.isfinite(cells))).size:
        at = refused[0]
        is_gap = np.isnan(cells[tuple(at)])
        if sparse.issparse(inputs):
            at = np.searchsorted(inputs.indptr, at[0], "right") - 1, inputs.indices[at[0]]
        place = f"row {at[0]}, {column_label(names, int(at[1]))}"
        if is_gap:
            raise ValueError(
                f"X must be finite; got a missing value (NaN) in {place}. "
                "Fill it, or set nan_policy='omit'"
            )
        raise ValueError(f"X must hold finite numbers or NaN; got infinity in {place}")
    return True


def is_mostly_zero(inputs: Inputs, weights: FloatArray) -> bool:
    """Say whether to treat the table as sparse. Its values decide, not the way they are stored."""
    if (columns := inputs.shape[1]) < _LEAST_SPARSE_COLUMNS:
        return False
    shares = _without_overflow(weights)
    allowed = _MOST_SPARSE_SHARE * columns * shares.sum()
    if sparse.issparse(inputs):
        return bool(np.sum(np.diff(inputs.indptr) * shares) <= allowed)
    filled, step = 0.0, max(1, _BLOCK_CELLS // columns)
    for first in range(0, len(inputs), step):  # A full table gives itself away early.
        block = slice(first, first + step)
        filled += np.sum((inputs[block] != 0).sum(1, np.int32) * shares[block])
        if filled > allowed:
            return False
    return True


def stored_as(inputs: Inputs, compressed: bool) -> Inputs:
    """Return the rows as float64, in compressed rows or as an array."""
    if not sparse.issparse(inputs):
        return sparse.csr_array(inputs, dtype=np.float64) if compressed else as_floats(inputs, "X")
    if compressed:
        return inputs
    remedy = "only solver='adam' keeps a table sparse, and only a wide one that is mostly zero"
    require_memory(16 * math.prod(inputs.shape), "X as a dense table", remedy)
    return inputs.toarray()


def _without_overflow(weights: FloatArray) -> FloatArray:
    # A power of two rounds nothing, so weighted and repeated rows give the very same numbers.
    return np.ldexp(weights, -math.frexp(weights.max())[1])


def _fingerprints(rows: Sparse) -> FloatArray:
    """Return a 64-bit hash of each row, as two numbers. It mixes bits as SplitMix64 does."""
    bits = np.where(np.isnan(rows.data), np.inf, rows.data).view(np.uint64)
    for _ in range(2):
        bits += rows.indices.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
            bits ^= bits >> np.uint64(shift)
            bits *= np.uint64(factor)
    sums = np.diff(np.concatenate([np.zeros(1, np.uint64), bits.cumsum()])[rows.indptr])
    return np.stack(np.divmod(sums, np.uint64(2**32)), axis=1).astype(np.float64)


def _keys(inputs: Inputs, gaps: bool) -> FloatArray:
    """Return a dense table whose rows are equal where these are."""
    if sparse.issparse(inputs):
        return _fingerprints(inputs)
    # NaN has no place in an order, and infinity has been refused.
    return np.asarray(np.where(np.isnan(inputs), np.inf, inputs) if gaps else inputs)


def merge_rows(
    inputs: Inputs,
    labels: Labels,
    weights: FloatArray,
    threads: int,
    class_weights: FloatArray | None = None,
    gaps: bool = False,
) -> tuple[Table, Labels]:
    """Merge repeated rows and drop those without weight. Also return each row's place, or -1.

    A class's weight is its importance, so it leaves the counts alone.
    """
    if class_weights is not None:
        weights = np.where(class_weights[labels] > 0, weights, 0.0)
        if not weights.any():
            raise ValueError("class_weight must not be zero for every row that has weight")
    found = stats.merge_rows(_keys(inputs, gaps), labels, weights, threads)
    firsts, masses = found["firsts"], found["masses"]
    distinct = inputs[firsts] if gaps or sparse.issparse(inputs) else found["distinct"]
    labels = labels[firsts]
    if class_weights is not None:
        masses *= class_weights[labels] / class_weights[labels].max()
    return Table(distinct, labels, masses / masses.max(), found["counts"]), found["places"]


def equal_inputs(table: Table, threads: int) -> Labels:
    """Number the table's finite rows so that those that differ only in label share a number."""
    alike = np.ones(len(table.labels))
    return stats.merge_rows(_keys(table.inputs, False), alike, alike, threads)["places"]
