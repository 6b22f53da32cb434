"""Scores the default density and bandwidth on one-column problems drawn at random.

A problem is a mixture of one to four shapes, with edges and heavy tails among them, and sometimes
narrow peaks or a far cluster. Its 15 to 20,000 rows may be rounded, heaped, joined by an atom, and
copied, in any combination. The truth is the distribution before rounding and copying.

The density's score is its squared Hellinger distance from the truth, over that of the best single
width for the same rows. The bandwidth's is its integrated squared error over the best width's.
"""

import argparse
from dataclasses import dataclass

import numpy as np
from scipy import stats

import itlkit as itl

SHAPES = [
    *[lambda rng: stats.norm()] * 3,
    lambda rng: stats.t(rng.uniform(1, 6)),
    lambda rng: stats.laplace(),
    lambda rng: stats.lognorm(rng.uniform(0.3, 1.2)),
    lambda rng: stats.gamma(rng.uniform(1.5, 8), scale=0.5),
    lambda rng: stats.expon(),
    lambda rng: stats.lomax(rng.uniform(1.5, 4), scale=2),
    lambda rng: stats.uniform(0, 3),
    lambda rng: stats.beta(*rng.uniform(1, 4, 2), scale=4),
]
BADLY_WRONG = 3


def to_step(x, step):
    return step * np.round(x / step)


def some(rng, x, rounded):
    return np.where(rng.random(len(x)) < rng.uniform(0.1, 0.8), rounded, x)


def heaped(rng, x, step):
    return some(rng, to_step(x, step / rng.choice([2, 5, 5, 10, 12])), to_step(x, step))


def converted(rng, x, step):
    return to_step(to_step(x, step), step / rng.uniform(1.2, 3.3))


def two_units(rng, x, step):
    return to_step(some(rng, x, to_step(x, step)), step / rng.uniform(1.5, 4))


def significant(rng, x, step):
    """To two digits, in a unit that makes the median's last digit about a step."""
    unit = step / 10 ** np.floor(np.log10(np.median(abs(x)) / step / 3))
    return to_step(x, unit * 10 ** (np.floor(np.log10(abs(x) / unit)) - 1))


def metropolis(rng, x):
    """Each draw stays for a while, as in a chain that rejects most moves."""
    return np.repeat(x, rng.geometric(rng.uniform(0.1, 0.5), len(x)))


def narrow_peaks(rng, shape, at, scale, share):
    places = at + scale * shape.ppf(rng.random(rng.integers(1, 6)))
    return [
        (stats.norm(), place, scale * 10 ** rng.uniform(-1.5, -0.7), share * rng.uniform(0.02, 0.3))
        for place in places
    ]


def far_cluster(rng, shape, at, scale, share):
    return [(shape, at + 10 ** rng.uniform(1.3, 4), scale, share * 10 ** rng.uniform(-2, 0))]


# Each kind has its chance first.
LAYOUTS = {
    "plain": (0.75, lambda *_: []),
    "narrow peaks": (0.17, narrow_peaks),
    "far cluster": (0.08, far_cluster),
}
ROUNDINGS = {
    "unrounded": (0.3, lambda rng, x, step: x),
    "rounded": (0.35, lambda rng, x, step: to_step(x, step * 10 ** rng.uniform(-1.5, 0))),
    "heaped": (0.15, heaped),
    "partly rounded": (0.05, lambda rng, x, step: some(rng, x, to_step(x, step))),
    "converted": (0.05, converted),
    "two units": (0.05, two_units),
    "two digits": (0.05, significant),
}
COPIES = {
    "no copies": (0.75, lambda rng, x: x),
    "resampled": (0.1, lambda rng, x: rng.choice(x, len(x))),
    "repeated": (0.05, lambda rng, x: np.repeat(x, rng.integers(2, 6))),
    "chain": (0.06, metropolis),
    "float32 copies": (0.04, lambda rng, x: np.append(x, x[::2].astype(np.float32))),
}
ATOMS = {
    "no atom": (0.75, None),
    "inner atom": (0.1, lambda rng, x: rng.choice(x)),
    "end atom": (0.1, lambda rng, x: x.min()),
    "far code": (0.05, lambda rng, x: -999.0),
}


def choose(rng, kinds):
    name = rng.choice(list(kinds), p=[chance for chance, _ in kinds.values()])
    return str(name), kinds[name][1]


