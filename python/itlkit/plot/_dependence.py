"""What depends on what in a table."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm

from .._base.containers import column_names
from .._base.public import public
from .._base.validation import FloatArray, as_flag, as_floats
from .._measures.dependence.information import mutual_information_matrix

_MOST_WRITTEN, _MOST_NAMED = 15, 60  # Columns.


@public("itlkit.plot")
def dependence(X: Any, *, cluster: bool = True, ax: Axes | None = None, **options: Any) -> Axes:
    """Draw the mutual information of every pair of columns. The diagonal is left blank.

    Colours follow the square root, so that weak dependence shows beside strong.

    Parameters
    ----------
    X : array or frame of shape (n, d)
    cluster : bool
        Put columns that depend on each other side by side.
    ax : Axes, optional
    **options
        Passed to `mutual_information_matrix`.

    Examples
    --------
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 500))
    >>> itl.plot.dependence(np.c_[x, noise, x**2]).images[0].get_array().shape
    (3, 3)
    """
    labelled = mutual_information_matrix(X, **options)
    matrix = as_floats(labelled, "X").copy()
    d = len(matrix)
    np.fill_diagonal(matrix, 0.0)
    order = _clustered(matrix) if as_flag(cluster, "cluster") and d > 2 else list(range(d))
    shown = np.ma.array(matrix[np.ix_(order, order)], mask=np.eye(d, dtype=bool))
    side = min(3.5 + 0.3 * d, 11)
    ax = ax or plt.subplots(figsize=(side + 1, side), layout="constrained")[1]
    top = max(matrix.max(), 0.1)  # Or noise would fill the scale.
    image = ax.imshow(shown, cmap="Blues", norm=PowerNorm(0.5, 0, top), interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, label="mutual information (nats)", shrink=0.8)
    names = column_names(labelled) or range(d)
    places = range(0, d, -(-d // _MOST_NAMED))
    labels = [str(names[order[place]]) for place in places]
    ax.set_xticks(places, labels, rotation=45, ha="right", rotation_mode="anchor", parse_math=False)
    ax.set_yticks(places, labels, parse_math=False)
    for row, column in np.argwhere(shown.filled(0) >= 0.005) if d <= _MOST_WRITTEN else ():
        value = shown[row, column]
        colour = "white" if value > 0.4 * top else "black"
        ax.text(column, row, f"{value:.2f}", ha="center", va="center", color=colour, size="small")
    return ax


def _clustered(matrix: FloatArray) -> list[int]:
    from scipy.cluster.hierarchy import leaves_list, linkage

    distances = np.exp(-matrix[np.triu_indices(len(matrix), 1)])
    return list(leaves_list(linkage(distances, "average")))
