"""The warning of a solver that ran out of iterations."""

import sys
import warnings
from types import FrameType


def warn_unconverged(message: str) -> None:
    """Give scikit-learn's `ConvergenceWarning`, at the first caller outside this library."""
    from sklearn.exceptions import ConvergenceWarning

    level, frame = 1, sys._getframe()
    while _is_ours(frame) and frame.f_back:
        level, frame = level + 1, frame.f_back
    warnings.warn(message, ConvergenceWarning, stacklevel=level)


def _is_ours(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).startswith("itlkit.")
