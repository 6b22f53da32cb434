"""Warnings, which point at the user's call."""

import sys
import warnings
from types import FrameType


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the first caller outside this library."""
    level, frame = 1, sys._getframe()
    while _is_ours(frame) and frame.f_back:
        level, frame = level + 1, frame.f_back
    warnings.warn(message, category, stacklevel=level)


def warn_unconverged(message: str) -> None:
    """Give scikit-learn's `ConvergenceWarning`, for a solver that ran out of iterations."""
    from sklearn.exceptions import ConvergenceWarning

    warn(message, ConvergenceWarning)


def _is_ours(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).startswith("itlkit.")
