"""The part of a column that a figure of its density shows."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from .._base.validation import FloatArray
from .._density.estimator import KernelDensity
from ._ticks import drawn, label_short_log_axis, label_times

DATA_COLOUR = "0.72"
_MOST_BINS = 240  # More would be under two pixels wide in a default figure.
_BINS_PER_PEAK = 4  # The tallest bar then has over 90% of a bell's height, wherever the edges fall.
_LEAST_PEAK = 0.25  # Of the tallest. Lower peaks are often single rows.
_FENCE = 1.25  # Rows this many spans of the central 90% beyond it are left out of view.


class View:
    """One column of numbers. Places are on its axis: logarithms, if it has `log_scale`."""

    def __init__(self, kde: KernelDensity, column: int) -> None:
        self.columns, self.column = kde._columns, column
        self.logged = bool(kde.log_scale_[column])
        self.ends = (-np.inf, np.inf) if kde.bounds_ is None else kde.bounds_[column]
        self.atoms = kde._estimate.atoms(column)
        values = kde._rows[:, column]
        self.places, self.at_atom = self.to_axis(values), np.isin(values, self.atoms)
        # A sentinel must not set the view, unless the atoms are all that there is.
        rest = self.places[~self.at_atom]
        self.is_smooth = len(rest) > min(0.02 * len(values), 10) and np.ptp(rest) > 0
        width = 0.0 if kde._estimate.parts() else _width_along(np.asarray(kde.bandwidth_), column)
        lower, upper = np.quantile(
            rest if self.is_smooth else self.places, [0.05, 0.95], method="nearest"
        )
        margin = _FENCE * max(upper - lower, 3 * width) or np.inf
        self.in_view = (self.places >= lower - margin) & (self.places <= upper + margin)
        shown = self.places[self.in_view]
        padding = max(3 * width, max(0.05, 3 / (len(shown) + 3)) * np.ptp(shown))
        self.low, self.high = shown.min() - padding, shown.max() + padding

    def to_axis(self, values: FloatArray) -> FloatArray:
        return np.log(values) if self.logged else values

    def to_data(self, places: FloatArray) -> FloatArray:
        return np.asarray(np.clip(np.exp(places) if self.logged else places, *self.ends))

    def drawn(self, values: Any) -> Any:
        """Return values of the data as Matplotlib takes them."""
        return drawn(values, self.columns, self.column)

    def grid(self, count: int) -> FloatArray:
        """Return values that are spread half evenly, and half as the rows are.

        Only a few quantiles guide them. Nodes on the rows themselves would flatter those rows.
        """
        guides = np.quantile(self.places[self.in_view], np.linspace(0, 1, 16))
        marks = np.r_[self.low, guides, self.high]
        ranks = (marks - self.low) / (self.high - self.low) + np.linspace(0, 1, len(marks))
        values = np.unique(self.to_data(np.interp(np.linspace(0, 2, count), ranks, marks)))
        return values[~np.isin(values, self.atoms)]

    def bin_edges(self, grid: FloatArray, heights: FloatArray) -> FloatArray:
        """Return bins that suit the number of rows, or finer ones if the curve's peaks need them.

        Bins hold whole cells of rounded values, or some would hold one more than others.
        """
        shown = self.places[self.in_view & ~self.at_atom]
        span, gaps = np.ptp(shown), np.diff(np.unique(shown))
        spread = np.ptp(np.quantile(shown, [0.25, 0.75]))
        detail = _narrowest_peak(self.to_axis(grid), heights) / _BINS_PER_PEAK
        size = max(min(spread / len(shown) ** (1 / 3), detail), span / _MOST_BINS)
        step = np.quantile(gaps, 0.25) if len(gaps) < 0.9 * len(shown) else 0
        size = np.ceil(size / step) * step if step else span / np.ceil(span / size) * (1 + 1e-9)
        return np.asarray(
            shown.min() - step / 2 + size * np.arange(int((span + step / 2) / size) + 2)
        )

    def show(self, ax: Axes, letter: str, earlier: tuple[float, float] | None) -> None:
        """Set an axis's scale and limits, which also take in an earlier figure's."""
        axis = getattr(ax, f"{letter}axis")
        ends = axis.convert_units(self.drawn(self.to_data(np.array([self.low, self.high]))))
        limits = [*ends, *(earlier or ())]
        scale = "log" if self.logged else getattr(ax, f"get_{letter}scale")()
        ax.set(**{f"{letter}scale": scale, f"{letter}lim": (min(limits), max(limits))})
        if self.logged and max(limits) < 1000 * min(limits):
            label_short_log_axis(axis)
        label_times(axis, self.columns, self.column)


def _narrowest_peak(places: FloatArray, heights: FloatArray) -> float:
    """Return the shortest stretch over which a curve stays above half the height of a peak."""
    padded, ends = np.pad(heights, 1), np.pad(places, 1, mode="edge")
    is_peak = (heights > padded[:-2]) & (heights >= padded[2:])
    shortest = np.inf
    for peak in 1 + np.flatnonzero(is_peak & (heights >= _LEAST_PEAK * heights.max())):
        below = np.flatnonzero(padded <= padded[peak] / 2)
        shortest = min(shortest, ends[below[below > peak][0]] - ends[below[below < peak][-1]])
    return shortest


def _width_along(widths: FloatArray, column: int) -> float:
    return float(np.hypot.reduce(np.atleast_1d(widths[column] if widths.ndim else widths)))


def log_heights(kde: KernelDensity, rows: FloatArray) -> FloatArray:
    """Return the log density of coded rows in the units of the axes, without the atoms' spikes."""
    logs = kde._estimate.without_spikes().log_density(rows, kde._options())
    return np.asarray(logs + np.log(rows[:, kde.log_scale_]).sum(axis=1))
