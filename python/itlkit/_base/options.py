"""How one call may compute its kernel sums."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import NamedTuple

from .progress import progress_bar
from .validation import METHODS, FloatArray, as_choice, as_flag, as_number, as_threads, says_auto

_FINEST_FAST_RTOL = 1e-12


class Options(NamedTuple):
    """The checked options, which the bindings read by name."""

    method: str = "auto"
    rtol: float = 1e-10
    threads: int = 0
    progress: Callable[[float], None] | None = None
    remote: Callable[..., FloatArray] | None = None


_DEFAULTS = Options()


def as_options(method: object, rtol: object, n_threads: object) -> Options:
    """Check the `method`, `rtol` and `n_threads` arguments that every pair sum takes."""
    if n_threads is None and type(rtol) is float and rtol == _DEFAULTS.rtol and says_auto(method):
        return _DEFAULTS
    chosen = as_choice(method, "method", METHODS)
    # 0 is scikit-learn's default, so it seldom asks for quadratic time.
    tolerance = as_number(rtol, "rtol", high=1.0, allow_low=True) or _FINEST_FAST_RTOL
    if tolerance < _FINEST_FAST_RTOL:
        if chosen == "fast":
            raise ValueError(
                f"method='fast' needs an rtol of at least {_FINEST_FAST_RTOL}; got {rtol!r}"
            )
        chosen = "exact"
    return Options(chosen, tolerance, as_threads(n_threads))


def reporting(
    options: Options, progress: object, description: str
) -> AbstractContextManager[Options]:
    """Give the options a progress bar for the length of a ``with`` block, if one is wanted."""
    if as_flag(progress, "progress"):
        return _with_bar(options, description)
    return nullcontext(options)


@contextmanager
def _with_bar(options: Options, description: str) -> Iterator[Options]:
    with progress_bar(description) as report:
        yield options._replace(progress=report)
