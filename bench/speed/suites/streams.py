"""Trackers beside Numba and NumPy; filters beside padasip, statsmodels, filterpy and NumPy."""

import math
from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import itlkit as itl
from itlkit import filters, reference
from itlkit.bench import Case
from itlkit.bench import streams as beside_numpy
from itlkit.bench.streams import fresh_run, identification


def paper_loop(samples, window):
    """Eqs. 11 and 12 with no guard against 0/0 or drift: one exponential a neighbour."""
    widths, terms = np.ones(len(samples)), np.zeros(len(samples) + window)
    total, variance = 0.0, 1.0
    for n in range(1, len(samples)):
        rate, mass, moment = -0.5 / variance, 1e-300, 0.0
        for neighbour in samples[max(0, n - window + 1) : n]:
            square = (samples[n] - neighbour) ** 2
            kernel = math.exp(rate * square)
            mass += kernel
            moment += kernel * square
        terms[n + window] = moment / mass
        total += terms[n + window] - terms[n]
        variance = total / min(n, window)
        widths[n] = math.sqrt(variance)
    return widths


def with_numba(samples, window):
    import numba

    return partial(numba.njit(paper_loop, fastmath=True, error_model="numpy"), samples, window)


def regressors(x, n_taps):
    return sliding_window_view(np.r_[np.zeros(n_taps - 1), x], n_taps)[:, ::-1].copy()


def with_padasip(kind, n_taps, x, d, **settings):
    import padasip

    rows, make = regressors(x, n_taps), getattr(padasip.filters, f"Filter{kind}")
    return lambda: make(n_taps, w="zeros", **settings).run(d, rows)


def agreement(values):
    ours, *theirs = (value[0] if isinstance(value, tuple) else value for value in values.values())
    return f"differ by {max((np.abs(ours - other).max() for other in theirs), default=0):.0e}"


def tracker_cases():
    x = np.random.default_rng(0).normal(size=50_000)
    for window, target in ((20, None), (100, 3), (1000, None)):
        paper = partial(itl.OnlineBandwidth, window, robust=False)
        numba = {"Numba": partial(with_numba, x, window)}
        name = f"the paper's rule, window {window:,}"
        yield Case(f"{name}, 50,000 samples", fresh_run(paper, x), numba, target, agreement)
        if window != 100:
            theirs = partial(reference.OnlineBandwidth, window, robust=False)
            numpy = {"NumPy": partial(fresh_run, theirs, x[:5000])}
            yield Case(f"{name}, 5,000 samples", fresh_run(paper, x[:5000]), numpy)
    numba = {"Numba": partial(with_numba, x, 100)}
    yield Case("default tracker, 50,000 samples", fresh_run(itl.OnlineBandwidth, x), numba, 2)


def filter_cases():
    for n_taps, count, targets in ((32, 20_000, (100, 40)), (4096, 5000, (5, None))):
        x, d = identification(n_taps, count)
        step, size = 0.2 / n_taps, f"{n_taps:,} taps, {count:,} samples"
        # GMCC's kernel is exp(-lambd |e|^alpha), and its step is mu × lambd × alpha.
        gmcc = {"padasip": partial(with_padasip, "GMCC", n_taps, x, d, mu=step, lambd=0.5)}
        fixed = partial(filters.MCC, n_taps, step=step, bandwidth=1.0, normalize=False)
        yield Case(f"MCC, fixed width, {size}", fresh_run(fixed, x, d), gmcc, targets[0], agreement)
        auto = partial(filters.MCC, n_taps)
        yield Case(f"MCC, defaults, {size}", fresh_run(auto, x, d), gmcc, targets[1])

    x, d = identification(32, 20_000)
    size = "32 taps, 20,000 samples"
    gmcc = {"padasip": partial(with_padasip, "GMCC", 32, x, d, mu=0.01, lambd=0.5)}
    normalised = partial(filters.MCC, 32, step=0.5, bandwidth=1.0)
    yield Case(f"MCC, fixed, normalised, {size}", fresh_run(normalised, x, d), gmcc, 100)
    rls = partial(filters.RLS, 32, forgetting=0.999, regularization=1e-3)
    peer = {"padasip": partial(with_padasip, "RLS", 32, x, d, mu=0.999, eps=1e-3)}
    yield Case(f"RLS, {size}", fresh_run(rls, x, d), peer, 20, agreement)
    yield Case(
        f"RecursiveMCC, defaults, {size}",
        fresh_run(partial(filters.RecursiveMCC, 32), x, d),
        peer,
        40,
    )
    nlms = {"padasip": partial(with_padasip, "NLMS", 32, x, d, mu=0.5)}
    yield Case(f"LMS, defaults, {size}", fresh_run(partial(filters.LMS, 32), x, d), nlms, 40)
    lms = partial(filters.LMS, 32, step=0.01, normalize=False)
    peer = {"padasip": partial(with_padasip, "LMS", 32, x, d, mu=0.01)}
    yield Case(f"LMS, {size}", fresh_run(lms, x, d), peer, None, agreement)


