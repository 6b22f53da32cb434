from typing import Any

from numpy.typing import NDArray

def read_batch(
    outputs: NDArray[Any],
    targets: NDArray[Any],
    columns: int,
    places: int,
    step: int,
    median_step: int,
    reach: float,
    sees_offset: bool,
    seeks_labels: bool,
    weights: NDArray[Any] | None,
    /,
) -> tuple[float, ...]: ...
def output_scales(
    outputs: NDArray[Any],
    targets: NDArray[Any],
    columns: int,
    places: int,
    step: int,
    size: float,
    per_error: float,
    per_offset: float,
    per_target: float,
    per_output: float,
    doubt: float,
    least: float,
    /,
) -> NDArray[Any] | None: ...
def read_classes(
    outputs: NDArray[Any],
    classes: NDArray[Any],
    columns: int,
    ignore_index: int,
    weights: NDArray[Any] | None,
    step: int,
    threads: int,
    /,
) -> tuple[NDArray[Any], NDArray[Any] | None, float, float, float, float]: ...
def batch_loss(
    outputs: NDArray[Any],
    targets: NDArray[Any] | None,
    columns: int,
    weights: NDArray[Any] | None,
    masses: NDArray[Any] | None,
    scales: NDArray[Any] | None,
    bandwidth: float,
    share: float | None,
    threads: int,
    /,
) -> tuple[NDArray[Any], NDArray[Any]]: ...