@dataclass
class Problem:
    rows: np.ndarray
    kinds: tuple
    atom: float  # NaN if there is none.
    share: float  # The atom's.
    smooth_rows: np.ndarray  # Without the atom's.
    edges: np.ndarray  # Of cells that are narrow wherever the truth has mass.
    masses: np.ndarray  # The truth's in those cells, without the atom.

    @classmethod
    def draw(cls, seed):
        rng = np.random.default_rng(seed)
        layout, add_parts = choose(rng, LAYOUTS)
        parts = [
            (SHAPES[k](rng), rng.normal(0, 2), np.exp(rng.normal(0, 0.6)), rng.gamma(2))
            for k in rng.integers(len(SHAPES), size=rng.choice([1, 1, 1, 2, 2, 3, 4]))
        ]
        shapes, places, scales, shares = zip(*parts, *add_parts(rng, *parts[0]), strict=True)
        shares = np.divide(shares, sum(shares))
        parts = list(zip(shares, shapes, places, scales, strict=True))
        labels = rng.choice(len(parts), int(15 * 1333 ** rng.random()), p=shares)
        x = np.empty(len(labels))
        for k, (_, shape, at, scale) in enumerate(parts):
            x[labels == k] = at + scale * shape.rvs(size=np.sum(labels == k), random_state=rng)
        quartiles = [scale * np.ptp(shape.ppf([0.25, 0.75])) for _, shape, _, scale in parts]
        (rounding, record), (copies, copy) = choose(rng, ROUNDINGS), choose(rng, COPIES)
        x = copy(rng, record(rng, x, min(quartiles) * 10 ** rng.uniform(-1, -0.3)))
        atoms, place_atom = choose(rng, ATOMS)
        atom = place_atom(rng, x) if place_atom else np.nan
        extra = round(len(x) * 10 ** rng.uniform(-1.3, 0)) if place_atom else 0

        marks = stats.norm.cdf(np.linspace(-4, 4, 600))
        edges = np.unique([at + scale * shape.ppf(marks) for _, shape, at, scale in parts])
        edges = np.union1d(edges, np.linspace(x.min() - 1, x.max() + 1, 300))
        below = sum(share * shape.cdf((edges - at) / scale) for share, shape, at, scale in parts)
        everything = np.append(x, [atom] * extra)
        kinds = layout, rounding, copies, atoms
        return cls(everything, kinds, atom, extra / len(everything), x, edges, np.diff(below))

    def hellinger(self, kde):
        """Of the cells' masses, the atom's, and what lies outside both."""
        found, own = np.diff(kde.cdf(self.edges)), 0
        if self.share:
            own = kde.cdf(self.atom) - kde.cdf(np.nextafter(self.atom, -np.inf))
            found[(self.edges[:-1] < self.atom) & (self.atom <= self.edges[1:])] -= own
        return _hellinger(
            np.append(found, own), np.append(self.masses * (1 - self.share), self.share)
        )

    def single_widths(self):
        """A ladder of widths; the squared error of each; and the least Hellinger distance."""
        cells, rows = np.diff(self.edges), self.smooth_rows
        height = np.sum(self.masses**2 / cells)
        widths = np.geomspace(1e-3, 2, 36) / height
        errors, distances = [], []
        for width in widths:
            sums = itl.kernel_sum(rows, self.edges[1:] - cells / 2, bandwidth=width, rtol=1e-4)
            found = sums * cells / (len(rows) * width * np.sqrt(2 * np.pi))
            errors.append(np.sum((found - self.masses) ** 2 / cells))
            distances.append((1 - self.share) * _hellinger(found, self.masses))
        return widths, np.array(errors), min(distances)


def _hellinger(first, second):
    roots = [np.sqrt(np.append(masses, 1 - masses.sum()).clip(0)) for masses in (first, second)]
    return np.sum((roots[0] - roots[1]) ** 2) / 2


def width_score(width, widths, errors):
    return np.exp(np.interp(np.log(width), np.log(widths), np.log(errors))) / errors.min()


def scores(problem):
    widths, errors, least = problem.single_widths()
    return (
        problem.hellinger(itl.KernelDensity(discrete=False).fit(problem.rows)) / least,
        width_score(itl.select_bandwidth(problem.rows).bandwidth, widths, errors),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--problems", type=int, default=1500)
    arguments = parser.parse_args()
    problems = [Problem.draw([arguments.seed, k]) for k in range(arguments.problems)]
    table = np.array([scores(problem) for problem in problems])
    print(f"Geometric mean, and the share over {BADLY_WRONG}")
    print("| Kind | Problems | Density | Bandwidth |\n| --- | --- | --- | --- |")
    for kind in ("all", *LAYOUTS, *ROUNDINGS, *COPIES, *ATOMS):
        own = table[[kind in ("all", *problem.kinds) for problem in problems]]
        cells = [f"{stats.gmean(c):.2f} ({np.mean(c > BADLY_WRONG):.1%})" for c in own.T]
        print(f"| {kind} | {len(own)} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
