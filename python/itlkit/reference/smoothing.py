"""`KernelRegressor`'s fits, for distinct and equally weighted rows of numbers.

No target is a fill value, and queries lie within the data.
Medians and quantiles are those of small samples.
"""

from typing import NamedTuple

import numpy as np

from .._base.validation import FloatArray

__all__ = ["adaptive_regression", "local_regression", "loo_regression_error"]


class _Fits(NamedTuple):
    """For each query: a linear fit as its weights on the targets, and how much it knows."""

    weights: FloatArray
    precision: FloatArray
    mass: FloatArray


def _local_fits(
    X: FloatArray, queries: FloatArray, h: FloatArray, degree: int, kept: FloatArray
) -> _Fits:
    """`kept` is each row's weight, or one such row for each query."""
    z = (queries[:, None] - X) / h
    kernel = kept * np.exp(-0.5 * np.sum(z**2, axis=2))
    left = np.ones_like(kernel)  # What the slopes leave of the constant.
    for i in range(len(queries) * degree):
        root = np.sqrt(kernel[i])
        left[i] -= z[i] @ np.linalg.lstsq(root[:, None] * z[i], root, rcond=None)[0]
    precision = np.sum(kernel * left**2, axis=1) + 1e-100
    return _Fits(kernel * left / precision[:, None], precision, kernel.sum(axis=1))


def _trust(ratio: FloatArray) -> FloatArray:
    ratio = np.minimum(ratio, 1)
    return ratio**2 * (3 - 2 * ratio)


def _widened(
    X: FloatArray,
    queries: FloatArray,
    h: FloatArray,
    degree: int,
    kept: FloatArray,
    needed: float = 1,
) -> list[tuple[FloatArray, _Fits]]:
    """Return the share and the fits of each doubling of the widths, and last those of the mean."""
    rungs, left = [], np.ones(len(queries))
    while True:
        fits = _local_fits(X, queries, h, degree, kept)
        rungs.append((left * _trust(fits.precision / needed), fits))
        left = left - rungs[-1][0]
        if np.all(h >= 2 * np.ptp(X, axis=0)):
            return [*rungs, (left, _local_fits(X, queries, h * np.inf, 0, kept))]
        h = np.where(h < 2 * np.ptp(X, axis=0), 2 * h, h)


def _values(rungs: list[tuple[FloatArray, _Fits]], y: FloatArray) -> FloatArray:
    return np.asarray(sum(share * (fits.weights @ y) for share, fits in rungs))


def _without_self(kept: FloatArray) -> FloatArray:
    return kept * (1 - np.eye(len(kept)))


def _upper_median(values: FloatArray) -> float:
    return float(np.quantile(values, 0.5, method="higher"))


def _robust_deviation(values: FloatArray, method: str = "lower") -> float:
    distances = np.abs(values - np.quantile(values, 0.5, method=method))  # type: ignore[call-overload]
    return 1.482602 * _upper_median(distances[distances > 0])


def _local_means(X: FloatArray, values: FloatArray, h: FloatArray, kept: FloatArray) -> FloatArray:
    n, d = X.shape
    rule = n ** (-1 / (4 + d)) * np.array([_robust_deviation(x, "higher") for x in X.T])
    return _values(_widened(X, X, np.minimum(h, rule), 0, _without_self(kept), 15), values)


def _correntropy(z: FloatArray) -> FloatArray:
    return np.where(np.abs(z) < 2, np.exp(-(z**6) / 2), 0)


def _rough_variances(
    X: FloatArray, residuals: FloatArray, h: FloatArray, kept: FloatArray
) -> tuple[float, FloatArray]:
    overall = _upper_median(residuals[kept > 0] ** 2) / 0.455
    logs = _local_means(X, np.log1p(residuals**2 / overall), h, np.ones(len(X)))
    return overall, overall * np.exp(np.maximum(logs - max(0.533, _upper_median(logs)), 0))


def _screened_once(X: FloatArray, y: FloatArray, reach: int, kept: FloatArray) -> FloatArray:
    order, residuals = np.argsort(X[:, 0]), np.empty(len(y))
    for rank, row in enumerate(order):
        near = np.r_[order[max(rank - reach, 0) : rank], order[rank + 1 :][:reach]]
        near = near[kept[near] > 0.5]
        residuals[row] = y[row] - np.median(y[near]) if len(near) else 0
    residuals -= _upper_median(residuals[kept > 0])
    rough = _rough_variances(X, residuals, np.array([np.inf]), kept)[1]
    return _correntropy(residuals / np.sqrt(rough) / 2.5)


def _has_settled(kept: FloatArray, before: FloatArray) -> bool:
    return bool(np.mean((kept - before) ** 2) <= 0.02)


def _screened_by_medians(X: FloatArray, y: FloatArray) -> FloatArray:
    kept = _screened_once(X, y, 3, np.ones(len(y)))
    rate = np.clip(1 - kept.mean(), 1e-3, 0.2)
    reach = int(1.7 * np.log(len(y) / 10) / -np.log(4 * rate * (1 - rate)))
    for _ in range(6 if reach > 3 else 0):
        before, kept = kept, _screened_once(X, y, reach, kept)
        if _has_settled(kept, before):
            break
    return kept


