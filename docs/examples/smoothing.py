"""
Smooth a curve through glitches
===============================

A sensor's record has a shape that you want to keep, and glitches that you do not.
``KernelRegressor`` chooses how much to smooth, and which readings to ignore.
"""

# %%
# We take five years of weekly carbon dioxide readings from Mauna Loa (Keeling and Whorf). A third
# are held out to judge the curves. Of the others, 15% are made too high.

import matplotlib.pyplot as plt
import numpy as np
from scipy.interpolate import make_smoothing_spline
from statsmodels.datasets import co2
from statsmodels.nonparametric.smoothers_lowess import lowess

import itlkit as itl

rng = np.random.default_rng(0)
record = co2.load_pandas().data["co2"]["1995":"1999"].dropna()
year = (record.index.year + record.index.day_of_year / 366).to_numpy()
held_out = np.arange(len(year)) % 3 == 1
x, y = year[~held_out], record.to_numpy()[~held_out]
y = y + (rng.random(len(y)) < 0.15) * rng.uniform(3, 15, len(y))

model = itl.KernelRegressor().fit(x[:, None], y)

# %%
# SciPy's smoothing spline also chooses its own smoothness, but trusts every reading. LOWESS resists
# glitches, but must be given a span. We give it the best of 12, judged on the held-out readings,
# which a user would not have.


def error(curve):
    return np.sqrt(np.mean((curve - record.to_numpy())[held_out] ** 2))


lowess_curves = [np.interp(year, *lowess(y, x, span).T) for span in np.geomspace(0.04, 2 / 3, 12)]
curves = {
    "itlkit": model.predict(year[:, None]),
    "smoothing spline": make_smoothing_spline(x, y)(year),
    "LOWESS, best span": min(lowess_curves, key=error),
}

# %%
# The glitches lift the spline. itlkit follows the seasons about as closely as the tuned LOWESS,
# with nothing to tune, and marks the readings that it ignored.

figure, axes = plt.subplots(figsize=(7.5, 4.8), layout="constrained")
kept = model.inlier_mask_
axes.plot(x[kept], y[kept], ".", color="0.6", label="readings")
axes.plot(x[~kept], y[~kept], "x", color="C3", label="ignored by itlkit")
for (name, curve), style in zip(curves.items(), ["-", "-", "--"], strict=True):
    print(f"{name}: held-out error {error(curve):.2f} ppm")
    axes.plot(year, curve, style, linewidth=2, label=f"{name}: error {error(curve):.2f}")
axes.set(xlabel="year", ylabel="carbon dioxide (ppm)")
figure.legend(loc="outside upper center", ncols=3, frameon=False)
plt.show()
