from .._validation import FloatArray

def deviations(points: FloatArray, with_slopes: bool, /) -> tuple[FloatArray, FloatArray]:
    """Each column's standard deviation without outliers, and d log deviation / d points."""

def regress(
    inputs: FloatArray,
    targets: FloatArray,
    weights: FloatArray | None,
    bandwidth: float,
    intercept: bool,
    max_iter: int,
    tol: float,
    threads: int,
    /,
) -> tuple[FloatArray, float, float, float, int, bool]:
    """Coefficients, intercept, bandwidth, scale, steps and convergence. Bandwidth 0 chooses one."""
