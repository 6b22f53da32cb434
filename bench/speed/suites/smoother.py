"""KernelRegressor beside the smoothers that also choose a width by leave-one-out error."""

import warnings
from functools import partial

import numpy as np

import itlkit as itl
from itlkit.bench import Case

# statsmodels' search takes minutes on 2,000 rows, so one evaluation of its criterion is timed, and
# scaled up by the number that its search takes on this many of the rows.
COUNTED_ROWS = 60


def drawn(rows, columns):
    rng = np.random.default_rng(0)
    X = rng.random((rows, columns))
    return X, np.sin(6 * X[:, 0]) + X[:, -1] ** 2 + 0.3 * rng.normal(size=rows)


def kernelsmooth(X, y):
    from kernelsmooth import LocalLinearRegression

    return partial(LocalLinearRegression("lscv").fit, X, y)


def statsmodels(X, y, bandwidth):
    from statsmodels.nonparametric.kernel_regression import KernelReg

    class Counting(KernelReg):
        evaluations = 0

        def cv_loo(self, *arguments):
            self.evaluations += 1
            return super().cv_loo(*arguments)

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return Counting(y, X, "c" * X.shape[1], bw=bandwidth)


def one_evaluation(X, y):
    model = statsmodels(X, y, [0.1] * X.shape[1])
    return partial(model.cv_loo, model.bw, model.est["ll"])


def cases():
    for rows, columns in [(1000, 1), (2000, 3)]:
        X, y = drawn(rows, columns)
        name, fit = f"smoother, fit {rows:,} x {columns}", partial(itl.KernelRegressor().fit, X, y)
        yield Case(name, fit, {"kernelsmooth": partial(kernelsmooth, X, y)}, 20)
        try:
            share = 1 / statsmodels(X[:COUNTED_ROWS], y[:COUNTED_ROWS], "cv_ls").evaluations
        except ModuleNotFoundError:
            share = 1
        yield Case(name, fit, {"statsmodels": partial(one_evaluation, X, y)}, 500, None, share)

    X, y = drawn(1_000_000, 1)
    yield Case(
        "smoother, fit and predict 1,000,000 x 1",
        lambda: itl.KernelRegressor().fit(X, y).predict(X),
        {"np.sort": lambda: partial(np.sort, X[:, 0])},
        1 / 100,
    )
    for rows, columns in [(100, 1), (20_000, 2), (2000, 10)]:
        fit = partial(itl.KernelRegressor().fit, *drawn(rows, columns))
        yield Case(f"smoother, fit {rows:,} x {columns}", fit, {})
