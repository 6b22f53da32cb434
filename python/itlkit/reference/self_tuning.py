"""The step of a filter that tunes itself, for a signal at a moderate level with no silence."""

import math
from collections import deque

import numpy as np

from .._base.validation import FloatArray

# A criterion's gradient as a vector and a weight, the energy of the input in it, and the weighted
# sum of the squared errors that it would reduce (0 for one sample).
Pull = tuple[FloatArray, float, float, float]


class Diagonal:
    """The weights' covariance: one variance each, less most of that along the input's offset."""

    def __init__(self, n_taps: int) -> None:
        self.n_taps = n_taps
        self.restart()

    def restart(self) -> None:
        self.variances, self.boosts = np.ones(self.n_taps), np.zeros(self.n_taps)
        self.means, self.spreads = np.zeros((2, self.n_taps))
        self.offset: FloatArray | None = None
        self.seen, self.due, self.kept = 0, 16, 1.0
        self.delay_line, self.reviewed, self.began_on_offset = True, False, False

    def _matrix_keeping(self, kept: float) -> FloatArray:
        if self.offset is None:
            return np.diag(self.variances)
        reach = self.variances * self.offset
        matrix = np.diag(self.variances) - (1 - kept) * np.outer(reach, reach) / (
            reach @ self.offset
        )
        return np.asarray(matrix)

    @property
    def matrix(self) -> FloatArray:
        return self._matrix_keeping(self.kept)

    def energy(self, x: FloatArray) -> float:
        return float(x @ x if self.offset is None else x @ self.matrix @ x)

    def prior(self, error: float, mean_energy: float) -> float:
        return 0.1 * error**2 / mean_energy

    def meet(self, x: FloatArray, shifted: bool) -> bool:
        """Survey the input, and say whether that has changed the matrix abruptly."""
        self.delay_line &= shifted or not 0 < self.seen < 16
        self.seen = min(self.seen + 1, max(64, self.n_taps))
        change = x - self.means
        self.means += change / self.seen
        self.spreads += ((1 - 1 / self.seen) * change**2 - self.spreads) / self.seen
        self.due -= 1
        changed = self.began_on_offset = False
        if self.due == 0:
            self.due = max(16, self.n_taps // 4 * self.delay_line)
            changed = (not self.delay_line or self.seen >= self.n_taps) and self._review()
        if self.offset is not None:
            rest = x @ self._matrix_keeping(0) @ x
            matching = rest / (self.n_taps - 1) / (x @ (self.variances * x) - rest)
            paced = matching if changed else np.clip(matching, self.kept / 1.1, self.kept * 1.1)
            self.kept = float(np.clip(paced, 1e-14, 1))
        return changed

    def _review(self) -> bool:
        columns = np.arange(self.n_taps) * (not self.delay_line)
        means, spreads, boosted = self.means[columns], self.spreads[columns], False
        for j in np.argsort(spreads == 0, kind="stable"):
            if self.boosts[j] or not spreads.any() or not (spreads[j] or means[j]):
                continue
            offsets = (self.boosts * means**2)[spreads > 0].sum()
            needed = spreads.max() if spreads[j] else max(spreads.max(), offsets)
            ratio = needed / (spreads[j] or means[j] ** 2)
            self.boosts[j] = ratio if ratio > 10 else 1
            self.variances[j] *= self.boosts[j]
            boosted |= ratio > 10
        level, spread = np.maximum(self.boosts, 1) @ np.c_[means**2, spreads]
        had = self.offset is not None
        has = self.n_taps > 1 and level > (0.125 if had else 0.5) * spread
        self.offset = means if has else None
        self.began_on_offset, self.reviewed = (
            has and not self.reviewed and level > 10 * spread,
            True,
        )
        return bool(boosted or had != has)

    def narrow(self, x: FloatArray, gain: float) -> None:
        self.variances = self.variances - gain / 3 * (self.matrix @ x) ** 2

    def rescale(self, factor: float) -> None:
        self.variances = self.variances * factor


class Full:
    """The whole covariance, for a delay line."""

    def __init__(self, n_taps: int) -> None:
        self.matrix, self.peaks, self.age = np.eye(n_taps), np.zeros(n_taps), 0

    def restart(self) -> None:
        self.age = 0

    def prior(self, error: float, mean_energy: float) -> float:
        return error**2

    def energy(self, x: FloatArray) -> float:
        return float(x @ x)

    def meet(self, x: FloatArray, shifted: bool) -> bool:
        """Start afresh if the sample dwarfs the information, and say so."""
        n = len(x)
        self.peaks = np.maximum(x**2, (1 - 1 / (100 + 10 * n)) * self.peaks)
        prior = n / 2 if n > 1 else 1e-3
        restarts = self.age == 0 or x @ self.matrix @ x * (prior if self.age < n else 1e-3) >= 4 * n
        if restarts:
            self.matrix, self.age = np.eye(n) / (prior * self.peaks.max()), 0
        self.age += 1
        return bool(restarts)

    def narrow(self, x: FloatArray, gain: float) -> None:
        reach = self.matrix @ x
        self.matrix = self.matrix - gain * np.outer(reach, reach)

    def rescale(self, factor: float) -> None:
        self.matrix = self.matrix * factor


def _deviation(sizes: deque[float], size: float, robust: bool = True) -> float:
    """Add an error's size. Return the deviation of the 16 before it, or at first of all."""
    full = len(sizes) == 16
    window = list(sizes) if full else [*sizes, size]
    sizes.append(size)
    if not robust:
        return max(math.sqrt(np.mean(np.square(window))), size / 4)
    return 1.48 * sorted(window)[8 if full else (len(window) - 1) // 2]


def _trust(sizes: deque[float]) -> float:
    return min(len(sizes) / 8, 1) ** 2


def _correlation(series: FloatArray, lag: int) -> float:
    changes = series - np.r_[[series[0]] * lag, series[:-lag]]
    return float(max((series @ series - changes @ changes / 2) / max(series @ series, 1e-306), -1))


def _correlation_time(own: FloatArray, gap: FloatArray) -> float:
    largest = max(_correlation(own, lag) * _correlation(gap, lag) for lag in (1, 2))
    correlation = min(max(largest, 0), 0.9999)
    return (1 + correlation) / (1 - correlation)


def _predictability(series: FloatArray) -> float:
    first, second = _correlation(series, 1), _correlation(series, 2)
    left = max(1 - first**2, 1e-9)
    return 1 - left * (1 - min(((second - first**2) / left) ** 2, 1))


class SelfTuning:
    """A Kalman filter of the weights, with covariance `level` × matrix, and the scout beside it."""

    def __init__(self, n_taps: int, covariance: Diagonal | Full, robust: bool) -> None:
        self.n_taps, self.covariance, self.robust = n_taps, covariance, robust
        self.level = self.prior = self.noise = 1.0
        self.usual_noise = self.tonality = self.largest_noise = self.mean_energy = 0.0
        self.input_level = self.credit = 0.0
        self.scout_sizes: deque[float] = deque(maxlen=16)
        self.previous: tuple[FloatArray, float] | None = None
        self.damping, self.whitening = 0.5, 0.0
        self.seen = self.mean_variance = self.usual_error = 0.0
        self.last_x: FloatArray = np.zeros(n_taps)
        self._restart(np.zeros(n_taps))

    def _restart(self, weights: FloatArray) -> None:
        self.scout = self.rival = weights
        self.sizes: deque[float] = deque(maxlen=16)
        self.trial: list[list[float]] = []
        self.first_trial, self.evidence, self.age = True, 0.0, 0

    def follow_noise(self, error: float, x: FloatArray, adapt: bool) -> float:
        """Return the deviation of an ordinary error, lowered while few have been seen."""
        latest = _deviation(self.sizes, abs(error), self.robust)
        self.usual_noise += (latest - self.usual_noise) / 128
        self.noise = min(max(self.usual_noise, latest), latest * (1.5 + 8 * self.tonality))
        exact = adapt and isinstance(self.covariance, Full) and self.age >= max(32, self.n_taps)
        explained = math.sqrt(self.level * (x @ self.covariance.matrix @ x)) if exact else 0
        return max(self.noise * _trust(self.sizes), explained)

    def learn(
        self,
        weights: FloatArray,
        x: FloatArray,
        d: float,
        pull: Pull | None,
    ) -> FloatArray:
        """Return the new weights. Without a `pull`, the sample is skipped."""
        shifted, self.last_x = np.array_equal(x[1:], self.last_x[:-1]), x
        if pull is None:
            self.previous = None
            return weights
        if self.age < max(32, self.n_taps):
            self._set_prior(self.covariance.energy(x))
        if restarted := self.covariance.meet(x, shifted):
            self.trial = [[*row[:3], 0.0] for row in self.trial]
        if isinstance(self.covariance, Diagonal) and self.covariance.began_on_offset:
            self.seen = self.whitening = 0
            self._restart(self.scout)
            return self.scout
        matrix = self.covariance.matrix
        variance = float(x @ matrix @ x)
        scout = self._scout_after(x, d, restarted)
        error, rival_error = d - weights @ x, d - self.rival @ x
        share = 1 / (1 + (min(abs(error), abs(rival_error)) / self.noise) ** 4 / 200)
        self.trial.append([share * error, share * rival_error, share * d, variance])
        own, rival, plain, _ = np.transpose(self.trial)

        size = np.abs(x).max()
        if (
            self.credit <= 12.5
            and size > 3 * self.input_level
            and 4 * rival @ rival >= plain @ plain
        ):
            ratio, self.input_level = self.input_level / size, size
            if self.age > 1:
                self.previous = None
                self.covariance.restart()
                self._restart(weights * ratio**2)
                return self.scout

        vector, weight, energy, misfit = pull
        together = float(vector @ matrix @ vector) / misfit if misfit else 0
        variance = max(variance * max(energy / float(x @ x), 1), together)
        gain = 1 / (variance + self.noise**2 / self.level)
        weights, self.scout = weights + gain * weight * matrix @ vector, scout
        self.covariance.narrow(x, gain * weight)
        if isinstance(self.covariance, Full) and self.noise**2 < self.level:
            self._rescale(self.level / self.noise**2)
        count = len(self.trial)
        if count % max(16, self.n_taps // 4):
            return weights
        over = self.first_trial or count >= min(1024, 2 * _correlation_time(own, own - rival))
        return self._judge(weights) if over else weights

    def _set_prior(self, energy: float) -> None:
        self.age += 1
        self.largest_noise = max(self.largest_noise * (self.age > 4), self.noise)
        self.mean_energy += (energy - self.mean_energy) / self.age
        prior = self.covariance.prior(self.largest_noise, self.mean_energy)
        self.level = prior * (self.level / self.prior if self.age > 1 else 1)
        self.prior = prior

    def _rescale(self, factor: float) -> None:
        self.covariance.rescale(factor)
        self.level /= factor
        self.trial = [[*row[:3], row[3] * factor] for row in self.trial]

    def _scout_after(self, x: FloatArray, d: float, restarted: bool) -> FloatArray:
        earlier, self.previous = self.previous, (x, d)
        if earlier:
            x, d = x - self.whitening * earlier[0], d - self.whitening * earlier[1]
        reach, error = self.covariance.matrix @ x, float(d - self.scout @ x)
        self.seen = 1 if restarted else min(self.seen + 1, max(64, self.n_taps))
        self.mean_variance += (float(x @ reach) - self.mean_variance) / self.seen
        limit = 2 * _deviation(self.scout_sizes, abs(error)) * _trust(self.scout_sizes)
        step = min(max(error, -limit), limit) / float(x @ reach + self.damping * self.mean_variance)
        return self.scout + step * reach

    def _judge(self, weights: FloatArray) -> FloatArray:
        own, rival, plain, variances = np.transpose(self.trial)
        count, gap = len(own), own - rival
        self.trial, self.first_trial = [], False
        error, rival_error, distance, size = (
            math.sqrt(np.mean(s**2)) for s in (own, rival, gap, plain)
        )
        worth = max(2, count / _correlation_time(own, gap) ** 2)  # In independent samples.
        self.tonality = _predictability(own) ** 4
        flattery = 0.35 * self.tonality * min(self.n_taps / count, 1)
        evidence = min(worth * (math.log(error / rival_error) - flattery), 6)
        expected = math.sqrt(self.level * variances.mean())
        ratio = distance / (expected + math.sqrt(max(error**2 - 2 * size**2, 0)))
        surprise = math.log(min(max(ratio**2, 1), 1e6))
        self.evidence = max(0, self.evidence + evidence - 0.07 * _predictability(own) * surprise)
        if self.credit <= 12.5:
            proof = worth * math.log(size / (error if expected < 0.2 * error else rival_error))
            self.credit = max(0, self.credit + proof)

        slower = 1 + 0.1 * max(16, self.n_taps // 4) / max(16, self.n_taps)
        self.damping = min(max(self.damping * slower ** (1 if evidence < 0 else -1), 0.5), 64)
        self.damping = 0.5 if error > 1.4 * self.usual_error else self.damping
        self.usual_error += (error - self.usual_error) / 8
        if isinstance(self.covariance, Diagonal):
            self.whitening = max(min(_correlation(rival, 1), _correlation(gap, 1), 0.9), 0)

        if self.evidence > 8 + surprise:
            weights, self.evidence = self.scout, 6
            self.level = max(self.level, min(distance, rival_error) ** 2 / variances.mean())
        if self.evidence == 0 and rival_error > 2.8 * error:
            self.scout = weights
        self.rival = self.scout
        if isinstance(self.covariance, Diagonal):
            self._rescale(
                1 / (self.covariance.variances / np.maximum(self.covariance.boosts, 1)).max()
            )
        return weights
