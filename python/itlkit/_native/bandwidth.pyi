from .._options import Options
from .._validation import FloatArray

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
    init: FloatArray | None,
    fixed_point: bool,
    tol: float,
    max_passes: int,
    options: Options,
    /,
) -> tuple[FloatArray, float, int, bool]: ...
