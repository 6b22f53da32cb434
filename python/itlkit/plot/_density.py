"""A density estimate over its data."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from .._base.estimators import check_fitted
from .._base.public import public
from .._density.estimator import KernelDensity
from ._contours import draw_contours
from ._curves import draw_bubbles, draw_curve, draw_curve_per_level, draw_stems
from ._view import View, log_heights


@public("itlkit.plot")
def density(
    estimate: KernelDensity | ArrayLike,
    *,
    ax: Axes | None = None,
    label: str | None = None,
    color: Any = None,
    **options: Any,
) -> Axes:
    """Draw a density estimate of one or two columns over its data.

    One column gives a curve over a histogram, with atoms and levels as stems. Two give contours
    over the rows, which hold 20, 40, 60, 80 and 95% of new rows, or a curve for each level. A
    `log_scale` column gets a logarithmic axis, with the density of its logarithm, so that areas
    stay probabilities. Far rows are counted, not shown. A second call on one Axes widens its view.

    The bins are narrow enough for about four to span each main peak of the curve at half its
    height. They hold whole steps of rounded values, and number at most about 240.

    Parameters
    ----------
    estimate : fitted KernelDensity, or data of shape (n,), (n, 1) or (n, 2)
    ax : Axes, optional
    label : str, optional
        For the legend.
    color : optional
        By default, the next of the Axes.
    **options
        Passed to `KernelDensity`, to fit data.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=200)
    >>> ax = itl.plot.density(x, label="default")
    >>> itl.plot.density(x, ax=ax, label="one width", adaptive=False).get_ylabel()
    'density'
    """
    if isinstance(estimate, KernelDensity) and options:
        raise TypeError(f"a fitted estimate takes no options; got {', '.join(options)}")
    kde = (
        estimate if isinstance(estimate, KernelDensity) else KernelDensity(**options).fit(estimate)
    )
    check_fitted(kde)
    if kde.n_features_in_ > 2:
        raise ValueError(f"density draws one or two columns; got {kde.n_features_in_}")
    if not len(kde.data_):
        raise ValueError("density needs rows that have both columns; got none")
    ax = ax or plt.subplots(layout="constrained")[1]
    earlier = {"x": ax.get_xlim(), "y": ax.get_ylim()} if ax.has_data() else {}
    style = {
        name: given for name, given in (("label", label), ("color", color)) if given is not None
    }
    views = {c: View(kde, c) for c, known in enumerate(kde.levels_) if known is None}
    unnamed = [""] * kde.n_features_in_
    names = [name if isinstance(name, str) else "" for name in kde._columns.names or unnamed]

    if len(views) == 2:
        draw_contours(kde, list(views.values()), ax, style)
    elif kde.n_features_in_ == 1:
        _draw_column(kde, views.get(0), ax, style)
    elif views:
        ((column, view),) = views.items()
        draw_curve_per_level(kde, view, column, ax, style)
        ax.legend(title=names.pop(1 - column))
    else:
        draw_bubbles(kde, ax, style)
    for letter, view in zip("xy", views.values(), strict=False):
        view.show(ax, letter, earlier.get(letter))
    if len(names) == 1:
        ax.set_ylim(0, max(1.05 * ax.dataLim.y1, earlier.get("y", (0, 0))[1]))
    ax.set(**{f"{letter}label": name for letter, name in zip("xy", names, strict=False) if name})
    if views:
        _count_hidden(list(views.values()), ax)
    if label is not None and len(names) == kde.n_features_in_:
        ax.legend()
    return ax


def _draw_column(kde: KernelDensity, view: View | None, ax: Axes, style: dict[str, Any]) -> None:
    if view is not None:
        draw_curve(kde, view, ax, style)
        return
    shares = np.exp(log_heights(kde, kde._estimate.landmarks()[:, None]))
    draw_stems(kde._columns.level_names(0), shares, ax, style)
    ax.margins(x=0.2)


def _count_hidden(views: list[View], ax: Axes) -> None:
    hidden = ~np.all([view.in_view for view in views], axis=0)
    if not (count := np.count_nonzero(hidden)):
        return
    note = f"{count:,} far {'row' if count == 1 else 'rows'} out of view"
    if len(views) == 1 and len(far := np.unique(views[0].places[hidden])) == 1:
        (value,) = views[0].columns.spelled(views[0].column, views[0].to_data(far))
        note += f", at {value}"
    above = sum("out of view" in text.get_text() for text in ax.texts)
    ax.annotate(
        note,
        (1, 1.01 + 0.04 * above),
        xycoords="axes fraction",
        ha="right",
        va="bottom",
        size="small",
    )
