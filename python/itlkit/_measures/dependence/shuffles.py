"""The least p-value that shuffling the rows could give."""

import math

import numpy as np

from .columns import Group, Ranks, joint_ranks


def at_least_one_shuffle(pvalue: float, x: Group, y: Group, strata: Ranks) -> float:
    """Raise a p-value to the chance that a shuffle within the strata gives these very pairs.

    That is Fisher's probability of a table with fixed margins.
    """
    within = [strata[None]] if len(strata) else []
    log_pvalue = math.log(max(pvalue, 1e-320))
    log_all = _log_orders(*within) if within else math.lgamma(x.rows + 1)
    # A single column's ties bound its side's, which mostly settles the matter without a sort.
    if sum(min(_log_orders(c[None]) for c in side.ranks) for side in (x, y)) - log_all < log_pvalue:
        return pvalue
    log_chance = _log_orders(x.ranks, *within) + _log_orders(y.ranks, *within) - log_all
    log_chance -= _log_orders(x.ranks, y.ranks, *within)
    return max(pvalue, math.exp(min(log_chance, 0.0)))


def _log_orders(*columns: Ranks) -> float:
    """Return the logarithm of the number of shuffles that only swap equal rows."""
    counts = np.bincount(np.bincount(joint_ranks(np.concatenate(columns))[0]))
    return float(sum(counts[size] * math.lgamma(size + 1) for size in np.flatnonzero(counts)))
