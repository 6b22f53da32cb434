"""The tables and figures of the Z-EDM experiment.

`errors` holds each data set's test errors as (split, setting, hidden units). The settings are the
three losses, then the bandwidths of Fig. 4.
"""

import math
from itertools import combinations
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy.stats import mannwhitneyu

import itlkit as itl
import zedm_published as paper

Results = dict[str, NDArray[Any]]

HIDDEN = range(2, 21)
SWEPT_BANDWIDTHS = {"new_thyroid": (1.6, 2.0, 3.0, 5.0, 10.0), "wdbc": (0.5, 0.8, 1.0, 1.6, 10.0)}
CURVE_BANDWIDTHS = (0.5, 1.0, 2.0, 5.0, 10.0)
CURVE_EPOCHS = (1, *range(10, 301, 10))
LOSS_NAMES = tuple(paper.LOSSES.values())


def _cell(errors: NDArray[Any]) -> str:
    digits = 2 if errors.mean() < 10 else 1
    return f"{errors.mean():.{digits}f}({errors.std(ddof=1):.{digits}f})"


def _print_row(title: str, cells: Any, width: int = 12) -> None:
    print(f"{title:<20}" + "".join(f"{cell:>{width}}" for cell in cells))


def print_tables(errors: Results, epochs: Results) -> None:
    print("\nTable 2. Test error in percent (standard deviation), by hidden units")
    for name, values in errors.items():
        print()
        _print_row(paper.TITLES[name], paper.HIDDEN[name])
        columns = [HIDDEN.index(hidden) for hidden in paper.HIDDEN[name]]
        for loss, title in enumerate(LOSS_NAMES):
            _print_row(f"  {title}", (_cell(values[:, loss, column]) for column in columns))
            _print_row("    published", paper.ERRORS[name][loss].split())
            _print_row("    our epochs", epochs[name][loss, columns])

    best = {name: values[:, :3].mean(0).argmin(1) for name, values in errors.items()}
    samples = {name: errors[name][:, range(3), best[name]].T for name in errors}
    print()
    _print_row("Best, with its units", LOSS_NAMES, 18)
    for name in errors:
        ours = zip(samples[name], best[name], strict=True)
        _print_row(paper.TITLES[name], (f"{_cell(e)} {HIDDEN[at]:>2}" for e, at in ours), 18)
        _print_row("    published", (f"{e} {units:>2}" for e, units in paper.BEST[name]), 18)

    print("\nTable 3. Mann-Whitney p-values for differences between the best results\n")
    _print_row("", (f"{a} : {b}" for a, b in combinations(LOSS_NAMES, 2)), 18)
    for name in errors:
        # Rounding makes equal counts of wrong rows tie, whatever order they were added in.
        tests = (mannwhitneyu(a, b) for a, b in combinations(samples[name].round(9), 2))
        _print_row(paper.TITLES[name], (f"{test.pvalue:.3f}" for test in tests), 18)
        _print_row("    published", (f"{p:.3f}" for p in paper.P_VALUES[name]), 18)
    print()


def _panels(count: int, columns: int, title: str) -> tuple[Figure, list[Any]]:
    columns = min(count, columns)
    rows = math.ceil(count / columns)
    figure = plt.figure(figsize=(max(7, 4.6 * columns), 0.4 + 3.4 * rows), layout="constrained")
    figure.suptitle(title)
    return figure, [figure.add_subplot(rows, columns, at + 1) for at in range(count)]


def _training_curves(curves: Results) -> Figure:
    figure, panels = _panels(2 * len(curves), 2, "Fig. 2. Mean training curves")
    for row, (name, values) in enumerate(curves.items()):
        for form, equation in enumerate(("eq. 3", "eq. 6")):
            axes = panels[2 * row + form]
            for h, curve in zip(CURVE_BANDWIDTHS, values[:, form].mean(0), strict=True):
                axes.plot(CURVE_EPOCHS, curve, label=f"h = {h:g}")
            title = f"{paper.TITLES[name]}, {equation}"
            axes.set(title=title, xlabel="epoch", ylabel="training error (%)", ylim=(0, 100))
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center")
    return figure


def _gradient_weights() -> Figure:
    figure, panels = _panels(2, 2, "Fig. 3. The weight φ(e) of an error in eq. 3's gradient")
    errors = np.linspace(-2, 2, 201)
    for axes, rows in zip(panels, (100, 1000), strict=True):
        for h in (0.8, 1.0, 2.0, 5.0):
            slope = len(errors) * itl.zedm_loss(errors, h)[1]
            axes.plot(errors, slope / (rows * h**3 * math.sqrt(2 * math.pi)), label=f"h = {h:g}")
        axes.set(title=f"N = {rows}", xlabel="e", ylabel="φ(e)")
        axes.legend()
    panels[1].sharey(panels[0])
    return figure


def _error_lines(axes: Any, name: str, errors: NDArray[Any], labels: Any) -> None:
    for line, label in zip(errors.mean(0), labels, strict=True):
        axes.plot(HIDDEN, line, label=label)
    axes.set(title=paper.TITLES[name], xlabel="hidden units", ylabel="test error (%)")
    axes.set_xticks(HIDDEN[::2])


def _bandwidth_lines(errors: Results) -> Figure:
    figure, panels = _panels(len(errors), 2, "Fig. 4. Z-EDM's mean test error by bandwidth")
    for axes, (name, values) in zip(panels, errors.items(), strict=True):
        _error_lines(axes, name, values[:, 3:], (f"h = {h:g}" for h in SWEPT_BANDWIDTHS[name]))
        axes.legend(ncols=2, loc="upper right")
    return figure


def _loss_lines(errors: Results) -> Figure:
    figure, panels = _panels(len(errors), 3, "Fig. 5. Mean test error by loss (dots: published)")
    for axes, (name, values) in zip(panels, errors.items(), strict=True):
        _error_lines(axes, name, values[:, :3], LOSS_NAMES)
        for loss, row in enumerate(paper.ERRORS[name]):
            means = [float(cell.partition("(")[0]) for cell in row.split()]
            axes.plot(paper.HIDDEN[name], means, ".", color=f"C{loss}")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center")
    return figure


def draw_figures(errors: Results, curves: Results, folder: Path) -> None:
    """Save each figure for which there are data."""
    swept = {name: errors[name] for name in SWEPT_BANDWIDTHS if name in errors}
    figures = {
        2: curves and _training_curves(curves),
        3: _gradient_weights(),
        4: swept and _bandwidth_lines(swept),
        5: _loss_lines(errors),
    }
    for number, figure in figures.items():
        if figure:
            path = folder / f"zedm_fig{number}.png"
            figure.savefig(path, dpi=110)
            print(f"Saved {path}")
