"""What a cell is: missing, a number, text, a date or a duration. Times are counted in days."""

import datetime as dt
import math
import numbers
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.float64]

_KINDS = {
    "text": (str, bytes),
    "date": (dt.date, np.datetime64),
    "duration": (dt.timedelta, np.timedelta64),  # NumPy counts its own among the integers.
    "other": (complex, np.complexfloating),
    "number": (numbers.Number, np.bool_),
}
_TICKS_PER_DAY = {"D": 1} | {
    unit: 86_400 * 1000**power for power, unit in enumerate(("s", "ms", "us", "ns"))
}


@lru_cache
def kind_of(holder: type) -> str:
    """Say what the objects of a type are: "missing", or one of `_KINDS`."""
    if holder.__name__ in ("NoneType", "NAType", "NaTType", "MaskedConstant"):
        return "missing"
    return next((kind for kind, bases in _KINDS.items() if issubclass(holder, bases)), "other")


def is_missing(cell: Any) -> bool:
    """Say whether an object is any library's mark of a missing cell."""
    holder: type = type(cell)
    kind = kind_of(holder)
    return kind == "missing" or (kind != "other" and bool(cell != cell))


def as_float(cell: Any) -> float | None:
    """Return NaN for a missing cell, and None for what is not a real number."""
    if type(cell) is float:
        return cell
    holder: type = type(cell)
    if kind_of(holder) != "number":
        return math.nan if is_missing(cell) else None
    try:
        return float(cell)
    except OverflowError:
        return math.inf


def as_objects(cells: NDArray[Any]) -> NDArray[Any]:
    """Like `astype(object)` for a column, but that turns nanoseconds into plain integers."""
    return np.fromiter(cells, object) if cells.dtype.kind in "mM" else cells.astype(object)


def with_gaps(cells: NDArray[Any], missing: NDArray[np.bool_]) -> NDArray[Any]:
    """Put NaN or NaT in these cells. Dtypes that have neither are left, to be refused later."""
    kind = cells.dtype.kind
    if kind == "V" or not missing.any():
        return cells
    gap = np.array("NaT", cells.dtype) if kind in "mM" else np.nan
    return np.where(missing, gap, cells.astype(object) if kind in "SUT" else cells)


def as_times(cells: list[Any], kind: str) -> tuple[NDArray[Any], str | None]:
    """Return dates or durations in NumPy's type, and "UTC" if they had time zones."""
    if kind == "duration":
        # pandas' `asm8` keeps the nanoseconds.
        return np.array([np.timedelta64(getattr(cell, "asm8", cell)) for cell in cells]), None
    zones = [getattr(cell, "tzinfo", None) for cell in cells]
    dates = [
        np.datetime64(cell.astimezone(dt.timezone.utc).replace(tzinfo=None) if zone else cell)
        for cell, zone in zip(cells, zones, strict=True)
    ]
    return np.array(dates), "UTC" if any(zones) else None


def in_common_unit(times: NDArray[Any]) -> NDArray[Any]:
    """Return dates or durations in days, seconds, or thousandths of those down to nanoseconds."""
    unit, _ = np.datetime_data(times.dtype)
    if unit not in _TICKS_PER_DAY:
        unit = "ns" if unit in ("ps", "fs", "as") else "s" if unit in ("h", "m") else "D"
    return times.astype(f"{times.dtype.kind}8[{unit}]", copy=False)


def to_days(times: NDArray[Any]) -> FloatArray:
    """Return durations in days, or dates in days since 1970, the same from any unit."""
    times = in_common_unit(times)
    ticks, per_day = times.view(np.int64), _TICKS_PER_DAY[np.datetime_data(times.dtype)[0]]
    rest = np.fmod(ticks, per_day)
    return np.where(np.isnat(times), np.nan, (ticks - rest) // per_day + rest / per_day)


def from_days(days: FloatArray, dtype: str) -> NDArray[Any]:
    """Undo `to_days`, with NaT for what the dtype cannot hold. Float64 keeps dates to 1 µs."""
    per_day = _TICKS_PER_DAY[np.datetime_data(dtype)[0]]
    grain = 1000 if dtype == "datetime64[ns]" else 1
    held = np.abs(days) < 2**63 // per_day * (1 - 1e-9)
    rest, whole = np.modf(np.where(held, days, 0))
    ticks = np.rint(rest * (per_day // grain)).astype(np.int64) * grain
    return with_gaps(np.array(whole.astype(np.int64) * per_day + ticks).view(dtype), ~held)


def in_days(value: Any) -> Any:
    """Turn each date or duration of a setting into days, and leave the rest as it is."""
    holder: type = type(value)
    if (kind := kind_of(holder)) in ("date", "duration"):
        return float(to_days(as_times([value], kind)[0])[0])
    if isinstance(value, list | tuple):
        return list(map(in_days, value))
    if kind == "other" and hasattr(value, "__array__"):
        cells = np.asarray(value)
        return in_days(list(cells) if cells.ndim else cells[()])
    return value
