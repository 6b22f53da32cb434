"""Why a width was chosen."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from .._bandwidth.selection import Request, run_selection
from .._base.public import public
from .._base.table import read_cells
from ._ticks import label_short_log_axis


@public("itlkit.plot")
def criterion(X: Any, *, ax: Axes | None = None, **options: Any) -> Axes:
    """Draw the criterion of `select_bandwidth` against the width, and mark the chosen width.

    Several widths are scaled together. Widths that would show the data's rounding are shaded. On
    few rows, the chosen width leans towards a rule of thumb, and so can lie beside the curve's top.

    Parameters
    ----------
    X : array or frame of shape (n,) or (n, d)
    ax : Axes, optional
    **options
        Passed to `select_bandwidth`.

    Examples
    --------
    >>> itl.plot.criterion([0.0, 1.0, 1.5, 4.0]).get_xlabel()
    'bandwidth'
    """
    multiples = 2 ** (np.arange(-36, 25) / 10)
    fit, values = run_selection(X, Request(**options), multiples=multiples.tolist())
    widths = np.asarray(fit.bandwidth)
    single = widths.size == 1
    unit = widths.item() if single else 1.0
    ax = ax or plt.subplots(layout="constrained")[1]
    (line,) = ax.plot(unit * multiples, values)
    label = f"chosen: {unit:.3g}" if single else "chosen"
    if fit.few_rows:
        label += " (few rows)"
    ax.plot(unit, fit.log_likelihood, "o", color=line.get_color(), label=label)
    diagonal = np.diag(widths) if widths.ndim == 2 else widths
    if (floor := np.max(fit.min_bandwidth / diagonal)) > multiples[0]:
        ax.axvspan(
            unit * multiples[0], unit * floor, color="0.9", label="ties would show as spikes"
        )
    # The narrow side can fall by thousands, which would flatten the top.
    drop = max(fit.log_likelihood - values[-1], 1e-3)
    top = min(max(*values, fit.log_likelihood), fit.log_likelihood + drop)
    name = "bandwidth (days)" if read_cells(X, "X").columns.times else "bandwidth"
    ax.set(
        xscale="log",
        xlim=(unit * multiples[0], unit * multiples[-1]),
        ylim=(fit.log_likelihood - 1.1 * drop, top + 0.15 * drop),
        xlabel=name if single else "multiple of the chosen bandwidth",
        ylabel="leave-one-out log likelihood",
    )
    label_short_log_axis(ax.xaxis)
    ax.legend(loc="lower center")
    return ax
