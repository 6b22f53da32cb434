from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from .._mlp import Job
from .._validation import FloatArray

def loss_and_gradient(
    errors: FloatArray, bandwidth: float, threads: int, /
) -> tuple[float, FloatArray]: ...
def log_mean_kernel(errors: FloatArray, bandwidth: float, threads: int, /) -> float: ...
def distinct_rows(
    inputs: FloatArray, labels: NDArray[np.int64], weights: FloatArray, threads: int, /
) -> tuple[FloatArray, NDArray[np.intp], NDArray[np.intp]]: ...
def column_moments(table: FloatArray, weights: FloatArray, threads: int, /) -> FloatArray: ...
def scale_in_place(table: FloatArray, moments: FloatArray, threads: int) -> None: ...
def train(
    jobs: tuple[Job, ...], threads: int, progress: Callable[[float], None] | None, /
) -> list[tuple[list[float], float, int]]: ...
def scores(
    sizes: Sequence[int],
    activation: int,
    parameters: FloatArray,
    inputs: FloatArray | NDArray[np.float32],
    moments: FloatArray | None,
    threads: int,
    /,
) -> FloatArray | None: ...
