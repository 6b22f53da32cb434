"""Places and labels on axes."""

from typing import Any

import numpy as np
from matplotlib.axis import Axis
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import AutoLocator, FixedLocator, LogLocator, NullLocator

from .._base.cells import from_days
from .._base.columns import Columns

# Each unit's length in days.
_UNITS = {"d": 1.0, "h": 1 / 24, "min": 1 / 1440} | {
    unit: 1 / 86_400 / 1000**power for power, unit in enumerate(("s", "ms", "µs", "ns"))
}
# For a logarithmic axis: 1, 10 and 100 of each unit, up to the next unit.
_ROUND_DURATIONS = [
    count * days
    for days, above in zip(_UNITS.values(), [np.inf, *_UNITS.values()], strict=False)
    for count in (1, 10, 100)
    if count * days < above
]


def label_short_log_axis(axis: Axis) -> None:
    """Matplotlib's own powers of ten overlap on a range of a few decades."""
    axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter("")


def drawn(values: Any, columns: Columns, column: int = 0) -> Any:
    """Turn a date column's days into dates. Matplotlib has no durations, so those stay days."""
    is_date = columns.kind(column) == "dates"
    return from_days(np.asarray(values), "datetime64[us]") if is_date else values


def label_times(axis: Axis, columns: Columns, column: int = 0) -> None:
    """Show dates in their time zone, and durations in a unit that suits the view."""
    if columns.kind(column) == "dates":
        zone = columns.times[column][1] or "UTC"
        zone = f"UTC{zone}" if zone[0] in "+-" else zone  # Arrow's offsets are bare.
        locator = AutoDateLocator(zone)  # type: ignore[no-untyped-call]
        axis.set_major_locator(locator)
        axis.set_major_formatter(ConciseDateFormatter(locator, zone))  # type: ignore[no-untyped-call]
    elif columns.kind(column) == "durations":
        linear = axis.get_scale() == "linear"

        def text(days: float, _: object) -> str:
            unit = _unit_for(np.ptp(axis.get_view_interval()) / 3 if linear else days)
            return f"{days / _UNITS[unit]:.10g} {unit}"

        axis.set_major_locator(_DurationLocator() if linear else FixedLocator(_ROUND_DURATIONS))
        axis.set_major_formatter(text)
        axis.set_minor_locator(NullLocator())


def _unit_for(length: float) -> str:
    return next((unit for unit, days in _UNITS.items() if abs(length) >= days), "ns")


class _DurationLocator(AutoLocator):
    def tick_values(self, vmin: float, vmax: float) -> Any:
        unit = _UNITS[_unit_for((vmax - vmin) / 3)]
        return unit * np.asarray(super().tick_values(vmin / unit, vmax / unit))
