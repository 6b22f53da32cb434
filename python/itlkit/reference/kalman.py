"""The correntropy Kalman filter, for a constant linear model."""

import copy
import math

import numpy as np

from .._base.validation import FloatArray
from .._streams.kalman_result import KalmanResult


class CorrentropyKalman:
    """The Kalman filter, with each sensor's noise variance divided by exp(−ν² / 2σ²).

    ν is the innovation in standard deviations. The bandwidth σ is fixed, and by default infinite,
    which is the plain filter. `smooth` is Rauch, Tung and Striebel's.
    """

    def __init__(
        self,
        transition: FloatArray,
        observation: FloatArray,
        process_noise: FloatArray,
        observation_noise: FloatArray,
        *,
        state: FloatArray,
        covariance: FloatArray,
        bandwidth: float = math.inf,
    ) -> None:
        self.model = transition, observation, process_noise, observation_noise
        self.state, self.covariance, self.bandwidth = state, covariance, float(bandwidth)
        self.weight: FloatArray = np.zeros(len(observation))

    def update(self, z: FloatArray) -> FloatArray:
        F, H, Q, R = self.model
        x, P = F @ self.state, F @ self.covariance @ F.T + Q
        at, self.weight = ~np.isnan(z), np.full(len(z), np.nan)
        if at.any():
            H, R, innovation = H[at], R[at][:, at], z[at] - H[at] @ x
            variance = H @ P @ H.T + R
            self.weight[at] = np.exp(-(innovation**2) / np.diag(variance) / (2 * self.bandwidth**2))
            added = np.diag(R) * (1 / np.maximum(self.weight[at], 1e-200) - 1)
            gain = np.linalg.solve(variance + np.diag(added), H @ P).T
            x, P = x + gain @ innovation, P - gain @ H @ P
        self.state, self.covariance = x, (P + P.T) / 2
        return self.state

    def run(self, z: FloatArray) -> KalmanResult:
        steps = [(self.update(row), self.covariance, self.weight) for row in z]
        return KalmanResult(*map(np.array, zip(*steps, strict=True)))

    def smooth(self, z: FloatArray) -> KalmanResult:
        F, _, Q, _ = self.model
        x, P, weight = copy.deepcopy(self).run(z)
        for step in reversed(range(len(z) - 1)):
            predicted = F @ P[step] @ F.T + Q
            gain = np.linalg.solve(predicted, F @ P[step]).T
            x[step] += gain @ (x[step + 1] - F @ x[step])
            P[step] += gain @ (P[step + 1] - predicted) @ gain.T
        return KalmanResult(x, P, weight)
