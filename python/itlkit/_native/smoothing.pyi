from typing import Any, TypedDict

from .._base.validation import FloatArray

class LocalFit(TypedDict):
    model: dict[str, Any]
    held_out: FloatArray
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
    stacked: bool,
    threads: int,
) -> LocalFit: ...
def predict(
    model: dict[str, Any], inputs: FloatArray, *, levels: list[int], degree: int, threads: int
) -> tuple[FloatArray, FloatArray, FloatArray]: ...
def interpolate(
    nodes: FloatArray, values: FloatArray, inputs: FloatArray, threads: int
) -> FloatArray: ...
def deviations(held_out: FloatArray, levels: list[int], covariates: FloatArray) -> FloatArray: ...
def interval(
    held_out: FloatArray,
    levels: list[int],
    covariates: FloatArray,
    errors: FloatArray,
    coverage: float,
) -> FloatArray: ...
