"""KernelDensity."""

import copy
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn.neighbors
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import integrate, stats
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

import itlkit as itl
from containers import CONTAINERS, MISSING, NOT_REAL_SAMPLES
from rates import in_most_draws

SAVED = Path(__file__).parents[1] / "saved" / "v1" / "kernel_density.pickle"
OPEN = (-np.inf, np.inf)


@parametrize_with_checks([itl.KernelDensity(), itl.KernelDensity(0.5), itl.KernelDensity("scott")])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@in_most_draws(7)
def test_a_call_written_for_scikit_learn_runs(rng):
    X, weights = rng.normal(size=(200, 2)), rng.random(200)
    options = {"bandwidth": 0.5, "algorithm": "kd_tree", "atol": 0, "rtol": 0, "leaf_size": 20}
    ours, theirs = (
        kind(**options).fit(X, sample_weight=weights)
        for kind in (itl.KernelDensity, sklearn.neighbors.KernelDensity)
    )
    assert_allclose(ours.score_samples(X), theirs.score_samples(X), rtol=1e-9)
    assert ours.score(X) == pytest.approx(theirs.score(X))
    assert ours.bandwidth_ == theirs.bandwidth_
    assert ours.sample(7, random_state=0).shape == theirs.sample(7, random_state=0).shape
    search = GridSearchCV(itl.KernelDensity(), {"bandwidth": [0.01, 0.4, 10]}).fit(X)
    assert search.best_params_ == {"bandwidth": 0.4}


@pytest.mark.parametrize("rule", ["scott", "silverman"])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("columns", [1, 2, 5])
def test_rules_agree_with_scipy(rng, columns, weighted, rule):
    X = rng.normal(size=(300, columns)) @ rng.normal(size=(columns, columns))
    Y, weights = 3 * X[:40], rng.random(300) if weighted else None
    theirs = stats.gaussian_kde(X.T, rule, weights)
    ours = itl.KernelDensity(rule, shape="full").fit(X, sample_weight=weights)
    assert_allclose(ours.score_samples(Y), theirs.logpdf(Y.T), rtol=1e-10, atol=1e-10)
    variances = np.diag(theirs.covariance)
    for shape, expected in (("diagonal", variances), ("scalar", variances.mean())):
        found = itl.KernelDensity(rule, shape=shape).fit(X, sample_weight=weights).bandwidth_
        assert_allclose(found, np.sqrt(expected), rtol=1e-12)


@pytest.mark.parametrize("method", ["exact", "fast"])
@pytest.mark.parametrize("bandwidth", [0.02, 0.5, [0.1, 0.3], [[0.2, 0.1], [-0.15, 0.3]]])
@pytest.mark.parametrize("bounds", [None, (0, 1), [(0, np.inf), OPEN], [(-np.inf, 1), (0, 1)]])
def test_agrees_with_the_reference(rng, bounds, bandwidth, method):
    X, weights = rng.beta(1, 4, (80, 2)), rng.random(80)
    Y = np.vstack([rng.uniform(-0.2, 1.2, (30, 2)), [[0, 0], [1, 1], [0.5, 40]]])
    ours = itl.KernelDensity(bandwidth, bounds=bounds, method=method).fit(X, sample_weight=weights)
    expected = itl.reference.KernelDensity(bandwidth, bounds=bounds).fit(X, sample_weight=weights)
    assert_allclose(ours.score_samples(Y), expected.score_samples(Y), rtol=1e-10, atol=1e-10)


def test_the_far_tail_is_finite():
    found = itl.KernelDensity(1.0).fit([0]).score_samples([100])
    assert_allclose(found, [-5000 - np.log(2 * np.pi) / 2], rtol=1e-14)


@pytest.mark.parametrize("shape", ["scalar", "diagonal", "full"])
def test_auto_is_the_selected_width_times_adjust(rng, shape):
    X, weights = rng.gamma(2, size=(200, 2)).round(1), rng.integers(0, 4, 200)
    kde = itl.KernelDensity(adjust=2, bounds=(0, None), shape=shape).fit(X, sample_weight=weights)
    fit = itl.select_bandwidth(X, weights=weights, bounds=(0, None), shape=shape)
    assert_allclose(kde.bandwidth_, 2 * fit.bandwidth, rtol=1e-12)
    assert repr(kde.selection_) == repr(fit)


