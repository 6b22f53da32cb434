from collections.abc import Sequence

from .._options import Options
from .._validation import FloatArray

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
        self, targets: FloatArray | None, leave_one_out: bool, log: bool, options: Options, /
    ) -> FloatArray:
        """Shape (targets, weight columns)."""

    def gradients(
        self, targets: FloatArray | None, leave_one_out: bool, log: bool, options: Options, /
    ) -> FloatArray:
        """Shape (targets, weight columns, 1 + d): each sum, then its gradient in the target."""

def pair_block(
    sources: FloatArray,
    weights: FloatArray | None,
    targets: FloatArray | None,
    target_weights: FloatArray | None,
    widths: Sequence[float],
    terms: Sequence[Sequence[int]],
    leave_one_out: bool,
    mutual: bool,
    /,
) -> tuple[FloatArray, FloatArray | None]: ...
