"""A smooth curve through a scatter plot."""

from statistics import NormalDist
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from .._base.containers import column_names
from .._base.estimators import as_targets
from .._base.public import public
from .._base.tables import read_table
from .._base.validation import as_number, check_finite
from .._regression.local import KernelRegressor
from ._view import DATA_COLOUR

_NODES = 400
_MOST_DRAWN = 20_000  # Rows of each kind. More would only hide each other.


@public("itlkit.plot")
def regression(
    x: Any,
    y: ArrayLike,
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
    weights : array-like of shape (n,), optional
    level : float
        The band's confidence at each place, for the curve and not for new targets.
    label : str, optional
        The curve's name in a legend.
    ax : Axes, optional
    **options
        Passed to `KernelRegressor`.

    Examples
    --------
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 500))
    >>> len(itl.plot.regression(x, np.sin(x) + 0.2 * noise).lines)
    1
    """
    if as_number(level, "level", high=1) == 1:
        raise ValueError("level must be below 1; got 1")
    table = read_table(x, "x", options.pop("discrete", "auto"))
    if table.values.shape[1] != 1:
        raise ValueError(f"x must be one column; got shape {table.values.shape}")
    check_finite(table.values, "x", x)
    places, levels, targets = table.values[:, 0], table.levels[0], as_targets(y, len(table.values))
    model = KernelRegressor(discrete=levels is not None, **options)
    model.fit(table.values, targets, weights)
    if levels is None:
        # Half of the nodes follow the rows, so that a crowded stretch keeps its detail.
        even = np.linspace(0, 1, _NODES)
        nodes = np.union1d(places.min() + even * np.ptp(places), np.quantile(places, even))
    else:
        nodes = np.arange(float(len(levels)))
    fitted, errors = model.predict(nodes[:, None], return_std=True)
    reach = NormalDist().inv_cdf(0.5 + level / 2) * errors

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
        colour = ax.plot(nodes, fitted, label=label)[0].get_color()
        ax.fill_between(nodes, fitted - reach, fitted + reach, color=colour, alpha=0.25, lw=0)
    else:
        ax.errorbar(nodes, fitted, reach, fmt="o", capsize=4, label=label)
        names = [name if isinstance(name, str) else f"{name:g}" for name in levels.tolist()]
        ax.set_xticks(nodes, names, parse_math=False)
    for values, set_label in ((x, ax.set_xlabel), (y, ax.set_ylabel)):
        if name := (column_names(values) or [getattr(values, "name", None)])[0]:
            set_label(str(name), parse_math=False)
    return ax
