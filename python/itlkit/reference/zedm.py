"""The Z-EDM paper: Silva, Marques de Sá and Alexandre."""

import numpy as np

from .._base.validation import FloatArray

__all__ = ["zedm_loss", "zero_error_density"]


def _exponents(errors: FloatArray, bandwidth: float) -> FloatArray:
    """Return −‖e‖² / 2h² for each row."""
    squared_norms = errors**2 if errors.ndim == 1 else np.einsum("ij,ij->i", errors, errors)
    return squared_norms / (-2 * bandwidth**2)


def zero_error_density(errors: FloatArray, bandwidth: float) -> float:
    """Return the kernel estimate of the errors' density at zero, in c dimensions."""
    volume = (np.sqrt(2 * np.pi) * bandwidth) ** errors[0].size
    return float(np.exp(_exponents(errors, bandwidth)).mean() / volume)


def zedm_loss(
    errors: FloatArray, bandwidth: float, elementwise: bool = False
) -> tuple[float, FloatArray]:
    """Return the mean of h² (1 − exp(−‖e‖² / 2h²)), and its gradient in the errors e."""
    if elementwise and errors.ndim == 2:
        losses, gradients = zip(*(zedm_loss(column, bandwidth) for column in errors.T), strict=True)
        return sum(losses), np.column_stack(gradients)
    exponents = _exponents(errors, bandwidth)
    loss = -(bandwidth**2) * np.expm1(exponents).mean()
    return float(loss), (errors.T * (np.exp(exponents) / len(errors))).T
