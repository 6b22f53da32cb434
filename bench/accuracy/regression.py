"""CorrentropyRegressor on simulated data: beside least squares on normal noise, beside
scikit-learn's robust regressors with 20% gross outliers, the coverage of its intervals, how often
far wrong values erase a weak effect, and how far one row moves a slope. Prints five tables and
draws one chart."""

import argparse
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import HuberRegressor, RANSACRegressor, TheilSenRegressor

import itlkit as itl

INPUTS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "lognormal": lambda rng, shape: rng.lognormal(size=shape),
    "t, 2 degrees": lambda rng, shape: rng.standard_t(2, shape),
}
CLEAN_SHAPES = [(20, 1), (30, 10), (100, 5), (200, 50), (2000, 3)]
DIRTY_SHAPES = [(50, 2), (200, 1), (200, 5), (1000, 20)]
NOISES = (1.0, 0.1)
COVERAGE_SHAPES = [(20, 2), (50, 3), (200, 5), (200, 40), (2000, 3), (1000, 100)]
WEAK_SHAPES = [(20, 2), (30, 2), (50, 2), (200, 2)]
CURVED_SHAPES = [(100, 1), (100, 3)]


def scattered_targets(rng, X, y):
    return X, y + 30 * rng.normal(size=len(y))


def shifted_targets(rng, X, y):
    return X, y + 20


def far_cluster(rng, X, y):
    return X + 8, rng.normal(size=len(y))


def one_far_column(rng, X, y):
    return np.c_[10 + 0.1 * X[:, 0], X[:, 1:]], rng.normal(size=len(y))


def inflated_inputs(rng, X, y):
    return 10 * X, y


OUTLIERS = [scattered_targets, shifted_targets, far_cluster, one_far_column, inflated_inputs]


def least_squares(X, y):
    return np.linalg.lstsq(np.c_[X, np.ones(len(X))], y, rcond=None)[0][:-1]


def efficiency(draw, shape, repeats):
    """Least squares' mean squared coefficient error, over ours."""
    rng, squares = np.random.default_rng(1), np.zeros(2)
    for _ in range(repeats):
        X, noise, truth = draw(rng, shape), rng.normal(size=shape[0]), rng.normal(size=shape[1])
        ours = itl.CorrentropyRegressor().fit(X, X @ truth + noise).coef_ - truth
        squares += np.sum(least_squares(X, noise) ** 2), np.sum(ours**2)
    return squares[0] / squares[1]


def mean_errors(spoil, shape, noise, repeats):
    """The mean length of the coefficient error: ours, then each peer's."""
    rng, errors, bad = np.random.default_rng(2), [], shape[0] // 5
    for seed in range(repeats):
        X = rng.normal(size=shape)
        truth = rng.choice([-1, 1], shape[1]) * rng.uniform(0.5, 2, shape[1])
        y = X @ truth + 1 + noise * rng.normal(size=shape[0])
        X[:bad], y[:bad] = spoil(rng, X[:bad], y[:bad])
        fits = [
            itl.CorrentropyRegressor().fit(X, y),
            HuberRegressor(max_iter=1000).fit(X, y),
            RANSACRegressor(random_state=seed).fit(X, y).estimator_,
            TheilSenRegressor(max_subpopulation=2000, random_state=seed).fit(X, y),
        ]
        errors.append([np.linalg.norm(fit.coef_ - truth) for fit in fits])
    return np.mean(errors, axis=0)


def unspoiled(rng, X, y):
    return X, y