@pytest.mark.parametrize("bandwidth", ["auto", "scott", 0.3])
def test_whole_weights_equal_repeated_rows(rng, bandwidth):
    X, counts = rng.normal(size=(100, 2)), rng.integers(0, 4, 100)
    counts.flags.writeable = False
    weighted = itl.KernelDensity(bandwidth).fit(X, sample_weight=counts)
    repeated = itl.KernelDensity(bandwidth).fit(np.repeat(X, counts, axis=0))
    assert_allclose(weighted.score_samples(X), repeated.score_samples(X), rtol=1e-7)
    shares = itl.KernelDensity(bandwidth).fit(X, sample_weight=counts / counts.sum())
    assert_allclose(shares.score_samples(X), repeated.score_samples(X), rtol=1e-7)


@pytest.mark.parametrize("bandwidth", ["auto", "scott"])
@pytest.mark.parametrize("unit", [1e-150, 20, 1e150])
def test_the_density_scales_with_the_data(rng, bandwidth, unit):
    X = rng.normal(size=(100, 3))
    expected = itl.KernelDensity(bandwidth).fit(X).score_samples(X) - 3 * np.log(unit)
    assert_allclose(itl.KernelDensity(bandwidth).fit(unit * X).score_samples(unit * X), expected)


@in_most_draws(7)
def test_uniform_data_within_bounds(rng):
    kde = itl.KernelDensity(bounds=(0, 1)).fit(rng.random(5000))
    assert_allclose(np.exp(kde.score_samples([-1e-9, 0, 1, 1 + 1e-9])), [0, 1, 1, 0], rtol=0.08)


ONE_COLUMN = {
    "open": {},
    "lower": {"bounds": (0.5, None)},
    "upper": {"bounds": (None, 3)},
    "both": {"bounds": (0.5, 3)},
    "wider than the bounds": {"bounds": (0.5, 3), "adjust": 30},
    "log": {"log_scale": True},
    "log, both": {"log_scale": True, "bounds": (0.5, 3)},
    "log, from zero": {"log_scale": True, "bounds": (0, 3)},
}


@pytest.mark.parametrize("options", ONE_COLUMN.values(), ids=ONE_COLUMN)
def test_density_cdf_and_samples_describe_one_distribution(rng, options):
    x, weights = rng.uniform(0.5, 3, 60), rng.random(60) ** 4
    kde = itl.KernelDensity(0.2, **options).fit(x, sample_weight=weights)
    low, high = np.clip([-3, 15] if not options.get("log_scale") else [1e-3, 15], *ends_of(kde))
    grid = np.linspace(low, high, 6001)
    mass = integrate.cumulative_trapezoid(np.exp(kde.score_samples(grid)), grid, initial=0)
    assert mass[-1] == pytest.approx(1, abs=1e-5)
    assert_allclose(kde.cdf(grid), mass, atol=2e-5)
    assert kde.cdf([-1e300, 1e300]).tolist() == [0, 1]
    drawn = kde.sample(5000, random_state=0)
    assert np.isfinite(kde.score_samples(drawn)).all()
    assert stats.kstest(drawn[:, 0], kde.cdf).pvalue > 1e-6


def ends_of(kde):
    return OPEN if kde.bounds_ is None else kde.bounds_[0]


@pytest.mark.parametrize("bandwidth", [0.003, 0.3, 30])
def test_cdf_keeps_its_digits_in_the_lower_tail(rng, bandwidth):
    x, weights = rng.normal(size=1500), 10.0 ** rng.uniform(-6, 0, 1500)
    y = np.append(x.min() - bandwidth * np.arange(36), rng.normal(size=30))
    ours, expected = (
        kind(bandwidth).fit(x, sample_weight=weights).cdf(y)
        for kind in (itl.KernelDensity, itl.reference.KernelDensity)
    )
    assert_allclose(ours, expected, rtol=1e-10)


def test_no_mass_leaves_a_box_under_a_full_width(rng):
    kde = itl.KernelDensity([[0.3, 0], [0.25, 0.1]], bounds=(0, 1)).fit(rng.random((30, 2)) ** 2)
    centres = (np.arange(100) + 0.5) / 100
    grid = np.stack(np.meshgrid(centres, centres), axis=-1).reshape(-1, 2)
    heights = np.exp(kde.score_samples(grid))
    assert heights.mean() == pytest.approx(1, abs=1e-6)
    drawn = kde.sample(100_000, np.random.default_rng(0))
    assert drawn.prod(axis=1).mean() == pytest.approx(
        np.mean(heights * grid.prod(axis=1)), rel=0.02
    )


