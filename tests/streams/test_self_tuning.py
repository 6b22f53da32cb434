"""The jobs that a filter must do well with no step given."""

import csv

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.io import wavfile
from scipy.signal import lfilter, resample_poly

from itlkit.filters import LMS, MCC, MEE, RLS, RecursiveMCC
from rates import usually
from systems import (
    FILTERS,
    NOISES,
    ROBUST,
    TAPS,
    decibels,
    fixed_speed,
    flipped_systems,
    rows_of,
    steady_error_and_recovery,
    system,
)

each_filter = pytest.mark.parametrize("kind", FILTERS)
least_squares = pytest.mark.parametrize("kind", [RLS, RecursiveMCC])


def removed(adaptive, x, echo, noise, span, **options):
    """The echo over what is left of it, in dB."""
    left = adaptive.run(x, echo + noise, **options).output - echo
    return decibels(echo[span]) - decibels(left[span])


def voice(rng, count, pitch):
    """A stand-in for speech at 8 kHz: syllables of a gliding buzz through a resonance."""
    t = np.arange(count) / 8000
    phase = np.cumsum(pitch * (1 + 0.15 * np.sin(rng.uniform(3, 9) * t))) / 8000
    buzz = np.diff(np.floor(phase), prepend=0) + 0.03 * rng.normal(size=count)
    syllables = np.maximum(np.sin(rng.uniform(15, 25) * t) + 0.5, 0.01)
    sound = lfilter([1, -1], [1, -1.7, 0.85], buzz) * syllables
    return sound / sound.std()


@each_filter
@pytest.mark.parametrize(("dither", "length"), [(1, 8000), (1, 200_000), (0, 8000)])
def test_a_pause_costs_nothing(rng, kind, dither, length):
    pause = dither * rng.integers(-1, 2, length)
    x = np.r_[3000 * rng.normal(size=8000), pause, 3000 * rng.normal(size=200)]
    echo = lfilter(rng.normal(size=32) / 32**0.5, 1, x)
    assert removed(kind(32), x, echo, 30 * rng.normal(size=len(x)), slice(-200, None)) > 50


@least_squares
@usually()
def test_a_given_forgetting_keeps_its_memory_through_zeros(rng, kind):
    x = np.r_[rng.normal(size=2000), np.zeros(20_000), rng.normal(size=100)]
    echo, noise = lfilter(rng.normal(size=32) / 32**0.5, 1, x), 0.01 * rng.normal(size=len(x))
    assert removed(kind(32, forgetting=0.997), x, echo, noise, slice(-100, None)) > 45


@each_filter
@pytest.mark.parametrize("count", [10_000, 150_000])
def test_an_input_that_fades_leaves_the_noise_alone(rng, kind, count):
    x = rng.normal(size=count) * np.exp(-0.003 * np.arange(count))
    adaptive = kind(4)
    error = adaptive.run(x, lfilter(TAPS, 1, x) + 0.01 * rng.normal(size=count)).error
    assert np.abs(error[200:]).max() < 0.06
    assert_allclose(adaptive.weights[:3], TAPS, atol=0.01)


@each_filter
@usually(0.99, 5)
def test_hum_and_broadband_noise_are_taken_out_of_a_voice(rng, kind):
    speech, phase, later = (
        voice(rng, 32_000, 130),
        np.pi / 80 * np.arange(32_000),
        slice(8000, None),
    )
    assert removed(kind(32), np.sin(phase), 0.14 * np.sin(phase + 1), speech, later) > 15
    x, noise, _ = system(rng, 16, 32_000)
    assert removed(kind(32), x, 0.3 * noise, speech, later) > 25


