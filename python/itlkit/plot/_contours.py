"""Draws a density of two columns of numbers."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from scipy.interpolate import RegularGridInterpolator
from scipy.spatial.distance import cdist

from .._base.validation import FloatArray
from .._density.estimator import KernelDensity
from ._view import DATA_COLOUR, View, log_heights

_MOST_DOTS = 20_000
_GRID = 560
_LABEL_ROOM = 0.1  # As a share of the view.
_ENCLOSED = np.array([0.95, 0.8, 0.6, 0.4, 0.2])  # The share of new rows inside each contour.


def draw_contours(kde: KernelDensity, views: list[View], ax: Axes, style: dict[str, Any]) -> None:
    """Draw labelled contours over the rows."""
    dots = kde._rows[np.random.default_rng(0).permutation(len(kde._rows))[:_MOST_DOTS]]
    size, colour = np.clip(400 / np.sqrt(len(dots)), 2, 20), style.get("color")
    tone = {"color": DATA_COLOUR} if colour is None else {"color": colour, "alpha": 0.25}
    ax.scatter(
        views[0].drawn(dots[:, 0]),
        views[1].drawn(dots[:, 1]),
        s=size,
        linewidths=0,
        label=style.get("label"),
        **tone,
    )
    across, up = (view.grid(_GRID) for view in views)
    nodes = np.stack(np.meshgrid(across, up, indexing="ij"), axis=-1)
    surface = log_heights(kde, nodes.reshape(-1, 2)).reshape(nodes.shape[:2]).clip(-1e6)
    drawn = RegularGridInterpolator((across, up), surface, bounds_error=False, fill_value=-np.inf)
    levels, shares = _levels(kde, views, drawn)
    if not len(levels):
        return
    shades = plt.get_cmap("viridis_r")(np.linspace(0.25, 1, len(levels)))
    colours = shades if colour is None else [colour]
    contours = ax.contour(
        views[0].drawn(across),
        views[1].drawn(up),
        surface.T,
        levels,
        colors=colours,
        linewidths=1.1,
        linestyles="solid",
    )
    spans = np.array([np.ptp(across), np.ptp(up)])
    _label(ax, [np.asarray(path.vertices) for path in contours.get_paths()], shares, spans)


def _label(ax: Axes, lines: list[FloatArray], shares: FloatArray, spans: FloatArray) -> None:
    """Label each contour once, from the innermost out, as near the last label as leaves room.

    Matplotlib's own labels go on every island, and cut gaps into the lines.
    """
    taken: list[FloatArray] = []
    for line, share in zip(lines[::-1], shares[::-1], strict=True):
        if not len(line):
            continue
        room = cdist(line / spans, np.array(taken) / spans).min(axis=1) if taken else line[:, 1]
        place = line[np.argmin(np.abs(room - _LABEL_ROOM)) if taken else np.argmax(room)]
        taken.append(place)
        box = {"boxstyle": "round,pad=0.1", "color": "white", "alpha": 0.8}
        ax.annotate(
            f"{share:.0%}", tuple(place), ha="center", va="center", size="x-small", bbox=box
        )


def _levels(kde: KernelDensity, views: list[View], drawn: Any) -> tuple[FloatArray, FloatArray]:
    """Each row stands in for a new one: it has the drawn surface's height, less its own part in it.

    Rows at an atom are no part of that surface.
    """
    rows, weights = kde._rows, np.ones(len(kde._rows)) if kde.weights_ is None else kde.weights_
    heights, options = drawn(rows), kde._options()
    if len(rows) > 1:
        used = kde._training.used()
        held_out = kde._estimate.held_out(*used, options)[np.isfinite(used[0]).all(axis=1)]
        heights += held_out - kde._estimate.log_density(rows, options)
    smooth = ~(views[0].at_atom | views[1].at_atom)
    if not smooth.any():
        return np.empty(0), np.empty(0)
    order = np.argsort(heights[smooth])
    below = np.cumsum(weights[smooth][order])
    levels = heights[smooth][order][np.searchsorted(below / below[-1], 1 - _ENCLOSED)]
    levels, firsts = np.unique(levels, return_index=True)
    return levels[np.isfinite(levels)], _ENCLOSED[firsts][np.isfinite(levels)]
