"""
Cancel noise under a spiky signal
=================================

A sensor records a heartbeat under loud noise, and a second sensor hears the noise alone. An
adaptive filter learns to predict the first from the second, and what it cannot predict is the clean
signal. But every beat is a large error, which knocks an ordinary filter off course.
``filters.RecursiveMCC`` gives large errors no weight, and tunes its own step size.
"""

# %%
# We simulate 12 seconds at 500 Hz. The noise reaches the sensor along an unknown path of 16 taps,
# which changes after six seconds.

import matplotlib.pyplot as plt
import numpy as np
from scipy.signal import lfilter

import itlkit as itl

rng = np.random.default_rng(0)
time = np.arange(6000) / 500
phase = (time % 0.8 - 0.4) / 0.012
heartbeat = (1 - phase**2) * np.exp(-(phase**2) / 2) + 0.005 * rng.normal(size=len(time))
reference = lfilter([1], [1, -0.7], rng.normal(size=len(time)))
before, after = (lfilter(rng.normal(0, 0.1, 16), 1, reference) for _ in range(2))
recording = heartbeat + np.where(time < 6, before, after)

cleaned = {"itlkit": itl.filters.RecursiveMCC(16).run(reference, recording).error}

# %%
# The peers are the two classical filters, normalised least mean squares (NLMS) and recursive least
# squares (RLS). Each gets the best of ten settings, judged against the true heartbeat. The measure
# is the noise that is left in a typical stretch of 0.2 seconds.


def noise_left(signal):
    return 10 * np.log10(np.mean((signal - heartbeat).reshape(-1, 100) ** 2, axis=1))


step_sizes, memories = np.geomspace(0.01, 1, 10), np.geomspace(30, 3000, 10)
peers = {
    "NLMS, best step size": [itl.filters.LMS(16, step=size) for size in step_sizes],
    "RLS, best memory": [itl.filters.RLS(16, forgetting=1 - 1 / memory) for memory in memories],
}
for name, filters in peers.items():
    signals = [each.run(reference, recording).error for each in filters]
    cleaned[name] = min(signals, key=lambda signal: np.median(noise_left(signal)))

# %%
# The lower panel shows the classical filters losing ground at every beat. itlkit holds its weights
# through the beats, and still follows the change of path, after a moment in which it takes the
# change for another beat.

figure, (top, bottom) = plt.subplots(2, figsize=(7.5, 5.2), sharex=True, layout="constrained")
top.plot(time, recording, color="0.8", linewidth=0.5, label="recording")
top.plot(time, cleaned["itlkit"], linewidth=1, label="cleaned by itlkit")
top.set(ylabel="signal", ylim=(-2, 3))
top.legend(loc="upper right", ncols=2)
for name, signal in cleaned.items():
    print(f"{name}: median noise left {np.median(noise_left(signal)):.0f} dB")
    bottom.plot(time[50::100], noise_left(signal), linewidth=2, label=name)
bottom.set(xlabel="seconds", ylabel="noise left (dB)", ylim=(None, 15))
bottom.legend(loc="upper right", ncols=3)
plt.show()
