"""Names the numbers of a tracker or filter saved by 0.1.0, which were one flat list.

These layouts are those of that release, and so never change with the core.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._base.saving import Fields
from .stream import CORE

Layout = Iterator[tuple[str, int]]  # Each field's name and size, in order.

_WATCH = ("peak", "seen", "mean_energy", "hit_rate", "overshot")


def _within(part: str, layout: Layout) -> Layout:
    return ((f"{part}.{name}", size) for name, size in layout)


def _numbers(*names: str) -> Layout:
    return ((name, 1) for name in names)


def _ring(part: str, size: int) -> Layout:
    yield from _within(part, iter([("values", size), ("next", 1), ("count", 1)]))


def _padded(size: int) -> int:
    return -(-size // 8) * 8


def _tracker(settings: dict[str, Any]) -> Layout:
    window = settings["window"]
    yield "width", 1
    yield from _ring("earlier", window - 1)
    if settings.get("robust"):
        yield "level", 1
        for mean in ("crowding", "sizes", "terms"):
            yield f"{mean}.slots", window
            yield from _within(mean, _numbers("lap_sum", "next", "count"))
    elif "robust" in settings:
        yield from _ring("terms", window)


def _loss_width() -> Layout:
    yield from _ring("errors", 100)
    yield from _ring("latest", 16)
    yield from _numbers("output_size", "floor", "lagging", "impulse_rate", "last_outlier")


def _criterion(settings: dict[str, Any]) -> Layout:
    taps, bandwidth = settings["n_taps"], settings["bandwidth"]
    yield "width", 1
    if bandwidth == "auto":
        yield from _within("loss_width", _loss_width())
        yield from (("neglect.pulls", taps), ("neglect.last_size", 1))
    elif not isinstance(bandwidth, float):
        yield from _within("tracker", _tracker(bandwidth._settings))
    if "window" in settings:
        size = settings["window"] - 1
        yield from (("regressors", size * _padded(taps)), ("desired", size), ("energies", size))
        yield from _numbers("next", "count")


def _rule(settings: dict[str, Any]) -> Layout:
    if "forgetting" not in settings:
        yield from _numbers("seen", "mean_energy", "output_power", "error_power")
        return
    taps, padded = settings["n_taps"], _padded(settings["n_taps"])
    yield from (("newest_input", 1), ("factor", padded * taps - padded * (padded - 8) // 2))
    yield from (("information", taps), ("peak_power", taps))


def _filter(settings: dict[str, Any]) -> Layout:
    yield from ((name, settings["n_taps"]) for name in ("weights", "direction", "history"))
    yield "amount", 1
    yield from _within("watch", _numbers(*_WATCH))
    yield from _within("rule", _rule(settings))
    if "bandwidth" in settings:
        yield from _within("criterion", _criterion(settings))


def _named(fields: Fields, layout: Layout) -> Fields:
    names, sizes = zip(*layout, strict=True)
    # The last field takes what is left, so the core refuses a list of the wrong length.
    parts = np.split(fields.pop("_core"), np.cumsum(sizes)[:-1])
    return fields | {CORE + name: part for name, part in zip(names, parts, strict=True)}


def name_tracker_fields(fields: Fields) -> Fields:
    """Migrate a tracker to version 2."""
    return _named(fields, _tracker(fields["_settings"]))


def name_filter_fields(fields: Fields) -> Fields:
    """Migrate a filter to version 4. It had one real channel and a fixed step."""
    fields = _named(fields, _filter(fields["_settings"]))
    peak, seen, mean_energy, hit_rate, overshot = (
        fields.pop(f"{CORE}watch.{name}") for name in _WATCH
    )
    state = {
        "divergence.peak": peak,
        "divergence.overshot": overshot,
        "probation.peak": peak,
        "probation.seen": seen,
        "probation.mean_energy": mean_energy,
        "probation.credit": np.zeros(1),
        "probation.passed": 1.0 * (hit_rate > 0.6),
    }
    fields["_settings"] = fields["_settings"] | {"n_channels": 1}
    return fields | {CORE + name: values for name, values in state.items()}
