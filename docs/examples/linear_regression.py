"""
Fit a line despite wrong inputs
===============================

Gross errors in an *input* are the hardest for a linear model: the wrong rows lie far out, where
they have the most leverage. ``CorrentropyRegressor`` finds the line that the other rows agree on,
and gives standard errors.
"""

# %%
# Engel (1857) recorded the income and the spending on food of 235 Belgian households. We enter the
# income of 35 of them in the wrong currency, which makes it five times too large.

import matplotlib.pyplot as plt
import numpy as np
from sklearn.linear_model import HuberRegressor, LinearRegression, RANSACRegressor
from statsmodels.datasets import engel

import itlkit as itl

households = engel.load_pandas().data
income, food = households[["income"]].to_numpy(), households["foodexp"].to_numpy()
wrong = np.random.default_rng(0).permutation(len(food)) < 35
entered = np.where(wrong[:, None], 5 * income, income)

model = itl.CorrentropyRegressor().fit(entered, food)
print(model.summary())
print(f"{np.sum(wrong & ~model.inlier_mask_)} of the 35 wrong rows are marked as outliers")

# %%
# The wrong rows flatten the line of least squares. Huber's loss guards against errors in the target
# only, so it does no better. RANSAC does resist them, but it depends on a threshold and a seed, and
# gives no standard errors. The dashed line is Huber's fit to the true incomes.

fits = {
    "itlkit": model,
    "least squares": LinearRegression().fit(entered, food),
    "RANSAC": RANSACRegressor(random_state=0).fit(entered, food),
    "Huber": HuberRegressor().fit(entered, food),
    "without the errors": HuberRegressor().fit(income, food),
}
figure, axes = plt.subplots(figsize=(7, 4.8), layout="constrained")
axes.plot(entered[~wrong], food[~wrong], ".", color="0.6", label="households")
axes.plot(entered[wrong], food[wrong], "x", color="0.3", label="wrong currency")
ends = np.array([[0], [entered.max()]])
for (name, fit), style in zip(fits.items(), ["C0", "C1", "C2:", "C4", "k--"], strict=True):
    line = fit.predict(ends)
    slope = np.ptp(line) / np.ptp(ends)
    print(f"{name}: slope {slope:.3f}")
    axes.plot(ends, line, style, linewidth=2.5, label=f"{name}: slope {slope:.2f}")
axes.set(xlabel="income as entered (francs)", ylabel="spending on food (francs)")
axes.set(xlim=(0, 10_000), ylim=(0, 2200))  # Two of the wrong rows lie further right.
axes.legend(loc="upper right")
plt.show()
