"""Checks the settings of `KernelDensity`, and the arguments that its methods share."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from .._bandwidth.rules import RULES
from .._bandwidth.selection import SHAPES
from .._base.options import as_options
from .._base.validation import FloatArray, as_choice, as_flag, as_floats, as_number, says_auto
from .estimate import Random

_MINKOWSKI = ("minkowski", "p")  # scikit-learn's names for it; its p is 2 by default.


def check_parameters(kde: Any) -> bool:
    """Return whether the estimate is adaptive."""
    as_choice(kde.kernel, "kernel", ("gaussian",))
    metric = as_choice(kde.metric, "metric", ("euclidean", "l2", *_MINKOWSKI))
    if kde.metric_params and (metric not in _MINKOWSKI or kde.metric_params != {"p": 2}):
        raise ValueError(
            "metric_params must be None, or {'p': 2} with metric='minkowski', since only the "
            f"Euclidean metric is supported; got {kde.metric_params!r}"
        )
    as_choice(kde.shape, "shape", SHAPES)
    as_options(kde.method, kde.rtol, kde.n_threads)
    as_flag(kde.progress, "progress")
    named = isinstance(kde.bandwidth, str)
    rule = as_choice(kde.bandwidth, "bandwidth", ("auto", *RULES)) if named else None
    free = as_number(kde.adjust, "adjust") == 1 and rule == "auto"
    adaptive = free if says_auto(kde.adaptive) else as_flag(kde.adaptive, "adaptive")
    if adaptive and not free:
        raise ValueError("adaptive=True fits its own widths, so it takes no bandwidth or adjust")
    if not adaptive and not says_auto(kde.discrete) and _names_any(kde.discrete):
        raise ValueError("discrete needs the adaptive estimate: a single width has no levels")
    return adaptive


def _names_any(columns: object) -> bool:
    return any(
        entry is not False and entry is not np.False_
        for entry in np.array(columns, dtype=object).flat
    )


def as_shares(given: ArrayLike, name: str) -> FloatArray:
    shares = as_floats(given, name)
    if not ((shares >= 0) & (shares <= 1)).all():
        raise ValueError(f"{name} must lie in [0, 1]; got {given!r}")
    return shares


def as_random(random_state: object) -> Random:
    """Take a seed, a Generator or a RandomState."""
    if isinstance(random_state, np.random.Generator):
        return random_state
    random: np.random.RandomState = check_random_state(random_state)
    return random
