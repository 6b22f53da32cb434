from typing import Any

from numpy.typing import NDArray

from .._base.options import Options
from .._base.validation import FloatArray
from .engine import KernelSums

def bounded_log_sums(
    kernels: KernelSums,
    targets: FloatArray,
    bounds: FloatArray,
    log_total_weight: float,
    options: Options,
    /,
) -> FloatArray:
    """The log of the kernel sums over each target and its mirror images in the bounds."""

def held_out_log_sums(
    rows: FloatArray,
    weights: FloatArray,
    width: FloatArray,
    bounds: FloatArray | None,
    options: Options,
    /,
) -> FloatArray:
    """The same at each row, over the others."""

class Cumulative:
    """The distribution function of a single-width estimate of one ascending column."""

    def __init__(
        self, ascending: FloatArray, weights: FloatArray | None, width: float, /
    ) -> None: ...
    def evaluate(
        self, targets: FloatArray, bounds: FloatArray | None, options: Options, /
    ) -> FloatArray: ...

class Curve:
    """The default estimate of one column. Its methods take any shape, and return a vector."""

    def __init__(self, parts: dict[str, Any], /) -> None: ...
    def parts(self) -> dict[str, Any]: ...
    def log_density(self, values: FloatArray, options: Options, /) -> FloatArray: ...
    held_out_log_density = cdf = quantile = draw = log_density

def estimate_column(
    values: FloatArray, weights: FloatArray | None, low: float, high: float, options: Options, /
) -> Curve: ...

class Ensemble:
    """The default estimate of a table."""

    uniforms: int  # The random numbers that one drawn row takes.

    def __init__(self, parts: dict[str, Any], /) -> None: ...
    def parts(self) -> dict[str, Any]: ...
    def log_density(
        self, rows: FloatArray, folds: NDArray[Any] | None, options: Options, /
    ) -> FloatArray: ...
    surprises = log_density
    def conditional(
        self,
        rows: FloatArray,
        column: int,
        summary: str,
        arguments: FloatArray,
        options: Options,
        /,
    ) -> FloatArray:
        """The "cdf", "quantile", "mean" or "mean_of_exp", for each of a row's arguments."""
    def draw(self, uniforms: FloatArray, options: Options, /) -> FloatArray: ...

def estimate_table(
    rows: FloatArray,
    weights: FloatArray | None,
    level_counts: list[int],
    bounds: FloatArray | None,
    options: Options,
    /,
) -> tuple[Ensemble, FloatArray]:
    """Numbers have a level count of 0, and a gap is +inf. Also returns each row's fold."""
