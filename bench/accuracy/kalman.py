"""CorrentropyKalman's defaults, beside filters that know the outliers or were tuned for them.

python bench/accuracy/kalman.py [process noise, by default 0.01]

A point moves in a plane at a drifting velocity, and each coordinate is measured with unit noise.
"""

import math
import sys

import numpy as np

from itlkit.filters import CorrentropyKalman

STEPS, TRACKS = 1500, 20
MOTION, DRIFT = np.array([[1.0, 1], [0, 1]]), np.array([[1 / 3, 1 / 2], [1 / 2, 1]])
THRESHOLDS = np.array([1, 1.5, 2, 2.5, 3, 3.5, 4, 5, 7])


def paths(rng, drift):
    kicks = rng.normal(size=(STEPS, TRACKS, 2, 2)) @ np.linalg.cholesky(drift * DRIFT).T
    velocity = np.cumsum(kicks[..., 1], axis=0)
    return np.cumsum(kicks[..., 0] + velocity - kicks[..., 1], axis=0)


def ours(z, drift, covariance=1, method=CorrentropyKalman.run, **settings):
    model = [np.kron(np.eye(2), part) for part in (MOTION, [[1, 0]], drift * DRIFT)]
    runs = (
        method(CorrentropyKalman(*model, 1, covariance=covariance, **settings), track).state[:, ::2]
        for track in z.swapaxes(0, 1)
    )
    return np.stack(list(runs), axis=1)


def tuned_peers(z, truth, drift):
    """Return the least error of a chi-square gate, and of an inverse multiquadric weight.

    Each is tried at every threshold, on each coordinate and on both at once; the weight also with
    the innovation in units of the sensor's noise alone.
    """
    shape = (6, len(THRESHOLDS), TRACKS, 2)
    position, velocity, b = np.zeros((3, *shape))
    a, c = np.ones((2, *shape))  # The covariance of each coordinate is [[a, b], [b, c]].
    squares = np.zeros(shape)
    for measured, true in zip(z, truth, strict=True):
        position += velocity
        a, b, c = a + 2 * b + c + drift / 3, b + c + drift / 2, c + drift
        innovation = measured - position
        distance = (innovation / THRESHOLDS[:, None, None]) ** 2
        distance[:4] /= a[:4] + 1
        distance[::2] = distance[::2].sum(axis=-1, keepdims=True)
        weight = np.concatenate([distance[:2] < 1, 1 / (1 + distance[2:])])
        gain = weight / (a * weight + 1)
        position += a * gain * innovation
        velocity += b * gain * innovation
        a, b, c = a - a * a * gain, b - a * b * gain, c - b * b * gain
        squares += (position - true) ** 2
    errors = np.sqrt(squares.mean(axis=(2, 3)) / STEPS)
    return errors[:2].min(), errors[2:].min()


def noises(rng, width):
    """Yield each noise and its outliers. With a `width` of 1, both coordinates are hit at once."""
    normal, shape = rng.normal(size=(STEPS, TRACKS, 2)), (STEPS, TRACKS, width)
    for share, size in ((0.1, 30), (0.2, 10), (0.2, 5)):
        hit = rng.random(shape) < share
        yield f"{share:.0%} of deviation {size}", normal * np.where(hit, size, 1), hit
    for degrees in (2, 3):
        student = normal / np.sqrt(rng.chisquare(degrees, shape) / degrees)
        yield f"Student, {degrees} degrees", student, None
    hit = np.repeat(rng.random((STEPS // 5, TRACKS, width)) < 0.1, 5, axis=0)
    hit[5:] &= ~hit[:-5]
    yield "bursts of 5, deviation 30", normal * np.where(hit, 30, 1), hit
    offsets = np.repeat(20 * rng.normal(size=(STEPS // 5, TRACKS, 2)), 5, axis=0)
    yield "bursts of 5, one offset", normal + hit * offsets, hit


def main(drift):
    rng = np.random.default_rng(0)
    truth = paths(rng, drift)

    def error(z, **settings):
        return math.sqrt(np.mean((ours(z, drift, **settings) - truth) ** 2))

    print(f"{'':38}{'plain':>8}{'knows':>8}{'gate':>8}{'IMQ':>8}{'itlkit':>8}  over knows, tuned")
    cases = [("normal", rng.normal(size=truth.shape), False)]
    for width, label in ((1, "together"), (2, "apart")):
        cases += [(f"{name}, {label}", *rest) for name, *rest in noises(rng, width)]
    for name, noise, hit in cases:
        z = truth + noise
        knows = math.nan if hit is None else error(np.where(hit, np.nan, z), bandwidth=math.inf)
        row = error(z, bandwidth=math.inf), knows, *tuned_peers(z, truth, drift), error(z)
        ratios = f"{row[-1] / knows:8.3f}{row[-1] / min(row[2:4]):8.3f}"
        print(f"{name:38}" + "".join(f"{value:8.3f}" for value in row) + ratios)

    print("\nSteps after a jump until the error stays under 3 for 10 steps: median, worst")
    after = np.maximum(np.arange(STEPS) - 999, 0)[:, None, None]
    for label, shape in (("position", after > 0), ("velocity", after)):
        for share in (0, 0.1):
            cells = []
            for size in (3, 5, 8, 15, 60, 1e3, 1e6, 1e12):
                moved = truth + size * shape * [1, 0]
                noise = rng.normal(size=truth.shape) * np.where(
                    rng.random(truth.shape) < share, 30, 1
                )
                near = (np.abs(ours(moved + noise, drift) - moved) < 3).all(axis=2)[1000:]
                held = np.lib.stride_tricks.sliding_window_view(near, 10, axis=0).all(axis=2)
                steps = np.argmax(np.r_[held, np.ones((1, TRACKS), bool)], axis=0)
                cells.append(f"{size:g}: {np.median(steps):.0f}, {steps.max()}")
            print(f"{label}, {share:.0%} outliers | " + " | ".join(cells))

    print("\nThe first 40 steps from the default start, among 10% outliers: all, median track")
    starts = np.concatenate([paths(rng, drift)[:40] for _ in range(25)], axis=1)
    z = starts + rng.normal(size=starts.shape) * np.where(rng.random(starts.shape) < 0.1, 30, 1)
    for label, settings in (
        ("plain", {"bandwidth": math.inf}),
        ("itlkit", {}),
        ("itlkit, smoothed", {"method": CorrentropyKalman.smooth}),
    ):
        found = ours(z, drift, covariance=None, **settings)
        squares = np.mean((found - starts) ** 2, axis=(0, 2))
        print(f"{label}: {np.mean(squares) ** 0.5:.2f}, {np.median(squares) ** 0.5:.2f}")

    print("\nSteps with an error over 4 after an outlier that ends a gap: mean, worst")
    for gap in (10, 20, 40, 100):
        counts = []
        for size in (8, 15, 30, 60, 150):
            z = truth[:300] + rng.normal(size=truth[:300].shape)
            z[100 : 100 + gap] = np.nan
            z[100 + gap, :, 0] += size
            far = np.abs(ours(z, drift) - truth[:300]).max(axis=2) > 4
            counts.append(far[101 + gap :].sum(axis=0))
        print(f"gap of {gap}: {np.mean(counts):.1f}, {np.max(counts)}")


if __name__ == "__main__":
    main(float(sys.argv[1]) if sys.argv[1:] else 0.01)
