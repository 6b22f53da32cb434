"""itlkit.plot."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import trapezoid
from sklearn.exceptions import NotFittedError

import itlkit as itl


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def test_the_curve_is_the_estimate_and_the_histogram_has_its_area(rng):
    x = pd.DataFrame({"height": rng.normal(170, 8, 400).round()})
    kde, (_, given) = itl.KernelDensity().fit(x, sample_weight=rng.random(400)), plt.subplots()
    assert itl.plot.density(kde, ax=given) is given
    grid, heights = given.lines[0].get_data()
    assert_allclose(heights, np.exp(kde.score_samples(grid)))
    bars, edges, _ = given.patches[0].get_data()
    assert bars @ np.diff(edges) == pytest.approx(1)
    assert_allclose(edges % 1, 0.5)
    assert given.get_xlabel() == "height"


def test_outliers_are_counted_and_do_not_squash_the_view(rng):
    ax = itl.plot.density(np.append(rng.normal(size=300), [1e12, -999]))
    assert np.abs(ax.get_xlim()).max() < 6
    assert ax.texts[0].get_text() == "2 far rows out of view"


def test_a_logarithmic_axis_keeps_areas_and_bounds(rng):
    kde = itl.KernelDensity(log_scale=True, bounds=(1, None)).fit(1 + rng.lognormal(size=500))
    ax = itl.plot.density(kde)
    grid, heights = ax.lines[0].get_data()
    assert (ax.get_xscale(), ax.get_xlim()[0]) == ("log", 1)
    assert trapezoid(heights, np.log(grid)) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("shape", ["scalar", "diagonal", "full"])
def test_the_outer_contour_holds_most_rows(rng, shape):
    X = rng.normal(size=(500, 2))
    kde = itl.KernelDensity(shape=shape).fit(X)
    dots, contours = itl.plot.density(kde).collections
    assert len(dots.get_offsets()) == 500
    inside = np.exp(kde.score_samples(X)) >= contours.levels[0]
    assert inside.mean() == pytest.approx(0.95, abs=0.01)


@pytest.mark.parametrize("X", [[3.0], [[1.0, 2.0]], [[0, 0], [1, 1]]])
def test_tiny_data_are_in_view(X):
    ax = itl.plot.density(itl.KernelDensity(0.5).fit(X))
    ax.figure.canvas.draw()
    assert ax.get_xlim()[0] < np.min(X) < ax.get_xlim()[1]


def test_what_cannot_be_drawn_is_refused(rng):
    with pytest.raises(ValueError, match="one or two columns"):
        itl.plot.density(rng.normal(size=(20, 3)))
    with pytest.raises(NotFittedError):
        itl.plot.density(itl.KernelDensity())


def test_the_plain_criterion_is_eq_6_with_its_maximum_marked(rng):
    x = rng.normal(size=100)
    curve, mark = itl.plot.criterion(x, robust=False).lines
    widths, values = curve.get_data()
    assert_allclose(values, [itl.reference.loo_log_likelihood(x, h) for h in widths])
    assert mark.get_xdata()[0] == widths[np.argmax(values)]
    assert mark.get_xdata()[0] == itl.select_bandwidth(x, robust=False).bandwidth


def test_widths_that_would_show_a_comb_are_shaded(rng):
    X = rng.normal(0, 5, (300, 2)).round()
    ax, fit = itl.plot.criterion(X), itl.select_bandwidth(X)
    ax.figure.canvas.draw()
    edge = ax.transData.inverted().transform(ax.patches[0].get_window_extent())[1, 0]
    assert edge == pytest.approx(np.max(fit.min_bandwidth / fit.bandwidth))
