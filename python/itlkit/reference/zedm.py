"""The Z-EDM paper: Silva, Marques de Sá and Alexandre."""

import numpy as np

from .._base.validation import FloatArray

__all__ = ["running_widths", "zedm_loss", "zero_error_density"]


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


def _tie_free_deviation(values: FloatArray) -> float:
    distances = np.abs(values - np.quantile(values, 0.5, method="lower"))
    apart = distances[distances > 0]
    return 1.482602 * float(np.quantile(apart, 0.5, method="higher")) if len(apart) else 0.0


def _for_labels(outputs: FloatArray, targets: FloatArray, earned: float) -> tuple[float, float]:
    """Return what the errors call for, and the share, if the targets take two values."""
    gap = float(np.ptp(targets))
    misses = np.abs(targets - outputs) / gap
    worst = max(
        np.append(misses[targets[:, column] == value, column], 0.5).mean()
        for column in range(targets.shape[1])
        for value in np.unique(targets)
    )
    dissent = np.mean((np.clip(misses, 0.5, 1) - 0.5) ** 2)
    share = np.clip(0.9 * earned + 0.1 * dissent / 0.025, 0.25, 1)
    return gap * max(1.25 * worst**2, 0.2), float(share)


def running_widths(outputs: FloatArray, targets: FloatArray, momentum: float = 0.1) -> FloatArray:
    """The automatic width of `itlkit.torch.ZEDMLoss` after each batch. It is not the paper's.

    Both arguments have shape (batches, rows, outputs). From 256 rows on, the loss reads a sample.
    """
    width, earned = np.inf, 0.02
    widths: list[float] = []
    for all_outputs, all_targets in zip(outputs, targets, strict=True):
        worst = np.minimum(np.abs(all_targets - all_outputs), width).sum(0).argmax()
        output, target = all_outputs[:, worst], all_targets[:, worst]
        errors = target - output
        offset = np.quantile(errors, 0.5, method="lower")
        kernels = np.exp(-0.5 * ((errors - offset) / width) ** 2)
        covariance = np.cov(output, errors, aweights=kernels, ddof=0)
        correlation = covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1])
        wanted = max(
            (1 + 2 / len(errors)) * max(2.7 * _tie_free_deviation(errors), 2 * abs(offset)),
            (1.6 - earned) * _tie_free_deviation(target),
        )
        size = width * earned
        if widths:
            wanted = max(wanted, 0.6 * np.sqrt(covariance[0, 0]))
        values = len(np.unique(all_targets)) if len(errors) >= 8 and targets.shape[2] <= 2 else 0
        if values == 2:
            wanted, earned = _for_labels(all_outputs, all_targets, earned)
        else:
            rate = 0.025 * len(errors) / (len(errors) + 96)
            earned += (1 - earned) * max(rate * (1 - abs(correlation) / 0.15), 0.0003)
        if widths:
            wanted = max(wanted, 0.95 * size) if values == 1 else wanted
            wanted = size ** (1 - momentum) * wanted**momentum
        width = wanted / earned
        widths.append(width)
    return np.array(widths)
