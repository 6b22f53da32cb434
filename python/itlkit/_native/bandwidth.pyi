from collections.abc import Sequence

from .._options import Options
from .._validation import FloatArray
from .engine import KernelSums

# The step, the step of the heaps, the narrowest width allowed, and the atoms.
_ColumnReport = tuple[float, float, float, tuple[float, ...]]

class Degenerate(Exception):
    """The likelihood has no maximum. The arguments are the cause and the column (or -1)."""

def evaluate(
    points: FloatArray,
    weights: FloatArray | None,
    width: FloatArray,
    with_moments: bool,
    options: Options,
    /,
) -> tuple[float, FloatArray, FloatArray]: ...
def select(
    points: FloatArray,
    weights: FloatArray | None,
    rank: int,
    robust: bool,
    init: FloatArray | None,
    bounds: FloatArray | None,
    fixed_point: bool,
    tol: float,
    max_passes: int,
    multiples: Sequence[float],
    options: Options,
    /,
) -> tuple[FloatArray, float, int, bool, int, float, float, list[_ColumnReport], list[float]]:
    """The last climb's history, value, passes and convergence; all passes; the rows merged and set
    aside; a report on each column; and the criterion at `multiples` of the result."""

def folded_log_sums(
    kernels: KernelSums,
    targets: FloatArray,
    bounds: FloatArray,
    width: FloatArray,
    log_total_weight: float,
    options: Options,
    /,
) -> FloatArray:
    """The log of the kernel sums over each target and its mirror images in the bounds."""

def cumulative(
    ascending: FloatArray,
    weights: FloatArray | None,
    width: float,
    targets: FloatArray,
    options: Options,
    /,
) -> FloatArray:
    """The weighted sum of the kernels' distribution functions at each target."""
