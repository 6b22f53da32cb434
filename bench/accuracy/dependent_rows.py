"""False alarms and power of the tests at the 5% level, on rows in time order or in groups.

python -m bench.accuracy.dependent_rows
"""

import itertools

import numpy as np
from scipy import signal

import itlkit as itl
from bench.accuracy.real_series import SEEN, UNSEEN, load

DRAWS = 300
TESTS = itl.independence_test, itl.two_sample_test


def show(name, pvalues):
    print(f"{name:<44}", *(f"{share:7.1%}" for share in np.mean(np.less(pvalues, 0.05), axis=0)))


def both_ways(x, y, **settings):
    """Each test by default, and then as if the rows were independent."""
    ways = settings, {"serial": False}
    return [test(x, y, **way).pvalue for test in TESTS for way in ways]


def autoregression(rng, memory, rows):
    noise = rng.normal(size=(2, rows + 1000))
    return signal.lfilter([np.sqrt(1 - memory**2)], [1, -memory], noise)[:, 1000:]


def with_effects(rng, memory, rows):
    """The effects are four standard errors of the test that knows the memory."""
    x, y = autoregression(rng, memory, rows)
    link = 4 * np.sqrt((1 + memory**2) / (1 - memory**2) / rows)
    shift = 4 * np.sqrt(2 * (1 + memory) / (1 - memory) / rows)
    return both_ways(x, y + link * x)[:2] + both_ways(x, y + shift)[2:]


def in_groups(rng, count):
    groups = rng.integers(count, size=2000)
    x, y = rng.normal(size=(2, count))[:, groups] + rng.normal(size=(2, 2000))
    labels = groups, None, (groups, groups + count), None
    tests = np.repeat(TESTS, 2)
    return [test(x, y, groups=own).pvalue for test, own in zip(tests, labels, strict=True)]


def unrelated_pairs(rng, transform):
    """Stretches of real series from two tables, of which one runs backwards."""
    series = [(source[1], transform(load(*source[:3]))) for source in SEEN + UNSEEN]
    for (first, x), (second, y) in itertools.combinations(series, 2):
        if first != second:
            rows = min(len(x), len(y), 1000)
            x_start, y_start = rng.integers([len(x) - rows + 1, len(y) - rows + 1])
            pair = x[x_start:][:rows], y[y_start:][:rows][::-1]
            yield [itl.independence_test(*pair, serial=way).pvalue for way in ("auto", False)]


def main():
    rng, draws = np.random.default_rng(0), range(DRAWS)
    print("Independence, by default and for independent rows; the same for two samples")
    for memory, rows in itertools.product((0, 0.5, 0.8, 0.95), (200, 2000)):
        name = f"memory {memory}, {rows} rows"
        show(f"Alarms, {name}", [both_ways(*autoregression(rng, memory, rows)) for _ in draws])
        show(f"Power, {name}", [with_effects(rng, memory, rows) for _ in draws])
    for size in (0.3, 1):
        drifts = (size * autoregression(rng, 0.99, 500) for _ in draws)
        found = [both_ways(*drift + rng.normal(size=drift.shape)) for drift in drifts]
        show(f"Alarms, a slow part of size {size}, 500 rows", found)
    for count in (15, 200):
        show(f"Alarms, {count} groups", [in_groups(rng, count) for _ in draws])
    for name, transform in (("levels", np.positive), ("changes", np.diff)):
        show(f"Alarms, real series' {name}", list(unrelated_pairs(rng, transform)))


if __name__ == "__main__":
    main()
