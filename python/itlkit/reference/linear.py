"""The uncertainty of a linear fit by maximum correntropy."""

import numpy as np

from .._base.validation import FloatArray

__all__ = ["correntropy_standard_errors"]


def correntropy_standard_errors(
    design: FloatArray, residuals: FloatArray, bandwidth: float
) -> FloatArray:
    """The sandwich formula, for each column of `design`, which includes any column of ones.

    The part of each row's noise that the fit absorbs is made up from the average row's. Each error
    is then widened by Student's 97.5% point over 1.96, at Satterthwaite's degrees of freedom.
    """
    from scipy.special import stdtrit  # `import itlkit` needs NumPy alone.

    squares = (residuals / bandwidth) ** 2
    kernel = np.exp(-squares / 2)
    effects = design @ np.linalg.inv(design.T * (kernel * (1 - squares)) @ design)
    leverages = np.minimum(kernel * np.sum(effects * design, axis=1), 1)
    kept = np.sum(kernel > 0.1)
    spare = kept - design.shape[1]
    noise = np.average(residuals**2, weights=kernel**2) * kept / spare
    shares = (effects.T * kernel) ** 2
    variances = shares @ (residuals**2 + leverages * noise)
    freedom = np.clip(shares.sum(1) ** 2 / (shares**2 @ (1 - leverages) ** 2), 1, spare)
    errors: FloatArray = np.sqrt(variances) * stdtrit(freedom, 0.975) / 1.96
    return errors
