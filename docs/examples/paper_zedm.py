"""
The figures of the Z-EDM paper
==============================

Why does a network that maximises the density of its errors at zero sometimes stand still for many
epochs? Silva, Marques de Sá and Alexandre ("New developments of the Z-EDM algorithm") trace this to
a constant factor, and remove it. This is a small version of their Figs. 2 and 3;
``bench/papers/zedm.py`` runs the whole experiment on their data.
"""

# %%
# With a bandwidth h and c outputs, the density at zero is the mean of exp(−‖e‖² / 2h²) over the
# errors e, divided by hᶜ √(2π). The rescaled criterion multiplies that mean by h² instead. Their
# gradients differ by a constant, so we get the first from the second by shrinking the first
# learning rate. The data are 178 wines of three cultivars (Forina and others).

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_wine

import itlkit as itl

X, y = load_wine(return_X_y=True)


def training_curve(h, rate):
    network = itl.ZEDMClassifier(
        10,
        bandwidth=h,
        solver="adaptive_rate",
        activation="tanh",
        learning_rate_init=rate,
        max_iter=150,
        tol=None,
        random_state=0,
    )
    losses = np.array(network.fit(X, y).loss_curve_)
    return losses / losses[0]


# %%
# As in their Fig. 2, the density starts with a plateau that lengthens with h, while the adaptive
# learning rate grows to make up for the constant. The rescaled criterion, which itlkit uses, has no
# plateau.

figure, panels = plt.subplots(1, 2, figsize=(8, 4.4), sharey=True, layout="constrained")
for h in 1.5, 3.0, 5.0, 10.0:
    constant = h**5 * np.sqrt(2 * np.pi)  # h to the power of c + 2.
    panels[0].plot(training_curve(h, 0.1 / constant), linewidth=2, label=f"h = {h:g}")
    panels[1].plot(training_curve(h, 0.1), linewidth=2, label=f"h = {h:g}")
panels[0].set(title="The density at zero", xlabel="epoch", ylabel="loss, relative to the first")
panels[1].set(title="The rescaled criterion", xlabel="epoch")
panels[1].legend()

# %%
# Their Fig. 3 shows how hard an error pulls on the weights; here it is drawn for the rescaled
# criterion. Under squared error the pull grows without limit. Under Z-EDM it peaks at an error of h
# and then fades, which is why a wrong label does little harm.

errors = np.linspace(-2, 2, 201)
figure, axes = plt.subplots(figsize=(6, 3.8), layout="constrained")
for h in 0.5, 1.0, 2.0:
    _, gradient = itl.zedm_loss(errors, bandwidth=h)
    axes.plot(errors, len(errors) * gradient, linewidth=2, label=f"h = {h:g}")
axes.plot(errors, errors, "k--", linewidth=1, label="squared error")
axes.set(xlabel="error", ylabel="derivative of the loss")
axes.legend()
plt.show()
