"""Information theoretic learning, with kernel widths that tune themselves.

Start with `select_bandwidth` or `KernelDensity` for a sample, `OnlineBandwidth` or `filters` for a
stream, and `ZEDMClassifier`, `CorrentropyRegressor` or `torch` for learning from messy targets.
"""

import importlib
from typing import TYPE_CHECKING, Any

from . import filters, reference
from ._bandwidth import ConvergenceWarning, select_bandwidth
from ._config import __version__, show_config
from ._fit import BandwidthFit
from ._kernel_sum import kernel_sum
from ._likelihood import fixed_point_step, loo_gradient, loo_log_likelihood
from ._measures import (
    correntropy,
    cs_divergence,
    information_potential,
    quadratic_mutual_information,
    renyi_entropy,
    shannon_entropy,
)
from ._trackers import GradientBandwidth, OnlineBandwidth
from ._zedm import zedm_loss, zero_error_density

if TYPE_CHECKING:
    from . import plot as plot
    from . import torch as torch
    from ._classifier import ZEDMClassifier
    from ._density import KernelDensity
    from ._regressor import CorrentropyRegressor

# `plot` and `torch` are public too, but a star import must work without their extras.
__all__ = [
    "BandwidthFit",
    "ConvergenceWarning",
    "CorrentropyRegressor",
    "GradientBandwidth",
    "KernelDensity",
    "OnlineBandwidth",
    "ZEDMClassifier",
    "__version__",
    "correntropy",
    "cs_divergence",
    "filters",
    "fixed_point_step",
    "information_potential",
    "kernel_sum",
    "loo_gradient",
    "loo_log_likelihood",
    "quadratic_mutual_information",
    "reference",
    "renyi_entropy",
    "select_bandwidth",
    "shannon_entropy",
    "show_config",
    "zedm_loss",
    "zero_error_density",
]

# These import scikit-learn, Matplotlib or PyTorch, and so wait for their first use.
_ESTIMATOR_MODULES = {
    "CorrentropyRegressor": "._regressor",
    "KernelDensity": "._density",
    "ZEDMClassifier": "._classifier",
}
_OPTIONAL_MODULES = ("plot", "torch")

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name in _OPTIONAL_MODULES:
            return importlib.import_module(f".{name}", __name__)
        if name not in _ESTIMATOR_MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(_ESTIMATOR_MODULES[name], __name__), name)
        return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
