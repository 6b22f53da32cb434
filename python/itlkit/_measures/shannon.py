"""Shannon's entropy at the automatic width."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._bandwidth.selection import Request, run_selection
from .._base.options import Options
from .._base.validation import FloatArray, as_matrix
from .._engine.ordering import sorted_if_one_column
from .._engine.sums import kernel_sum
from .._native import engine, measures
from . import widths
from .dependence.columns import joint_ranks, ranks_of

# Beyond this share of repeated rows, only the guarded criterion leaves each row out whole.
_FEW_COPIES = 0.1
_LEAST_JOINT_ROWS = 30  # That share their atoms, for an entropy of their own.
_ROWS_PER_CORRELATED_COLUMN = 5


def entropy(rows: FloatArray, discrete: NDArray[np.bool_], options: Options) -> float:
    """Return the entropy of which atoms a row has, plus the mean entropy of its other cells.

    Each level of a discrete column is an atom.
    """
    states = np.empty(rows.T.shape, np.int32)
    for place, has_levels in enumerate(discrete.tolist()):
        states[place] = rows[:, place] + 1 if has_levels else _atom_numbers(rows[:, place])
    alone = np.empty(states.shape)  # What each cell adds if the columns are independent.
    for column, state, out in zip(rows.T, states, alone, strict=True):
        out[:] = -np.log(np.bincount(state).clip(1) / len(rows))[state]
        out[state == 0] += _of_density(column[state == 0, None], options)
    apart = alone.sum(axis=0)
    if len(states) == 1:
        return float(apart.mean())
    patterns, together = joint_ranks(states)[0], apart.copy()
    sizes = np.bincount(patterns)
    if discrete.all():
        return float(-np.log(sizes[patterns] / len(rows)).mean())
    for pattern in np.flatnonzero(sizes >= min(_LEAST_JOINT_ROWS, len(rows))):
        chosen = patterns == pattern
        free = rows[chosen][:, states[:, chosen.argmax()] == 0]
        together[chosen] = _of_density(free, options) - math.log(sizes[pattern] / len(rows))
    # Kernels err upwards, the more so in more columns, so an upper bound can only help.
    return float(min(together.mean(), apart.mean() - _least_redundancy(rows[:, ~discrete])))


def _atom_numbers(column: FloatArray) -> NDArray[np.int32]:
    """Return 0 for an ordinary value, and from 1 the number of an atom."""
    ascending = np.sort(column)
    atoms = ascending[[0, -1]]  # A flag's two values are no sign of rounding.
    if len(column) == 2 or not np.isin(column, atoms).all():
        atoms = measures.atoms(ascending)
    return np.where(np.isin(column, atoms), np.searchsorted(atoms, column) + 1, 0).astype(np.int32)


def _least_redundancy(rows: FloatArray) -> float:
    """Return what the columns share at least: as much as normal ones that correlate alike."""
    n, d = rows.shape
    if d < 2 or n < _ROWS_PER_CORRELATED_COLUMN * d:
        return 0.0
    scores = measures.normal_scores(ranks_of(rows.T))
    correlation = np.einsum("ai,bi->ab", scores, scores) / n
    np.fill_diagonal(correlation, 1.0)
    by_chance = np.log1p(-np.arange(d) / (n - 1)).sum()
    return max(float(by_chance - np.linalg.slogdet(correlation)[1]) / 2, 0.0)


def _of_density(rows: FloatArray, options: Options) -> float:
    """Return the differential entropy of the columns that vary."""
    rows, log_volume = rows[:, (rows != rows[:1]).any(axis=0)], 0.0
    if rows.size == 0:
        return 0.0
    if rows.shape[1] > 1:
        frame = widths.best_frame(widths.describe(rows), options)
        rows, log_volume = frame.rows, frame.log_stretch
    how: dict[str, Any] = {"method": options.method, "rtol": options.rtol}
    how["n_threads"] = options.threads or None
    # The likelihood is flat at its maximum, so a rough width gives an accurate value.
    fit = run_selection(rows, Request(tol=1e-4, **how), steadied=False).fit
    rows = as_matrix(sorted_if_one_column(rows, None)[0])
    by_kernels = -fit.log_likelihood
    if fit.n_set_aside:
        by_kernels = -_log_likelihood_with_tails(rows, fit.bandwidth, how)
    if fit.n_merged - _rows_at_atoms(rows, fit.atoms) > _FEW_COPIES * len(rows):
        # Copies draw the plain likelihood's entropy down, and long tails the guarded one's.
        return log_volume + max(by_kernels, -fit.log_likelihood)
    if rows.shape[1] == 1 and not np.any(fit.heap_step):
        by_spacings = _of_spacings(np.sort(rows[:, 0]))
        # It is the noisier of the two, so it must be lower by more than chance.
        if -math.inf < by_spacings < by_kernels - 1 / math.sqrt(len(rows)):
            return log_volume + by_spacings
    return log_volume + by_kernels


def _rows_at_atoms(rows: FloatArray, atoms: Any) -> int:
    """Count the rows that repeat because their value is common, and not because they are copies."""
    by_column = [np.isin(column, own) for column, own in zip(rows.T, atoms, strict=True)]
    return int(np.any(by_column, axis=0).sum())


def _of_spacings(ascending: FloatArray) -> float:
    """Return the entropy from the length that each row's neighbours span (Vasicek's estimate).

    It follows a density whose scale changes by orders of magnitude, as no single width can.
    """
    n = len(ascending)
    firsts = np.flatnonzero(np.r_[True, ascending[1:] != ascending[:-1]])
    counts, places = np.diff(firsts, append=n), np.arange(n)
    reach = round(n ** (1 / 3))
    low, high = (places - reach).clip(0), (places + reach).clip(max=n - 1)
    with np.errstate(all="ignore"):
        gaps = np.r_[math.inf, np.diff(ascending[firsts]), math.inf]
        # Equal values are spread evenly over their cell.
        cells = np.minimum(gaps[:-1], gaps[1:]).repeat(counts)
        within = (places - firsts.repeat(counts) + 0.5) / counts.repeat(counts) - 0.5
        spread = ascending + cells * within
        mean_log = np.log(spread[high] - spread[low]).mean()
    harmonic = np.r_[0.0, np.cumsum(1 / np.arange(1, n + 1))]
    return float(mean_log + harmonic[n] - harmonic[high - low - 1].mean())


def _log_likelihood_with_tails(rows: FloatArray, width: ArrayLike, how: dict[str, Any]) -> float:
    """Return the leave-one-out likelihood, with the nearest neighbour's density at isolated rows.

    That is Kozachenko and Leonenko's. The kernel's own tail is far too low there, and the guarded
    criterion's background too high.
    """
    n, d = rows.shape
    log_sums = kernel_sum(rows, bandwidth=width, leave_one_out=True, log=True, **how)
    log_unit = d / 2 * math.log(2 * math.pi)
    logs = log_sums.copy()
    # An isolated row's sum is its nearest neighbour's kernel, which tells their distance.
    isolated = log_sums < -(d + 1) / 2
    squares = -2 * log_sums[isolated].clip(-1e300)
    log_ball = d / 2 * np.log(math.pi * squares) - math.lgamma(d / 2 + 1)
    logs[isolated] = np.maximum(logs[isolated], log_unit - log_ball - np.euler_gamma)
    return float(logs.mean() - math.log(n - 1) - engine.log_volume(np.asarray(width), d))
