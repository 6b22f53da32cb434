"""A density estimate over its data."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from .._base.estimators import check_fitted
from .._base.public import public
from .._base.validation import FloatArray
from .._density.estimator import KernelDensity
from ._ticks import label_short_log_axis

_DATA_COLOUR = "0.72"
_MOST_BINS = 120
_MOST_RUG_ROWS = 500
_MOST_DOTS = 20_000
_ENCLOSED = (0.95, 0.8, 0.6, 0.4, 0.2)  # The share of the rows inside each contour.
_FENCE = 3  # Rows this many spans of the central 90% beyond it are left out of view.


@public("itlkit.plot")
def density(estimate: KernelDensity | ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Draw a density estimate of one or two columns over its data.

    One column gives a curve over a histogram. Two give contours over the rows, around 20, 40, 60,
    80 and 95% of them. A `log_scale` column gets a logarithmic axis, with the density of its
    logarithm, so that areas stay probabilities. Far outliers are counted, not shown.

    Parameters
    ----------
    estimate : fitted KernelDensity, or array of shape (n,), (n, 1) or (n, 2)
        Data are fitted with the default settings.
    ax : Axes, optional

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=200)
    >>> itl.plot.density(itl.KernelDensity().fit(x)).get_ylabel()
    'density'
    """
    kde = estimate if isinstance(estimate, KernelDensity) else KernelDensity().fit(estimate)
    check_fitted(kde)
    if kde.n_features_in_ > 2:
        raise ValueError(f"density draws one or two columns; got {kde.n_features_in_}")
    ax = ax or plt.subplots(layout="constrained")[1]
    axes = [_Axis(kde, column) for column in range(kde.n_features_in_)]
    (_draw_curve if len(axes) == 1 else _draw_contours)(kde, axes, ax)
    names = getattr(kde, "feature_names_in_", [getattr(estimate, "name", None) or "", ""])
    for letter, axis, name in zip("xy", axes, names, strict=False):
        scale = "log" if axis.logged else "linear"
        limits = tuple(axis.to_data(np.array([axis.low, axis.high])))
        ax.set(**{f"{letter}scale": scale, f"{letter}lim": limits, f"{letter}label": name})
        if axis.logged and axis.high - axis.low < np.log(1000):
            label_short_log_axis(getattr(ax, f"{letter}axis"))
    if hidden := np.count_nonzero(~np.all([axis.in_view for axis in axes], axis=0)):
        note = f"{hidden} far {'row' if hidden == 1 else 'rows'} out of view"
        ax.annotate(
            note, (0.98, 0.97), xycoords="axes fraction", ha="right", va="top", size="small"
        )
    return ax


class _Axis:
    """One column of an estimate, in the units in which its kernel has a fixed width."""

    def __init__(self, kde: KernelDensity, column: int) -> None:
        self.logged = bool(kde.log_scale_[column])
        self.values = np.log(kde.data_[:, column]) if self.logged else kde.data_[:, column]
        widths = np.asarray(kde.bandwidth_)
        entries = widths[column] if widths.ndim else widths
        self.width = float(np.hypot.reduce(np.atleast_1d(entries)))
        steps = np.ravel(0 if kde.selection_ is None or self.logged else kde.selection_.step)
        self.step = float(steps[column % len(steps)])
        lower, upper = np.quantile(self.values, [0.05, 0.95], method="nearest")
        margin = _FENCE * max(upper - lower, 3 * self.width)
        self.in_view = (self.values >= lower - margin) & (self.values <= upper + margin)
        self.shown = self.values[self.in_view]
        padding = max(3 * self.width, 0.02 * np.ptp(self.shown))
        self.low, self.high = self.shown.min() - padding, self.shown.max() + padding
        self.ends = (-np.inf, np.inf) if kde.bounds_ is None else kde.bounds_[column]

    def to_data(self, places: FloatArray) -> FloatArray:
        return np.asarray(np.clip(np.exp(places) if self.logged else places, *self.ends))

    def grid(self, most: int) -> FloatArray:
        """Return places in the data's units, four to a width if that is at most `most`."""
        count = np.clip(4 * (self.high - self.low) / self.width, min(most, 200), most)
        return np.unique(self.to_data(np.linspace(self.low, self.high, int(count))))

    def bin_edges(self) -> FloatArray:
        """Bins hold whole cells of rounded values, or some would hold one more than others."""
        size = max(self.width, np.ptp(self.shown) / _MOST_BINS)
        size = np.ceil(size / self.step) * self.step if self.step else size
        count = int((np.ptp(self.shown) + self.step / 2) / size) + 1
        return np.asarray(self.shown.min() - self.step / 2 + size * np.arange(count + 1))


def _heights(kde: KernelDensity, rows: FloatArray) -> FloatArray:
    """Return the density in the units of the axes."""
    return np.asarray(np.exp(kde.score_samples(rows) + np.log(rows[:, kde.log_scale_]).sum(axis=1)))


def _draw_curve(kde: KernelDensity, axes: list[_Axis], ax: Axes) -> None:
    (axis,) = axes
    edges = axis.bin_edges()
    weights = np.ones(len(axis.values)) if kde.weights_ is None else kde.weights_
    masses = np.histogram(axis.shown, edges, weights=weights[axis.in_view] / weights.sum())[0]
    places = np.exp(edges) if axis.logged else edges
    ax.stairs(masses / np.diff(edges), places, fill=True, color=_DATA_COLOUR, alpha=0.6)
    grid = axis.grid(10_000)
    ax.plot(grid, _heights(kde, grid[:, None]))
    if len(axis.shown) <= _MOST_RUG_ROWS:
        rug = axis.to_data(axis.shown)
        ax.plot(rug, np.zeros_like(rug), marker=2, linestyle="", color="0.2", markeredgewidth=0.6)
    ax.set(ylabel="density of the logarithm" if axis.logged else "density", ylim=(0, None))


def _draw_contours(kde: KernelDensity, axes: list[_Axis], ax: Axes) -> None:
    picks = np.random.default_rng(0).permutation(len(kde.data_))[:_MOST_DOTS]
    dots = kde.data_[picks]
    size = np.clip(400 / np.sqrt(len(dots)), 2, 20)
    ax.scatter(dots[:, 0], dots[:, 1], s=size, color=_DATA_COLOUR, linewidths=0)
    heights = _heights(kde, dots)
    order = np.argsort(heights)
    below = np.cumsum(np.ones(len(dots)) if kde.weights_ is None else kde.weights_[picks][order])
    levels = np.unique(heights[order][np.searchsorted(below / below[-1], 1 - np.array(_ENCLOSED))])
    across, up = np.meshgrid(*(axis.grid(400) for axis in axes))
    surface = _heights(kde, np.column_stack([across.ravel(), up.ravel()])).reshape(across.shape)
    colours = plt.get_cmap("viridis_r")(np.linspace(0.25, 1, len(levels)))
    ax.contour(across, up, surface, levels, colors=colours, linewidths=1.1)
