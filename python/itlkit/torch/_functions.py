"""Differentiable measures of two batches."""

from collections.abc import Sequence

import torch
from torch import Tensor

from .._base.public import public
from .._base.validation import as_choice, as_floats, is_auto
from .._measures.quadratic import FORMS
from . import _operators
from ._tensors import as_setting, check_real, promoted


def _batches(X: Tensor, Y: Tensor) -> tuple[Tensor, Tensor]:
    check_real(X, "X")
    check_real(Y, "Y")
    return promoted(X, Y, "X and Y")


def _given_width(bandwidth: float | str | Sequence[float] | Tensor) -> Tensor | None:
    """Return None for "auto". The operator checks the numbers."""
    if is_auto(bandwidth):
        return None
    if isinstance(bandwidth, Tensor):
        if bandwidth.requires_grad and torch.is_grad_enabled():
            raise ValueError("bandwidth takes no gradient: to learn it, divide the samples by it")
        return bandwidth.detach().cpu().double()  # In two steps, since MPS has no float64.
    if torch.compiler.is_compiling():
        if isinstance(bandwidth, (list, tuple)):
            return torch.stack([as_setting(width) for width in bandwidth])
        return as_setting(bandwidth)
    return torch.from_numpy(as_floats(bandwidth, "bandwidth").copy())


@public("itlkit.torch")
def cs_divergence(
    X: Tensor, Y: Tensor, bandwidth: float | str | Sequence[float] | Tensor = "auto"
) -> Tensor:
    """Return the Cauchy-Schwarz divergence of `itlkit.cs_divergence`, differentiable in both.

    Batches that lie far apart still pull on each other.

    Parameters
    ----------
    X : tensor of shape (n,) or (n, d)
    Y : tensor of shape (m,) or (m, d)
    bandwidth : "auto", float, or one per column
        The width of both density estimates. "auto" is the root mean square of the batches'
        standard deviations in each column, without outliers, times the factor of
        `itlkit.cs_divergence`, and with its corrections. The gradient accounts for both.

    Examples
    --------
    >>> import torch
    >>> x = torch.zeros(1, requires_grad=True)
    >>> itl.torch.cs_divergence(x, torch.tensor([100.0]), bandwidth=1.0).backward()
    >>> x.grad
    tensor([-100.])
    """
    return _operators.cs_divergence(*_batches(X, Y), _given_width(bandwidth))


@public("itlkit.torch")
def quadratic_mutual_information(
    X: Tensor,
    Y: Tensor,
    bandwidth: float | str | Sequence[float] | Tensor = "auto",
    *,
    form: str = "cauchy_schwarz",
) -> Tensor:
    """Return `itlkit.quadratic_mutual_information`, differentiable in both batches.

    Parameters
    ----------
    X : tensor of shape (n,) or (n, d)
    Y : tensor of shape (n,) or (n, e)
        For class labels, pass their one-hot rows.
    bandwidth : "auto", float, or one for each column of X and then of Y
        "auto" is each column's standard deviation, without outliers, times the factor of
        `itlkit.quadratic_mutual_information`, and chance is taken off as it is there. The gradient
        accounts for both, so a network gains nothing in the Cauchy-Schwarz form by rescaling its
        outputs.
    form : {"cauchy_schwarz", "euclidean"}

    Examples
    --------
    >>> import torch
    >>> x = torch.linspace(-1, 1, 200)
    >>> bool(itl.torch.quadratic_mutual_information(x, x**2) > 0.5)
    True
    """
    form = as_choice(form, "form", FORMS)
    return _operators.quadratic_mutual_information(*_batches(X, Y), _given_width(bandwidth), form)
