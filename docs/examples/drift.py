"""
Test a table for drift
======================

Does this week's batch come from the same distribution as the data that a model was trained on?
The usual check tests each column alone, so it cannot see columns that stop going together.
``two_sample_test`` looks at both, and needs no bandwidth and no permutations.
"""

# %%
# We split the ten measurements of 442 diabetes patients (Efron, Hastie, Johnstone and Tibshirani,
# 2004) into random halves, and damage one column of the second half. Either its instrument drifts,
# or a faulty join shuffles its values among some of the rows.

import matplotlib.pyplot as plt
import numpy as np
from scipy.spatial.distance import pdist, squareform
from scipy.stats import ks_2samp
from sklearn.datasets import load_diabetes
from sklearn.preprocessing import scale

import itlkit as itl

rng = np.random.default_rng(0)
patients = scale(load_diabetes().data)


def halves(shift=0.0, shuffled=0.0):
    old, new = np.split(rng.permutation(patients), 2)
    rows, column = round(shuffled * len(new)), rng.integers(2, 10)  # Neither age nor sex.
    new[:, column] += shift
    new[:rows, column] = rng.permutation(new[:rows, column])
    return old, new


# %%
# The peers are a Kolmogorov-Smirnov test of each column, corrected for their number, and the kernel
# test of maximum mean discrepancy (MMD), with the median distance as its bandwidth.


def mmd_test(old, new):
    distances = pdist(np.vstack([old, new]))
    kernel = squareform(np.exp(-((distances / np.median(distances)) ** 2) / 2))
    sides = np.tile(np.repeat([1.0, -1.0], len(old)), (100, 1))
    sides[1:] = rng.permuted(sides[1:], axis=1)
    statistics = np.sum(sides @ kernel * sides, axis=1)
    return np.mean(statistics >= statistics[0])


tests = {
    "itlkit": lambda old, new: itl.two_sample_test(old, new).pvalue,
    "each column alone": lambda old, new: 10 * ks_2samp(old, new).pvalue.min(),
    "MMD": mmd_test,
}

# %%
# Each point is the share of 50 trials that raise an alarm at the 5% level, so it is uncertain by up
# to 0.07. It should start near 0.05, and rise early. A plain shift is seen as soon by itlkit
# as by testing each column. Only itlkit reliably sees the faulty join.

figure, panels = plt.subplots(1, 2, figsize=(8, 4.4), sharey=True, layout="constrained")
for axes, damage in zip(panels, ["shift", "shuffled"], strict=True):
    sizes = np.linspace(0, 1, 5)
    trials = [[halves(**{damage: size}) for _ in range(50)] for size in sizes]
    for name, test in tests.items():
        alarms = [np.mean([test(*pair) <= 0.05 for pair in pairs]) for pairs in trials]
        print(f"{damage}, {name}: {np.round(alarms, 2)}")
        axes.plot(sizes, alarms, "o-", linewidth=2, label=name)
panels[0].set(
    title="A column drifts", xlabel="shift (standard deviations)", ylabel="share of alarms"
)
panels[1].set(title="A column is shuffled", xlabel="share of the rows")
panels[1].legend()
plt.show()
