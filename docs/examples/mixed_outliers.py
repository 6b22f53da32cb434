"""
Outliers in a mixed table
=========================

Some rows of a table are wrong, although each of their cells looks ordinary. Which should you check
first? ``OutlierDetector`` takes numbers and strings as they are, and scores each row and each cell
by how well the other rows predict it.
"""

# %%
# The table holds the time and the fare of 840 possible journeys between Sydney, Canberra and
# Melbourne (Greene and Hensher, 1997). We give 30 of them the wrong mode of travel.

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.ensemble import IsolationForest, RandomForestClassifier
from sklearn.neighbors import LocalOutlierFactor
from sklearn.preprocessing import scale
from statsmodels.datasets import modechoice

import itlkit as itl

rng = np.random.default_rng(0)
data = modechoice.load_pandas().data
wrong = rng.permutation(len(data)) < 30
codes = (data["mode"].astype(int) - 1 + wrong * rng.integers(1, 4, len(data))) % 4
modes = np.array(["air", "train", "bus", "car"])
journeys = pd.DataFrame({"minutes": data["invt"], "fare": data["invc"], "mode": modes[codes]})

# %%
# A low score marks a row that is rare in any way. If you suspect one column, ``explain`` says how
# surprising that cell is, given the rest of its row.

detector = itl.OutlierDetector().fit(journeys)
surprises = detector.explain(journeys)["mode"].to_numpy()

# %%
# Two outlier detectors get standardised numbers and a flag for each mode. The peer for one suspect
# column is a random forest that predicts it, from the trees that did not see the row.

encoded = np.column_stack([scale(journeys[["minutes", "fare"]]), np.eye(4)[codes]])
forest = RandomForestClassifier(min_samples_leaf=5, oob_score=True, random_state=0)
votes = forest.fit(encoded[:, :2], codes).oob_decision_function_
scores = {
    "itlkit, mode": -surprises,
    "random forest, mode": votes[np.arange(len(codes)), codes],
    "itlkit, whole row": detector.training_scores_,
    "IsolationForest": IsolationForest(random_state=0).fit(encoded).score_samples(encoded),
    "LocalOutlierFactor": LocalOutlierFactor().fit(encoded).negative_outlier_factor_,
}

# %%
# On the left, the circled rows lie among journeys of another colour. On the right, a steeper curve
# means fewer rows to check. The score of the whole row is the slowest here, because it also picks
# true journeys that are unusually long or costly. Naming the column brings itlkit level with the
# forest.

figure, (left, right) = plt.subplots(1, 2, figsize=(8.5, 4.6), layout="constrained")
for mode, colour in zip(modes, ["C3", "C4", "C8", "C9"], strict=True):
    left.scatter("minutes", "fare", 9, colour, data=journeys[journeys["mode"] == mode], label=mode)
suspects = journeys.iloc[np.argsort(-surprises)[:30]]
left.plot("minutes", "fare", "ko", data=suspects, fillstyle="none", ms=8, label="30 lowest scores")
left.set(xlabel="minutes", ylabel="fare (dollars)", title="The least likely modes")
left.legend()
for (name, score), style in zip(scores.items(), ["C0", "C2", "C0--", "C1--", "C5--"], strict=True):
    found = np.cumsum(wrong[np.argsort(score)])
    print(f"{name}: {found[29]} wrong rows among the 30 lowest scores")
    right.step(np.arange(1, 151), found[:150], style, linewidth=2, label=name)
right.set(xlabel="rows checked", ylabel="wrong rows found", ylim=(0, 31), title="The search")
right.legend(loc="lower right")
plt.show()
