"""Each example of the gallery runs without a warning, and shows what its text says it shows."""

import re
import runpy
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"

pytestmark = pytest.mark.slow


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs an example, and returns its variables and what it printed after each label."""

    def run_example(name):
        monkeypatch.setattr(sys, "argv", [name])
        names = runpy.run_path(str(EXAMPLES / f"{name}.py"))
        assert plt.get_fignums()
        lines = capsys.readouterr().out.splitlines()
        return names, dict(line.split(": ", 1) for line in lines if ": " in line)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(plt, "show", lambda: None)
    plt.close("all")
    yield run_example
    plt.close("all")


def numbers(printed):
    """Return the first number of each printed line."""
    return [float(re.search(r"-?\d+\.?\d*", text)[0]) for text in printed.values()]


def test_the_heavy_tail_is_fitted_as_well_as_on_logarithms(run):
    ours, plain, logarithms = numbers(run("heavy_tails")[1])
    assert ours > max(plain + 0.1, logarithms - 0.03)


def test_naming_the_column_finds_about_as_many_errors_as_a_forest(run):
    ours, forest, *_ = numbers(run("mixed_outliers")[1])
    assert ours >= max(15, forest - 3)


def test_the_four_real_features_rank_first(run):
    scores = run("feature_ranking")[0]["scores"]["itlkit"].to_numpy()
    assert scores[:4].min() > scores[4:].max()


def test_the_drift_test_alone_sees_the_faulty_join(run):
    printed = run("drift")[1]
    alarms = {name: np.array(text.strip("[]").split(), float) for name, text in printed.items()}
    assert alarms["shuffled, itlkit"][0] < 0.15
    assert alarms["shuffled, itlkit"][-1] > 0.7
    assert max(alarms["shuffled, MMD"][-1], alarms["shuffled, each column alone"][-1]) < 0.5


def test_the_smoother_matches_a_tuned_lowess(run):
    ours, spline, lowess = numbers(run("smoothing")[1])
    assert ours < min(spline / 2, 1.1 * lowess)


def test_the_line_ignores_the_wrong_incomes(run):
    ours, squares, _, huber, clean = numbers(run("linear_regression")[1])
    assert ours == pytest.approx(clean, abs=0.06)
    assert max(squares, huber) < clean / 2


def test_wrong_labels_cost_little_and_are_found(run):
    names, _ = run("wrong_labels")
    assert names["errors"]["itlkit"][-1] < names["errors"]["MLPClassifier"][-1]
    assert names["wrong"][names["doubted"][:12]].all()


def test_the_filter_leaves_less_noise_than_the_tuned_classical_ones(run):
    ours, *classical = numbers(run("noise_cancellation")[1])
    assert ours < min(classical) - 10


def test_the_track_is_better_than_the_plain_and_the_gated_filters(run):
    plain, gated, ours, smoothed = numbers(run("tracking")[1])
    assert smoothed < ours < min(plain, gated) / 2
    assert Path("tracking.png").stat().st_size > 10_000


def test_the_network_beats_squared_error_and_huber(run):
    pytest.importorskip("torch")
    squared, huber, *ours = numbers(run("robust_network")[1])
    assert max(ours) < 0.6 * huber < 0.2 * squared
    assert Path("robust_network.png").stat().st_size > 10_000


def test_the_updates_slope_is_just_below_one_at_the_fixed_point(run):
    names, _ = run("paper_bandwidth")
    assert 0.9 < np.interp(names["fixed"], names["widths"], names["slopes"]) < 1


def test_the_plateau_lengthens_with_the_bandwidth_unless_rescaled(run):
    plain, rescaled = (
        [np.argmax(line.get_ydata() < 0.5) for line in axes.lines]
        for axes in run("paper_zedm")[0]["panels"]
    )
    assert np.all(np.diff([max(rescaled), *plain]) > 0)


def test_itlkit_is_nearer_the_truth_in_each_panel_of_the_overview(run):
    for axes in run("overview")[0]["figure"].axes:
        usual, ours, truth = (line.get_ydata() for line in axes.lines[-3:])
        assert np.median(np.abs(ours - truth)) < np.median(np.abs(usual - truth)) / 2
    assert Path("overview.png").stat().st_size < 150_000
