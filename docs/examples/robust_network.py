"""
Train a PyTorch network on gross errors
=======================================

A quarter of a regression's targets are far too high. The losses in ``itlkit.torch`` take the place
of ``MSELoss``, and learn from the errors which targets to ignore. On the command line, ``--seed``
changes the network's first weights.
"""

# %%
# The good targets have noise of standard deviation 0.1. Huber's loss, the usual remedy, has to be
# told that scale, so we give it twice the true value.

import argparse

import matplotlib.pyplot as plt
import torch
from torch import nn

import itlkit as itl

parser = argparse.ArgumentParser(description="Train one network under four losses.")
parser.add_argument("--seed", type=int, default=1, help="of the network's first weights")
seed = parser.parse_known_args()[0].seed  # A notebook has arguments of its own.

torch.manual_seed(0)
x, grid = 6 * torch.rand(600, 1) - 3, torch.linspace(-3, 3, 300)[:, None]
gross = (torch.rand(600, 1) < 0.25) * (1 + 5 * torch.rand(600, 1))
y = torch.sin(2 * x) + 0.3 * x + 0.1 * torch.randn(600, 1) + gross
truth = torch.sin(2 * grid) + 0.3 * grid
losses = [nn.MSELoss(), nn.HuberLoss(delta=0.2), itl.torch.ZEDMLoss(), itl.torch.ErrorEntropyLoss()]

# %%
# The training loop is the ordinary one. The entropy of the errors does not change when a constant
# is added to them all, so after ``ErrorEntropyLoss`` we move the commonest error to zero.


def train(loss, steps=2000):
    torch.manual_seed(seed)
    network = nn.Sequential(nn.Linear(1, 24), nn.Tanh(), nn.Linear(24, 1))
    optimiser = torch.optim.Adam(network.parameters(), lr=0.05, betas=(0.9, 0.99))
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    for _ in range(steps):
        optimiser.zero_grad()
        loss(network(x), y).backward()
        optimiser.step()
        schedule.step()
    network.requires_grad_(False)
    if isinstance(loss, itl.torch.ErrorEntropyLoss):
        errors = y - network(x)
        densities = itl.kernel_sum(errors, bandwidth=loss.running_bandwidth.item())
        network[-1].bias += errors[densities.argmax()]
    return network


# %%
# Under squared error the bad targets lift the whole curve, and under Huber's loss they still lift
# it a little. itlkit's two losses stay on the dashed true curve. The error is the root mean square
# distance from it.

figure, panels = plt.subplots(2, 2, figsize=(7.5, 5.6), sharex=True, sharey=True, layout="tight")
for axes, loss, colour in zip(panels.flat, losses, ["C1", "C2", "C0", "C0"], strict=True):
    name, fitted = type(loss).__name__, train(loss)(grid)
    distance = (fitted - truth).square().mean().sqrt().item()
    print(f"{name}: {distance:.3f} from the true curve (root mean square)")
    axes.plot(x, y, ".", color="0.75", markersize=3)
    axes.plot(grid, fitted, color=colour, linewidth=2.5)
    axes.plot(grid, truth, "k--", linewidth=1)
    axes.set(title=f"{name}: error {distance:.3f}", xlabel="x", ylabel="y")
    axes.label_outer()
figure.savefig("robust_network.png", dpi=120)
plt.show()
