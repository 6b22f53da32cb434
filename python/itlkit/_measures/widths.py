"""The widths that the measures take when none is given."""

import math
from typing import Any, NamedTuple

import numpy as np

from .._bandwidth.selection import Request, run_selection
from .._base.columns import Columns
from .._base.options import Options
from .._base.validation import FloatArray
from .._engine.sums import kernel_sum
from .._native import bandwidth, engine, measures, stats
from .quadratic import PAIR_WIDENING
from .width_factors import FEWEST_CELLS, entropy_factor, information_cells, information_factor

# The pilot needs only a rough width, from this many rows of one, two, or more columns.
_PILOT_ROWS = (20_000, 2_000, 1_000)
_PILOT_TOL = 1e-2
_LEAST_PILOT_ROWS = 30
_ROWS_PER_CELL = 4  # In a divergence.
_OUTLYING = 6.0  # Standard deviations.
_WORTH_DECORRELATING = 0.2  # Nats.


class Sample(NamedTuple):
    """Rows of shape (n, d), and for each column facts that do not depend on their order."""

    rows: FloatArray
    medians: FloatArray
    deviations: FloatArray  # Without outliers; 0 for a constant column.
    is_tied: bool  # Whether most of some column's values repeat another.
    least_widths: FloatArray  # What rounding allows, where most values are tied; otherwise 0.


def describe(rows: FloatArray) -> Sample:
    """Measure each column of finite rows."""
    return Sample(rows, **measures.describe(np.sort(rows.T, axis=1).T))


def describe_varying(rows: FloatArray, columns: Columns) -> Sample:
    """Measure rows whose entropy is wanted, which a constant column makes minus infinity."""
    if len(rows) < 2:
        raise ValueError("X needs at least 2 rows to choose a bandwidth from; got only one row")
    sample = describe(rows)
    if not sample.deviations.all():
        label = columns.label(int(sample.deviations.argmin()))
        raise ValueError(f"X has no spread: {label} is constant")
    return sample


def _standardised(sample: Sample, columns: Any = slice(None)) -> FloatArray:
    with np.errstate(over="ignore"):
        z = (sample.rows - sample.medians)[:, columns] / sample.deviations[columns]
    return np.asarray(z.clip(-1e100, 1e100))


def _some_rows(sample: Sample) -> FloatArray:
    """Return the standardised varying columns of a few rows, the same for any order of them."""
    varying = sample.deviations > 0
    z = _standardised(sample, varying)
    size = _PILOT_ROWS[min(z.shape[1], len(_PILOT_ROWS)) - 1]
    if len(z) <= size:
        return z
    # At random: rows that were evenly spread would look smoother to the likelihood than any sample.
    picks = np.random.default_rng(0).choice(len(z), size, replace=False, shuffle=False)
    if z.shape[1] == 1:
        return np.sort(z, axis=0)[picks]
    keys = np.einsum("ij,j->i", z, np.sqrt(np.arange(2.0, z.shape[1] + 2)))
    return np.asarray(z[np.argsort(keys)[picks]])


class _Pilot(NamedTuple):
    scales: FloatArray  # Each column's deviation, or less where the sample has modes or ridges.
    entropy: float


def _pilot(sample: Sample, options: Options) -> _Pilot:
    """Compare the likelihood's widths for some of the rows with those of a normal sample."""
    z, scales = _some_rows(sample), sample.deviations.copy()
    (n, d), varying = z.shape, scales > 0
    log_volume = float(np.log(scales[varying]).sum())
    # With fewer rows than this, the likelihood cannot tell detail from chance.
    if d == 0 or n < max(_LEAST_PILOT_ROWS, 10 * d):
        return _Pilot(scales, log_volume + d / 2 * math.log(2 * math.pi * math.e))
    request = Request(tol=_PILOT_TOL, rtol=1e-6, n_threads=options.threads or None)
    fit = run_selection(z, request, steadied=False).fit
    scales[varying] *= np.minimum(np.asarray(fit.bandwidth) / bandwidth.normal_width(n, d), 1.0)
    return _Pilot(scales, log_volume - fit.log_likelihood)


def _comparison_scales(sample: Sample, factor: float, cells: float, options: Options) -> FloatArray:
    """Return the pilot's scales, widened until kernels of `factor` scales have at most `cells`.

    An edge or a ridge draws the pilot's widths in, until few rows meet and chance is all that a
    divergence or a mutual information shows. The narrowed columns widen first.
    """
    scales, varying = _pilot(sample, options).scales, sample.deviations > 0
    if not varying.any():
        return scales
    z, shares = _some_rows(sample), scales[varying] / sample.deviations[varying]

    def widened(doublings: float) -> FloatArray:
        grown = shares * 2**doublings
        return np.asarray(np.maximum(np.minimum(grown, 1.0), grown.min()))

    def log_excess(doublings: int) -> float:
        width, threads = PAIR_WIDENING * factor * widened(doublings), options.threads or None
        sums = kernel_sum(z, bandwidth=width, leave_one_out=True, rtol=1e-6, n_threads=threads)
        return -math.log(cells * max(sums.mean() / (len(z) - 1), 1e-300))

    doublings, before, excess = 0, 0.0, log_excess(0)
    while excess > 0:
        doublings += 1
        before, excess = excess, log_excess(doublings)
    if doublings:
        shares = widened(doublings + excess / (before - excess))
    with np.errstate(over="ignore"):
        scales[varying] = np.minimum(shares * sample.deviations[varying], 1e299)
    return scales


