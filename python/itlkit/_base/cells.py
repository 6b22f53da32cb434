"""What the readers of containers share: the mark of a missing cell, and the types safe to read."""

import re
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray


def with_nan(cells: NDArray[Any], missing: NDArray[np.bool_]) -> NDArray[Any]:
    """Put NaN in these cells of numbers or strings. Other dtypes are left, to be refused later."""
    if cells.dtype.kind not in "biufOSUT" or not missing.any():
        return cells
    return np.where(missing, np.nan, cells.astype(object) if cells.dtype.kind in "SUT" else cells)


@lru_cache
def is_plain(dtype_class: type) -> bool:
    """Say whether it is machine numbers or flags, which every library converts faithfully.

    NumPy, pandas, Polars and Narwhals name these classes alike. Asking Narwhals about each column
    would take ten times as long as a small call, and 15 ms for a thousand columns.
    """
    return bool(re.match(r"(U?Int|Float)(8|16|32|64)|Bool", dtype_class.__name__))
