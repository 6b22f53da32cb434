from typing import TypedDict

from .._base.validation import FloatArray

class LocalFit(TypedDict):
    sites: FloatArray
    offsets: FloatArray
    nodes: FloatArray
    values: FloatArray
    errors: FloatArray
    widths: FloatArray
    margins: FloatArray
    centre: float
    unit: float
    noise: float
    spread: float
    kept: FloatArray

def fit(
    inputs: FloatArray,
    targets: FloatArray,
    weights: FloatArray | None,
    *,
    levels: list[int],
    degree: int,
    widths: list[float],
    robust: bool,
    adaptive: bool,
    threads: int,
) -> LocalFit: ...
def predict(
    sites: FloatArray,
    inputs: FloatArray,
    *,
    levels: list[int],
    degree: int,
    widths: list[float],
    offsets: list[float],
    with_errors: bool,
    spread: float,
    threads: int,
) -> tuple[FloatArray, FloatArray]: ...
def interpolate(
    nodes: FloatArray, values: FloatArray, inputs: FloatArray, threads: int
) -> FloatArray: ...
def interval(
    held_out: FloatArray,
    levels: list[int],
    covariates: FloatArray,
    errors: FloatArray,
    coverage: float,
) -> tuple[FloatArray, FloatArray]: ...
