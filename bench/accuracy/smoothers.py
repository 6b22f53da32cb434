"""The smoothers that KernelRegressor is compared with. Each maps (x, y, queries) to predictions."""

import warnings
from pathlib import Path

import numpy as np
from joblib import Memory

import itlkit as itl

MEMORY = Memory(Path(__file__).parents[1] / "results" / "smoothers", verbose=0)
LOWESS_SPANS = (0.01, 0.02, 0.04, 0.08, 0.16, 0.33, 0.67, 1.0)
FOLDS = 5


def ours(x, y, queries, **options):
    return itl.KernelRegressor(**options).fit(x[:, None], y).predict(queries[:, None])


def line(x, y, queries):
    return np.polynomial.Polynomial.fit(x, y, 1)(queries)


def statsmodels(x, y, queries):
    from statsmodels.nonparametric.kernel_regression import KernelReg

    return KernelReg(y, x, "c", reg_type="ll", bw="cv_ls").fit(queries)[0]


def kernelsmooth(x, y, queries):
    from kernelsmooth import LocalLinearRegression

    return LocalLinearRegression("lscv").fit(x[:, None], y).predict(queries[:, None])


def lowess(x, y, queries):
    """With the span by cross-validation, and no robust steps, which raise its squared error."""
    from statsmodels.nonparametric.smoothers_lowess import lowess

    def fitted(x, y, queries, span):
        delta = 0.05 * span * np.subtract(*np.quantile(x, [0.75, 0.25]))
        return np.interp(queries, *lowess(y, x, frac=span, it=0, delta=delta).T)

    def error(span):
        folds = (np.arange(len(x)) % FOLDS == fold for fold in range(FOLDS))
        return sum(np.sum((fitted(x[~out], y[~out], x[out], span) - y[out]) ** 2) for out in folds)

    spans = [span for span in LOWESS_SPANS if span * len(x) >= 5]
    return fitted(x, y, queries, spans[np.nanargmin([error(span) for span in spans])])


def spline(x, y, queries):
    """With its own GCV, flat outside the data. It needs distinct places, not too close together.

    Its search for the penalty depends on the units of x, and a range of 10 suits it.
    """
    from scipy.interpolate import make_smoothing_spline

    def scaled(values):
        return np.clip(10 * (values - x.min()) / np.ptp(x), 0, 10)

    places, which, counts = np.unique(scaled(x).round(3), return_inverse=True, return_counts=True)
    return make_smoothing_spline(places, np.bincount(which, y) / counts, counts)(scaled(queries))


PEERS = {peer.__name__: peer for peer in (statsmodels, kernelsmooth, lowess, spline)}


@MEMORY.cache
def peer_predictions(name, x, y, queries):
    """Kept on disk, since the peers take nearly all of the time. A failure gives NaN."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return PEERS[name](x, y, queries)
        except (ValueError, np.linalg.LinAlgError):
            return np.full(len(queries), np.nan)
