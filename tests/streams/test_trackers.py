import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from itlkit import GradientBandwidth, OnlineBandwidth, reference
from rates import usually

LEVEL = 0.45  # Of eqs. 11 and 12 on unit normal data, with a window of 100.
WINDOWS = [2, 3, 8, 9, 10, 17, 100, 257]
SIGNALS = {
    "normal": lambda rng: rng.normal(size=600),
    "cauchy": lambda rng: rng.standard_cauchy(600),
    "rounded": lambda rng: rng.normal(size=600).round(),
    "bursts": lambda rng: rng.normal(size=600) * np.repeat([0, 1, 1e4, 0, 0, 1e-3], 100),
}


def steady(signal, **settings):
    return OnlineBandwidth(**settings).run(signal)[len(signal) // 5 :]


@pytest.mark.parametrize("signal", SIGNALS)
@pytest.mark.parametrize("window", WINDOWS)
def test_the_papers_rule_equals_the_reference(rng, window, signal):
    x = SIGNALS[signal](rng)
    with np.errstate(over="ignore"):
        expected = reference.OnlineBandwidth(window).run(x)
    assert_allclose(OnlineBandwidth(window, robust=False).run(x), expected, 1e-9, 1e-100)


@pytest.mark.parametrize("signal", ["normal", "cauchy"])
@pytest.mark.parametrize("window", WINDOWS)
def test_the_default_is_the_same_for_a_mirrored_signal(rng, window, signal):
    x = SIGNALS[signal](rng)
    assert_allclose(OnlineBandwidth(window).run(-x), OnlineBandwidth(window).run(x), 1e-9)


@pytest.mark.parametrize("eps", [0.01, 0.0])
@pytest.mark.parametrize("window", WINDOWS)
def test_gradient_width_equals_the_reference(rng, window, eps):
    x = rng.normal(size=400)
    expected = reference.GradientBandwidth(0.003, window, init=2, eps=eps).run(x)
    assert_allclose(GradientBandwidth(0.003, window, init=2, eps=eps).run(x), expected, 1e-10)


def test_gradient_width_without_eps_takes_the_limit_at_an_isolated_sample():
    widths = GradientBandwidth(1e-4, eps=0).run([0, 100])
    assert_allclose(widths, [1, 1 + 1e-4 * (100**2 - 1)])


def test_gradient_width_stays_positive_with_a_large_step(rng):
    assert GradientBandwidth(5).run(0.01 * rng.normal(size=2000)).min() > 0


def test_first_widths_by_hand():
    near, far = np.exp(-4 / 2), np.exp(-9 / 2)
    term = (4 * near + 9 * far) / (near + far)
    widths = OnlineBandwidth(init=7, robust=False).run([0, 1, 3])
    assert_allclose(widths, [7, 1, np.sqrt((1 + term) / 2)], 1e-13)


def test_zero_width_takes_the_nearest_distance():
    assert_allclose(OnlineBandwidth(robust=False).run([2, 2, 2, 5]), [1, 0, 0, np.sqrt(9 / 3)])


@pytest.mark.parametrize("robust", [False, True])
def test_init_affects_only_the_first_width(rng, robust):
    x = rng.normal(size=300)
    plain, other = (OnlineBandwidth(init=init, robust=robust).run(x) for init in (None, 1e-9))
    assert (plain[0], other[0]) == (1, 1e-9)
    assert_array_equal(plain[1:], other[1:])


@pytest.mark.parametrize("robust", [False, True])
@pytest.mark.parametrize("factor", [1e-280, 1e-150, 1e-9, 20, 1e150, 1e290])
def test_width_scales_with_the_signal(rng, factor, robust):
    x = rng.standard_t(3, size=1000)
    assert_allclose(steady(factor * x, robust=robust) / factor, steady(x, robust=robust), 1e-10)


@pytest.mark.parametrize("robust", [False, True])
def test_width_ignores_an_offset(rng, robust):
    shifted = rng.normal(size=1000) + 1e9
    assert_allclose(steady(shifted, robust=robust), steady(shifted - 1e9, robust=robust), 1e-10)


@pytest.mark.parametrize("huge", [1e8, 1e150, 1e300])
def test_a_huge_sample_leaves_no_residue(rng, huge):
    # With a window of two, each term is a squared difference whatever the width.
    x = rng.normal(size=50)
    x[10] = huge
    squares = np.diff(x[11:]) ** 2
    widths = OnlineBandwidth(2, robust=False).run(x)
    assert_allclose(widths[13:], np.sqrt((squares[1:] + squares[:-1]) / 2), 1e-13)


@pytest.mark.parametrize("robust", [False, True])
def test_a_long_past_is_forgotten(rng, robust):
    tracker = OnlineBandwidth(20, robust=robust)
    tracker.run(1e12 * rng.standard_cauchy(200_000))
    x = rng.normal(size=20_000)
    assert_allclose(tracker.run(x)[-100:], OnlineBandwidth(20, robust=robust).run(x)[-100:], 1e-12)


def test_paper_rule_refuses_a_sample_whose_distances_overflow():
    tracker = OnlineBandwidth(robust=False)
    with pytest.raises(ValueError, match=r"within ±1e\+300.*row 1"):
        tracker.run([0, -1e308])
    with pytest.raises(ValueError, match="within"):
        tracker.update(1e308)


@pytest.mark.parametrize("window", [10, 20, 100, 500])
def test_default_has_the_papers_level(rng, window):
    x = rng.normal(size=40_000)
    paper = steady(x, window=window, robust=False)
    assert steady(x, window=window).mean() == pytest.approx(paper.mean(), rel=0.1)


def test_default_is_usable_before_its_window_is_full(rng):
    widths = np.array([OnlineBandwidth().run(rng.normal(size=100)) for _ in range(200)])
    assert widths.mean(axis=0)[10:].min() > LEVEL * 0.9
    assert widths.mean(axis=0)[10:].max() < 0.8


def test_default_is_steady(rng):
    widths = steady(rng.normal(size=20_000))
    assert widths.std() / widths.mean() < 0.1


@pytest.mark.parametrize("factor", [10, 0.1])
def test_default_settles_within_180_samples(rng, factor):
    scale = np.repeat([1, factor], [300, 400])
    runs = [OnlineBandwidth().run(scale * rng.normal(size=700)) for _ in range(100)]
    assert_allclose(np.mean(runs, axis=0)[300 + 180 :], factor * LEVEL, rtol=0.2)


@pytest.mark.parametrize("size", [3, 6, 100, 1e12, 1.7e308])
@pytest.mark.parametrize("constant", [False, True])
@usually(0.99, 7)
def test_default_ignores_impulses(rng, size, constant):
    x = rng.normal(size=20_000)
    impulses = size * (1 if constant else rng.uniform(-1, 1, len(x)))
    assert steady(np.where(rng.random(len(x)) < 0.05, impulses, x)).mean() < 1.2 * LEVEL


@pytest.mark.parametrize("step", [0.01, 0.1, 0.25, 0.5, 1])
@usually(0.99, 7)
def test_default_holds_its_level_on_a_quantised_signal(rng, step):
    widths = steady(step * np.round(rng.normal(size=20_000) / step))
    assert widths.mean() == pytest.approx(LEVEL, rel=0.25)
    assert widths.min() > LEVEL / 2


def test_default_does_not_collapse_on_few_values(rng):
    assert steady(rng.poisson(0.2, 5000)).min() > 0.3
    assert steady(np.sin(np.arange(5000) * np.pi / 4)).min() > 0.1
    assert steady(rng.normal(size=5000) * (rng.random(5000) < 0.5)).mean() > 0.1


@pytest.mark.parametrize("modes", [2, 4])
def test_default_follows_one_mode_among_distant_ones(rng, modes):
    x = rng.normal(size=20_000) + 80 * rng.integers(modes, size=20_000)
    assert steady(x).mean() == pytest.approx(steady(x, robust=False).mean(), rel=0.35)


@pytest.mark.parametrize("level", [1e-9, 1, 1e9])
@usually(0.99, 7)
def test_default_recovers_from_silence(rng, level):
    x = np.r_[rng.normal(size=500), np.zeros(100_000), level * rng.normal(size=1200)]
    widths = OnlineBandwidth().run(x)
    assert widths.min() > 0
    assert_allclose(widths[-1000:], level * LEVEL, rtol=0.35)


@pytest.mark.parametrize("tracker", [OnlineBandwidth(robust=False), GradientBandwidth(0.003)])
@usually()
def test_paper_rules_recover_from_silence(rng, tracker):
    tracker.reset()
    widths = tracker.run(np.r_[np.zeros(100_000), rng.normal(size=10_000)])
    assert np.isfinite(widths).all()
    assert widths[-2000:].mean() == pytest.approx(LEVEL, rel=0.3)


@given(
    st.lists(st.floats(-1e300, 1e300) | st.sampled_from([0.0, 1.0, 5e-324]), max_size=40),
    st.integers(2, 12),
    st.floats(1e-300, 1e300),
)
def test_any_finite_stream_gives_finite_widths(samples, window, number):
    paper = OnlineBandwidth(window, init=number, robust=False).run(samples)
    assert np.isfinite(paper).all()
    assert (paper[1:] <= np.ptp([0, *samples]) * (1 + 1e-12)).all()
    for tracker in (
        OnlineBandwidth(window),
        GradientBandwidth(number, window),
        GradientBandwidth(1, window, init=number, eps=0),
    ):
        widths = tracker.run(samples)
        assert (np.isfinite(widths) & (widths > 0)).all()


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: OnlineBandwidth(1), ValueError, "window must be at least 2"),
        (lambda: OnlineBandwidth(10**12), ValueError, "window must be at most"),
        (lambda: OnlineBandwidth(2.5), TypeError, "window"),
        (lambda: OnlineBandwidth(init=0), ValueError, "init"),
        (lambda: OnlineBandwidth(robust="no"), TypeError, "robust"),
        (lambda: GradientBandwidth(0), ValueError, "step"),
        (lambda: GradientBandwidth(1, eps=-1), ValueError, "eps"),
        (lambda: OnlineBandwidth().update([1, 2]), ValueError, "one number"),
        (lambda: OnlineBandwidth().update(np.nan), ValueError, "finite"),
        (lambda: OnlineBandwidth().update("1"), TypeError, "real numbers"),
        (lambda: OnlineBandwidth().run(np.ones((5, 2))), ValueError, r"shape \(n,\)"),
    ],
)
def test_bad_arguments_are_named(make, error, message):
    with pytest.raises(error, match=message):
        make()
