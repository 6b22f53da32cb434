"""
Learn from wrong labels, and find them
======================================

Some labels of a training set are wrong, and you do not know which. ``ZEDMClassifier`` is a neural
network whose loss limits the pull of any one row. It also tells which labels to check.
"""

# %%
# We train on half of 1,797 handwritten digits (Alpaydin and Kaynak), with more and more labels
# changed at random, and test on the true labels of the other half. The peers are scikit-learn's
# network, stopped early so that it does not memorise the errors, and a support vector machine.

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

import itlkit as itl

rng = np.random.default_rng(0)
X, y = load_digits(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X / 16, y, test_size=0.5, random_state=0)
models = {
    "itlkit": itl.ZEDMClassifier(random_state=0),
    "MLPClassifier": MLPClassifier(early_stopping=True, n_iter_no_change=30, random_state=0),
    "SVC": SVC(),
}

shares = [0, 20, 40]
errors = {name: [] for name in models}
for share in shares:
    wrong = rng.random(len(y_train)) < share / 100
    labels = (y_train + wrong * rng.integers(1, 10, len(y_train))) % 10
    for name, model in models.items():
        errors[name].append(100 * (1 - model.fit(X_train, labels).score(X_test, y_test)))

# %%
# ``label_doubt_`` is the chance that each training label is wrong, judged by a network that never
# saw its row. ``label_issues_`` marks the labels to check.

doubted, issues = np.argsort(-models["itlkit"].label_doubt_), models["itlkit"].label_issues_
print(f"{issues.sum()} labels are flagged: {wrong[issues].sum()} of the {wrong.sum()} wrong ones")

# %%
# The left panel shows what the wrong labels cost. itlkit loses less than the other network, and
# stays close to the support vector machine, which suits these images well. The right panel shows
# the twelve most doubted rows of the last training set, each under the label that it was given.

figure = plt.figure(figsize=(8, 4.6), layout="constrained")
left, right = figure.subfigures(1, 2, width_ratios=[3, 2])
axes = left.subplots()
for name, curve in errors.items():
    print(f"{name}: test errors in percent {np.round(curve, 1)}")
    axes.plot(shares, curve, "o-", linewidth=2, label=name)
axes.set(xlabel="wrong training labels (%)", ylabel="test error (%)", xticks=shares, ylim=(0, None))
axes.legend()
right.suptitle("The most doubted labels")
for axes, row in zip(right.subplots(4, 3).flat, doubted, strict=False):
    axes.imshow(X_train[row].reshape(8, 8), cmap="gray_r")
    axes.set(title=f"“{labels[row]}”", xticks=[], yticks=[])
plt.show()
