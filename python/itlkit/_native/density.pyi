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

def cumulative(
    ascending: FloatArray,
    weights: FloatArray | None,
    width: float,
    bounds: FloatArray | None,
    targets: FloatArray,
    options: Options,
    /,
) -> FloatArray:
    """The estimate's distribution function at each target."""
