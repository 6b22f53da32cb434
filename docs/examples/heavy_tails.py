"""
A density with a heavy tail
===========================

Most values of a column are small, and a few are huge. A bandwidth that suits the peak leaves holes
in the tail, and one that suits the tail flattens the peak. ``KernelDensity`` widens its kernel
where rows are scarce.
"""

# %%
# The column tells how much the area of cell nuclei varies in each of 569 biopsies (Wolberg, Street
# and Mangasarian). The peers are SciPy's default, and the usual remedy for positive data: the same
# estimate on the logarithm. Each function returns log densities in the column's own units.

import matplotlib.pyplot as plt
import numpy as np
from scipy.stats import gaussian_kde
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import KFold

import itlkit as itl

biopsies = load_breast_cancer()
area = biopsies.data[:, list(biopsies.feature_names).index("area error")]

methods = {
    "itlkit": lambda x, at: itl.KernelDensity().fit(x).score_samples(at),
    "gaussian_kde": lambda x, at: gaussian_kde(x).logpdf(at),
    "the same on logs": lambda x, at: gaussian_kde(np.log(x)).logpdf(np.log(at)) - np.log(at),
}

# %%
# A good density gives a high value to rows that it has not seen.

folds = list(KFold(10, shuffle=True, random_state=0).split(area))
for name, method in methods.items():
    scores = np.concatenate([method(area[train], area[test]) for train, test in folds])
    print(f"{name}: mean log density of held-out rows {scores.mean():.3f}")

# %%
# SciPy's default misses the peak, spills below zero, and all but rules out values between 300 and
# 450. Taking logarithms repairs that, and scores as well as itlkit. itlkit needs no such hint, so
# it also serves columns that hold zeros or negative values.

figure, (peak, tail) = plt.subplots(1, 2, figsize=(8, 4.4), layout="constrained")
grid = np.linspace(0.5, 650, 1300)
peak.hist(area, np.arange(0, 550, 4), density=True, color="0.85", label="data")
for layer, (name, method) in enumerate(methods.items()):
    for axes in peak, tail:
        axes.plot(grid, np.exp(method(area, grid)), linewidth=2, zorder=5 - layer, label=name)
tail.plot(area, np.full_like(area, 1.4e-8), "|", color="0.4")
peak.set(title="The peak", xlim=(0, 120), xlabel="standard error of area", ylabel="density")
tail.set(title="The tail", yscale="log", ylim=(1e-8, 0.1), xlabel="standard error of area")
peak.legend()
plt.show()
