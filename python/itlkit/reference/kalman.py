"""The correntropy Kalman filter, for a constant linear model."""

import copy
from typing import Any

import numpy as np

from .._base.validation import FloatArray
from .._streams.kalman import KalmanResult

_VARIANCES = 4.0 ** np.arange(8)
_PRIOR = np.array([0.9, 0.06, 0.024, 0.0096, 0.00384, 0.00154, 0.00061, 0.00041])


class _KernelMixture:
    """Each sensor's shares of eight widths, and how often a width lasts or is common to all."""

    def __init__(self, sensors: int) -> None:
        self.shares, self.last = np.tile(_PRIOR, (2, sensors, 1))
        self.seen, self.stayed, self.outliers = np.zeros((3, sensors))
        self.shared = self.events = 0.0

    def weigh(self, at: Any, squared: FloatArray, variance: FloatArray) -> tuple[Any, Any]:
        """Return the mean and the variance of each innovation's precision, in the noise's units."""
        staying = np.minimum((self.stayed + 0.05) / (self.outliers + 2), 0.95)[at]
        lasting = staying[:, None] * self.last[at]
        prior = (1 - staying[:, None]) * self.shares[at] + lasting
        totals = variance[:, None] + _VARIANCES
        totals[:, -1] = np.maximum(totals[:, -1], squared)
        likelihood = np.exp(-squared[:, None] / (2 * totals)) / np.sqrt(totals)
        ratio = likelihood / (prior * likelihood).sum(axis=1, keepdims=True)
        sharing = min((self.shared + 1) / (self.events + 2), 0.99)
        joint = sharing * prior.mean(axis=0) * ratio.prod(axis=0)
        mass = joint.sum() + 1 - sharing
        posterior = (joint + (1 - sharing) * prior * ratio) / mass

        was_outlier = 1 - self.last[at, 0]
        stayed = (posterior * lasting / prior).sum(axis=1)
        self.stayed[at] = 0.998 * self.stayed[at] + was_outlier * stayed
        self.outliers[at] = 0.998 * self.outliers[at] + was_outlier
        self.seen[at] = np.minimum(self.seen[at] + 1, 500)
        target = 0.96 * posterior + 0.04 * _PRIOR
        self.shares[at] += (target - self.shares[at]) / (self.seen[at, None] + 20)
        self.last[at] = posterior
        if len(squared) > 1:
            event = 1 - posterior[:, 0].min()
            self.shared = 0.998 * self.shared + event * joint.sum() / mass
            self.events = 0.998 * self.events + event
        gain = (posterior / totals).sum(axis=1)
        return gain, (posterior * (1 / totals - gain[:, None]) ** 2).sum(axis=1)


class CorrentropyKalman:
    """Weighs each sensor, then takes them in one by one.

    It runs no second filter after a jump or a gap, and its sensors do not judge each other. It
    does not look for frozen sensors, or move its start to far readings.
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
        bandwidth: Any = "auto",
    ) -> None:
        self.model = transition, observation, process_noise, observation_noise
        self.state, self.covariance, self.bandwidth = state, covariance, bandwidth
        self.weight: FloatArray = np.zeros(len(observation))
        self._kernels = _KernelMixture(len(observation))

    def _weigh(self, at: Any, squared: Any, variance: Any) -> tuple[Any, Any, Any]:
        """Return the weights, the factors of the noise, and the precision to hold back."""
        gain, spread = self._kernels.weigh(at, squared, variance)
        if self.bandwidth == "auto":
            return gain * (variance + 1), 1 / gain - variance, spread * squared
        weight = np.exp(-squared / (variance + 1) / (2 * self.bandwidth**2))
        return weight, 1 / np.maximum(weight, 1e-200), 0 * weight

    def update(self, z: FloatArray) -> FloatArray:
        F, H, Q, R = self.model
        x, P = F @ self.state, F @ self.covariance @ F.T + Q
        at, self.weight = ~np.isnan(z), np.zeros(len(z))
        if at.any():
            H, R, z = H[at], R[at][:, at], z[at]
            noise = np.diag(R)
            squared, variance = (z - H @ x) ** 2 / noise, np.diag(H @ P @ H.T) / noise
            vague = (self._kernels.seen[at] < len(x)) & (variance > 1e6) & (squared < 1e32)
            variance = np.where(vague, np.maximum(variance, squared), variance)
            self.weight[at], inflation, doubt = self._weigh(at, squared, variance)
            factor = np.linalg.cholesky(R + np.diag(noise * (inflation - 1)))
            unmix = np.linalg.inv(factor / np.diag(factor))
            sensors = zip(unmix @ H, unmix @ z, np.diag(factor) ** 2, doubt / noise, strict=True)
            for row, value, own_noise, held_back in sensors:
                reach = P @ row
                gain = 1 / (row @ reach + own_noise)
                x = x + gain * reach * (value - row @ x)
                P = P - (gain - held_back) * np.outer(reach, reach)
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