def test_log_scale_takes_chosen_columns(rng):
    Z = rng.normal(size=(200, 2))
    X = np.column_stack([Z[:, 0], np.exp(Z[:, 1])])
    kde = itl.KernelDensity(log_scale=[False, True]).fit(X)
    assert_allclose(kde.score_samples(X), itl.KernelDensity().fit(Z).score_samples(Z) - Z[:, 1])
    assert kde.score_samples([[0, 0], [0, -1]]).tolist() == [-np.inf, -np.inf]


def test_log_scale_suits_the_danish_fire_losses(data_dir):
    x = pd.read_csv(data_dir / "density" / "danish_fire.csv").loss.to_numpy()
    kde = itl.KernelDensity(log_scale=True)
    total = sum(kde.fit(np.delete(x, np.s_[k::5])).score(x[k::5]) for k in range(5))
    assert total / len(x) > -1.7


def test_samples_repeat_with_their_seed(rng):
    kde = itl.KernelDensity().fit(rng.normal(size=(50, 2)))
    assert np.array_equal(kde.sample(5, 1), kde.sample(5, np.random.RandomState(1)))
    assert not np.array_equal(kde.sample(5, 1), kde.sample(5, 2))
    assert kde.sample(0).shape == (0, 2)


@pytest.mark.parametrize("size", [(60,), (60, 2)])
def test_later_changes_to_the_input_do_not_reach_the_estimate(rng, size):
    X, weights = rng.normal(size=size), rng.random(60)
    kde = itl.KernelDensity().fit(X, sample_weight=weights)
    expected = kde.sample(20, 0)
    X[:], weights[:] = 0, 1
    assert np.array_equal(copy.deepcopy(kde).sample(20, 0), expected)


@pytest.mark.parametrize("size", [(60,), (60, 2)])
@pytest.mark.parametrize("container", CONTAINERS.values(), ids=CONTAINERS)
def test_containers_give_the_same_density(rng, container, size):
    X = rng.normal(128, 10, size).round()
    found = itl.KernelDensity(discrete=False).fit(container(X)).score_samples(container(X))
    assert np.array_equal(found, itl.KernelDensity().fit(X).score_samples(X))


@pytest.mark.parametrize("name", [*MISSING, *NOT_REAL_SAMPLES])
def test_bad_rows_are_refused_everywhere(rng, name):
    x = rng.normal(size=20)
    kde, bad = itl.KernelDensity().fit(x), {**MISSING, **NOT_REAL_SAMPLES}[name](x)
    fit = itl.KernelDensity(adaptive=not name.startswith("strings")).fit  # They may be levels.
    for call in (fit, kde.score_samples, kde.cdf):
        with pytest.raises((ValueError, TypeError), match="row 3" if name in MISSING else "X must"):
            call(bad)


FRAME = pd.DataFrame({"mass": [0.0, 1, 2, 4], "twice": [0.0, 2, 4, 8], "site": 7.0})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"adaptive": False}, "column 'site' is constant"),
        ({"adaptive": True, "bandwidth": 1}, "takes no bandwidth"),
        ({"discrete": ["site"], "bandwidth": 1}, "discrete needs the adaptive"),
        ({"bounds": {"age": (0, 1)}}, "bounds must"),
        ({"bandwidth": "scott"}, "column 'site' is constant"),
        ({"bandwidth": "isj"}, "bandwidth must be one of"),
        ({"bandwidth": -1}, "positive"),
        ({"bandwidth": [1, 2]}, "shape"),
        ({"kernel": "tophat"}, "kernel must be"),
        ({"metric": "haversine"}, "metric must be"),
        ({"metric": "minkowski", "metric_params": {"p": 1}}, "only the Euclidean"),
        ({"metric": "minkowski", "metric_params": {"p": 2, "w": [1, 2]}}, "only the Euclidean"),
        ({"adjust": 0}, "adjust"),
        ({"bounds": (0, 7)}, "column 'twice' has 8"),
        ({"log_scale": True}, "column 'mass' has 0"),
        ({"log_scale": [True, False]}, "log_scale must be"),
    ],
)
def test_a_refused_fit_names_the_cause_and_changes_nothing(rng, options, message):
    x = rng.normal(size=30)
    kde = itl.KernelDensity().fit(x)
    expected = kde.score(x)
    with pytest.raises(ValueError, match=message):
        kde.set_params(**options).fit(FRAME)
    assert kde.score(x) == expected


