"""
Choose a bandwidth
==================

A kernel density estimate puts a small Gaussian bump on every value. How wide should the bumps be?
``select_bandwidth`` finds the width under which each value is best predicted by the others.
"""

# %%
# The petal lengths of 150 irises (Fisher, 1936) fall into two groups, and were
# measured to the nearest millimetre.

import matplotlib.pyplot as plt
import numpy as np
from scipy.stats import gaussian_kde
from sklearn.datasets import load_iris

import itlkit as itl

petal_length = load_iris().data[:, 2]

fit = itl.select_bandwidth(petal_length)
print(f"bandwidth: {fit.bandwidth:.4f} cm")
print(fit)

# %%
# SciPy's rule of thumb assumes one bell curve, so it flattens the narrow group and fills the gap
# beside it. The right panel shows the criterion that itlkit maximised. The shaded widths are ruled
# out, because they would draw a spike at every millimetre.

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 4), layout="constrained")
itl.plot.density(itl.KernelDensity(fit.bandwidth).fit(petal_length), ax=left, label="itlkit")
grid = np.linspace(*left.get_xlim(), 200)
left.plot(grid, gaussian_kde(petal_length)(grid), "C1--", label="SciPy's gaussian_kde")
left.set_xlabel("petal length (cm)")
left.legend()
itl.plot.criterion(petal_length, ax=right)
figure.savefig("bandwidth.png", dpi=110)
print("Saved bandwidth.png")
