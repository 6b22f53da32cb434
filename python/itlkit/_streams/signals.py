"""Reads what an adaptive filter is given: real or complex, a signal or whole regressors."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._base.containers import as_array
from .._base.validation import FloatArray, as_floats, check_finite

Numbers = NDArray[Any]  # Of float64 or complex128.


def as_numbers(values: ArrayLike, name: str) -> Numbers:
    """Return what `as_floats` does, or complex128 values."""
    if type(values) is np.ndarray and values.dtype == np.float64 and values.flags.aligned:
        return values
    try:
        cells = as_array(values, name)
    except TypeError:  # As it does for a frame's complex column.
        if (cells := np.asarray(values)).dtype.kind != "c":
            raise
    if cells.dtype.kind != "c":
        # Objects are read again, so that an error can name a frame's column.
        return as_floats(values if cells.dtype == object else cells, name)
    with np.errstate(over="ignore"):  # What overflows is reported as infinite later.
        numbers = cells.astype(np.complex128)
    if isinstance(values, np.ma.MaskedArray):
        numbers[np.ma.getmaskarray(values)] = np.nan
    return numbers


def is_complex(numbers: Numbers) -> bool:
    """Say whether the result of `as_numbers` is complex."""
    return numbers.itemsize == 16


def as_pairs(numbers: Numbers) -> FloatArray:
    """Return each number's real and imaginary parts side by side, as the core takes them."""
    return np.ascontiguousarray(numbers, np.complex128).reshape(-1).view(np.float64)


def as_mask(adapt: ArrayLike, count: int) -> NDArray[np.bool_]:
    """Return one flag per sample."""
    flags = as_floats(adapt, "adapt")
    if flags.shape not in ((), (count,)):
        raise ValueError(f"adapt must have shape ({count},), one per sample; got {flags.shape}")
    flags = np.broadcast_to(flags, count)
    mask: NDArray[np.bool_] = flags == 1
    if (unclear := np.flatnonzero(flags != mask)).size:
        row = unclear[0]
        raise ValueError(f"adapt must hold True or False; got {flags[row]} in row {row}")
    return mask


def check_desired(desired: Numbers, adapt: NDArray[np.bool_] | None) -> None:
    """Refuse infinity, and a missing value that the filter would have to learn from."""
    try:
        check_finite(
            desired if adapt is None else np.where(np.isnan(desired) & ~adapt, 0, desired), "d"
        )
    except ValueError as error:
        advice = ". It may be missing only where adapt is False" * ("missing" in str(error))
        raise ValueError(f"{error}{advice}") from None
