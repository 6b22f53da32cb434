"""Information theoretic learning, with kernel widths that tune themselves."""

import importlib
from typing import Any

_HOME_OF = {
    "show_config": "_config",
    "kernel_sum": "_kernel_sum",
    "loo_log_likelihood": "_likelihood",
    "loo_gradient": "_likelihood",
    "fixed_point_step": "_likelihood",
    "select_bandwidth": "_bandwidth",
    "BandwidthFit": "_bandwidth",
    "ConvergenceWarning": "_bandwidth",
    "KernelDensity": "_density",
    "OnlineBandwidth": "_trackers",
    "GradientBandwidth": "_trackers",
    "zero_error_density": "_zedm",
    "zedm_loss": "_zedm",
    "ZEDMClassifier": "_classifier",
    "CorrentropyRegressor": "_regressor",
    "information_potential": "_measures",
    "renyi_entropy": "_measures",
    "shannon_entropy": "_measures",
    "correntropy": "_measures",
    "cs_divergence": "_measures",
    "quadratic_mutual_information": "_measures",
}
_SUBMODULES = ("filters", "plot", "reference", "torch")


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return importlib.import_module(f".{name}", __name__)
    if name in _HOME_OF:
        globals()[name] = getattr(importlib.import_module(f".{_HOME_OF[name]}", __name__), name)
        return globals()[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
