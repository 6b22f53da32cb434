"""Brings a filter of version 2 up to date. Each had one real channel, and a fixed step."""

import numpy as np

from .._base.saving import Fields
from .stream import CORE


def add_channels_and_probation(fields: Fields) -> Fields:
    """Migrate a filter to version 3, in which its watch has become two parts."""
    fields = dict(fields)
    peak, seen, mean_energy, hit_rate, overshot = (
        fields.pop(f"{CORE}watch.{name}")
        for name in ("peak", "seen", "mean_energy", "hit_rate", "overshot")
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