def _squared_bends(
    X: FloatArray, y: FloatArray, h: FloatArray, degree: int, kept: FloatArray
) -> FloatArray:
    """At each row, how far the other rows' slopes at these widths are from those at twice them."""

    def slopes(i: int, h: FloatArray) -> FloatArray:
        root = np.sqrt(others[i] * np.exp(-0.5 * np.sum(((X - X[i]) / h) ** 2, axis=1)))
        design = root[:, None] * np.c_[np.ones(len(y)), X - X[i]]
        return np.asarray(np.linalg.lstsq(design, root * y, rcond=None)[0][1:])

    others, bends = _without_self(kept), np.zeros(len(y))
    for share, _ in _widened(X, X, h, degree, others)[:-1]:
        for i in np.flatnonzero(degree * share).tolist():
            bends[i] += share[i] * np.sum((h * (slopes(i, h) - slopes(i, 2 * h))) ** 2)
        h = np.where(h < 2 * np.ptp(X, axis=0), 2 * h, h)
    return bends


def _judged(
    X: FloatArray,
    y: FloatArray,
    residuals: FloatArray,
    support: FloatArray,
    bends: FloatArray,
    h: FloatArray,
    kept: FloatArray,
    robust: bool,
) -> tuple[FloatArray, FloatArray, float]:
    """Return the share of its weight that each row keeps, the noise's variance there, its skew."""
    if not robust:
        return np.ones(len(y)), _local_means(X, residuals**2, h, np.ones(len(y))), 0
    overall, rough = _rough_variances(X, residuals, h, kept)
    kept = _correntropy(residuals / np.sqrt(rough) / 3)
    variances = _local_means(X, residuals**2, h, kept)
    for _ in range(3):
        again = _correntropy(residuals / np.sqrt(np.maximum(variances, overall)) / 3)
        if np.mean((again - kept) ** 2) < 1e-3:
            break
        kept, variances = again, _local_means(X, residuals**2, h, again)
    unknown = 0.5 * _robust_deviation(y) ** 2 * (1 - _trust(support / 0.1))
    allowed = np.maximum(variances, overall) + unknown
    z = residuals / np.sqrt(allowed)
    centred = z - np.average(z, weights=kept)
    skew = np.average(centred**3, weights=kept) / np.average(centred**2, weights=kept) ** 1.5
    evident = np.clip(abs(skew) - 2 * np.sqrt(6 / kept.sum()) - 0.1, 0, 1.5)
    multiple = 3 * (1 + 0.5 * max(0, 1 - (1 - kept.mean()) / 0.06))
    z = residuals / np.sqrt(allowed + bends * (np.abs(z) > 2))
    return _correntropy(z / multiple / np.exp(evident * (z * skew > 0))), variances, evident


def loo_regression_error(
    X: FloatArray, y: FloatArray, bandwidth: FloatArray, degree: int = 1
) -> float:
    """The mean squared error of the local fits that leave their own row out, with no widening."""
    fits = _local_fits(X, X, bandwidth, degree, _without_self(np.ones(len(y))))
    return float(np.mean((y - fits.weights @ y) ** 2))


def _at_new_places(
    X: FloatArray, queries: FloatArray, h: FloatArray, degree: int, kept: FloatArray
) -> tuple[list[tuple[FloatArray, _Fits]], FloatArray]:
    """Return the shares and fits of a prediction, and how far it has run out of rows."""
    *lines, (left, _) = _widened(X, queries, h, degree, kept)
    near = _trust(lines[0][1].mass / 0.2)  # Further from the rows, constants take over.
    rungs = [(degree * near * share, fits) for share, fits in lines]
    for share, fits in _widened(X, queries, h, 0, kept):
        rungs.append(((1 - degree * near * (1 - left)) * share, fits))
    return rungs, np.maximum(1 - near, rungs[-1][0])


def _squared_biases(
    X: FloatArray, y: FloatArray, queries: FloatArray, h: FloatArray, degree: int, kept: FloatArray
) -> FloatArray:
    both = (h, h / np.sqrt(2))
    here = [_values(_at_new_places(X, queries, g, degree, kept)[0], y) for g in both]
    at_rows = [_values(_widened(X, X, g, degree, _without_self(kept)), y) for g in both]
    nearby = _values(_widened(X, queries, 2 * h, 0, kept, 15), (at_rows[0] - at_rows[1]) ** 2)
    return np.asarray(0.8 * 4 * ((here[0] - here[1]) ** 2 + nearby) / 2)


