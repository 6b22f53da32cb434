"""Transfer entropy: what one series tells of another's future."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._base.options import Options, reporting
from ..._base.public import public
from ..._base.table import warn_of_dropped
from ..._base.validation import FloatArray, as_count, as_threads, is_auto
from ..._native import measures
from .columns import Group, beside, ranked_beside, ranks_of, read_paired, varying
from .groups import covariance_of, group_information
from .information import selected

Times = NDArray[np.intp]

_LONGEST_HISTORY, _ROWS_PER_LAG = 32, 30
_MOST_SEARCHED_TIMES = 5000  # The history is chosen on so many.
# Each given lag makes neighbours scarcer. So a column of the target gets few, worth so many nats.
_MOST_GIVEN_LAGS, _LEAST_GAIN = 3, 0.03


@public()
def transfer_entropy(
    source: Any,
    target: Any,
    *,
    lag: int = 1,
    history: int | str = "auto",
    discrete: Any = "auto",
    nan_policy: str = "raise",
    n_threads: int | None = None,
    progress: bool = False,
) -> float:
    """Return what `source` tells of `target`'s future beyond what `target`'s own past does.

    This is the `mutual_information` of ``target[t]`` and the state of `source` at ``t - lag``,
    given the target's earlier values (Schreiber's transfer entropy), in nats. Rows that are close
    in time resemble each other, and that is not taken for information.

    Parameters
    ----------
    source, target : arrays, series or frames of shape (n,) or (n, d)
        Rows at the same, evenly spaced times.
    lag : int
        In rows, from 1.
    history : int or "auto"
        "auto" takes as much of each series' past as its next value depends on, up to 32 rows. A
        number gives ``target[t - 1]`` to ``target[t - history]``, and ``source[t - lag]`` alone.
    discrete, nan_policy, n_threads, progress
        As for `mutual_information`. "omit" drops each time whose values are not all present, and
        shifts none.

    Examples
    --------
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 5000))
    >>> y = np.roll(x, 1) + noise
    >>> round(itl.transfer_entropy(x, y), 1), round(itl.transfer_entropy(y, x), 1)
    (0.3, 0.0)
    """
    lag, chooses = as_count(lag, "lag"), is_auto(history, "history")
    depth = 1 if chooses else as_count(history, "history")
    tables = read_paired({"source": source, "target": target}, nan_policy)
    cause, effect = ranked_beside(tables, discrete)
    if effect.rows < (least := max(lag, depth) + 2):
        raise ValueError(
            f"lag={lag} and history={history!r} need at least {least} rows; got {effect.rows}"
        )
    with reporting(Options(threads=as_threads(n_threads)), progress, "transfer_entropy") as options:
        times = _complete_times(cause, effect, lag, 1, depth)
        groups = [_at(cause, times, [lag]), _at(effect, times, [0])]
        groups.append(_at(effect, times, range(1, depth + 1)))
        if chooses and (longest := _longest_history(cause, effect, lag, len(times))) > 1:
            times, groups = _with_chosen_history(cause, effect, lag, longest, options)
        warn_of_dropped(np.isin(np.arange(max(lag, depth), effect.rows), times), tables)
        x, y, given = varying(groups, 2)
        return group_information(x, y, beside(given, _phases(x, y, given, times)), options)


def _complete_times(cause: Group, effect: Group, lag: int, order: int, depth: int) -> Times:
    """Those with `order` values of the cause from `lag` back, and `depth` earlier of the effect."""
    times = np.arange(max(lag + order - 1, depth), effect.rows)
    for group, last, count in (cause, lag, order), (effect, 0, depth + 1):
        gaps = np.r_[0, (group.ranks.min(axis=0) < 0).cumsum()]
        times = times[gaps[times - last + 1] == gaps[times - last + 1 - count]]
    return times


def _at(group: Group, times: Times, lags: Any) -> Group:
    """Return the columns at each of these lags in turn."""
    ranks = np.concatenate([group.ranks.take(times - lag, axis=1) for lag in lags])
    return Group(ranks, np.tile(group.discrete, len(lags)))


def _longest_history(cause: Group, effect: Group, lag: int, usable: int) -> int:
    """Gaps may cost at most half of the `usable` times."""
    longest = min(_LONGEST_HISTORY, usable // (_ROWS_PER_LAG * max(cause.width, effect.width)))
    while longest > 1 and 2 * len(_complete_times(cause, effect, lag, longest, longest)) < usable:
        longest = 3 * longest // 4
    return longest


def _with_chosen_history(
    cause: Group, effect: Group, lag: int, longest: int, options: Options
) -> tuple[Times, list[Group]]:
    """Return the times, and the source's state, the target and its past in a few columns each.

    An autoregression sums up a long, smooth past. The selector adds the lags that it misses.
    """
    x, y = _scores(cause.columns(~cause.discrete)), _scores(effect.columns(~effect.discrete))
    times = _complete_times(cause, effect, lag, longest, longest)
    times = times[:: -(-len(times) // _MOST_SEARCHED_TIMES)]

    def lagged(scores: FloatArray, first: int, count: int) -> FloatArray:
        parts = [scores.take(times - k, axis=1) for k in range(first, first + count)]
        return _centred(np.concatenate(parts))

    depth = _best_order(lagged(y, 1, longest), lagged(y, 0, 1), len(y))
    order = _best_order(lagged(x, lag + 1, longest - 1), lagged(x, lag, 1), len(x))
    if order > 1:  # Of the source's own order, keep what tells of the target.
        past = np.concatenate([lagged(y, 1, depth), lagged(x, lag, order)])
        order = _best_order(past, lagged(y, 0, 1), len(x), len(y) * depth)

    def summaries() -> list[Group]:
        groups = [_at(cause, times, [lag]), _at(effect, times, [0]), _at(effect, times, [1])]
        if depth == order == 1:
            return groups
        past, now = lagged(y, 1, depth), lagged(y, 0, 1)
        innovation, state = (_residuals(own, past) for own in (now, lagged(x, lag, order)))
        if order > 1:
            state = np.concatenate([state[: len(x)], innovation - _residuals(innovation, state)])
        return list(map(_with_numbers, groups, (state, innovation, now - innovation)))

    _, present, given = summaries()
    candidates, extra = beside(given, _at(effect, times, range(1, longest + 1))), set()
    for column in range(present.width):
        found = selected(candidates, present.columns([column]), 0, _MOST_GIVEN_LAGS, options)
        extra.update(found["order"][found["gains"] > _LEAST_GAIN].tolist())
    # Unless it is a prediction, `given` is the first lag.
    repeated = given.width * (2 if depth == order == 1 else 1)
    places = [place - given.width for place in sorted(extra) if place >= repeated]
    furthest = max(places, default=0) // effect.width + 1
    times = _complete_times(cause, effect, lag, order, max(depth, furthest))
    state, present, given = summaries()
    further = _at(effect, times, range(1, furthest + 1)).columns(places)
    return times, [state, present, beside(given, further)]


def _scores(group: Group) -> FloatArray:
    """Return each column's normal scores, with 0 in its gaps."""
    scores = np.zeros(group.ranks.shape)
    for own, ranks in zip(scores, group.ranks, strict=True):
        own[ranks >= 0] = measures.normal_scores(ranks[None, ranks >= 0])[0]
    return scores


