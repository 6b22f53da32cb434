"""
Rank features of any shape
==========================

Which columns of a table tell you something about the target? Correlation sees only trends.
Mutual information sees any shape, and ``mutual_information_scores`` takes numbers and strings as
they are.
"""

# %%
# We simulate 1,000 hours of a bicycle hire scheme. Demand peaks in the two rush hours and at mild
# temperatures, and falls with wind and bad weather. The last four columns play no part.

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.stats import spearmanr
from sklearn.feature_selection import mutual_info_regression

import itlkit as itl

rng = np.random.default_rng(0)
n = 1000
table = pd.DataFrame(
    {
        "hour": rng.integers(0, 24, n),
        "temperature": rng.normal(20, 8, n),
        "weather": rng.choice(["cloud", "rain", "sun"], n),
        "wind": rng.gamma(2, 5, n),
        "pressure": rng.normal(1013, 8, n),
        "share price": rng.lognormal(size=n),
        "station": rng.choice(list("ABCDEFGHIJKL"), n),
        "ticket number": rng.permutation(n),
    }
)
rush = 1 + 2 * np.exp(-((np.abs(table["hour"] - 12.5) - 4.5) ** 2) / 4)
comfort = np.exp(-(((table["temperature"] - 20) / 14) ** 2) - table["wind"] / 40)
weather = table["weather"].map({"rain": 0.5, "cloud": 0.8, "sun": 1})
hires = rng.poisson(60 * rush * comfort * weather)

# %%
# The peers get codes in place of the strings, with the weather in its natural order. To share the
# axis, a rank correlation r is shown as the information that normal data with that correlation
# would have, which is −log(1 − r²) / 2.

coded, strings = table.copy(), table.columns.isin(["weather", "station"])
coded["weather"] = table["weather"].map({"rain": 0, "cloud": 1, "sun": 2})
coded["station"] = table["station"].map(ord)
correlation = spearmanr(coded, hires).statistic[-1, :-1]
scores = pd.DataFrame(
    {
        "itlkit": itl.mutual_information_scores(table, hires),
        "rank correlation": -np.log(1 - correlation**2) / 2,
        "mutual_info_regression": mutual_info_regression(
            coded, hires, discrete_features=strings, random_state=0
        ),
    },
    index=table.columns,
)
print(scores.round(3))

# %%
# Correlation misses the hour and the temperature. Both estimates of information find them, but
# scikit-learn's is noisier, which makes a weak feature such as the wind harder to tell from a
# useless one.

figure, axes = plt.subplots(figsize=(7, 4.8), layout="constrained")
scores.plot.barh(ax=axes, width=0.8, xlabel="information about demand (nats)")
axes.axhspan(3.5, 7.6, color="0.93", zorder=0)
axes.text(0.98, 0.45, "these columns play no part", ha="right", transform=axes.transAxes)
axes.invert_yaxis()
axes.legend(loc="lower right")
plt.show()
