from collections.abc import Callable, Sequence
from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

from .._base.validation import FloatArray
from .._zedm.mlp.network import Job, Sparse

class Outcome(TypedDict):
    curve: list[float]
    rate: float
    steps: int

def loss_and_gradient(
    errors: FloatArray, bandwidth: float, threads: int, /
) -> tuple[float, FloatArray]: ...
def log_mean_kernel(errors: FloatArray, bandwidth: float, threads: int, /) -> float: ...
def column_moments(table: FloatArray, weights: FloatArray, threads: int, /) -> FloatArray: ...
def scale_in_place(table: FloatArray, moments: FloatArray, threads: int) -> None: ...
def train(
    jobs: tuple[Job, ...], threads: int, progress: Callable[[float], None] | None, /
) -> list[Outcome]: ...
def scores(
    sizes: Sequence[int],
    activation: str,
    parameters: FloatArray,
    inputs: FloatArray | NDArray[np.float32],
    moments: FloatArray | None,
    threads: int,
    /,
) -> FloatArray | None: ...
def sparse_scores(
    sizes: Sequence[int], activation: str, parameters: FloatArray, inputs: Sparse, threads: int, /
) -> FloatArray: ...
