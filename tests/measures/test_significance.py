"""The tests of independence, of conditional independence and of equal distributions."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

import itlkit as itl
from containers import CONTAINERS, as_words
from itlkit import reference
from rates import usually

independence, two_samples = itl.independence_test, itl.two_sample_test
# One draw falls below this by chance once in a million, and a confounder that is left far below.
CHANCE = 1e-6

MARGINALS = {
    "Cauchy": lambda rng, n: rng.standard_cauchy(n),
    "counts": lambda rng, n: rng.poisson(0.7, n),
    "zeros": lambda rng, n: rng.lognormal(size=n) * (rng.random(n) < 0.3),
    "words": lambda rng, n: as_words(rng.zipf(1.7, n).clip(0, 30)),
    "three columns": lambda rng, n: rng.normal(size=(n, 3)).cumsum(axis=1),
}


@pytest.mark.parametrize("n", [64, 333])
@pytest.mark.parametrize("step", [1e-9, 0.5])
def test_the_statistic_against_the_reference(n, step, rng):
    x, noise = rng.normal(size=(2, n))
    y = np.round((np.sin(4 * x) + noise) / step)
    assert independence(x, y).statistic == pytest.approx(reference.independence_statistic(x, y))


def test_the_statistic_is_standard_over_all_shuffles():
    x = [0, 0, 0, 1, 1, 1, 1]
    shuffles = set(itertools.permutations("aaabbcd"))
    scores = [independence(x, list(y)).statistic for y in shuffles]
    assert (np.mean(scores), np.var(scores)) == pytest.approx((0, 1), abs=1e-6)


@pytest.mark.parametrize("strength", [0, 0.02, 0.2])
@pytest.mark.parametrize("levels", [2, 5])
def test_full_tables_get_pearsons_p_value(strength, levels, rng):
    x, y = rng.integers(levels, size=(2, 10_000))
    y = np.where(rng.random(10_000) < strength, x, y)
    expected = stats.chi2_contingency(pd.crosstab(x, y), correction=False).pvalue
    found = independence(x, y, discrete=True).pvalue
    assert np.log(found + 1e-300) == pytest.approx(np.log(expected + 1e-300), rel=0.03, abs=0.03)


def test_no_p_value_is_below_what_shuffling_could_give():
    for n in (5, 8, 12):
        assert independence(range(n), range(n)).pvalue >= 0.999 / math.factorial(n)
    assert 0.999 <= two_samples([0] * 997, [1] * 3).pvalue * math.comb(1000, 3) < 50
    flag, pair = np.arange(16) % 2, np.arange(16) // 2
    assert independence(flag, flag, given=pair, discrete=True).pvalue >= 0.999 / 2**8


def test_a_sparse_table_gets_the_small_p_value_of_its_shuffles(rng):
    sizes = np.r_[20, 9, 6, 5, 4, 3, 3, np.ones(30, int)]
    words = np.arange(len(sizes)).repeat(sizes)
    counts = rng.multivariate_hypergeometric(sizes, 40, size=200_000)
    evidence = ((counts - sizes / 2) ** 2 / sizes / (1 - sizes / 80)).sum(axis=1)
    rare = counts[evidence.argsort()[-200]]
    half = np.concatenate([np.arange(size) < k for size, k in zip(sizes, rare, strict=True)])
    assert independence(words, half, discrete=True).pvalue == pytest.approx(1e-3, rel=0.4)


@pytest.mark.slow
@pytest.mark.parametrize("test", [independence, two_samples])
@pytest.mark.parametrize("name", MARGINALS)
def test_false_alarms(test, name, rng):
    draw = MARGINALS[name]
    p = np.array([test(draw(rng, 100), draw(rng, 100), n_threads=1).pvalue for _ in range(800)])
    assert 0.015 < np.mean(p < 0.05) < 0.095
    assert 0.38 < np.mean(p < 0.5) < 0.65


@pytest.mark.slow
@pytest.mark.parametrize(
    ("columns", "effect", "record"),
    [
        (1, lambda t: 5 * np.sin(2 * t), np.positive),
        (1, np.square, np.round),
        (1, np.positive, lambda x: x > 2.5),
        (3, lambda t: 2 * np.sin(t), np.positive),
    ],
    ids=["close", "rounded", "rare flags", "across three columns"],
)
def test_false_alarms_behind_a_confounder(columns, effect, record, rng):
    alarms = 0
    for _ in range(150):
        z = rng.normal(size=(300, columns))
        x, y = record(effect(z.sum(axis=1)) + rng.normal(size=(2, 300)))
        alarms += independence(x, y, given=z, n_threads=1).pvalue < 0.05
    assert alarms <= 27  # Of 150. The rate across three columns is about 7.5%.


@pytest.mark.slow
@pytest.mark.parametrize(
    ("record", "effect"),
    [
        (np.exp, lambda z: 2 * z.sum(axis=1)),
        (np.positive, lambda z: np.sign(z[:, 0] * z[:, 1])),
        (np.positive, lambda z: 2 * np.sin(1.5 * z.sum(axis=1))),
    ],
    ids=["skewed sum", "signs", "wave"],
)
@usually(0.92, 25)
def test_what_the_regression_misses_is_no_dependence(record, effect, rng):
    z = record(rng.normal(size=(3000, 3)))
    assert independence(*(effect(z) + rng.normal(size=(2, 3000))), given=z).pvalue > 0.05


@usually(0.92, 25)
def test_a_threshold_of_what_is_given_tells_nothing_more(rng):
    z, noise = rng.normal(size=(2, 5000))
    assert independence(z > 0.5, z + 2 * (z > 0.5) + noise, given=z).pvalue > 0.05


def test_a_fault_in_one_column_of_many_is_found(rng):
    X, Y = rng.normal(size=(2, 5000, 10))
    Y[rng.random(5000) < 0.03, 0] = -999
    assert two_samples(X, Y).pvalue <= 20 * two_samples(X[:, 0], Y[:, 0]).pvalue < 1e-3


def test_gaps_neither_hide_a_difference_nor_pass_unseen(rng):
    X, Y = np.where(rng.random((2, 1000, 40)) < 0.1, np.nan, rng.normal(size=(2, 1000, 40)))
    assert two_samples(X, Y + 0.5 * np.eye(40)[0], nan_policy="omit").pvalue < CHANCE
    Y[rng.random(1000) < 0.5, 0] = np.nan
    assert two_samples(X, Y, nan_policy="omit").pvalue < CHANCE


def test_many_given_levels_leave_room_for_a_given_number(rng):
    shop, (z, a, b) = rng.integers(100, size=500), rng.normal(size=(3, 500))
    held = pd.DataFrame({"shop": as_words(shop), "z": z})
    assert independence(z**2 + a, z**2 + b, given=held).pvalue > CHANCE
    assert independence(z**2 + a, z**2 + a + b, given=held).pvalue < CHANCE


def test_given_categories_act_by_their_combinations(rng):
    row, column = rng.integers(12, size=(2, 500))
    x, y = rng.normal(size=(12, 12))[row, column] + rng.normal(size=(2, 500))
    found = independence(x, y, given=np.c_[row, column], discrete=[2, 3])
    assert found == pytest.approx(independence(x, y, given=12 * row + column, discrete=[2]))
    assert found.pvalue > CHANCE


def _effects(rng, levels):
    return rng.normal(size=levels.max() + 1)[levels]


@pytest.mark.parametrize(
    "hold",
    [
        lambda rng, a, b, z: (a, _effects(rng, a)),
        lambda rng, a, b, z: (a % 40, _effects(rng, a % 40)),
        lambda rng, a, b, z: (np.c_[a, z], _effects(rng, a) + z**2),
        lambda rng, a, b, z: (np.c_[a, b], _effects(rng, a) + _effects(rng, b)),
        lambda rng, a, b, z: (
            as_words(np.c_[a % 30, b % 30]),
            _effects(rng, a % 30 * 30 + b % 30),
        ),
        lambda rng, a, b, z: (np.c_[a % 25, b % 25, z], _effects(rng, a % 25 * 25 + b % 25) + z),
    ],
    ids=[
        "codes",
        "few codes",
        "beside a number",
        "two columns",
        "many combinations",
        "combinations of codes",
    ],
)
def test_given_levels_are_removed_however_they_are_written(hold, rng):
    z, u, v = rng.normal(size=(3, 2000))
    held, effect = hold(rng, *rng.integers(300, size=(2, 2000)), z)
    assert independence(effect + u, effect + v, given=held).pvalue > CHANCE
    assert independence(effect + u, effect + v + u / 3, given=held).pvalue < CHANCE
    assert itl.mutual_information(effect + u, effect + v, given=held) < 0.04
    shared = itl.mutual_information(effect + u, effect + u + v, given=held)
    assert shared == pytest.approx(np.log(2) / 2, abs=0.1)


def test_thousands_of_given_levels(rng):
    person, (u, v) = np.arange(20_000) // 4, rng.normal(size=(2, 20_000))
    x, y = _effects(rng, person) + np.array([u, v])
    assert independence(x, y, given=person, discrete=[2]).pvalue > CHANCE
    assert independence(x, y + u / 8, given=person).pvalue < CHANCE
    found = itl.mutual_information(x, y + u, given=person)
    assert found == pytest.approx(np.log(2) / 2, abs=0.05)


@pytest.mark.parametrize(("rows", "levels"), [(1000, 100), (1000, 250)])
def test_a_given_number_may_have_its_own_slope_at_each_level(rows, levels, rng):
    level, (z, u, v) = rng.integers(levels, size=rows), rng.normal(size=(3, rows))
    effect, held = _effects(rng, level) * z, pd.DataFrame({"level": as_words(level), "z": z})
    assert independence(effect + u, effect + v, given=held).pvalue > CHANCE
    assert independence(effect + u, effect + v + u, given=held).pvalue < CHANCE
    assert itl.mutual_information(effect + u, effect + v, given=held) < 0.05


@pytest.mark.parametrize("codes", [2000, 5000])
def test_given_codes_may_mostly_occur_once(codes, rng):
    code, (u, v) = rng.integers(codes, size=1000), rng.normal(size=(2, 1000))
    effect = 1.5 * _effects(rng, code)
    assert independence(effect + u, effect + v, given=code).pvalue > CHANCE
    assert independence(effect + u, effect + v / 2 + u, given=code).pvalue < 0.01
    assert itl.mutual_information(effect + u, effect + v, given=code) < 0.04


def test_a_quiet_atom_does_not_make_a_given_number_a_code(rng):
    z = rng.exponential(size=1000) * (rng.random(1000) > 0.3)
    u, v = rng.normal(size=(2, 1000)) * np.where(z > 0, 1, 0.2)
    assert independence(z + u, z + v + (z > 0) * u / 2, given=z).pvalue < CHANCE


@pytest.mark.parametrize(("copies", "decimals"), [(500, 9), (50, 9), (50, 3)])
def test_copies_of_rows_do_not_make_a_given_number_a_code(copies, decimals, rng):
    z, u, v = rng.normal(size=(3, 500))[:, np.r_[:500, :copies]]
    assert independence(z + u, z + u + v, given=z.round(decimals)).pvalue < 1e-20


@pytest.mark.parametrize("step", [1e-9, 1])
def test_the_order_of_many_rows_does_not_matter(step, rng):
    z, u, v = rng.normal(size=(3, 3000))
    rows = np.round(np.c_[z + u, np.abs(z) + v, z] / step)
    first, second = (
        independence(x, y, given=held) for x, y, held in (rows.T, rng.permutation(rows).T)
    )
    assert first == pytest.approx(second, rel=1e-6)


def test_identifiers_show_nothing_whatever_their_names():
    names = np.array([f"u{k:04}" for k in range(1000)])
    assert independence(names, range(1000)) == two_samples(names[:100], names[100:]) == (0, 1)


def test_an_empty_list_gives_nothing(rng):
    x, y = rng.normal(size=(2, 50))
    assert independence(x, y, given=[]) == independence(x, y)


def test_each_kind_of_dependence_is_found(rng):
    x, z, noise = rng.normal(size=(3, 4000))
    angle = rng.uniform(0, 2 * np.pi, 4000)
    for a, b in [
        (x, 0.2 * x + noise),
        (x, np.exp(0.3 * x) * noise),
        (angle, np.sin(8 * angle) + noise),
        (np.cos(angle) + 0.3 * x, np.sin(angle) + 0.3 * noise),
        (np.c_[x, z], 0.4 * x * z + noise),
        (as_words(np.digitize(x, [-1, 1])), x**2 + 3 * noise),
    ]:
        assert independence(a, b).pvalue < CHANCE
    for effect in (0.2 * x, 0.3 * x**2, 0.3 * x * z):
        assert independence(x + z**2, effect + z**2 + noise, given=z).pvalue < CHANCE
    assert independence(x, x) == (pytest.approx(independence(x, -x).statistic), 0)


def test_each_kind_of_difference_is_found(rng):
    X, Y = rng.normal(size=(2, 3000, 3))
    for changed in (Y + 0.2, 1.2 * Y, Y @ [[1, 0.4, 0], [0, 0.92, 0], [0, 0, 1]]):
        assert two_samples(X, changed).pvalue < CHANCE
    words = rng.choice(["a", "b", "c"], 500)
    assert two_samples(words, np.r_[words[:450], ["new"] * 50]).pvalue < CHANCE
    assert two_samples(X, X).pvalue > 0.99


def test_two_samples_are_pooled_by_value():
    first = pd.DataFrame({"word": list("bcbcbbcc"), "size": [1, 5, 1, 5, 5, 1, 1, 1]})
    second = pd.DataFrame({"word": list("abcaab"), "size": [2, 5, 9, 7, 1, 3]})
    for name in first:
        pooled = pd.concat([first[name], second[name]])
        assert two_samples(first[name], second[name]) == independence(pooled, [0] * 8 + [1] * 6)


def test_sides_transforms_order_and_threads_do_not_matter(rng):
    z = rng.normal(size=(700, 2))
    x, y = 0.2 * z.T[[0, 0]] + rng.normal(size=(2, 700))
    order = rng.permutation(700)
    for held in (None, z[:, 0], z):
        expected = independence(x, y, given=held, n_threads=1)
        assert independence(x, y, given=held, n_threads=3) == expected
        moved = None if held is None else held[order] ** 3
        found = independence(-y[order], np.exp(x[order]), given=moved)
        assert found == pytest.approx(expected, rel=1e-3)


def test_containers(rng):
    x, y = rng.integers(0, 200, (2, 40, 2)).astype(float)
    for test in (independence, two_samples):
        for label, hold in CONTAINERS.items():
            assert test(hold(x), hold(y), discrete=False) == test(x, y), label


def test_nothing_to_find_gives_a_p_value_of_one(rng):
    x, y = rng.normal(size=(2, 100))
    assert independence(x, np.ones(100)) == two_samples([3] * 9, [3] * 4) == (0, 1)
    assert independence(x > 0, y, given=x > 0) == (0, 1)
    assert independence(x, y, given=as_words(np.arange(100))) == (0, 1)
    assert independence(x, as_words(np.arange(100))).pvalue == 1


@settings(max_examples=150)
@given(st.data(), st.sampled_from([5, 6, 13, 60]), st.sampled_from([(1, 2), (2, 3), (1, 3)]))
def test_any_rows_give_a_p_value(data, rows, ends):
    cells = st.sampled_from([0.0, 1.0, 2.0]) | st.floats(allow_nan=False, allow_infinity=False)
    x, y, z = np.split(data.draw(arrays(float, (rows, 4), elements=cells)), ends, axis=1)
    for result in (independence(x, y), independence(x, y, given=z), two_samples(x, x[:2] / 2)):
        assert np.isfinite(result.statistic)
        assert 0 <= result.pvalue <= 1


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: independence(range(4), range(4)), "at least 5 rows"),
        (lambda: independence(range(9), range(9), given=range(8)), "given must have 9 rows"),
        (
            lambda: independence(*[range(2001)] * 2, given=np.c_[:2001, :2001], discrete=[2, 3]),
            "2000 levels",
        ),
        (lambda: two_samples(np.eye(5), np.eye(4)), "5 column"),
        (
            lambda: two_samples(pd.DataFrame({"a": [1]}), pd.DataFrame({"b": [1]})),
            "must have the columns",
        ),
        (lambda: two_samples(range(9), []), "no rows"),
        (lambda: two_samples(range(9), [1, np.inf]), "Y must be finite.*row 1"),
        (lambda: two_samples(range(9), [np.nan], nan_policy="omit"), "Y must have 1 row"),
        (lambda: two_samples(range(9), ["a", "b"]), "must hold text"),
    ],
)
def test_errors_name_their_cause(call, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        call()
