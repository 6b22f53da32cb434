"""False alarms and power of the tests at the 5% level, beside hyppo, SciPy and causal-learn.

hyppo's statistics get their critical values from shuffled samples, as its permutation tests do.
"""

import argparse
import zlib

import numpy as np
import pandas as pd
from scipy import stats

import itlkit as itl

LEVEL = 0.05


def normal(rng, *shape):
    return rng.normal(size=shape)


def regression(shape, noise, draw=lambda rng, n: rng.uniform(-1, 1, n), errors=normal):
    return lambda rng, n: (x := draw(rng, n), shape(x) + noise * errors(rng, n))


def ring(rng, n):
    angle = rng.uniform(0, 2 * np.pi, n)
    return np.cos(angle) + 0.3 * normal(rng, n), np.sin(angle) + 0.3 * normal(rng, n)


def cauchy(rng, *shape):
    return rng.standard_cauchy(shape)


def five(rng, n):
    return normal(rng, n, 5)


def counts(rng, n):
    return rng.poisson(0.7, n)


def zeros(rng, n):
    return rng.lognormal(size=n) * (rng.random(n) < 0.3)


def spelled(codes):
    return np.char.add("level ", codes.astype(str))


def words(rng, n):
    return spelled(rng.zipf(1.7, n).clip(0, 40))


def rare(rng, n):
    return rng.random(n) < 0.05


def confounded(of_x, of_y, noise=1.0, columns=1, link=lambda a, b, z: b, record=lambda v: v):
    def draw(rng, n):
        z, a, b = normal(rng, n, columns), *normal(rng, 2, n)
        return record(of_x(z) + noise * a), record(of_y(z) + noise * link(a, b, z[:, 0])), z

    return draw


def wave(z):
    return np.sin(2 * z[:, 0])


def square(z):
    return z[:, 0] ** 2


def total(z):
    return z.sum(axis=1)


def product(z):
    return z[:, 0] * z[:, 1]


def noisy_together(rng, n):
    z, a, b = normal(rng, 3, n)
    return np.tanh(z) + a * np.exp(z / 2), z + b * np.exp(z / 2), z


def by_level(rng, n):
    z = rng.integers(8, size=n)
    return z % 3 + normal(rng, n), rng.poisson(1 + z % 4), spelled(z)


