"""Words the reasons why no width fits the data."""

from .._base.columns import Columns
from .._native import bandwidth

_CURE = "so the likelihood grows without bound as the width goes to 0; use robust=True"
_DEGENERATE = {
    "constant": (
        "X has no spread: {column} is constant, so no width can be chosen for it. "
        "Leave it out, or give a bandwidth"
    ),
    "range": (
        "{column} is out of range for float64: its spread must lie between 1e-290 and "
        "1e300. Rescale it, or replace any codes for missing values by NaN"
    ),
    "singular": (
        "the data are singular, so no full width fits them: {column} is a linear function of "
        "the columns before it; use shape='diagonal' or 'scalar'"
    ),
    "twin rows": "every row of X has a twin (the width of {column} collapses), " + _CURE,
    "twin values": "every value of {column} has a twin, " + _CURE,
    "layers": (
        "every row has a twin in a linear combination of {column} and the columns before it, "
        + _CURE
    ),
}


def degenerate_error(found: bandwidth.Degenerate, columns: Columns) -> ValueError:
    """Return the error for users."""
    label = columns.label(found.column) if found.column >= 0 else "every column"
    return ValueError(_DEGENERATE[found.cause].format(column=label))
