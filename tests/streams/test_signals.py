"""Complex signals, several channels, prediction and missing samples."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter

from itlkit.filters import LMS, MCC, RLS, RecursiveMCC
from rates import usually
from systems import FILTERS, ROBUST, TAPS, decibels, fixed_speed, rows_of, system

each_filter = pytest.mark.parametrize("kind", FILTERS)
either_speed = pytest.mark.parametrize("fixed", [False, True])
COMPLEX_TAPS = np.array([0.5 + 0.2j, -0.3j, 0.1])


def complex_normal(rng, *shape):
    return (rng.normal(size=shape) + 1j * rng.normal(size=shape)) / 2**0.5


def maker(kind, fixed, n_taps, **settings):
    return lambda: kind(n_taps, **settings, **fixed_speed(kind, n_taps) if fixed else {})


@each_filter
@either_speed
def test_complex_taps_come_out_with_no_conjugate(rng, kind, fixed):
    x, adaptive = complex_normal(rng, 2000), maker(kind, fixed, 3)()
    result = adaptive.run(x, d := lfilter(COMPLEX_TAPS, 1, x))
    assert_allclose(adaptive.weights, COMPLEX_TAPS, atol=1e-8)
    assert_array_equal(result.error, d - result.output)


def test_fixed_complex_recursions_are_the_textbooks(rng):
    rows, d = complex_normal(rng, 200, 5), complex_normal(rng, 200)
    weights, mcc = np.zeros(5, complex), MCC(5, step=0.05, bandwidth=1.2, normalize=False)
    for row, desired in zip(rows, d, strict=True):
        error = desired - weights @ row
        assert mcc.update(row, desired) == pytest.approx(error, rel=1e-10)
        weights += 0.05 * np.exp(-0.5 * abs(error / 1.2) ** 2) * error * row.conj()

    rls, aged = (
        RLS(5, forgetting=0.98, regularization=2),
        rows.conj().T * 0.98 ** np.arange(200)[::-1],
    )
    rls.run(rows, d)
    assert_allclose(rls.weights, np.linalg.solve(aged @ rows + 2 * 0.98**200 * np.eye(5), aged @ d))


@pytest.mark.parametrize("kind", ROBUST)
@pytest.mark.parametrize("where", ["received", "training"])
@usually(0.9, 25)
def test_qpsk_is_equalised_among_impulses(rng, kind, where):
    symbols = np.exp(0.5j * np.pi * (rng.integers(4, size=8000) + 0.5))
    received = lfilter([1, 0.4 - 0.3j, 0.2j], 1, symbols) + 0.03 * complex_normal(rng, 8000)
    impulses = 10 * complex_normal(rng, 8000) * (rng.random(8000) < 0.02)
    sent, equaliser = np.r_[0, 0, 0, symbols[:-3]], kind(11)
    equaliser.run(
        received + impulses * (where == "received"), sent + impulses * (where != "received")
    )
    assert decibels((equaliser.predict(received) - sent)[20:]) < -12


@each_filter
@either_speed
@pytest.mark.parametrize(("n_channels", "paired"), [(1, True), (2, False), (3, True)])
def test_calls_of_any_size_and_copies_give_the_same_bits(rng, kind, fixed, n_channels, paired):
    values = complex_normal(rng, 1300, n_channels + 1)
    x, d = np.hsplit(values if paired else values.real, [n_channels])
    x, d = x.squeeze(), d[:, 0] + 3 * x[:, 0]
    make = maker(kind, fixed, 4, n_channels=n_channels)
    adaptive = make()
    errors = [adaptive.update(x[n], d[n]) for n in range(70)]
    adaptive = pickle.loads(pickle.dumps(adaptive))
    assert_array_equal(np.r_[errors, adaptive.run(x[70:], d[70:]).error], make().run(x, d).error)


def test_a_real_filter_turns_complex_with_what_it_knows(rng):
    x, mcc = rng.normal(size=1000), MCC(3)
    mcc.run(x[:900], lfilter(TAPS, 1, x)[:900])
    assert mcc.predict(1j) == pytest.approx(TAPS @ [1j, x[899], x[898]])
    with pytest.raises(ValueError, match="diverged"):
        mcc.run([1j, 1e200], [0, 0])
    assert mcc.weights.dtype == float
    assert abs(mcc.update(x[900] + 0j, lfilter(TAPS, 1, x)[900])) < 1e-9
    assert isinstance(mcc.update(1.0, 1.0), complex)
    mcc.weights = TAPS
    assert_array_equal(mcc.weights, TAPS + 0j, strict=True)
    mcc.reset()
    assert mcc.weights.dtype == float
    mcc.weights = COMPLEX_TAPS
    assert_array_equal(mcc.weights, COMPLEX_TAPS)


@pytest.mark.parametrize(
    "hold",
    [
        list,
        pd.Series,
        lambda v: v.astype("c8"),
        lambda v: v.astype(">c16"),
        lambda v: np.repeat(v, 2)[::2],
    ],
)
def test_complex_containers_give_the_same_result(rng, hold):
    x, d = rng.integers(9, size=(2, 50)) + 1j * rng.integers(9, size=(2, 50))
    assert_array_equal(MCC(3).run(hold(x), hold(d)), MCC(3).run(x, d))


def test_a_masked_complex_value_is_missing():
    with pytest.raises(ValueError, match=r"missing.*row 1"):
        MCC(1).run(np.ma.array([1j, 2j], mask=[0, 1]), [1, 1])


@each_filter
def test_each_channel_has_its_column_of_weights(rng, kind):
    x, taps = rng.normal(size=(3000, 2)), rng.normal(size=(4, 2))
    d = lfilter(taps[:, 0], 1, x[:, 0]) + lfilter(taps[:, 1], 1, x[:, 1])
    adaptive = kind(4, n_channels=2)
    result = adaptive.run(pd.DataFrame(x), d)
    assert_allclose(adaptive.weights, taps, atol=1e-8)
    regressors = np.stack([rows_of(column, 4) for column in x.T], axis=2)
    assert_array_equal(kind(4, n_channels=2).run(regressors, d), result)
    assert adaptive.predict(regressors[5]) == pytest.approx(d[5])
    with pytest.raises(ValueError, match=r"\(n, 2\) or \(n, 4, 2\)"):
        adaptive.run(x[:, 0], d)


def test_least_squares_take_channels_in_any_units(rng):
    x, adaptive = rng.normal(size=(300, 2)), RecursiveMCC(3, n_channels=2)
    adaptive.run(x * [1e-6, 1e6], lfilter(TAPS, 1, x.sum(axis=1)))
    assert_allclose(adaptive.weights * [1e-6, 1e6], np.c_[TAPS, TAPS], atol=1e-4)


@each_filter
@either_speed
def test_predict_carries_on_the_delay_line_and_changes_nothing(rng, kind, fixed):
    x, _, d = system(rng, 5, 3000)
    adaptive, twin = (maker(kind, fixed, 5)() for _ in range(2))
    for each in (adaptive, twin):
        each.run(x[:500], d[:500])
    expected = lfilter(adaptive.weights, 1, x)
    assert_allclose(adaptive.predict(x[500:]), expected[500:], atol=1e-12)
    assert_allclose(adaptive.predict(x[500:505, None]), expected[500:505], atol=1e-12)
    assert_allclose(adaptive.predict(rows_of(x, 5)), expected, atol=1e-12)
    assert adaptive.predict(x[500]) == pytest.approx(expected[500])
    assert adaptive.predict(rows_of(x, 5)[7]) == pytest.approx(expected[7])
    assert adaptive.predict([]).shape == (0,)
    assert_array_equal(adaptive.run(x[500:], d[500:]), twin.run(x[500:], d[500:]))


@each_filter
@either_speed
@pytest.mark.parametrize("unit", [1, 1j])
def test_a_missing_sample_is_predicted_and_skipped(rng, kind, fixed, unit):
    x, known = rng.normal(size=3000), rng.random(3000) < 0.7
    clean, make = unit * lfilter(TAPS, 1, x), maker(kind, fixed, 3)
    d, adaptive = np.where(known, clean, np.nan), make()
    result = make().run(x, d, adapt=known)
    assert_array_equal(np.isnan(result.error), ~known)
    assert_allclose(result.output[-500:], clean[-500:], atol=1e-6)
    assert_array_equal(
        [adaptive.update(x[n], d[n], adapt=known[n]) for n in range(99)], result.error[:99]
    )


def test_a_missing_sample_cannot_be_learnt_from():
    with pytest.raises(ValueError, match=r"row 1.*only where adapt is False"):
        LMS(2).run([1, 2], [np.nan, np.nan], adapt=[False, True])
    with pytest.raises(ValueError, match="only where adapt is False"):
        LMS(2).update(1.0, np.nan)
    with pytest.raises(ValueError, match="infinity"):
        LMS(2).update(1.0, np.inf, adapt=False)
