"""The regressors by which a test removes the effect of the given columns."""

import itertools
import math

import numpy as np
from numpy.typing import NDArray

from ..._base.validation import FloatArray
from ..._native import measures
from .columns import Group, beside, ranks_of
from .polynomials import Column, Feature, Strata, design, ordered_column, packed, roughness, up_to
from .single_index import index_weights

_MOST_REGRESSORS, _ROWS_PER_REGRESSOR = 250, 6
# More rows notice a smaller misfit. These are roughnesses, over the square root of the rows.
_REACH, _REACH_OF_SUMMARIES = 3.0, 0.4
_SUMMARIES_PER_SIDE, _ROUGHEST_PRODUCT_OF_SUMMARIES = 3, 8
_HIGHEST_TURNED_DEGREE, _PURSUED_ROWS = 4, 3072


def _allowance(rows: int) -> int:
    return min(_MOST_REGRESSORS, rows // _ROWS_PER_REGRESSOR)


def plain_regressors(
    given: tuple[Column, ...], rows: int, roughest: float = math.inf
) -> list[Feature]:
    """Return the constant, and the smoothest features of the given columns."""
    most = _allowance(rows)
    reach = int(min(_REACH * math.sqrt(rows), most, roughest)) or 1
    ordered = tuple(column for column in given if not column.is_discrete)
    # Many levels would use up the allowance, so the numbers are sure of half of it.
    features = [(), *up_to(given, reach, most), *up_to(ordered, reach, most // 2)]
    return list(dict.fromkeys(features))


def regressors_for(
    table: Group,
    x: tuple[Column, ...],
    y: tuple[Column, ...],
    given: tuple[Column, ...],
    strata: Strata,
    threads: int,
) -> tuple[Group, list[Feature], int]:
    """Return the table with any further columns, the regressors, and how many of them are rough.

    Polynomials of several columns cannot follow a sharp bend across them all. But such columns
    mostly act through a few summaries: their predictions of the tested columns. So polynomials of
    a linear prediction are added, and then those of the prediction from all of that.
    """
    smooth, rough = _halves(plain_regressors(given, table.rows), given)
    smooth += [slope for slope in strata.slopes if slope not in smooth]
    if len(given) < 2:
        return table, smooth + rough, len(rough)
    most, root = _allowance(table.rows), math.sqrt(table.rows)
    ordered = tuple(column for column in given if not column.is_discrete)

    def scores(columns: tuple[Column, ...]) -> list[Feature]:
        return [((c.place, 1 if c.is_discrete else measures.normal_score),) for c in columns]

    targets = scores(x[:_SUMMARIES_PER_SIDE] + y[:_SUMMARIES_PER_SIDE])
    extra = scores(ordered)
    predictors: list[Feature] = [(), *up_to(given, 1, 0), *extra]
    smooth += [feature for feature in extra if feature not in smooth]
    for is_linear in (True, False):
        fitted = measures.fitted_features(
            design(table, predictors, packed(targets), strata), threads
        )
        if is_linear and len(ordered) > 1:
            fitted = _pursued(table, fitted, [f[0][0] for f in targets], [c.place for c in ordered])
        ranks = ranks_of(fitted.astype(np.float32))  # Rounding must not part equal predictions.
        summaries = tuple(ordered_column(table.width + k, own) for k, own in enumerate(ranks))
        table = beside(table, Group(ranks, np.zeros(len(ranks), bool)))
        degrees = min(int(_REACH_OF_SUMMARIES * root), most // len(summaries)) or 1
        products = up_to(summaries, min(degrees, _ROUGHEST_PRODUCT_OF_SUMMARIES), most)
        added = [feature for feature in products if len(feature) > 1]
        added += [feature for s in summaries for feature in up_to((s,), degrees, most)]
        for feature in added:
            (smooth if is_linear and 2 * roughness(feature) <= degrees else rough).append(feature)
        if is_linear:  # A summary's direction is only estimated. These let the fit turn it.
            bends = [f for s in summaries for f in up_to((s,), _HIGHEST_TURNED_DEGREE, most)]
            turns = [bend + column for bend in bends for column in extra]
            smooth += turns if len(turns) <= most else []
        predictors = smooth + rough
    return table, smooth + rough, len(rough)


def some_rows(table: Group, most: int) -> NDArray[np.intp]:
    """Pick rows by their contents, so that neither their order nor the columns' matters."""
    n, count = table.rows, min(table.rows, most)
    keys = np.zeros(n)
    for place, (ranks, discrete) in enumerate(zip(*table, strict=True)):
        sizes = np.bincount(ranks)
        # What reversing a column, or renaming its levels, leaves alone. Ranks only break ties.
        marks = sizes if discrete else np.abs(2 * sizes.cumsum() - sizes - n)
        keys += (np.sqrt(marks) + 1e-9 * np.sqrt(np.arange(len(sizes)) * (place + np.pi)))[ranks]
    return keys.argsort()[(2 * np.arange(count) + 1) * n // (2 * count)]


def _pursued(table: Group, linear: FloatArray, targets: list[int], given: list[int]) -> FloatArray:
    """Turn each linear prediction to where a curve of it fits best. Each column may bend too."""
    rows, scores = some_rows(table, _PURSUED_ROWS), measures.normal_scores(table.ranks[given])
    terms: tuple[np.ufunc, ...] = (np.positive, np.tanh, np.square)
    basis = np.concatenate([term(scores[:, rows]) for term in terms])
    for index, target in zip(linear, measures.normal_scores(table.ranks[targets]), strict=True):
        weights = index_weights(np.vstack([index[rows], basis]), len(given), target[rows])
        index *= weights[0]
        for weight, (term, column) in zip(
            weights[1:], itertools.product(terms, scores), strict=True
        ):
            index += weight * term(column)
    return linear


def _halves(
    features: list[Feature], given: tuple[Column, ...]
) -> tuple[list[Feature], list[Feature]]:
    """Part the smoother half from the rest. Features that span every function miss nothing."""
    if len(features) >= math.prod(c.degrees + 1 if c.is_complete else math.inf for c in given):
        return features, []
    levels = {column.place for column in given if column.is_discrete}
    numbers = [f for f in features if any(place not in levels for place, _ in f)]
    ranked = sorted(roughness(f, levels) for f in numbers)
    limit = max(ranked[(len(ranked) - 1) // 2], 2) if ranked else math.inf
    rough = [f for f in numbers if roughness(f, levels) > limit]
    taken = set(rough)
    return [f for f in features if f not in taken], rough
