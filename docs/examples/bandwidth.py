"""Chooses the kernel width for a column of real data, and plots the estimate and the criterion."""

import matplotlib.pyplot as plt
from sklearn.datasets import load_iris

import itlkit as itl

# Petal lengths have two modes and were measured to the nearest millimetre.
petal_length = load_iris().data[:, 2]

fit = itl.select_bandwidth(petal_length)
print(f"bandwidth: {fit.bandwidth:.4f} cm")
print(fit)

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.4), layout="constrained")
itl.plot.density(itl.KernelDensity(fit.bandwidth).fit(petal_length), ax=left)
left.set_xlabel("petal length (cm)")
itl.plot.criterion(petal_length, ax=right)
figure.savefig("bandwidth.png", dpi=110)
print("Saved bandwidth.png")