def _centred(scores: FloatArray) -> FloatArray:
    return np.asarray(scores - scores.mean(axis=1, keepdims=True))


def _best_order(past: FloatArray, now: FloatArray, width: int, fixed: int = 0) -> int:
    """Count, by Schwarz's criterion, the lags of `width` columns that follow the `fixed` ones."""
    if not width or not len(now):
        return 1
    rows, covariance = now.shape[1], covariance_of(np.concatenate([past, now]))
    factor = np.linalg.cholesky(covariance)[len(past) :]
    criteria = [
        rows * np.linalg.slogdet(factor[:, used:] @ factor[:, used:].T)[1]
        + used * len(now) * math.log(rows)
        for used in range(fixed + width, len(past) + 1, width)
    ]
    return int(np.argmin(criteria)) + 1


def _residuals(scores: FloatArray, regressors: FloatArray) -> FloatArray:
    products = np.einsum("ai,bi->ab", regressors, scores) / scores.shape[1]
    slopes = np.linalg.solve(covariance_of(regressors), products)
    return np.asarray(scores - np.einsum("ab,ai->bi", slopes, regressors))


def _with_numbers(group: Group, numbers: FloatArray) -> Group:
    """Put these in the place of the ordered columns. Rounding must not part equal ones."""
    ranked = Group(ranks_of(numbers.astype(np.float32)), np.zeros(len(numbers), bool))
    return beside(ranked, group.columns(group.discrete))


def _phases(x: Group, y: Group, given: Group, times: Times) -> Group:
    """Return each time modulo the memory of both sides' residuals, as a level; or no column.

    Neighbours must share it, so they are at least that far apart in time (Theiler's window).
    """
    if not x.width or not y.width:
        return x.columns([])
    of_x, of_y, of_given = map(_scores, (x, y, given))
    sides = _residuals(of_x, of_given), _residuals(of_y, np.concatenate([of_given, of_x]))
    reach = x.rows // _ROWS_PER_LAG
    first, second = (_largest_autocorrelations(side, reach) for side in sides)
    memory = min(int(1 + 2 * (first * second).sum()), reach)  # Bartlett's, without signs.
    phases = Group((times % max(memory, 1))[None].astype(np.int32), np.ones(1, bool))
    return varying([phases], 0)[0]


def _largest_autocorrelations(scores: FloatArray, reach: int) -> FloatArray:
    """In magnitude over the columns, at the lags from 1 to `reach`."""
    scores = np.concatenate([scores, _centred(np.abs(scores))])  # Spread has memory too.
    size = 1 << (scores.shape[1] + reach).bit_length()
    products = np.fft.irfft(np.abs(np.fft.rfft(scores, size)) ** 2)[:, : reach + 1]
    return np.asarray(np.abs(products[:, 1:] / (products[:, :1] + 1)).max(axis=0))