@each_filter
@usually(0.99, 5)
def test_a_second_voice_is_not_taken_for_a_change(rng, kind):
    x = voice(rng, 48_000, 120)
    echo = lfilter(rng.normal(size=32) * 0.8 ** np.arange(32), 1, x)
    near = np.r_[np.zeros(24_000), voice(rng, 24_000, 125)] + 0.01 * rng.normal(size=48_000)
    assert removed(kind(32), x, echo, echo.std() * near, slice(24_000, None)) > 35


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Chunk")
@pytest.mark.parametrize("model", ["D2", "D3", "D5", "D8"])
def test_real_double_talk_needs_no_detector(rng, data_dir, model):
    folder = data_dir / "signals"
    voices = [
        resample_poly(wavfile.read(path)[1] / 1.0, 80, 441)
        for path in sorted(folder.glob("speech_*"))
    ]
    with (folder / "g168_echo_paths.csv").open(encoding="utf-8") as table:
        rows = [row for row in csv.DictReader(table) if row["model"] == model]
    path = [float(row["coefficient"]) * float(row["gain"]) for row in rows]
    for far, near in (voices, voices[::-1]):
        x = np.resize(far, 64_000)
        echo = lfilter(path, 1, x)
        other = np.r_[np.zeros(32_000), np.resize(near / near.std(), 32_000)]
        noise = echo.std() * (other + 0.01 * rng.normal(size=64_000))
        assert removed(MCC(128), x, echo, noise, slice(32_000, None)) > 30


@each_filter
@pytest.mark.parametrize("tone", [0, 0.9])
@usually(0.8, 60)
def test_an_offset_or_a_tone_in_the_noise_is_not_followed(rng, kind, tone):
    x, clean, d = system(rng, 32, 20_000, "normal")
    noise = d - clean + np.cos(tone * np.arange(20_000))
    assert removed(kind(32), x, clean, noise, slice(5000, None)) > 12


@each_filter
@pytest.mark.parametrize("n_taps", [4, 64])
@usually()
def test_an_unrelated_input_does_no_harm(rng, kind, n_taps):
    swelling = voice(rng, 8000, 200) * np.minimum(np.arange(8000) / 2000, 1) ** 3
    for x, d in (rng.normal(size=(2, 2000)), (swelling, voice(rng, 8000, 110))):
        assert decibels(kind(n_taps).run(x, d).error) < decibels(d) + 1


@each_filter
@pytest.mark.parametrize("fixed", [False, True])
@usually(0.99, 5)
def test_weights_learnt_in_loud_noise_survive_a_glitch(rng, kind, fixed):
    x = rng.normal(size=5000)
    d, x[4990] = lfilter(TAPS, 1, x) + rng.normal(size=5000), 1e4
    adaptive = kind(3, **fixed_speed(kind, 3) if fixed else {})
    adaptive.run(x[:4990], d[:4990])
    expected = adaptive.predict(x[4990])
    assert adaptive.run(x[4990:], d[4990:]).output[0] == pytest.approx(expected)


@each_filter
@usually()
def test_a_trend_is_predicted_better_than_by_its_last_value(rng, kind):
    for level in (0, 1e3):
        series = level + np.exp(np.cumsum(lfilter([0.005], [1, -0.5], 1 + rng.normal(size=250))))
        error = kind(4).run(series[:-1], series[1:]).error
        assert decibels(error[50:]) < decibels(np.diff(series)[50:]) - 1


@each_filter
@pytest.mark.parametrize("design", ["units", "years", "dummy", "offset"])
@usually(0.98, 9)
def test_columns_may_have_any_units_and_offsets(rng, kind, design):
    one, (a, b) = np.ones(1000), rng.normal(size=(2, 1000))
    rows, weights = {
        "units": (np.c_[one, 1e-3 * a, 1e3 * b], [1, 1e3, 1e-3]),
        "years": (np.c_[one, 2000 + 10 * a, 1e5 + 1e3 * b], [-300, 0.1, 1e-3]),
        "dummy": (np.c_[one, a > 1.3, 5e4 + 1e4 * b], [1, 2, 1e-4]),
        "offset": (rows_of(1e4 + a, 3), TAPS),
    }[design]
    clean = rows @ weights
    left = kind(3).run(rows, clean + 0.05 * rng.normal(size=1000)).output - clean
    assert left[300:].var() < 0.01 * clean[300:].var()


