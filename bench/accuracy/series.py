"""`smooth_series` on real series with spikes and gaps put in, beside statsmodels.

python bench/accuracy/series.py

The peer is told where the spikes are. It fits a local level and a local linear trend by maximum
likelihood, and takes the one with the lower AIC. The error is the root mean square difference from
the true values, at the spikes and gaps.
"""

import time
import warnings

import numpy as np
from real_series import SEEN, SPIKES, UNSEEN, load, spoil
from scipy.stats import gmean
from statsmodels.tsa.statespace.structural import UnobservedComponents

from itlkit.filters import smooth_series

DRAWS = 5


def with_statsmodels(z):
    unit = np.nanstd(np.diff(z))  # Its optimiser needs variances near 1.
    models = (UnobservedComponents(z / unit, kind) for kind in ("llevel", "lltrend"))
    fits = [model.fit(disp=False, cov_type="none") for model in models]
    return unit * min(fits, key=lambda fit: fit.aic).smoothed_state[0]


def timed(function, z):
    start = time.perf_counter()
    return function(z), time.perf_counter() - start


def score(rng, z, size):
    """Return our error over the peer's, its time over ours, and the share of sound values lost."""
    squares, seconds, lost = np.zeros(2), np.zeros(2), []
    for _ in range(DRAWS):
        dirty = spoil(rng, z, size)
        bad = dirty != z
        ours = timed(smooth_series, dirty)
        theirs = timed(with_statsmodels, np.where(bad, np.nan, z))
        squares += [np.sum((found - z)[bad] ** 2) for found in (ours[0].value, theirs[0])]
        seconds += ours[1], theirs[1]
        lost.append(np.mean(ours[0].weight[~bad] < 0.5))
    return np.sqrt(squares[0] / squares[1]), seconds[1] / seconds[0], np.mean(lost)


def main():
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(0)
    series = {" ".join(source[1:3]): load(*source[:3]) for source in SEEN + UNSEEN}
    for label, size in SPIKES.items():
        errors, speeds, lost = np.transpose([score(rng, z, size(z)) for z in series.values()])
        worst = ", ".join(f"{[*series][k]} {errors[k]:.2f}" for k in np.argsort(-errors)[:3])
        print(
            f"Spikes of {label}, {len(series)} series: error {gmean(errors):.2f}, median",
            f"{np.median(errors):.2f}; speed {gmean(speeds):.0f}x, least {speeds.min():.0f}x;",
            f"sound values rejected {lost.mean():.1%}, most {lost.max():.1%}; worst: {worst}",
        )


if __name__ == "__main__":
    main()