def local_regression(
    X: FloatArray,
    y: FloatArray,
    queries: FloatArray,
    bandwidth: FloatArray,
    degree: int = 1,
    robust: bool = False,
) -> tuple[FloatArray, FloatArray]:
    """The fit at one width for each column, and its standard error. `robust` needs one column."""
    kept = _screened_by_medians(X, y) if robust else np.ones(len(y))
    for _ in range(7):
        rungs = _widened(X, X, bandwidth, degree, _without_self(kept))
        pulls = sum(share * kept / fits.precision for share, fits in rungs)
        residuals = (y - _values(rungs, y)) / np.sqrt(1 + pulls)
        before, support = kept, rungs[0][1].precision
        bends = _squared_bends(X, y, bandwidth, degree, kept)
        kept, variances, _ = _judged(X, y, residuals, support, bends, bandwidth, kept, robust)
        if _has_settled(kept, before):
            break
    rungs, blind = _at_new_places(X, queries, bandwidth, degree, kept)
    variances = variances * (1 + pulls)
    errors = sum(share * np.sqrt(fits.weights**2 @ variances) for share, fits in rungs[:-1])
    unknown = blind**2 * np.cov(y, aweights=kept, bias=True)
    biases = _squared_biases(X, y, queries, bandwidth, degree, kept)
    return _values(rungs, y), np.sqrt(errors**2 + biases + unknown)


class _Blend(NamedTuple):
    values: FloatArray
    residuals: FloatArray
    support: FloatArray
    best_width: float
    narrowest: float


def _blend(
    x: FloatArray,
    y: FloatArray,
    kept: FloatArray,
    ratio: float,
    floor: float,
    variances: FloatArray | None,
    caution: float = 1,
) -> _Blend:
    X, others = x[:, None], _without_self(kept)
    floor = max(floor, 0.7 * np.quantile(np.diff(np.sort(x)), 0.5, method="lower"))
    widths = 0.4 * np.ptp(x) / ratio ** np.arange(100.0)
    widths = np.r_[30 * np.ptp(x), widths[widths > floor]]
    # For each row: its fit, its fit without itself, and its pull on the first.
    mean = np.average(y, weights=kept)
    above = np.array([np.full(len(y), mean), others @ y / others.sum(1), kept / others.sum(1)])
    rungs, plain_losses, supports, log_masses = [], [], [], []
    for k, h in enumerate(widths):
        whole, out = _local_fits(X, X, h, 1, kept), _local_fits(X, X, h, 1, others)
        own = np.array([whole.weights @ y, out.weights @ y, kept / out.precision])
        trusts = _trust(np.array([2 * whole.precision, out.precision, out.precision]))
        step = trusts * (own - above)
        above = above + step
        correction = (k > 1) / (ratio**2 - 1) * whole.precision / np.maximum(whole.mass, 1e-100)
        rungs.append(above + correction * step)
        plain_losses.append(np.average((y - above[1]) ** 2, weights=kept))
        supports.append(out.precision)
        log_masses.append(np.average(np.log(whole.mass + 1e-100), weights=kept))

    best = int(np.argmin(plain_losses))
    unit = plain_losses[best]
    if variances is not None:
        unit = np.maximum(variances, (unit + variances) / 2)
    losses = [kept * (y - rung[1]) ** 2 / (caution * unit) for rung in rungs]
    running, scores = np.zeros(len(y)), [np.full(len(y), -2.0)]
    for k in range(1, len(widths)):
        t = np.abs(X - x) / (1.2 * widths[k])
        part = np.clip(2 * (log_masses[k - 1] - log_masses[k]) / np.log(ratio), 1e-3, 1)
        running = running + ((1 + t) * np.exp(-t)) @ (losses[k - 1] - losses[k])
        running -= (k > 1) * part * 3.7 * np.log2(ratio)
        scores.append(running + 2 * np.log(part))
    shares = np.exp((scores - np.max(scores, axis=0)) / 2)
    shares /= shares.sum(axis=0)
    values, left_out, pulls = np.einsum("kn,kjn->jn", shares, rungs)
    residuals = (y - left_out) / np.sqrt(1 + np.maximum(pulls, 0))
    return _Blend(values, residuals, supports[best], widths[best], widths[shares.max(1) > 0.01][-1])


def _lost_at_ends(x: FloatArray, kept: FloatArray) -> tuple[int, int]:
    stays = kept[np.argsort(x)] > 0.5
    return int(stays.argmax()), int(stays[::-1].argmax())


def adaptive_regression(x: FloatArray, y: FloatArray, robust: bool = True) -> FloatArray:
    """The blend of local linear fits at many widths, at the values `x` of one column."""
    X = x[:, None]
    kept = _screened_by_medians(X, y) if robust else np.ones(len(y))
    for _ in range(6):
        rough, before = _blend(x, y, kept, 2, 0, None), kept
        width = np.array([rough.best_width])
        bends = _squared_bends(X, y, width, 1, kept)
        kept, variances, skew = _judged(
            X, y, rough.residuals, rough.support, bends, width, kept, robust
        )
        ends = zip(_lost_at_ends(x, kept), _lost_at_ends(x, before), strict=True)
        if _has_settled(kept, before) and not any(0 < now < was for now, was in ends):
            break
    return _blend(x, y, kept, np.sqrt(2), rough.narrowest / 3, variances, 1 + skew**2).values
