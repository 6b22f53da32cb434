"""Tracks a path through outliers and one true jump, beside the plain Kalman filter."""

import math

import matplotlib.pyplot as plt
import numpy as np

import itlkit as itl

rng = np.random.default_rng(0)
angle = np.linspace(0, 2 * np.pi, 400)
path = np.column_stack([60 * np.sin(angle), 30 * np.sin(2 * angle)])
path[270:, 1] += 35
outlier = rng.random((len(path), 1)) < 0.1
measured = path + rng.normal(size=path.shape) * np.where(outlier, 30, 1)

# The state is (x, its velocity, y, its velocity), and the velocities drift.
transition = np.kron(np.eye(2), [[1, 1], [0, 1]])
observation = np.kron(np.eye(2), [[1, 0]])
process_noise = 0.005 * np.kron(np.eye(2), [[1 / 3, 1 / 2], [1 / 2, 1]])
model = transition, observation, process_noise, 1.0

results = {
    "Kalman": itl.filters.CorrentropyKalman(*model, bandwidth=math.inf).run(measured),
    "CorrentropyKalman": itl.filters.CorrentropyKalman(*model).run(measured),
    "CorrentropyKalman, smoothed": itl.filters.CorrentropyKalman(*model).smooth(measured),
}

figure, panels = plt.subplots(1, 3, figsize=(13, 4.2), sharex=True, sharey=True, layout="tight")
for axes, (name, result) in zip(panels, results.items(), strict=True):
    position, ignored = result.state[:, ::2], result.weight.min(axis=1) < 0.1
    error = np.median(np.linalg.norm(position - path, axis=1))
    print(f"{name}: median error {error:.2f}")
    axes.plot(*measured[~ignored].T, ".", color="silver", markersize=4, label="measurement")
    axes.plot(*measured[ignored].T, "x", color="tab:red", markersize=4, label="weight under 0.1")
    axes.plot(*position.T, color="tab:blue", linewidth=1.2, label="estimate")
    axes.set(title=f"{name}\nmedian error {error:.2f}", xlim=(-90, 90), ylim=(-60, 90), xlabel="x")
panels[0].set(ylabel="y")
panels[1].legend(loc="upper right")
figure.savefig("tracking.png", dpi=120)
