"""Other libraries' likelihood bandwidths, as one standard deviation per column."""

from functools import partial


def kernelsmooth(X):
    from kernelsmooth import KernelDensity

    def select():
        model = KernelDensity("mlcv", diag_cov=True).fit(X)
        return model.bandwidth * model.L

    return select


def statsmodels(X):
    import numpy as np
    from statsmodels.nonparametric.kernel_density import KDEMultivariate

    quietly = np.errstate(divide="ignore", invalid="ignore")
    return quietly(lambda: KDEMultivariate(X, "c" * X.shape[1], bw="cv_ml").bw)


def peers_for(X, *selectors):
    return {selector.__name__: partial(selector, X) for selector in selectors}
