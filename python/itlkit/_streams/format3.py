"""Brings a filter of version 3, and a Kalman filter of version 1, up to date."""

import numpy as np

from .._base.saving import Fields
from .stream import CORE


def add_survey(fields: Fields) -> Fields:
    """Migrate a filter to version 4, in which a diagonal covariance surveys its input."""
    variances = fields.get(f"{CORE}covariance.variances")
    if variances is None:
        return fields
    # A first review boosts faint columns and may start afresh, which would unsettle learnt weights.
    begun = float(fields[f"{CORE}age"][0] > 0)
    columns = {"means": 0, "spreads": 0, "boosts": begun, "offset": 0}
    counts = {"seen": 0, "due": 16, "reviewed": begun, "delay_line": 1, "has_offset": 0}
    state = {name: np.full(len(variances), value, float) for name, value in columns.items()}
    state |= {name: np.array([count], float) for name, count in counts.items()}
    added = {f"{CORE}covariance.survey.{name}": values for name, values in state.items()}
    return added | {f"{CORE}covariance.kept": np.ones(1)} | fields


def add_repeats_and_retrial(fields: Fields) -> Fields:
    """Migrate a Kalman filter to version 2: no sensor has repeated, and no gap has just ended."""
    state = {"retrial": 0.0}
    for track in ("track", "challenger"):
        for sensor in range(fields["_sizes"][1]):
            for name, value in (("last", np.inf), ("finest", np.inf), ("chance", 1.0)):
                state[f"{track}.{sensor}.repeats.{name}"] = value
    return {CORE + name: np.array([value]) for name, value in state.items()} | fields