def test_other_misuse_is_refused(rng):
    X = rng.normal(size=(20, 2))
    with pytest.raises(ValueError, match=r"singular.*'twice'"):
        itl.KernelDensity("scott", shape="full").fit(FRAME[["mass", "twice"]])
    with pytest.raises(ValueError, match="sample_weight must not be negative"):
        itl.KernelDensity().fit(X, sample_weight=X[:, 0])
    with pytest.raises(ValueError, match="y is ignored"):
        itl.KernelDensity().fit(*X.T)
    with pytest.raises(ValueError, match="one column"):
        itl.KernelDensity().fit(X).cdf(X)
    with pytest.raises(ValueError, match="feature names"):
        itl.KernelDensity(1.0).fit(FRAME).score(FRAME.iloc[:, ::-1])
    with pytest.raises(ValueError, match="too many times"):
        itl.KernelDensity(1e9, bounds=(0, 1)).fit([0.5]).score([0.5])
    with pytest.raises(NotFittedError):
        itl.KernelDensity().sample()


def estimator_to_save():
    t = np.arange(1.0, 41)
    frame = pd.DataFrame({"share": (t * 0.618 % 1) ** 2, "size": np.exp(np.sin(t)).round(1)})
    kde = itl.KernelDensity(bounds=[(0, 1), None], log_scale=[False, True], shape="full")
    return kde.fit(frame, sample_weight=1 + t / 7), frame


def test_a_pickle_continues_identically():
    kde, frame = estimator_to_save()
    loaded = pickle.loads(pickle.dumps(kde))
    assert np.array_equal(loaded.score_samples(frame), kde.score_samples(frame))
    assert np.array_equal(loaded.sample(9, 0), kde.sample(9, 0))
    assert b"_native" not in pickle.dumps(kde)


def test_the_first_release_s_pickle_loads():
    loaded, scores, drawn = pickle.loads(SAVED.read_bytes())
    assert_allclose(loaded.score_samples(estimator_to_save()[1]), scores, rtol=1e-10)
    assert_allclose(loaded.sample(len(drawn), 0), drawn, rtol=1e-12)
    assert repr(loaded.selection_).startswith("BandwidthFit(")


VALUES = st.sampled_from([0.0, 1.0, -1.0, 0.5, 3.0, 1e-300, 1e-20, 1e20, 1e150, 1e308, -1e308])


def reason_to_refuse(x, bandwidth, bounds, log_scale):
    low, high = bounds or (None, None)
    causes = {
        "range ±1e300": low == -1.5e308,
        "positive values": log_scale and min(x) <= 0,
        "within bounds": (low and min(x) < low) or (high and max(x) > high),
        "2 rows|constant": isinstance(bandwidth, str) and len(set(x)) == 1,
    }
    return next((cause for cause, applies in causes.items() if applies), None)


@settings(max_examples=200)
@given(
    x=st.lists(VALUES, min_size=1, max_size=9),
    y=st.lists(VALUES, max_size=4),
    bandwidth=st.sampled_from(["auto", "scott", 1.0, 1e-200, 1e200]),
    bounds=st.sampled_from([None, (-1, None), (None, 3), (-1, 3), (-1.5e308, 1.5e308)]),
    log_scale=st.booleans(),
)
def test_extreme_values_give_a_distribution_or_a_clear_error(x, y, bandwidth, bounds, log_scale):
    y = np.sort(y)
    kde = itl.KernelDensity(bandwidth, adaptive=False, bounds=bounds, log_scale=log_scale)
    if cause := reason_to_refuse(x, bandwidth, bounds, log_scale):
        with pytest.raises(ValueError, match=cause):
            kde.fit(x)
        return
    try:
        kde.fit(x)
    except ValueError as error:
        assert max(map(abs, x)) > 1e300 or 1e-300 in x, error  # noqa: PT017
        return
    drawn = kde.sample(3, 0)
    if bounds == (-1, 3) and not log_scale and bandwidth == 1e200:
        with pytest.raises(ValueError, match="too many times"):
            kde.score_samples(x)
        return
    logs, mass, at_rows = kde.score_samples(y), kde.cdf(y), kde.score_samples(x)
    assert np.all(logs < np.inf)
    assert np.isfinite(at_rows).all()
    assert np.all(np.diff(mass, prepend=0, append=1) > -1e-12)
    assert not np.isnan(drawn).any()