def coverage(shape, cells, *, spoil=unspoiled, inputs="normal", unequal=False):
    """The share of 95% intervals that hold the truth, over this many coefficients."""
    rng, covered, bad = np.random.default_rng(3), [], shape[0] // 10
    for _ in range(cells // (shape[1] + 1)):
        X, truth = INPUTS[inputs](rng, shape), rng.uniform(1, 3, shape[1] + 1)
        noise = rng.normal(size=shape[0]) * (np.exp(X[:, 0] / 2) if unequal else 1)
        y = X @ truth[:-1] + truth[-1] + noise
        X[:bad], y[:bad] = spoil(rng, X[:bad], y[:bad])
        fit = itl.CorrentropyRegressor().fit(X, y)
        errors = np.r_[fit.coef_stderr_, fit.intercept_stderr_]
        covered.append(np.abs(np.r_[fit.coef_, fit.intercept_] - truth) < 1.96 * errors)
    return np.mean(covered)


def erased(slope, shape, repeats):
    """How often a fifth of one column, moved 10 deviations out, cuts its slope to under a third."""
    rng, count, bad = np.random.default_rng(4), 0, shape[0] // 5
    for _ in range(repeats):
        X = rng.normal(size=shape)
        y = X @ [slope, 1] + rng.normal(size=shape[0])
        X[:bad], y[:bad] = one_far_column(rng, X[:bad], y[:bad])
        count += itl.CorrentropyRegressor().fit(X, y).coef_[0] < slope / 3
    return count / repeats


def largest_move(curve, shape, repeats):
    """The median over samples of the most standard errors by which dropping a row moves a slope."""
    rng, moves = np.random.default_rng(5), []
    for _ in range(repeats):
        X = rng.lognormal(size=shape)
        y = curve(X).sum(1) + 0.3 * rng.normal(size=shape[0])
        whole, model = itl.CorrentropyRegressor().fit(X, y), itl.CorrentropyRegressor()
        slopes = [model.fit(np.delete(X, i, 0), np.delete(y, i)).coef_ for i in range(len(y))]
        moves.append(np.max(np.abs(slopes - whole.coef_) / whole.coef_stderr_))
    return np.median(moves)


def print_table(title, shapes, rows, digits=2):
    print(f"\n{title:<32}" + "".join(f"{f'{n} x {d}':>11}" for n, d in shapes))
    for name, values in rows.items():
        print(f"{name:<32}" + "".join(f"{value:11.{digits}f}" for value in values), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=30, help="samples for each outlier cell")
    repeats = parser.parse_args().repeats
    warnings.simplefilter("ignore", ConvergenceWarning)
    clean = {
        f"{name} inputs": [
            efficiency(draw, shape, repeats * max(20, 4000 // shape[0])) for shape in CLEAN_SHAPES
        ]
        for name, draw in INPUTS.items()
    }
    print_table("efficiency (at least 0.9)", CLEAN_SHAPES, clean)
    dirty = {}
    for spoil in OUTLIERS:
        for noise in NOISES:
            errors = [mean_errors(spoil, shape, noise, repeats) for shape in DIRTY_SHAPES]
            name = f"{spoil.__name__.replace('_', ' ')}, noise {noise:g}"
            dirty[name] = [ours / min(peers) for ours, *peers in errors]
    print_table("error / best peer's (at most 1.1)", DIRTY_SHAPES, dirty)
    kinds = {
        "normal noise": {},
        "lognormal inputs": {"inputs": "lognormal"},
        "unequal noise": {"unequal": True},
    } | {f"10% {spoil.__name__.replace('_', ' ')}": {"spoil": spoil} for spoil in OUTLIERS[:3]}
    covered = {
        name: [coverage(shape, 200 * repeats, **options) for shape in COVERAGE_SHAPES]
        for name, options in kinds.items()
    }
    print_table("coverage (0.92 to 0.97)", COVERAGE_SHAPES, covered, digits=3)
    weak = {
        f"slope {slope:g}": [erased(slope, shape, 10 * repeats) for shape in WEAK_SHAPES]
        for slope in (0.5, 1, 2)
    }
    print_table("share of slopes erased", WEAK_SHAPES, weak)

    moves = {
        curve.__name__: [largest_move(curve, shape, repeats) for shape in CURVED_SHAPES]
        for curve in (np.log, np.sqrt, np.square)
    }
    print_table("largest move of a slope", CURVED_SHAPES, moves)

    figure, axes = plt.subplots(figsize=(8, 4), layout="constrained")
    for ratios, (n, d) in zip(np.transpose(list(dirty.values())), DIRTY_SHAPES, strict=True):
        axes.plot(ratios, list(dirty), "o", alpha=0.7, label=f"{n} × {d}")
    axes.axvline(1.1, color="k", linewidth=0.8, label="target")
    axes.set(xscale="log", xlabel="coefficient error / the best peer's")
    axes.invert_yaxis()
    axes.legend()
    path = Path(__file__).parents[1] / "results" / "regression_accuracy.png"
    path.parent.mkdir(exist_ok=True)
    figure.savefig(path, dpi=120)
    print(f"Saved {path}")


if __name__ == "__main__":
    main()
