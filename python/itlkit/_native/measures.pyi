from collections.abc import Callable
from typing import Protocol, TypedDict

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._base.validation import FloatArray

apart: float  # Points this far apart in any column are never neighbours.
most_factors: int  # In a feature.
normal_score: int  # In place of a degree.

class Design(Protocol):
    @property
    def ranks(self) -> NDArray[np.int32]: ...
    @property
    def discrete(self) -> list[bool]: ...
    @property
    def features(self) -> NDArray[np.intp]: ...
    @property
    def regressors(self) -> int: ...
    @property
    def rough(self) -> int: ...
    @property
    def strata(self) -> NDArray[np.int32]: ...
    @property
    def sloped(self) -> list[int]: ...

class ColumnFacts(TypedDict):
    medians: FloatArray
    deviations: FloatArray
    is_tied: bool
    least_widths: FloatArray

class Selection(TypedDict):
    order: NDArray[np.intp]
    gains: FloatArray

class NeighbourEstimate(TypedDict):
    information: float
    untied: float

class Residuals(TypedDict):
    residuals: FloatArray
    freedom: float

class Evidence(TypedDict):
    statistic: float
    pvalue: float

def describe(ascending_columns: FloatArray, /) -> ColumnFacts: ...
def atoms(ascending: FloatArray, /) -> FloatArray: ...
def rank_rows(values: FloatArray, order: NDArray[np.intp], ranks: NDArray[np.int32]) -> None:
    """Write each value's position among the distinct ones, or -1 for NaN."""

def normal_scores(ranks: NDArray[np.int32], /) -> FloatArray:
    """As everywhere here, `ranks` has shape (columns, rows)."""

def pair_information(
    ranks: NDArray[np.int32],
    discrete: list[bool],
    pairs: ArrayLike,
    threads: int,
    progress: Callable[[float], None] | None,
    /,
) -> FloatArray: ...
def select_columns(
    ranks: NDArray[np.int32],
    discrete: list[bool],
    least: int,
    most: int,
    threads: int,
    progress: Callable[[float], None] | None,
    /,
) -> Selection:
    """The last column is the target."""

def neighbour_information(
    points: FloatArray,
    x_columns: int,
    y_columns: int,
    threads: int,
    progress: Callable[[float], None] | None,
    /,
) -> NeighbourEstimate:
    """The columns are those of x, then those given, then those of y."""

def fitted_features(design: Design, threads: int, /) -> FloatArray: ...
def residual_features(design: Design, threads: int, /) -> Residuals: ...
def evidence(
    design: Design,
    sample: ArrayLike,
    modulations: ArrayLike,
    feature_blocks: ArrayLike,
    weights: FloatArray,
    design_effects: FloatArray,
    threads: int,
    progress: Callable[[float], None] | None,
    /,
) -> Evidence:
    """For each of the `weights`, `design_effects` has a factor, a concentration and a doubt."""
