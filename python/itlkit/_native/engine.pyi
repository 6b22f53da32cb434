from typing import Any, TypedDict

from .._base.options import Options
from .._base.validation import FloatArray

class KernelSums:
    """Kernel sums over fixed points at one width (lower triangular, if it is a matrix)."""

    def __init__(
        self,
        points: FloatArray,
        weights: FloatArray | None,
        width: FloatArray,
        reused: bool = False,
    ) -> None:
        """`reused` says that many calls will follow, so that indexing the points pays sooner."""

    def sums(
        self, targets: FloatArray | None, options: Options, leave_one_out: bool = False
    ) -> FloatArray:
        """Shape (targets, weight columns)."""

    def gradients(
        self, targets: FloatArray | None, options: Options, leave_one_out: bool = False
    ) -> FloatArray:
        """Shape (targets, weight columns, 1 + d): each sum, then its gradient in the target."""

    log_sums = sums
    log_gradients = gradients  # The sum's logarithm, and the gradient of that.

class Query(TypedDict):
    widths: FloatArray
    terms: list[dict[str, Any]]
    leave_one_out: bool

class BlockSums(TypedDict):
    at_targets: FloatArray
    at_sources: FloatArray | None  # Only if the block is mutual.

def pair_block(
    sources: FloatArray,
    weights: FloatArray | None,
    targets: FloatArray | None,
    target_weights: FloatArray | None,
    query: Query,
    mutual: bool,
) -> BlockSums:
    """Exact sums on one thread. Without targets, they are over the sources themselves."""

def log_volume(width: FloatArray, columns: int, /) -> float:
    """The logarithm of the integral of the kernel, whose peak is 1."""