def _log_determinant(lower: FloatArray) -> float:
    return engine.log_volume(lower, len(lower)) - engine.log_volume(np.ones(()), len(lower))


def _correlation_factor(sample: Sample) -> FloatArray | None:
    """Return the Cholesky factor of the columns' correlations, if they are worth undoing."""
    n, d = sample.rows.shape
    if d == 1 or n < 10 * d or sample.is_tied:
        return None
    z = _standardised(sample)
    ordinary = z[(np.abs(z) < _OUTLYING).all(axis=1)]
    if len(ordinary) < 5 * d or not np.ptp(ordinary, axis=0).all():
        return None
    factor = stats.covariance_factor(ordinary / ordinary.std(axis=0))
    if factor is None:
        return None
    by_chance = d * (d - 1) / (4 * len(ordinary))
    gain = -_log_determinant(factor) - by_chance
    return factor if gain > _WORTH_DECORRELATING else None


class Frame(NamedTuple):
    """Coordinates in which one width per column suits a sample."""

    rows: FloatArray
    matrix: FloatArray | None  # Lower triangular; it maps them back. None for the sample's own.
    scales: FloatArray
    log_stretch: float = 0.0  # Of volumes, by that matrix.


def best_frame(sample: Sample, options: Options) -> Frame:
    """Undo strong correlations, unless they come from modes that are round themselves."""
    own, factor = _pilot(sample, options), _correlation_factor(sample)
    if factor is not None:
        rows = np.asarray(_standardised(sample) @ np.linalg.inv(factor).T)
        matrix, turned = sample.deviations[:, None] * factor, _pilot(describe(rows), options)
        frame = Frame(rows, matrix, turned.scales, _log_determinant(matrix))
        if turned.entropy + frame.log_stretch < own.entropy:
            return frame
    return Frame(sample.rows, None, own.scales)


def _floored(widths: FloatArray, least: FloatArray) -> FloatArray:
    return np.asarray(np.maximum(widths, least).clip(1e-300, 1e299))


def entropy_width(sample: Sample, options: Options) -> FloatArray:
    """Return the width for the information potential and Rényi's entropies."""
    frame = best_frame(sample, options)
    widths = entropy_factor(*sample.rows.shape) * frame.scales
    return _floored(widths, sample.least_widths) if frame.matrix is None else frame.matrix * widths


def shared_scales(first: FloatArray, second: FloatArray, gaps: FloatArray) -> FloatArray:
    """Return the root mean square of two samples' scales, or a stand-in where both are 0."""
    scales = np.hypot(first, second) / math.sqrt(2)
    if scales.all():
        return np.asarray(scales)
    return np.where(scales > 0, scales, np.where(gaps != 0, np.abs(gaps).clip(1e-300, 1e298), 1.0))


def correntropy_width(x: FloatArray, y: FloatArray) -> FloatArray:
    """Return the signals' own spread, widened so that the columns together count as one."""
    first, second = (describe(rows).deviations for rows in (x, y))
    return np.asarray(math.sqrt(x.shape[1]) * shared_scales(first, second, 0.5 * x[0] - 0.5 * y[0]))


def divergence_width(x: FloatArray, y: FloatArray, factor: float, options: Options) -> FloatArray:
    """Return one width for both samples, which does not grow with the distance between them."""
    samples = describe(x), describe(y)
    cells = max(min(len(x), len(y)) / _ROWS_PER_CELL, FEWEST_CELLS)
    first, second = (_comparison_scales(sample, factor, cells, options) for sample in samples)
    # The finer sample needs a narrow kernel and the coarser a wide one.
    between = np.sqrt(first) * np.sqrt(second)
    scales = np.where(between > 0, between, shared_scales(first, second, 0.5 * x[0] - 0.5 * y[0]))
    return _floored(factor * scales, np.maximum(samples[0].least_widths, samples[1].least_widths))


def information_width(rows: FloatArray, options: Options) -> FloatArray:
    """Return the widths of one side of a mutual information, from that side alone."""
    sample, factor = describe(rows), information_factor(*rows.shape)
    scales = _comparison_scales(sample, factor, information_cells(len(rows)), options)
    return _floored(factor * np.where(scales > 0, scales, 1.0), sample.least_widths)