def one_by_one(make, x, d):
    return lambda: list(map(make().update, x, d))


def tracking(axes, count, outliers=0.05):
    """Return the model of a point with a drifting velocity, and its measurements."""
    parts = [[1.0, 1], [0, 1]], [[1.0, 0]], [[0.01 / 3, 0.005], [0.005, 0.01]], [[1.0]]
    rng = np.random.default_rng(0)
    path = np.cumsum(np.cumsum(0.1 * rng.normal(size=(count, axes)), axis=0), axis=0)
    noise = rng.normal(size=path.shape) * np.where(rng.random(path.shape) < outliers, 30, 1)
    return [np.kron(np.eye(axes), part) for part in parts], path + noise


def with_statsmodels(model, z, job="filter"):
    """It stops updating the covariance once that has settled, unless measurements are missing."""
    from statsmodels.tsa.statespace.kalman_smoother import KalmanSmoother

    names, n = ("transition", "design", "state_cov", "obs_cov"), len(model[0])
    kalman = KalmanSmoother(
        z.shape[1], n, selection=np.eye(n), **dict(zip(names, model, strict=True))
    )
    kalman.bind(z)
    kalman.initialize_known(np.zeros(n), np.eye(n))
    kalman.set_smoother_output(0, smoother_state=True, smoother_state_cov=True)
    return getattr(kalman, job)


def with_filterpy(model, z):
    from filterpy.kalman import KalmanFilter

    def call():
        kalman = KalmanFilter(len(model[0]), z.shape[1])
        kalman.F, kalman.H, kalman.Q, kalman.R = model
        for row in z:
            kalman.predict()
            kalman.update(row)

    return call


def kalman_cases():
    for axes in (2, 4, 6):
        model, z = tracking(axes, 10_000)
        gaps = np.where(np.random.default_rng(1).random(z.shape) < 0.05, np.nan, z)
        for label, width, values in (
            ("auto, no outliers", "auto", tracking(axes, 10_000, 0)[1]),
            ("auto", "auto", z),
            ("auto, 5% missing", "auto", gaps),
            ("plain", math.inf, z),
        ):
            make = partial(filters.CorrentropyKalman, *model, covariance=1, bandwidth=width)
            peer = {"statsmodels": partial(with_statsmodels, model, values)}
            yield Case(
                f"Kalman, {2 * axes} states, {label}, 10,000 steps",
                fresh_run(make, values),
                peer,
                2 if width == "auto" else 10,
            )
        kalman = filters.CorrentropyKalman(*model, covariance=1)
        yield Case(
            f"Kalman, {2 * axes} states, smooth, 10,000 steps",
            partial(kalman.smooth, z),
            {"statsmodels": partial(with_statsmodels, model, z, "smooth")},
        )
        kalman, rows = filters.CorrentropyKalman(*model, covariance=1), z[:1000]
        yield Case(
            f"Kalman, {2 * axes} states, 1,000 calls of update",
            lambda kalman=kalman, rows=rows: list(map(kalman.update, rows)),
            {"filterpy": partial(with_filterpy, model, rows)},
            20,
        )


def untuned_cases():
    import pandas as pd

    def case(label, home, name, arguments, *signals, call=fresh_run):
        plain = [np.asarray(signal, float) for signal in signals]
        theirs = partial(call, partial(getattr(reference, name), *arguments), *plain)
        ours = call(partial(getattr(home, name), *arguments), *signals)
        return Case(f"{name}, {label}", ours, {"NumPy, textbook rule": theirs})

    rng = np.random.default_rng(1)
    heavy = rng.standard_cauchy(4000)
    yield case("10 samples", itl, "OnlineBandwidth", (), heavy[:10])
    yield case(
        "2,000 Cauchy, float32, strided", itl, "OnlineBandwidth", (), heavy.astype("f4")[::2]
    )
    yield case("4,000 counts, window 3,000", itl, "OnlineBandwidth", (3000,), rng.poisson(2, 4000))
    yield case("10 samples", itl, "GradientBandwidth", (0.01,), heavy[:10])
    yield case("4,000 Cauchy, Series", itl, "GradientBandwidth", (0.01,), pd.Series(heavy))
    frame = pd.DataFrame(rng.standard_t(3, size=(1000, 200)).astype("f4"))
    response = frame.sum(axis=1) + heavy[:1000]
    for name in ("LMS", "MCC", "MEE", "RLS", "RecursiveMCC"):
        yield case("1 tap, 10 samples", filters, name, (1,), heavy[:10], heavy[10:20])
        yield case("1,000 x 200 float32 DataFrame", filters, name, (200,), frame, response)
    x, d = identification(32, 1000)
    for name in ("LMS", "MCC", "RLS"):
        yield case("1,000 calls of update", filters, name, (32,), x, d, call=one_by_one)
    rows = regressors(x, 32)
    yield case("1,000 calls of update, rows", filters, "LMS", (32,), rows, d, call=one_by_one)


def cases():
    yield from tracker_cases()
    yield from beside_numpy.cases()
    yield from filter_cases()
    yield from kalman_cases()
    yield from untuned_cases()
