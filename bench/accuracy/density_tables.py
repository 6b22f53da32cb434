"""Scores a table's default KernelDensity on real data: samples, gaps, conditionals and modes."""

import argparse
import warnings

import numpy as np
from scipy import stats
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import mean_pinball_loss, roc_auc_score
from sklearn.model_selection import cross_val_predict

import itlkit as itl
from bench.accuracy.density import mixed_tables
from bench.accuracy.real_columns import PACKAGES

SHARES = (0.05, 0.5, 0.95)


def copula_rows(seen, count, rng):
    """A Gaussian copula of the normal scores, with the rows' own values as marginals."""
    scores = stats.norm.ppf(stats.rankdata(seen, axis=0) / (len(seen) + 1))
    correlations = np.nan_to_num(np.corrcoef(scores.T))
    np.fill_diagonal(correlations, 1)
    shares = stats.norm.cdf(rng.multivariate_normal(np.zeros(len(scores.T)), correlations, count))
    return np.take_along_axis(np.sort(seen, axis=0), (shares * len(seen)).astype(int), axis=0)


def told_apart(real, drawn):
    rows, is_real = np.vstack([real, drawn]), np.arange(len(real) + len(drawn)) < len(real)
    trees = HistGradientBoostingClassifier(max_iter=50, learning_rate=0.2, random_state=0)
    chances = cross_val_predict(trees, rows, is_real, cv=3, method="predict_proba")
    return roc_auc_score(is_real, chances[:, 1])


def samples(seen, held, rng):
    """The ROC area of trees that tell new rows from ours; a copula's; the fitted rows."""
    ours = itl.KernelDensity().fit(seen).sample(len(held), rng)
    return [told_apart(held, rows) for rows in (ours, copula_rows(seen, len(held), rng), seen)]


def gaps(seen, held, rng):
    """Median nats a row lost to 10% and 30% of missing cells: ours; on complete rows alone."""
    whole, losses = itl.KernelDensity().fit(seen), []
    discrete = [levels is not None for levels in whole.levels_]
    for share in (0.1, 0.3):
        holed = np.where(rng.random(seen.shape) < share, np.nan, seen)
        for rows in (holed, holed[np.isfinite(holed).all(axis=1)]):
            if len(rows) < 2:
                losses.append(np.inf)
                continue
            kde = itl.KernelDensity(discrete=discrete, nan_policy="omit").fit(rows)
            losses.append(np.median(whole.score_samples(held) - kde.score_samples(held)))
    return losses


def conditionals(seen, held, rng):
    """For the column of most values: cover of 90% intervals, ours and trees'; ratio of losses."""
    column = np.argmax([len(np.unique(cells)) for cells in seen.T])
    inputs, queries = (np.delete(rows, column, axis=1) for rows in (seen, held))
    ours = itl.KernelDensity().fit(seen).conditional(queries, column).quantile(SHARES).T
    boosted = [
        HistGradientBoostingRegressor(loss="quantile", quantile=share, random_state=0)
        .fit(inputs, seen[:, column])
        .predict(queries)
        for share in SHARES
    ]
    truth, covers, losses = held[:, column], [], []
    for quantiles in (ours, boosted):
        covers.append(np.mean((quantiles[0] <= truth) & (truth <= quantiles[-1])))
        pairs = zip(quantiles, SHARES, strict=True)
        losses.append(sum(mean_pinball_loss(truth, own, alpha=share) for own, share in pairs))
    return [*covers, losses[0] / losses[1]]


def modes(seen, held, rng):
    """For the two columns of most values: the modes; their change in number without one row."""
    pair = seen[:, np.argsort([len(np.unique(cells)) for cells in seen.T])[-2:]]
    found, fewer = (len(itl.KernelDensity().fit(rows).modes()) for rows in (pair, pair[1:]))
    return [found, abs(found - fewer), found != fewer]


PARTS = {part.__name__: part for part in (samples, gaps, conditionals, modes)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    warnings.simplefilter("ignore")
    for part in map(PARTS.get, parser.parse_args().parts):
        print(part.__doc__)
        for group, packages in PACKAGES.items():
            rng = np.random.default_rng(0)
            tables = [table for package in packages for table in mixed_tables(package)]
            found = np.array([part(table[::2], table[1::2], rng) for table in tables], float)
            print(f"{len(found)} {group}: mean", found.mean(axis=0).round(3))
            for share in (0.1, 0.5, 0.9):
                own = np.quantile(found, share, axis=0, method="nearest")
                print(f"  quantile {share}:", own.round(3))


if __name__ == "__main__":
    main()
