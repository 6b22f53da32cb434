"""
Track a path through outliers
=============================

A tenth of a vehicle's position fixes are wild. A Kalman filter follows each of them. The usual
remedy is a gate that drops surprising fixes, but it also drops the good ones after a true jump.
``filters.CorrentropyKalman`` ignores the outliers and follows the jump, with no threshold to set.
"""

# %%
# The simulated path is a figure of eight with one jump. The state is x, its velocity, y and its
# velocity, and the velocities drift.

import matplotlib.pyplot as plt
import numpy as np

import itlkit as itl

rng = np.random.default_rng(0)
angle = np.linspace(0, 2 * np.pi, 400)
path = np.column_stack([60 * np.sin(angle), 30 * np.sin(2 * angle)])
path[270:, 1] += 35
outlier = rng.random((len(path), 1)) < 0.1
measured = path + rng.normal(size=path.shape) * np.where(outlier, 30, 1)

transition = np.kron(np.eye(2), [[1, 1], [0, 1]])
observation = np.kron(np.eye(2), [[1, 0]])
process_noise = 0.005 * np.kron(np.eye(2), [[1 / 3, 1 / 2], [1 / 2, 1]])
model = transition, observation, process_noise, 1.0

# %%
# The peer is the textbook filter with the same model and start. A gate of 13.8 passes 99.9% of the
# good fixes.


def kalman(gate):
    state, covariance = np.zeros(4), 100 * np.eye(4)
    for fix in measured:
        state = transition @ state
        covariance = transition @ covariance @ transition.T + process_noise
        surprise = fix - observation @ state
        precision = np.linalg.inv(observation @ covariance @ observation.T + np.eye(2))
        if surprise @ precision @ surprise < gate:
            gain = covariance @ observation.T @ precision
            state = state + gain @ surprise
            covariance = covariance - gain @ observation @ covariance
        yield state


robust = itl.filters.CorrentropyKalman(*model, state=np.zeros(4), covariance=100.0)
smoothed = robust.smooth(measured)  # This leaves the filter at its start.
tracks = {
    "Kalman": np.array(list(kalman(np.inf))),
    "Kalman with a gate": np.array(list(kalman(13.8))),
    "itlkit": robust.run(measured).state,
    "itlkit, smoothed": smoothed.state,
}

# %%
# The gated filter coasts away at the jump, on the left, and misses the top of that loop. itlkit
# picks the path up again sooner. Its smoother also uses later fixes, so it suits a recorded track.

figure, panels = plt.subplots(2, 2, figsize=(7.5, 5.6), sharex=True, sharey=True, layout="tight")
for axes, name, colour in zip(panels.flat, tracks, ["C1", "C2", "C0", "C0"], strict=True):
    position = tracks[name][:, ::2]
    error = np.linalg.norm(position - path, axis=1).mean()
    print(f"{name}: mean error {error:.2f}")
    axes.plot(*measured.T, ".", color="0.7", markersize=3)
    axes.plot(*position.T, color=colour, linewidth=1.6)
    axes.set(title=f"{name}: mean error {error:.1f}", xlabel="x", ylabel="y")
    axes.set(xlim=(-100, 90), ylim=(-60, 80))
    axes.label_outer()
figure.savefig("tracking.png", dpi=120)
plt.show()
