"""Information theoretic learning: methods for messy data, with no kernel width to tune.

=========================================  ===================================================
To                                         Call
=========================================  ===================================================
Estimate a density                         `KernelDensity`
Find odd rows, and their odd cells         `OutlierDetector`
Choose a kernel's bandwidth                `select_bandwidth`; for a stream, `OnlineBandwidth`
Find what depends on what                  `mutual_information`, `mutual_information_scores`
Select features                            `InformationSelector`
Test for dependence, or for drift          `independence_test`, `drift_report`
Measure entropy or divergence              `shannon_entropy`, `cs_divergence`
Draw a curve through a scatter plot        `KernelRegressor`
Fit a linear model despite gross errors    `CorrentropyRegressor`
Classify when some labels are wrong        `ZEDMClassifier`
Train a network on bad targets             `itlkit.torch`
Filter or track a signal through impulses  `itlkit.filters`
Sum Gaussian kernels over many rows        `kernel_sum`
Plot the results                           `itlkit.plot`
=========================================  ===================================================
"""

import importlib
from typing import TYPE_CHECKING, Any

from . import filters, reference
from ._bandwidth.likelihood import fixed_point_step, loo_gradient, loo_log_likelihood
from ._bandwidth.result import BandwidthFit
from ._bandwidth.selection import select_bandwidth
from ._base import cgroups as _cgroups
from ._base import public as _public
from ._base.config import __version__, show_config
from ._engine.sums import kernel_sum
from ._measures.dependence.drift import DriftReport, drift_report
from ._measures.dependence.information import (
    mutual_information,
    mutual_information_matrix,
    mutual_information_scores,
)
from ._measures.dependence.results import SignificanceResult
from ._measures.dependence.significance import independence_test, two_sample_test
from ._measures.dependence.transfer import transfer_entropy
from ._measures.functions import (
    correntropy,
    cs_divergence,
    information_potential,
    quadratic_mutual_information,
    renyi_entropy,
    shannon_entropy,
)
from ._streams.trackers import GradientBandwidth, OnlineBandwidth
from ._zedm.loss import zedm_loss, zero_error_density

if TYPE_CHECKING:
    from sklearn.exceptions import ConvergenceWarning

    from . import plot as plot
    from . import torch as torch
    from ._density.conditional import Conditional
    from ._density.estimator import KernelDensity
    from ._measures.dependence.selector import InformationSelector
    from ._outliers.detector import OutlierDetector
    from ._regression.linear import CorrentropyRegressor
    from ._regression.local import KernelRegressor
    from ._zedm.classifier import ZEDMClassifier

# `plot` and `torch` are public too, but a star import must work without their extras.
__all__ = [
    "BandwidthFit",
    "Conditional",
    "ConvergenceWarning",
    "CorrentropyRegressor",
    "DriftReport",
    "GradientBandwidth",
    "InformationSelector",
    "KernelDensity",
    "KernelRegressor",
    "OnlineBandwidth",
    "OutlierDetector",
    "SignificanceResult",
    "ZEDMClassifier",
    "__version__",
    "correntropy",
    "cs_divergence",
    "drift_report",
    "filters",
    "fixed_point_step",
    "independence_test",
    "information_potential",
    "kernel_sum",
    "loo_gradient",
    "loo_log_likelihood",
    "mutual_information",
    "mutual_information_matrix",
    "mutual_information_scores",
    "quadratic_mutual_information",
    "reference",
    "renyi_entropy",
    "select_bandwidth",
    "shannon_entropy",
    "show_config",
    "transfer_entropy",
    "two_sample_test",
    "zedm_loss",
    "zero_error_density",
]

# These import scikit-learn, Matplotlib or PyTorch, and so wait for their first use.
_DEFERRED = {
    "Conditional": "._density.conditional",
    "ConvergenceWarning": "sklearn.exceptions",
    "CorrentropyRegressor": "._regression.linear",
    "InformationSelector": "._measures.dependence.selector",
    "KernelDensity": "._density.estimator",
    "KernelRegressor": "._regression.local",
    "OutlierDetector": "._outliers.detector",
    "ZEDMClassifier": "._zedm.classifier",
}
_OPTIONAL_MODULES = ("plot", "torch")

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name in _OPTIONAL_MODULES:
            return importlib.import_module(f".{name}", __name__)
        if name not in _DEFERRED:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(_DEFERRED[name], __name__), name)
        return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


_cgroups.limit_threads()
_public.resolve_format_1_modules()