@each_filter
@pytest.mark.parametrize("n_taps", [3, 21])
def test_a_steady_system_is_learnt_nearly_as_well_as_by_least_squares(rng, kind, n_taps):
    ours, best = [], []
    for _ in range(30):
        x, clean, d = system(rng, n_taps, 3000, "normal")
        rows, adaptive = rows_of(x, n_taps), kind(n_taps)
        adaptive.run(x, d)
        ours.append(np.var(rows @ adaptive.weights - clean))
        best.append(np.var(rows @ np.linalg.lstsq(rows, d, rcond=None)[0] - clean))
    assert np.mean(ours) < (1.7 if kind in (RLS, RecursiveMCC) else 5) * np.mean(best)


@pytest.mark.parametrize("kind", [MCC, MEE])
@pytest.mark.parametrize("offset", [1, 1e4])
@pytest.mark.parametrize("change", ["none", "the offset ends", "a pause"])
@usually()
def test_a_long_filter_learns_beside_an_offset(rng, kind, offset, change):
    n = np.arange(8000)
    x = rng.normal(size=8000) * ((np.abs(n - 5000) > 1000) | (change != "a pause"))
    x += offset * ((n < 4000) | (change != "the offset ends"))
    y = lfilter(rng.normal(size=64) / 8, 1, x)
    left = kind(64).run(x, y + NOISES["impulses"](rng, 8000)).output - y
    assert decibels(left[6500:]) < -30


@pytest.mark.parametrize("kind", [LMS, MCC, MEE])
@pytest.mark.parametrize("offset", [3j, 30 - 10j, 6e3 + 8e3j])
@pytest.mark.parametrize("design", ["signal", "table with an intercept"])
@usually()
def test_complex_input_may_have_an_offset(rng, kind, offset, design):
    x, noise, weights = (rng.normal(size=(n, 2)) @ [1, 1j] for n in (3000, 3000, 8))
    if design == "signal":
        x += offset
        clean = lfilter(weights, 1, x)
    else:
        x = np.c_[np.ones(3000), offset + x[rng.integers(3000, size=(3000, 7))]]
        clean = x @ weights
    left = kind(8).run(x, clean + 0.03 * noise).output - clean
    assert decibels(np.abs(left[2000:])) < -35


@each_filter
@pytest.mark.parametrize("turn", [1, 1j])
@usually(0.99, 5)
def test_long_channels_may_have_any_units(rng, kind, turn):
    x = rng.normal(size=(4000, 2)) + turn * rng.normal(size=(4000, 2))
    y = sum(lfilter(rng.normal(size=32) / 8, 1, channel) for channel in x.T)
    noise = 0.03 * rng.normal(size=4000)
    assert removed(kind(32, n_channels=2), x * [1e-6, 1e3], y, noise, slice(3000, None)) > 35


@pytest.mark.parametrize("kind", ROBUST)
@usually(0.9, 25)
def test_a_rare_weight_that_changes_is_learnt_again(rng, kind):
    rows = np.c_[np.ones(10_000), rng.random(10_000) < 0.05]
    d = rows[:, 1] * np.repeat([2, 4], 5000) + 0.03 * rng.normal(size=10_000)
    adaptive = kind(2)
    adaptive.run(rows, d)
    assert_allclose(adaptive.weights, [0, 4], atol=0.02)


@each_filter
@usually(0.99, 5)
def test_a_change_of_system_is_followed(rng, kind):
    x = lfilter([1], [1, -0.7], rng.normal(size=1200))
    d = lfilter(TAPS, 1, x) * np.repeat([1, -1], 600) + 0.03 * rng.normal(size=1200)
    ours = kind(5)
    ours.run(x, d)
    assert_allclose(ours.weights[:3], -TAPS, atol=0.02)


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "noise"), [(MCC, "impulses"), (MCC, "cauchy"), (LMS, "normal")])
@pytest.mark.parametrize("n_taps", [4, 32])
def test_no_fixed_step_settles_lower_and_the_usual_one_recovers_no_sooner(rng, kind, noise, n_taps):
    runs = flipped_systems(rng, n_taps, noise)
    tuned, usual, *others = (
        steady_error_and_recovery(lambda s=s: kind(n_taps, step=s), runs)
        for s in (None, fixed_speed(kind, n_taps)["step"], 0.1, 0.03, 0.01)
    )
    assert tuned[0] < min(error for error, _ in (usual, *others)) + 2
    assert tuned[1] <= 1.3 * usual[1]
