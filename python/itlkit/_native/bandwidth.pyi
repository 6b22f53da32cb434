from collections.abc import Sequence
from typing import Any, TypedDict

from .._base.options import Options
from .._base.validation import FloatArray

class Degenerate(Exception):
    """No width fits the data."""

    cause: str
    column: int  # -1 where no single column is at fault.

class Evaluation(TypedDict):
    value: float  # Eq. 6. The others come with the moments only.
    scatter: FloatArray  # E[z zᵀ]
    stepped: FloatArray  # Eq. 10.

class Selection(TypedDict):
    """The fields are those of `BandwidthFit`."""

    history: FloatArray
    log_likelihood: float
    n_iter: int
    converged: bool
    n_passes: int
    few_rows: bool
    n_merged: float
    n_set_aside: float
    columns: list[dict[str, Any]]  # For each column, the fields that have an entry per column.
    curve: list[float]  # The criterion at `multiples` of the result.

def evaluate(
    points: FloatArray,
    weights: FloatArray | None,
    width: FloatArray,
    options: Options,
    with_moments: bool,
) -> Evaluation: ...
def select(
    points: FloatArray,
    weights: FloatArray | None,
    options: Options,
    *,
    shape: str,
    robust: bool,
    start: FloatArray | None,
    bounds: FloatArray | None,
    solver: str,
    tol: float,
    max_passes: int,
    resolutions: Sequence[float | None],
    steadied: bool,
    multiples: Sequence[float],
) -> Selection: ...
def rule_of_thumb(
    rule: str, points: FloatArray, weights: FloatArray | None, shape: str, /
) -> FloatArray: ...
def normal_width(rows: float, columns: int, /) -> float:
    """The width that suits the density of standard normal rows."""
