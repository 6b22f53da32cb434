"""Turns the columns of X into the network's inputs: scaled, and with a flag for missing cells."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ..._base.validation import FloatArray
from ..._native import zedm
from .network import Inputs, Labels, Sparse

# Further training refines the columns' scaling until it rests on this many observations.
_SCALING_OBSERVATIONS = 1000
# Centring fills a sparse column, so it is for those that are half full. This many rows decide it.
_LEAST_CENTRED_ROWS = 10


class Encoding(NamedTuple):
    """What the network's inputs are. A missing cell counts as its column's centre."""

    # For each input, in ascending order: c for column c, or the number of columns plus c for the
    # flag that says that it is missing. A sparse column has no input until it has had a value.
    sources: Labels
    moments: FloatArray | None  # The inputs' centres and spreads; None leaves them as they are.
    compressed: bool  # Whether the network takes sparse rows.

    def unscaled(self, inputs: NDArray[Any], gaps: bool) -> NDArray[Any]:
        """Return dense rows with their flags and without gaps; `inputs` itself if that is so."""
        columns = inputs.shape[1]
        if not gaps and len(self.sources) == columns:
            return inputs
        missing = np.isnan(inputs)
        centres = np.zeros(columns) if self.moments is None else self.moments[0, :columns]
        flags = missing[:, self.sources[columns:] - columns]
        return np.ascontiguousarray(np.hstack([np.where(missing, centres, inputs), flags]))

    def scaled(self, inputs: Inputs, gaps: bool, threads: int) -> Inputs:
        """Return the network's inputs. Dense rows may be overwritten."""
        if self.compressed:
            return self._scaled_sparse(inputs, gaps, threads)
        inputs = self.unscaled(inputs, gaps)
        if self.moments is not None:
            zedm.scale_in_place(inputs, self.moments, threads)
        return inputs

    def _scaled_sparse(self, inputs: Sparse, gaps: bool, threads: int) -> Sparse:
        rows = _select(_with_flags(inputs) if gaps else inputs, self.sources)
        missing = np.isnan(rows.data)
        if self.moments is None:
            rows.data[missing] = 0
            return rows
        rows.data[missing] = self.moments[0, rows.indices[missing]]
        _scale_cells(rows.data, self.moments.take(rows.indices, axis=1), threads)
        if not (centred := np.flatnonzero(self.moments[0])).size:
            return rows
        # What a zero becomes is added to every row, so the stored cells lose it first.
        zeros = np.zeros(len(self.sources))
        _scale_cells(zeros, self.moments, threads)
        rows.data -= zeros[rows.indices]
        count = rows.shape[0]
        cells = np.tile(zeros[centred], count), np.tile(centred, count)
        return rows + sparse.csr_array((*cells, len(centred) * np.arange(count + 1)), rows.shape)


def _scale_cells(cells: FloatArray, moments: FloatArray, threads: int) -> None:
    if cells.size:
        zedm.scale_in_place(cells[None], moments, threads)


def _with_flags(rows: Sparse) -> Sparse:
    flags = rows.copy()
    flags.data = np.isnan(rows.data) * 1.0
    flags.eliminate_zeros()
    return sparse.csr_array(sparse.hstack([rows, flags], format="csr"))


def _select(rows: Sparse, columns: Labels) -> Sparse:
    """Return a copy of the sorted `columns`, at a cost that ignores how many others there are."""
    if columns[-1] < 8 * rows.nnz:  # A look-up table is then cheaper than a search for each cell.
        table = np.zeros(columns[-1] + 1, dtype=np.int64)
        table[columns] = np.arange(len(columns))
        places = table.take(rows.indices, mode="clip")
    else:
        places = np.searchsorted(columns[:-1], rows.indices)
    kept = columns[places] == rows.indices
    starts = np.concatenate([[0], kept.cumsum()])[rows.indptr]
    return sparse.csr_array((rows.data[kept], places[kept], starts), (rows.shape[0], len(columns)))


def pool_moments(old: FloatArray, new: FloatArray, share: float) -> FloatArray:
    """Return the centres and spreads of two samples together; `share` is the new one's part."""
    half_shift = new[0] / 2 - old[0] / 2
    within = np.hypot(math.sqrt(1 - share) * old[1], math.sqrt(share) * new[1])
    between = 2 * math.sqrt(share * (1 - share)) * half_shift
    return np.array([2 * (old[0] / 2 + share * half_shift), np.hypot(within, between)])


def _dense_moments(cells: FloatArray, weights: FloatArray, gaps: bool, threads: int) -> FloatArray:
    """Return each column's centre and spread over the cells it has.

    A column without any gets a spread of -1, which the core takes for a constant one.
    """
    if not gaps:
        return zedm.column_moments(cells, weights, threads)
    moments = np.array([[0.0], [-1.0]]).repeat(cells.shape[1], axis=1)
    for column, values in enumerate(cells.T):
        if weights[present := ~np.isnan(values)].any():
            found = zedm.column_moments(values[present, None], weights[present], threads)
            moments[:, column] = found[:, 0]
    return moments


