"""A smooth curve through a scatter plot."""

from statistics import NormalDist
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from .._base.public import public
from .._base.table import (
    check_same_rows,
    complete_rows,
    read_cells,
    read_numbers,
    with_levels,
    with_policy,
)
from .._base.validation import as_number, as_weights
from .._regression.local import KernelRegressor
from ._ticks import drawn, label_times
from ._view import DATA_COLOUR

_NODES = 400
_MOST_DRAWN = 20_000  # Rows of each kind. More would only hide each other.


@public("itlkit.plot")
def regression(
    x: Any,
    y: Any,
    *,
    weights: ArrayLike | None = None,
    level: float = 0.95,
    label: str | None = None,
    ax: Axes | None = None,
    **options: Any,
) -> Axes:
    """Draw the rows, `KernelRegressor`'s curve and its band. Crosses mark the discounted rows.

    A column of levels gets a point and a bar for each.

    Parameters
    ----------
    x, y : array-like of shape (n,)
        Either may hold dates or durations.
    weights : array-like of shape (n,), optional
    level : float
        The band's confidence at each place, for the curve and not for new targets.
    label : str, optional
        The curve's name in a legend.
    ax : Axes, optional
    **options
        Passed to `KernelRegressor`, as are `discrete` and `nan_policy`.

    Examples
    --------
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 500))
    >>> len(itl.plot.regression(x, np.sin(x) + 0.2 * noise).lines)
    1
    """
    if as_number(level, "level", high=1) == 1:
        raise ValueError("level must be below 1; got 1")
    nan_policy = options.pop("nan_policy", "raise")
    table, ys = with_policy(read_cells(x, "x"), nan_policy), read_numbers(y, "y", nan_policy)
    for side in (table, ys):
        if side.columns.width != 1:
            raise ValueError(f"{side.name} must be one column; got shape {side.values.shape}")
    check_same_rows(table, ys)
    masses = None if weights is None else as_weights(weights, len(ys.values))
    if (kept := complete_rows(table, ys, min_rows=1)) is not None:
        table, ys, masses = (
            table.rows(kept),
            ys.rows(kept),
            None if masses is None else masses[kept],
        )
    table = with_levels(table, options.pop("discrete", "auto"))
    places, levels, targets = table.values[:, 0], table.columns.levels.get(0), ys.values[:, 0]
    if "bandwidth" in options:
        options["bandwidth"] = table.columns.widths(options["bandwidth"])
    model = KernelRegressor(discrete=levels is not None, **options)
    model.fit(table.values, targets, masses)
    if levels is None:
        # Half of the nodes follow the rows, so that a crowded stretch keeps its detail.
        even = np.linspace(0, 1, _NODES)
        nodes = np.union1d(places.min() + even * np.ptp(places), np.quantile(places, even))
    else:
        nodes = np.arange(float(len(levels)))
    fitted, errors = model.predict(nodes[:, None], return_std=True)
    reach = NormalDist().inv_cdf(0.5 + level / 2) * errors
    if levels is None:
        places, nodes = drawn(places, table.columns), drawn(nodes, table.columns)
    targets, low, middle, high = (
        drawn(heights, ys.columns) for heights in (targets, fitted - reach, fitted, fitted + reach)
    )

    ax = ax or plt.subplots(layout="constrained")[1]
    size = float(np.clip(400 / np.sqrt(len(places)), 3, 20))
    for chosen, style in [
        (model.inlier_mask_, {"color": DATA_COLOUR, "linewidths": 0}),
        (~model.inlier_mask_, {"color": "C3", "marker": "x", "linewidths": 0.8}),
    ]:
        rows = np.flatnonzero(chosen)
        if len(rows) > _MOST_DRAWN:
            rows = np.random.default_rng(0).choice(rows, _MOST_DRAWN, replace=False)
        ax.scatter(places[rows], targets[rows], size, **style)  # type: ignore[arg-type]
    if levels is None:
        colour = ax.plot(nodes, middle, label=label)[0].get_color()
        ax.fill_between(nodes, low, high, color=colour, alpha=0.25, lw=0)
        label_times(ax.xaxis, table.columns)
    else:
        ax.errorbar(nodes, middle, high - middle, fmt="o", capsize=4, label=label)
        ax.set_xticks(nodes, table.columns.level_names(0), parse_math=False)
    label_times(ax.yaxis, ys.columns)
    for side, set_label in ((table, ax.set_xlabel), (ys, ax.set_ylabel)):
        if side.columns.names:
            set_label(str(side.columns.names[0]), parse_math=False)
    return ax
