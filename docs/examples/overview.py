"""
What itlkit is for
==================

Real data have heavy tails, glitches and sudden jumps. This figure shows three such samples, each
under the usual tool and under itlkit, both with nothing tuned. The other examples add stronger
peers. It is the README's picture, which this command redraws:

.. code-block:: sh

   cd docs/images && python ../examples/overview.py
"""

# %%
# The data are simulated, so the truth is known, and is drawn dashed. The usual tool is orange, and
# itlkit is blue.

import matplotlib.pyplot as plt
import numpy as np
from scipy.interpolate import make_smoothing_spline
from scipy.stats import gaussian_kde, lognorm

import itlkit as itl

rng = np.random.default_rng(0)
figure, (density, curve, track) = plt.subplots(1, 3, figsize=(11, 3.7), layout="constrained")


def compare(axes, title, x, truth, usual, ours):
    for (name, y), colour in zip([usual, ours], ["C1", "C0"], strict=True):
        axes.plot(x, y, color=colour, linewidth=2.4, label=name)
    axes.plot(x, truth, "k--", linewidth=1, label="truth")
    axes.set(title=title, xticks=[], yticks=[], xlim=(x[0], x[-1]))
    axes.legend(loc="upper right", framealpha=0.95)


# A column with a heavy tail.
values, grid = rng.lognormal(0, 1.3, 2000), np.linspace(-1.5, 6, 400)
density.hist(values, np.arange(0, values.max() + 1, 0.15), density=True, color="0.85")
usual = "SciPy's gaussian_kde", gaussian_kde(values)(grid)
ours = "itl.KernelDensity()", np.exp(itl.KernelDensity().fit(values).score_samples(grid))
compare(density, "A density with a heavy tail", grid, lognorm(1.3).pdf(grid), usual, ours)
density.set(xlabel="value", ylabel="density")

# A curve whose readings are too high one time in five.
x = np.linspace(0, 10, 400)
truth = np.sin(x**2 / 7)
y = truth + rng.normal(0, 0.15, 400) + (rng.random(400) < 0.2) * rng.uniform(1, 5, 400)
curve.plot(x, y, ".", color="0.7", markersize=4)
usual = "SciPy's smoothing spline", make_smoothing_spline(x, y)(x)
ours = "itl.KernelRegressor()", itl.KernelRegressor().fit(x[:, None], y).predict(x[:, None])
compare(curve, "A curve with gross errors", x, truth, usual, ours)
curve.set(xlabel="input", ylabel="target", ylim=(-1.5, 4.5))

# A position that jumps once, and is misread one time in ten. Both filters get the same model.
time = np.arange(300)
truth = 8 * np.sin(time / 35) + 22 * (time > 170)
fixes = truth + rng.normal(size=300) * np.where(rng.random(300) < 0.1, 25, 1)
model = [[1, 1], [0, 1]], [[1, 0]], [0, 0.005], 1
track.plot(time, fixes, ".", color="0.7", markersize=4)
plain = itl.filters.CorrentropyKalman(*model, bandwidth=np.inf)  # The textbook filter.
usual = "Kalman filter", plain.run(fixes).state[:, 0]
ours = "itl.filters.CorrentropyKalman", itl.filters.CorrentropyKalman(*model).run(fixes).state[:, 0]
compare(track, "A track with outliers and a jump", time, truth, usual, ours)
track.set(xlabel="time", ylabel="position", ylim=(-18, 62))

figure.savefig("overview.png", dpi=110)
plt.show()