def _half_full(rows: Sparse) -> NDArray[np.bool_]:
    full: NDArray[np.bool_] = 2 * np.bincount(rows.indices, None, rows.shape[1]) >= rows.shape[0]
    return full


def _full_moments(rows: Sparse, columns: Labels, weights: FloatArray, threads: int) -> FloatArray:
    cells = rows[:, columns].toarray()
    return _dense_moments(cells, weights, bool(np.isnan(cells).any()), threads)


def _sparse_moments(rows: Sparse, weights: FloatArray, first: bool, threads: int) -> FloatArray:
    """Give a column's typical non-zero cell a size of 1, and standardise the half-full columns.

    To standardise a rare column would make it as loud as a common one, on far less evidence. A
    column that only comes after the `first` call was zero until then, and has more to prove.
    """
    present, count = ~np.isnan(rows.data), rows.shape[1]
    columns, masses = rows.indices[present], weights.repeat(np.diff(rows.indptr))[present]
    logarithms = np.bincount(columns, masses * np.log(np.abs(rows.data[present])), count)
    totals = np.bincount(columns, masses, count)
    moments = np.zeros((2, count))
    moments[1] = np.exp(np.minimum(logarithms / np.where(totals > 0, totals, 1), 709))
    enough = first or np.bincount(rows.indices, minlength=count) >= _LEAST_CENTRED_ROWS
    if (full := np.flatnonzero(_half_full(rows) & enough)).size:
        found = _full_moments(rows, full, weights, threads)
        taken = first | (found[1] > 0)
        moments[:, full[taken]] = found[:, taken]
    return moments


def learn_encoding(
    inputs: Inputs,
    weights: FloatArray,
    gaps: bool,
    scales: bool,
    threads: int,
    earlier: Encoding | None = None,
    observations: tuple[float, float] = (0.0, 1.0),
) -> Encoding:
    """Return an encoding for these rows that keeps the inputs of an `earlier` one.

    `observations` are those behind the earlier encoding, and those that the rows stand for.
    """
    columns = inputs.shape[1]
    if compressed := sparse.issparse(inputs):
        inputs = _with_flags(inputs) if gaps else inputs
        # A network needs an input, even where every cell is zero.
        sources = np.unique(inputs.indices if inputs.nnz else 0).astype(np.int64)
    else:
        sources = np.arange(columns, dtype=np.int64)
        if gaps:
            sources = np.concatenate([sources, columns + np.flatnonzero(np.isnan(inputs).any(0))])
    if earlier is not None and not np.array_equal(sources, earlier.sources):
        sources = np.union1d(sources, earlier.sources)
    if not scales:
        return Encoding(sources, None, compressed)
    if compressed:
        inputs = _select(inputs, sources)
        moments = _sparse_moments(inputs, weights, earlier is None, threads)
    else:
        moments = _dense_moments(inputs, weights, gaps, threads)
        if len(sources) > columns:
            flags = np.isnan(inputs[:, sources[columns:] - columns]) * 1.0
            moments = np.hstack([moments, zedm.column_moments(flags, weights, threads)])
    if earlier is not None and (old := earlier.moments) is not None:
        places = np.searchsorted(sources, earlier.sources)
        if compressed:
            moments[:, places] = _refine_sparse(old, inputs, places, weights, observations, threads)
        else:
            moments[:, places] = _refine(old, moments[:, places], *observations)
    return Encoding(sources, moments, compressed)


def _refine(old: FloatArray, new: FloatArray, before: float, now: float) -> FloatArray:
    pooled = pool_moments(old, new, now / (before + now))
    # A column that has been constant so far has no scale to keep.
    settled = (before >= _SCALING_OBSERVATIONS) & (old[1] > 0)
    return np.where(settled | (new[1] < 0), old, np.where(old[1] < 0, new, pooled))


def _refine_sparse(
    old: FloatArray,
    rows: Sparse,
    places: Labels,
    weights: FloatArray,
    observations: tuple[float, float],
    threads: int,
) -> FloatArray:
    """Refine the centred columns as dense ones, but release those that only seemed to be full."""
    before, constant = observations[0], old[1] <= 0
    unsettled = constant | ((old[0] != 0) & (before < _SCALING_OBSERVATIONS))
    if not unsettled.any():
        return old
    released = unsettled & (constant | (before < _LEAST_CENTRED_ROWS)) & ~_half_full(rows)[places]
    released &= old[0] != 0  # A column of gaps alone has no size yet.
    moments = old.copy()
    moments[0, released], moments[1, released] = 0, np.hypot(*old[:, released])
    if (kept := np.flatnonzero(unsettled & ~released)).size:
        new = _full_moments(rows, places[kept], weights, threads)
        moments[:, kept] = _refine(old[:, kept], new, *observations)
    return moments
