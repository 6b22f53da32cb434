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
    /,
) -> tuple[float, float, float, float, float, float, float]: ...
def batch_loss(
    outputs: NDArray[Any],
    targets: NDArray[Any],
    columns: int,
    bandwidth: float,
    share: float,
    threads: int,
    /,
) -> tuple[NDArray[Any], NDArray[Any]]: ...
