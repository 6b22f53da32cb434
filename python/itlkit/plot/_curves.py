"""Draws a density of one column of numbers, or of levels."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from .._base.validation import FloatArray
from .._density.estimator import KernelDensity
from ._view import DATA_COLOUR, View, log_heights

_MOST_RUG_ROWS = 500
_LEAST_NAMED_MASS = 0.05  # A smaller atom is named only if it is the largest.


def draw_curve(kde: KernelDensity, view: View, ax: Axes, style: dict[str, Any]) -> None:
    """Draw the curve over a histogram, and the atoms as stems."""
    atoms = view.atoms[
        (view.to_axis(view.atoms) >= view.low) & (view.to_axis(view.atoms) <= view.high)
    ]
    below = np.nextafter(atoms - 1e-13 * np.abs(atoms), -np.inf)
    masses = kde._estimate.cdf(atoms, kde._options()) - kde._estimate.cdf(below, kde._options())
    if len(atoms) and not view.is_smooth:
        draw_stems(view.drawn(atoms), masses, ax, style)
        return
    ends = view.to_data(np.array([view.low, view.high]))
    landmarks = kde._estimate.landmarks()
    grid = np.union1d(view.grid(600), landmarks[(landmarks > ends[0]) & (landmarks < ends[1])])
    heights = np.exp(log_heights(kde, grid[:, None]))
    (line,) = ax.plot(view.drawn(grid), heights, **style)
    colour = line.get_color()
    counted = view.in_view & ~view.at_atom
    if view.is_smooth:
        edges = view.bin_edges(grid, heights)
        weights = np.ones(len(counted)) if kde.weights_ is None else kde.weights_
        bars = np.histogram(view.places[counted], edges, weights=weights[counted] / weights.sum())[
            0
        ]
        places = view.drawn(np.exp(edges) if view.logged else edges)
        ax.stairs(bars / np.diff(edges), places, fill=True, color=colour, alpha=0.2, zorder=1)
    if np.count_nonzero(counted) <= _MOST_RUG_ROWS:
        rug = view.drawn(view.to_data(view.places[counted]))
        ax.plot(rug, np.zeros(len(rug)), marker=2, linestyle="", color=colour, markeredgewidth=0.6)
    if len(atoms):
        _draw_atoms(view.drawn(atoms), masses, 1.1 * heights.max(), ax, colour)
    name = "density per day" if view.columns.times else "density"
    ax.set_ylabel("density of the logarithm" if view.logged else name)


def _draw_atoms(atoms: Any, masses: FloatArray, top: float, ax: Axes, colour: Any) -> None:
    """A mass has no place on an axis of density, so the stems are in proportion, and say theirs."""
    lengths = top * masses / max(masses.max(), 0.1)
    draw_stems(atoms, lengths, ax, {"color": colour})
    for atom in np.flatnonzero(masses >= min(_LEAST_NAMED_MASS, masses.max())):
        place, text = (atoms[atom], lengths[atom]), f"{100 * masses[atom]:.2g}%"
        ax.annotate(text, place, (5, 0), textcoords="offset points", va="center", size="small")


def draw_stems(places: Any, heights: FloatArray, ax: Axes, style: dict[str, Any]) -> None:
    (dots,) = ax.plot(places, heights, "o", markersize=4, **style)
    ax.vlines(places, 0, heights, color=dots.get_color(), linewidth=1.2)
    ax.set_ylabel("probability")


def draw_curve_per_level(
    kde: KernelDensity, view: View, column: int, ax: Axes, style: dict[str, Any]
) -> None:
    """Draw the density of the numbers in `column` jointly with each level of the other."""
    grid = view.grid(600)
    rows = np.column_stack([grid, grid])
    for code, level in enumerate(view.columns.level_names(1 - column)):
        rows[:, 1 - column] = code
        label = ", ".join(filter(None, [style.get("label"), level]))
        dashes = ("-", "--", ":", "-.")[code % 4 if "color" in style else 0]
        ax.plot(
            view.drawn(grid),
            np.exp(log_heights(kde, rows)),
            linestyle=dashes,
            **{**style, "label": label},
        )
    ax.set_ylabel("joint density")


def draw_bubbles(kde: KernelDensity, ax: Axes, style: dict[str, Any]) -> None:
    """Draw each pair of levels with an area in proportion to its probability."""
    codes = np.indices([len(known) for known in kde.levels_]).reshape(2, -1)
    shares = np.exp(log_heights(kde, codes.T.astype(np.float64)))
    across, up = (np.take(kde._columns.level_names(c), codes[c]).tolist() for c in (0, 1))
    ax.scatter(across, up, s=1500 * shares, **{"color": DATA_COLOUR, **style})
    ax.margins(0.25)