def own_slopes(rng, n):
    levels, z = rng.integers(n // 10, size=n), normal(rng, n)
    given = pd.DataFrame({"level": spelled(levels), "z": z})
    return *(normal(rng, n // 10)[levels] * z + normal(rng, 2, n)), given


def by_code(levels, columns=1, write=lambda codes: codes, size=1.0):
    def draw(rng, n):
        codes = rng.integers(levels, size=(columns, n))
        effects = size * normal(rng, *[levels] * columns)[tuple(codes)]
        return *(effects + normal(rng, 2, n)), write(codes.T)

    return draw


DEPENDENT = {
    "line": regression(lambda x: x, 5.5, normal),
    "line, uniform": regression(lambda x: x, 3.2),
    "line, Cauchy noise": regression(lambda x: x, 2.5, normal, cauchy),
    "step": regression(np.sign, 5),
    "parabola": regression(np.square, 1.2),
    "spread": lambda rng, n: (x := normal(rng, n), np.exp(0.22 * x) * normal(rng, n)),
    "shared spread": lambda rng, n: normal(rng, 2, n) / np.sqrt(rng.chisquare(3, n)),
    "ring": ring,
    "2 waves": regression(lambda x: np.sin(2 * np.pi * x), 2),
    "6 waves": regression(lambda x: np.sin(6 * np.pi * x), 1.4),
    "checkers": lambda rng, n: (
        x := rng.uniform(-1, 1, n),
        rng.random(n) + 2 * rng.integers(2, size=n) + ((x % 1 < 0.5) ^ (rng.random(n) < 0.3)),
    ),
    "5 columns, line": regression(total, 9, five),
    "5 columns, product": regression(product, 2, five),
    "5 and 5, spread": lambda rng, n: (x := five(rng, n), np.exp(0.35 * x) * five(rng, n)),
    "5 and 5, radius": lambda rng, n: normal(rng, 2, n, 5) / np.sqrt(rng.chisquare(18, (n, 1))),
}
DIFFERENT = {
    "shift": lambda rng, n: (normal(rng, n), normal(rng, n) + 0.25),
    "shift, Cauchy": lambda rng, n: (cauchy(rng, n), cauchy(rng, n) + 0.45),
    "shift, Laplace": lambda rng, n: (rng.laplace(size=n), rng.laplace(size=n) + 0.3),
    "rise, lognormal": lambda rng, n: (rng.lognormal(size=n), 1.28 * rng.lognormal(size=n)),
    "scale": lambda rng, n: (normal(rng, n), 1.28 * normal(rng, n)),
    "skew": lambda rng, n: (normal(rng, n), (rng.gamma(3, size=n) - 3) / 3**0.5),
    "tails": lambda rng, n: (normal(rng, n), rng.laplace(size=n) / 2**0.5),
    "two modes": lambda rng, n: (
        normal(rng, n),
        0.5 * normal(rng, n) + rng.choice([-0.87, 0.87], n),
    ),
    "ripples": lambda rng, n: (rng.random(n), (rng.integers(5, size=n) + rng.beta(2, 2, n)) / 5),
    "ring": lambda rng, n: (0.77 * normal(rng, n, 2), np.transpose(ring(rng, n))),
    "5 columns, shift": lambda rng, n: (five(rng, n), five(rng, n) + 0.14),
    "5 columns, scale": lambda rng, n: (five(rng, n), 1.13 * five(rng, n)),
    "5 columns, correlation": lambda rng, n: (
        five(rng, n),
        0.87 * five(rng, n) + 0.5 * normal(rng, n, 1),
    ),
    "30 columns, shift": lambda rng, n: (normal(rng, n, 30), normal(rng, n, 30) + 0.08),
}
CONDITIONAL = {
    "line": confounded(total, total, link=lambda a, b, z: b + 0.14 * a),
    "line, curved confounder": confounded(wave, square, link=lambda a, b, z: b + 0.14 * a),
    "line, close confounder": confounded(wave, total, 0.3, link=lambda a, b, z: b + 0.15 * a),
    "parabola": confounded(wave, square, link=lambda a, b, z: b + 0.15 * a**2),
    "spread": confounded(wave, total, link=lambda a, b, z: b * np.exp(0.2 * a)),
    "waves": confounded(wave, square, link=lambda a, b, z: b + 0.7 * np.sin(3 * a)),
    "turning sign": confounded(wave, square, link=lambda a, b, z: b + 0.2 * a * z),
    "line, 3 given": confounded(total, product, columns=3, link=lambda a, b, z: b + 0.18 * a),
}
SINGLE = {"normal": normal, "Cauchy": cauchy, "counts": counts, "zeros": zeros, "words": words}
SINGLE |= {"rare flags": rare}
MARGINALS = SINGLE | {"5 columns": five}
CONFOUNDED = {
    "lines": confounded(total, total),
    "curves": confounded(wave, square),
    "the same curve, close": confounded(square, square, 0.2),
    "the same wave, close": confounded(wave, wave, 0.1),
    "noisy together": noisy_together,
    "rounded": confounded(wave, square, record=np.round),
    "half zeros": confounded(wave, total, record=lambda v: np.maximum(v, 0)),
    "rare flags": confounded(total, total, record=lambda v: v > 2.5),
    "levels": by_level,
    "40 numeric codes": by_code(40),
    "200 numeric codes": by_code(200),
    "1,000 numeric codes": by_code(1000),
    "1,000 weak codes": by_code(1000, size=0.5),
    "250 weak codes": by_code(250, size=0.35),
    "a slope for each level": own_slopes,
    "400 combinations": by_code(20, 2, spelled),
    "product of 2": confounded(product, product, columns=2),
    "3 given": confounded(lambda z: np.tanh(total(z)), lambda z: np.sin(total(z)), 0.5, 3),
    "5 given": confounded(total, lambda z: total(z) + square(z), columns=5),
}


def samples(name, draw, n, repeats):
    rng = np.random.default_rng([zlib.crc32(name.encode()), n])
    return [tuple(draw(rng, n)) for _ in range(repeats)]


def rate(test, drawn, level=LEVEL):
    return 100 * np.mean([test(*sample) < level for sample in drawn])


def independence(x, y, given=None):
    return itl.independence_test(x, y, given=given).pvalue


def two_sample(x, y):
    return itl.two_sample_test(x, y).pvalue


def shuffled_power(statistic, drawn, pooled):
    rng, observed, chance = np.random.default_rng(0), [], []
    for sample in drawn:
        x, y = (np.reshape(part, (len(part), -1)) for part in sample)
        observed.append(statistic(x, y))
        mixed = np.split(rng.permutation(np.r_[x, y]), 2) if pooled else (x, rng.permutation(y))
        chance.append(statistic(*mixed))
    return 100 * np.mean(observed > np.quantile(chance, 1 - LEVEL))


def independence_peers(drawn):
    from hyppo.independence import Dcorr, Hsic

    peers = {"distance correlation": Dcorr(), "HSIC": Hsic()}
    return {name: shuffled_power(peer.statistic, drawn, False) for name, peer in peers.items()}


def two_sample_peers(drawn):
    from hyppo.ksample import MMD, Energy

    peers = {"energy": Energy(), "MMD": MMD()}
    found = {name: shuffled_power(peer.statistic, drawn, True) for name, peer in peers.items()}
    columns = np.size(drawn[0][0]) // len(drawn[0][0])
    found["KS"] = rate(lambda x, y: columns * np.min(stats.ks_2samp(x, y).pvalue), drawn)
    return found


def conditional_peers(drawn):
    from causallearn.utils.cit import CIT

    def test(method):
        return lambda x, y, z: CIT(np.c_[x, y, z], method)(0, 1, range(2, 2 + z.shape[1]))

    return {method.upper(): rate(test(method), drawn[:200]) for method in ("kci", "rcit")}


SUITES = {
    "independence": (DEPENDENT, 200, independence, independence_peers),
    "two-sample": (DIFFERENT, 200, two_sample, two_sample_peers),
    "conditional": (CONDITIONAL, 400, independence, conditional_peers),
}


def show(name, figures):
    print(f"{name:<36}" + "  ".join(f"{key} {value:5.1f}" for key, value in figures.items()))


def power(suite, repeats=500):
    tasks, n, ours, peers = SUITES[suite]
    rows = []
    for name, draw in tasks.items():
        drawn = samples(name, draw, n, repeats)
        rows.append({"itlkit": rate(ours, drawn), **peers(drawn)})
        show(name, rows[-1])
    show("mean", {key: np.mean([row[key] for row in rows]) for key in rows[0]})


def false_alarms(repeats=2000):
    for name, draw in MARGINALS.items():
        for label, test in (("independence", independence), ("two-sample", two_sample)):
            pair = lambda rng, n, draw=draw: (draw(rng, n), draw(rng, n))  # noqa: E731
            rates = {f"n={n}": rate(test, samples(name, pair, n, repeats)) for n in (30, 200, 1000)}
            show(f"{label}, {name}", rates)


def confounded_alarms(n=500, repeats=1000):
    for name, draw in CONFOUNDED.items():
        show(name, {f"n={n}": rate(independence, samples(name, draw, n, repeats))})


def rare_alarms(repeats=10_000):
    """Per 1,000 samples, at the level of 1 in 1,000."""
    for name, draw in SINGLE.items():
        for label, test in (("independence", independence), ("two-sample", two_sample)):
            pair = lambda rng, n, draw=draw: (draw(rng, n), draw(rng, n))  # noqa: E731
            drawn = {f"n={n}": samples(name, pair, n, repeats) for n in (30, 200)}
            show(f"{label}, {name}", {n: 10 * rate(test, own, 1e-3) for n, own in drawn.items()})


def main():
    parts = {"alarms": false_alarms, "confounded": confounded_alarms, "rare": rare_alarms}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join([*parts, *SUITES])}")
    for part in parser.parse_args().parts or [*parts, *SUITES]:
        print(part)
        parts[part]() if part in parts else power(part)


if __name__ == "__main__":
    main()
