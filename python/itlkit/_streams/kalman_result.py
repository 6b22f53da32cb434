"""What the Kalman filter's calls return."""

import math
from typing import NamedTuple

from .._base.public import public
from .._base.validation import FloatArray


class _Arrays(NamedTuple):
    state: FloatArray
    covariance: FloatArray
    weight: FloatArray


@public("itlkit.filters")
class KalmanResult(_Arrays):
    """What `CorrentropyKalman.run` and `smooth` return. It unpacks as its three arrays.

    For many tracks, each attribute has a leading axis of tracks.

    Attributes
    ----------
    state : array of shape (steps, n_states)
    covariance : array of shape (steps, n_states, n_states)
        The state's.
    weight : array of shape (steps, n_sensors)
        1 for a reading that was used in full, 0 if it was rejected, and NaN if it was missing.
    log_likelihood : float
        The sum of each step's log density, given the steps before it.
    """

    log_likelihood: float | FloatArray = math.nan
