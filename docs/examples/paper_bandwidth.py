"""
The figures of the bandwidth paper
==================================

How can a bandwidth follow a signal, with no step size to tune? Paiva and Príncipe ("A fixed point
update for kernel width adaptation in information theoretic criteria") maximise the mean log density
of each sample under the others. Their update sets the squared bandwidth to the mean squared
distance between samples, weighted by the present kernel.
"""

# %%
# Their Fig. 1 shows that update for 100 normal samples, at four standard deviations. Repeating it
# leads to the circle, where the curve crosses the diagonal. The slope there is close to 1, so that
# takes many passes. It stays below 1 here, as the paper says, but passes 1 for about a quarter of
# the seeds, such as 0.

import matplotlib.pyplot as plt
import numpy as np

import itlkit as itl

rng = np.random.default_rng(1)
signal = rng.normal(size=100)
widths = np.linspace(0.01, 4, 400)

figure, (update, slope) = plt.subplots(1, 2, figsize=(8, 4.4), layout="constrained")
for deviation in 0.5, 1, 2, 4:
    after = [itl.fixed_point_step(deviation * signal, width) for width in widths]
    fixed = itl.select_bandwidth(deviation * signal, robust=False).bandwidth
    slopes = np.gradient(after, widths)
    for axes, curve in (update, after), (slope, slopes):
        axes.plot(widths, curve, linewidth=2, label=f"standard deviation {deviation}")
        axes.plot(fixed, np.interp(fixed, widths, curve), "ko", fillstyle="none")
update.axline((0, 0), slope=1, color="grey", linestyle=":")
slope.axhline(1, color="grey", linestyle=":")
update.set(xlabel="bandwidth before", ylabel="bandwidth after", title="The update")
slope.set(xlabel="bandwidth before", title="Its slope")
slope.legend(loc="upper right")
slope.set_ylim(0, 1.45)

# %%
# Their Fig. 3 shows why gradient ascent on the same criterion is hard to tune: it is a cliff on one
# side of its maximum, and almost flat on the other.

figure, panels = plt.subplots(1, 2, figsize=(8, 3.2), layout="constrained")
best = itl.select_bandwidth(signal, robust=False).bandwidth
functions = {"The criterion": itl.loo_log_likelihood, "Its derivative": itl.loo_gradient}
for axes, (title, function) in zip(panels, functions.items(), strict=True):
    axes.plot(widths[4:300], [function(signal, width) for width in widths[4:300]], linewidth=2)
    axes.plot(best, function(signal, best), "ko", fillstyle="none")
    axes.set(xlabel="bandwidth", title=title)

# %%
# Their Fig. 2 follows a stream whose level changes. The paper does not give its signals, so this
# one is ours, and the target is 0.45 standard deviations. The gradient rule lags at the loud level
# and already jitters at the quiet one, so no step size suits both. The paper's update follows both,
# and itlkit's default does so sooner. ``bench/papers/online_width.py`` measures this on 200 seeds.

level = np.repeat([1.0, 10.0, 1.0], 3000)
stream = level * rng.normal(size=len(level))
trackers = {
    "itlkit's default": itl.OnlineBandwidth(),
    "the paper's update": itl.OnlineBandwidth(robust=False),
    "gradient, step size 0.018": itl.GradientBandwidth(0.018),
}
figure, axes = plt.subplots(figsize=(8, 3.6), layout="constrained")
for name, tracker in trackers.items():
    axes.semilogy(tracker.run(stream), linewidth=1, label=name)
axes.plot(0.45 * level, "k--", linewidth=1, label="target")
axes.set(xlabel="sample", ylabel="bandwidth", ylim=(0.1, 20))
figure.legend(loc="outside upper center", ncols=4, frameon=False, columnspacing=1)
plt.show()
