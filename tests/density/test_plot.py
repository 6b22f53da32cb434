"""itlkit.plot."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.path import Path
from numpy.testing import assert_allclose
from scipy.integrate import trapezoid
from sklearn.datasets import load_iris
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


@pytest.mark.parametrize("options", [{}, {"adaptive": False}])
def test_the_bars_reach_a_narrow_peak_and_hold_whole_steps(options):
    ax = itl.plot.density(load_iris().data[:, 2], **options)
    bars, edges, _ = ax.patches[0].get_data()
    assert bars.max() > 0.9 * ax.lines[0].get_ydata().max()
    assert_allclose(10 * edges % 1, 0.5)


def test_the_bars_resolve_a_narrow_peak_that_is_not_the_tallest(rng):
    ax = itl.plot.density(np.r_[rng.normal(size=1900), rng.normal(6, 0.05, 100)], bandwidth=0.05)
    (grid, heights), (bars, edges, _) = ax.lines[0].get_data(), ax.patches[0].get_data()
    assert bars[edges[1:] > 5].max() > 0.8 * heights[grid > 5].max()
    assert np.diff(edges).max() < 0.06


@pytest.mark.parametrize(
    ("draw", "n", "most"),
    [("normal", 30, 20), ("uniform", 200, 20), ("standard_cauchy", 100_000, 242)],
)
def test_few_rows_sharp_ends_and_heavy_tails_do_not_shred_the_bars(rng, draw, n, most):
    samples = getattr(rng, draw)(size=(9 if n < 1000 else 1, n))
    counts = [len(itl.plot.density(x).patches[0].get_data()[0]) for x in samples]
    assert 5 <= np.median(counts) <= most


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


def on_a_curve(rng, n):
    x = rng.lognormal(size=n)
    return np.column_stack([x, np.log(x)])


@pytest.mark.parametrize("options", [{}, {"adaptive": False}, {"adaptive": False, "shape": "full"}])
@pytest.mark.parametrize("draw", [lambda rng, n: rng.normal(size=(n, 2)), on_a_curve])
def test_contours_hold_the_share_of_new_rows_on_their_labels(rng, draw, options):
    ax, new = itl.plot.density(draw(rng, 3000), **options), draw(rng, 5000)
    dots, contours = ax.collections
    assert len(dots.get_offsets()) == 3000
    for path, share in zip(contours.get_paths(), [0.95, 0.8, 0.6, 0.4, 0.2], strict=True):
        rings = [Path(ring).contains_points(new) for ring in path.to_polygons()]
        assert np.mean(np.sum(rings, axis=0) % 2) == pytest.approx(
            share, abs=0.04 + (1 - share) / 5
        )
        assert f"{share:.0%}" in [text.get_text() for text in ax.texts]


def test_a_sentinel_does_not_flatten_the_curve(rng):
    ax = itl.plot.density(np.append(rng.normal(size=1800), [-99999] * 200))
    assert ax.lines[0].get_ydata().max() == pytest.approx(0.36, abs=0.08)
    assert ax.texts[0].get_text() == "200 far rows out of view, at -99999"


def test_an_atom_is_a_stem_and_no_spike(rng):
    ax = itl.plot.density(np.append(rng.exponential(size=600), [0] * 400))
    assert ax.lines[0].get_ydata().max() == pytest.approx(0.6, abs=0.2)
    assert [stem[:, 0].tolist() for stem in ax.collections[0].get_segments()] == [[0, 0]]
    assert ax.texts[0].get_text() == "40%"


def test_a_second_call_widens_the_view_and_takes_a_style(rng):
    ax = itl.plot.density(rng.normal(size=600), label="narrow")
    itl.plot.density(rng.normal(50, 5, 600), ax=ax, label="wide", color="red", bandwidth=2.0)
    assert ax.get_xlim()[0] < -1 < 58 < ax.get_xlim()[1]
    assert ax.get_ylim()[1] > ax.lines[0].get_ydata().max()
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["narrow", "wide"]
    assert ax.lines[-1].get_color() == "red"


@pytest.mark.parametrize(
    ("columns", "ylabel"),
    [(["name"], "probability"), (["name", "size"], "joint density"), (["name", "tall"], "tall")],
)
def test_levels_are_drawn(rng, columns, ylabel):
    size = rng.normal(size=100)
    frame = pd.DataFrame({"name": rng.choice(["a", "b"], 100), "size": size, "tall": size > 0})
    ax = itl.plot.density(frame[columns])
    ax.figure.canvas.draw()
    assert ax.get_ylabel() == ylabel


def test_a_column_may_be_called_name(rng):
    ax = itl.plot.density(pd.DataFrame(rng.normal(size=(50, 2)), columns=["name", "size"]))
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("name", "size")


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
