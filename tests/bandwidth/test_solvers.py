"""select_bandwidth(robust=False): the paper's criterion, to the letter."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import itlkit as itl
from containers import CONTAINERS, MISSING, NOT_REAL_SAMPLES
from rates import in_most_draws

select = partial(itl.select_bandwidth, robust=False)
SHAPES = ["scalar", "diagonal", "full"]


def test_two_points():
    for solver in ("newton", "fixed_point"):
        assert select([0, 1], solver=solver).bandwidth == pytest.approx(1, rel=1e-10)


def test_old_faithful_gives_the_published_widths(data_dir):
    faithful = pd.read_csv(data_dir / "density" / "faithful.csv")
    eruptions, waiting = select(faithful).bandwidth
    assert (round(eruptions, 3), round(waiting, 2)) == (0.147, 2.93)


def test_the_climb_stays_on_the_hill_where_it_starts(data_dir):
    waiting = pd.read_csv(data_dir / "density" / "faithful.csv").iloc[:, 1]
    assert select(waiting).bandwidth == pytest.approx(2.25530454, rel=1e-7)
    assert select(waiting, init=0.3).bandwidth == pytest.approx(0.2271791, rel=1e-6)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("d", [1, 2, 5, 8])
@pytest.mark.parametrize("weighted", [False, True])
@in_most_draws(3)
def test_both_solvers_reach_the_references_fixed_point(rng, shape, d, weighted):
    X = rng.normal(size=(150, d)) @ (np.eye(d) + 0.3 * rng.normal(size=(d, d)) / d)
    weights = rng.uniform(0.5, 2, 150) if weighted else None
    fit = select(X, shape=shape, weights=weights)
    assert fit.converged
    assert np.shape(fit.bandwidth) == (d,) * SHAPES.index(shape)
    stepped = itl.reference.fixed_point_step(X, fit.bandwidth, weights=weights)
    assert_allclose(stepped, fit.bandwidth, atol=1e-8)
    expected = itl.reference.loo_log_likelihood(X, fit.bandwidth, weights=weights)
    assert fit.log_likelihood == pytest.approx(expected, rel=1e-11)
    assert_array_equal(fit.history[-1], fit.bandwidth)
    if d <= 2:
        slow = select(X, shape=shape, weights=weights, solver="fixed_point", tol=1e-10)
        assert_allclose(slow.bandwidth, fit.bandwidth, atol=1e-6)


def test_the_fixed_point_solver_is_equation_10(rng):
    X = rng.normal(size=80)
    with pytest.warns(itl.ConvergenceWarning, match="did not converge in 3"):
        fit = select(X, solver="fixed_point", init=2.0, max_iter=3)
    expected = [2.0]
    for _ in range(3):
        expected.append(itl.reference.fixed_point_step(X, expected[-1]))
    assert_allclose(fit.history, expected, rtol=1e-12)
    assert (fit.n_iter, fit.converged) == (3, False)


@pytest.mark.parametrize(("d", "most"), [(1, 11), (3, 11), (5, 25)])
@pytest.mark.parametrize("draw", ["standard_normal", "standard_cauchy", "random", "lognormal"])
@in_most_draws(7)
def test_few_passes(rng, d, most, draw):
    assert select(getattr(rng, draw)(size=(700, d))).n_iter <= most


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("d", [3, 4, 12])
@pytest.mark.parametrize("draw", ["standard_normal", "random", "lognormal"])
def test_rough_early_passes_cost_the_result_no_digits(rng, d, draw, shape):
    X = getattr(rng, draw)(size=(900, d))
    found, exact = select(X, shape=shape), select(X, shape=shape, method="exact", tol=1e-10)
    assert_allclose(found.bandwidth, exact.bandwidth, atol=2e-7 * np.max(exact.bandwidth))
    assert found.log_likelihood == pytest.approx(exact.log_likelihood, abs=1e-10)


@pytest.mark.parametrize("init", [1e-60, 1e-3, 1e3, 1e60])
@pytest.mark.parametrize("shape", SHAPES)
@in_most_draws(15)
def test_a_wild_start(rng, init, shape):
    X = rng.normal(size=(100, 2))
    expected = select(X, shape=shape).bandwidth
    assert_allclose(select(X, shape=shape, init=init).bandwidth, expected, atol=1e-6)


def test_the_default_solver_warns_at_its_limit(rng):
    with pytest.warns(itl.ConvergenceWarning):
        assert not select(rng.lognormal(size=100), init=1e-3, max_iter=1).converged


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("solver", ["newton", "fixed_point"])
def test_twin_rows_are_named(rng, shape, solver):
    with pytest.raises(ValueError, match="every row of X has a twin"):
        select(
            np.repeat(rng.normal(size=(20, 2)), 2, axis=0), shape=shape, solver=solver, init=1e-3
        )


@pytest.mark.parametrize("shape", ["diagonal", "full"])
@pytest.mark.parametrize("method", ["exact", "fast"])
def test_a_column_of_twins_is_named(rng, shape, method):
    frame = pd.DataFrame({"height": rng.normal(size=2000), "children": rng.integers(3, size=2000)})
    with pytest.raises(ValueError, match="every value of column 'children' has a twin"):
        select(frame, shape=shape, method=method)


def test_rows_in_slanted_layers_are_refused(rng):
    along = rng.normal(size=300)
    with pytest.raises(ValueError, match="linear combination of column 1"):
        select(np.column_stack([along, rng.integers(2, size=300) * 3 - along]), shape="full")


def test_counts_either_have_a_width_or_name_their_twins(rng):
    counts = np.minimum(rng.poisson(0.2, 5000), 2)
    with pytest.raises(ValueError, match="twin"):
        select(counts)
    assert select(np.append(counts, 3)).bandwidth == pytest.approx(5001**-0.5, rel=1e-6)


@pytest.mark.parametrize("X", [[0, 1, 5], [3, 3, 3, 3, 3, 7]])
def test_tiny_samples(X):
    assert select(X).bandwidth == pytest.approx(itl.reference.select_bandwidth(X, init=2.0), 1e-6)


@pytest.mark.parametrize(
    ("X", "message"), [([2.5] * 10, "constant"), ([1.0], "only one row"), ([], "no rows")]
)
def test_no_spread(X, message):
    with pytest.raises(ValueError, match=message):
        select(X)


def test_a_constant_column_is_named(rng):
    frame = pd.DataFrame({"a": rng.normal(size=30), "flat": 0.1})
    with pytest.raises(ValueError, match="column 'flat' is constant"):
        select(frame)
    with pytest.raises(ValueError, match="column 1 is constant"):
        select(frame.to_numpy(), shape="full")


def test_singular_data_have_no_full_width(rng):
    t = rng.normal(size=100)
    for X in (np.column_stack([t, 3 * t, rng.normal(size=100)]), rng.normal(size=(5, 20))):
        assert select(X, shape="scalar").bandwidth > 0
        assert np.all(select(X).bandwidth > 0)
        with pytest.raises(ValueError, match="singular"):
            select(X, shape="full")


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("factor", [1e-150, 1e-9, 20, 1e150])
def test_the_width_scales_with_the_data(rng, shape, factor):
    X = rng.normal(size=(120, 2))
    expected = select(X, shape=shape).bandwidth
    assert_allclose(select(X * factor, shape=shape).bandwidth / factor, expected, atol=1e-8)


def test_offsets(rng):
    narrow = rng.uniform(800, 801, 500).astype(np.float32)
    assert select(narrow).bandwidth == pytest.approx(select(narrow - 800).bandwidth, rel=1e-9)
    shifted = rng.normal(size=500) + 1e9
    assert select(shifted).bandwidth == pytest.approx(select(shifted - 1e9).bandwidth, rel=1e-9)


def test_two_modes_far_apart_have_the_width_of_one(rng):
    mode = rng.normal(size=300)
    both = select(np.concatenate([mode, mode + 80])).bandwidth
    assert both == pytest.approx(select(mode).bandwidth, rel=1e-6)


@settings(max_examples=40)
@given(
    seed=st.integers(0, 2**32),
    d=st.integers(1, 3),
    shape=st.sampled_from(SHAPES),
    scale=st.floats(1e-6, 1e6),
    shift=st.floats(-1e3, 1e3),
)
def test_scaling_shifting_and_permuting(seed, d, shape, scale, shift):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(60, d))
    moved = select(rng.permutation(X + shift) * scale, shape=shape).bandwidth
    assert_allclose(moved / scale, select(X, shape=shape).bandwidth, atol=1e-6)


@pytest.mark.parametrize("container", CONTAINERS)
def test_containers(rng, container):
    X, weights = rng.integers(256, size=(30, 2)).astype(float), rng.integers(1, 5, 30).astype(float)
    held = CONTAINERS[container]
    expected = select(X, weights=weights).bandwidth
    assert_array_equal(select(held(X), weights=held(weights)).bandwidth, expected)
    assert select(held(X[:, 0].copy())).bandwidth == select(X[:, 0]).bandwidth


@pytest.mark.parametrize("kind", MISSING)
def test_missing_rows_are_refused_or_dropped(rng, kind):
    X = rng.normal(size=(30, 2))
    with pytest.raises(ValueError, match="row 3"):
        select(MISSING[kind](X))
    expected = select(np.delete(X, 3, axis=0)).bandwidth
    assert_array_equal(select(MISSING[kind](X), nan_policy="omit").bandwidth, expected)


@pytest.mark.parametrize("kind", NOT_REAL_SAMPLES)
def test_other_than_real_samples(rng, kind):
    with pytest.raises((ValueError, TypeError), match="X must"):
        select(NOT_REAL_SAMPLES[kind](rng.normal(size=30)))


def test_zero_weights_drop_their_rows_and_negative_ones_are_refused(rng):
    X, weights = rng.normal(size=100), np.arange(100) % 2
    assert select(X, weights=weights).bandwidth == pytest.approx(select(X[1::2]).bandwidth, 1e-10)
    with pytest.raises(ValueError, match="negative"):
        select(X, weights=weights - 1)
